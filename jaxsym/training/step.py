"""The jitted part of training: many optimiser steps in one dispatch, over every device."""

import functools
import logging
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from flax import nnx
from jax import lax
from jax.sharding import PartitionSpec
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, PyTree

from jaxsym.files.errors import UserError
from jaxsym.training import devices
from jaxsym.training.blueprint import Blueprint, weights_of
from jaxsym.training.experiment import Experiment, Loss
from jaxsym.training.products import Products
from jaxsym.training.weights import leaf_name

_log = logging.getLogger(__name__)


class TrainState(NamedTuple):
  weights: PyTree
  optimiser: optax.OptState
  carry: PyTree


class Dispatch(NamedTuple):
  """The arguments of `Stepper.dispatch`.

  Attributes:
    state: Its buffers are used up.
    key: The root of every step's key.
    first: Steps done so far.
    steps: Steps to do. It is traced, so a short dispatch compiles nothing new.
  """

  state: TrainState
  key: PRNGKeyArray
  fed: PyTree
  first: int
  steps: int


class Dispatched(NamedTuple):
  """What a dispatch did: it stops after the first step whose loss or gradient is not finite."""

  steps: Int[Array, ""]
  mean_loss: Float[Array, ""]
  mean_gradient_norm: Float[Array, ""]


class Stepper:
  """The compiled functions of one experiment. Seeds enter as keys, so they share the programs.

  Attributes:
    initial_weights: `key -> weights`.
    initialise: `(weights, fed, key) -> state`.
    dispatch: `(*Dispatch) -> (state, Dispatched)`, with the state whole on every device.
    dispatch_pack: The same for several seeds at once, with a list for each argument and result.
  """

  def __init__(self, experiment: Experiment, products: Products | None = None) -> None:
    self._experiment = experiment
    self.blueprint = Blueprint(experiment, products)
    training = experiment.training
    scales = jax.tree.map_with_path(
      lambda path, _: experiment.rate_scale(leaf_name(path)), self.blueprint.shapes
    )
    self._optimiser = training.optimiser.build(training.steps, scales)
    self.initial_weights = jax.jit(lambda key: weights_of(self.blueprint.build(nnx.Rngs(key))))
    self.initialise = devices.compiled(self._initialise, training.precision)
    self.dispatch, self.dispatch_pack = (
      devices.compiled(each, training.precision, donate_argnums=0, out_shardings=devices.whole())
      for each in (self._dispatch, self._dispatch_pack)
    )

  def _initialise(self, weights: PyTree, fed: PyTree, key: PRNGKeyArray) -> TrainState:
    carry = self._experiment.initial_carry(self.blueprint.model(weights), _entry(fed, 0), key)
    return TrainState(weights, self._optimiser.init(weights), carry)

  def _dispatch(
    self, state: TrainState, key: PRNGKeyArray, fed: PyTree, first: Array, count: Array
  ) -> tuple[TrainState, Dispatched]:
    def unfinished(loop: tuple[TrainState, Array, Array]) -> Array:
      _, done, sums = loop
      return (done < count) & jnp.isfinite(sums).all()

    def advance(loop: tuple[TrainState, Array, Array]) -> tuple[TrainState, Array, Array]:
      state, done, sums = loop
      state, metrics = self._step(state, _entry(fed, done), jax.random.fold_in(key, first + done))
      return state, done + 1, sums + metrics

    start = (state, jnp.zeros((), jnp.int32), jnp.zeros(2, jnp.float32))
    state, done, sums = lax.while_loop(unfinished, advance, start)
    return state, Dispatched(done, *(sums / done.astype(sums.dtype)))

  def _dispatch_pack(self, *arguments: Sequence[PyTree]) -> list[tuple[TrainState, Dispatched]]:
    stacked = [jax.tree.map(lambda *leaves: jnp.stack(leaves), *each) for each in arguments]
    results = jax.vmap(self._dispatch)(*stacked)
    return [_entry(results, member) for member in range(len(arguments[0]))]

  def _step(self, state: TrainState, fed: PyTree, key: PRNGKeyArray) -> tuple[TrainState, Array]:
    draw_key, loss_key = jax.random.split(key)
    batch = self._experiment.draw(self.blueprint.model(state.weights), state.carry, fed, draw_key)
    loss, gradients, outputs = self.gradients(state.weights, batch, loss_key)
    updates, optimiser = self._optimiser.update(gradients, state.optimiser, state.weights)
    weights = optax.apply_updates(state.weights, updates)
    carry = self._experiment.next_carry(state.carry, outputs)
    return TrainState(weights, optimiser, carry), jnp.stack([loss, optax.tree.norm(gradients)])

  def gradients(
    self, weights: PyTree, batch: PyTree, key: PRNGKeyArray
  ) -> tuple[Float[Array, ""], PyTree, PyTree]:
    """Returns a batch's mean loss, its gradient and the loss's outputs.

    The batch is cut into equal microbatches. Each device works through its share alone, and they
    exchange gradients once. Copies, which count for nothing, even out the shares.
    """
    examples = len(jax.tree.leaves(batch)[0])
    limit = self._experiment.training.microbatch_size or self._experiment.examples_per_pass(batch)
    size, passes = _layout(examples, limit, jax.device_count())
    slots = passes * jax.device_count()

    def cut(leaf: Array) -> Array:
      filled = jnp.resize(leaf, (slots * size, *leaf.shape[1:]))
      return filled.reshape(slots, size, *leaf.shape[1:])

    whole, split = PartitionSpec(), devices.split().spec
    (total, weight, sums), outputs = jax.shard_map(
      self._sum_over_microbatches,
      mesh=devices.split().mesh,
      in_specs=(whole, whole, split, split),
      out_specs=(whole, split),
      check_vma=False,  # Otherwise every loop in a user's model would need annotating.
    )(weights, key, jax.tree.map(cut, batch), jnp.arange(slots) < examples // size)
    scale = 1 / jnp.where(weight > 0, weight, 1).astype(jnp.float32)
    outputs = jax.tree.map(lambda leaf: lax.collapse(leaf, 0, 2)[:examples], outputs)
    return total * scale, optax.tree.scale(scale, sums), outputs

  def _sum_over_microbatches(
    self, weights: PyTree, key: PRNGKeyArray, parts: PyTree, real: Bool[Array, " part"]
  ) -> tuple[PyTree, PyTree]:
    @functools.partial(jax.grad, has_aux=True)
    def differentiate(weights: PyTree, part: PyTree, counts: Array) -> tuple[Array, Loss]:
      loss = self._experiment.compute_loss(self.blueprint.model(weights), part, key)
      return jnp.where(counts, loss.total, 0), loss

    def accumulate(sums: PyTree, part: PyTree) -> tuple[PyTree, Loss]:
      gradients, loss = differentiate(weights, *part)
      return optax.tree.add(sums, gradients), loss

    sums, losses = lax.scan(accumulate, optax.tree.zeros_like(weights), (parts, real))
    totals = (losses.total.sum(where=real), losses.weight.sum(where=real), sums)
    return lax.psum(totals, devices.AXIS), losses.outputs


def packed_dispatch(
  steppers: Sequence[Stepper],
) -> Callable[[Sequence[Dispatch]], list[tuple[TrainState, Dispatched]]]:
  """Returns a function that runs a dispatch for any of these seeds, with the first's program."""
  first, checked = steppers[0], len(steppers) == 1

  def run(dispatches: Sequence[Dispatch]) -> list[tuple[TrainState, Dispatched]]:
    nonlocal checked
    if not checked:
      if len({each.dispatch.lower(*dispatches[0]).as_text() for each in steppers[:2]}) > 1:
        raise UserError(
          "These seeds cannot be packed: the jitted step depends on the seed other than by its key."
        )
      checked = True
    if len(dispatches) == 1:
      return [first.dispatch(*dispatches[0])]
    return first.dispatch_pack(*zip(*dispatches, strict=True))

  return run


@functools.cache
def _layout(examples: int, limit: int, device_count: int) -> tuple[int, int]:
  """Returns the microbatch size and the passes per device: fewest passes, then least work."""
  passes, size = min(
    (math.ceil(examples // size / device_count), size)
    for size in range(1, min(limit, examples) + 1)
    if examples % size == 0
  )
  if 4 * examples < 3 * passes * size * device_count:
    _log.info("A batch of %d leaves some of the %d devices idle.", examples, device_count)
  return size, passes


def _entry(tree: PyTree, index: Array | int) -> PyTree:
  return jax.tree.map(lambda leaf: leaf[index], tree)
