"""Separate meaning and role embeddings, after Li et al. (2019).

Roles alone decide where to attend, and the attended meanings alone decide what to say. Noise and a
penalty on size leave each vector little room, so words that act alike come to share one role.
"""

import jax
import jax.numpy as jnp
import optax
from flax import nnx
from jaxtyping import Array, Float, Int, PyTree

from jaxsym.encoding.sequences import Sequences
from jaxsym.nn import noise
from jaxsym.nn.attention import Attention, Memory
from jaxsym.nn.cells import Stack, embedding, linear
from jaxsym.nn.noise import Seeds
from jaxsym.nn.seq2seq import DecoderState, EncoderDecoder, Taught, real_positions
from jaxsym.nn.unrolling import unroll


class RoleDecoder(nnx.Module):
  """It never reads its own outputs."""

  def __init__(self, meaning: int, width: int, targets: int, rngs: nnx.Rngs) -> None:
    self.width = width
    self.stack = Stack("lstm", width, width, 1, 0, rngs)
    self.attention = Attention("multiplicative", width, width, rngs)
    self.output = linear(meaning, targets, rngs)

  def __call__(
    self, memory: Memory, state: DecoderState
  ) -> tuple[Float[Array, "row token"], DecoderState, Float[Array, "row position"]]:
    assert state.context is not None
    cells, top = self.stack(state.cells, state.context)
    mixed, weights = self.attention(memory, top)
    return self.output(mixed[:, self.width :]), DecoderState(cells, mixed[:, : self.width]), weights


class RoleNetwork(EncoderDecoder):
  def __init__(
    self,
    sources: int,
    targets: int,
    *,
    meaning: int,
    role: int,
    width: int,
    penalty: float,
    rngs: nnx.Rngs,
  ) -> None:
    self.penalty = penalty
    self.meanings = embedding(sources, meaning, rngs, deviation=0.1)
    self.roles = embedding(sources, role, rngs, deviation=0.1)
    self.forwards, self.backwards = (Stack("lstm", role, width, 1, 0, rngs) for _ in range(2))
    self.decoder = RoleDecoder(meaning, 2 * width, targets, rngs)

  def summarise(self, source: Sequences) -> Float[Array, "batch width"]:
    return self.encode(source)[1].cells[0][0]

  def encode(
    self, source: Sequences, max_length: int = 0, seeds: Seeds = None
  ) -> tuple[Memory, DecoderState]:
    meanings = _noisy(self.meanings(source.tokens), noise.branch(seeds, 0))
    roles = _noisy(self.roles(source.tokens), noise.branch(seeds, 1))
    mirror = jnp.maximum(source.lengths[:, None] - 1 - jnp.arange(roles.shape[1])[None], 0)

    def reverse(vectors: Array) -> Array:
      return jnp.take_along_axis(vectors, mirror[..., None], axis=1)

    last, ahead = self.forwards.read(None, roles, source.lengths)
    first, behind = self.backwards.read(None, reverse(roles), source.lengths)
    keys = jnp.concatenate([ahead, reverse(behind)], axis=-1)
    values = jnp.concatenate([keys, meanings], axis=-1)
    cells = jax.tree.map(lambda *halves: jnp.hstack(halves), last, first)
    memory = self.decoder.attention.memorise(keys, values, real_positions(source))
    return memory, DecoderState(cells, jnp.zeros_like(keys[:, 0]))

  def step(
    self,
    context: PyTree,
    state: PyTree,
    previous: Int[Array, " row"],
    positions: Int[Array, " row"],
  ) -> tuple[Float[Array, "row token"], PyTree]:
    return self.decoder(context, state)[:2]

  def teach(self, source: Sequences, target: Sequences, seeds: Seeds = None) -> Taught:
    def step(constants: PyTree, state: DecoderState, position: Array) -> PyTree:
      logits, state, weights = constants[0](constants[1], state)
      return state, (logits, weights)

    memory, state = self.encode(source, seeds=seeds)
    longest, capacity = target.lengths.max(), target.tokens.shape[1]
    _, outputs = unroll(step, (self.decoder, memory), state, longest, capacity)
    logits, weights = (each.swapaxes(0, 1) for each in outputs)
    losses = optax.softmax_cross_entropy_with_integer_labels(logits, jnp.asarray(target.tokens))
    return Taught(jnp.where(real_positions(target), losses, 0), weights)

  def loss(self, source: Sequences, target: Sequences, seeds: Seeds = None) -> Float[Array, ""]:
    meanings, roles = self.meanings(source.tokens), self.roles(source.tokens)
    sizes = jnp.square(meanings).mean(axis=-1) + jnp.square(roles).mean(axis=-1)
    penalty = self.penalty * jnp.sum(sizes, where=real_positions(source))
    return super().loss(source, target, seeds) + penalty


def _noisy(
  vectors: Float[Array, "batch position width"], seeds: Seeds
) -> Float[Array, "batch position width"]:
  return vectors if seeds is None else vectors + noise.normal(seeds, *vectors.shape[1:])
