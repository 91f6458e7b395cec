"""The experiment of a neural encoder-decoder on pairs of token sequences."""

import functools
import logging
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pydantic
from flax import nnx
from jaxtyping import Int, PRNGKeyArray, PyTree

from jaxsym.encoding.sequences import Sequences, Vocabulary, batches_by_length
from jaxsym.files.digests import file_digest
from jaxsym.files.errors import UserError
from jaxsym.files.output import json_lines
from jaxsym.files.pairs import MAX_TOKENS, Pair, Prompt, read_prompts
from jaxsym.files.text import Line
from jaxsym.nn import noise
from jaxsym.nn.decoding import BeamWidth
from jaxsym.studies.translation import FRACTIONS
from jaxsym.studies.translation.evaluation import Test, bleu_metric
from jaxsym.studies.translation.networks import Network, Recurrent
from jaxsym.studies.translation.pictures import draw_alignments
from jaxsym.studies.translation.task import Corpus, Pairs, Task, read_corpus
from jaxsym.studies.translation.translator import Translator
from jaxsym.training.config import Count
from jaxsym.training.draws import fixed_sample
from jaxsym.training.experiment import (
  Evaluation,
  EvaluationRequest,
  Experiment,
  Loss,
  Sample,
  Solution,
)
from jaxsym.training.products import Products
from jaxsym.training.records import Row

_log = logging.getLogger(__name__)


class Batch(NamedTuple):
  source: Sequences
  target: Sequences
  seeds: noise.Seeds = None


class Translation(Experiment):
  """Its products are the two vocabularies, and the most tokens that an output may have.

  Attributes:
    beam: The width of the beam in evaluating and solving; 1 is greedy.
    max_length: The most tokens in an output. None is three times the longest in training, and at
      least 64.
    validation: How many pairs choose the best checkpoint. Unless the data has a validation
      part, they are training pairs.
  """

  study = "translation"
  tests_on_its_data = True
  max_iterations = 0
  product_names: ClassVar[tuple[str, ...]] = ("sources", "targets", "max_length")
  tester: ClassVar[type[Test]] = Test

  task: Task = Pairs()
  model: Network = Recurrent()
  beam: BeamWidth = 1
  max_length: Annotated[Count, pydantic.Field(le=4 * MAX_TOKENS)] | None = None
  validation: Sample = Sample(count=256)

  def load_data(self) -> Corpus:
    if self.task.bleu:
      bleu_metric()  # Now, rather than after training.
    corpus = _corpus(self.task, self.data, self.data and file_digest(self.data))
    if not corpus.train:
      raise UserError("This task has no pairs of its own. Give yours with --data.")
    return corpus

  def make_products(self, data: Corpus) -> Products:
    sources, targets = zip(*data.train, strict=True)
    return {
      "sources": list(Vocabulary.of(sources).tokens),
      "targets": list(Vocabulary.of(targets).tokens),
      "max_length": self.max_length or max(64, 3 * max(map(len, targets))),
    }

  def build_model(self, rngs: nnx.Rngs, **products: Any) -> Translator:
    return Translator(*self._translator_parts(rngs, products))

  def _translator_parts(self, rngs: nnx.Rngs, products: Products) -> tuple[Any, ...]:
    sources, targets = (Vocabulary(tuple(products[side])) for side in ("sources", "targets"))
    network = self.model.for_tokens(sources, targets, rngs)
    limit = self.max_length or int(products["max_length"])
    return network, sources, targets, limit, self.training.precision

  def encode_data(self, data: Corpus, model: Translator) -> Any:
    sides: list[Any] = []
    both = zip((model.sources, model.targets), zip(*data.train, strict=True), strict=True)
    for vocabulary, side in both:
      if new := vocabulary.unknown(Vocabulary.of(side).tokens):
        raise UserError(f"The model to start from has never seen '{new[0]}', so cannot learn it.")
      sides.append(vocabulary.encode(side))
    return Batch(*sides)

  def feed(self, data: Any, model: Translator, carry: PyTree, steps: range) -> PyTree:
    rows = batches_by_length(self._sizes(data), self.training.batch_size, self.seed, steps)
    return jax.tree.map(lambda leaf: leaf[rows], data)

  def _sizes(self, data: Any) -> Int[np.ndarray, " pair"]:
    """Returns what the pairs of one batch should be alike in."""
    return data.source.lengths + data.target.lengths

  def draw(self, model: Translator, carry: PyTree, fed: PyTree, key: PRNGKeyArray) -> PyTree:
    return fed._replace(seeds=noise.draw_seeds(key, self.training.batch_size))

  def compute_loss(self, model: Translator, batch: PyTree, key: PRNGKeyArray) -> Loss:
    # By sequence, not by token, or a batch of short ones would count for as much as one of long.
    return Loss(model.network.loss(*batch), jnp.float32(len(batch.seeds)))

  def validate(self, model: Translator) -> dict[str, float]:
    corpus = self.load_data()
    pairs = _distinct_sample(corpus.validation or corpus.train, self.validation.count)
    return {"score": self._test(model, pairs).accuracy()}

  def probe_names(self) -> tuple[str, ...]:
    return self.tester.PROBES

  def check_request(self, request: EvaluationRequest) -> None:
    super().check_request(request)
    if request.splits and request.data is not None:
      raise UserError("--splits chooses among the task's own tests, so cannot go with --data.")

  def evaluate(self, model: Translator, request: EvaluationRequest) -> Evaluation:
    rows, mistakes = [], []
    for label, pairs in self._test_sets(request):
      test = self._test(model, pairs)
      label |= {"beam": self.beam} if self.beam > 1 else {}
      for probe in request.probes or ():
        rows += [{"probe": probe, **label, **row} for row in getattr(test, probe)()]
      if not request.probes:
        rows += [label | row for row in test.overall()]
        mistakes += [label | row for row in test.mistakes()]
    return Evaluation(
      rows, fractions=FRACTIONS, files={"mistakes.jsonl": json_lines(mistakes)} if mistakes else {}
    )

  def _test_sets(self, request: EvaluationRequest) -> list[tuple[Row, list[Pair]]]:
    sets: list[tuple[Row, list[Pair]]]
    if request.data is not None:
      sets = [({"data": request.data}, self.task.read(Path(request.data), "test"))]
    else:
      corpus = self.load_data()
      tests = corpus.tests
      if not tests:
        _log.info("No pairs are held out, so these are training pairs. Test with eval --data.")
        tests = {"training": _distinct_sample(corpus.train, 4 * self.validation.count)}
      for name in set(request.splits or ()) - {*tests}:
        raise UserError(f"This model's tests are {', '.join(tests)}; it has none named '{name}'.")
      sets = [({"split": name}, tests[name]) for name in request.splits or tests]
    if request.sizes:
      sets = [
        (label | {"size": size}, chosen)
        for label, pairs in sets
        for size in request.sizes
        if (chosen := [pair for pair in pairs if len(pair.target) == size])
      ]
      for size in set(request.sizes) - {label["size"] for label, _ in sets}:
        raise UserError(f"No test pair has an output of {size} tokens.")
    # Generated pairs come in order of their words, so the first few would all be alike.
    fewer = _distinct_sample if request.data is None else lambda pairs, count: pairs[:count]
    return [
      (label, fewer(pairs, request.count) if request.count else pairs) for label, pairs in sets
    ]

  def _test(self, model: Translator, pairs: Sequence[Pair]) -> Test:
    return self.tester(model, self.task, self.beam, pairs, self._training_pairs)

  def _training_pairs(self) -> list[Pair]:
    return self.load_data().train

  def read_problems(self, lines: Iterable[Line]) -> list[Prompt]:
    return read_prompts(lines)

  def solve(
    self, model: Translator, problems: Sequence[Prompt], iterations: int | None
  ) -> list[Solution]:
    sources = [model.sources.respell(prompt.tokens) for prompt in problems]
    for source, prompt in zip(sources, problems, strict=True):
      if fault := model.fault(source):
        raise prompt.line.error(fault)
    return [
      Solution(" ".join(output.tokens), details=output.details)
      if output.complete
      else Solution(
        None,
        f"the output hit the length limit, at {len(output.tokens):,} tokens",
        {"partial": " ".join(output.tokens), **output.details},
      )
      for output in model.translate(sources, self.beam)
    ]

  def draw_solutions(
    self, model: Translator, problems: Sequence[Prompt], solutions: Sequence[Solution], path: Path
  ) -> None:
    said = [solution.details.get("partial", solution.answer) for solution in solutions]
    pairs = [
      Pair(model.sources.respell(prompt.tokens), tuple(text.split()))
      for prompt, text in zip(problems, said, strict=True)
    ]
    alignments = [each for each in model.alignments(pairs) if each is not None]
    if len(alignments) < len(pairs):
      raise UserError("This model has no attention to draw. Train with model.attention=additive.")
    draw_alignments(path, pairs, alignments)


@functools.lru_cache(maxsize=1)
def _corpus(task: Task, path: str | None, digest: str | None) -> Corpus:
  return task.load() if path is None else read_corpus(task, Path(path))


def _distinct_sample(pairs: Sequence[Pair], count: int) -> list[Pair]:
  return fixed_sample([*dict.fromkeys(pairs)], count)
