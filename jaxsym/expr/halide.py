"""Halide's integers and booleans: unbounded, with Euclidean division, and x/0 = x%0 = 0."""

import operator
from collections.abc import Callable
from typing import Any

from jaxsym.expr.language import Language, Operator
from jaxsym.expr.logic import LOGIC


def _arithmetic(name: str, arity: int, function: Callable[..., Any]) -> Operator:
  def with_library(_: Any, *operands: Any) -> Any:
    return function(*operands)

  smt = f"({name} {{0}} {{1}})" if arity == 2 else f"({name} {{0}})"
  return Operator(name, arity, array=with_library, smt=smt, sympy=with_library)


def _extreme(name: str, relation: str) -> Operator:
  return Operator(
    name,
    2,
    array=lambda xp, a, b: getattr(xp, f"{name}imum")(a, b),
    smt=f"(ite ({relation} {{0}} {{1}}) {{0}} {{1}})",
    sympy=name.title(),
  )


def _sympy_quotient(s: Any, a: Any, b: Any) -> Any:
  return 0 * a if b == 0 else s.Piecewise((0, s.Eq(b, 0)), (s.sign(b) * s.floor(a / abs(b)), True))


_OPERATORS = (
  _arithmetic("+", 2, operator.add),
  _arithmetic("-", 2, operator.sub),
  _arithmetic("*", 2, operator.mul),
  _arithmetic("-", 1, operator.neg),
  Operator(
    "/",
    2,
    array=lambda xp, a, b: a // xp.maximum(abs(b), 1) * xp.sign(b),
    smt="(ite (= {1} 0) 0 (div {0} {1}))",
    sympy=_sympy_quotient,
  ),
  Operator(
    "%",
    2,
    definition="select(b, a - a/b*b, 0)",
    array=lambda xp, a, b: a % xp.maximum(abs(b), 1),
    smt="(ite (= {1} 0) 0 (mod {0} {1}))",
  ),
  _extreme("min", "<"),
  _extreme("max", ">"),
  Operator(
    "select",
    3,
    takes=("truth", "number", "number"),
    array=lambda xp, test, a, b: xp.where(test, a, b),
    smt="(ite {0} {1} {2})",
    sympy=lambda s, test, a, b: s.Piecewise((a, test), (b, True)),
  ),
  *LOGIC,
)

HALIDE = Language("halide", "integer", _OPERATORS, aliases={"true": "1", "false": "0"})
