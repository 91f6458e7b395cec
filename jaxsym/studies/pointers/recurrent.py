"""The paper's three networks, which read the points with one LSTM and answer with another."""

from typing import Literal

import jax.numpy as jnp
import optax
from flax import nnx
from jaxtyping import Array, Float, Int, PyTree

from jaxsym.encoding.sequences import END
from jaxsym.nn.attention import IGNORED, Attention, Memory
from jaxsym.nn.cells import CellState, Stack, joined, linear
from jaxsym.nn.seq2seq import DecoderState, RecurrentDecoder
from jaxsym.nn.unrolling import unroll
from jaxsym.studies.pointers.instances import Batch
from jaxsym.training.config import Config, Count


class Lstms(Config):
  """The settings of a `SequenceNetwork`.

  Attributes:
    output: `pointer` is the Ptr-Net. The others have an output for each place, up to the largest
      size in training; `attention` attends to the points as well.
    embedding: The width of a linear layer between each point and the LSTMs.
  """

  output: Literal["pointer", "attention", "plain"] = "pointer"
  width: Count = 256
  embedding: Count = 16


class PointerDecoder(nnx.Module):
  """Its attention scores are its logits. It has the methods of a `RecurrentDecoder`."""

  def __init__(self, inputs: int, width: int, rngs: nnx.Rngs) -> None:
    self.stack = Stack("lstm", inputs, width, 1, 0, rngs)
    self.attention = Attention("additive", width, width, rngs)

  def start(
    self, cells: list[CellState], encoded: Array, real: Array
  ) -> tuple[Memory, DecoderState]:
    return self.attention.memorise(encoded, encoded[..., :0], real), DecoderState(cells, None)

  def __call__(self, memory: Memory, state: DecoderState, inputs: Array) -> PyTree:
    cells, top = self.stack(state.cells, inputs)
    return self.attention.scores(memory, top), DecoderState(cells, None), None


class SequenceNetwork(nnx.Module):
  """Token 0, `END`, is an extra item before the points, which also starts the decoder."""

  def __init__(self, settings: Lstms, largest: int, rngs: nnx.Rngs) -> None:
    width, inputs = settings.width, settings.embedding
    self.embed = linear(3, inputs, rngs)
    self.encoder = Stack("lstm", inputs, width, 1, 0, rngs)
    self.decoder: PyTree = (
      PointerDecoder(inputs, width, rngs)
      if settings.output == "pointer"
      else RecurrentDecoder(
        inputs,
        largest + 1,
        cell="lstm",
        width=width,
        layers=1,
        attention="additive" if settings.output == "attention" else None,
        dropout=0,
        rngs=rngs,
      )
    )

  def encode(self, batch: Batch) -> tuple[PyTree, DecoderState]:
    """Returns the context and first state for `step`."""
    centred = jnp.pad(12**0.5 * (batch.points - 0.5), ((0, 0), (1, 0), (0, 1)))
    items = centred.at[:, END, 2].set(2)
    real = jnp.arange(items.shape[1])[None] <= batch.sizes[:, None]
    cells, encoded = self.encoder.read(self.embed, items, batch.sizes + 1)
    memory, state = self.decoder.start(cells, encoded, real)
    return (memory, items, real), state

  def step(
    self, context: PyTree, state: DecoderState, previous: Int[Array, " row"]
  ) -> tuple[Float[Array, "row token"], DecoderState]:
    """Returns logits, in which padding is `IGNORED`, and the next state."""
    return _step(self.embed, self.decoder, context, state, previous)

  def loss(self, batch: Batch) -> Float[Array, ""]:
    """Returns the summed negative log-probability of the targets in `batch.tokens`."""
    assert batch.tokens is not None

    def step(constants: PyTree, state: DecoderState, position: Array) -> PyTree:
      *parts, tokens, lengths = constants
      # At position 0 this is the last column, which is END.
      logits, state = _step(*parts, state, tokens[:, position - 1])  # type: ignore[call-arg]
      losses = optax.softmax_cross_entropy_with_integer_labels(logits, tokens[:, position])
      return state, jnp.where(position < lengths, losses, 0)

    (context, state), lengths = self.encode(batch), (batch.tokens != END).sum(axis=1) + 1
    constants = (self.embed, joined(self.decoder), context, jnp.asarray(batch.tokens), lengths)
    return unroll(step, constants, state, lengths.max(), batch.tokens.shape[1])[1].sum()


def _step(
  embed: PyTree, decoder: PyTree, context: PyTree, state: PyTree, previous: Array
) -> PyTree:
  memory, items, real = context
  problems = jnp.arange(len(previous)) // (len(previous) // len(items))
  logits, state, _ = decoder(memory, state, embed(items[problems, previous]))
  fitted = jnp.pad(logits, ((0, 0), (0, real.shape[1])), constant_values=IGNORED)
  return jnp.where(real[problems], fitted[:, : real.shape[1]], IGNORED), state
