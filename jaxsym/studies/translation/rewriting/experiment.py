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
from jaxsym.studies.translation.evaluation import Test
from jaxsym.studies.translation.experiment import Translation
from jaxsym.studies.translation.networks import Network
from jaxsym.studies.translation.rewriting import solving
from jaxsym.studies.translation.rewriting.networks import Trees
from jaxsym.studies.translation.rewriting.scoring import ExpressionTest
from jaxsym.studies.translation.rewriting.solving import Problem
from jaxsym.studies.translation.rewriting.spelling import NUMBER_TOKENS
from jaxsym.studies.translation.rewriting.task import Expressions
from jaxsym.studies.translation.task import Corpus
from jaxsym.studies.translation.translator import Translator
from jaxsym.training.experiment import Cap, Evaluation, EvaluationRequest, Solution
from jaxsym.training.products import Products


class Rewriting(Translation):
  """Inputs and outputs share one vocabulary.

  Attributes:
    testing: The most pairs of each of the task's own tests to score, unless `--count` says.
  """

  tester: ClassVar[type[Test]] = ExpressionTest

  task: Expressions = Expressions()
  model: Network = Trees()
  testing: Cap = Cap()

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
    return super().evaluate(model, request.replace(count=self.testing.count) if capped else request)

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
