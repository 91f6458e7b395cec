"""The experiment in two stages: induce the rules, then train their scorer and the network."""

import dataclasses
import logging
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
from flax import nnx
from jaxtyping import PRNGKeyArray, PyTree

from jaxsym.encoding.sequences import Vocabulary
from jaxsym.files.pairs import Pair, Prompt
from jaxsym.studies.translation.experiment import Batch, Translation
from jaxsym.studies.translation.grammar.induction import induce
from jaxsym.studies.translation.grammar.parsing import Parser
from jaxsym.studies.translation.grammar.rules import Rule, spelt, written
from jaxsym.studies.translation.grammar.scorer import Forest, forests_of
from jaxsym.studies.translation.grammar.translator import GrammarTranslator, show_rule
from jaxsym.studies.translation.task import Corpus
from jaxsym.training.config import Count, Positive
from jaxsym.training.draws import drawn_rows, fixed_sample
from jaxsym.training.experiment import Evaluation, EvaluationRequest, Loss, Solution
from jaxsym.training.products import Products

# Longer sources are left to the network in training.
_LONGEST_STUDIED = 32
_RULES_LOGGED = 40

_log = logging.getLogger(__name__)


class _Lessons(NamedTuple):
  """What the network learns from, and the scorer; None if there are no rules."""

  pairs: Batch
  forests: tuple[Forest, Forest] | None


class GrammarTranslation(Translation):
  """Adds the product `rules`. `model` is the network that answers where nothing parses.

  Attributes:
    studied: The most training pairs that the rules and the scorer learn from.
    scorer_rate: What multiplies the scorer's learning rate.
  """

  product_names = (*Translation.product_names, "rules")

  studied: Count = 2000
  scorer_rate: Positive = 10

  def make_products(self, data: Corpus) -> Products:
    products = super().make_products(data)
    sides = [Vocabulary(tuple(products[side])) for side in ("sources", "targets")]
    pairs = self._sample(data.train, *sides)
    _log.info("Inducing rules from %s pairs.", f"{len(pairs):,}")
    rules = [[*map(spelt, rule, sides, strict=True)] for rule in induce(pairs)]
    if not rules:
      _log.info("No grammar fits these pairs, so the network will answer alone.")
    else:
      shown = "".join(f"\n  {show_rule(*rule)}" for rule in rules[:_RULES_LOGGED])
      more = "\n  ..." if len(rules) > _RULES_LOGGED else ""
      _log.info("Induced %d rules:%s%s", len(rules), shown, more)
    return products | {"rules": rules}

  def build_model(self, rngs: nnx.Rngs, **products: Any) -> GrammarTranslator:
    parts = self._translator_parts(rngs, products)
    return GrammarTranslator(*parts, rules=products["rules"], rngs=rngs)

  def encode_data(self, data: Corpus, model: Any) -> _Lessons:
    pairs = super().encode_data(data, model)
    sample = self._sample(data.train, model.sources, model.targets)
    return _Lessons(pairs, forests_of(Parser(model.rules), sample))

  def feed(self, data: Any, model: Any, carry: PyTree, steps: range) -> PyTree:
    count = len(data.forests[0].height) if data.forests else 1
    rows = drawn_rows(count, self.training.batch_size, self.seed, steps, stream=1)
    forests = jax.tree.map(lambda leaf: leaf[rows], data.forests)
    return _Lessons(super().feed(data.pairs, model, carry, steps), forests)

  def draw(self, model: Any, carry: PyTree, fed: PyTree, key: PRNGKeyArray) -> PyTree:
    return fed._replace(pairs=super().draw(model, carry, fed.pairs, key))

  def compute_loss(self, model: Any, batch: PyTree, key: PRNGKeyArray) -> Loss:
    loss = super().compute_loss(model, batch.pairs, key)
    if batch.forests is None:
      return loss
    return loss._replace(total=loss.total + model.scorer.loss(*batch.forests))

  def rate_scale(self, weight_name: str) -> float:
    return self.scorer_rate if weight_name.startswith("scorer.") else 1.0

  def evaluate(self, model: Any, request: EvaluationRequest) -> Evaluation:
    scores = super().evaluate(model, request)
    listing = {"rules.txt": "".join(f"{rule}\n" for rule in model.listing())}
    return dataclasses.replace(scores, files=scores.files | listing)

  def solve(self, model: Any, problems: Sequence[Prompt], iterations: int | None) -> list[Solution]:
    solutions = super().solve(model, problems, iterations)
    both = zip(problems, solutions, strict=True)
    guessed = [prompt.line for prompt, solution in both if not solution.details["rules"]]
    if guessed and model.rules:
      others = f" (and {len(guessed) - 1} more)" if guessed[1:] else ""
      _log.warning("%s, line %d%s: no rules fit, so the network guessed.", *guessed[0][:2], others)
    return solutions

  def _sample(self, pairs: Sequence[Pair], sources: Vocabulary, targets: Vocabulary) -> list[Rule]:
    """Returns distinct pairs, shortest first. Those that show new words and phrases come first."""
    fitting = [pair for pair in dict.fromkeys(pairs) if len(pair.source) <= _LONGEST_STUDIED]
    shuffled = fixed_sample(fitting)
    ordered = sorted(shuffled, key=lambda pair: len(pair.source))
    chosen: dict[Pair, None] = {}
    for size in (1, 2, 3):
      first = {
        pair.source[start : start + size]: pair
        for pair in reversed(ordered)
        for start in range(len(pair.source) - size + 1)
      }
      chosen |= dict.fromkeys(first.values())
    chosen |= dict.fromkeys([*ordered[: self.studied // 4], *shuffled])
    kept = sorted([*chosen][: self.studied], key=lambda pair: len(pair.source))
    return [Rule(written(source, sources), written(target, targets)) for source, target in kept]
