"""Truncated backpropagation through a loop whose bounds are traced.

JAX cannot reverse a loop of traced length, and a masked scan does every step whether needed or
not. Here the forward loop writes each step's autodiff residuals to a tape and a second loop reads
them back, so a step function of any form gets its gradient.
"""

import itertools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Int, PyTree

Index = Int[Array, ""] | int
# (shared constants, this iteration's slice of the stacked constants, state) -> next state.
# It must close over no traced value.
Step = Callable[[PyTree, PyTree, PyTree], PyTree]


def layer_at(stacked: PyTree, index: Index) -> PyTree:
  return jax.tree.map(lambda leaf: lax.dynamic_index_in_dim(leaf, index, keepdims=False), stacked)


def iterate(
  step: Step, shared: PyTree, stacked: PyTree, state: PyTree, start: Index, stop: Index
) -> PyTree:
  """Runs iterations `start` to `stop - 1`. Differentiable only if both are Python integers."""
  return lax.fori_loop(start, stop, lambda i, now: step(shared, layer_at(stacked, i), now), state)


def truncated_states(
  step: Step,
  shared: PyTree,
  stacked: PyTree,
  state: PyTree,
  start: Index,
  stop: Index,
  *,
  length: int,
  with_final: bool,
) -> tuple[PyTree, PyTree | None]:
  """Returns the state after `stop` iterations and, if asked, that after `length`.

  The gradient of the first passes through iterations `start` to `stop - 1` only, and reaches the
  initial state only if `start` is 0. The gradient of the second is complete. Both come from one
  forward pass, and share their weight-gradient products.

  Args:
    step: One iteration.
    shared: Constants of every iteration.
    stacked: Constants with one leading entry per iteration; may be empty.
    state: The initial state: any pytree of arrays.
    start: Iterations before the gradient begins.
    stop: With `start`, must satisfy `0 <= start < stop <= length`.
    length: The most iterations.
    with_final: Whether to go on to `length`. If not, the second result is None.
  """
  # A random window is seldom over half the length, and a tape costs time whether used or not. So
  # the tape holds half, and the start of a longer window is recorded again on the way back.
  halved = not with_final and not isinstance(stop, int)
  capacity = (length + 1) // 2 if halved else length
  tape = _Tape(step, shared, stacked, state, capacity)

  @jax.custom_vjp
  def run(shared: PyTree, stacked: PyTree, state: PyTree, start: Index, stop: Index) -> Any:
    reached = iterate(step, shared, stacked, state, 0, stop)
    return reached, iterate(step, shared, stacked, reached, stop, length) if with_final else None

  def forward(shared: PyTree, stacked: PyTree, state: PyTree, start: Index, stop: Index) -> Any:
    constants = (shared, stacked)
    if with_final:
      reached, records = tape.record(constants, state, tape.blank(), 0, stop)
      final, records = tape.record(constants, reached, records, stop, length)
      return (reached, final), (constants, records, None, start, stop)
    at_start = iterate(step, shared, stacked, state, 0, start)
    middle = jnp.maximum(start, stop - capacity)
    state = iterate(step, shared, stacked, at_start, start, middle) if halved else at_start
    reached, records = tape.record(constants, state, tape.blank(), middle, stop)
    return (reached, None), (constants, records, at_start, start, stop)

  def backward(saved: Any, cotangents: Any) -> Any:
    constants, records, at_start, start, stop = saved
    truncated, complete = floats_of(cotangents)
    sums: Any = jax.tree.map(jnp.zeros_like, floats_of(constants))
    if with_final:
      complete, sums = tape.reverse(constants, records, complete, sums, stop, length)
      # By linearity one pass serves both terms' weights. A second, whose unused weight products
      # the compiler drops, carries the complete term alone past the cut.
      both = jax.tree.map(jnp.add, complete, truncated)
      both, sums = tape.reverse(constants, records, both, sums, start, stop)
      alone, _ = tape.reverse(
        constants, records, complete, None, jnp.where(start, start, stop), stop
      )
      onward = jax.tree.map(lambda a, b: jnp.where(start == 0, a, b), both, alone)
      initial, sums = tape.reverse(constants, records, onward, sums, 0, start)
    else:
      middle = jnp.maximum(start, stop - capacity)

      # A loop, since the compiler would copy a tape that is read and then written in line.
      def reverse_part(is_earlier: Index, carry: Any) -> Any:
        records, onward, sums = carry
        first, last = jnp.where(is_earlier, start, middle), jnp.where(is_earlier, middle, stop)
        if halved:
          _, records = tape.record(constants, at_start, records, start, is_earlier * middle)
        return records, *tape.reverse(constants, records, onward, sums, first, last)

      parts = jnp.where(middle > start, 2, 1)
      _, onward, sums = lax.fori_loop(0, parts, reverse_part, (records, truncated, sums))
      initial = jax.tree.map(lambda leaf: jnp.where(start == 0, leaf, 0), onward)
    return *sums, initial, None, None

  run.defvjp(forward, backward)
  return run(shared, stacked, state, start, stop)


def floats_of(tree: PyTree) -> PyTree:
  """Puts None in the place of each leaf that has no gradient."""
  return jax.tree.map(lambda leaf: leaf if jnp.issubdtype(leaf.dtype, jnp.inexact) else None, tree)


def with_floats(tree: PyTree, floats: PyTree) -> PyTree:
  """Undoes `floats_of`, taking the other leaves from `tree`."""
  return jax.tree.map(lambda old, new: old if new is None else new, tree, floats)


class _Tape:
  """Records and reverses one step function, on a ring. Constants are (shared, stacked) pairs."""

  def __init__(
    self, step: Step, shared: PyTree, stacked: PyTree, state: PyTree, capacity: int
  ) -> None:
    def linearise(constants: PyTree, state: PyTree) -> tuple[PyTree, list[Array]]:
      def on_floats(floats: PyTree) -> tuple[PyTree, PyTree]:
        (shared, layer), now = with_floats((constants, state), floats)
        following = step(shared, layer, now)
        return floats_of(following), following

      _, pullback, following = jax.vjp(on_floats, floats_of((constants, state)), has_aux=True)
      residuals, self._structure = jax.tree.flatten(pullback)
      return following, residuals

    self._linearise = jax.jit(linearise)
    self._capacity = capacity
    constants, self._state = jax.eval_shape(lambda: ((shared, layer_at(stacked, 0)), state))
    _, self._residuals = jax.eval_shape(self._linearise, constants, self._state)
    # Weights, masks and arrays of zeros are residuals too, but are cheaper to make again.
    self._taped = _depend_on_state(lambda *both: self._linearise(*both)[1], constants, self._state)

  def blank(self) -> list[Array]:
    taped = itertools.compress(self._residuals, self._taped)
    return [lax.empty((self._capacity, *each.shape), each.dtype) for each in taped]

  def record(
    self, constants: PyTree, state: PyTree, records: list[Array], start: Index, stop: Index
  ) -> tuple[PyTree, list[Array]]:
    shared, stacked = constants

    def advance(index: Index, carry: Any) -> Any:
      state, records = carry
      state, residuals = self._linearise((shared, layer_at(stacked, index)), state)
      return state, jax.tree.map(
        lambda record, new: lax.dynamic_update_index_in_dim(record, new, index % self._capacity, 0),
        records,
        list(itertools.compress(residuals, self._taped)),
      )

    return lax.fori_loop(start, stop, advance, (state, records))

  def reverse(
    self,
    constants: PyTree,
    records: list[Array],
    cotangent: PyTree,
    sums: PyTree | None,
    start: Index,
    stop: Index,
  ) -> tuple[PyTree, PyTree | None]:
    """Carries `cotangent` from `stop` back to `start`, adding the constants' to any `sums`."""
    shared, stacked = constants

    def retreat(done: Index, carry: Any) -> Any:
      cotangent, sums = carry
      index = stop - 1 - done
      # The compiler drops all of this step that depends on the state, since none of it is used.
      any_state = jax.tree.map(jnp.zeros_like, self._state)
      _, remade = self._linearise((shared, layer_at(stacked, index)), any_state)
      recorded = iter(layer_at(records, index % self._capacity))
      residuals = [
        next(recorded) if taped else fresh for taped, fresh in zip(self._taped, remade, strict=True)
      ]
      (((of_shared, of_layer), cotangent),) = jax.tree.unflatten(self._structure, residuals)(
        cotangent
      )
      if sums is not None:
        sums = (
          jax.tree.map(jnp.add, sums[0], of_shared),
          jax.tree.map(lambda total, part: total.at[index].add(part), sums[1], of_layer),
        )
      return cotangent, sums

    return lax.fori_loop(0, stop - start, retreat, (cotangent, sums))


def _depend_on_state(
  function: Callable[[PyTree, PyTree], list[Array]], constants: PyTree, state: PyTree
) -> list[bool]:
  """Tells which results vary with the state: those that `vmap` over the state alone batches."""
  varying: list[bool] = []
  probe = jax.custom_batching.custom_vmap(lambda *values: values)

  @probe.def_vmap
  def note(_: int, batched: PyTree, *values: PyTree) -> PyTree:
    varying[:] = batched[0]
    return values, tuple(batched)

  states = jax.tree.map(lambda leaf: jax.ShapeDtypeStruct((1, *leaf.shape), leaf.dtype), state)
  jax.eval_shape(jax.vmap(lambda c, s: probe(function(c, s), s), (None, 0)), constants, states)
  return varying
