"""A recurrent encoder-decoder that can read trees, write trees, and point into its input."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jax.tree_util import Partial
from jaxtyping import Array, Float, Int, PyTree

from jaxsym.encoding.sequences import END, Sequences
from jaxsym.encoding.trees import Forest
from jaxsym.nn import noise
from jaxsym.nn.attention import IGNORED, Memory, products
from jaxsym.nn.cells import Stack, embedding, joined, linear
from jaxsym.nn.cutting import cut_loss
from jaxsym.nn.noise import Seeds
from jaxsym.nn.seq2seq import DecoderState, EncoderDecoder, RecurrentDecoder, Taught, real_positions
from jaxsym.nn.tree_decoder import Ancestors, Descent
from jaxsym.nn.tree_lstm import TreeLstm
from jaxsym.nn.unrolling import unroll

_LEAST_CHANCE = 1e-30


class _Context(NamedTuple):
  """`tokens` is a layer from weights on the source's positions to weights on the vocabulary."""

  memory: Memory | None
  tokens: Partial | None


class _State(NamedTuple):
  decoder: DecoderState
  ancestors: Ancestors | None


class _Writer(nnx.Module):
  """One step of decoding, from the last token to the next one's log-probabilities."""

  def __init__(
    self,
    tokens: int,
    width: int,
    decoder: RecurrentDecoder,
    descent: Descent | None,
    rngs: nnx.Rngs,
  ) -> None:
    self.embedding, self.decoder, self.descent = embedding(tokens, width, rngs), decoder, descent

  def __call__(
    self, context: _Context, state: _State, previous: Int[Array, " row"], seeds: Seeds = None
  ) -> tuple[Float[Array, "row token"], _State, Float[Array, "row position"]]:
    inputs, (resumed, ancestors), allowed = self.embedding(previous), state, None
    if self.descent is not None and ancestors is not None:
      ancestors, resumed, place, allowed = self.descent(ancestors, resumed, previous)
      inputs += place
    logits, resumed, weights = self.decoder(context.memory, resumed, inputs, seeds)
    assert weights is not None
    if context.tokens is not None:
      # The last output is the choice between the vocabulary and the attended token.
      pointing = jax.nn.sigmoid(logits[:, -1:])
      chances = (1 - pointing) * jax.nn.softmax(logits[:, :-1]) + pointing * context.tokens(weights)
      logits = jnp.log(chances + _LEAST_CHANCE)
    logits = logits if allowed is None else jnp.where(allowed, logits, IGNORED)
    return jax.nn.log_softmax(logits), _State(resumed, ancestors), weights


class TreeEncoderDecoder(EncoderDecoder):
  """Sources and targets share one vocabulary.

  Args:
    arities: That of each token, for a side that is a tree in prefix order.
    tree_width: That of a Tree-LSTM that reads the source first; 0 for none.
    encoder_layers: LSTM layers that then read it in order; 0 for none.
    depth: With a number, the decoder works top-down, as `Descent` says.
    pointer: Whether the decoder may also copy the token that it attends to.
  """

  def __init__(
    self,
    arities: Sequence[int],
    *,
    width: int,
    embedding_width: int,
    tree_width: int,
    encoder_layers: int,
    decoder_layers: int,
    depth: int | None,
    pointer: bool,
    dropout: float,
    rngs: nnx.Rngs,
  ) -> None:
    self.arities, self.pointer, tokens = tuple(arities), pointer, len(arities)
    self.tree = TreeLstm(tokens, max(1, *arities), tree_width, rngs) if tree_width else None
    self.embedding = embedding(tokens, tree_width or embedding_width, rngs)
    inputs = tree_width or embedding_width
    self.encoder = (
      Stack("lstm", inputs, width, encoder_layers, dropout, rngs) if encoder_layers else None
    )
    self.widen = None if encoder_layers else linear(inputs, width, rngs)
    self.bridge = linear(inputs * bool(tree_width) + width, 2 * decoder_layers * width, rngs)
    decoder = RecurrentDecoder(
      embedding_width,
      tokens + pointer,
      cell="lstm",
      width=width,
      layers=decoder_layers,
      attention="multiplicative",
      dropout=dropout,
      rngs=rngs,
    )
    descent = Descent(arities, depth, embedding_width, rngs) if depth else None
    self.writer = _Writer(tokens, embedding_width, decoder, descent, rngs)

  def summarise(self, source: Sequences) -> Float[Array, "batch width"]:
    return self._read(source)[1]

  def encode(
    self, source: Sequences, max_length: int = 0, seeds: Seeds = None
  ) -> tuple[_Context, _State]:
    encoded, summary = self._read(source, seeds)
    parts = jnp.split(self.bridge(summary), self.bridge.out_features // encoded.shape[-1], axis=1)
    cells = [
      (jnp.tanh(hidden), memory) for hidden, memory in zip(parts[::2], parts[1::2], strict=True)
    ]
    memory, state = self.writer.decoder.start(cells, encoded, real_positions(source))  # type: ignore[arg-type]
    tokens = Partial(products, jax.nn.one_hot(source.tokens, len(self.arities)))
    ancestors = None if self.writer.descent is None else self.writer.descent.start(state)
    return _Context(memory, tokens if self.pointer else None), _State(state, ancestors)

  def step(
    self,
    context: PyTree,
    state: PyTree,
    previous: Int[Array, " row"],
    positions: Int[Array, " row"],
  ) -> tuple[Float[Array, "row token"], PyTree]:
    logits, state, _ = self.writer(context, state, previous)
    return jnp.where(logits < IGNORED / 2, -jnp.inf, logits), state

  def teach(self, source: Sequences, target: Sequences, seeds: Seeds = None) -> Taught:
    def step(constants: PyTree, state: _State, position: Int[Array, ""]) -> PyTree:
      writer, context, target, seeds = constants
      previous = jnp.where(position > 0, target.tokens[:, position - 1], END)
      logits, state, weights = writer(context, state, previous, noise.branch(seeds, position))
      gains = jnp.take_along_axis(logits, target.tokens[:, position, None], axis=1)[:, 0]
      return state, (jnp.where(position < target.lengths, -gains, 0), weights)

    context, state = self.encode(source, seeds=noise.branch(seeds, 0))
    constants = (
      joined(self.writer),
      context,
      jax.tree.map(jnp.asarray, target),
      noise.branch(seeds, 1),
    )
    _, (losses, weights) = unroll(
      step, constants, state, target.lengths.max(), target.tokens.shape[1]
    )
    return Taught(losses.T, weights.swapaxes(0, 1))

  def loss(self, source: Sequences, target: Sequences, seeds: Seeds = None) -> Float[Array, ""]:
    return cut_loss(self, source, target, seeds)

  def _read(
    self, source: Sequences, seeds: Seeds = None
  ) -> tuple[Float[Array, "batch position width"], Float[Array, "batch summary"]]:
    vectors, roots = self.embedding(source.tokens), []
    if self.tree is not None:
      subtrees = self.tree(Forest.of(source.tokens, self.arities))
      vectors, roots = 0.3 * vectors + subtrees, [subtrees[:, 0]]
    if self.encoder is None:
      assert self.widen is not None
      encoded = self.widen(vectors)
      return encoded, jnp.hstack([*roots, encoded[:, 0]])
    cells, encoded = self.encoder.read(None, vectors, source.lengths, seeds)
    return encoded, jnp.hstack([*roots, cells[-1][0]])
