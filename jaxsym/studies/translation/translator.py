"""A network with its vocabularies, and running it on lists of token sequences."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from flax import nnx
from jaxtyping import Array, Float, PyTree

from jaxsym.encoding.padding import bucket
from jaxsym.encoding.sequences import Sequences, Vocabulary
from jaxsym.files.pairs import MAX_TOKENS, Pair, Tokens
from jaxsym.nn.decoding import decode, slots_for
from jaxsym.nn.seq2seq import EncoderDecoder
from jaxsym.training.chunks import chunk_program, in_chunks
from jaxsym.training.devices import Precision

_CHUNKS = (8, 256)


@dataclasses.dataclass(frozen=True)
class Output:
  """The translation of one source.

  Attributes:
    complete: False if the length limit stopped it.
    score: Its log-probability under the network, if that made it.
    details: JSON values that say more of how it was made.
  """

  tokens: Tokens
  complete: bool = True
  score: float | None = None
  details: dict[str, Any] = dataclasses.field(default_factory=dict)


class _Batch(NamedTuple):
  source: Sequences
  target: Sequences | None
  lengths: Any


class Translator(nnx.Module):
  """Its methods run on the host, and take known tokens only. `network` works under `jax.jit`.

  Attributes:
    max_length: The most tokens that the network may write.
    max_words: The most that a source may have.
  """

  def __init__(
    self,
    network: EncoderDecoder,
    sources: Vocabulary,
    targets: Vocabulary,
    max_length: int,
    precision: Precision,
  ) -> None:
    self.network, self.sources, self.targets = network, sources, targets
    self.max_length, self.max_words, self.precision = max_length, MAX_TOKENS, precision

  def fault(self, source: Tokens) -> str | None:
    """Says why a source cannot be translated, if so."""
    if unknown := self.sources.unknown(source):
      return f"the model has never seen the word '{unknown[0]}'"
    if len(source) > self.max_words:
      return f"the input has {len(source)} words, over this model's limit of {self.max_words}"
    return None

  def translate(
    self, sources: Sequence[Tokens], beam: int = 1, lengths: Sequence[int] | None = None
  ) -> list[Output]:
    """Returns the best output of each source, of exactly its `lengths` if those are given."""
    return [outputs[0] for outputs in self.candidates(sources, beam, 1, lengths)]

  def candidates(
    self, sources: Sequence[Tokens], beam: int, keep: int, lengths: Sequence[int] | None = None
  ) -> list[list[Output]]:
    """Returns the best `keep` outputs of each source's beam, the best first."""
    limit = max([self.max_length, *(lengths or ())]) + 1
    found = self._run(
      chunk_program(_decode, self.precision, beam, keep, limit), sources, lengths=lengths
    )
    return [
      [
        Output(self.targets.decode(tokens), ended, score)
        for tokens, score, ended in zip(*(field.tolist() for field in each[:3]), strict=True)
      ]
      for each in found
    ]

  def score(self, pairs: Sequence[Pair]) -> Float[np.ndarray, " pair"]:
    """Returns the network's log-probability of each target."""
    return np.array(self._run(chunk_program(_score, self.precision), *zip(*pairs, strict=True)))

  def alignments(self, pairs: Sequence[Pair]) -> list[Float[np.ndarray, "target source"] | None]:
    """Returns the attention behind each target token and the end, if the network attends."""
    found = self._run(chunk_program(_attend, self.precision), *zip(*pairs, strict=True))
    return [
      None if weights is None else weights[: len(pair.target) + 1, : len(pair.source) + 1]
      for pair, weights in zip(pairs, found, strict=True)
    ]

  def summarise(self, sources: Sequence[Tokens]) -> Float[np.ndarray, "source width"]:
    return np.array(self._run(chunk_program(_summarise, self.precision), sources))

  def _run(
    self,
    program: Callable[..., PyTree],
    sources: Sequence[Tokens],
    targets: Sequence[Tokens] | None = None,
    lengths: Sequence[int] | None = None,
  ) -> list[PyTree]:
    """Returns each source's result, in order. Like lengths share a chunk, padded to a bucket."""

    def stack(rows: Sequence[int]) -> _Batch:
      return _Batch(
        _padded(self.sources, [sources[row] for row in rows]),
        None if targets is None else _padded(self.targets, [targets[row] for row in rows]),
        None if lengths is None else np.array([lengths[row] for row in rows], np.int32),
      )

    order = sorted(range(len(sources)), key=lambda row: len(sources[row]))
    results = dict(zip(order, in_chunks(program, self.network, order, stack, _CHUNKS), strict=True))
    return [results[row] for row in range(len(sources))]


def _padded(vocabulary: Vocabulary, sequences: Sequence[Tokens]) -> Sequences:
  return vocabulary.encode(sequences, bucket(max(map(len, sequences)) + 1))


def _decode(
  beam: int, keep: int, max_length: int, network: EncoderDecoder, batch: _Batch, count: Array
) -> PyTree:
  return decode(
    network.step,
    *network.encode(batch.source, max_length),
    max_length=max_length,
    width=beam,
    keep=keep,
    lengths=batch.lengths,
    count=count,
    slots=slots_for(beam),
  )


def _score(network: EncoderDecoder, batch: _Batch, count: Array) -> PyTree:
  assert batch.target is not None
  return -network.teach(batch.source, batch.target).losses.sum(axis=1)


def _attend(network: EncoderDecoder, batch: _Batch, count: Array) -> PyTree:
  assert batch.target is not None
  return network.teach(batch.source, batch.target).weights


def _summarise(network: EncoderDecoder, batch: _Batch, count: Array) -> PyTree:
  return network.summarise(batch.source)
