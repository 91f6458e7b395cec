"""Formulas as sums of weighted products, in which every weight is a constant to fit.

A factor is a variable, a function of a sum, or a sum in brackets, to a whole or half power. The
constructors sort and merge, so that most ways to write one formula give the same `codes`.
"""

import math
import operator
from collections.abc import Iterable, Iterator

from jaxsym.expr.tree import Expr, Node
from jaxsym.studies.regression.skeletons import MAX_POWER, NAMES, NUMBER, VARIABLES, code

BRACKETS = ""

_PLUS, _TIMES, _OVER = (code(name, 2) for name in "+*/")
# The codes that raise to each count of halves.
_RAISE = {2: "", 1: code("sqrt")}
_RAISE |= {2 * whole: code(f"pow{whole}") for whole in range(2, MAX_POWER + 1)}
_RAISE |= {odd: _RAISE[2 * odd] + _RAISE[1] for odd in range(3, MAX_POWER + 1, 2)}
_FUNCTIONS = {BRACKETS: ""} | {
  name: code(name) for name in ("exp", "log", "sin", "cos", "tan", "tanh", "asin", "atan", "abs")
}
FUNCTIONS = tuple(_FUNCTIONS)[1:]
_INVERSES = {("exp", "log"), ("log", "exp"), ("sin", "asin"), ("tan", "atan")}
_CODES = operator.attrgetter("codes")

# What building a formula may raise, if it has no value or no place in this form.
UNBUILDABLE = (ArithmeticError, ValueError, KeyError)


class Factor:
  """A function of a sum or, with no `inner`, the variable whose code is `function`."""

  __slots__ = ("codes", "constants", "function", "inner")

  def __init__(self, function: str, inner: Sum | None = None) -> None:
    self.function, self.inner = function, inner
    self.codes: str = _FUNCTIONS[function] + inner.codes if inner else function
    self.constants: tuple[float, ...] = inner.constants if inner else ()


# Each factor, with twice its exponent.
Powers = tuple[tuple[Factor, int], ...]


class Term:
  """A weight times powers. The weight is its first constant."""

  __slots__ = ("codes", "constants", "powers")

  def __init__(self, weight: float, powers: Powers = ()) -> None:
    above, below = [], []
    upper: tuple[float, ...] = (weight,)
    lower: tuple[float, ...] = ()
    for factor, halves in powers:
      if halves > 0:
        above.append(_RAISE[halves] + factor.codes)
        upper += factor.constants
      else:
        below.append(_RAISE[-halves] + factor.codes)
        lower += factor.constants
    codes = _TIMES * len(above) + NUMBER + "".join(above)
    self.codes: str = _OVER + codes + _TIMES * (len(below) - 1) + "".join(below) if below else codes
    self.constants, self.powers = upper + lower, powers

  @property
  def weight(self) -> float:
    return self.constants[0]

  def weighted(self, weight: float) -> Term:
    copy = object.__new__(Term)
    copy.codes, copy.powers, copy.constants = self.codes, self.powers, (weight, *self.constants[1:])
    return copy

  def placed(self) -> Iterator[tuple[int, int]]:
    """Yields each power's index, and where its factor begins in `codes`, in that order."""
    counts = [sum((halves > 0) == side for _, halves in self.powers) for side in (True, False)]
    position = bool(counts[1]) + counts[0] + 1
    for side in True, False:
      for index, (factor, halves) in enumerate(self.powers):
        if (halves > 0) == side:
          position += len(_RAISE[abs(halves)])
          yield index, position
          position += len(factor.codes)
      position += counts[1] - 1


class Sum:
  __slots__ = ("codes", "constants", "terms")

  def __init__(self, terms: list[Term]) -> None:
    self.terms = terms
    self.codes: str = _PLUS * (len(terms) - 1) + "".join(map(_CODES, terms))
    self.constants: tuple[float, ...] = sum([term.constants for term in terms], ())

  def with_constants(self, constants: Iterable[float]) -> Sum:
    supply = iter(constants)

    def refilled(term: Term) -> Term:
      if len(term.constants) == 1:
        return term.weighted(next(supply))
      weight, powers = next(supply), list(term.powers)
      for index, _ in term.placed():
        factor, halves = powers[index]
        if factor.inner:
          powers[index] = Factor(factor.function, factor.inner.with_constants(supply)), halves
      return Term(weight, tuple(powers))

    return Sum([refilled(term) for term in self.terms])

  def linear(self) -> list[bool]:
    """Tells which constants are the weights of its own terms."""
    return [not at for term in self.terms for at in range(len(term.constants))]


def total(terms: Iterable[Term]) -> Sum:
  """Adds like terms, and opens brackets that stand alone."""
  merged: dict[tuple[str, tuple[float, ...]], Term] = {}
  for term in terms:
    inner = inside(term, BRACKETS)
    for each in scaled(inner, term.weight).terms if inner else (term,):
      key = each.codes, each.constants[1:]
      merged[key] = each.weighted(each.weight + merged[key].weight) if key in merged else each
  return Sum(sorted(merged.values(), key=_CODES) or [Term(0.0)])


def inside(term: Term, function: str) -> Sum | None:
  """Returns the argument, if the term is a weight times this function alone."""
  if len(term.powers) == 1:
    factor, halves = term.powers[0]
    if halves == 2 and factor.function == function:
      return factor.inner
  return None


def product(weight: float, powers: Iterable[tuple[Factor, int]]) -> Term:
  """Adds the exponents of like factors, and the arguments of exponentials."""
  merged: dict[tuple[str, tuple[float, ...]], tuple[Factor, int]] = {}
  exponentials = []
  for factor, halves in powers:
    if factor.function == "exp" and factor.inner:
      exponentials.append((factor.inner, halves / 2))
    else:
      key = factor.codes, factor.constants
      merged[key] = factor, halves + merged[key][1] if key in merged else halves
  kept = []
  for factor, halves in merged.values():
    if (
      factor.function == BRACKETS
      and factor.inner
      and len(factor.inner.terms) == 1
      and not halves % 2
    ):
      rest = [*(each for each in merged.values() if each[0] is not factor)]
      rest += [(Factor("exp", inner), int(2 * scale)) for inner, scale in exponentials]
      opened = raised(factor.inner, halves)
      return product(weight * opened.weight, [*rest, *opened.powers])
    kept += [(factor, halves)] if halves else []
  if exponentials:
    terms = total([term for inner, by in exponentials for term in scaled(inner, by).terms]).terms
    weight *= math.exp(sum(term.weight for term in terms if not term.powers))
    if varying := [term for term in terms if term.powers and term.weight]:
      kept.append((Factor("exp", Sum(varying)), 2))
  kept.sort(key=lambda power: power[0].codes)
  return Term(weight, tuple(kept))


def scaled(formula: Sum, by: float) -> Sum:
  return formula if by == 1 else Sum([term.weighted(term.weight * by) for term in formula.terms])


def raised(base: Sum, halves: int) -> Term:
  """A root keeps its brackets, since the factors inside may be negative."""
  first = base.terms[0]
  if len(base.terms) > 1 or (halves % 2 and first.powers and not _is_plain(first)):
    return Term(1.0, ((Factor(BRACKETS, base), halves),))
  if halves == 2:
    return first
  powers = [(factor, own * halves // 2) for factor, own in first.powers]
  return product(math.pow(first.weight, halves / 2), powers)


def _is_plain(term: Term) -> bool:
  return term.weight > 0 and len(term.powers) == 1 and abs(term.powers[0][1]) == 2


def applied(function: str, argument: Sum) -> Term:
  first, alone = argument.terms[0], len(argument.terms) == 1
  if function == "sqrt":
    return raised(argument, 1)
  if alone and not first.powers:
    return Term(abs(first.weight) if function == "abs" else getattr(math, function)(first.weight))
  if alone and len(first.powers) == 1 and (function, first.powers[0][0].function) in _INVERSES:
    inner = inside(first, first.powers[0][0].function)
    if inner and function == "log":
      return raised(total([*inner.terms, Term(math.log(first.weight))]), 2)
    if inner and first.weight == 1:
      return raised(inner, 2)
  return product(1.0, [(Factor(function, argument), 2)])


def times(left: Sum, right: Sum, halves: int = 2) -> Sum:
  """Multiplies by a power of `right`."""
  first, second = raised(left, 2), raised(right, halves)
  return total([product(first.weight * second.weight, first.powers + second.powers)])


def constant(value: float) -> Sum:
  return Sum([Term(value)])


def variable(index: int) -> Sum:
  return Sum([Term(1.0, ((Factor(VARIABLES[index]), 2),))])


def sum_of(expression: Expr) -> Sum:
  """Takes arithmetic and `FUNCTIONS` over `NAMES`. It may raise any of `UNBUILDABLE`."""

  def combine(node: Node, operands: list[Sum]) -> Sum:
    match node.name, operands:
      case "pi", []:
        return constant(math.pi)
      case _, []:
        return (
          variable(NAMES.index(node.name)) if node.value is None else constant(float(node.name))
        )
      case "+" | "-", [left, right]:
        return total(left.terms + scaled(right, 1 if node.name == "+" else -1).terms)
      case "*" | "/", [left, right]:
        return times(left, right, 2 if node.name == "*" else -2)
      case "^", [base, exponent]:
        (first, *others) = exponent.terms
        if not (others or first.powers or first.weight % 0.5):
          return times(constant(1.0), base, int(2 * first.weight))
        return total([applied("exp", times(exponent, total([applied("log", base)])))])
      case "-", [only]:
        return scaled(only, -1)
      case name, [only]:
        return total([applied(name, only)])
    raise KeyError(node.name)

  return expression.fold(combine)


def with_offset(formula: Sum, value: float = 0.0) -> Sum:
  return total([*formula.terms, Term(value)])
