"""The experiment of the frame pointer: it learns single steps, and a walk strings them together."""

import functools
from typing import Any, Self

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, Int, PRNGKeyArray, PyTree

from jaxsym.encoding.sequences import END
from jaxsym.files.errors import UserError
from jaxsym.nn.attention import IGNORED
from jaxsym.nn.decoding import BeamWidth, decode, slots_for
from jaxsym.studies.pointers.experiment import Pointing
from jaxsym.studies.pointers.frames import FramePointer, Frames
from jaxsym.studies.pointers.instances import Batch
from jaxsym.studies.pointers.walks import NOTHING, Sight, Walk
from jaxsym.training.experiment import Loss

# The token of a choice is this much more than its index, which leaves room for END and NOTHING.
_SHIFT = 2


class FramePointing(Pointing):
  """`starts` is how many walks a tour gets, every other one in a mirror. The shortest wins."""

  model: Frames = Frames()
  starts: BeamWidth = 1

  def check(self) -> None:
    super().check()
    if self.starts > 1 and not self.task.walk.restarts:
      raise UserError("Only tours take several starts.")

  def build_model(self, rngs: nnx.Rngs, **products: Any) -> FramePointer:
    return FramePointer(self.model, rngs)

  def rate_scale(self, weight_name: str) -> float:
    # Where there is one exact answer, the logits must grow by orders of magnitude.
    return 10.0 if weight_name == "sharpness" and not self.task.walk.restarts else 1.0

  def varied(self, probe: str) -> Self:
    return super().varied(probe).replace(starts=1)

  def draw(self, model: Any, carry: PyTree, fed: PyTree, key: PRNGKeyArray) -> PyTree:
    points, keys = fed.points, jax.random.split(key, len(fed.sizes))
    if self.task.walk.restarts:
      points = _mirrored(points, jax.random.bernoulli(jax.random.fold_in(key, 1), shape=keys.shape))
    return points, *jax.vmap(self.task.walk.lesson)(points, fed.sizes, fed.tokens, keys)

  def compute_loss(self, model: FramePointer, batch: PyTree, key: PRNGKeyArray) -> Loss:
    points, sight, wanted = batch
    logits = self._choices(model, points, sight).clip(IGNORED)
    chosen = jnp.take_along_axis(logits, wanted[:, None] - NOTHING, axis=1)[:, 0]
    seen = chosen > IGNORED  # The right point may lie out of view.
    losses = jnp.where(seen, jax.nn.logsumexp(logits, axis=1) - chosen, 0)
    return Loss(losses.sum(), seen.sum(dtype=float))

  def _choices(self, model: FramePointer, points: Array, sight: Sight) -> Array:
    """Returns the logit of `NOTHING`, and then of each point."""
    passing = 0 if self.task.walk.may_pass else -jnp.inf
    return jnp.pad(model(points, sight), ((0, 0), (1, 0)), constant_values=passing)

  def point(self, model: FramePointer, batch: Batch, count: Array) -> Array:
    kind, (problems, width, _) = self.task.walk, batch.points.shape

    def step(points: Array, walks: Walk, previous: Array, positions: Array) -> PyTree:
      points = points.repeat(self.beam, axis=0)
      walks = jax.vmap(_advanced)(walks, previous)
      done = jax.vmap(kind.done)(walks)[:, None]
      logits = self._choices(model, points, jax.vmap(kind.sight)(walks, points))
      return jnp.hstack([jnp.where(done, 0, -jnp.inf), jnp.where(done, -jnp.inf, logits)]), walks

    points, sizes = (each.repeat(self.starts, axis=0) for each in batch[:2])
    turns = jnp.tile(jnp.arange(self.starts), problems)
    real = jnp.arange(width)[None] < sizes[:, None]
    found = decode(
      step,
      _mirrored(points, turns % 2 == 1),
      jax.vmap(kind.start)(real, turns * sizes // self.starts),
      max_length=kind.most_steps(width) + 1,
      width=self.beam,
      keep=self.beam if kind.restarts else 1,
      count=count * self.starts,
      slots=slots_for(self.beam),
      report=kind.answer,
    )
    answers = found.reports.reshape(problems, -1, found.reports.shape[-1])
    if not kind.restarts:
      return answers[:, 0]
    lengths = jax.vmap(_tour_lengths)(batch.points, answers)
    best = jnp.where(found.ended.reshape(problems, -1), lengths, jnp.inf).argmin(axis=1)
    return answers[jnp.arange(problems), best]


def _advanced(walk: Walk, token: Int[Array, ""]) -> Walk:
  return jax.tree.map(
    functools.partial(jnp.where, token == END), walk, walk.advance(token - _SHIFT)
  )


def _mirrored(points: Float[Array, "batch point 2"], which: Array) -> Float[Array, "batch point 2"]:
  return jnp.where(which[:, None, None], points[..., ::-1], points)


def _tour_lengths(
  points: Float[Array, "point 2"], tours: Int[Array, "tour place"]
) -> Float[Array, " tour"]:
  closed = points[jnp.where(tours == NOTHING, tours[:, :1], tours)]
  return jnp.linalg.norm(jnp.diff(closed, axis=1), axis=-1).sum(axis=1)
