"""Scoring a translator on test pairs, and the diagnostics of Lake and Baroni (2018)."""

import collections
import functools
import logging
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from jaxsym.files.extras import needs_extra
from jaxsym.files.pairs import Pair, Tokens
from jaxsym.studies.translation.task import Task
from jaxsym.studies.translation.translator import Output, Translator
from jaxsym.training.records import Row

_NEIGHBOURS = 5
_MISTAKES_KEPT = 1000

_log = logging.getLogger(__name__)


def bleu_metric() -> Any:
  with needs_extra("bleu"):
    from sacrebleu.metrics import BLEU
  return BLEU(tokenize="none", force=True)  # The pairs are tokens already.


class Test:
  """One set of pairs before one translator. Each probe is a method that yields rows.

  A source that the model cannot read counts as wrong. For BLEU, its known words are translated.
  """

  PROBES: tuple[str, ...] = (
    "output_length", "input_length", "oracle_length", "search_errors", "constructions", "neighbours"
  )  # fmt: skip

  def __init__(
    self,
    model: Translator,
    task: Task,
    beam: int,
    pairs: Sequence[Pair],
    training: Callable[[], Sequence[Pair]],
  ) -> None:
    self._model, self._task, self._beam, self._training = model, task, beam, training
    self._pairs = [Pair(model.sources.respell(s), model.targets.respell(t)) for s, t in pairs]
    self._readable = np.array([not model.fault(pair.source) for pair in self._pairs])
    known = (tuple(word for word in s if word in model.sources.ids) for s, _ in self._pairs)
    self._known = [source if len(source) <= model.max_words else () for source in known]

  @functools.cached_property
  def _outputs(self) -> list[Output]:
    return self._model.translate(self._known, self._beam)

  @functools.cached_property
  def _right(self) -> np.ndarray:
    return self._matches(self._outputs)

  def accuracy(self) -> float:
    return float(self._right.mean())

  def overall(self) -> Iterator[Row]:
    for at in np.flatnonzero(~self._readable)[:1]:
      _log.warning(
        "Some inputs are unscorable. First, %s.", self._model.fault(self._pairs[at].source)
      )
    row = accuracy_row(self._right) | {
      "unscorable": int((~self._readable).sum()),
      "cut_off": sum(not output.complete for output in self._outputs),
    }
    if any("rules" in output.details for output in self._outputs):
      row["parsed"] = float(np.mean([bool(output.details["rules"]) for output in self._outputs]))
    if self._task.bleu:
      said = [" ".join(output.tokens) for output in self._outputs]
      wanted = [" ".join(pair.target) for pair in self._pairs]
      row["bleu"] = min(1, bleu_metric().corpus_score(said, [wanted]).score / 100)
    yield row

  def mistakes(self) -> list[Row]:
    return [
      {
        "input": " ".join(self._pairs[at].source),
        "target": " ".join(self._pairs[at].target),
        "output": " ".join(self._outputs[at].tokens),
      }
      for at in np.flatnonzero(~self._right)[:_MISTAKES_KEPT]
    ]

  def output_length(self) -> Iterator[Row]:
    yield from _by_size(self._right, [pair.target for pair in self._pairs])

  def input_length(self) -> Iterator[Row]:
    yield from _by_size(self._right, [pair.source for pair in self._pairs])

  def oracle_length(self) -> Iterator[Row]:
    """The network is told each output's true length."""
    targets = [pair.target for pair in self._pairs]
    right = self._matches(self._model.translate(self._known, self._beam, [*map(len, targets)]))
    yield accuracy_row(right)
    yield from _by_size(right, targets)

  def search_errors(self) -> Iterator[Row]:
    """The share of mistakes in which the network prefers the target to what the search found."""
    wrong = np.flatnonzero(~self._right)
    rivals = [
      (self._pairs[at], self._outputs[at].score)
      for at in wrong
      if self._readable[at] and self._outputs[at].score is not None
      if not self._model.targets.unknown(self._pairs[at].target)
    ]
    scores = self._model.score([pair for pair, _ in rivals]) if rivals else ()
    missed = sum(score > found for score, (_, found) in zip(scores, rivals, strict=True))
    yield accuracy_row(self._right) | {
      "search_errors": int(missed) / len(wrong) if len(wrong) else None
    }

  def constructions(self) -> Iterator[Row]:
    for name, users in self._task.constructions([pair.source for pair in self._pairs]).items():
      yield {"split": name, **accuracy_row(self._right[users])}

  def neighbours(self) -> Iterator[Row]:
    """The training sources whose encoder states lie nearest to those of a few landmarks."""
    model, train = self._model, self._training()
    landmarks = [p for p in self._task.landmarks(train) if not model.fault(p.source)]
    seen = dict.fromkeys(model.sources.respell(pair.source) for pair in train)
    sources = [*seen, *(pair.source for pair in landmarks)]
    vectors = model.summarise(sources)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    right = Test(model, self._task, self._beam, landmarks, self._training)._right
    for at, pair in enumerate(landmarks):
      cosines = vectors[: len(seen)] @ vectors[len(seen) + at]
      nearest = [i for i in np.argsort(-cosines) if sources[i] != pair.source][:_NEIGHBOURS]
      yield {
        "split": " ".join(pair.source),
        **accuracy_row(right[at : at + 1]),
        "cosine": float(cosines[nearest[0]]) if nearest else None,
        "nearest": "; ".join(f"{' '.join(sources[i])} {cosines[i]:.2f}" for i in nearest),
      }

  def _matches(self, outputs: Sequence[Output]) -> np.ndarray:
    both = zip(outputs, self._pairs, strict=True)
    return self._readable & [said.complete and said.tokens == pair.target for said, pair in both]


def accuracy_row(right: np.ndarray) -> Row:
  return {"count": len(right), "accuracy": float(right.mean())}


def _by_size(right: np.ndarray, sequences: Sequence[Tokens]) -> Iterator[Row]:
  groups = collections.defaultdict(list)
  for at, sequence in enumerate(sequences):
    groups[len(sequence)].append(at)
  for size in sorted(groups):
    yield {"size": size, **accuracy_row(right[groups[size]])}
