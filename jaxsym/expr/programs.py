"""A batch of expressions as arrays that one compiled program can run.

Nodes of one depth and operator, from all the expressions, are gathered into blocks. The device runs
the blocks deepest first, so each node costs its own operator alone.
"""

import functools
from collections.abc import Sequence

import numpy as np
from flax import struct
from jaxtyping import Array, Int, Shaped
from numpy.typing import DTypeLike

from jaxsym.encoding.links import ABSENT, link
from jaxsym.expr.arrays import overflow_mark
from jaxsym.expr.exact import check_meaning
from jaxsym.expr.host import numbered
from jaxsym.expr.language import Language
from jaxsym.expr.languages import as_language
from jaxsym.expr.tree import Expr, Node
from jaxsym.files.errors import UserError

_BLOCK_SIZES = (16, 4)


@struct.dataclass
class Programs:
  """A value's row lies in a table of the variables, then the constants, then each block's results.

  Attributes:
    constants: Each number of each expression, in prefix order, and then padding.
    owners: The expression of each constant. Padding has one past the last.
    operators: Each block's, as an index into the language's.
    operands: The rows that each node reads.
    roots: The row of each expression.
    blocks: How many are real.
  """

  constants: Shaped[Array, " constant"]
  owners: Int[Array, " constant"]
  operators: Int[Array, " block"]
  operands: Int[Array, "block arity member"]
  roots: Int[Array, " expression"]
  blocks: Int[Array, ""]
  language: Language = struct.field(pytree_node=False)
  variables: tuple[str, ...] = struct.field(pytree_node=False)


def encode(
  expressions: Sequence[Expr],
  variables: Sequence[str],
  language: Language | str = "real",
  dtype: DTypeLike = np.float32,
  room: int = 0,
) -> Programs:
  """Sizes are rounded up, so that batches of as many like expressions share a compiled program.

  Batches that are given the same `room`, of at least their number of nodes, nearly always do.
  """
  language, dtype = as_language(language), np.dtype(dtype)
  if not expressions:
    raise UserError("There are no expressions to encode.")
  check_meaning(language)
  if not np.issubdtype(dtype, np.floating if language.values == "real" else np.signedinteger):
    raise UserError(f"The {language.name} language cannot be evaluated in {dtype}.")
  (lookup, codes), first_leaf = numbered(expressions, variables, language), len(language.operators)
  most = max(each.arity for each in language.operators)
  links, depths = link(np.array([node.arity for node in lookup])[codes], most)
  roots = np.flatnonzero(depths == 0)

  inner = np.flatnonzero(codes < first_leaf)
  groups = (depths.max() - depths[inner]) * first_leaf + codes[inner]
  inner = inner[np.argsort(groups.astype(np.min_scalar_type(groups.max(initial=0))), kind="stable")]
  sizes = np.bincount(groups)
  present = np.flatnonzero(sizes)
  sizes = sizes[present]
  size = next((each for each in _BLOCK_SIZES if each * len(sizes) <= 2 * len(inner)), 1)
  blocks = -(-sizes // size)
  slots = np.arange(len(inner)) + (
    (blocks * size - sizes).cumsum() - (blocks * size - sizes)
  ).repeat(sizes)
  capacity = power_of_two(max(int(blocks.sum()), room // size))

  numbers = np.flatnonzero(codes >= first_leaf + len(variables))
  constants = np.zeros(power_of_two(max(len(numbers), room // 4)), dtype)
  values = [_converted(node, dtype) for node in lookup]
  constants[: len(numbers)] = np.array(values, dtype)[codes[numbers]]
  owners = np.full(len(constants), len(expressions), np.int32)
  owners[: len(numbers)] = np.searchsorted(roots, numbers, "right") - 1

  rows = np.append(codes - first_leaf, ABSENT).astype(np.int32)
  rows[numbers] = len(variables) + np.arange(len(numbers))
  rows[inner] = len(variables) + len(constants) + slots
  operands = np.full((most, capacity * size), ABSENT, np.int32)
  for index in range(most):
    operands[index, slots] = rows[links[index][inner]]
  operators = np.zeros(capacity, np.int32)
  operators[: blocks.sum()] = (present % first_leaf).repeat(blocks)
  arrays = (
    constants,
    owners,
    operators,
    operands.reshape(most, -1, size).swapaxes(0, 1),
    rows[roots],
  )
  return Programs(*arrays, np.int32(blocks.sum()), language, tuple(variables))  # type: ignore[arg-type, call-arg]


def power_of_two(count: int) -> int:
  """Rounds up, to 16 at least."""
  return 1 << max(4, (count - 1).bit_length())


@functools.lru_cache(maxsize=2**12)
def _converted(node: Node, dtype: np.dtype) -> int | float:
  if node.value is None:
    return 0
  if np.issubdtype(dtype, np.integer):
    return int(node.value) if abs(int(node.value)) <= np.iinfo(dtype).max else overflow_mark(dtype)
  value = float(node.name)
  return value if abs(value) <= float(np.finfo(dtype).max) else value * np.inf
