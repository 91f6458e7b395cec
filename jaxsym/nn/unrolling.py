"""Backpropagation through time that stops at a traced length, with weight gradients deferred.

A reversed `lax.scan` visits all padding, and adds a thin product into each weight's gradient at
every step. Here one program serves every length. The backward loop finds only each layer's error,
and a few large products turn those into weight gradients afterwards.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx
from jax import lax
from jaxtyping import Array, Int, PyTree

from jaxsym.nn.recurrence import floats_of, layer_at, with_floats

# (constants, state, position) -> (next state, output). It must close over no traced value.
Step = Callable[[PyTree, PyTree, Int[Array, ""]], tuple[PyTree, PyTree]]
# Arrays by call: its turn within a step, and its layer's place among the constants.
Calls = dict[tuple[int, int], Array]

# Enough rows for a matrix product to run at full speed.
_ROWS_PER_PRODUCT = 128


def unroll(
  step: Step, constants: PyTree, state: PyTree, length: Int[Array, ""] | int, capacity: int
) -> tuple[PyTree, PyTree]:
  """Runs `length` steps, and returns the last state and the outputs, with zeros up to `capacity`.

  Each `nnx.Linear`, `nnx.Embed` and `jax.tree_util.Partial` among the constants is a layer, which
  the step may only call, on one array. Reverse-mode gradients work; forward-mode ones do not.
  """
  leaves, structure = jax.tree.flatten(constants, is_leaf=_is_layer)
  layers = {place: leaf for place, leaf in enumerate(leaves) if _is_layer(leaf)}
  others = {place: leaf for place, leaf in enumerate(leaves) if not _is_layer(leaf)}

  def recorded(
    layers: PyTree, others: PyTree, state: PyTree, position: Array, known: Calls | None = None
  ) -> tuple[PyTree, PyTree, Calls, Calls]:
    """Also returns each call's argument and result. Results that are `known` are not recomputed."""
    arguments: Calls = {}
    results: Calls = {}

    def call(place: int, argument: Array) -> Array:
      key, result = (len(results), place), layers[place](argument)
      arguments[key] = argument
      results[key] = result if known is None else _replaced(result, known[key])
      return results[key]

    parts = others | {place: functools.partial(call, place) for place in layers}
    whole = jax.tree.unflatten(structure, [parts[place] for place in sorted(parts)])
    return *step(whole, state, position), arguments, results

  return _unroll(recorded, capacity, layers, others, state, jnp.asarray(length, jnp.int32))


@functools.partial(jax.custom_vjp, nondiff_argnums=(0, 1))
def _unroll(
  step: Any, capacity: int, layers: PyTree, others: PyTree, state: PyTree, length: Array
) -> tuple[PyTree, PyTree]:
  return _forward(step, capacity, layers, others, state, length)[0]


def _forward(
  step: Any, capacity: int, layers: PyTree, others: PyTree, state: PyTree, length: Array
) -> tuple[tuple[PyTree, PyTree], PyTree]:
  def advance(position: Array, loop: PyTree) -> PyTree:
    state, tape = loop
    following, output, _, results = step(layers, others, state, position)
    return following, _write(tape, (output, state, results), position)

  _, output, _, results = jax.eval_shape(step, layers, others, state, length)
  tape = _blank((output, state, results), capacity)
  state, (outputs, states, results) = lax.fori_loop(0, length, advance, (state, tape))
  return (state, outputs), (layers, others, states, results, length)


def _backward(step: Any, capacity: int, saved: PyTree, errors: PyTree) -> PyTree:
  layers, others, states, results, length = saved
  state_error, output_errors = (floats_of(error) for error in errors)
  # Transposed once here, since a product with a transposed matrix is up to half as fast on a CPU.
  flipped = lax.optimization_barrier(_transposed(layers))

  def retreat(done: Array, loop: PyTree) -> PyTree:
    state_error, sums, arguments, results, known = loop
    position = length - 1 - done
    state = layer_at(states, position)

    def differentiable(varied: PyTree, known: Calls) -> PyTree:
      now = with_floats((others, state), varied)
      following, output, arguments, _ = step(_transposed(flipped), *now, position, known)
      return floats_of((following, output)), arguments

    _, pull, called = jax.vjp(differentiable, floats_of((others, state)), known, has_aux=True)
    (added, state_error), result_errors = pull((state_error, layer_at(output_errors, position)))
    # Each result's error takes its place on the tape. Were the next read not after this write,
    # XLA would copy the whole tape at every step.
    arguments, results = _write((arguments, results), (called, result_errors), position)
    sums = jax.tree.map(jnp.add, sums, added)
    return state_error, sums, arguments, results, layer_at(results, position - 1)

  shapes = jax.eval_shape(lambda: step(layers, others, layer_at(states, length), length)[2])
  sums = jax.tree.map(jnp.zeros_like, floats_of(others))
  start = (state_error, sums, _blank(shapes, capacity), results, layer_at(results, length - 1))
  state_error, sums, arguments, result_errors, _ = lax.fori_loop(0, length, retreat, start)
  return _layer_gradients(layers, arguments, result_errors, length), sums, state_error, None


_unroll.defvjp(_forward, _backward)


def _layer_gradients(layers: PyTree, arguments: Calls, errors: Calls, length: Array) -> PyTree:
  sums = jax.tree.map(jnp.zeros_like, layers)
  if not errors:
    return sums
  capacity, rows = next(iter(errors.values())).shape[:2]
  span = min(capacity, -(-_ROWS_PER_PRODUCT // rows))

  def add_span(number: Array, sums: PyTree) -> PyTree:
    start = jnp.minimum(number * span, capacity - span)
    given, wanted = jax.tree.map(
      lambda tape: lax.dynamic_slice_in_dim(tape, start, span), (arguments, errors)
    )
    # The last span is moved back to fit, and its overlap has been counted.
    fresh = start + jnp.arange(span) >= number * span
    sums = dict(sums)
    for key, error in wanted.items():
      error = jnp.where(jnp.expand_dims(fresh, range(1, error.ndim)), error, 0)
      gradient = _gradient(layers[key[1]], given[key], error)
      sums[key[1]] = jax.tree.map(jnp.add, sums[key[1]], gradient)
    return sums

  return lax.fori_loop(0, -(-length // span), add_span, sums)


def _gradient(layer: Any, arguments: Array, errors: Array) -> PyTree:
  """Returns a layer's gradient over calls that are stacked along the first axis."""
  if isinstance(layer, nnx.Linear):
    # Autodiff would transpose the errors, which are wider, and then the product too.
    inputs, errors = lax.collapse(arguments, 0, -1), lax.collapse(errors, 0, -1)
    ones = jnp.ones(len(errors))  # On a CPU, this product is far quicker than a sum down columns.
    return jax.tree.map(lambda leaf: (inputs.T if leaf.ndim == 2 else ones) @ errors, layer)
  return jax.vjp(lambda layer: jax.vmap(layer)(arguments), layer)[1](errors)[0]


@jax.custom_jvp
def _replaced(result: Array, known: Array) -> Array:
  """Has the value of `known` and the gradient of both, so that `result` is never computed."""
  return known


_replaced.defjvp(lambda values, tangents: (values[1], tangents[0] + tangents[1]))


def _is_layer(node: Any) -> bool:
  return isinstance(node, nnx.Linear | nnx.Embed | jax.tree_util.Partial)


def _transposed(layers: PyTree) -> PyTree:
  return jax.tree.map(lambda leaf: leaf.T if leaf.ndim == 2 else leaf, layers)


def _blank(entry: PyTree, capacity: int) -> PyTree:
  return jax.tree.map(lambda leaf: jnp.zeros((capacity, *leaf.shape), leaf.dtype), entry)


def _write(tape: PyTree, entry: PyTree, position: Array) -> PyTree:
  return jax.tree.map(
    lambda leaf, value: lax.dynamic_update_index_in_dim(leaf, value, position, 0), tape, entry
  )
