"""Formulas as the fitter takes them: one character for each node, with the numbers kept apart.

Text is Python's quickest sequence to join, hash and hand to NumPy.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from jaxsym.expr.host import HostPrograms, function_of, number_code
from jaxsym.expr.language import Operator
from jaxsym.expr.reals import REAL
from jaxsym.expr.tree import Expr, Node, number

MAX_VARIABLES = 100
MAX_POWER = 9


def _whole_power(exponent: int) -> Operator:
  def raised(_: Any, base: Any) -> Any:
    result = base * base
    for _ in range(exponent - 2):
      result *= base
    return result

  lower = "a" if exponent == 2 else f"pow{exponent - 1}(a)"
  return Operator(
    f"pow{exponent}", 1, definition=f"a^{exponent}", array=raised, slopes=(f"{exponent}*{lower}",)
  )


LANGUAGE = REAL.extended(*map(_whole_power, range(2, MAX_POWER + 1)))
NAMES = tuple(f"x{index + 1}" for index in range(MAX_VARIABLES))
NUMBER = chr(number_code(LANGUAGE))
VARIABLES = "".join(chr(ord(NUMBER) + 1 + index) for index in range(MAX_VARIABLES))

_NODES = [*LANGUAGE.by_node, Node("1"), *map(Node, NAMES)]
_CODES = {node: chr(code) for code, node in enumerate(_NODES)}


def code(name: str, arity: int = 1) -> str:
  return _CODES[Node(name, arity)]


class Skeleton(NamedTuple):
  """A formula over `NAMES`, with its numbers in prefix order."""

  codes: str
  constants: Sequence[float] | Float[np.ndarray, " number"]


def skeleton_of(expression: Expr) -> Skeleton:
  codes = "".join([NUMBER if node.value is not None else _CODES[node] for node in expression.nodes])
  return Skeleton(codes, [float(node.name) for node in expression.nodes if node.value is not None])


def expression_of(codes: str, constants: Iterable[float]) -> Expr:
  numbers = (number(float(each)).root for each in constants)
  expression = Expr(tuple(next(numbers) if each == NUMBER else _NODES[ord(each)] for each in codes))
  for at in reversed(range(len(codes))):
    if (name := expression.nodes[at].name).startswith("pow"):
      expression = expression.replace(
        at, expression.subtree(at + 1) ** int(name.removeprefix("pow"))
      )
  return expression


def programs_of(codes: Iterable[str], variables: int, own_points: bool = False) -> HostPrograms:
  joined = np.frombuffer("".join(codes).encode("latin-1"), np.uint8)
  return HostPrograms(joined, variables, LANGUAGE, own_points)


def flat_constants(skeletons: Iterable[Any]) -> Float[np.ndarray, " number"]:
  return np.array([value for each in skeletons for value in each.constants], float)


def values_of(
  skeletons: Sequence[Any], x: Float[np.ndarray, "*own variable point"]
) -> Float[np.ndarray, "formula point"]:
  """Takes anything with `codes` and `constants`."""
  programs = programs_of([each.codes for each in skeletons], x.shape[-2], x.ndim == 3)
  return programs.values(flat_constants(skeletons), x)


@np.errstate(all="ignore")
def values_at(
  formula: Expr, x: Float[np.ndarray, "variable point"], names: Sequence[str] = NAMES
) -> Float[np.ndarray, " point"]:
  return function_of(formula, names[: len(x)], REAL, np)(x) + np.zeros(x.shape[1])
