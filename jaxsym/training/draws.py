"""Random choices on the host that come out the same in every run, and after resuming."""

from collections.abc import Iterator, Sequence

import numpy as np
from jaxtyping import Int


def fixed_sample[Item](items: Sequence[Item], count: int | None = None) -> list[Item]:
  """Returns the first `count` items, or all, in an order that depends on their number alone."""
  return [items[at] for at in np.random.default_rng(0).permutation(len(items))[:count].tolist()]


def step_randoms(seed: int, steps: range, stream: int = 0) -> Iterator[np.random.Generator]:
  """Yields a generator for each step. Each use within one experiment takes its own `stream`."""
  return (np.random.default_rng([seed, step, stream]) for step in steps)


def drawn_rows(
  count: int, batch_size: int, seed: int, steps: range, stream: int = 0
) -> Int[np.ndarray, "step batch"]:
  """Draws each step's batch from `count` examples, with replacement."""
  randoms = step_randoms(seed, steps, stream)
  return np.stack([random.integers(count, size=batch_size) for random in randoms])
