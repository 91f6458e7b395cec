"""Integer expressions as a network's symbols. Names and most numbers matter only by their order."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Int

from jaxsym.encoding.sequences import END
from jaxsym.expr.languages import HALIDE
from jaxsym.expr.tree import Expr, Node

FIXED = (*HALIDE.by_node, Node("0"), Node("1"), Node("-1"))
VARIABLES, NUMBERS = 13, 8
FIRST_VARIABLE = 1 + len(FIXED)
FIRST_NUMBER = FIRST_VARIABLE + VARIABLES
ARITIES = (0, *(node.arity for node in FIXED), *[0] * (VARIABLES + NUMBERS))

_FIXED_IDS = {node: number for number, node in enumerate(FIXED, start=1)}


def numbering(expression: Expr) -> dict[Node, int]:
  """Numbers variables by name and numbers by size. Past the last id of a kind, they share it."""
  leaves = [node for node in set(expression.nodes) if node not in _FIXED_IDS]
  variables = sorted((node for node in leaves if node.value is None), key=lambda node: node.name)
  numbers = sorted((node for node in leaves if node.value is not None), key=lambda n: n.value or 0)
  ids = {node: FIRST_VARIABLE + min(at, VARIABLES - 1) for at, node in enumerate(variables)}
  ids |= {node: FIRST_NUMBER + min(at, NUMBERS - 1) for at, node in enumerate(numbers)}
  return _FIXED_IDS | ids


def encode(expressions: Sequence[Expr], rows: int, width: int) -> Int[np.ndarray, "rows width"]:
  symbols = np.full((rows, width), END, np.int32)
  for row, expression in zip(symbols, expressions, strict=False):
    row[: len(expression.nodes)] = [*map(numbering(expression).__getitem__, expression.nodes)]
  return symbols
