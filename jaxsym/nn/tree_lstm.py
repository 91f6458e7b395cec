"""The N-ary Tree-LSTM (Tai et al. 2015), run on a whole batch level by level.

The batch's inner nodes are sorted, deepest first, and run in blocks. Padding costs no arithmetic,
and leaves cost one row for each symbol. The loop's length is traced, so its gradient is by hand.
That works each block's gates out again, since on a CPU a tape for all the padding costs more.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax import lax
from jaxtyping import Array, Float, Int, PyTree

from jaxsym.encoding.links import ABSENT
from jaxsym.encoding.sequences import END
from jaxsym.encoding.trees import Forest
from jaxsym.nn.cells import embedding, linear

_CPU_BLOCK, _ACCELERATOR_BLOCK = 48, 1024

# Hidden vectors, and memories.
States = tuple[Float[Array, "*row width"], Float[Array, "*row width"]]


class TreeLstm(nnx.Module):
  """A node's gates are its symbol's own vector, plus a product of its operands' hidden vectors.

  They are, in order: write, content, show, and one gate for each operand's memory.
  """

  def __init__(self, symbols: int, arity: int, width: int, rngs: nnx.Rngs) -> None:
    self.arity, self.width = arity, width
    self.from_symbol = embedding(symbols, (3 + arity) * width, rngs)
    self.from_operands = linear(arity * width, (3 + arity) * width, rngs, fan=width // 2 or 1)

  def __call__(self, forest: Forest) -> Float[Array, "batch node width"]:
    """Returns each node's hidden vector, which is zero in padding."""
    assert self.from_operands.bias is not None
    own = self.from_symbol.embedding[...] + self.from_operands.bias[...][None]
    leaves = _cell(_opened(own, self.width), jnp.zeros((len(own), self.arity, self.width)))
    leaves = jax.tree.map(lambda each: each.at[END].set(0), leaves)
    return _sweep(
      _plan(forest, len(own), _block(self.width)), leaves, own, self.from_operands.kernel[...]
    )


class _Plan(NamedTuple):
  """The order of running. A state's row lies in a table of the symbols as leaves, then the nodes.

  Attributes:
    order: Places in the flattened batch: the inner nodes, deepest first, and then a margin.
    lasts: For each of those, just past the end of its level.
    firsts: And the start.
    inner: How many inner nodes there are.
    rows: The row of each node of the batch.
    operands: The rows of its operands.
  """

  order: Int[Array, " rank"]
  lasts: Int[Array, " rank"]
  firsts: Int[Array, " rank"]
  inner: Int[Array, ""]
  symbols: Int[Array, " place"]
  rows: Int[Array, "batch node"]
  operands: Int[Array, "place arity"]

  @property
  def block(self) -> int:
    return len(self.order) - len(self.symbols)


def _block(width: int) -> int:
  """Returns the nodes in a block. Wider weights take longer to read, so are used for more rows."""
  return max(_CPU_BLOCK, width // 4) if jax.default_backend() == "cpu" else _ACCELERATOR_BLOCK


def _plan(forest: Forest, leaves: int, block: int) -> _Plan:
  symbols, operands, depths = jax.tree.map(jnp.asarray, forest)
  batch, nodes = symbols.shape
  inner = operands[..., 0] != ABSENT
  levels = jnp.where(inner, nodes - 1 - depths, nodes).ravel()
  order = jnp.argsort(levels)
  ranks = jnp.zeros_like(order).at[order].set(jnp.arange(batch * nodes))
  rows = jnp.where(inner, leaves + ranks.reshape(batch, nodes), symbols)
  read = jnp.where(operands == ABSENT, END, rows[jnp.arange(batch)[:, None, None], operands])
  counts = jnp.bincount(levels, length=nodes + 1)
  lasts, in_order = counts.cumsum(), levels[order]
  ends = lasts[in_order], (lasts - counts)[in_order], lasts[nodes - 1]
  return _Plan(jnp.pad(order, (0, block)), *ends, symbols.ravel(), rows, lax.collapse(read, 0, 2))


def _opened(sums: Float[Array, "row gates"], width: int) -> Float[Array, "row gates"]:
  """A sigmoid is a scaled tanh, so one pass serves all the gates."""
  scales = _scales(sums.shape[1], width)
  return jnp.tanh(sums * scales) * scales + (1 - scales)


def _scales(gates: int, width: int) -> np.ndarray:
  return np.where(np.arange(gates)[None] // width == 1, 1, 0.5).astype(np.float32)


def _cell(gates: Float[Array, "row gates"], memories: Float[Array, "row arity width"]) -> States:
  write, content, show, *keeps = jnp.split(gates, 3 + memories.shape[1], axis=1)
  memory = sum((keep * memories[:, index] for index, keep in enumerate(keeps)), write * content)
  return show * jnp.tanh(memory), memory


def _run_block(
  plan: _Plan, table: States, own: Array, kernel: Array, start: Array
) -> tuple[Array, Array, Array, Array]:
  """Returns the block's places, its operands' hidden vectors and memories, and its gates."""
  places = lax.dynamic_slice_in_dim(plan.order, start, plan.block)
  operands = _rows(plan.operands, places)
  hidden, memories = lax.collapse(_rows(table[0], operands), 1), _rows(table[1], operands)
  sums = _rows(own, _rows(plan.symbols, places)) + hidden @ kernel
  return places, hidden, memories, _opened(sums, memories.shape[-1])


@jax.custom_vjp
def _sweep(plan: _Plan, leaves: States, own: Array, kernel: Array) -> Array:
  return _forward(plan, leaves, own, kernel)[0]


def _forward(plan: _Plan, leaves: States, own: Array, kernel: Array) -> tuple[Array, PyTree]:
  def advance(loop: tuple[Array, States]) -> tuple[Array, States]:
    # A block may run past its level. The next one writes over those rows.
    start, table = loop
    *_, memories, gates = _run_block(plan, table, own, kernel, start)
    states = _cell(gates, memories)
    table = jax.tree.map(
      lambda whole, part: lax.dynamic_update_slice_in_dim(whole, part, len(own) + start, 0),
      table,
      states,
    )
    return jnp.minimum(start + plan.block, plan.lasts[start]), table

  table = jax.tree.map(lambda each: jnp.pad(each, ((0, len(plan.order)), (0, 0))), leaves)
  _, table = lax.while_loop(lambda loop: loop[0] < plan.inner, advance, (jnp.int32(0), table))
  return _rows(table[0], plan.rows), (plan, own, kernel, table)


def _backward(saved: PyTree, errors: Float[Array, "batch node width"]) -> PyTree:
  plan, own, kernel, table = saved
  flipped = lax.optimization_barrier(kernel.T)

  width = table[0].shape[1]
  scales = _scales(own.shape[1], width)

  def before(end: Array, state_errors: States) -> PyTree:
    """Returns the bounds of the block that ends here, and the errors of its states."""
    start = jnp.maximum(end - plan.block, plan.firsts[jnp.maximum(end - 1, 0)])
    in_level = (start + jnp.arange(plan.block) < end)[:, None]
    found = (lax.dynamic_slice_in_dim(each, len(own) + start, plan.block) for each in state_errors)
    return start, end, tuple(jnp.where(in_level, each, 0) for each in found)

  def retreat(loop: PyTree) -> PyTree:
    (start, _, (hidden_error, memory_error)), state_errors, own_error, kernel_error = loop
    places, hidden, memories, gates = _run_block(plan, table, own, kernel, start)
    write, content, show, keeps = jnp.split(gates, [width, 2 * width, 3 * width], axis=1)
    shown = jnp.tanh(lax.dynamic_slice_in_dim(table[1], len(own) + start, plan.block))
    memory_error += hidden_error * show * (1 - shown * shown)
    by_keeps = lax.collapse(memory_error[:, None] * memories, 1)
    by_gates = [memory_error * content, memory_error * write, hidden_error * shown, by_keeps]
    error = jnp.hstack(by_gates) * (scales * scales - (gates - (1 - scales)) ** 2)
    operands, shape = _rows(plan.operands, places), memories.shape
    state_errors = (
      _added(state_errors[0], operands, (error @ flipped).reshape(shape)),
      _added(state_errors[1], operands, memory_error[:, None] * keeps.reshape(shape)),
    )
    own_error += jax.nn.one_hot(_rows(plan.symbols, places), len(own), axis=0) @ error
    # Were the next read not after this write, XLA would copy the errors at every block.
    return before(start, state_errors), state_errors, own_error, kernel_error + hidden.T @ error

  zeros = jnp.zeros_like(table[0])
  state_errors = _added(zeros, plan.rows, errors), zeros
  start = before(plan.inner, state_errors), state_errors, *map(jnp.zeros_like, (own, kernel))
  _, final_errors, *sums = lax.while_loop(lambda loop: loop[0][1] > 0, retreat, start)
  return None, jax.tree.map(lambda each: each[: len(own)], final_errors), *sums


_sweep.defvjp(_forward, _backward)


def _rows(table: Array, rows: Array) -> Array:
  return table.at[rows].get(mode="promise_in_bounds", wrap_negative_indices=False)


def _added(table: Array, rows: Array, values: Array) -> Array:
  return table.at[rows].add(values, mode="promise_in_bounds", wrap_negative_indices=False)
