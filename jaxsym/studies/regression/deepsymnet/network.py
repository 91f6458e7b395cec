"""The Transformer that reads a table of points and writes a label."""

from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float, Int, PyTree

from jaxsym.encoding.sequences import END, Sequences
from jaxsym.files.errors import UserError
from jaxsym.nn.cells import linear
from jaxsym.nn.decoding import Decoded, decode
from jaxsym.nn.noise import Seeds
from jaxsym.nn.transformer import TransformerEncoderDecoder
from jaxsym.studies.regression.deepsymnet import layers
from jaxsym.studies.regression.deepsymnet.encodings import Encoding, Layered
from jaxsym.training.config import Config, Count, DropoutRate

_SEPARATOR = layers.SEPARATOR + 1


class Transformer(Config):
  """The network's sizes and its inputs.

  Attributes:
    features: `raw` is the paper's: the four numbers of each point. `derived` adds their signs and
      logarithms, scales the target, and says how it departs from a few least-squares fits.
    stages: With 2, as in DSN2, one network writes the masks and another their operands.
  """

  width: Count = 96
  layers: Count = 3
  heads: Count = 4
  hidden: Count = 192
  dropout: DropoutRate = 0.0
  features: Literal["raw", "derived"] = "derived"
  stages: Literal[1, 2] = 1
  encoding: Encoding = Layered()

  def check(self) -> None:
    if self.width % (2 * self.heads):
      raise UserError("The width must be a multiple of twice the heads.")
    if self.stages == 2 and not isinstance(self.encoding, Layered):
      raise UserError("Only Layered labels can be written in two stages.")

  def inputs(
    self, x: Float[np.ndarray, "batch variable point"], y: Float[np.ndarray, "batch point"]
  ) -> Float[np.ndarray, "batch point feature"]:
    """Sorts the points by their first variable."""
    rows = np.concatenate([x, y[:, None]], axis=1).swapaxes(1, 2)
    rows = np.take_along_axis(rows, rows[..., :1].argsort(axis=1), axis=1)
    return (rows if self.features == "raw" else _derived(rows)).astype(np.float32)


def _derived(
  rows: Float[np.ndarray, "batch point column"],
) -> Float[np.ndarray, "batch point feature"]:
  x, y = rows[..., :-1], rows[..., -1:]

  def scaled(values: np.ndarray) -> np.ndarray:
    return values / (np.median(abs(values), axis=1, keepdims=True) + 1e-12)

  def fit(columns: np.ndarray, target: np.ndarray) -> list[np.ndarray]:
    """Returns the slopes, the residual's shape, and its size."""
    columns = np.concatenate([np.ones_like(y), columns], axis=2)
    products = columns.swapaxes(1, 2) @ columns + 1e-7 * np.eye(columns.shape[2])
    slopes = np.linalg.solve(products, columns.swapaxes(1, 2) @ target)
    left = target - columns @ slopes
    size = left.std(axis=1, keepdims=True) + 1e-4
    return [np.arcsinh(2 * slopes[:, 1:].swapaxes(1, 2)), left / size, np.log(size) / 3]

  centred = scaled(y - np.median(y, axis=1, keepdims=True))
  standard = (y - y.mean(axis=1, keepdims=True)) / (y.std(axis=1, keepdims=True) + 1e-12)
  logs, level = np.log(abs(x) + 1e-6), np.log(abs(scaled(y)) + 1e-9)
  pairs = x * np.roll(x, 1, axis=2)
  signs = np.sign(np.concatenate([x, pairs, x.prod(axis=2, keepdims=True), y * 0 + 1], axis=2))
  parts = [x, np.sign(x), logs / 2, pairs / 2, np.sign(y), level / 2, np.arcsinh(centred), standard]
  parts += [abs((signs * np.sign(y)).mean(axis=1, keepdims=True)), *fit(logs, level)]
  parts += fit(np.concatenate([x, x * x, pairs], axis=2), standard)
  return np.concatenate([np.broadcast_to(each, (*y.shape[:2], each.shape[2])) for each in parts], 2)


class DeepSymNet(nnx.Module):
  def __init__(self, settings: Transformer, rngs: nnx.Rngs) -> None:
    self.encoding = settings.encoding
    features = settings.inputs(np.ones((1, layers.VARIABLES, 1)), np.ones((1, 1))).shape[2]
    sizes: Any = {
      name: getattr(settings, name) for name in ("width", "layers", "heads", "hidden", "dropout")
    }

    def writer() -> TransformerEncoderDecoder:
      reader = linear(features, settings.width, rngs)
      return TransformerEncoderDecoder(reader, len(self.encoding.vocabulary), **sizes, rngs=rngs)

    self.whole = writer()
    self.masks = writer() if settings.stages == 2 else None

  def loss(
    self, inputs: Float[Array, "batch point feature"], labels: Sequences, seeds: Seeds = None
  ) -> Float[Array, ""]:
    """Sums over the tokens of the labels. One of length 0 counts for nothing."""
    total = self.whole.teach(_source(inputs), labels, seeds).losses.sum()
    if self.masks is None:
      return total
    lengths = jnp.minimum((labels.tokens == _SEPARATOR).argmax(axis=1) + 1, labels.lengths)
    masks = Sequences(labels.tokens[:, : layers.MAX_LAYERS + 1], lengths)
    return total + self.masks.teach(_source(inputs), masks, seeds).losses.sum()

  def propose(self, inputs: Float[Array, "batch point feature"], width: int) -> Decoded:
    """Returns `width` well-formed labels for each problem, the likeliest first."""
    if self.masks is None:
      return self._decode(self.whole, inputs, width)
    masks = self._decode(self.masks, inputs, width, masks_only=True)
    whole = self.complete(inputs.repeat(width, axis=0), jax.lax.collapse(masks.tokens, 0, 2))
    return masks._replace(tokens=whole.reshape(len(inputs), width, -1))

  def complete(
    self, inputs: Float[Array, "batch point feature"], starts: Int[Array, "batch start"]
  ) -> Int[Array, "batch position"]:
    """Continues each start, which is padded with `END`, greedily."""
    return self._decode(self.whole, inputs, 1, starts).tokens[:, 0]

  def _decode(
    self,
    writer: TransformerEncoderDecoder,
    inputs: Array,
    width: int,
    starts: Array | None = None,
    masks_only: bool = False,
  ) -> Decoded:
    longest = layers.MAX_LAYERS + 2 if masks_only else self.encoding.longest
    written = jnp.full((len(inputs), longest), END, jnp.int32)
    written = written if starts is None else written.at[:, : starts.shape[1]].set(starts)

    def step(context: PyTree, state: PyTree, previous: Array, positions: Array) -> PyTree:
      (inner, written), rows = state, jnp.arange(len(previous))
      written = jnp.where(
        jnp.arange(longest)[None] == positions[:, None] - 1, previous[:, None], written
      )
      logits, inner = writer.step(context, inner, previous, positions)
      allowed = jax.vmap(self.encoding.allowed)(written, positions)
      given = written[rows, positions]
      forced = (given != END) | (masks_only & (previous == _SEPARATOR))
      allowed = jnp.where(
        forced[:, None], jnp.arange(logits.shape[1])[None] == given[:, None], allowed
      )
      return jnp.where(allowed, logits, -jnp.inf), (inner, written)

    context, inner = writer.encode(_source(inputs), longest)
    return decode(step, context, (inner, written), max_length=longest, width=width)


def _source(inputs: Float[Array, "batch point feature"]) -> Sequences:
  return Sequences(inputs, jnp.full(len(inputs), inputs.shape[1]))
