"""Whether one expression may take the place of another: proved, refuted or unknown."""

import dataclasses
import random
import time
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from typing import Literal

import flint
import numpy as np
from flint import arb, fmpq

from jaxsym.expr import exact
from jaxsym.expr.algebra import prove_reals
from jaxsym.expr.exact import Inconclusive, Rational, Undefined
from jaxsym.expr.language import Language
from jaxsym.expr.languages import as_language
from jaxsym.expr.notations import as_expression
from jaxsym.expr.smt import prove_integers
from jaxsym.expr.tree import Expr, Operand, number
from jaxsym.files.errors import unknown_name

Domain = Literal["first", "same", "shared"]
Point = dict[str, Rational]

_INTEGER_POINTS, _REAL_POINTS = 64, 32
_ENOUGH_POINTS, _WIDER_BATCHES = 8, 6
# Where real functions have their edges. Signs are drawn apart.
_SPECIAL = (0, 0, 1, 1, 2, 3, Fraction(1, 2))
# Balls agree if they overlap and are narrow: within one part in this many.
_CLOSENESS = 10**30


@dataclasses.dataclass(frozen=True)
class Verdict:
  """It is true only if proved.

  Attributes:
    counterexample: If refuted, a point at which the two differ. It has been checked exactly.
    agreed: At how many random points both had one value. That is evidence, not proof.
  """

  outcome: Literal["proved", "refuted", "unknown"]
  counterexample: Point | None = None
  agreed: int = 0

  def __bool__(self) -> bool:
    return self.outcome == "proved"

  def __str__(self) -> str:
    if self.counterexample:
      return f"refuted at {', '.join(f'{k} = {v}' for k, v in self.counterexample.items())}"
    return f"unknown: agrees at {self.agreed} points" if self.outcome == "unknown" else self.outcome


def equivalent(
  first: Operand | str,
  second: Operand | str,
  language: Language | str = "real",
  *,
  assume: Expr | str | None = None,
  domain: Domain = "first",
  seconds: float = 2,
  points: int | None = None,
) -> Verdict:
  """Decides whether `second` has the value of `first`, wherever that is defined.

  Args:
    first: An expression, or its text.
    second: Another.
    language: Gives their meaning. Terms without one are equivalent only if they are the same.
    assume: Only points where this is true count, as in `x > 0 && y != 0`.
    domain: `same` also needs `first` to be defined wherever `second` is. `shared` counts only the
      points where both are.
    seconds: About how long to seek a proof. With 0, only points are tried.
    points: The most to try first. A few are quicker where a proof is expected.
  """
  language = as_language(language)
  if domain not in ("first", "same", "shared"):
    raise unknown_name("domain", domain, ("first", "same", "shared"))
  a, b = as_expression(first, language), as_expression(second, language)
  if a == b:
    return Verdict("proved")
  if language.values is None:
    return Verdict("refuted", {})
  premise = number(1) if assume is None else as_expression(assume, language)
  judge = _judge_integers if language.values == "integer" else _judge_reals

  names = language.variables(a, b, premise)
  verdict = judge(a, b, premise, trial_points(names, language, points), language, domain)
  if language.values == "real" and names and not points:
    # The domain may be narrow, or far out.
    for batch in _wider_points(names):
      if verdict.outcome == "refuted" or verdict.agreed >= _ENOUGH_POINTS:
        break
      more = judge(a, b, premise, batch, language, domain)
      verdict = dataclasses.replace(more, agreed=verdict.agreed + more.agreed)
  if verdict.outcome != "unknown" or seconds <= 0:
    return verdict
  deadline = time.monotonic() + seconds
  for pair in [(a, b), (b, a)][: 1 + (domain == "same" and language.values == "real")]:
    left = deadline - time.monotonic()
    if language.values == "integer":
      outcome = prove_integers(*pair, premise, language, left)
    else:
      outcome = prove_reals(*pair, premise, language, left, domain == "shared")
    if isinstance(outcome, dict):
      point: Point = {k: int(v) if v.denominator == 1 else v for k, v in outcome.items()}
      checked = judge(a, b, premise, [point], language, domain)
      return checked if checked.outcome == "refuted" else verdict
    if not outcome:
      return verdict
  return Verdict("proved", agreed=verdict.agreed)


def trial_points(names: Sequence[str], language: Language, most: int | None = None) -> list[Point]:
  """Returns fixed points of mixed scale, the plainest first."""
  draw = random.Random(0)

  def size(index: int) -> Rational:
    if language.values == "integer":
      return draw.randrange(2 << index // 4)
    if index < _REAL_POINTS // 4:
      return draw.choice(_SPECIAL)
    # A ball holds such a fraction exactly.
    return Fraction(draw.randrange(1, 2**10), 2 ** draw.choice((4, 7, 8, 9, 10, 10)))

  count = _INTEGER_POINTS if language.values == "integer" else _REAL_POINTS
  return [
    # Every other point is positive, so that roots and logarithms are often all defined.
    {name: size(index) * (draw.choice((1, -1)) if index % 2 else 1) for name in names}
    for index in range(count if names else 1)[-(most or count) :]
  ]


def _wider_points(names: Sequence[str]) -> Iterator[list[Point]]:
  draw = random.Random(1)
  for _ in range(_WIDER_BATCHES):
    yield [
      {
        name: Fraction(draw.randrange(-(2**14), 2**14) | 1, 2 ** draw.randrange(6, 18))
        for name in names
      }
      for _ in range(_REAL_POINTS)
    ]


def _judge_integers(
  a: Expr, b: Expr, premise: Expr, points: list[Point], language: Language, _: Domain
) -> Verdict:
  columns = {name: [point[name] for point in points] for name in points[0]}
  try:
    values = [exact.integer_values(each, columns, language) for each in (a, b, premise)]
  except Inconclusive:
    return Verdict("unknown")
  counted = np.broadcast_to(values[2] != 0, len(points))
  for index in np.flatnonzero(counted & (values[0] != values[1]))[:1]:
    return Verdict("refuted", points[index])
  return Verdict("unknown", agreed=int(counted.sum()))


@flint.ctx.workprec(exact.PRECISION_BITS)
def _judge_reals(
  a: Expr, b: Expr, premise: Expr, points: list[Point], language: Language, domain: Domain
) -> Verdict:
  agreed = 0
  for point in points:
    try:
      values = _values((premise, a, b), point, language)
      counts = next(values)
      if counts is None or not counts != 0:  # noqa: SIM202 (A ball may be neither.)
        continue
      first = next(values)
      if first is None and domain != "same":
        continue
      second = next(values)
    except Inconclusive:
      continue
    if first is None or second is None:
      if domain != "shared" and first is not second:
        return Verdict("refuted", point, agreed)
    elif first != second:
      return Verdict("refuted", point, agreed)
    elif not point and first == second:
      return Verdict("proved", agreed=1)  # Only exact balls are ever equal.
    elif all(abs(each) not in _SPECIAL for each in point.values()):
      agreed += bool(abs(first - second) * _CLOSENESS <= 1 + abs(first))
  return Verdict("unknown", agreed=agreed)


def _values(
  expressions: Sequence[Expr], point: Mapping[str, Rational], language: Language
) -> Iterator[fmpq | arb | None]:
  for expression in expressions:
    try:
      yield exact.real_value(expression, point, language)
    except Undefined:
      yield None
