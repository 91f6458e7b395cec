"""The paper's experiment: a network writes the whole answer as one sequence of indices."""

from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, PRNGKeyArray, PyTree

from jaxsym.encoding.sequences import END
from jaxsym.nn.attention import IGNORED
from jaxsym.nn.decoding import decode, slots_for
from jaxsym.studies.pointers.experiment import Pointing
from jaxsym.studies.pointers.instances import Batch
from jaxsym.studies.pointers.recurrent import Lstms, SequenceNetwork
from jaxsym.studies.pointers.task import Written
from jaxsym.training import devices
from jaxsym.training.draws import step_randoms
from jaxsym.training.experiment import Loss

# The values that attention works on in one step, if they are to stay in the cache.
_CPU_VALUES = 2**19


class SequencePointing(Pointing):
  """`constrained` masks whatever would make an answer malformed. Padding is always masked."""

  model: Lstms = Lstms()
  constrained: bool = False

  def build_model(self, rngs: nnx.Rngs, **products: Any) -> SequenceNetwork:
    return SequenceNetwork(self.model, self.task.largest, rngs)

  def limit(self) -> int:
    return super().limit() if self.model.output == "pointer" else self.task.largest

  def probe_names(self) -> tuple[str, ...]:
    return *super().probe_names(), "constrained", "unconstrained"

  def varied(self, probe: str) -> Self:
    if probe.endswith("constrained"):
      return self.replace(constrained=probe == "constrained")
    return super().varied(probe)

  def feed(self, data: Batch, model: Any, carry: PyTree, steps: range) -> PyTree:
    fed = super().feed(data, model, carry, steps)
    randoms = step_randoms(self.seed, steps, stream=1)
    batches = [
      self._disguised(Batch(*one), random) for *one, random in zip(*fed, randoms, strict=True)
    ]
    return jax.tree.map(lambda *leaves: np.stack(leaves), *batches)

  def _disguised(self, batch: Any, random: np.random.Generator) -> Batch:
    """Shuffles the points and applies a symmetry of the square, which multiplies the pool."""
    count, width, _ = batch.points.shape
    real = np.arange(width) < batch.sizes[:, None]
    order = np.argsort(random.random((count, width)) + ~real, axis=1)
    points = np.take_along_axis(batch.points, order[..., None], axis=1)
    coins = random.random((count, 1, 3)) < 0.5
    points = np.where(coins[..., :2], 1 - points, points)
    points = np.where(coins[..., 2:], points[..., ::-1], points)
    renamed = np.pad(np.argsort(order, axis=1) + 1, ((0, 0), (1, 0))).astype(np.int32)
    moved = batch._replace(points=points, tokens=np.take_along_axis(renamed, batch.tokens, axis=1))
    return moved._replace(tokens=self.task.targets(moved, random))

  def examples_per_pass(self, batch: PyTree) -> int:
    fitting = max(16, _CPU_VALUES // (batch.points.shape[1] * self.model.width))
    return fitting if devices.on_cpu() else super().examples_per_pass(batch)

  def compute_loss(self, model: SequenceNetwork, batch: PyTree, key: PRNGKeyArray) -> Loss:
    return Loss(model.loss(batch), jnp.float32(len(batch.sizes)))

  def point(self, model: SequenceNetwork, batch: Batch, count: Array) -> Array:
    def step(context: PyTree, state: PyTree, previous: Array, positions: Array) -> PyTree:
      inner, used, first, sizes = state
      logits, inner = model.step(context, inner, previous)
      used |= jnp.arange(used.shape[1])[None] == previous[:, None]
      first = jnp.where(positions == 1, previous, first)
      allowed = logits > IGNORED
      if self.constrained:
        allowed &= jax.vmap(self.task.allowed)(Written(used, first, previous, positions), sizes)
      return jnp.where(allowed, logits, -jnp.inf), (inner, used, first, sizes)

    (context, inner), (problems, width, _) = model.encode(batch), batch.points.shape
    state = (inner, jnp.zeros((problems, width + 1), bool), jnp.full(problems, END), batch.sizes)
    options: Any = {"width": self.beam, "keep": 1, "count": count, "slots": slots_for(self.beam)}
    found = decode(step, context, state, max_length=self.task.room(width), **options)
    return jnp.where(found.ended, found.tokens[:, 0], END) - 1
