"""Deep Thinking on chess, where problems come from files and are harder by rating, not size."""

import functools
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import PyTree

from jaxsym.files.errors import UserError
from jaxsym.studies.thinking.chess import Chess
from jaxsym.studies.thinking.chess_data import Collection, Puzzles, open_collection
from jaxsym.studies.thinking.chess_files import UNKNOWN
from jaxsym.studies.thinking.data_sets import DATA_SETS
from jaxsym.studies.thinking.evaluation import Curve
from jaxsym.studies.thinking.experiment import Thinking
from jaxsym.studies.thinking.grids import Examples
from jaxsym.studies.thinking.inference import Inference
from jaxsym.studies.thinking.network import Thinker
from jaxsym.studies.thinking.problem_sets import Batch, ProblemSet, batch_size
from jaxsym.training.draws import drawn_rows
from jaxsym.training.experiment import EvaluationRequest

_BAND = 200
_SAMPLES = {Path(file.name).name for file in DATA_SETS["chess"]}

_log = logging.getLogger(__name__)


class ChessThinking(Thinking):
  """`validation.count` of the easy puzzles are held out; the next `testing.count` are the test."""

  tests_on_its_data = True

  task: Chess = Chess()

  def load_data(self) -> Any:
    return self._split("training").records

  def feed(self, data: Any, model: Thinker, carry: PyTree, steps: range) -> PyTree:
    puzzles = data[drawn_rows(len(data), self.training.batch_size, self.seed, steps)]
    if self.task.mirrored:
      # Rows are drawn at random, so every other one is a random half.
      half = puzzles[:, ::2]
      half["board"], half["move"] = half["board"][..., ::-1].copy(), half["move"] ^ 7
    return Examples(self.task.encode(puzzles), self.task.label(puzzles))

  def validation_set(self, inference: Inference) -> ProblemSet:
    return self._problem_set(inference, self._split("validation").records, {})

  def check_request(self, request: EvaluationRequest) -> None:
    if request.sizes:
      raise UserError("Chess has no sizes: its results are by rating.")
    if "hard_to_easy" in (request.probes or ()):
      raise UserError("hard_to_easy does not apply to chess, which trains on the easiest puzzles.")
    super().check_request(request)

  def test_sets(self, inference: Inference, request: EvaluationRequest) -> Iterator[ProblemSet]:
    """Yields the whole test, then each rating band of it."""
    fields: dict[str, Any]
    if request.data is None:
      records, bad = self._split("test", request.count)
      fields = {"split": "harder"}
    else:
      first = None if request.count is None else np.arange(request.count)
      records, bad = open_collection(request.data).take(first)
      fields = {"data": request.data}
      if self.data is None and Path(request.data).name in _SAMPLES:
        _log.warning("This model trained on part of %s. Omit --data for its test.", request.data)
      if not len(records):
        raise UserError(f"{request.data} holds no good puzzle.")
    yield self._problem_set(inference, records, fields | {"unscorable": bad}, bad)
    bands = records["rating"] // _BAND * _BAND
    for band in () if request.probes else np.unique(bands).tolist():
      name = f"rated {band:04}-{band + _BAND - 1:04}" if band >= 0 else "unrated"
      yield self._problem_set(inference, records[bands == band], fields | {"split": name})

  def curves(
    self, inference: Inference, request: EvaluationRequest, iterations: int | None
  ) -> list[Curve]:
    if request.probes:
      return super().curves(inference, request, iterations)
    whole, *bands = self.test_sets(inference, request)
    parts = [self.curve(inference, band, iterations) for band in bands]
    halts, wrongs = np.concatenate([(part.halted_at, part.wrong_at) for part in parts], axis=1)
    tallies = np.sum([part.tallies for part in parts], axis=0)
    return [Curve(whole.fields, whole.count, tallies, halts, wrongs), *parts]

  def _problem_set(
    self, inference: Inference, records: np.ndarray, fields: dict[str, Any], bad: int = 0
  ) -> ProblemSet:
    size = batch_size(inference, (8, 8), len(records))

    def batches() -> Iterator[Batch]:
      for first in range(0, len(records), size):
        part = np.resize(records[first : first + size], size)
        examples = Examples(self.task.encode(part), self.task.label(part))
        yield Batch(examples, min(size, len(records) - first))

    count = len(records) + bad
    if (records["choices"] != UNKNOWN).all():
      fields = fields | {"random_move": float(np.sum(1 / records["choices"]) / count)}
    return ProblemSet(fields, count, (8, 8), batches)

  def _split(self, name: str, count: int | None = None) -> Puzzles:
    collection = open_collection(self.data)
    ranked = len(collection.ranking)
    easy = min(self.task.easy_limit, int(self.task.easy_share * ranked))
    held_out = min(self.validation.count, easy // 5)
    puzzles = _take(collection, name, easy, held_out, self.testing.count, count)
    if not len(puzzles.records):
      raise UserError(f"{self.data} has {ranked} rated puzzles, which leaves none for {name}.")
    return puzzles


@functools.lru_cache(maxsize=3)
def _take(
  collection: Collection, name: str, easy: int, held_out: int, hard: int, count: int | None
) -> Puzzles:
  """Reads one split, or `count` puzzles spread evenly over it."""
  # This generator's sequence is frozen, so a stored run keeps its split in any later NumPy.
  shuffled = np.random.RandomState(0).permutation(collection.ranking[:easy])
  parts = {
    "validation": shuffled[:held_out],
    "training": shuffled[held_out:],
    "test": collection.ranking[easy : easy + hard],
  }
  part = parts[name]
  if count is not None and count < len(part):
    part = part[np.arange(count) * len(part) // count]
  return collection.take(part)
