"""The search itself: direct fits, then evolution, in rounds that start afresh on other rows."""

import bisect
import collections
import functools
import itertools
import math
import random
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence

import numpy as np

from jaxsym.studies.regression import sums
from jaxsym.studies.regression.fitter import Points
from jaxsym.studies.regression.search import direct, moves, sparse
from jaxsym.studies.regression.search.bank import Bank
from jaxsym.studies.regression.search.front import MAX_SIZE, Candidate, Front, fitted, is_allowed
from jaxsym.studies.regression.search.grafts import grafted
from jaxsym.studies.regression.search.waves import with_waves
from jaxsym.studies.regression.sums import Sum

# Gives formulas to start from, such as a network's.
Proposer = Callable[[Points], Iterable[Sum]]

_MOST_CONSTANTS = 20
# An exact fit with at most this many constants is no accident. Others are doubted for some steps.
_PLAIN, _DOUBTING_STEPS = 4, 16
# The rows that each round works on. The last size serves all later rounds.
_SAMPLES = (40, 52, 68, 88, 114, 150, 200, 256)
_ROWS_FOR_POLYNOMIALS = 140
_LAYER = 20_000
# A round ends after this many generations, or after so many in which no loss fell to this share.
_GENERATIONS, _PATIENCE, _PROGRESS = 60, 12, 0.7
# The parents of a generation, and each one's random mutants and reductions.
_PARENTS, _MUTANTS, _REDUCTIONS = 16, 8, 5
_NICHE_WIDTH, _PARSIMONY = 3, 0.06
_RETRIES = 3


class _Population:
  """Formulas that have not been parents yet, in niches by size."""

  def __init__(self, exact: float) -> None:
    self.front = Front(exact)
    self._niches: dict[int, list[Candidate]] = collections.defaultdict(list)
    self._sizes_by_loss: dict[int, int] = {}

  def add(self, candidates: Iterable[Candidate]) -> None:
    for each in candidates:
      size, key = len(each.codes), round(300 * math.log(each.loss + 1e-300))
      niche = self._niches[size // _NICHE_WIDTH]
      # One with the loss of another is most likely the same function.
      if size < self._sizes_by_loss.get(key, math.inf):
        self._sizes_by_loss[key] = size
        bisect.insort(niche, each, key=lambda each: -each.loss)

  def parents(self, chance: random.Random) -> list[Sum]:
    chosen = []
    for _ in range(_PARENTS):
      if niches := [size for size, niche in self._niches.items() if niche]:
        (size,) = chance.choices(
          niches, [math.exp(-_PARSIMONY * size * _NICHE_WIDTH) for size in niches]
        )
        chosen.append(self._niches[size].pop().formula())
    return chosen


class Search:
  """Finds formulas that fit `points`, and keeps the best in `front`.

  Args:
    exact: The loss below which a fit is exact.

  Attributes:
    done: Whether it has ended at an exact fit.
  """

  def __init__(
    self,
    points: Points,
    operators: Collection[str],
    exact: float,
    seed: Sequence[int],
    propose: Proposer = lambda points: (),
  ) -> None:
    self.points, self.front, self._operators, self._propose = (
      points,
      Front(exact),
      operators,
      propose,
    )
    self.done = False
    self._random = np.random.default_rng(seed)
    self._chance = random.Random(self._random.bytes(8))  # Quicker for one draw at a time.
    self._distinct = rows = points.distinct()
    self._most_constants = min(max(4, int(0.6 * rows)), max(2, rows), _MOST_CONSTANTS)

  def steps(self) -> Iterator[None]:
    """Pauses every few milliseconds, and ends only at an exact fit.

    A long formula may be a close approximation, so a shorter one is sought for a while.
    """
    doubts = _DOUBTING_STEPS
    for number, rows in enumerate(itertools.chain(_SAMPLES, itertools.repeat(_SAMPLES[-1]))):
      for _ in self._round(self._sample(rows), number):
        if self.front.is_exact:
          best, doubts = self.front.members()[-1], doubts - 1
          is_plain = len(best.shape.constants) <= _PLAIN or best.loss < 1e-5 * self.front.exact
          if not doubts or (is_plain and len(best.shape.constants) < self._distinct - 1):
            self.done = True
            return
        yield

  def _sample(self, count: int) -> Points:
    """Holds each column's extremes, where formulas tend to be undefined."""
    x, y, _ = self.points
    columns = np.vstack([y, x])
    ends = np.stack([columns.argmin(axis=1), columns.argmax(axis=1)], axis=1).ravel()[: count // 3]
    order = dict.fromkeys([*ends.tolist(), *self._random.permutation(len(y))[:count].tolist()])
    return self.points.rows([*order][:count])

  def _round(self, sample: Points, number: int) -> Iterator[None]:
    population, bank = _Population(self.front.exact), Bank(sample.x, self._operators, self._random)
    tries: collections.Counter[str] = collections.Counter()

    def consider(formulas: Iterable[Sum]) -> bool:
      """Tells whether the round's front moved much."""
      fresh = []
      for formula in formulas:
        formula = sums.with_offset(formula)
        # Only a formula with constants inside functions depends on where its fit starts.
        allowed = _RETRIES if len(formula.constants) > len(formula.terms) else 1
        fits = len(formula.constants) <= self._most_constants and is_allowed(
          formula, self._operators
        )
        if fits and tries[formula.codes] < allowed:
          tries[formula.codes] += 1
          fresh.append(formula)
      candidates = fitted(fresh, sample, steps=8, tolerance=1e-2)
      population.add(candidates)
      bars = [population.front.bar(size) for size in range(0, MAX_SIZE + 1, 4)]
      admitted = population.front.admit(candidates)
      hopeful = [
        each.formula() for each in admitted if each.loss < 2 * self.front.bar(len(each.codes))
      ]
      self.front.admit(fitted(hopeful, self.points, steps=15, tolerance=1e-3))
      return any(population.front.bar(4 * at) < _PROGRESS * bar for at, bar in enumerate(bars))

    for formulas in self._starts(bank, sample, number):
      consider(formulas)
      yield
    functions = [name for name in sums.FUNCTIONS if name in self._operators]
    mutator = moves.Mutator(bank, functions + 3 * functions[:4], self._chance)
    idle = 0
    for _ in range(_GENERATIONS):
      if idle == _PATIENCE or not (parents := population.parents(self._chance)):
        return
      children = [
        *grafted(parents, bank, sample, self._chance),
        *mutator.mutants(parents, _MUTANTS),
      ]
      for parent in parents:
        options = moves.reductions(parent)
        children += moves.built(self._chance.sample(options, min(len(options), _REDUCTIONS)))
      idle = 0 if consider(children) else idle + 1
      yield

  def _starts(self, bank: Bank, sample: Points, number: int) -> Iterator[Iterable[Sum]]:
    """Grows the bank as it goes, so that the cheapest tries come first."""

    def from_next_layer(most: int, depth: int) -> Iterator[list[Sum]]:
      bank.grow(most)
      few = functools.partial(sparse.choices, depth=depth, width=3)
      return direct.sparse_fits(direct.bank_terms(bank), sample, few)

    wide = self._sample(_ROWS_FOR_POLYNOMIALS)
    yield [sums.constant(0.0), *direct.polynomials(wide)]
    yield from from_next_layer(_LAYER, 3)
    yield from from_next_layer(_LAYER // 2, 4)
    many = functools.partial(sparse.exact_choice, depth=30, width=1)
    for operators, most in () if number else (((), 500), (self._operators, 2000)):
      yield from direct.sparse_fits(direct.product_terms(wide.x, operators, most), wide, many)
    yield self._propose(sample)
    yield from from_next_layer(_LAYER, 2)
    for _ in range(2) if "sin" in self._operators else ():
      simple = [each.formula() for each in self.front.members() if len(each.codes) < MAX_SIZE / 2]
      yield with_waves(simple[:3] + simple[3:][-2:], self.points.first(_SAMPLES[-1]))
    # Where no formula is exact, the best so far are worth building on.
    if number % 3 == 2:
      yield [each.formula() for each in self.front.members()]
