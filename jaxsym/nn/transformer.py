"""The Transformer encoder-decoder: normalised before each block, with sinusoidal positions."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from flax import nnx
from jaxtyping import Array, Bool, Float, Int, PyTree

from jaxsym.encoding.sequences import END, Sequences
from jaxsym.nn import noise
from jaxsym.nn.attention import IGNORED
from jaxsym.nn.cells import embedding, linear
from jaxsym.nn.cutting import cut_loss
from jaxsym.nn.noise import Seeds
from jaxsym.nn.seq2seq import EncoderDecoder, Taught, real_positions

Vectors = Float[Array, "batch position width"]


class KeysAndValues(NamedTuple):
  keys: Float[Array, "batch head position depth"]
  values: Float[Array, "batch head position depth"]


class MultiHeadAttention(nnx.Module):
  def __init__(self, width: int, heads: int, rngs: nnx.Rngs) -> None:
    self.heads = heads
    self.query, self.output = linear(width, width, rngs), linear(width, width, rngs)
    self.key_and_value = linear(width, 2 * width, rngs)

  def memorise(self, vectors: Vectors) -> KeysAndValues:
    return KeysAndValues(*map(self._by_head, jnp.split(self.key_and_value(vectors), 2, axis=-1)))

  def __call__(
    self,
    vectors: Vectors,
    memory: KeysAndValues,
    visible: Bool[Array, "#batch #query key"],
    bias: Float[Array, "batch head query key"] | float = 0,
  ) -> tuple[Vectors, Float[Array, "batch query key"]]:
    """Also returns the heads' mean weights. Several rows side by side may share one memory."""
    queries = self._by_head(self.query(vectors).reshape(len(memory.keys), -1, vectors.shape[-1]))
    scores = queries @ memory.keys.swapaxes(2, 3) * queries.shape[-1] ** -0.5 + bias
    weights = jax.nn.softmax(jnp.where(visible[:, None], scores, IGNORED))
    mixed = (weights @ memory.values).swapaxes(1, 2).reshape(vectors.shape)
    return self.output(mixed), weights.mean(axis=1)

  def _by_head(self, vectors: Vectors) -> Float[Array, "batch head position depth"]:
    return vectors.reshape(*vectors.shape[:2], self.heads, -1).swapaxes(1, 2)


class Block(nnx.Module):
  """Self-attention; attention to the source, if `crosses`; and a feed-forward layer."""

  def __init__(
    self, width: int, heads: int, hidden: int, dropout: float, crosses: bool, rngs: nnx.Rngs
  ) -> None:
    self.dropout = dropout
    self.own = MultiHeadAttention(width, heads, rngs)
    self.cross = MultiHeadAttention(width, heads, rngs) if crosses else None
    self.up, self.down = linear(width, hidden, rngs), linear(hidden, width, rngs)
    self.norms = nnx.List([nnx.LayerNorm(width, rngs=rngs) for _ in range(2 + crosses)])

  def __call__(
    self,
    vectors: Vectors,
    visible: Bool[Array, "#batch #query key"],
    source: tuple[KeysAndValues, Bool[Array, "batch 1 source"]] | None = None,
    seeds: Seeds = None,
    remember: Callable[[KeysAndValues], KeysAndValues] = lambda new: new,
    bias: Float[Array, "batch head query key"] | float = 0,
  ) -> tuple[Vectors, KeysAndValues, Float[Array, "batch query key"]]:
    """Also returns its own memory, which `remember` may extend, and its last attention weights."""

    def added(change: Vectors, label: int) -> Vectors:
      return vectors + noise.dropout(change, self.dropout, noise.branch(seeds, label))

    normal = self.norms[0](vectors)
    memory = remember(self.own.memorise(normal))
    change, weights = self.own(normal, memory, visible, bias)
    vectors = added(change, 0)
    if self.cross is not None and source is not None:
      change, weights = self.cross(self.norms[1](vectors), *source)
      vectors = added(change, 1)
    return added(self.down(jax.nn.relu(self.up(self.norms[-1](vectors)))), 2), memory, weights


class TransformerEncoderDecoder(EncoderDecoder):
  """Its decoding state is a cache of each block's keys and values.

  `sources` is the number of source tokens or, where each is a vector, the layer that reads it.
  """

  def __init__(
    self,
    sources: int | nnx.Linear,
    targets: int,
    *,
    width: int,
    layers: int,
    heads: int,
    hidden: int,
    dropout: float,
    rngs: nnx.Rngs,
  ) -> None:
    self.source_embedding = embedding(sources, width, rngs) if isinstance(sources, int) else sources
    self.target_embedding = embedding(targets, width, rngs)
    block = functools.partial(Block, width, heads, hidden, dropout, rngs=rngs)
    self.encoder = nnx.List([block(crosses=False) for _ in range(layers)])
    self.decoder = nnx.List([block(crosses=True) for _ in range(layers)])
    self.encoder_norm, self.decoder_norm = (nnx.LayerNorm(width, rngs=rngs) for _ in range(2))
    self.output = linear(width, targets, rngs)

  def summarise(self, source: Sequences) -> Float[Array, "batch width"]:
    return self._read(source).mean(axis=1, where=real_positions(source)[..., None])

  def encode(self, source: Sequences, max_length: int) -> tuple[PyTree, PyTree]:
    context = self._context(source)
    batch, heads, _, depth = context[0][0].keys.shape
    empty = jnp.zeros((batch, heads, max_length, depth))
    return context, [KeysAndValues(empty, empty)] * len(self.decoder)

  def step(
    self,
    context: PyTree,
    state: PyTree,
    previous: Int[Array, " row"],
    positions: Int[Array, " row"],
  ) -> tuple[Float[Array, "row token"], PyTree]:
    def remember(cache: KeysAndValues, new: KeysAndValues) -> KeysAndValues:
      rows = jnp.arange(len(previous))
      return jax.tree.map(lambda old, one: old.at[rows, :, positions].set(one[:, :, 0]), cache, new)

    vectors = _placed(self.target_embedding(previous[:, None]), positions[:, None])
    visible = jnp.arange(state[0].keys.shape[2])[None, None] <= positions[:, None, None]
    caches = []
    for block, source, cache in zip(self.decoder, context, state, strict=True):
      vectors, cache, _ = block(vectors, visible, source, None, functools.partial(remember, cache))
      caches.append(cache)
    return self.output(self.decoder_norm(vectors[:, 0])), caches

  def teach(self, source: Sequences, target: Sequences, seeds: Seeds = None) -> Taught:
    length = target.tokens.shape[1]
    previous = jnp.pad(target.tokens[:, :-1], ((0, 0), (1, 0)), constant_values=END)
    vectors = _placed(self.target_embedding(previous), jnp.arange(length)[None])
    causal = jnp.tri(length, dtype=bool)[None]
    context = self._context(source, noise.branch(seeds, 0))
    for number, (block, memory) in enumerate(zip(self.decoder, context, strict=True), start=1):
      vectors, _, weights = block(vectors, causal, memory, noise.branch(seeds, number))
    logits = self.output(self.decoder_norm(vectors))
    losses = optax.softmax_cross_entropy_with_integer_labels(logits, jnp.asarray(target.tokens))
    return Taught(jnp.where(real_positions(target), losses, 0), weights)

  def loss(self, source: Sequences, target: Sequences, seeds: Seeds = None) -> Float[Array, ""]:
    return cut_loss(self, source, target, seeds)

  def _read(self, source: Sequences, seeds: Seeds = None) -> Vectors:
    vectors = _placed(
      self.source_embedding(source.tokens), jnp.arange(source.tokens.shape[1])[None]
    )
    for number, block in enumerate(self.encoder):
      vectors = block(vectors, real_positions(source)[:, None], None, noise.branch(seeds, number))[
        0
      ]
    return self.encoder_norm(vectors)

  def _context(self, source: Sequences, seeds: Seeds = None) -> PyTree:
    vectors, visible = self._read(source, seeds), real_positions(source)[:, None]
    return [(block.cross.memorise(vectors), visible) for block in self.decoder if block.cross]


def _placed(vectors: Vectors, positions: Int[Array, "#batch position"]) -> Vectors:
  half = vectors.shape[-1] // 2
  angles = positions[..., None] * (10_000 ** (-jnp.arange(half) / half))[None, None]
  return vectors + jnp.concatenate([jnp.sin(angles), jnp.cos(angles)], axis=-1)
