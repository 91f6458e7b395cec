"""Blind changes to a formula: those that shorten it, and random ones."""

import contextlib
import functools
import itertools
import math
import random
from collections.abc import Callable, Iterator, Sequence

from jaxsym.studies.regression import sums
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
from jaxsym.studies.regression.sums import BRACKETS, Factor, Sum, Term

# Building a formula takes longer than listing it, and most that are listed are never built.
Move = Callable[[], Sum]

_WAVES = ("sin", "cos")


def built(moves: Sequence[Move]) -> Iterator[Sum]:
  for move in moves:
    with contextlib.suppress(*sums.UNBUILDABLE):
      yield move()


def reductions(formula: Sum) -> list[Move]:
  """Lists the ways to drop a part, or to write the same thing otherwise."""
  moves: list[Move] = []

  def add(function: Callable[..., Sum], *arguments: object) -> None:
    moves.append(functools.partial(function, *arguments))

  for place in places_of(formula):
    terms = place.own.terms
    for index, term in enumerate(terms):
      if len(terms) > 1:
        add(place.swap, index)
      for at, (factor, _) in enumerate(term.powers):
        add(place.swap_factor, index, at)
        if factor.inner:
          add(_REWRITES.get(factor.function, _unwrapped), place, index, at)
    for first, second in itertools.combinations(range(len(terms)), 2):
      shared = {each.codes for each, _ in terms[first].powers} & {
        each.codes for each, _ in terms[second].powers
      }
      if shared:
        add(_factored, place, terms[first], min(shared))
  return moves


def _part(place: Place, index: int, at: int) -> tuple[str, Sum, int]:
  factor, halves = place.own.terms[index].powers[at]
  return factor.function, factor.inner or Sum([alone(factor)]), halves


def _unwrapped(place: Place, index: int, at: int) -> Sum:
  _, inner, halves = _part(place, index, at)
  return place.swap_factor(index, at, sums.raised(inner, halves))


def _expanded(place: Place, index: int, at: int) -> Sum:
  """Opens brackets, or takes a root factor by factor."""
  _, inner, halves = _part(place, index, at)
  rest, first = without(place.own.terms[index], at), inner.terms[0]
  if len(inner.terms) == 1:
    powers = [(factor, own * halves // 2) for factor, own in first.powers]
    return place.swap(
      index, multiplied(rest, Term(abs(first.weight) ** (halves / 2), tuple(powers)))
    )
  if halves in (2, 4):
    return place.swap(
      index,
      *(multiplied(rest, *each) for each in itertools.product(inner.terms, repeat=halves // 2)),
    )
  # A factor of the longest term moves out of the brackets.
  lead = max(inner.terms, key=lambda term: len(term.codes))
  factor, own = min(lead.powers, key=lambda power: power[1])
  inside = bracketed([multiplied(term, alone(factor, -own)) for term in inner.terms], halves)
  return place.swap(index, multiplied(rest, inside, alone(factor, own * halves // 2)))


def _in_phase(place: Place, index: int, at: int) -> Sum:
  """Rounds a wave's phase to a quarter turn."""
  function, inner, halves = _part(place, index, at)
  phase = sum(term.weight for term in inner.terms if not term.powers)
  if not phase:
    return _unwrapped(place, index, at)
  quarters = round(2 * phase / math.pi) + _WAVES.index(function)
  wave = sums.applied(_WAVES[quarters % 2], Sum([term for term in inner.terms if term.powers]))
  return place.swap_factor(index, at, bracketed([wave.weighted(1 - (quarters & 2))], halves))


def _rounded(place: Place, index: int, at: int) -> Sum:
  """Turns exp(c*log(a)) into the nearest half power of a."""
  _, inner, _ = _part(place, index, at)
  powers = [(term, base) for term in inner.terms if (base := sums.inside(term, "log"))]
  if not powers:
    return _unwrapped(place, index, at)
  term, base = min(powers, key=lambda power: abs(math.remainder(power[0].weight, 0.5)))
  rest = power_of("exp", sums.total([each for each in inner.terms if each is not term]))
  return place.swap_factor(index, at, rest, sums.raised(base, round(2 * term.weight)))


_REWRITES = {BRACKETS: _expanded, "exp": _rounded, "sin": _in_phase, "cos": _in_phase}


def _factored(place: Place, source: Term, codes: str) -> Sum:
  """Takes what they share out of all the terms that have one factor, whatever its constants."""
  group = [term for term in place.own.terms if any(each.codes == codes for each, _ in term.powers)]
  common: dict[str, tuple[Factor, int]] = {}
  for factor, _ in source.powers:
    owned = [
      next((own for each, own in term.powers if each.codes == factor.codes), 0) for term in group
    ]
    if all(owned) and (min(owned) > 0 or max(owned) < 0):
      common[factor.codes] = factor, min(owned, key=abs)

  def divided(term: Term) -> Term:
    powers = [(each, own - common.get(each.codes, (each, 0))[1]) for each, own in term.powers]
    return sums.product(term.weight, powers)

  whole = multiplied(bracketed(map(divided, group)), Term(1.0, tuple(common.values())))
  return place.put([whole, *(term for term in place.own.terms if term not in group)])


class Mutator:
  """Makes random changes, some of which take a part from another formula."""

  def __init__(self, bank: Bank, functions: Sequence[str], chance: random.Random) -> None:
    self._bank, self._functions, self._chance = bank, functions, chance
    self._donors: list[Place] = []
    self._changes = (
      self._repower, self._repower, self._refunction, self._wrap_factor, self._wrap_terms,
      self._wrap_terms, self._replace_factor, self._multiply, self._add, self._shake, self._join,
    )  # fmt: skip

  def mutants(self, parents: Sequence[Sum], each: int) -> Iterator[Sum]:
    places = [places_of(parent) for parent in parents]
    self._donors = [place for own in places for place in own]
    for own in places:
      terms = [
        (place, index) for place in own for index, term in enumerate(place.own.terms) if term.powers
      ]
      for place, index in self._chance.choices(terms, k=each) if terms else ():
        at = self._chance.randrange(len(place.own.terms[index].powers))
        with contextlib.suppress(*sums.UNBUILDABLE):
          yield self._chance.choice(self._changes)(place, index, at)

  def _piece(self) -> Term:
    """Returns a cheap term of the bank, or part of a parent."""
    draw = self._chance.random()
    if draw < 0.4:
      return self._bank.term(int(min(2000, len(self._bank.costs)) ** self._chance.random()), 1.0)
    donor = self._chance.choice(self._donors)
    term = self._chance.choice(donor.own.terms)
    if draw < 0.5 and donor.position:
      return sums.raised(donor.own, 2)
    return alone(*self._chance.choice(term.powers)) if term.powers and draw < 0.75 else term

  def _wrapped(self, inner: Sum) -> Term:
    function = self._chance.choice([*self._functions, *[BRACKETS] * 3])
    if self._chance.random() < 0.5:
      inner = sums.scaled(inner, self._chance.gauss(0, 1))
    if self._chance.random() < 0.5:
      inner = sums.with_offset(inner, self._chance.gauss(0, 2))
    return power_of(
      function, inner, 2 if function else self._chance.choice((-2, -2, 4, 4, 1, 1, -1, -4))
    )

  def _repower(self, place: Place, index: int, at: int) -> Sum:
    factor, halves = place.own.terms[index].powers[at]
    new = self._chance.choice((halves + 2, halves - 2, halves + 1, halves - 1, -halves, 2 * halves))
    return place.swap_factor(index, at, alone(factor, new) if new else Term(1.0))

  def _refunction(self, place: Place, index: int, at: int) -> Sum:
    return place.swap_factor(index, at, self._wrapped(_part(place, index, at)[1]))

  def _wrap_factor(self, place: Place, index: int, at: int) -> Sum:
    factor, halves = place.own.terms[index].powers[at]
    return place.swap_factor(index, at, bracketed([self._wrapped(Sum([alone(factor)]))], halves))

  def _wrap_terms(self, place: Place, index: int, at: int) -> Sum:
    inside = [
      term
      for number, term in enumerate(place.own.terms)
      if number == index or self._chance.random() < 0.5
    ]
    return place.put(
      [self._wrapped(Sum(inside)), *(term for term in place.own.terms if term not in inside)]
    )

  def _replace_factor(self, place: Place, index: int, at: int) -> Sum:
    return place.swap_factor(
      index, at, bracketed([self._piece()], place.own.terms[index].powers[at][1])
    )

  def _multiply(self, place: Place, index: int, at: int) -> Sum:
    piece = bracketed([self._piece().weighted(1.0)], self._chance.choice((2, -2)))
    return place.swap(index, multiplied(place.own.terms[index], piece))

  def _add(self, place: Place, index: int, at: int) -> Sum:
    return place.put([*place.own.terms, self._piece().weighted(self._chance.gauss(0, 0.3))])

  def _shake(self, place: Place, index: int, at: int) -> Sum:
    return place.put(
      [term.weighted(term.weight * self._chance.gauss(0.5, 1.5)) for term in place.own.terms]
    )

  def _join(self, place: Place, index: int, at: int) -> Sum:
    """Moves another term inside one of this term's factors, or multiplies the two."""
    terms = place.own.terms
    other = self._chance.choice([term for term in terms if term is not terms[index]] or [Term(1.0)])
    rest = [term for term in terms if term is not other and term is not terms[index]]
    if self._chance.random() < 0.5:
      first, second = (bracketed([term, Term(1.0)]) for term in (terms[index], other))
      return place.put([*rest, multiplied(first, second)])
    factor, halves = terms[index].powers[at]
    inner = sums.total(
      [*_part(place, index, at)[1].terms, other.weighted(self._chance.gauss(0, 0.5))]
    )
    grown = power_of(factor.function if factor.inner else BRACKETS, inner, halves)
    return place.put([*rest, multiplied(without(terms[index], at), grown)])
