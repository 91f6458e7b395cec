"""The batched evaluator: many expressions at many points, with no compiling per expression.

An undefined real is NaN, and so is all that depends on it. An integer that may have overflowed is
`overflow_mark`, likewise.
"""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Shaped
from numpy.typing import ArrayLike, DTypeLike

from jaxsym.encoding.links import ABSENT
from jaxsym.encoding.padding import bucket
from jaxsym.expr.arrays import apply, overflow_mark
from jaxsym.expr.exact import check_meaning
from jaxsym.expr.host import values_on_host
from jaxsym.expr.language import Language, Operator
from jaxsym.expr.languages import as_language
from jaxsym.expr.notations import as_expression
from jaxsym.expr.programs import Programs, encode, power_of_two
from jaxsym.expr.tree import Expr, Node, number
from jaxsym.files.errors import UserError

# Nodes times points in one call. On a CPU its table of values should stay in the cache.
_CPU_VALUES, _ACCELERATOR_VALUES = 2**21, 2**27
_MAX_POINTS = 2**12


def evaluate(
  expressions: Sequence[Expr | str],
  points: Mapping[str, ArrayLike],
  language: Language | str = "real",
  dtype: DTypeLike | None = None,
) -> Shaped[np.ndarray, "expression point"]:
  """Returns each expression's value at each point, given an array of values for each variable.

  The type is by default float32 for reals and int64 for integers. Integers come as a masked array,
  in which whatever may have overflowed is masked.
  """
  language = as_language(language)
  check_meaning(language)
  if isinstance(expressions, str | Expr):
    raise UserError("Give a list of expressions, even of one.")
  kind = np.dtype(dtype or (np.float32 if language.values == "real" else np.int64))
  trees = [
    each if isinstance(each, Expr) else as_expression(each, language) for each in expressions
  ]
  columns = _columns(points, kind)
  if language.values == "real" and kind.kind == "f" and jax.default_backend() == "cpu":
    return values_on_host(trees, tuple(points), columns, language)
  count = columns.shape[1]
  width = min(bucket(count), _MAX_POINTS)
  columns = np.pad(columns, ((0, 0), (0, -count % width)))
  budget = _CPU_VALUES if jax.default_backend() == "cpu" else _ACCELERATOR_VALUES
  results, started = np.empty((len(trees), count), kind), []
  parts, room = _parts(trees, budget // width)
  with jax.enable_x64(kind.itemsize == 8):
    for index, part in enumerate(parts):
      programs, first = encode(part, tuple(points), language, kind, room), index * len(part)
      for start in range(0, count, width):
        place = results[first : first + len(part), start : start + width]
        started.append((place, _compiled(programs, columns[:, start : start + width].T)))
        # The device works on one call while the host prepares the next.
        if len(started) > 2:
          _collect(*started.pop(0))
  for each in started:
    _collect(*each)
  return results if kind.kind == "f" else np.ma.masked_equal(results, overflow_mark(kind))


def run(
  programs: Programs, points: Shaped[Array, "point variable"]
) -> Shaped[Array, "expression point"]:
  """Works under `jax.jit`, and has gradients by `programs.constants` and by the points."""
  points, constants = jnp.asarray(points), jnp.asarray(programs.constants)
  if points.ndim != 2 or points.shape[1] != len(programs.variables):
    raise UserError(f"Points need {len(programs.variables)} columns, not the shape {points.shape}.")
  if constants.dtype != programs.constants.dtype:
    raise UserError("64-bit programs must run inside `with jax.enable_x64(True):`.")
  spread = jnp.broadcast_to(constants[:, None], (len(constants), len(points)))
  leaves = jnp.vstack([points.T.astype(constants.dtype), spread])
  return _values(jax.tree.map(jnp.asarray, programs), leaves)


_compiled = jax.jit(run)


@jax.custom_jvp
def _values(programs: Programs, leaves: Shaped[Array, "leaf point"]) -> Array:
  return _table(programs, leaves)[programs.roots]


@_values.defjvp
def _values_and_change(primals: tuple[Any, ...], tangents: tuple[Any, ...]) -> tuple[Array, Array]:
  """One sweep from the roots gives every slope. The change is linear, so JAX can transpose it."""
  programs, leaves = primals
  table, count = _table(programs, leaves), len(programs.roots)
  values, variables = table[programs.roots], len(programs.variables)
  by_variable, by_constant = _slopes(programs, table, len(leaves))
  # An undefined value must not spoil the gradient of a loss that leaves it out.
  defined = jnp.isfinite(values)
  by_variable = jnp.where(defined[:, None] & jnp.isfinite(by_variable), by_variable, 0)
  usable = defined.at[programs.owners].get(mode="fill", fill_value=False)
  by_constant = jnp.where(usable & jnp.isfinite(by_constant), by_constant, 0)
  change = jax.ops.segment_sum(by_constant * tangents[1][variables:], programs.owners, count)
  return values, change + (by_variable * tangents[1][None, :variables]).sum(axis=1)


def _table(programs: Programs, leaves: Shaped[Array, "leaf point"]) -> Shaped[Array, "row point"]:
  capacity, _, size = programs.operands.shape
  kernels = _kernels(programs.language)

  def run_block(block: Array, table: Array) -> Array:
    operands = table.at[programs.operands[block]].get(mode="clip")
    results = lax.switch(programs.operators[block], kernels, operands)
    return lax.dynamic_update_slice_in_dim(table, results, len(leaves) + block * size, 0)

  table = jnp.pad(leaves, ((0, capacity * size), (0, 0)))
  return lax.fori_loop(0, programs.blocks, run_block, table)


def _slopes(
  programs: Programs, table: Float[Array, "row point"], leaves: int
) -> tuple[Float[Array, "expression variable point"], Float[Array, "constant point"]]:
  """Each row but a variable's has one reader, so its slope is written once and never summed."""
  size, variables = programs.operands.shape[2], len(programs.variables)
  count, outside = len(programs.roots), len(table) + len(programs.roots) * len(programs.variables)
  pulls = [
    lambda operands, slope, kernel=kernel: jax.vjp(kernel, operands)[1](slope)[0]
    for kernel in _kernels(programs.language)
  ]

  def places(rows: Array, owners: Array) -> Array:
    """Each expression has its own rows for the variables, after the table's."""
    own = len(table) + owners * variables + rows
    return jnp.where(
      (rows == ABSENT) | (owners >= count), outside, jnp.where(rows < variables, own, rows)
    )

  def run_block(done: Array, loop: tuple[Array, Array]) -> tuple[Array, Array]:
    block = programs.blocks - 1 - done
    slope, owner = (lax.dynamic_slice_in_dim(each, leaves + block * size, size) for each in loop)
    rows = programs.operands[block]
    pulled = lax.switch(programs.operators[block], pulls, table.at[rows].get(mode="clip"), slope)
    owners = jnp.broadcast_to(owner, rows.shape)
    targets = places(rows, owners)
    return loop[0].at[targets].add(pulled, mode="drop"), loop[1].at[targets].set(
      owners, mode="drop"
    )

  owners = jnp.arange(count, dtype=jnp.int32)
  roots = places(programs.roots, owners)
  slopes = jnp.zeros((outside, table.shape[1]), table.dtype).at[roots].set(1)
  start = slopes, jnp.full(outside, count, jnp.int32).at[roots].set(owners)
  slopes = lax.fori_loop(0, programs.blocks, run_block, start)[0]
  return slopes[len(table) :].reshape(count, variables, table.shape[1]), slopes[variables:leaves]


@functools.cache
def _kernels(language: Language) -> list[Callable[[Array], Array]]:
  def kernel(operator: Operator, operands: Shaped[Array, "arity member point"]) -> Array:
    node = Node(operator.name, operator.arity)
    result = apply(jnp, language, operands.dtype, node, [*operands[: operator.arity]])
    return jnp.broadcast_to(result, operands.shape[1:])

  return [functools.partial(kernel, operator) for operator in language.operators]


def _columns(
  points: Mapping[str, ArrayLike], dtype: np.dtype
) -> Shaped[np.ndarray, "variable point"]:
  try:
    given = np.broadcast_arrays(*(np.array(each, ndmin=1) for each in points.values()))
    columns = np.stack(given) if points else np.zeros((0, 1), dtype)
    converted = columns.astype(dtype, casting="same_kind")
  except AttributeError:
    raise UserError("Give the points by variable, as in {'x': [1, 2]}.") from None
  except ValueError, TypeError:
    raise UserError(f"Each variable needs as many values as the others, of type {dtype}.") from None
  if columns.ndim != 2 or (dtype.kind == "i" and (converted != columns).any()):
    raise UserError(f"Each variable needs a flat list of values that fit in {dtype}.")
  return converted


def _parts(trees: list[Expr], nodes: int) -> tuple[list[list[Expr]], int]:
  """Cuts into parts of one length and up to about this many nodes. Also returns room for any."""
  if not trees:
    return [], 0
  sizes = np.array([len(each.nodes) for each in trees])
  length = min(power_of_two(len(trees)), power_of_two(int(nodes / sizes.mean())) // 2)
  filled = trees + [number(0)] * (-len(trees) % length)
  largest = np.add.reduceat(sizes, np.arange(0, len(trees), length)).max()
  return [filled[at : at + length] for at in range(0, len(filled), length)], power_of_two(
    int(largest)
  )


def _collect(place: np.ndarray, values: Array) -> None:
  place[:] = np.asarray(values)[: place.shape[0], : place.shape[1]]
