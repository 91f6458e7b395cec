"""Trees as padded batches, with their nodes in prefix order."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int

from jaxsym.encoding.links import ABSENT, link
from jaxsym.encoding.sequences import END
from jaxsym.files.errors import UserError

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
