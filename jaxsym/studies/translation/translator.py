"""A network with its vocabularies, and running it on lists of token sequences."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from flax import nnx
from jaxtyping import Bool, Float, PyTree

from jaxsym.encoding.padding import bucket
from jaxsym.encoding.sequences import Sequences, Vocabulary
from jaxsym.files.progress import passing_bar
from jaxsym.nn.decoding import decode
from jaxsym.nn.seq2seq import EncoderDecoder
from jaxsym.studies.translation.pairs import MAX_TOKENS, Pair, Tokens
from jaxsym.training import devices
from jaxsym.training.devices import Precision

# Problems per device and call: the least that holds them all, or else the last.
_CHUNKS = (8, 256)
# Hypotheses at work at once on a CPU: enough for fast products, and few enough to stay in cache.
_CPU_ROWS = 64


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
  real: Bool[np.ndarray, " batch"]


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
    limit = max([self.max_length, *(lengths or ())]) + 1
    found = self._run(_program(_decode, self.precision, beam, limit), sources, lengths=lengths)
    return [
      Output(self.targets.decode(tokens[0].tolist()), bool(ended[0]), float(scores[0]))
      for tokens, scores, ended in found
    ]

  def score(self, pairs: Sequence[Pair]) -> Float[np.ndarray, " pair"]:
    """Returns the network's log-probability of each target."""
    return np.array(self._run(_program(_score, self.precision), *zip(*pairs, strict=True)))

  def alignments(self, pairs: Sequence[Pair]) -> list[Float[np.ndarray, "target source"] | None]:
    """Returns the attention behind each target token and the end, if the network attends."""
    found = self._run(_program(_attend, self.precision), *zip(*pairs, strict=True))
    return [
      None if weights is None else weights[: len(pair.target) + 1, : len(pair.source) + 1]
      for pair, weights in zip(pairs, found, strict=True)
    ]

  def summarise(self, sources: Sequence[Tokens]) -> Float[np.ndarray, "source width"]:
    return np.array(self._run(_program(_summarise, self.precision), sources))

  def _run(
    self,
    program: Callable[[EncoderDecoder, _Batch], PyTree],
    sources: Sequence[Tokens],
    targets: Sequence[Tokens] | None = None,
    lengths: Sequence[int] | None = None,
  ) -> list[PyTree]:
    """Returns each source's result, in order. Like lengths share a chunk, padded to a bucket."""
    sizes = [size * jax.device_count() for size in _CHUNKS]
    size = next((size for size in sizes if size >= len(sources)), sizes[-1])
    order = np.argsort([len(source) for source in sources], kind="stable")
    results: list[PyTree] = [None] * len(sources)
    network = devices.replicate(self.network)
    with passing_bar("Translating", len(sources)) as bar:
      for start in range(0, len(sources), size):
        members = order[start : start + size].tolist()
        rows = members + members[:1] * (size - len(members))
        batch = _Batch(
          _padded(self.sources, [sources[row] for row in rows]),
          None if targets is None else _padded(self.targets, [targets[row] for row in rows]),
          None if lengths is None else np.array([lengths[row] for row in rows], np.int32),
          np.arange(size) < len(members),
        )
        found = devices.gather(program(network, devices.scatter(batch)))
        leaves, structure = jax.tree.flatten(found)
        for place, member in enumerate(members):
          results[member] = jax.tree.unflatten(structure, [leaf[place] for leaf in leaves])
        bar.update(len(members))
    return results


def _padded(vocabulary: Vocabulary, sequences: Sequence[Tokens]) -> Sequences:
  return vocabulary.encode(sequences, bucket(max(map(len, sequences)) + 1))


@functools.cache
def _program(function: Callable[..., PyTree], precision: Precision, *settings: int) -> Any:
  return devices.compiled(devices.on_each(functools.partial(function, *settings)), precision)


def _decode(beam: int, max_length: int, network: EncoderDecoder, batch: _Batch) -> PyTree:
  return decode(
    network.step,
    *network.encode(batch.source, max_length),
    max_length=max_length,
    width=beam,
    keep=1,
    lengths=batch.lengths,
    count=batch.real.sum(),
    slots=max(1, _CPU_ROWS // beam) if devices.on_cpu() else None,
  )


def _score(network: EncoderDecoder, batch: _Batch) -> PyTree:
  assert batch.target is not None
  return -network.teach(batch.source, batch.target).losses.sum(axis=1)


def _attend(network: EncoderDecoder, batch: _Batch) -> PyTree:
  assert batch.target is not None
  return network.teach(batch.source, batch.target).weights


def _summarise(network: EncoderDecoder, batch: _Batch) -> PyTree:
  return network.summarise(batch.source)
