"""When a network stops, and which of its answers counts."""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from jaxsym.studies.thinking.grids import choose
from jaxsym.training.config import Config, Count, NonNegative, Positive

# What is counted at each iteration: right answers under three exits, and halted examples.
TALLIES = ("self_halting", "last", "max_confidence", "settled")


class Halting(Config):
  """When a network has settled. The rule sees the network's output alone, never a label.

  Only even iterations are compared, since these networks often end in a cycle of two. A
  feed-forward network halts at its depth.

  Attributes:
    patience: For how many iterations the output must stay still.
    tolerance: How far a position's probability may drift from where it last moved to.
    skip_below: A position rests while no state around it has changed by more than this in two
      iterations. None computes every position. See `sparse.applies`.
  """

  patience: Count = 24
  tolerance: Positive = 0.1
  skip_below: NonNegative | None = None

  def moved(self, probability: Float[Array, "*shape"], anchor: Float[Array, "*shape"]) -> Array:
    # Written so that a non-finite output counts as moving, and never halts.
    return ~(jnp.abs(probability - anchor) <= self.tolerance)


class Reading(NamedTuple):
  """The network's output at each position.

  Attributes:
    doubt: The probability of the less likely class.
  """

  marks: Bool[Array, "batch *grid"]
  probability: Float[Array, "batch *grid"]
  doubt: Float[Array, "batch *grid"]

  @classmethod
  def of(
    cls, logits: Float[Array, "batch *grid 2"], active: Array, picks: int | None = None
  ) -> Self:
    margin = logits[..., 1] - logits[..., 0]
    marks = margin > 0
    if picks is not None:
      scores = jnp.where(active, logits[..., 1], -jnp.inf).reshape(len(logits), -1)
      marks = (scores >= lax.top_k(scores, picks)[0][:, -1:]).reshape(margin.shape)
    probability = jnp.where(active, jax.nn.sigmoid(margin), 0)
    return cls(marks & active, probability, jnp.minimum(probability, 1 - probability))


class Seen(NamedTuple):
  """What one iteration showed of each example."""

  moved: Bool[Array, " batch"]
  right: Bool[Array, " batch"]
  doubt: Float[Array, " batch"]


class Exits(NamedTuple):
  """Each example's history, in a size that does not grow. Iterations count from 1; 0 is never."""

  moved_at: Int[Array, " batch"]
  halted_at: Int[Array, " batch"]
  wrong_at: Int[Array, " batch"]
  halted_right: Bool[Array, " batch"]
  least_doubt: Float[Array, " batch"]
  surest_right: Bool[Array, " batch"]

  @classmethod
  def blank(cls, count: int) -> Self:
    never, false = jnp.zeros(count, jnp.int32), jnp.zeros(count, bool)
    return cls(never, never, never, false, jnp.full(count, jnp.inf, jnp.float32), false)

  def after(
    self, seen: Seen, iteration: Int[Array, ""], patience: int, depth: Array | None
  ) -> tuple[Exits, Bool[Array, "tally batch"]]:
    """Returns the history with one more iteration, and who counts toward each of `TALLIES`."""
    moved_at = jnp.where(seen.moved, iteration, self.moved_at)
    still = (iteration % 2 == 0) & (iteration - moved_at >= patience)
    halts = (self.halted_at == 0) & (still if depth is None else iteration == depth)
    surest = seen.doubt < self.least_doubt
    exits = Exits(
      moved_at,
      jnp.where(halts, iteration, self.halted_at),
      jnp.where(seen.right, self.wrong_at, iteration),
      self.halted_right | (halts & seen.right),
      *choose(surest, (seen.doubt, seen.right), (self.least_doubt, self.surest_right)),
    )
    return exits, jnp.stack(
      [exits.halted_right, seen.right, exits.surest_right, exits.halted_at > 0]
    )
