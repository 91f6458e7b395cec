"""Finding the formulas behind a table: scaling, searching, settling the constants and choosing."""

import contextlib
import functools
import time
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import numpy as np

from jaxsym.expr.tree import Expr
from jaxsym.studies.regression import sums
from jaxsym.studies.regression.fitter import Points
from jaxsym.studies.regression.fitting import noise, snapping, writing
from jaxsym.studies.regression.fitting.results import Constant, Formula, Found
from jaxsym.studies.regression.fitting.rows import Rows
from jaxsym.studies.regression.fitting.snapping import Estimate
from jaxsym.studies.regression.fitting.streams import run_streams, searching
from jaxsym.studies.regression.search.evolution import Proposer, Search
from jaxsym.studies.regression.search.front import Candidate, Front, fitted, shorten
from jaxsym.studies.regression.skeletons import expression_of, values_at
from jaxsym.studies.regression.sums import Sum

# The most rows that judge candidates in the search, and that settle and choose among its results.
_SEARCH_ROWS, _CHOICE_ROWS = 500, 3000
# Past this many rows, only the chosen formula's constants are fitted to them all.
_FRONT_ROWS = 20_000
# The share of a time limit, and the most seconds, that are kept for the work after the search.
_KEPT_SHARE, _KEPT_SECONDS = 0.25, 0.15
# The nats by which a formula may seem worse than the best, and yet stay on the front.
_DOUBT = 15


class Budget(NamedTuple):
  """`effort` counts only if there are no `seconds`."""

  seconds: float | None
  effort: int
  workers: int | None


def discover(
  rows: Rows,
  names: Sequence[str],
  operators: Collection[str],
  budget: Budget,
  seed: int,
  propose: Proposer,
) -> Found:
  with searching():
    train = rows.training.first(_CHOICE_ROWS)
    formulas = _searched(train.first(_SEARCH_ROWS), operators, budget, seed, propose)
    weigh, relative = _weighing(formulas, train)
    points = weigh(train)
    floor = noise.exact_loss(points)
    front = Front(floor)
    front.admit(_plausible(fitted(formulas, points, 20, 1e-6), floor, len(points.y)))
    shorten(front, points, operators)
    settled, nice = snapping.snapped(_tidied(front, points), points, floor)

    def expression(each: Estimate) -> Expr:
      return writing.written(each.shape.with_constants(each.constants.tolist()), nice, names)

    def length(each: Estimate) -> float:
      size, count = len(expression(each)), len(points.y)
      return noise.description_length(max(each.loss, floor), size, each.free.sum(), count)

    # Rows that the search never saw may show that a formula is undefined somewhere.
    settled = sorted(
      (each for each in settled if rows.is_defined(expression(each), names)), key=length
    )
    most, size = length(settled[0]) + _DOUBT, len(expression(settled[0]))
    settled = [each for each in settled if length(each) <= most or len(expression(each)) < size]

    whole = weigh(rows.whole)
    many = whole.rows(slice(_FRONT_ROWS))
    final = snapping.refitted(settled, many)
    if len(whole.y) > _FRONT_ROWS:
      final[:1] = snapping.refitted(final[:1], whole, 3)
    found = [
      Formula(
        expression(each),
        *rows.errors(expression(each), names, whole.weights if relative else None),
        rows.held_out_error(expression(before), names),
        _constants(each),
      )
      for each, before in zip(snapping.rounded(final, many, floor), settled, strict=True)
    ]
    exact = final[0].loss <= noise.exact_loss(whole) and final[0].free.sum() < many.distinct()
  return Found.of(found, found[0], bool(exact))


def _searched(
  table: Points, operators: Collection[str], budget: Budget, seed: int, propose: Proposer
) -> list[Sum]:
  """It scales the columns, since functions need arguments near 1."""
  seconds = budget.seconds
  deadline = seconds and time.time() + seconds - min(_KEPT_SHARE * seconds, _KEPT_SECONDS)
  *scales, level = (_scale(column) for column in (*table.x, table.y))
  points = Points.of(
    table.x / np.array(scales)[:, None], table.y / level, table.weights * noise.tempered(table.y)
  )
  exact = noise.exact_loss(Points.of(points.x, table.y, points.weights))
  build = functools.partial(_search, points, operators, exact, seed)
  front = run_streams(build, propose, deadline, budget.effort, budget.workers).front
  formulas = [sums.constant(float(table.y.mean()))]
  for each in front.members():
    with contextlib.suppress(*sums.UNBUILDABLE):
      formulas.append(sums.scaled(writing.unscaled(each.formula(), scales), level))
  return formulas


def _search(
  points: Points,
  operators: Collection[str],
  exact: float,
  seed: int,
  stream: int,
  *propose: Proposer,
) -> Search:
  return Search(points, operators, exact, (seed, stream), *propose)


def _scale(column: np.ndarray) -> float:
  typical = np.median(abs(column[column != 0])) if column.any() else 1.0
  return 1.0 if 0.02 <= typical <= 200 else float(10 ** np.round(np.log10(typical)))


def _weighing(formulas: Sequence[Sum], table: Points) -> tuple[Callable[[Points], Points], bool]:
  """Returns what weighs rows for the final fits, and whether it makes errors relative."""

  def tempered(rows: Points) -> Points:
    return Points.of(rows.x, rows.y, rows.weights * noise.tempered(rows.y))

  points = tempered(table)
  exact = noise.exact_loss(points)
  best = min(fitted(formulas, points, 5, 1e-3), key=lambda each: _length(each, exact, len(table.y)))
  if best.loss <= exact:
    return tempered, False
  model = expression_of(best.codes, best.constants)
  predicted = values_at(model, table.x)
  floor = noise.relative_floor((table.y - predicted) * table.weights, predicted)
  if floor is None:
    return lambda rows: Points.of(*rows), False

  def relative(rows: Points) -> Points:
    """Weights from the noisy target itself would favour its low values."""
    sizes = values_at(model, rows.x)
    return Points.of(
      rows.x, rows.y, rows.weights / np.hypot(np.where(np.isfinite(sizes), sizes, rows.y), floor)
    )

  return relative, True


def _length(candidate: Candidate, exact: float, rows: int) -> float:
  """Until constants are settled, this is rough: each counts as half free."""
  constants = len(candidate.shape.constants)
  if constants >= max(rows, 3):
    return np.inf
  return noise.description_length(
    max(candidate.loss, exact), len(candidate.codes) - constants, constants // 2, rows
  )


def _plausible(candidates: list[Candidate], exact: float, rows: int) -> list[Candidate]:
  """Drops the long formulas that clearly fit the noise."""
  best = min(candidates, key=lambda each: _length(each, exact, rows))
  most = _length(best, exact, rows) + _DOUBT
  return [
    each
    for each in candidates
    if len(each.codes) <= len(best.codes) or _length(each, exact, rows) <= most
  ]


def _tidied(front: Front, points: Points) -> list[Estimate]:
  estimates = []
  for each in front.members():
    with contextlib.suppress(*sums.UNBUILDABLE):
      formula = writing.normalised(each.formula())
      constants = np.array(formula.constants)
      estimates.append(Estimate(formula, constants, abs(constants) != 1))
  return [each for each in snapping.refitted(estimates, points) if each.loss < np.inf]


def _constants(estimate: Estimate) -> tuple[Constant, ...]:
  assert estimate.errors is not None
  free = zip(
    estimate.constants[estimate.free].tolist(), estimate.errors[estimate.free].tolist(), strict=True
  )
  return tuple(Constant(None, value, error if error < np.inf else None) for value, error in free)
