"""The entry point of a worker process."""

from jaxsym.files.garbage import collect_seldom

if __name__ == "__main__":
  collect_seldom()  # Before JAX is imported.
  from jaxsym.api.sweeps.worker import main

  main()
