"""Writing a sum of products as people would, with no constant that another makes needless."""

import functools
import math
import operator
from collections.abc import Mapping, Sequence

import numpy as np

from jaxsym.expr.tree import Expr, Node, Operand, call, number, variable
from jaxsym.studies.regression import sums
from jaxsym.studies.regression.skeletons import NAMES, VARIABLES
from jaxsym.studies.regression.sums import BRACKETS, Factor, Sum, Term

_ODD = ("sin", "tan", "tanh", "asin", "atan")

# A number as a whole numerator, a denominator and a power of pi.
Nice = tuple[int, int, int]


def unscaled(formula: Sum, scales: Sequence[float]) -> Sum:
  """Turns a formula of x / scales into one of x."""
  terms = []
  for term in formula.terms:
    weight, powers = term.weight, []
    for factor, halves in term.powers:
      if factor.inner:
        factor = Factor(factor.function, unscaled(factor.inner, scales))
      else:
        weight /= scales[VARIABLES.index(factor.function)] ** (halves / 2)
      powers.append((factor, halves))
    terms.append(Term(weight, tuple(powers)))
  return Sum(terms)


def normalised(formula: Sum) -> Sum:
  """Moves scales and signs out of brackets, so that a weight inside each is exactly 1 or -1."""
  terms = []
  for term in formula.terms:
    if inner := sums.inside(term, "log"):
      inner = normalised(inner)
      scale = abs(_unit(inner))
      terms += [Term(term.weight * math.log(scale))] * (scale != 1)
      terms.append(Term(term.weight, ((Factor("log", _divided(inner, scale)), 2),)))
      continue
    weight, powers = term.weight, []
    for factor, halves in term.powers:
      scale, factor = _pulled(factor, halves)
      weight *= scale ** (halves / 2)
      powers.append((factor, halves))
    terms.append(sums.product(weight, powers))
  return sums.total(terms)


def _pulled(factor: Factor, halves: int) -> tuple[float, Factor]:
  if not factor.inner:
    return 1.0, factor
  function, inner = factor.function, normalised(factor.inner)
  if function in ("exp", "log") or (halves % 2 and function in _ODD):
    return 1.0, Factor(function, inner)
  if function in (BRACKETS, "abs"):
    scale = abs(_unit(inner)) if halves % 2 and function == BRACKETS else _unit(inner)
    return abs(scale) if function == "abs" else scale, Factor(function, _divided(inner, scale))
  sign = math.copysign(1, _ordered(inner)[0].weight)
  inner = _divided(inner, sign)
  if function in ("sin", "cos"):
    inner = Sum(
      [each if each.powers else Term(math.remainder(each.weight, math.tau)) for each in inner.terms]
    )
  return sign if function in _ODD else 1.0, Factor(function, inner)


def _unit(formula: Sum) -> float:
  """Returns the weight whose size most others share. Ties go to the simplest variable term."""
  weights = [term.weight for term in _ordered(formula) if term.weight] or [1.0]
  return max(
    weights,
    key=lambda own: sum(math.isclose(abs(own), abs(each), rel_tol=0.01) for each in weights),
  )


def _divided(formula: Sum, by: float) -> Sum:
  return Sum([term.weighted(term.weight / by) for term in formula.terms])


def _ordered(formula: Sum) -> list[Term]:
  return sorted(formula.terms, key=lambda term: (not term.powers, len(term.codes), term.codes))


def written(formula: Sum, nice: Mapping[float, Nice], names: Sequence[str] = NAMES) -> Expr:
  """Weights whose sizes are in `nice` are written as fractions."""

  def of_sum(own: Sum) -> Expr:
    terms = [term for term in _ordered(own) if term.weight] or [Term(0.0)]
    first = next((term for term in terms if term.weight > 0), terms[0])
    result = of_term(first)
    for term in terms:
      if term is not first:
        result = call(
          "+" if term.weight > 0 else "-", result, of_term(term.weighted(abs(term.weight)))
        )
    return result

  def of_term(term: Term) -> Expr:
    top, bottom, turns = nice.get(abs(term.weight), (abs(term.weight), 1, 0))
    above = [variable("pi")] * (turns > 0)
    below = [number(bottom)] * (bottom != 1) + [variable("pi")] * (turns < 0)
    for factor, halves in sorted(term.powers, key=lambda power: len(power[0].codes)):
      (above if halves > 0 else below).extend(of_power(factor, abs(halves)))
    if top != 1 or not above:
      above.insert(0, _numeral(-top if term.weight < 0 else top))
    elif term.weight < 0:
      above[0] = -above[0]
    return _product(above) / _product(below) if below else _product(above)

  def of_power(factor: Factor, halves: int) -> list[Expr]:
    if factor.function == "exp" and factor.inner:
      return of_exponential(factor.inner)
    base = (
      of_sum(factor.inner) if factor.inner else variable(names[VARIABLES.index(factor.function)])
    )
    base = call(factor.function, base) if factor.inner and factor.function else base
    exponent: Operand = halves / 2 if halves % 2 else halves // 2
    return [call("sqrt", base) if halves == 1 else base if halves == 2 else base**exponent]

  def of_exponential(inner: Sum) -> list[Expr]:
    """exp(b*log(a)) is written as a power of a."""
    exponents: dict[Expr, list[Term]] = {}
    rest = []
    for term in inner.terms:
      logs = [power for power in term.powers if power[0].function == "log" and power[1] == 2]
      if logs and (base := logs[0][0].inner):
        others = tuple(power for power in term.powers if power is not logs[0])
        exponents.setdefault(of_sum(base), []).append(Term(term.weight, others))
      else:
        rest.append(term)
    powers = [base ** of_sum(Sum(terms)) for base, terms in exponents.items()]
    return powers + [call("exp", of_sum(Sum(rest)))] * bool(rest)

  return of_sum(formula)


def _numeral(value: float) -> Expr:
  if abs(value) >= 1e7:
    return Expr((Node(np.format_float_scientific(value, trim="-")),))
  return number(int(value) if value == int(value) else value)


def _product(factors: Sequence[Expr]) -> Expr:
  return functools.reduce(operator.mul, factors)
