"""Presets of the regression study. docs/regression.md has their results."""

from jaxsym.studies.regression.baselines.prior import FormulaPrior
from jaxsym.studies.regression.deepsymnet.corpus import Corpus
from jaxsym.studies.regression.deepsymnet.experiment import Regression
from jaxsym.studies.regression.deepsymnet.network import Transformer
from jaxsym.training.experiment import Training
from jaxsym.training.optimiser import Constant, Cosine, Optimiser


def deepsymnet() -> Regression:
  """A small network with derived inputs, whose labels give every term a weight."""
  optimiser = Optimiser(
    learning_rate=2e-3, clip=1, weight_decay=0.01, schedule=Cosine(warmup_steps=300)
  )
  return Regression(
    corpus=Corpus(source="trees", draws=400_000, balance=0.3, weighted=True, one_sided=0.25),
    training=Training(
      steps=40_000, batch_size=64, optimiser=optimiser, steps_per_dispatch=50, validate_every=4000
    ),
    views=6,
  )


def deepsymnet_paper() -> Regression:
  """DSN2 of Wu et al. (2023), with its sizes, inputs, sampling, merging, balancing and beam.

  Departures: blocks normalise their inputs; one pair of networks serves all depths, and both learn
  from the same batches at one rate; points are fresh for every sample, and are drawn where the
  formula is defined; the beam ranks by probability; constants are fitted by Levenberg-Marquardt.
  """
  optimiser = Optimiser(method="adam", learning_rate=1e-4, clip=0.5, schedule=Constant())
  return Regression(
    model=Transformer(
      width=512, layers=6, heads=8, hidden=512, dropout=0.1, features="raw", stages=2
    ),
    corpus=Corpus(draws=3_600_000),
    training=Training(
      steps=780_000,
      batch_size=640,
      optimiser=optimiser,
      steps_per_dispatch=20,
      validate_every=10_000,
    ),
    beam=40,
    restarts=1,
  )


def formula_prior() -> FormulaPrior:
  """The network of Kim et al. (2021), on the Wikipedia formulas of Guimerà et al. (2020)."""
  optimiser = Optimiser(learning_rate=2e-3, clip=1, weight_decay=0.1)
  return FormulaPrior(
    training=Training(steps=1000, batch_size=32, optimiser=optimiser, validate_every=100)
  )
