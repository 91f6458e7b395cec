"""Training DeepSymNet, and using it: the network writes labels, and the fitter finishes them."""

import functools
import itertools
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float, Int, PRNGKeyArray, PyTree

from jaxsym.encoding.sequences import Sequences
from jaxsym.expr.tree import Expr, variable
from jaxsym.files.errors import UserError
from jaxsym.files.sheets import parse_table, read_table
from jaxsym.files.text import Line
from jaxsym.nn import noise
from jaxsym.nn.decoding import BeamWidth
from jaxsym.studies.regression import scoring, skeletons
from jaxsym.studies.regression.deepsymnet import layers
from jaxsym.studies.regression.deepsymnet.corpus import (
  POINTS,
  REACH,
  Classes,
  Corpus,
  Samples,
  depth_group,
)
from jaxsym.studies.regression.deepsymnet.encodings import Layered
from jaxsym.studies.regression.deepsymnet.network import DeepSymNet, Transformer
from jaxsym.studies.regression.fitter import Points, fit_constants, fit_with_restarts
from jaxsym.studies.regression.fitting import columns
from jaxsym.studies.regression.fitting.columns import Selection
from jaxsym.studies.regression.scoring import program
from jaxsym.studies.regression.skeletons import Skeleton
from jaxsym.studies.regression.suites import SOLVED_ERROR, suites
from jaxsym.studies.regression.sums import Sum
from jaxsym.training import devices
from jaxsym.training.config import Count
from jaxsym.training.experiment import (
  Evaluation,
  EvaluationRequest,
  Experiment,
  Loss,
  Sample,
  Solution,
)

# The fitter's steps for every label, and how many of the best then get more.
_STEPS, _POLISHED = 15, 16
_TEST_DRAWS = 100_000
_MOST_ROWS = 1000


class Batch(NamedTuple):
  """A sample that is of no use has a label of length 0."""

  inputs: Float[Array | np.ndarray, "*batch point feature"]
  labels: Sequences
  seeds: noise.Seeds = None


class Labelled(NamedTuple):
  """Classes with their labels, which for some encodings depend on each sample's constants too."""

  classes: Classes
  labels: Sequences


class Regression(Experiment):
  """DeepSymNet on generated formulas.

  Attributes:
    beam: How many labels are fitted to each view of a table.
    views: In how many orders of its variables the network is shown a table.
    restarts: Further starts for each label's constants.
  """

  study: ClassVar[str] = "regression"

  model: Transformer = Transformer()
  corpus: Corpus = Corpus()
  beam: BeamWidth = 256
  views: Literal[1, 2, 3, 4, 5, 6] = 1
  restarts: Count = 3
  validation: Sample = Sample(count=1024)
  testing: Sample = Sample(count=50)

  def check(self) -> None:
    if self.data is not None:
      raise UserError("DeepSymNet trains on generated formulas, and takes no --data.")
    if self.corpus.weighted and self.model.encoding.has_constants:
      raise UserError("Labels that hold their constants need corpus.weighted=false.")

  def build_model(self, rngs: nnx.Rngs, **products: Any) -> DeepSymNet:
    return DeepSymNet(self.model, rngs)

  def encode_data(self, data: None, model: Any) -> Labelled:
    return _labelled(self.corpus, self.model, self.seed)

  def batch(self, data: Labelled, count: int, random: np.random.Generator) -> Batch:
    members = random.choice(len(data.classes.shares), count, p=data.classes.shares)
    samples = self.corpus.sample(data.classes, members, random)
    tokens, lengths = (each[members] for each in data.labels)
    if (encoding := self.model.encoding).has_constants:
      written = [encoding.write(skeletons.expression_of(*each)) for each in samples.formulas]
      tokens, lengths = encoding.vocabulary.encode(written, tokens.shape[1])
    return Batch(
      self.model.inputs(samples.x, samples.y), Sequences(tokens, lengths * samples.usable)
    )

  def feed(self, data: Labelled, model: Any, carry: PyTree, steps: range) -> PyTree:
    randoms = (np.random.default_rng([self.seed, 1, step]) for step in steps)
    batches = [self.batch(data, self.training.batch_size, random) for random in randoms]
    return jax.tree.map(lambda *leaves: np.stack(leaves), *batches)

  def draw(self, model: Any, carry: PyTree, fed: Batch, key: PRNGKeyArray) -> Batch:
    return fed._replace(seeds=noise.draw_seeds(key, self.training.batch_size))

  def compute_loss(self, model: DeepSymNet, batch: Batch, key: PRNGKeyArray) -> Loss:
    return Loss(
      model.loss(jnp.asarray(batch.inputs), batch.labels, batch.seeds),
      jnp.float32(len(batch.inputs)),
    )

  def validate(self, model: DeepSymNet) -> dict[str, float]:
    """The score is the mean log-probability of a label."""
    random = np.random.default_rng([self.seed, 2])
    batch = self.batch(self.encode_data(None, model), self.validation.count, random)
    loss = program(DeepSymNet.loss, self.training.precision)(devices.replicate(model), *batch[:2])
    return {"score": -float(loss) / max(1, int((batch.labels.lengths > 0).sum()))}

  def labels(
    self, model: DeepSymNet, x: np.ndarray, y: np.ndarray
  ) -> Int[np.ndarray, "beam position"]:
    """Takes the network's own 3 variables and 20 points."""
    propose = program(DeepSymNet.propose, self.training.precision, self.beam)
    found = jax.device_get(propose(devices.replicate(model), self.model.inputs(x[None], y[None])))
    return found.tokens[0, found.ended[0]]

  def expressions(self, labels: Int[np.ndarray, "beam position"]) -> list[Expr]:
    """Leaves out those that are malformed."""
    encoding = self.model.encoding
    return [
      *filter(None, (encoding.read(encoding.vocabulary.decode(each)) for each in labels.tolist()))
    ]

  def proposals(self, model: DeepSymNet, x: np.ndarray, y: np.ndarray) -> list[Expr]:
    """Shows the network any table of up to 3 variables: 20 of its rows, within its reach."""
    if len(x) > layers.VARIABLES:
      return []
    random, rows = np.random.default_rng(0), np.linspace(0, len(y) - 1, POINTS).round().astype(int)
    # Only labels with weights are the same at any scale.
    reach = np.maximum(abs(x).max(axis=1, keepdims=True), 1e-300) / REACH
    shown = x[:, rows] / np.where(self.corpus.weighted & ((reach > 1) | (reach < 0.25)), reach, 1)
    idle = random.uniform(shown.min(), shown.max(), (layers.VARIABLES - len(x), POINTS))
    shown, found = np.vstack([shown, idle]), []
    for view, order in enumerate([*itertools.permutations(range(layers.VARIABLES))][: self.views]):
      names = {skeletons.NAMES[at]: variable(skeletons.NAMES[own]) for at, own in enumerate(order)}
      flip = (-1) ** (view * self.corpus.weighted)
      found += [
        each.substitute(names)
        for each in self.expressions(self.labels(model, shown[[*order]], flip * y[rows]))
      ]
    absent = dict.fromkeys(skeletons.NAMES[len(x) : layers.VARIABLES], 1)
    return [each.substitute(absent) for each in found] if absent else found

  def fitted(
    self, expressions: Sequence[Expr], x: np.ndarray, y: np.ndarray, seed: int
  ) -> Expr | None:
    """Fits every formula's constants. Of those that solve the table, it returns the smallest."""
    shapes = [
      *{each.codes: each for each in map(self.corpus.skeleton, expressions) if each}.values()
    ]
    if not shapes:
      return None
    linear = [each.linear() for each in shapes if isinstance(each, Sum)] or None
    points, random = Points.of(x, y), np.random.default_rng(seed)
    found = fit_with_restarts(shapes, points, self.restarts, random, _STEPS, linear)
    best = [
      Skeleton(shapes[at].codes, found.constants[at, : len(shapes[at].constants)])
      for at in np.argsort(found.losses)[:_POLISHED]
    ]
    polished = zip(best, fit_constants(best, points, steps=100).constants, strict=True)
    formulas = [skeletons.expression_of(each.codes, constants) for each, constants in polished]
    error, _, formula = min(
      (
        (max(scoring.mean_error(each, x, y), SOLVED_ERROR / 10), len(each), each)
        for each in formulas
      ),
      key=lambda entry: entry[:2],
    )
    return formula if error < np.inf else None

  def regress(self, model: DeepSymNet, x: np.ndarray, y: np.ndarray, seed: int) -> Expr | None:
    return self.fitted(self.proposals(model, x, y), x, y, seed)

  def split_names(self) -> Collection[str]:
    return suites()

  def probe_names(self) -> Collection[str]:
    return ("model", *scoring.BASELINES)

  def check_request(self, request: EvaluationRequest) -> None:
    super().check_request(request)
    probes = request.probes or ["model"]
    if request.data:
      raise UserError("DeepSymNet is scored on known formulas. For a table, use `solve` or `fit`.")
    if request.iterations and "model" in probes:
      raise UserError("Only the baselines take --iterations.")
    if (request.sizes or not request.splits) and (request.probes or request.splits):
      raise UserError("Give either --sizes, for generated formulas, or --splits with any --probes.")
    if max(request.sizes or [0]) > layers.MAX_LAYERS:
      raise UserError(f"A size is a number of layers, of at most {layers.MAX_LAYERS}.")

  def evaluate(self, model: DeepSymNet, request: EvaluationRequest) -> Evaluation:
    """Scores suites or, by default, generated formulas by depth. Size 3 stands for 1 to 3."""
    if request.splits:
      methods = scoring.BASELINES | {"model": functools.partial(self.regress, model)}
      return scoring.on_suites(
        {name: methods[name] for name in request.probes or ["model"]}, request
      )
    depths = request.sizes or range(3, layers.MAX_LAYERS + 1)
    rows = [
      self._at_depth(model, depth, request.count or self.testing.count, request.seed)
      for depth in depths
    ]
    return Evaluation(rows, fractions=("seen", "unseen", "operators", "connections"))

  def _at_depth(self, model: DeepSymNet, depth: int, count: int, seed: int) -> dict[str, Any]:
    """As in the paper, half the formulas are of classes that training had, and half are not.

    They are the same whatever the merging and balancing, and all have fresh points and constants.
    """
    corpus, random = self.corpus.replace(merge=True), np.random.default_rng([seed, 3, depth])
    known = corpus.classes(self.seed)
    other = corpus.replace(draws=min(corpus.draws, _TEST_DRAWS)).classes(2**31 + seed)
    halves = {
      "seen": (known, set(), (count + 1) // 2),
      "unseen": (other, {*known.expressions}, count // 2),
    }
    row, marks = {}, []
    for name, (classes, barred, share) in halves.items():
      group = np.flatnonzero(depth_group(classes.depths) == max(depth, 3))
      group = np.array([at for at in group if classes.expressions[at] not in barred], int)
      if not len(group):
        raise UserError(f"No formula of {depth} layers was drawn. Raise corpus.draws.")
      members = random.choice(group, 8 * count)
      samples = corpus.sample(classes, members, random)
      own = [
        self._marks(model, samples, int(at), classes.expressions[members[at]])
        for at in np.flatnonzero(samples.usable)[:share]
      ]
      row[name] = float(np.mean([each["accuracy"] for each in own])) if own else None
      marks += own
    means = {name: float(np.mean([each[name] for each in marks])) for name in marks[0]}
    return {"size": depth, "count": len(marks), **means, **row}

  def _marks(self, model: DeepSymNet, samples: Samples, at: int, truth: Expr) -> dict[str, float]:
    x, y, encoding = samples.x[at], samples.y[at], self.model.encoding
    labels = self.labels(model, x, y)
    formula = self.fitted(self.expressions(labels), x, y, 0)
    label = encoding.ids(
      skeletons.expression_of(*samples.formulas[at]) if encoding.has_constants else truth
    )
    solved = scoring.mean_error(formula, x, y) < SOLVED_ERROR
    return {
      "accuracy": solved,
      "label_length": len(label),
      **self._parts_right(model, x, y, label, labels),
    }

  def _parts_right(
    self, model: DeepSymNet, x: np.ndarray, y: np.ndarray, label: list[int], beam: np.ndarray
  ) -> dict[str, bool]:
    """Tells whether the beam has the true masks and whether, given those, the operands are true."""
    if not isinstance(self.model.encoding, Layered):
      return {}
    masks = label[: label.index(layers.SEPARATOR + 1) + 1]
    start = np.pad(np.array([masks], np.int32), ((0, 0), (0, layers.MAX_LAYERS + 1 - len(masks))))
    complete = program(DeepSymNet.complete, self.training.precision)
    completed = complete(devices.replicate(model), self.model.inputs(x[None], y[None]), start)
    return {
      "operators": masks in beam[:, : len(masks)].tolist(),
      "connections": completed.tolist()[0][: len(label)] == label,
    }

  def read_file(self, path: Path) -> list[Selection]:
    return [columns.select(read_table(path), None, None, None)]

  def read_problems(self, lines: Iterable[Line]) -> list[Selection]:
    return [columns.select(parse_table(lines), None, None, None)]

  def solve(
    self, model: DeepSymNet, problems: Sequence[Selection], iterations: int | None
  ) -> list[Solution]:
    """Answers with the network and the fitter alone."""
    if iterations is not None:
      raise UserError("Only the baselines take --iterations.")
    solutions = []
    for table in problems:
      if len(table.columns) > layers.VARIABLES or not 0 < len(table.y) <= _MOST_ROWS:
        raise UserError(
          f"DeepSymNet reads up to {layers.VARIABLES} variables and {_MOST_ROWS} rows."
          " Use `jaxsym fit`."
        )
      if (formula := self.regress(model, table.x.T, table.y, 0)) is None:
        solutions.append(
          Solution(None, "no formula that the network wrote is defined on every row")
        )
        continue
      names = columns.variable_names(table.columns)
      details = {"variables": {name: column for name, column in names.items() if name != column}}
      renamed = formula.substitute(dict(zip(skeletons.NAMES, map(variable, names), strict=False)))
      solutions.append(
        Solution(
          str(renamed), details=details | {"error": scoring.mean_error(formula, table.x.T, table.y)}
        )
      )
    return solutions


@functools.lru_cache(maxsize=2)
def _labelled(corpus: Corpus, model: Transformer, seed: int) -> Labelled:
  classes, encoding = corpus.classes(seed), model.encoding
  written = [encoding.write(each) for each in classes.expressions]
  return Labelled(classes, encoding.vocabulary.encode(written))
