"""From a table to formulas that people can read: what surrounds the search in `jaxsym fit`."""
