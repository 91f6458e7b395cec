"""The search behind `jaxsym fit`. It runs on the host, and needs no JAX."""
