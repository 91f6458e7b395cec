"""The N-ary Tree-LSTM (Tai et al. 2015), run on a whole batch level by level.

The batch's inner nodes are sorted, deepest first, and run in blocks. Padding costs nothing, and
leaves cost one row for each symbol. The loop's length is traced, so its gradient is written out.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jax import lax
from jaxtyping import Array, Float, Int, PyTree

from jaxsym.encoding.sequences import END
from jaxsym.encoding.trees import ABSENT, Forest
from jaxsym.nn.cells import embedding, linear

# Nodes in a block, and in one product of the weight gradient.
_CPU_SIZES, _ACCELERATOR_SIZES = (32, 256), (1024, 4096)

# A node's hidden vector, then its memory.
States = Float[Array, "*row state"]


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
    leaves = _cell(own, jnp.zeros((len(own), self.arity, self.width))).at[END].set(0)
    rows, plan = _plan(forest, len(own))
    return _sweep(plan, leaves, own, self.from_operands.kernel[...])[:, : self.width][rows]


class _Plan(NamedTuple):
  """The inner nodes in the order of running, with a margin at each end for blocks to run into.

  A state's row lies in a table of the symbols as leaves, and then of these nodes.

  Attributes:
    firsts: Where each node's level starts.
    lasts: Just past where it ends.
    end: Just past the last real node.
  """

  symbols: Int[Array, " node"]
  operands: Int[Array, "node arity"]
  firsts: Int[Array, " node"]
  lasts: Int[Array, " node"]
  end: Int[Array, ""]


def _sizes() -> tuple[int, int]:
  return _CPU_SIZES if jax.default_backend() == "cpu" else _ACCELERATOR_SIZES


def _plan(forest: Forest, leaves: int) -> tuple[Int[Array, "batch node"], _Plan]:
  symbols, operands, depths = jax.tree.map(jnp.asarray, forest)
  (batch, nodes), (block, span) = symbols.shape, _sizes()
  inner = operands[..., 0] != ABSENT
  levels = jnp.where(inner, nodes - 1 - depths, nodes).ravel()
  order = jnp.argsort(levels)
  ranks = jnp.zeros_like(order).at[order].set(jnp.arange(batch * nodes))
  rows = jnp.where(inner, leaves + block + ranks.reshape(batch, nodes), symbols)
  read = jnp.where(operands == ABSENT, END, rows[jnp.arange(batch)[:, None, None], operands])
  counts = jnp.bincount(levels, length=nodes + 1)
  lasts = block + counts.cumsum()
  fields = symbols.ravel(), lax.collapse(read, 0, 2), (lasts - counts)[levels], lasts[levels]
  padded = (jnp.pad(each[order], [(block, span)] + [(0, 0)] * (each.ndim - 1)) for each in fields)
  return rows, _Plan._make([*padded, lasts[nodes - 1]])


def _cell(gates: Float[Array, "row gate"], memories: Float[Array, "row arity width"]) -> States:
  write, content, show, *keeps = jnp.split(gates, 3 + memories.shape[1], axis=1)
  memory = _gate(write) * jnp.tanh(content)
  memory += sum(_gate(keep) * memories[:, index] for index, keep in enumerate(keeps))
  return jnp.hstack([_gate(show) * jnp.tanh(memory), memory])


def _gate(values: Array) -> Array:
  return 0.5 * jnp.tanh(0.5 * values) + 0.5


@jax.custom_vjp
def _sweep(plan: _Plan, leaves: States, own: Array, kernel: Array) -> States:
  return _forward(plan, leaves, own, kernel)[0]


def _forward(plan: _Plan, leaves: States, own: Array, kernel: Array) -> tuple[States, PyTree]:
  block = _sizes()[0]

  def advance(loop: tuple[Array, States, Array]) -> tuple[Array, States, Array]:
    # A block may run past its level. The next one writes over those rows.
    start, table, tape = loop
    symbols, operands = _window((plan.symbols, plan.operands), start, block)
    hidden, memories = jnp.split(table[operands], 2, axis=-1)
    gates = own[symbols] + hidden.reshape(block, -1) @ kernel
    table = lax.dynamic_update_slice_in_dim(table, _cell(gates, memories), len(leaves) + start, 0)
    tape = lax.dynamic_update_slice_in_dim(tape, gates, start, 0)
    return jnp.minimum(start + block, plan.lasts[start]), table, tape

  rows = len(plan.symbols)
  start = jnp.int32(block), jnp.pad(leaves, ((0, rows), (0, 0))), jnp.zeros((rows, own.shape[1]))
  _, table, tape = lax.while_loop(lambda loop: loop[0] < plan.end, advance, start)
  return table, (plan, own, kernel, table, tape)


def _backward(saved: PyTree, errors: States) -> PyTree:
  plan, own, kernel, table, tape = saved
  (block, span), leaves, width = _sizes(), len(own), table.shape[1] // 2
  flipped = lax.optimization_barrier(kernel.T)

  def retreat(loop: tuple[Array, States, Array]) -> tuple[Array, States, Array]:
    end, errors, gate_errors = loop
    start, first = end - block, plan.firsts[end - 1]
    operands, gates = _window((plan.operands, tape), start, block)
    in_level = (start + jnp.arange(block) >= first)[:, None]
    error = jnp.where(in_level, _window(errors, leaves + start, block), 0)
    gate_error, memory_errors = jax.vjp(_cell, gates, table[operands, width:])[1](error)
    hidden_errors = (gate_error @ flipped).reshape(memory_errors.shape)
    errors = errors.at[operands].add(jnp.concatenate([hidden_errors, memory_errors], axis=-1))
    gate_errors = lax.dynamic_update_slice_in_dim(gate_errors, gate_error, start, 0)
    return jnp.maximum(start, first), errors, gate_errors

  start = plan.end, errors, jnp.zeros_like(tape)
  _, errors, gate_errors = lax.while_loop(lambda loop: loop[0] > block, retreat, start)

  def add_span(number: Array, sums: tuple[Array, Array]) -> tuple[Array, Array]:
    parts = plan.symbols, plan.operands, gate_errors
    symbols, operands, error = _window(parts, block + number * span, span)
    hidden = table[operands, :width].reshape(span, -1)
    return sums[0].at[symbols].add(error), sums[1] + hidden.T @ error

  sums = jnp.zeros_like(own), jnp.zeros_like(kernel)
  return None, errors[:leaves], *lax.fori_loop(0, -((block - plan.end) // span), add_span, sums)


_sweep.defvjp(_forward, _backward)


def _window(arrays: PyTree, start: Array, size: int) -> PyTree:
  return jax.tree.map(lambda each: lax.dynamic_slice_in_dim(each, start, size), arrays)
