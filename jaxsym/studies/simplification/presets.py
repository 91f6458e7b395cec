"""Presets of the simplification study. docs/simplification.md has their results."""

from jaxsym.studies.simplification.hiss import Hiss
from jaxsym.studies.simplification.neurewriter import NeuRewriter
from jaxsym.studies.simplification.proposer import Sizes
from jaxsym.studies.simplification.rewriter import Policy
from jaxsym.training.experiment import Training
from jaxsym.training.optimiser import Constant, Exponential, Optimiser


def neurewriter() -> NeuRewriter:
  """A narrow network whose pickers also see what each family would remove at once."""
  optimiser = Optimiser(learning_rate=4e-3, clip=5, weight_decay=0.01)
  training = Training(
    steps=2000, batch_size=128, optimiser=optimiser, steps_per_dispatch=20, validate_every=1000
  )
  return NeuRewriter(training=training)


def neurewriter_paper() -> NeuRewriter:
  """The sizes, rate, batch and loss weights of Chen and Tian (2019).

  Departures: the rules are made valid; only those that apply are offered; the reward counts nodes;
  a return ignores losses after the best expression, and the critic's loss is Huber's, both much as
  in their code; operators share the Tree-LSTM's weights; their data is not available.
  """
  optimiser = Optimiser(method="adam", learning_rate=1e-4, clip=5, schedule=Exponential(end=0.005))
  return NeuRewriter(
    model=Policy(width=512, hidden=256, lookahead=False),
    training=Training(
      steps=50_000, batch_size=128, optimiser=optimiser, steps_per_dispatch=20, validate_every=5000
    ),
    largest=64,
    training_rewrites=50,
    stop=0,
    critic_weight=10,
  )


def hiss() -> Hiss:
  """Learns from its own shortest samples, which needs far fewer trees than the paper's gradient."""
  optimiser = Optimiser(learning_rate=4e-3, clip=1, weight_decay=0.01)
  training = Training(
    steps=6000, batch_size=64, optimiser=optimiser, steps_per_dispatch=10, validate_every=1500
  )
  return Hiss(training=training)


def hiss_paper() -> Hiss:
  """The sizes, rate, beam, rewards and stages of Shi et al. (2020).

  Departures: batches of 32, not 1; Halide's division, with Z3 behind each rule that is used; the
  decoder attends by products and may point; the selector reads the tree that would be decoded, and
  learns by cross-entropy whether that succeeds.
  """
  optimiser = Optimiser(method="adam", learning_rate=1e-3, schedule=Constant())
  return Hiss(
    model=Sizes(width=32, embedding_width=64, selector_width=8, longest=15),
    training=Training(
      steps=200_000, batch_size=32, optimiser=optimiser, steps_per_dispatch=4, validate_every=10_000
    ),
    objective="reinforce",
    samples=20,
    stages=(0.4, 0.6, 0.8),
    beam=20,
    threshold=0.1,
  )
