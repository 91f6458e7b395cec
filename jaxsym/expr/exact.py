"""Values that can be trusted: unbounded integers, rationals, and balls that hold the true real."""

import functools
from collections.abc import Mapping
from fractions import Fraction
from typing import Any

import flint
import numpy as np
from flint import arb, fmpq

from jaxsym.expr.language import Language
from jaxsym.expr.languages import as_language
from jaxsym.expr.notations import as_expression
from jaxsym.expr.reals import MAX_BITS
from jaxsym.expr.tree import Expr, Node
from jaxsym.files.errors import UserError

PRECISION_BITS = 256
_MAX_INTEGER_BITS = 1_000_000

Rational = int | Fraction


class Undefined(ArithmeticError):
  """The expression certainly has no real value at this point."""


class Inconclusive(ArithmeticError):
  """The value could not be found, nor shown not to exist."""


def integer_values(expression: Expr, columns: Mapping[str, Any], language: Language) -> np.ndarray:
  """Evaluates at many points at once, on arrays of Python's integers."""

  def combine(node: Node, operands: list[np.ndarray]) -> np.ndarray:
    if node.value is not None:
      return np.array([node.value], object)
    if language.is_variable(node):
      return np.array(columns[node.name], object, ndmin=1)
    operator = language.operator(node)
    if operator.array is None:
      return language.expand(meaning(operator.definition, node), operands, combine)
    both = zip(operands, operator.sorts, strict=True)
    result = operator.array(np, *(each != 0 if sort == "truth" else each for each, sort in both))
    result = np.array(result, ndmin=1)
    result = (result.astype(int) if result.dtype == bool else result).astype(object)
    if result[-1].bit_length() > _MAX_INTEGER_BITS:
      raise Inconclusive
    return result

  return expression.fold(combine)


def real_value(expression: Expr, point: Mapping[str, Rational], language: Language) -> fmpq | arb:
  """Returns a rational, or a ball that holds the value. Raises `Undefined` or `Inconclusive`."""
  doubted = False

  def combine(node: Node, operands: list[Any], checked: bool = True) -> Any:
    nonlocal doubted
    if node.value is not None or language.is_variable(node):
      value = point[node.name] if node.value is None else node.value
      return fmpq(value.numerator, value.denominator)
    operator = language.by_node.get(node)
    if operator and operator.domain and checked:
      inside = _truth(language.expand(operator.domain, operands, unchecked))
      if inside is False and not doubted:
        raise Undefined
      doubted |= not inside
    if operator is None or not (operator.ball or operator.definition):
      doubted = True
    if doubted or operator is None:
      return arb.nan()
    if operator.ball is None:
      return language.expand(meaning(operator.definition, node), operands, combine)
    both = zip(operands, operator.sorts, strict=True)
    result = operator.ball(*(_truth(each) if sort == "truth" else each for each, sort in both))
    if operator.gives == "truth":
      return arb(0.5, 0.5) if result is None else fmpq(int(result))
    doubted |= isinstance(result, arb) and not result.is_finite()
    return arb(result) if isinstance(result, fmpq) and result.height_bits() > MAX_BITS else result

  unchecked = functools.partial(combine, checked=False)
  with flint.ctx.workprec(PRECISION_BITS):
    value = expression.fold(combine)
  if doubted:
    raise Inconclusive("The value is too large, too near an edge, or of an unknown function.")
  return value


def value_at(
  expression: Expr | str, point: Mapping[str, Any], language: Language | str = "real"
) -> Rational | arb | None:
  """Returns the exact value if it is rational by construction, else a ball; None if undefined.

  Raises:
    Inconclusive: If neither could be found.
  """
  check_meaning(language := as_language(language))
  expression, exact = as_expression(expression, language), dict[str, Rational]()
  for name in language.variables(expression):
    try:
      value = Fraction(np.asarray(point[name]).item())
    except KeyError, TypeError, ValueError, OverflowError:
      raise UserError(f"The variable '{name}' needs one finite number.") from None
    if language.values == "integer" and value.denominator > 1:
      raise UserError(f"The variable '{name}' needs a whole number.")
    exact[name] = value.numerator if value.denominator == 1 else value
  if language.values == "integer":
    return integer_values(expression, exact, language)[0]
  try:
    found = real_value(expression, exact, language)
  except Undefined:
    return None
  if isinstance(found, arb):
    return found
  return int(found.p) if found.q == 1 else Fraction(int(found.p), int(found.q))


def check_meaning(language: Language) -> None:
  if language.values is None:
    raise UserError(f"Expressions of the {language.name} language have no values.")


def meaning(definition: str | None, node: Node) -> str:
  if definition is None:
    raise UserError(f"The operator {node.name} has no meaning here. Give it a definition.")
  return definition


def _truth(value: fmpq | arb) -> bool | None:
  return True if value != 0 else False if value == 0 else None
