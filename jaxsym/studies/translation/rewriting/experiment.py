"""The experiment of an encoder-decoder on pairs of expressions."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from flax import nnx
from jaxtyping import Int

from jaxsym.encoding.sequences import Vocabulary
from jaxsym.expr.reading import rows_of
from jaxsym.files.errors import UserError
from jaxsym.files.pairs import Prompt
from jaxsym.files.text import Line
from jaxsym.nn.seq2seq import EncoderDecoder
from jaxsym.nn.tree_seq2seq import TreeEncoderDecoder
from jaxsym.studies.translation.evaluation import Test
from jaxsym.studies.translation.experiment import Translation
from jaxsym.studies.translation.networks import DropoutRate, Network
from jaxsym.studies.translation.rewriting import solving
from jaxsym.studies.translation.rewriting.scoring import ExpressionTest
from jaxsym.studies.translation.rewriting.solving import Problem
from jaxsym.studies.translation.rewriting.spelling import NUMBER_TOKENS, arity_of
from jaxsym.studies.translation.rewriting.task import Expressions
from jaxsym.studies.translation.task import Corpus
from jaxsym.studies.translation.translator import Translator
from jaxsym.training.config import Count, Natural
from jaxsym.training.experiment import Evaluation, EvaluationRequest, Solution
from jaxsym.training.products import Products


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


class Rewriting(Translation):
  """Inputs and outputs share one vocabulary.

  Attributes:
    test_count: The most pairs of each of the task's own tests to score, unless `--count` says.
  """

  tester: ClassVar[type[Test]] = ExpressionTest

  task: Expressions = Expressions()
  model: Network = Trees()
  test_count: Count | None = None

  def check(self) -> None:
    if isinstance(self.model, Trees):
      if self.model.tree_width and self.task.reads != "prefix":
        raise UserError("A Tree-LSTM needs task.reads=prefix. Or set model.tree_width=0.")
      if self.model.depth and self.task.writes != "prefix":
        raise UserError("A top-down decoder needs task.writes=prefix.")

  def make_products(self, data: Corpus) -> Products:
    tokens = Vocabulary.of(side for pair in data.train for side in pair).tokens
    numbers = NUMBER_TOKENS if self.task.digits and {*NUMBER_TOKENS} & {*tokens} else ()
    shared = sorted({*tokens, *numbers})
    longest = max(len(pair.target) for pair in data.train)
    return {"sources": shared, "targets": shared, "max_length": self.max_length or 3 * longest // 2}

  def build_model(self, rngs: nnx.Rngs, **products: Any) -> Translator:
    translator = super().build_model(rngs, **products)
    translator.max_words = self.task.longest
    return translator

  def _sizes(self, data: Any) -> Int[np.ndarray, " pair"]:
    # One side is often far more varied, and padding it is what costs.
    return max(data.source.lengths, data.target.lengths, key=np.var)

  def evaluate(self, model: Translator, request: EvaluationRequest) -> Evaluation:
    capped = request.count is None and request.data is None
    return super().evaluate(model, request.replace(count=self.test_count) if capped else request)

  def read_problems(self, lines: Iterable[Line]) -> list[Problem]:  # type: ignore[override]
    rows = rows_of(lines, self.task.resolved_language())
    return [Problem(self.task.problem(row[0]), row[0]) for row in rows]

  def solve(
    self, model: Translator, problems: Sequence[Any], iterations: int | None
  ) -> list[Solution]:
    return solving.solve(model, self.task, self.beam, problems)

  def draw_solutions(
    self, model: Translator, problems: Sequence[Any], solutions: Sequence[Solution], path: Path
  ) -> None:
    """Draws the attention behind the network's first choice."""
    sources = [solving.posed(model, self.task, problem).sources[0] for problem in problems]
    outputs = model.translate(sources, self.beam)
    prompts = [Prompt(source, each.line) for source, each in zip(sources, problems, strict=True)]
    super().draw_solutions(model, prompts, [Solution(" ".join(o.tokens)) for o in outputs], path)
