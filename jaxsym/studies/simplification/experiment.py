"""What the learned simplifiers share: their data, tests and baselines."""

import abc
import functools
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Annotated, Any

import pydantic

from jaxsym.expr.languages import HALIDE
from jaxsym.expr.notations import infix
from jaxsym.expr.reading import parse_all, rows_of
from jaxsym.expr.tree import Expr
from jaxsym.files.digests import file_digest
from jaxsym.files.errors import UserError
from jaxsym.files.text import Line
from jaxsym.studies.simplification import problems
from jaxsym.studies.simplification.baselines import BASELINES, TIMED
from jaxsym.studies.simplification.moves import forget_moves
from jaxsym.studies.simplification.problems import Problems
from jaxsym.studies.simplification.templates import template
from jaxsym.training.config import Count
from jaxsym.training.draws import fixed_sample
from jaxsym.training.experiment import (
  Cap,
  Evaluation,
  EvaluationRequest,
  Experiment,
  Sample,
  Solution,
)
from jaxsym.training.records import Row

# Enough inputs to compile the programs that the rest will need.
_WARM_UP = 200


class Simplification(Experiment):
  """A model that shortens Halide expressions. Its test is the file of Halide's own outputs.

  Attributes:
    largest: The most nodes in a training expression.
    testing: The most test expressions to score, unless `--count` says.
  """

  study = "simplification"
  max_iterations = 0

  largest: Annotated[Count, pydantic.Field(le=64)] = 40
  validation: Sample = Sample(count=500)
  testing: Cap = Cap()

  @abc.abstractmethod
  def simplified(self, model: Any, expressions: Sequence[Expr]) -> list[Expr]:
    """Returns an equal expression for each, which is no longer."""

  def load_data(self) -> Problems:
    return problems.load_problems(self.data, self.data and file_digest(self.data), self.largest)

  def validate(self, model: Any) -> dict[str, float]:
    inputs = fixed_sample(self.load_data().validation, self.validation.count)
    return {"score": problems.scores(inputs, self.simplified(model, inputs))["nodes_removed"]}

  def probe_names(self) -> tuple[str, ...]:
    return "model", "recorded", *BASELINES, *TIMED

  def split_names(self) -> tuple[str, ...]:
    return ()

  def evaluate(self, model: Any, request: EvaluationRequest) -> Evaluation:
    """A size stands for the inputs of at most that many nodes."""
    path, probes = request.data or self.data, request.probes or ["model"]
    tests = problems.read_tests(path)
    recorded = dict(tests.examples)
    if "recorded" in probes and not all(recorded.values()):
      raise UserError(f"{path} has no column of outputs.")
    inputs = fixed_sample([*recorded], request.count or self.testing.count)
    label: Row = {"data": path} if path else {"split": "halide"}
    rows = []
    for size, band in _bands(inputs, request.sizes):
      results = {"recorded": ([recorded[each] or each for each in band], 0.0)}
      if {"model", *TIMED} & {*probes}:
        self.simplified(model, [*band[:_WARM_UP], max(band, key=len)])
        results["model"] = _timed(functools.partial(self.simplified, model), band)
      for probe in probes:
        if probe in TIMED:
          search = functools.partial(TIMED[probe], results["model"][1])
          results[probe] = _timed(lambda band, search=search: [*map(search, band)], band)
        outputs, seconds = results.get(probe) or _timed(BASELINES[probe], band)
        row = (
          ({"probe": probe} if request.probes else {})
          | label
          | size
          | problems.scores(band, outputs)
        )
        rows.append(row | {"milliseconds": 1000 * seconds or None, "unscorable": tests.unscorable})
    return Evaluation(rows)

  def read_problems(self, lines: Iterable[Line]) -> list[Expr]:
    return parse_all([row[0] for row in rows_of(lines, HALIDE)], HALIDE)

  def solve(self, model: Any, problems: Sequence[Expr], iterations: int | None) -> list[Solution]:
    return [Solution(infix.write(each)) for each in self.simplified(model, problems)]


def _timed(method: Callable[..., list[Expr]], inputs: list[Expr]) -> tuple[list[Expr], float]:
  """Also returns the seconds for each."""
  forget_moves()
  template.cache_clear()
  start = time.perf_counter()
  return method(inputs), (time.perf_counter() - start) / len(inputs)


def _bands(inputs: list[Expr], sizes: Sequence[int] | None) -> Iterator[tuple[Row, list[Expr]]]:
  if not sizes:
    yield {}, inputs
  for size in sizes or ():
    if not (band := [each for each in inputs if len(each) <= size]):
      raise UserError(f"No test expression has {size} nodes or fewer.")
    yield {"size": size}, band
