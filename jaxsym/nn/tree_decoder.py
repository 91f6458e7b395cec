"""A top-down tree decoder. It writes a tree in prefix order, so `decoding.decode` can run it."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Bool, Float, Int, PyTree

from jaxsym.encoding.sequences import END
from jaxsym.nn.cells import embedding


class Ancestors(NamedTuple):
  """For each row, a stack of the nodes that still lack operands.

  Attributes:
    states: The decoder's state at each.
    slots: Each one's symbol and next operand, as one number.
    size: How many there are.
  """

  states: PyTree
  slots: Int[Array, "row depth"]
  size: Int[Array, " row"]


class Descent(nnx.Module):
  """Has a recurrent decoder resume from each node's parent, not from the token before.

  Args:
    arities: That of each token.
    depth: The most unfinished ancestors that a node may have. A tree no deeper always fits.
  """

  def __init__(self, arities: Sequence[int], depth: int, width: int, rngs: nnx.Rngs) -> None:
    # END is also the first input, and so the parent of the root.
    self.arities = tuple(1 if token == END else arity for token, arity in enumerate(arities))
    self.depth, self.most = depth, max(self.arities)
    self.slot_embedding = embedding(len(arities) * self.most, width, rngs)

  def start(self, state: PyTree) -> Ancestors:
    states = jax.tree.map(lambda leaf: leaf[:, None].repeat(self.depth, axis=1), state)
    rows = len(jax.tree.leaves(state)[0])
    return Ancestors(states, jnp.zeros((rows, self.depth), jnp.int32), jnp.zeros(rows, jnp.int32))

  def __call__(
    self, ancestors: Ancestors, state: PyTree, previous: Int[Array, " row"]
  ) -> tuple[Ancestors, PyTree, Float[Array, "row width"], Bool[Array, "row token"]]:
    """Moves on from the node that `state` wrote, which was `previous`.

    Returns:
      The new stack; the state of the next node's parent; a vector for its place under that parent;
      and the tokens that keep the tree whole.
    """
    arities, rows = jnp.array(self.arities), jnp.arange(len(previous))
    is_parent = arities[previous] > 0
    top = jnp.minimum(ancestors.size + is_parent, self.depth) - 1
    at_top = jnp.arange(self.depth)[None] == top[:, None]
    pushed = at_top & is_parent[:, None]
    states = jax.tree.map(
      lambda stack, new: jnp.where(pushed[..., None], new[:, None], stack), ancestors.states, state
    )
    slots = jnp.where(pushed, self.most * previous[:, None], ancestors.slots)
    slot = slots[rows, top]
    size = jnp.where(top < 0, 0, top + (slot % self.most + 1 < arities[slot // self.most]))
    is_end = (jnp.arange(len(arities)) == END)[None]
    fits = (arities == 0)[None] | (size < self.depth)[:, None]
    allowed = jnp.where((top < 0)[:, None], is_end, ~is_end & fits)
    parent = jax.tree.map(lambda stack: stack[rows, top], states)
    return Ancestors(states, slots + at_top, size), parent, self.slot_embedding(slot), allowed
