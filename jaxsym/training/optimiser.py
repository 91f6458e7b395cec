"""Optimiser and learning-rate settings, and the Optax transformation that they describe."""

import abc
from typing import Literal

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, Int, PyTree

from jaxsym.training.config import Config, Count, Natural, NonNegative, Positive


class Schedule(Config):
  @abc.abstractmethod
  def factor(self, step: Int[Array, ""], steps: int) -> Float[Array, ""]:
    """Returns what multiplies the learning rate at `step`, counted from 0, of `steps`."""


class Constant(Schedule):
  def factor(self, step: Int[Array, ""], steps: int) -> Float[Array, ""]:
    return jnp.ones(())


class Cosine(Schedule):
  """A linear warm-up under a half cosine that ends at zero."""

  warmup_steps: Natural = 50

  def factor(self, step: Int[Array, ""], steps: int) -> Float[Array, ""]:
    done = step.astype(jnp.float32)
    warmup = jnp.minimum(1, (done + 1) / (self.warmup_steps + 1))
    return warmup * (1 + jnp.cos(jnp.pi * done / steps)) / 2


class Exponential(Schedule):
  """Falls by a steady ratio, to `end` at the last step. It suits fits that need many digits."""

  end: Positive = 1e-3

  def factor(self, step: Int[Array, ""], steps: int) -> Float[Array, ""]:
    return self.end ** (step.astype(jnp.float32) / steps)


class Epochs(Schedule):
  """Changes once per epoch: an exponential warm-up, then a tenfold drop at each listed epoch."""

  steps_per_epoch: Count = 100
  warmup_period: Count = 10
  drops: tuple[Count, ...] = ()

  def factor(self, step: Int[Array, ""], steps: int) -> Float[Array, ""]:
    epoch = (step // self.steps_per_epoch).astype(jnp.float32)
    warming = epoch + 1 < self.warmup_period
    factor = jnp.where(warming, 1 - jnp.exp(-(epoch + 1) / self.warmup_period), 1)
    for drop in self.drops:
      factor *= jnp.where(epoch >= drop, 0.1, 1)
    return factor


class Optimiser(Config):
  """How gradients change the weights.

  Attributes:
    method: `adamw` decays weights directly. `adam` and `sgd` (momentum 0.9) add the decay to the
      gradient after clipping, as PyTorch does.
    clip: The largest global norm of a gradient, or None.
  """

  method: Literal["adamw", "adam", "sgd"] = "adamw"
  learning_rate: Positive = 1e-3
  weight_decay: NonNegative = 0.0
  clip: Positive | None = None
  schedule: Schedule = Cosine()

  def build(self, steps: int, rate_scales: PyTree[float]) -> optax.GradientTransformation:
    """Returns the optimiser for a run of `steps`, with one learning-rate factor per weight."""
    decay = ("decay", optax.add_decayed_weights(self.weight_decay))
    moments = ("moments", optax.trace(0.9) if self.method == "sgd" else optax.scale_by_adam())
    rate = optax.scale_by_learning_rate(
      lambda step: self.learning_rate * self.schedule.factor(jnp.asarray(step), steps)
    )
    scales = optax.stateless(lambda updates, _: jax.tree.map(jnp.multiply, updates, rate_scales))
    # Names, unlike positions, keep checkpoints readable when a stage is added.
    return optax.named_chain(
      ("clip", optax.identity() if self.clip is None else optax.clip_by_global_norm(self.clip)),
      *((moments, decay) if self.method == "adamw" else (decay, moments)),
      ("rate", rate),
      ("scales", scales),
    )
