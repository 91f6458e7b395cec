"""Random expressions, and plain recursive oracles that share no code with the package."""

from fractions import Fraction

import mpmath
from hypothesis import strategies as st

from jaxsym.expr import call, parse, variable

AWKWARD_NAMES = ["x", "y", "N", "E", "I", "S", "lambda", "gamma", "add", "sin", "a.b$1", "y'", "θ"]


def expressions(
  language, names=("x", "y"), numerals=("0", "1", "2", "-3", "17"), more=(), only=None
):
  operators = [(each.name, each.arity) for each in language.operators if each.arity] + [*more]
  operators = [each for each in operators if only is None or each[0] in only]
  leaves = st.sampled_from([*map(variable, names), *(parse(each) for each in numerals)])

  def grow(smaller):
    return st.sampled_from(operators).flatmap(
      lambda each: st.tuples(*[smaller] * each[1]).map(lambda parts: call(each[0], *parts))
    )

  return st.recursive(leaves, grow, max_leaves=8)


_LOGIC = {
  "<": lambda a, b: a < b,
  "<=": lambda a, b: a <= b,
  ">": lambda a, b: a > b,
  ">=": lambda a, b: a >= b,
  "==": lambda a, b: a == b,
  "!=": lambda a, b: a != b,
  "&&": lambda a, b: bool(a and b),
  "||": lambda a, b: bool(a or b),
  "!": lambda a: not a,
  "+": lambda a, b: a + b,
  "-": lambda a, b=None: -a if b is None else a - b,
  "*": lambda a, b: a * b,
  "min": min,
  "max": max,
}


def _remainder(a, b):
  return next(r for r in (a % b, a % b - b) if 0 <= r < abs(b)) if b else 0


_INTEGER = _LOGIC | {
  "%": _remainder,
  "/": lambda a, b: (a - _remainder(a, b)) // b if b else 0,
  "select": lambda test, a, b: a if test else b,
}
_REAL = _LOGIC | {
  "/": lambda a, b: a / b,
  "%": lambda a, b: a - b * mpmath.floor(a / b),
  "^": mpmath.power,
  "abs": abs,
  "inv": lambda a: 1 / a,
  **{name: lambda a, n=n: a**n for n, name in enumerate(("square", "cube", "pow4", "pow5"), 2)},
}


def integer_oracle(expression, point):
  root = expression.root
  if not root.arity:
    return point[root.name] if root.value is None else root.value
  return int(_INTEGER[root.name](*(integer_oracle(each, point) for each in expression.operands)))


def real_oracle(expression, point, limit=1e4):
  """Returns None where undefined. Raises OverflowError if any part passes the limit."""
  root = expression.root
  if not root.arity:
    value = Fraction(point[root.name] if root.value is None else root.value)
    return mpmath.mpf(value.numerator) / value.denominator
  operands = [real_oracle(each, point, limit) for each in expression.operands]
  if None in operands:
    return None
  try:
    value = mpmath.mpmathify((_REAL.get(root.name) or getattr(mpmath, root.name))(*operands) + 0)
  except ZeroDivisionError, ValueError:
    return None
  if isinstance(value, mpmath.mpc) or not mpmath.isfinite(value):
    return None
  if abs(value) > limit:
    raise OverflowError
  return value
