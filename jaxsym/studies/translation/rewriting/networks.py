"""The settings of the encoder-decoder that reads and writes trees."""

from flax import nnx

from jaxsym.encoding.sequences import Vocabulary
from jaxsym.files.errors import UserError
from jaxsym.nn.seq2seq import EncoderDecoder
from jaxsym.nn.tree_seq2seq import TreeEncoderDecoder
from jaxsym.studies.translation.networks import Network
from jaxsym.studies.translation.rewriting.spelling import arity_of
from jaxsym.training.config import Count, DropoutRate, Natural


class Trees(Network):
  """An attention LSTM that may read trees, write them and point; see `TreeEncoderDecoder`."""

  width: Count = 128
  embedding_width: Count = 32
  tree_width: Natural = 128
  encoder_layers: Natural = 1
  decoder_layers: Count = 1
  depth: Count | None = None
  pointer: bool = True
  dropout: DropoutRate = 0.0

  def check(self) -> None:
    if not (self.tree_width or self.encoder_layers):
      raise UserError("The encoder needs a tree_width or some encoder_layers.")

  def build(self, sources: int, targets: int, rngs: nnx.Rngs) -> EncoderDecoder:
    raise UserError("A Trees network takes expressions. Start from the preset `rewriting`.")

  def for_tokens(self, sources: Vocabulary, targets: Vocabulary, rngs: nnx.Rngs) -> EncoderDecoder:
    if sources != targets:
      return super().for_tokens(sources, targets, rngs)
    return TreeEncoderDecoder([0, *map(arity_of, sources.tokens)], **self._settings(), rngs=rngs)
