"""Garbage collection in jaxsym's own processes. The library itself changes none of it."""

import atexit
import gc


def collect_seldom() -> None:
  """Saves a quarter of start-up, since importing JAX and tracing make many objects that last."""
  gc.set_threshold(20_000)
  atexit.register(gc.freeze)  # Spares the last collections, just before all memory is given back.
