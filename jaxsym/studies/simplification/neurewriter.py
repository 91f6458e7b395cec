"""Training NeuRewriter by actor-critic, on rollouts of the current model."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
from jaxtyping import Array, Float, Int, PRNGKeyArray, PyTree

from jaxsym.expr.tree import Expr
from jaxsym.files.errors import UserError
from jaxsym.studies.simplification.experiment import Simplification
from jaxsym.studies.simplification.moves import Move
from jaxsym.studies.simplification.problems import Problems
from jaxsym.studies.simplification.rewriter import (
  Limits,
  Policy,
  Rewriter,
  States,
  Turn,
  best_prefix,
  roll_out,
)
from jaxsym.training.config import Count, Fraction, Positive
from jaxsym.training.experiment import Loss

# Training expressions may grow to this size, which is what their batches are padded to.
_TRAINING_NODES = 64
_EPISODES = 128
# Rollouts at once outside training, which bounds the memory that their states take.
_GROUP = 2048
_MOST_EMPTY_ROUNDS = 20
_HUBER_NODES = 4


class Transitions(NamedTuple):
  states: States
  regions: Int[Array, "*batch"]
  families: Int[Array, "*batch"]
  returns: Float[Array, "*batch"]


class NeuRewriter(Simplification):
  """The reward is the number of nodes removed. The answer is the shortest expression on the way.

  So a return is the reward plus the discounted return that follows, if that is positive.

  Attributes:
    method: `reinforce` has no critic: both pickers follow the gradient of the raw return.
    uphill: Whether to offer the families that can lengthen.
    rewrites: The most in one rollout.
    training_rewrites: The most while training.
    stop: A greedy rollout ends when no region scores this much.
    temperature: Divides the scores that regions are sampled by.
    critic_weight: Multiplies the region picker's loss.
  """

  model: Policy = Policy()
  method: Literal["actor_critic", "reinforce"] = "actor_critic"
  uphill: bool = True
  rewrites: Count = 50
  training_rewrites: Count = 12
  stop: float = -2.0
  discount: Fraction = 0.9
  temperature: Positive = 1.0
  critic_weight: Positive = 1.0

  def build_model(self, rngs: nnx.Rngs, **products: Any) -> Rewriter:
    return Rewriter(self.model, self.training.precision, rngs)

  def feed(self, data: Problems, model: Rewriter, carry: PyTree, steps: range) -> PyTree:
    random = np.random.default_rng([self.seed, steps[0]])
    limits = Limits(self.training_rewrites, -np.inf, self.uphill, _TRAINING_NODES)
    wanted, empty = len(steps) * self.training.batch_size, 0
    found: list[Transitions] = []
    while len(found) < wanted:
      starts = [data.train[at] for at in random.integers(len(data.train), size=_EPISODES)]
      rollouts = roll_out(model, starts, limits, random, self.temperature)
      for start, turns in zip(starts, rollouts, strict=True):
        found += self._transitions(start, turns)
      if (empty := empty + (not found)) == _MOST_EMPTY_ROUNDS:
        raise UserError("No rule applies to these training expressions.")
    chosen = [found[at] for at in random.permutation(len(found))[:wanted]]
    columns = [
      *zip(*(each.states for each in chosen), strict=True),
      *[*zip(*chosen, strict=True)][1:],
    ]
    arrays = [np.array(each).reshape(len(steps), -1, *np.shape(each[0])) for each in columns]
    return Transitions._make([States._make(arrays[:3]), *arrays[3:]])

  def _transitions(self, start: Expr, turns: Sequence[Turn]) -> list[Transitions]:
    sizes = [len(start), *(len(turn.move.result) for turn in turns)]
    found, later = [], 0.0
    for index in range(len(turns) - 1, -1, -1):
      later = sizes[index] - sizes[index + 1] + self.discount * max(0, later)
      state, region, move = turns[index]
      found.append(
        Transitions._make((state, np.int32(region), np.int32(move.family), np.float32(later)))
      )
    return found

  def compute_loss(self, model: Rewriter, batch: Transitions, key: PRNGKeyArray) -> Loss:
    scores, logits = model(batch.states)
    rows = jnp.arange(len(scores))
    score, logit = scores[rows, batch.regions], logits[rows, batch.regions, batch.families]
    if self.method == "reinforce":
      picked = jax.nn.log_softmax(scores / self.temperature)[rows, batch.regions]
      losses = -batch.returns * (logit + picked)
    else:
      losses = -jax.lax.stop_gradient(batch.returns - score) * logit
      losses += self.critic_weight * optax.huber_loss(score, batch.returns, delta=_HUBER_NODES)
    return Loss(losses.sum(), jnp.float32(len(losses)))

  def paths(self, model: Rewriter, expressions: Sequence[Expr]) -> list[list[Move]]:
    """Returns the moves that lead each expression to the shortest that a greedy rollout meets."""
    # Without a critic, a score says nothing of what is left to gain.
    limits = Limits(
      self.rewrites, -np.inf if self.method == "reinforce" else self.stop, self.uphill
    )
    groups = (expressions[at : at + _GROUP] for at in range(0, len(expressions), _GROUP))
    return [
      path
      for group in groups
      for path in map(best_prefix, group, roll_out(model, group, limits), strict=True)
    ]

  def simplified(self, model: Rewriter, expressions: Sequence[Expr]) -> list[Expr]:
    both = zip(expressions, self.paths(model, expressions), strict=True)
    return [path[-1].result if path else start for start, path in both]
