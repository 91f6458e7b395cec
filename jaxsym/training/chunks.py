"""Running a compiled program over a list of any length, in chunks of a few fixed sizes."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jaxtyping import PyTree

from jaxsym.files.progress import passing_bar
from jaxsym.training import devices
from jaxsym.training.devices import Precision


@functools.cache
def chunk_program(function: Callable[..., PyTree], precision: Precision, *settings: Any) -> Any:
  """Returns the one program that runs `function(*settings, model, batch, count)` on each device."""
  return devices.compiled(devices.on_each(functools.partial(function, *settings)), precision)


def in_chunks[Item](
  program: Callable[..., PyTree],
  model: PyTree,
  items: Sequence[Item],
  stack: Callable[[Sequence[Item]], PyTree],
  sizes: Sequence[int],
) -> list[PyTree]:
  """Returns each item's result, on every host.

  Args:
    program: Made by `chunk_program`.
    model: Its first argument.
    items: What to run it on.
    stack: Makes a batch of host arrays from a chunk of items.
    sizes: Items per device and call: the first that holds them all, or else the last.
  """
  options = [size * jax.device_count() for size in sizes]
  size = next((size for size in options if size >= len(items)), options[-1])
  model, results = devices.replicate(model), []
  with passing_bar("Answering", len(items)) as bar:
    for start in range(0, len(items), size):
      chunk = list(items[start : start + size])
      batch = stack(chunk + chunk[:1] * (size - len(chunk))), np.arange(size) < len(chunk)
      leaves, structure = jax.tree.flatten(devices.gather(program(model, *devices.scatter(batch))))
      for row in range(len(chunk)):
        results.append(jax.tree.unflatten(structure, [leaf[row] for leaf in leaves]))
      bar.update(len(chunk))
  return results
