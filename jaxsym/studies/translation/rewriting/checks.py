"""Checking an antiderivative by differentiation, and an equation's solution by substitution."""

import functools
from collections.abc import Callable

from jaxsym.expr import normal
from jaxsym.expr.equivalence import Verdict, equivalent
from jaxsym.expr.languages import REAL
from jaxsym.expr.normal import Form
from jaxsym.expr.tree import Expr, call, number, variable
from jaxsym.files.errors import UserError

X = "x"
# The unknown function, and its derivatives by order.
YS = ("y", "y'", "y''")
CONSTANTS = ("c1", "c2")

_WRONG = Verdict("refuted", {})
_FEWEST_POINTS = 3


def passes(verdict: Verdict) -> bool:
  """A function that is defined nowhere would agree with anything, so some points must count."""
  return verdict.outcome != "refuted" and verdict.agreed >= _FEWEST_POINTS


def _wrong_if_meaningless(check: Callable[..., Verdict]) -> Callable[..., Verdict]:
  @functools.wraps(check)
  def guarded(given: Expr, answer: Expr, seconds: float = 0) -> Verdict:
    try:
      return check(given, answer, seconds)
    except ArithmeticError, UserError:
      return _WRONG

  return guarded


@_wrong_if_meaningless
def check_integral(integrand: Expr, answer: Expr, seconds: float) -> Verdict:
  """Compares the derivative with the integrand, wherever both they and the answer are defined."""
  if not {*REAL.variables(answer)} <= {X}:
    return _WRONG
  slope = normal.expression_of(normal.derivative(normal.form_of(answer), X))
  return equivalent(integrand + 0 * (answer + variable(X)), slope, domain="shared", seconds=seconds)


@_wrong_if_meaningless
def check_solution(equation: Expr, answer: Expr, seconds: float) -> Verdict:
  """The answer must make the expression zero, and have as many free constants as its order."""
  constants = CONSTANTS[: order_of(equation)]
  if not {*REAL.variables(answer)} <= {X, *constants}:
    return _WRONG
  solution = normal.form_of(answer)
  if equivalent(_generality(solution, constants), 0, seconds=0).outcome != "refuted":
    return _WRONG
  left = residual(equation, solution) + 0 * answer
  return equivalent(left, number(0), domain="shared", seconds=seconds)


def order_of(equation: Expr) -> int:
  names = REAL.variables(equation)
  return max((order for order, name in enumerate(YS) if name in names), default=0)


def residual(equation: Expr, solution: Form) -> Expr:
  values: dict[str, Expr] = {}
  for name in YS[: order_of(equation) + 1]:
    solution = normal.derivative(solution, X) if values else solution
    values[name] = normal.expression_of(solution)
  return equation.substitute(values)


def _generality(solution: Form, constants: tuple[str, ...]) -> Expr:
  """Returns the Wronskian of the slopes by each constant. It is zero if one of them is idle."""
  slopes = [normal.derivative(solution, name) for name in constants]
  if len(slopes) == 1:
    return normal.expression_of(slopes[0])
  a, b, da, db = map(normal.expression_of, [*slopes, *(normal.derivative(s, X) for s in slopes)])
  return call("-", a * db, b * da)
