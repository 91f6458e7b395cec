"""Real algebra with the elementary functions. Where a value is not real, it is undefined."""

import operator
from collections.abc import Callable
from typing import Any

from flint import arb, fmpq

from jaxsym.expr.language import Language, Operator
from jaxsym.expr.logic import LOGIC

# A rational that would be longer becomes a ball.
MAX_BITS = 20_000


def _function(name: str, slope: str, numpy: str | None = None, **more: Any) -> Operator:
  """One that SymPy and Arb know by this name."""
  meanings: dict[str, Any] = {
    "array": lambda xp, a: getattr(xp, numpy or name)(a),
    "ball": lambda a: getattr(arb(a), name)(),
    "sympy": name,
    "slopes": (slope,),
  }
  return Operator(name, 1, **meanings | more)


def _defined(name: str, definition: str, **more: Any) -> Operator:
  more.setdefault("sympy", name)
  return Operator(name, 1, definition=definition, **more)


def _arithmetic(name: str, function: Callable[..., Any], *slopes: str, **more: Any) -> Operator:
  def with_library(_: Any, *operands: Any) -> Any:
    return function(*operands)

  return Operator(
    name, len(slopes), array=with_library, ball=function, sympy=with_library, slopes=slopes, **more
  )


def _power(base: Any, exponent: Any) -> Any:
  is_rational = isinstance(base, fmpq) and isinstance(exponent, fmpq) and exponent.q == 1
  if is_rational and abs(exponent.p) * base.height_bits() <= MAX_BITS:
    return base ** int(exponent.p)
  return arb(base) ** arb(exponent)


def _rounding(method: str) -> Callable[[Any], Any]:
  return lambda a: fmpq(getattr(a, method)()) if isinstance(a, fmpq) else getattr(a, method)()


def _extreme(name: str, choose: Callable[..., Any], relation: str) -> Operator:
  return Operator(
    name,
    2,
    array=lambda xp, a, b: getattr(xp, f"{name}imum")(a, b),
    ball=lambda a, b: choose(a, b) if type(a) is type(b) is fmpq else getattr(arb(a), name)(b),
    smt=f"(ite ({relation} {{0}} {{1}}) {{0}} {{1}})",
    sympy=name.title(),
  )


def _special(name: str) -> Callable[..., Any]:
  def apply(xp: Any, a: Any) -> Any:
    if xp.__name__ == "numpy":
      from scipy import special
    else:
      from jax.scipy import special
    return getattr(special, name)(a)

  return apply


_OPERATORS = (
  _arithmetic("+", operator.add, "1", "1"),
  _arithmetic("-", operator.sub, "1", "-1"),
  _arithmetic("*", operator.mul, "b", "a"),
  _arithmetic("/", operator.truediv, "1/b", "-a/b^2", domain="b != 0"),
  _arithmetic("-", operator.neg, "-1"),
  Operator(
    "^",
    2,
    domain="a > 0 || (a == 0 && b >= 0) || (a < 0 && floor(b) == b)",
    array=lambda xp, a, b: xp.power(a, b),
    ball=_power,
    sympy="Pow",
    slopes=("b*a^(b - 1)", "a^b*log(a)"),
  ),
  Operator("pi", 0, array=lambda xp: xp.pi, ball=arb.pi, sympy=lambda s: s.pi, latex=r"\pi"),
  _function("sqrt", "1/(2*sqrt(a))", domain="a >= 0", latex=r"\sqrt{{{0}}}"),
  _function("exp", "exp(a)"),
  _function("log", "1/a", domain="a > 0"),
  _function("sin", "cos(a)"),
  _function("cos", "-sin(a)"),
  _function("tan", "tan(a)^2 + 1", definition="sin(a)/cos(a)"),
  _function("asin", "1/sqrt(1 - a^2)", "arcsin", domain="-1 <= a && a <= 1"),
  _function(
    "acos", "-1/sqrt(1 - a^2)", "arccos", domain="-1 <= a && a <= 1", definition="pi/2 - asin(a)"
  ),
  _function("atan", "1/(a^2 + 1)", "arctan"),
  _function("sinh", "cosh(a)", definition="(exp(a) - exp(-a))/2"),
  _function("cosh", "sinh(a)", definition="(exp(a) + exp(-a))/2"),
  _function("tanh", "1 - tanh(a)^2", definition="sinh(a)/cosh(a)"),
  _function("asinh", "1/sqrt(a^2 + 1)", "arcsinh", definition="log(a + sqrt(a^2 + 1))"),
  _function(
    "acosh", "1/sqrt(a^2 - 1)", "arccosh", domain="a >= 1", definition="log(a + sqrt(a^2 - 1))"
  ),
  _function(
    "atanh", "1/(1 - a^2)", "arctanh", domain="-1 < a && a < 1", definition="log((1 + a)/(1 - a))/2"
  ),
  _function("erf", "2*exp(-a^2)/sqrt(pi)", array=_special("erf")),
  Operator(
    "gamma",
    1,
    domain="a > 0 || floor(a) != a",
    array=_special("gamma"),
    ball=lambda a: arb(a).gamma(),
    sympy="gamma",
    latex=r"\Gamma\left({0}\right)",
  ),
  Operator(
    "abs",
    1,
    definition="sqrt(a^2)",
    array=lambda xp, a: xp.abs(a),
    ball=abs,
    sympy="Abs",
    slopes=("a/abs(a)",),
    latex=r"\left|{0}\right|",
  ),
  Operator(
    "floor",
    1,
    array=lambda xp, a: xp.floor(a),
    ball=_rounding("floor"),
    smt="(to_real (to_int {0}))",
    sympy="floor",
    latex=r"\left\lfloor {0}\right\rfloor",
  ),
  _defined("ceil", "-floor(-a)", sympy="ceiling", latex=r"\left\lceil {0}\right\rceil"),
  _extreme("min", min, "<"),
  _extreme("max", max, ">"),
  Operator(
    "%",
    2,
    definition="a - b*floor(a/b)",
    # SymPy's own evaluation gets some nested remainders wrong.
    sympy=lambda s, a, b: s.Mod(a, b, evaluate=False),
  ),
  _defined("sign", "(a > 0) - (a < 0)"),
  _defined("factorial", "gamma(a + 1)"),
  _defined("cot", "cos(a)/sin(a)"),
  _defined("sec", "1/cos(a)"),
  _defined("csc", "1/sin(a)"),
  _defined("coth", "1/tanh(a)"),
  _defined("sech", "1/cosh(a)"),
  _defined("csch", "1/sinh(a)"),
  # Samplers and searches treat these as operators of one operand.
  _defined("inv", "1/a", sympy=None),
  _defined("square", "a^2", sympy=None, array=lambda xp, a: a * a),
  _defined("cube", "a^3", sympy=None, array=lambda xp, a: a * a * a),
  _defined("pow4", "a^4", sympy=None, array=lambda xp, a: xp.square(a * a)),
  _defined("pow5", "a^5", sympy=None, array=lambda xp, a: xp.square(a * a) * a),
  *LOGIC,
)

_ALIASES = {
  **{f"arc{name}": f"a{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
  **{"ln": "log", "ceiling": "ceil", "mod": "%", "pow": "^", "\u03c0": "pi"},
}

REAL = Language("real", "real", _OPERATORS, open=True, aliases=_ALIASES)
