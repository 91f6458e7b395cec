"""Attention of one query at a time over a padded memory, as recurrent decoders use it."""

from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jax.tree_util import Partial
from jaxtyping import Array, Bool, Float

from jaxsym.nn.cells import linear

AttentionKind = Literal["additive", "multiplicative"]

# A score that no softmax gives weight to. Unlike minus infinity, it makes no NaN.
IGNORED = -1e30


class Memory(NamedTuple):
  """What a batch of problems may attend to. Several queries in a row may share each problem.

  Attributes:
    keys: An array for additive attention, and a layer from queries to scores for multiplicative.
    mix: A layer from weights to the weighted sum of the values.
  """

  keys: Any
  mix: Partial
  real: Bool[Array, "batch position"]


class Attention(nnx.Module):
  """Scores are v . tanh(W key + U query) (Bahdanau et al. 2015), or query . W key / sqrt(width)."""

  def __init__(self, kind: AttentionKind, keys: int, width: int, rngs: nnx.Rngs) -> None:
    self.kind = kind
    self.from_key = linear(keys, width, rngs)
    if kind == "additive":
      self.from_query = linear(width, width, rngs)
      self.direction = nnx.Param(rngs.params.uniform((width,), minval=-1) * width**-0.5)

  def memorise(
    self,
    keys: Float[Array, "batch position key"],
    values: Float[Array, "batch position value"],
    real: Bool[Array, "batch position"],
  ) -> Memory:
    keys = self.from_key(keys)
    if self.kind == "additive":
      return Memory(keys, Partial(products, values), real)
    scaled = keys.swapaxes(1, 2) * keys.shape[-1] ** -0.5
    return Memory(Partial(products, scaled), Partial(products, values), real)

  def scores(
    self, memory: Memory, query: Float[Array, "row width"]
  ) -> Float[Array, "row position"]:
    batch, positions = memory.real.shape
    if self.kind == "additive":
      shifts = self.from_query(query).reshape(batch, -1, 1, query.shape[-1])
      scores = jnp.tanh(memory.keys[:, None] + shifts) @ self.direction[...]
    else:
      scores = memory.keys(query).reshape(batch, -1, positions)
    return jnp.where(memory.real[:, None], scores, IGNORED).reshape(len(query), positions)

  def __call__(
    self, memory: Memory, query: Float[Array, "row width"]
  ) -> tuple[Float[Array, "row value"], Float[Array, "row position"]]:
    """Returns the context and the weights that made it."""
    weights = jax.nn.softmax(self.scores(memory, query))
    return memory.mix(weights), weights


def products(
  matrices: Float[Array, "batch inner outer"], rows: Float[Array, "row inner"]
) -> Float[Array, "row outer"]:
  return (rows.reshape(len(matrices), -1, rows.shape[-1]) @ matrices).reshape(len(rows), -1)
