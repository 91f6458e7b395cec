"""What all pointer experiments share: labelled pools, testing, and answering users' instances."""

import abc
import collections
import functools
import logging
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Self

import jax
import numpy as np
from jaxtyping import PyTree

from jaxsym.encoding.padding import bucket
from jaxsym.encoding.sequences import batches_by_length
from jaxsym.files import plots
from jaxsym.files.errors import UserError
from jaxsym.files.text import Line
from jaxsym.nn.decoding import BeamWidth
from jaxsym.studies.pointers import FRACTIONS
from jaxsym.studies.pointers.hulls import ConvexHull
from jaxsym.studies.pointers.instances import (
  MAX_POINTS,
  Batch,
  Indices,
  Instance,
  Points,
  first_copies,
  near_arc,
  stack,
)
from jaxsym.studies.pointers.reading import parse_instances, read_instances
from jaxsym.studies.pointers.task import Size, Task
from jaxsym.studies.pointers.tour_solvers import BASELINES
from jaxsym.studies.pointers.tours import Tours
from jaxsym.training.chunks import chunk_program, in_chunks
from jaxsym.training.config import Config, Count
from jaxsym.training.experiment import Evaluation, EvaluationRequest, Experiment, Solution
from jaxsym.training.records import Row

# Points per device and call, at most.
_POINTS_AT_ONCE = 4096
_STREAMS = ("training", "validation", "test")
# Solving tries again with the points moved by about this much, which breaks ties.
_NUDGES = (1e-5, 1e-4, 1e-3)

_log = logging.getLogger(__name__)


class Tests(Config):
  """Generated instances: `count` of each size."""

  sizes: tuple[Size, ...] = (10,)
  count: Count = 1000

  def check(self) -> None:
    if not self.sizes:
      raise UserError("Validation and testing each need at least one size.")


class Pointing(Experiment):
  """A network that answers by pointing at its inputs.

  Attributes:
    pool: Instances that are labelled before training, so that it never waits for a solver.
  """

  study = "pointers"
  max_iterations = 0

  task: Task = ConvexHull()
  pool: Count = 20_000
  beam: BeamWidth = 1
  validation: Tests = Tests(count=500)
  testing: Tests = Tests()

  @abc.abstractmethod
  def point(self, model: Any, batch: Batch, count: jax.Array) -> jax.Array:
    """Returns the first `count` answers as indices, padded with -1. It is jitted."""

  def varied(self, probe: str) -> Self:
    """Returns the settings that a probe decodes with."""
    return self.replace(beam=1)

  def limit(self) -> int:
    """Returns the most points that the model can point among."""
    return MAX_POINTS

  def load_data(self) -> list[Instance] | None:
    if self.data is None:
      return None
    instances = self.problems_in(Path(self.data))
    for number, instance in enumerate(instances, start=1):
      points = instance.points
      cause = ConvexHull().obstacle(np.unique(points, axis=0))
      if len(points) > self.task.largest:
        cause = f"it has {len(points)} points, but task.largest is {self.task.largest}"
      if cause:
        raise UserError(f"Cannot train on instance {number} of {self.data}: {cause}.")
    return instances

  def encode_data(self, data: list[Instance] | None, model: Any) -> Batch:
    task, groups = self.task, collections.defaultdict(list)
    for instance in data or self._pool():
      groups[len(instance.points)].append(instance)
    _log.info("Labelling %s instances.", f"{sum(map(len, groups.values())):,}")
    sets, labels = [], []
    for members in groups.values():
      units = [task.unit(one.points) if data else one.points for one in members]
      sets += units
      labels += task.labels_of(members, units)
    return stack(sets, max(groups), labels, task.room(max(groups)))

  def _pool(self) -> Iterator[Instance]:
    sizes = range(self.task.smallest, self.task.largest + 1)
    count = -(-self.pool // len(sizes))
    for size in sizes:
      for at, instance in enumerate(_generated("training", self.seed, size, count)):
        yield Instance(near_arc(instance.points)) if at < self.task.arcs * count else instance

  def feed(self, data: Batch, model: Any, carry: PyTree, steps: range) -> PyTree:
    rows = batches_by_length(np.asarray(data.sizes), self.training.batch_size, self.seed, steps)
    return jax.tree.map(lambda leaf: leaf[rows], data)

  def validate(self, model: Any) -> dict[str, float]:
    plain, tests = self.varied("greedy"), self.validation
    rows = [plain._row(model, _generated("validation", 0, n, tests.count)) for n in tests.sizes]
    return {"score": float(np.mean([self.task.merit(row) for row in rows]))}

  def probe_names(self) -> tuple[str, ...]:
    return "greedy", "baselines"

  def split_names(self) -> tuple[str, ...]:
    return ()

  def check(self) -> None:
    self.check_request(EvaluationRequest(sizes=(*self.validation.sizes, min(self.testing.sizes))))

  def check_request(self, request: EvaluationRequest) -> None:
    super().check_request(request)
    if request.sizes and request.data is not None:
      raise UserError(f"--sizes cannot choose among the problems in {request.data}.")
    for size in request.sizes or ():
      if not 3 <= size <= self.limit():
        raise UserError(f"This model takes 3 to {self.limit():,} points, not {size:,}.")
    if "baselines" in (request.probes or ()) and not isinstance(self.task, Tours):
      raise UserError("Only tours have baselines.")

  def evaluate(self, model: Any, request: EvaluationRequest) -> Evaluation:
    rows: list[Row] = []
    for label, instances in self._test_sets(request):
      for probe in request.probes or [None]:
        named = label if probe is None else {"probe": probe, **label}
        if probe == "baselines":
          for name, solver in BASELINES.items():
            tours = self._answers(instances, lambda sets, solver=solver: [*map(solver, sets)])
            rows.append(named | {"split": name} | self._scored(instances, tours))
        else:
          settings = self if probe is None else self.varied(probe)
          beam = {"beam": settings.beam} if settings.beam > 1 else {}
          rows.append(named | beam | settings._row(model, instances))
    return Evaluation(rows, fractions=FRACTIONS)

  def _test_sets(self, request: EvaluationRequest) -> Iterator[tuple[Row, Sequence[Instance]]]:
    if request.data is not None:
      yield {"data": request.data}, self.problems_in(Path(request.data))[: request.count]
      return
    for size in request.sizes or [n for n in self.testing.sizes if n <= self.limit()]:
      count = request.count or self.testing.count
      yield {"size": size}, _generated("test", request.seed, size, count)

  def _row(self, model: Any, instances: Sequence[Instance]) -> Row:
    return self._scored(instances, self._answers(instances, functools.partial(self.pointed, model)))

  def _scored(self, instances: Sequence[Instance], outcomes: Sequence[Indices | str | None]) -> Row:
    answers = [None if isinstance(each, str) else each for each in outcomes]
    row = {"count": len(answers), "invalid": sum(each is None for each in outcomes) / len(answers)}
    unscorable = sum(isinstance(each, str) for each in outcomes)
    return (
      row | self.task.score(instances, answers) | ({"unscorable": unscorable} if unscorable else {})
    )

  def _answers(self, instances: Sequence[Instance], solver: Any) -> list[Indices | str | None]:
    """Returns each answer; None if it is malformed; or why the instance can have none.

    The solver gets distinct points in the unit square, and returns indices for each set.
    """
    outcomes: list[Any] = []
    asked = {}
    for at, instance in enumerate(instances):
      originals = first_copies(unit := self.task.unit(instance.points))
      distinct = np.flatnonzero(originals == np.arange(len(unit)))
      too_many = len(distinct) > self.limit() and f"this model takes up to {self.limit()} points"
      outcomes.append(too_many or self.task.obstacle(unit[distinct]))
      if outcomes[-1] is None and len(distinct) < 3:  # Only a tour can be this small.
        outcomes[-1] = self.task.with_copies(distinct, originals)
      elif outcomes[-1] is None:
        asked[at] = (unit[distinct], distinct, originals)
    found = solver([points for points, _, _ in asked.values()])
    for (at, (points, distinct, originals)), indices in zip(asked.items(), found, strict=True):
      if (answer := self.task.read_answer(indices, points)) is not None:
        outcomes[at] = self.task.with_copies(distinct[answer], originals)
    return outcomes

  def pointed(self, model: Any, sets: Sequence[Points]) -> list[Indices]:
    """Returns the indices that the network writes for each set of points in the unit square."""
    groups = collections.defaultdict(list)
    found: dict[int, Indices] = {}
    for at, points in enumerate(sets):
      groups[bucket(len(points), smallest=8)].append(at)
    for width, members in groups.items():
      answers = in_chunks(
        chunk_program(type(self).point, self.training.precision, self.replace(seed=0)),
        model,
        [sets[at] for at in members],
        functools.partial(stack, width=width),
        sizes=(1, max(1, _POINTS_AT_ONCE // width)),
      )
      found |= {at: answer[answer >= 0] for at, answer in zip(members, answers, strict=True)}
    return [found[at] for at in range(len(sets))]

  def read_problems(self, lines: Iterable[Line]) -> list[Instance]:
    return parse_instances(lines)

  def read_file(self, path: Path) -> list[Instance]:
    return read_instances(path)

  def solve(
    self, model: Any, problems: Sequence[Instance], iterations: int | None
  ) -> list[Solution]:
    solutions: dict[int, Solution] = {}
    waiting = list(range(len(problems)))
    for nudge in (0, *_NUDGES):

      def nudged(sets: Sequence[Points], nudge: float = nudge) -> list[Indices]:
        noises = (np.random.default_rng(0).normal(0, nudge, each.shape) for each in sets)
        return self.pointed(model, [each + noise for each, noise in zip(sets, noises, strict=True)])

      outcomes = self._answers([problems[at] for at in waiting], nudged)
      for at, outcome in zip(waiting, outcomes, strict=True):
        solution = self._checked(problems[at], outcome)
        if at not in solutions or solution.answer is not None:
          solutions[at] = solution
      waiting = [at for at in waiting if "attempt" in solutions[at].details]
    return [solutions[at] for at in range(len(problems))]

  def _checked(self, instance: Instance, outcome: Indices | str | None) -> Solution:
    if outcome is None:
      return Solution(None, "the network's answer is malformed", {"attempt": None})
    if isinstance(outcome, str):
      return Solution(None, outcome)
    if fault := self.task.fault(self.task.unit(instance.points), outcome):
      attempt = {"attempt": self.task.shown(outcome)}
      return Solution(None, f"the network's answer is not right: {fault}", attempt)
    return Solution(self.task.shown(outcome), details=self.task.details(instance, outcome))

  def draw_solutions(
    self, model: Any, problems: Sequence[Instance], solutions: Sequence[Solution], path: Path
  ) -> None:
    with plots.gallery(path, len(problems), 4) as (panels, _):
      for axes, instance, solution in zip(panels, problems, solutions, strict=True):
        points = self.task.unit(instance.points)
        if shown := solution.answer or solution.details.get("attempt"):
          colour = plots.BLUE if solution.answer else plots.VERMILION
          self.task.draw(axes, points, np.ravel(shown) - 1, colour)
        axes.scatter(*points.T, s=min(12, 600 / len(points) + 1), color="black", zorder=3)
        title = f"length {solution.details['length']:g}" if "length" in solution.details else ""
        axes.set(aspect="equal", title=title if solution.answer else "unsolved")


def _generated(stream: str, seed: int, size: int, count: int) -> list[Instance]:
  """The points are exact in float32, so that the network and the labels see the same ones."""
  random = np.random.default_rng([_STREAMS.index(stream), seed, size])
  return [*map(Instance, random.random((count, size, 2), np.float32).astype(float))]
