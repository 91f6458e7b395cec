"""Elman, GRU and LSTM cells, stacks of them, and reading a padded sequence with a stack.

Equations, gate order and initialisation are PyTorch's, so that published recipes carry over.
"""

from collections.abc import Callable
from typing import Literal, NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jax.typing import DTypeLike
from jaxtyping import Array, Float, Int, PRNGKeyArray, PyTree, Shaped

from jaxsym.nn import noise
from jaxsym.nn.noise import Seeds
from jaxsym.nn.unrolling import unroll

CellKind = Literal["elman", "gru", "lstm"]
# The hidden vector and then, in an LSTM, the memory.
CellState = tuple[Float[Array, "batch width"], ...]

_GATES = {"elman": 1, "gru": 3, "lstm": 4}


def linear(inputs: int, outputs: int, rngs: nnx.Rngs, fan: int | None = None) -> nnx.Linear:
  """Returns a layer whose weights and bias are uniform within 1 / sqrt(`fan` or `inputs`)."""
  bound = (fan or inputs) ** -0.5

  def initialise(
    key: PRNGKeyArray, shape: tuple[int, ...], dtype: DTypeLike = jnp.float32
  ) -> Array:
    return jax.random.uniform(key, shape, dtype, -bound, bound)

  return nnx.Linear(inputs, outputs, kernel_init=initialise, bias_init=initialise, rngs=rngs)


def embedding(tokens: int, width: int, rngs: nnx.Rngs, deviation: float = 1.0) -> nnx.Embed:
  return nnx.Embed(tokens, width, embedding_init=nnx.initializers.normal(deviation), rngs=rngs)


def gated_memory(
  gates: Float[Array, "*batch gates"], memory: Float[Array, "*batch width"]
) -> tuple[Float[Array, "*batch width"], Float[Array, "*batch width"]]:
  """Returns an LSTM's next hidden vector and memory."""
  write, keep, content, show = jnp.split(gates, 4, axis=-1)
  memory = sigmoid(keep) * memory + sigmoid(write) * jnp.tanh(content)
  return sigmoid(show) * jnp.tanh(memory), memory


class Cell(nnx.Module):
  def __init__(self, kind: CellKind, inputs: int, width: int, rngs: nnx.Rngs) -> None:
    self.kind, self.width = kind, width
    self.from_input = linear(inputs, _GATES[kind] * width, rngs, fan=width)
    self.from_hidden = linear(width, _GATES[kind] * width, rngs)

  def start(self, batch: int) -> CellState:
    return (jnp.zeros((batch, self.width)),) * (2 if self.kind == "lstm" else 1)

  def __call__(self, state: CellState, inputs: Float[Array, "batch inputs"]) -> CellState:
    new, old = self.from_input(inputs), self.from_hidden(state[0])
    if self.kind == "elman":
      return (jnp.tanh(new + old),)
    if self.kind == "lstm":
      return gated_memory(new + old, state[1])
    (reset, keep, content), recalled = jnp.split(new, 3, axis=-1), jnp.split(old, 3, axis=-1)
    content = jnp.tanh(content + sigmoid(reset + recalled[0]) * recalled[2])
    return (content + sigmoid(keep + recalled[1]) * (state[0] - content),)


class _JoinedLstm(NamedTuple):
  gates: nnx.Linear

  def __call__(self, state: CellState, inputs: Float[Array, "batch inputs"]) -> CellState:
    return gated_memory(self.gates(jnp.hstack([inputs, state[0]])), state[1])


def joined(constants: PyTree) -> PyTree:
  """Makes one layer of each LSTM cell's two, which halves what `unroll` must record."""

  def join(node: PyTree) -> PyTree:
    if not (isinstance(node, Cell) and node.kind == "lstm"):
      return node
    first, structure = jax.tree.flatten(node.from_input)
    both = zip(first, jax.tree.leaves(node.from_hidden), strict=True)
    leaves = [jnp.vstack([a, b]) if a.ndim == 2 else a + b for a, b in both]
    return _JoinedLstm(jax.tree.unflatten(structure, leaves))

  return jax.tree.map(join, constants, is_leaf=lambda node: isinstance(node, Cell))


class Stack(nnx.Module):
  """Cells one above another, with dropout between them."""

  def __init__(
    self, kind: CellKind, inputs: int, width: int, layers: int, dropout: float, rngs: nnx.Rngs
  ) -> None:
    self.dropout = dropout
    sizes = [inputs] + [width] * (layers - 1)
    self.cells = nnx.List([Cell(kind, size, width, rngs) for size in sizes])

  def start(self, batch: int) -> list[CellState]:
    return [cell.start(batch) for cell in self.cells]

  def __call__(
    self, states: list[CellState], inputs: Float[Array, "batch inputs"], seeds: Seeds = None
  ) -> tuple[list[CellState], Float[Array, "batch width"]]:
    following: list[CellState] = []
    for cell, state in zip(self.cells, states, strict=True):
      if following:
        inputs = noise.dropout(following[-1][0], self.dropout, noise.branch(seeds, len(following)))
      following.append(cell(state, inputs))
    return following, following[-1][0]

  def read(
    self,
    embed: Callable[[Shaped[Array, "batch ..."]], Float[Array, "batch inputs"]] | None,
    items: Shaped[Array, "batch position ..."],
    lengths: Int[Array, " batch"],
    seeds: Seeds = None,
  ) -> tuple[list[CellState], Float[Array, "batch position width"]]:
    """Returns each sequence's last states, and its top hidden vectors, which are zero in padding.

    Args:
      embed: A layer, as `unroll` defines them, for each item. Its result takes dropout.
      items: Token ids or vectors.
      lengths: How many items are real. Time goes with the largest.
      seeds: Decide the dropout.
    """

    def step(constants: PyTree, states: list[CellState], position: Array) -> PyTree:
      stack, embed, items, lengths, seeds = constants
      seeds, real = noise.branch(seeds, position), (position < lengths)[:, None]
      inputs = items[:, position] if embed is None else embed(items[:, position])
      following, top = stack(states, noise.dropout(inputs, stack.dropout, seeds), seeds)
      kept = jax.tree.map(lambda new, old: jnp.where(real, new, old), following, states)
      return kept, jnp.where(real, top, 0)

    constants = (joined(self), embed, jnp.asarray(items), lengths, seeds)
    states, tops = unroll(step, constants, self.start(len(items)), lengths.max(), items.shape[1])
    return states, tops.swapaxes(0, 1)


def sigmoid(values: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
  # One tanh, in the place of an exponential and a division.
  return 0.5 * jnp.tanh(0.5 * values) + 0.5
