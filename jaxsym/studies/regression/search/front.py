"""Fitted formulas, and the best of each size."""

import functools
import math
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from jaxsym.studies.regression import sums
from jaxsym.studies.regression.fitter import Points, fit_constants
from jaxsym.studies.regression.search import moves
from jaxsym.studies.regression.skeletons import code
from jaxsym.studies.regression.sums import Sum

OPERATORS = ("/", "sqrt", *sums.FUNCTIONS)
# In codes, of which each term's weight takes two.
MAX_SIZE = 68


class Candidate(NamedTuple):
  """A formula, whose own constants give way to `constants`."""

  loss: float
  shape: Sum
  constants: Sequence[float]

  @property
  def codes(self) -> str:
    return self.shape.codes

  def formula(self) -> Sum:
    return self.shape.with_constants(self.constants)


def fitted(
  formulas: Sequence[Sum], points: Points, steps: int, tolerance: float
) -> list[Candidate]:
  """Leaves out those that are undefined."""
  if not formulas:
    return []
  linear = [each.linear() for each in formulas]
  found = fit_constants(formulas, points, steps=steps, tolerance=tolerance, linear=linear)
  rows = zip(found.losses.tolist(), formulas, found.constants.tolist(), strict=True)
  return [Candidate(*row) for row in rows if row[0] < math.inf]


class Front:
  """The best formula of each size."""

  def __init__(self, exact: float) -> None:
    self._best: dict[int, Candidate] = {}
    self.exact = exact

  def bar(self, size: int) -> float:
    """Returns the loss that a formula of this size must beat."""
    return min((each.loss for own, each in self._best.items() if own <= size), default=math.inf)

  def admit(self, candidates: Iterable[Candidate]) -> list[Candidate]:
    """Returns those that were let in. Exact fits count as equal."""
    best: dict[int, Candidate] = {}
    for each in candidates:
      if (size := len(each.codes)) not in best or each.loss < best[size].loss:
        best[size] = each
    admitted = []
    for size, each in sorted(best.items()):
      if max(each.loss, self.exact) < 0.999 * self.bar(size):
        self._best[size] = each
        admitted.append(each)
    return admitted

  def members(self) -> list[Candidate]:
    ordered = sorted(self._best.items())
    return [each for size, each in ordered if max(each.loss, self.exact) < self.bar(size - 1)]

  @property
  def is_exact(self) -> bool:
    return self.bar(2**31) <= self.exact


def shorten(front: Front, points: Points, operators: Collection[str]) -> None:
  """Tries every reduction of the front, until none gets in."""
  new = front.members()[-1:] if front.is_exact else front.members()
  while new:
    shorter = [each for old in new for each in moves.built(moves.reductions(old.formula()))]
    new = front.admit(
      fitted([each for each in shorter if is_allowed(each, operators)], points, 8, 1e-3)
    )


def is_allowed(formula: Sum, operators: Collection[str]) -> bool:
  return len(formula.codes) <= MAX_SIZE and _barred(tuple(operators)).isdisjoint(formula.codes)


@functools.cache
def _barred(operators: tuple[str, ...]) -> set[str]:
  return {code(name, 1 + (name == "/")) for name in OPERATORS if name not in operators}
