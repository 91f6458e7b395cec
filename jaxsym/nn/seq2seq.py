"""What every encoder-decoder offers, and the recurrent one."""

import abc
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from flax import nnx
from jaxtyping import Array, Bool, Float, Int, PyTree

from jaxsym.encoding.sequences import END, Sequences
from jaxsym.nn import noise
from jaxsym.nn.attention import Attention, AttentionKind, Memory
from jaxsym.nn.cells import CellKind, CellState, Stack, embedding, joined, linear
from jaxsym.nn.noise import Seeds
from jaxsym.nn.unrolling import unroll


class Taught(NamedTuple):
  """A pass over known targets.

  Attributes:
    losses: The negative log-probability of each target token; zero in padding.
    weights: The attention that each paid to the source, if the model has any.
  """

  losses: Float[Array, "batch target"]
  weights: Float[Array, "batch target source"] | None


class EncoderDecoder(nnx.Module):
  """`encode` and `step` are what `decoding.decode` needs."""

  @abc.abstractmethod
  def encode(self, source: Sequences, max_length: int) -> tuple[PyTree, PyTree]:
    """Returns the context and the first state, for up to `max_length` steps."""

  @abc.abstractmethod
  def step(
    self,
    context: PyTree,
    state: PyTree,
    previous: Int[Array, " row"],
    positions: Int[Array, " row"],
  ) -> tuple[Float[Array, "row token"], PyTree]:
    """Returns the logits of the next token, and the next state."""

  @abc.abstractmethod
  def teach(self, source: Sequences, target: Sequences, seeds: Seeds = None) -> Taught:
    """Scores the targets: with `seeds` as in training, and without them exactly."""

  @abc.abstractmethod
  def summarise(self, source: Sequences) -> Float[Array, "batch width"]:
    """Returns one vector of the encoder's for each source."""

  def loss(self, source: Sequences, target: Sequences, seeds: Seeds = None) -> Float[Array, ""]:
    """Returns what training minimises, summed over the batch."""
    return self.teach(source, target, seeds).losses.sum()


def real_positions(sequences: Sequences) -> Bool[Array, "batch position"]:
  return jnp.arange(sequences.tokens.shape[1])[None] < sequences.lengths[:, None]


class DecoderState(NamedTuple):
  """The cells' states and, with attention, the last context."""

  cells: list[CellState]
  context: Float[Array, "row width"] | None


class RecurrentDecoder(nnx.Module):
  """A stack whose context, if it attends, joins both this step's output and the next's input."""

  def __init__(
    self,
    inputs: int,
    outputs: int,
    *,
    cell: CellKind,
    width: int,
    layers: int,
    attention: AttentionKind | None,
    dropout: float,
    rngs: nnx.Rngs,
  ) -> None:
    context = width if attention else 0
    self.stack = Stack(cell, inputs + context, width, layers, dropout, rngs)
    self.attention = Attention(attention, width, width, rngs) if attention else None
    self.output = linear(width + context, outputs, rngs)

  def start(
    self,
    cells: list[CellState],
    encoded: Float[Array, "batch position width"],
    real: Bool[Array, "batch position"],
  ) -> tuple[Memory | None, DecoderState]:
    if self.attention is None:
      return None, DecoderState(cells, None)
    memory = self.attention.memorise(encoded, encoded, real)
    return memory, DecoderState(cells, self.attention(memory, cells[-1][0])[0])

  def __call__(
    self,
    memory: Memory | None,
    state: DecoderState,
    inputs: Float[Array, "row inputs"],
    seeds: Seeds = None,
  ) -> tuple[Float[Array, "row outputs"], DecoderState, Float[Array, "row position"] | None]:
    """Returns the logits, the next state and the attention weights."""
    inputs = noise.dropout(inputs, self.stack.dropout, seeds)
    if self.attention is None or memory is None or state.context is None:
      cells, top = self.stack(state.cells, inputs, seeds)
      return self.output(top), DecoderState(cells, None), None
    cells, top = self.stack(state.cells, jnp.hstack([inputs, state.context]), seeds)
    context, weights = self.attention(memory, top)
    return self.output(jnp.hstack([top, context])), DecoderState(cells, context), weights


class RecurrentEncoderDecoder(EncoderDecoder):
  """Two stacks of one shape. The decoder starts from the encoder's last states.

  In training, a share `teacher_forcing` of the sequences read their true previous tokens, and the
  others read the model's own greedy choices.
  """

  def __init__(
    self,
    sources: int,
    targets: int,
    *,
    cell: CellKind,
    width: int,
    layers: int,
    attention: AttentionKind | None,
    dropout: float,
    teacher_forcing: float,
    rngs: nnx.Rngs,
  ) -> None:
    self.teacher_forcing = teacher_forcing
    self.source_embedding = embedding(sources, width, rngs)
    self.target_embedding = embedding(targets, width, rngs)
    self.encoder = Stack(cell, width, width, layers, dropout, rngs)
    self.decoder = RecurrentDecoder(
      width,
      targets,
      cell=cell,
      width=width,
      layers=layers,
      attention=attention,
      dropout=dropout,
      rngs=rngs,
    )

  def summarise(self, source: Sequences) -> Float[Array, "batch width"]:
    return self.encode(source)[1].cells[-1][0]

  def encode(
    self, source: Sequences, max_length: int = 0, seeds: Seeds = None
  ) -> tuple[Memory | None, DecoderState]:
    cells, encoded = self.encoder.read(self.source_embedding, *source, seeds)
    return self.decoder.start(cells, encoded, real_positions(source))

  def step(
    self,
    context: PyTree,
    state: PyTree,
    previous: Int[Array, " row"],
    positions: Int[Array, " row"],
  ) -> tuple[Float[Array, "row token"], PyTree]:
    return self.decoder(context, state, self.target_embedding(previous))[:2]

  def teach(self, source: Sequences, target: Sequences, seeds: Seeds = None) -> Taught:
    memory, state = self.encode(source, seeds=noise.branch(seeds, 0))
    coins = noise.branch(seeds, 1) if self.teacher_forcing < 1 else None
    forced = None if coins is None else noise.uniform(coins) < self.teacher_forcing
    target = jax.tree.map(jnp.asarray, target)
    constants = self.target_embedding, self.decoder, memory, target, forced, noise.branch(seeds, 2)
    start = (state, jnp.full_like(target.lengths, END))
    _, (losses, weights) = unroll(
      _taught_step, joined(constants), start, target.lengths.max(), target.tokens.shape[1]
    )
    return Taught(losses.T, None if weights is None else weights.swapaxes(0, 1))


def _taught_step(constants: PyTree, loop: PyTree, position: Int[Array, ""]) -> PyTree:
  embed, decoder, memory, target, forced, seeds = constants
  state, previous = loop
  logits, state, weights = decoder(memory, state, embed(previous), noise.branch(seeds, position))
  wanted = target.tokens[:, position]
  losses = optax.softmax_cross_entropy_with_integer_labels(logits, wanted)
  following = wanted if forced is None else jnp.where(forced, wanted, logits.argmax(axis=-1))
  return (state, following), (jnp.where(position < target.lengths, losses, 0), weights)
