"""Presets of the sequence-to-sequence study. docs/translation.md has their results."""

from jaxsym.expr.sampling import Sampler
from jaxsym.studies.translation.daxy import Daxy
from jaxsym.studies.translation.experiment import Translation
from jaxsym.studies.translation.grammar.experiment import GrammarTranslation
from jaxsym.studies.translation.networks import Recurrent, Roles, Transformer
from jaxsym.studies.translation.rewriting.aim import Aim
from jaxsym.studies.translation.rewriting.calculus import Equations, Integration
from jaxsym.studies.translation.rewriting.equations import Ode1
from jaxsym.studies.translation.rewriting.experiment import Rewriting
from jaxsym.studies.translation.rewriting.integrals import Bwd
from jaxsym.studies.translation.rewriting.networks import Trees
from jaxsym.studies.translation.rewriting.polynomial_task import Polynomials
from jaxsym.studies.translation.rewriting.task import Expressions
from jaxsym.studies.translation.scan import Scan
from jaxsym.training.experiment import Sample, Training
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


def _rewriting(
  task: Expressions, model: Trees, steps: int, batch_size: int, decay: float, beam: int = 1
) -> Rewriting:
  training = _batched(steps, 5e-3, batch_size, decay).replace(validate_every=steps // 4)
  return Rewriting(
    task=task, model=model, training=training, beam=beam, validation=Sample(count=1000)
  )


def rewriting() -> Rewriting:
  return _rewriting(Expressions(), Trees(), 4000, 32, 0.1)


def aim() -> Rewriting:
  return _rewriting(Aim(longest=63), Trees(dropout=0.1), 12_000, 64, 0.1)


def polynomials() -> Rewriting:
  return _rewriting(Polynomials(), Trees(), 30_000, 64, 0.03)


def integration() -> Rewriting:
  return _rewriting(
    Integration(count=400_000, by_parts=80_000, longest=95), Trees(), 24_000, 64, 0.03, beam=10
  )


def ode() -> Rewriting:
  return _rewriting(Equations(count=80_000, longest=95), Trees(), 6000, 64, 0.1, beam=10)


def _piotrowski(task: Expressions) -> Rewriting:
  """Two LSTM layers of 128 units with attention, on the tokens of the authors' files.

  The rest is our choice: multiplicative attention, dropout 0.1, and 8,000 AdamW steps of 32.
  """
  model = Recurrent(width=128, attention="multiplicative", dropout=0.1, teacher_forcing=1)
  training = _batched(8000, 5e-3, decay=0.1).replace(validate_every=4000)
  task = task.replace(reads="bracketed", writes="infix", digits=False)
  return Rewriting(task=task, model=model, training=training, validation=Sample(count=1000))


def aim_paper() -> Rewriting:
  """The network of Piotrowski et al. (2019) on all the rules together; see `_piotrowski`."""
  return _piotrowski(Aim())


def polynomials_paper() -> Rewriting:
  """The same network. Departures: its training pairs are generated, and of all six sets at once."""
  return _piotrowski(Polynomials())


def _lample(task: Expressions) -> Rewriting:
  """The Transformer, batch and rate of Lample and Charton (2020), on up to 15 operators.

  Departures: 2 million pairs, not 40; layers normalise first, and positions are sinusoidal; the
  output layer is not tied; the beam is not normalised by length; our own normal form is the
  simplifier.
  """
  optimiser = Optimiser(method="adam", learning_rate=1e-4, clip=5, schedule=Constant())
  return Rewriting(
    task=task.replace(count=2_000_000, held_out=0.0025, longest=511),
    model=Transformer(width=512, layers=6, heads=8, hidden=2048),
    training=Training(steps=300_000, batch_size=256, optimiser=optimiser, validate_every=10_000),
    beam=10,
  )


def integration_paper() -> Rewriting:
  """Backward integrals; `_lample` lists the departures."""
  return _lample(Integration(route=Bwd(sampler=Sampler(smallest=3, integers=(-5, 5)))))


def ode_paper() -> Rewriting:
  """First-order equations; `_lample` lists the departures."""
  return _lample(Equations(route=Ode1(sampler=Sampler(smallest=3, integers=(-5, 5)))))
