"""The sums inside a formula, each with the means to put another in its place."""

import functools
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from jaxsym.studies.regression import sums
from jaxsym.studies.regression.sums import BRACKETS, Factor, Sum, Term


class Place(NamedTuple):
  """One sum.

  Attributes:
    position: Where it begins in the formula's codes.
    put: Returns the whole formula, with other terms here.
  """

  own: Sum
  position: int
  put: Callable[[Iterable[Term]], Sum]

  def terms(self) -> Iterator[tuple[int, Term, int]]:
    """Yields each term's index, the term, and its position."""
    position = self.position + len(self.own.terms) - 1
    for index, term in enumerate(self.own.terms):
      yield index, term, position
      position += len(term.codes)

  def swap(self, index: int, *new: Term) -> Sum:
    return self.put([*self.own.terms[:index], *self.own.terms[index + 1 :], *new])

  def swap_factor(self, index: int, at: int, *new: Term) -> Sum:
    return self.swap(index, multiplied(without(self.own.terms[index], at), *new))


def places_of(formula: Sum) -> list[Place]:
  """The whole formula comes first."""
  found = [Place(formula, 0, sums.total)]
  for place in found:
    for index, term, position in place.terms():
      for at, start in term.placed() if len(term.constants) > 1 else ():
        factor = term.powers[at][0]
        if factor.inner:
          begins = position + start + (factor.function != BRACKETS)
          found.append(Place(factor.inner, begins, functools.partial(_put, place, index, at)))
  return found


def _put(outer: Place, index: int, at: int, terms: Iterable[Term]) -> Sum:
  factor, halves = outer.own.terms[index].powers[at]
  return outer.swap_factor(index, at, power_of(factor.function, sums.total(terms), halves))


def power_of(function: str, inner: Sum, halves: int = 2) -> Term:
  return sums.raised(
    inner if function == BRACKETS else Sum([sums.applied(function, inner)]), halves
  )


def alone(factor: Factor, halves: int = 2) -> Term:
  return Term(1.0, ((factor, halves),))


def without(term: Term, at: int) -> Term:
  return Term(term.weight, term.powers[:at] + term.powers[at + 1 :])


def multiplied(first: Term, *others: Term) -> Term:
  weight, powers = first.weight, first.powers
  for term in others:
    weight, powers = weight * term.weight, powers + term.powers
  return sums.product(weight, powers)


def bracketed(terms: Iterable[Term], halves: int = 2) -> Term:
  return sums.raised(sums.total(terms), halves)
