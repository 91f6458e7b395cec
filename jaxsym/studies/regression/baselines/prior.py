"""Training the language model, and testing DSR with it."""

import functools
from collections.abc import Collection
from typing import Any, ClassVar

import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import PRNGKeyArray, PyTree

from jaxsym.encoding.sequences import END, Sequences, batches_by_length
from jaxsym.expr.data_sets import WIKIPEDIA
from jaxsym.expr.formulas import read_formulas
from jaxsym.expr.reals import REAL
from jaxsym.files.errors import UserError
from jaxsym.studies.regression import scoring
from jaxsym.studies.regression.baselines import dsr
from jaxsym.studies.regression.baselines.language_model import (
  LONGEST,
  LanguageModel,
  Recurrent,
  tokens_of,
)
from jaxsym.studies.regression.suites import suites
from jaxsym.training import devices
from jaxsym.training.experiment import Evaluation, EvaluationRequest, Experiment, Loss


class FormulaPrior(Experiment):
  """Learns from Wikipedia, or `data`. A tenth of the distinct shapes validate, and a tenth test."""

  study: ClassVar[str] = "regression"
  tests_on_its_data: ClassVar[bool] = True

  model: Recurrent = Recurrent()

  def build_model(self, rngs: nnx.Rngs, **products: Any) -> LanguageModel:
    return LanguageModel(self.model, rngs)

  def load_data(self) -> Sequences:
    return _parts(self.data)[0]

  def feed(self, data: Sequences, model: Any, carry: PyTree, steps: range) -> PyTree:
    rows = batches_by_length(np.asarray(data.lengths), self.training.batch_size, self.seed, steps)
    return Sequences(data.tokens[rows], data.lengths[rows])

  def compute_loss(self, model: LanguageModel, batch: Sequences, key: PRNGKeyArray) -> Loss:
    return Loss(model.score(batch)[0].sum(), batch.lengths.sum(dtype=jnp.float32))

  def _scores(self, model: LanguageModel, formulas: Sequences) -> dict[str, float]:
    totals = scoring.program(LanguageModel.score, self.training.precision)(
      devices.replicate(model), formulas
    )
    loss, accuracy = (float(each.sum() / formulas.lengths.sum()) for each in totals)
    return {"accuracy": accuracy, "loss": loss}

  def validate(self, model: LanguageModel) -> dict[str, float]:
    return {"score": -self._scores(model, _parts(self.data)[1])["loss"]}

  def split_names(self) -> Collection[str]:
    return suites()

  def probe_names(self) -> Collection[str]:
    return ()

  def check_request(self, request: EvaluationRequest) -> None:
    super().check_request(request)
    if request.sizes or request.data:
      raise UserError("The language model takes no --sizes or --data.")

  def evaluate(self, model: LanguageModel, request: EvaluationRequest) -> Evaluation:
    """Scores next tokens or, given splits, DSR with this prior and no constants."""
    if not request.splits:
      return Evaluation([{"split": "test", **self._scores(model, _parts(self.data)[2])}])
    guided = functools.partial(dsr.reinforce, constants=False, prior=model)
    return scoring.on_suites({"model": guided}, request)


def _parts(path: str | None) -> list[Sequences]:
  source = path or WIKIPEDIA.fetched("formulas")
  shapes = sorted({*filter(None, map(tokens_of, read_formulas(source, REAL)))})
  if len(shapes) < 10:
    raise UserError(
      f"{source} has only {len(shapes)} distinct formulas of the eight operators. It needs 10."
    )
  tokens = np.array([each + (END,) * (LONGEST - len(each)) for each in shapes], np.int32)
  tokens, tenth = np.random.default_rng(0).permutation(tokens), len(tokens) // 10
  parts = tokens[2 * tenth :], tokens[:tenth], tokens[tenth : 2 * tenth]
  return [Sequences._make((each, (each != END).sum(axis=1, dtype=np.int32) + 1)) for each in parts]
