"""Trees as padded batches, with their nodes in prefix order."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int

from jaxsym.encoding.sequences import END
from jaxsym.files.errors import UserError

# Stands where a node has no such operand, and for the depth of padding.
ABSENT = -1
# Linking on a device packs two counts of nodes into 32 bits.
MAX_NODES = 30_000


class Forest(NamedTuple):
  """Trees padded to a common size. Each root is at position 0.

  Attributes:
    symbols: Vocabulary ids, padded with `END`.
    operands: The position of each operand.
    depths: The distance from the root.
  """

  symbols: Int[Array, "batch node"]
  operands: Int[Array, "batch node arity"]
  depths: Int[Array, "batch node"]

  @classmethod
  def of(cls, symbols: Int[Array, "batch node"], arities: Sequence[int]) -> Self:
    """Links rows that each hold one whole tree, given each id's arity. It works under `jax.jit`."""
    symbols, most = jnp.asarray(symbols), max(1, *arities)
    if symbols.shape[1] > MAX_NODES:
      raise UserError(f"A padded tree may have {MAX_NODES:,} nodes, not {symbols.shape[1]:,}.")
    operands, depths = jax.vmap(lambda row: link(row, most))(jnp.array(arities)[symbols])
    return cls(symbols, jnp.stack(operands, axis=-1), jnp.where(symbols == END, ABSENT, depths))


def link(arities: Any, most: int) -> tuple[list[Any], Any]:
  """Returns every node's first operand, second and so on, and its depth.

  `arities` is a NumPy or JAX array of whole trees laid end to end.
  """
  xp, span = arities.__array_namespace__(), len(arities) + 1
  positions, bits = xp.arange(span), span.bit_length()
  # A subtree ends at the next position where one slot fewer is open than at its root. Each key
  # holds a count of open slots above a position, which is quicker to sort than to sort by.
  keys = xp.sort(xp.cumulative_sum(arities - 1, include_initial=True) << bits | positions)
  roots = keys & (1 << bits) - 1
  found = roots[xp.searchsorted(keys, keys - (1 << bits))]
  closing: Any
  if xp is np:
    ends, closing = np.empty_like(found), np.bincount(found[1:], minlength=span)
    ends[roots] = found
  else:
    ends, closing = found.at[roots].set(found), jnp.bincount(found[1:], length=span)
  operands, following = [], positions[1:]
  for index in range(most):
    following = ends[following] if index else following
    operands.append(xp.where(index < arities, following, ABSENT))
  return operands, (positions - closing.cumsum())[:-1]
