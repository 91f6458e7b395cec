"""Tokens as numbers, and sequences of them as padded batches."""

import dataclasses
import functools
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Array, Int

# Closes every sequence and pads it. A decoder also reads it as its first input.
END = 0

# Batches are sorted by length within a pool of this many, which leaves little to pad.
_BATCHES_PER_POOL = 8


class Sequences(NamedTuple):
  """Token ids, padded with `END`, of which each length counts one. The host's are NumPy arrays."""

  tokens: Int[Array, "*batch position"]
  lengths: Int[Array, "*batch"]


@dataclasses.dataclass(frozen=True)
class Vocabulary:
  """Distinct tokens, numbered from 1."""

  tokens: tuple[str, ...]

  def __len__(self) -> int:
    return len(self.tokens) + 1

  @classmethod
  def of(cls, sequences: Iterable[Sequence[str]]) -> Self:
    return cls(tuple(sorted({token for sequence in sequences for token in sequence})))

  @functools.cached_property
  def ids(self) -> dict[str, int]:
    return {token: number for number, token in enumerate(self.tokens, start=1)}

  @functools.cached_property
  def _by_folded_case(self) -> dict[str, str | None]:
    found: dict[str, str | None] = {}
    for token in self.tokens:
      found[token.casefold()] = None if token.casefold() in found else token
    return found

  def respell(self, sequence: Iterable[str]) -> tuple[str, ...]:
    """Gives an unknown token the letter case of the one known token that it matches, if any."""
    return tuple(
      token if token in self.ids else self._by_folded_case.get(token.casefold()) or token
      for token in sequence
    )

  def unknown(self, sequence: Iterable[str]) -> list[str]:
    return [token for token in sequence if token not in self.ids]

  def encode(self, sequences: Sequence[Sequence[str]], width: int | None = None) -> Sequences:
    """Pads to `width`, or just past the longest. Every token must be known."""
    lengths = np.array([len(sequence) + 1 for sequence in sequences], np.int32)
    tokens = np.full((len(sequences), width or lengths.max()), END, np.int32)
    flat = [self.ids[token] for sequence in sequences for token in sequence]
    tokens[np.arange(tokens.shape[1]) < lengths[:, None] - 1] = flat
    return Sequences._make((tokens, lengths))

  def decode(self, ids: Iterable[int]) -> tuple[str, ...]:
    return tuple(self.tokens[number - 1] for number in ids if number != END)


def batches_by_length(
  lengths: Int[np.ndarray, " example"], batch_size: int, seed: int, steps: range
) -> Int[np.ndarray, "step batch"]:
  """Draws examples with replacement, so that each batch holds ones of like length.

  A step's batch depends on the seed and the step alone.
  """
  first, last = steps[0] // _BATCHES_PER_POOL, steps[-1] // _BATCHES_PER_POOL
  pools = []
  for pool in range(first, last + 1):
    random = np.random.default_rng([seed, pool])
    drawn = random.integers(len(lengths), size=_BATCHES_PER_POOL * batch_size)
    ordered = drawn[np.argsort(lengths[drawn], kind="stable")]
    pools.append(random.permutation(ordered.reshape(_BATCHES_PER_POOL, batch_size)))
  return np.concatenate(pools)[steps[0] - first * _BATCHES_PER_POOL :][: len(steps)]
