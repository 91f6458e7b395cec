"""Presets of the sequence-to-sequence study. docs/translation.md has their results."""

from jaxsym.studies.translation.daxy import Daxy
from jaxsym.studies.translation.experiment import Translation
from jaxsym.studies.translation.grammar.experiment import GrammarTranslation
from jaxsym.studies.translation.networks import Recurrent, Roles, Transformer
from jaxsym.studies.translation.scan import Scan
from jaxsym.training.experiment import Training
from jaxsym.training.optimiser import Constant, Optimiser


def _batched(steps: int, rate: float, batch_size: int = 32, decay: float = 0) -> Training:
  optimiser = Optimiser(learning_rate=rate, clip=1, weight_decay=decay)
  return Training(steps=steps, batch_size=batch_size, optimiser=optimiser, validate_every=1000)


def _one_at_a_time() -> Training:
  return Training(
    steps=100_000,
    batch_size=1,
    optimiser=Optimiser(method="adam", learning_rate=1e-3, clip=5, schedule=Constant()),
    steps_per_dispatch=500,
    validate_every=10_000,
  )


def scan() -> GrammarTranslation:
  """Induces a grammar and trains its scorer, with a small attention GRU to fall back on."""
  network = Recurrent(
    cell="gru", width=64, layers=1, attention="additive", dropout=0, teacher_forcing=1
  )
  return GrammarTranslation(task=Scan(), model=network, training=_batched(600, 1e-2))


def scan_lstm() -> Translation:
  """The paper's overall best network, in batches, with AdamW and a decaying learning rate."""
  return Translation(task=Scan(), model=Recurrent(), training=_batched(2000, 8e-3, decay=0.3))


def scan_paper() -> Translation:
  """The overall best network of Lake and Baroni (2018), with their recipe.

  The paper leaves these open: embeddings are as wide as the layers; teacher forcing is decided
  once per sequence; a sequence that is not forced runs to its target's length. One departure: the
  checkpoint is that which is best on a sample of the training pairs, rather than the last.
  """
  return Translation(task=Scan(), model=Recurrent(), training=_one_at_a_time())


def scan_roles() -> Translation:
  """The network of Li et al. (2019), with far smaller batches."""
  return Translation(task=Scan(), model=Roles(), training=_batched(5000, 1e-2, 64))


def scan_transformer() -> Translation:
  return Translation(task=Scan(), model=Transformer(), training=_batched(4000, 3e-3))


def daxy() -> Translation:
  """A network a third as wide and half as deep as the paper's, always teacher-forced."""
  model = Recurrent(width=128, layers=1, attention="additive", dropout=0.2, teacher_forcing=1)
  return Translation(task=Daxy(), model=model, training=_batched(4000, 5e-3, decay=0.1))


def daxy_paper() -> Translation:
  """The paper's translation network and recipe, as in `scan_paper`, on reconstructed sentences."""
  model = Recurrent(width=400, attention="additive", dropout=0.05)
  return Translation(task=Daxy(), model=model, training=_one_at_a_time())
