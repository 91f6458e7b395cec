"""The settings of each kind of encoder-decoder."""

import abc
from typing import Any, Literal

from flax import nnx

from jaxsym.encoding.sequences import Vocabulary
from jaxsym.files.errors import UserError
from jaxsym.nn.attention import AttentionKind
from jaxsym.nn.cells import CellKind
from jaxsym.nn.seq2seq import EncoderDecoder, RecurrentEncoderDecoder
from jaxsym.nn.transformer import TransformerEncoderDecoder
from jaxsym.studies.translation.roles import RoleNetwork
from jaxsym.training.config import Config, Count, DropoutRate, Fraction, NonNegative


class Network(Config):
  @abc.abstractmethod
  def build(self, sources: int, targets: int, rngs: nnx.Rngs) -> EncoderDecoder:
    """Returns an untrained network for vocabularies of these sizes."""

  def for_tokens(self, sources: Vocabulary, targets: Vocabulary, rngs: nnx.Rngs) -> EncoderDecoder:
    """Override this where the tokens themselves matter."""
    return self.build(len(sources), len(targets), rngs)

  def _settings(self) -> dict[str, Any]:
    return dict(self.parts())


class Recurrent(Network):
  """By default, the overall best network of Lake and Baroni (2018).

  Attributes:
    dropout: Falls on the embeddings and between layers.
    teacher_forcing: The share of training sequences that read their true previous tokens.
  """

  cell: CellKind = "lstm"
  width: Count = 200
  layers: Count = 2
  attention: AttentionKind | Literal["none"] = "none"
  dropout: DropoutRate = 0.5
  teacher_forcing: Fraction = 0.5

  def build(self, sources: int, targets: int, rngs: nnx.Rngs) -> EncoderDecoder:
    settings: Any = self._settings() | ({"attention": None} if self.attention == "none" else {})
    return RecurrentEncoderDecoder(sources, targets, **settings, rngs=rngs)


class Transformer(Network):
  """`layers` counts those of each side, and `hidden` is the width of the feed-forward layers."""

  width: Count = 64
  layers: Count = 2
  heads: Count = 4
  hidden: Count = 256
  dropout: DropoutRate = 0.0

  def check(self) -> None:
    if self.width % 2 or self.width % self.heads:
      raise UserError(f"A width of {self.width} must be even, and divide among {self.heads} heads.")

  def build(self, sources: int, targets: int, rngs: nnx.Rngs) -> EncoderDecoder:
    return TransformerEncoderDecoder(sources, targets, **self._settings(), rngs=rngs)


class Roles(Network):
  """A meaning vector and a role vector for each word.

  Attributes:
    width: That of each direction of the encoder.
    penalty: Multiplies each vector's mean square, in the loss.
  """

  meaning: Count = 16
  role: Count = 8
  width: Count = 32
  penalty: NonNegative = 0.1

  def build(self, sources: int, targets: int, rngs: nnx.Rngs) -> EncoderDecoder:
    return RoleNetwork(sources, targets, **self._settings(), rngs=rngs)
