"""Guided changes: for each place in a formula, the bank term that would help most there.

To first order, a term t with weight c at some place adds c * t * g to the formula, where g is the
slope by that place. So one matrix product scores every term at every place, allowing for the
formula's other constants to shift.
"""

import contextlib
import functools
import random
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from jaxsym.studies.regression import sums
from jaxsym.studies.regression.fitter import Points
from jaxsym.studies.regression.search.bank import Bank
from jaxsym.studies.regression.search.places import (
  Place,
  alone,
  bracketed,
  multiplied,
  places_of,
  power_of,
  without,
)
from jaxsym.studies.regression.search.sparse import orthonormal
from jaxsym.studies.regression.skeletons import NUMBER, flat_constants, programs_of
from jaxsym.studies.regression.sums import Sum, Term

# For each parent: the sites that are scored, and the children that are made.
_SITES, _PICKS = 16, 18
_CORE, _WINDOW = 600, 1500
# Each site offers its best term under each of these factors on the loss, per unit of cost.
_HANDICAPS = (1.1, 1.6)
# Below this share, what is left of a term is float32's rounding.
_LEAST_REMAINDER = 1e-5


class _Site(NamedTuple):
  """One way to bring a weighted term into a formula.

  Attributes:
    reach: g above.
    lost: What the formula loses, to first order, with whatever the term replaces.
    dropped: The positions of the codes that it replaces.
    build: Takes the term.
  """

  reach: np.ndarray
  lost: np.ndarray | float
  dropped: Sequence[int]
  build: Callable[[Term], Sum]


def grafted(
  parents: Sequence[Sum], bank: Bank, points: Points, chance: random.Random
) -> Iterator[Sum]:
  codes = [parent.codes for parent in parents]
  values, slopes = programs_of(codes, len(points.x)).by_node(flat_constants(parents), points.x)
  start = 0
  for parent in parents:
    nodes = slice(start, start := start + len(parent.codes))
    with np.errstate(all="ignore"):
      weighted = slopes[nodes] * points.weights
      sites = [*_sites(parent, values[nodes], weighted, chance)]
      sites = chance.sample(sites, min(len(sites), _SITES))
      residual = (points.y - values[nodes][0]) * points.weights
      picks = _best_terms(parent, sites, weighted, residual, bank, chance)
    for site, index, weight in picks:
      with contextlib.suppress(*sums.UNBUILDABLE):
        yield site.build(bank.term(index, weight))


def _best_terms(
  parent: Sum,
  sites: list[_Site],
  slopes: np.ndarray,
  residual: np.ndarray,
  bank: Bank,
  chance: random.Random,
) -> list[tuple[_Site, int, float]]:
  numbers = [at for at, code in enumerate(parent.codes) if code == NUMBER]
  kept = np.array([[at not in site.dropped for at in numbers] for site in sites])
  bases = orthonormal(slopes[numbers] * kept[..., None])
  targets = np.stack([residual + site.lost for site in sites])
  targets -= np.einsum("sb,sbp->sp", np.einsum("sbp,sp->sb", bases, targets), bases)
  reaches, losses = (
    np.stack([site.reach for site in sites]),
    np.einsum("sp,sp->s", targets, targets),
  )
  sizes = np.linalg.norm(reaches, axis=1)
  reaches, scales = reaches / sizes[:, None], np.sqrt(losses) / sizes
  probes = (
    np.concatenate([(targets / np.sqrt(losses)[:, None])[:, None], bases], axis=1)
    * reaches[:, None]
  )

  # The cheapest terms always take part, and a random run of the others.
  first = _CORE + chance.randrange(max(1, len(bank.costs) - _CORE - _WINDOW))
  offered = np.r_[:_CORE, first : first + _WINDOW]
  offered = offered[offered < len(bank.costs)]
  terms = bank.units[offered]
  products = (probes.reshape(-1, len(residual)).astype(terms.dtype) @ terms.T).reshape(
    *probes.shape[:2], -1
  )
  norms = np.square(reaches, dtype=terms.dtype) @ (terms * terms).T
  remainders = norms - np.einsum("sbt,sbt->st", products[:, 1:], products[:, 1:])
  weights = np.where(remainders > _LEAST_REMAINDER * norms + 1e-20, products[:, 0] / remainders, 0)
  left = abs(1 - weights * products[:, 0]) + 1e-5
  picks: dict[tuple[int, int], float] = {}
  for handicap in _HANDICAPS:
    best = (left * (handicap ** bank.costs[offered]).astype(left.dtype)).argmin(axis=1).tolist()
    picks |= {
      (at, term): left[at, term] * losses[at] for at, term in enumerate(best) if weights[at, term]
    }
  return [
    (
      sites[at],
      int(offered[term]),
      float(weights[at, term] * scales[at] / bank.norms[offered[term]]),
    )
    for at, term in sorted(picks, key=picks.__getitem__)[:_PICKS]
  ]


def _sites(
  parent: Sum, values: np.ndarray, slopes: np.ndarray, chance: random.Random
) -> Iterator[_Site]:
  for place in places_of(parent):
    slope, own = slopes[place.position], place.own.terms
    yield _Site(slope, 0, (), functools.partial(_add, place))
    varying = [term for term in own if term.powers]
    if len(varying) > 1:
      effect = slope * (
        values[place.position] - sum(term.weight for term in own if not term.powers)
      )
      yield _Site(effect, 0, (), functools.partial(_scale_sum, place, chance))
    for index, term, position in place.terms():
      if not term.powers:
        continue
      effect, swap = slope * values[position], functools.partial(place.swap, index)
      span, weight_at = (
        range(position, position + len(term.codes)),
        [position + term.codes.index(NUMBER)],
      )
      yield _Site(slope, effect, span, swap)
      yield _Site(effect, effect, weight_at, functools.partial(_times, swap, term))
      yield _Site(effect, 0, (), functools.partial(_scale_term, swap, term, chance))
      for at, start in term.placed():
        factor, halves = term.powers[at]
        value = values[position + start]
        if len(term.powers) > 1:
          dropped = [*weight_at, *range(position + start, position + start + len(factor.codes))]
          build = functools.partial(_times, swap, without(term, at))
          yield _Site(effect / value ** (halves / 2), effect, dropped, build)
        if factor.function != "exp" and chance.random() < 0.3 and value.min() > 0:
          yield _Site(
            effect * np.log(value), 0, (), functools.partial(_exponentiate, swap, term, at)
          )
        if factor.function != sums.BRACKETS and (len(term.powers) > 1 or halves != 2):
          yield _Site(
            effect * (halves / 2) / value, 0, (), functools.partial(_shift, place, index, at)
          )


def _add(place: Place, new: Term) -> Sum:
  return place.put([*place.own.terms, new])


def _times(swap: Callable[..., Sum], term: Term, new: Term) -> Sum:
  return swap(multiplied(term, new))


def _near_one(new: Term, chance: random.Random) -> Term:
  """Returns one of the factors that are 1 + `new` to first order."""
  halves = chance.choice((2, 2, -2, -2, -2, 0, 1, -1, 4, -4))
  if not halves:
    return power_of("exp", sums.total([new]))
  return bracketed([Term(1.0), new.weighted(new.weight * 2 / halves)], halves)


def _scale_term(swap: Callable[..., Sum], term: Term, chance: random.Random, new: Term) -> Sum:
  if chance.random() < 0.25:
    return swap(term, multiplied(term, new))
  return swap(multiplied(term, _near_one(new, chance)))


def _scale_sum(place: Place, chance: random.Random, new: Term) -> Sum:
  varying = bracketed([term for term in place.own.terms if term.powers])
  factor = _near_one(new, chance) if chance.random() < 0.6 else new.weighted(1.0)
  return place.put(
    [multiplied(varying, factor), *(term for term in place.own.terms if not term.powers)]
  )


def _shift(place: Place, index: int, at: int, new: Term) -> Sum:
  factor, halves = place.own.terms[index].powers[at]
  return place.swap_factor(index, at, bracketed([alone(factor), new], halves))


def _exponentiate(swap: Callable[..., Sum], term: Term, at: int, new: Term) -> Sum:
  logarithm = power_of("log", sums.total([alone(term.powers[at][0])]))
  return swap(multiplied(term, power_of("exp", sums.total([multiplied(new, logarithm)]))))
