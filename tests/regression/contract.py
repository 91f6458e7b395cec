"""What the tests of every preset need to know about symbolic regression."""

import jax
import numpy as np

from jaxsym.encoding.sequences import Sequences
from jaxsym.studies.regression import scoring
from jaxsym.studies.regression.baselines.prior import FormulaPrior

FORMULAS = [f"{function}(a {sign} b)" for function in ("sin", "exp", "log") for sign in "+-*/^"]


def shrink(experiment, folder):
  if isinstance(experiment, FormulaPrior):
    (folder / "formulas.txt").write_text("\n".join(FORMULAS))
    return experiment.override({"data": str(folder / "formulas.txt"), "model.width": 4})
  sizes = {"model.width": 4, "model.heads": 1, "model.layers": 1, "model.hidden": 4}
  counts = {"beam": 2, "testing.count": 1, "validation.count": 2}
  return experiment.override(sizes | counts | {"corpus.draws": 4000})


def forget_programs():
  scoring.program.cache_clear()


def outputs_with_and_without_padding(experiment, model):
  def loss(width):
    tokens = np.pad([[5, 1, 1, 2]], ((0, 0), (0, width - 4)))
    labels = Sequences(tokens, np.array([5]))
    if isinstance(experiment, FormulaPrior):
      return jax.jit(lambda each: each.score(labels)[0])(model)
    x = np.random.default_rng(0).normal(size=(1, 3, 20))
    return jax.jit(lambda each: each.loss(experiment.model.inputs(x, x[:, 0]), labels))(model)

  return loss(8), loss(12)
