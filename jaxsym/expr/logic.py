"""Comparisons and connectives, which the real and integer languages share."""

import operator
from collections.abc import Callable
from typing import Any

from jaxsym.expr.language import Operator


def _comparison(name: str, test: Callable[..., Any], sympy: str, smt: str = "") -> Operator:
  contrary = {"<": "ge", "<=": "gt", ">": "le", ">=": "lt", "==": "ne", "!=": "eq"}[name]
  return Operator(
    name,
    2,
    gives="truth",
    array=lambda xp, a, b: test(a, b),
    # Balls that overlap pass neither test.
    ball=lambda a, b: True if test(a, b) else False if getattr(operator, contrary)(a, b) else None,
    smt=f"({smt or name} {{0}} {{1}})",
    sympy=sympy,
  )


def _connective(name: str, word: str, decisive: bool) -> Operator:
  return Operator(
    name,
    2,
    takes=("truth", "truth"),
    gives="truth",
    array=lambda xp, a, b: getattr(xp, f"logical_{word}")(a, b),
    ball=lambda *both: decisive if decisive in both else None if None in both else not decisive,
    smt=f"({word} {{0}} {{1}})",
    sympy=word.title(),
  )


LOGIC = (
  _comparison("<", operator.lt, "Lt"),
  _comparison("<=", operator.le, "Le"),
  _comparison(">", operator.gt, "Gt"),
  _comparison(">=", operator.ge, "Ge"),
  _comparison("==", operator.eq, "Eq", "="),
  _comparison("!=", operator.ne, "Ne", "distinct"),
  _connective("&&", "and", decisive=False),
  _connective("||", "or", decisive=True),
  Operator(
    "!",
    1,
    takes=("truth",),
    gives="truth",
    array=lambda xp, a: xp.logical_not(a),
    ball=lambda a: None if a is None else not a,
    smt="(not {0})",
    sympy="Not",
  ),
)
