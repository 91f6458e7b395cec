"""Formulas that linear algebra finds at once: sums, ratios and products of a few bank terms."""

import contextlib
import functools
import itertools
import math
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxsym.studies.regression import sums
from jaxsym.studies.regression.fitter import Points
from jaxsym.studies.regression.search import sparse
from jaxsym.studies.regression.search.bank import Bank
from jaxsym.studies.regression.search.places import multiplied
from jaxsym.studies.regression.skeletons import values_of
from jaxsym.studies.regression.sums import Sum, Term

_ATOMS = ("sqrt", "sin", "cos", "exp", "log")
_MOST_MONOMIALS = 130

# Takes columns, their costs, a base and a target, and yields sets of columns.
Choose = Callable[..., Iterator[tuple[int, ...]]]

_ONE = sums.constant(1.0)


class Terms(NamedTuple):
  """Terms to choose from. `term` takes an index and a weight."""

  values: sparse.Columns
  costs: np.ndarray
  term: Callable[[int, float], Term]


class _Transform(NamedTuple):
  """A function of the target that may be a plain sum, its slope, and how to undo it."""

  forward: Callable[[np.ndarray], np.ndarray]
  slope: Callable[[np.ndarray], Any]
  undo: Callable[[Sum], Term]


def _undone(name: str) -> Callable[[Sum], Term]:
  return lambda inner: sums.applied(name, inner)


_TRANSFORMS = (
  _Transform(lambda y: y, np.ones_like, lambda inner: sums.raised(inner, 2)),
  _Transform(lambda y: 1 / y, lambda y: y**-2.0, lambda inner: sums.raised(inner, -2)),
  _Transform(np.square, lambda y: y, _undone("sqrt")),
  _Transform(np.exp, np.exp, _undone("log")),
  _Transform(np.sqrt, lambda y: y**-0.5, lambda inner: sums.raised(inner, 4)),
  _Transform(lambda y: y**-2.0, lambda y: y**-3.0, lambda inner: sums.raised(inner, -1)),
  _Transform(np.arcsin, lambda y: (1 - y * y) ** -0.5, _undone("sin")),
  _Transform(lambda y: np.where(abs(y) < np.pi / 2, np.sin(y), np.nan), np.cos, _undone("asin")),
)


def bank_terms(bank: Bank) -> Terms:
  return Terms(bank.values[1:], bank.costs[1:], lambda at, weight: bank.term(at + 1, weight))


@functools.cache
def _multisets(costs: tuple[int, ...], most: int) -> tuple[list[tuple[int, ...]], np.ndarray]:
  """Returns the cheapest multisets of items with these costs, in whole layers, and their costs."""
  layers: list[list[tuple[int, ...]]] = [[()]]
  while len(layers) <= sums.MAX_POWER:
    grown = (
      (*each, item)
      for item, cost in enumerate(costs)
      for each in (layers[-cost] if cost <= len(layers) else ())
      if not each or each[-1] <= item
    )
    new = [*itertools.islice(grown, most + 1)]
    if len(layers) > 1 and sum(map(len, layers)) + len(new) > most + 1:
      break
    layers.append(new)
  return [*itertools.chain(*layers[1:])], np.repeat(np.arange(len(layers)), [*map(len, layers)])[1:]


def product_terms(x: np.ndarray, operators: Collection[str], most: int) -> Terms:
  """Returns products of variables and, at a higher cost, of their reciprocals and functions."""
  variables = [*map(sums.variable, range(len(x)))]
  atoms = [(each.terms[0], 1) for each in variables]
  atoms += [(sums.raised(each, -2), 2) for each in variables if "/" in operators]
  atoms += [
    (sums.applied(name, each), 3) for name in _ATOMS if name in operators for each in variables
  ]
  values = values_of([term for term, _ in atoms], x)
  kept = np.flatnonzero(np.isfinite(values).all(axis=1))
  members, costs = _multisets(tuple(atoms[at][1] for at in kept), most)
  places = np.array([*itertools.zip_longest(*members, fillvalue=-1)])
  table = np.vstack([values[kept], np.ones_like(x[:1])])

  def term(at: int, weight: float) -> Term:
    return multiplied(Term(weight), *(atoms[kept[item]][0] for item in members[at]))

  return Terms(functools.reduce(np.multiply, (table[each] for each in places)), costs, term)


def sparse_fits(terms: Terms, points: Points, choose: Choose) -> Iterator[list[Sum]]:
  """Yields the formulas of a few kinds at a time, the likeliest first."""
  yield [*_products(terms, points, choose), *_sums(terms, points, _TRANSFORMS[0], choose)]
  yield [*_ratios(terms, points, choose)]
  for some in _TRANSFORMS[1:3], _TRANSFORMS[3:]:
    yield [formula for each in some for formula in _sums(terms, points, each, choose)]


def polynomials(points: Points) -> Iterator[Sum]:
  """Fits all monomials up to each degree that the rows can bear, and ratios of them."""
  whole = product_terms(points.x, (), int(np.clip(len(points.y) - 4, 1, _MOST_MONOMIALS)))
  choose = functools.partial(sparse.exact_choice, depth=0, width=1)
  for count in np.bincount(whole.costs).cumsum()[1:].tolist():
    terms = Terms(whole.values[:count], whole.costs[:count], whole.term)
    yield from _sums(terms, points, _TRANSFORMS[0], choose)
    yield from _ratios(terms, points, choose) if 2 * count < len(points.y) - 3 else ()


def _solved(
  columns: np.ndarray,
  costs: np.ndarray,
  base: np.ndarray,
  target: np.ndarray,
  weights: np.ndarray,
  choose: Choose,
) -> Iterator[tuple[list[float], list[tuple[int, float]]]]:
  """Yields the weights of the base, and each chosen column with its weight."""
  weights = abs(weights) / abs(weights).max()
  base, target = base * weights, target * weights
  if not (np.isfinite(target @ target) and np.isfinite(base).all()):
    return
  columns = columns * weights
  for chosen in choose(columns, costs, base, target):
    found = sparse.weights_of(np.vstack([base, columns[[*chosen]]]), target).tolist()
    yield found[: len(base)], [*zip(chosen, found[len(base) :], strict=True)]


def _sums(terms: Terms, points: Points, transform: _Transform, choose: Choose) -> Iterator[Sum]:
  target, weights = transform.forward(points.y), points.weights / transform.slope(points.y)
  ones = np.ones_like(target[None])
  for (offset,), chosen in _solved(terms.values, terms.costs, ones, target, weights, choose):
    with contextlib.suppress(*sums.UNBUILDABLE):
      yield sums.total(
        [transform.undo(sums.total([Term(offset), *(terms.term(*each) for each in chosen)]))]
      )


def _ratios(terms: Terms, points: Points, choose: Choose) -> Iterator[Sum]:
  """y = P/Q is linear as y = P + y*(1 - Q). Q's mean is held at 1, or it would shrink to 0."""
  means, count = terms.values.mean(axis=1), len(terms.values)
  columns = np.vstack([terms.values, (terms.values - means[:, None]) * points.y])
  problem = columns, np.tile(terms.costs, 2), np.ones_like(columns[:1]), points.y, points.weights
  for (offset,), chosen in _solved(*problem, choose):
    with contextlib.suppress(*sums.UNBUILDABLE):
      above = [Term(offset), *(terms.term(at, weight) for at, weight in chosen if at < count)]
      below = [(at - count, -weight) for at, weight in chosen if at >= count]
      level = Term(1 - sum(means[at] * weight for at, weight in below))
      yield sums.times(
        sums.total(above), sums.total([level, *(terms.term(*each) for each in below)]), -2
      )


def _products(terms: Terms, points: Points, choose: Choose) -> Iterator[Sum]:
  """A product of powers, times an exponential, is linear in its logarithm."""
  rows = np.flatnonzero(points.y)
  if len(rows) < 3:
    return
  x, y, values, count = points.x[:, rows], points.y[rows], terms.values[:, rows], len(terms.values)
  variables = np.flatnonzero(x.all(axis=1))
  columns = np.vstack([np.log(abs(values)), values])
  base = np.vstack([np.ones_like(y), np.log(abs(x[variables]))])
  problem = columns, np.concatenate([terms.costs, terms.costs + 1]), base, np.log(abs(y))
  for (level, *exponents), chosen in _solved(
    *problem, np.sqrt(abs(points.weights[rows] * y)), choose
  ):
    with contextlib.suppress(*sums.UNBUILDABLE):
      powers = [*zip(map(sums.variable, variables.tolist()), exponents, strict=True)]
      powers += [(sums.total([terms.term(at, 1.0)]), weight) for at, weight in chosen if at < count]
      growth = [
        Term(level),
        *(terms.term(at - count, weight) for at, weight in chosen if at >= count),
      ]
      for slack in (math.inf, 0.02) if len(chosen) < 2 else (math.inf,):
        yield _multiplied(powers, growth, slack)


def _multiplied(powers: Sequence[tuple[Sum, float]], growth: list[Term], slack: float) -> Sum:
  """Rounds each exponent that lies within `slack` of a half."""
  result = _ONE
  for base, exponent in powers:
    halves = round(2 * exponent)
    if abs(exponent - halves / 2) < slack:
      result = sums.times(result, base, halves) if halves else result
    else:
      logarithm = sums.applied("log", base)
      growth = [*growth, logarithm.weighted(logarithm.weight * exponent)]
  return sums.times(result, sums.total([sums.applied("exp", sums.total(growth))]))
