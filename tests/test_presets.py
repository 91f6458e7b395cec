"""What every preset promises. A new preset joins by itself; a new study adds a `STUDIES` entry."""

import contextlib
import re
import shutil

import jax
import numpy as np
import pytest

import jaxsym
from jaxsym.training import devices, trainer
from jaxsym.training.run_directory import RunDirectory
from jaxsym.training.trainee import Job
from tests.helpers import final_state, losses, thorough
from tests.pointers import contract as pointers
from tests.regression import contract as regression
from tests.simplification import contract as simplification
from tests.thinking import contract as thinking
from tests.translation import contract as translation

STUDIES = {
  "thinking": thinking,
  "translation": translation,
  "pointers": pointers,
  "simplification": simplification,
  "regression": regression,
}

# One for each kind of loop, since a pack compiles slowly.
PACKED = ("prefix_sums", "mazes", "scan", "delaunay")

TRAINING = {
  "training.steps": 7,
  "training.batch_size": 2,
  "training.steps_per_dispatch": 2,
  "training.validate_every": 3,
}


# Each of these has the programs of another preset, at other sizes.
TWINS = {
  **dict.fromkeys(("rewriting", "polynomials", "integration", "ode"), "aim"),
  **dict.fromkeys(("aim_paper", "polynomials_paper", "daxy_paper"), "daxy"),
  **dict.fromkeys(("integration_paper", "ode_paper"), "scan_transformer"),
  **{"scan_paper": "scan_lstm", "delaunay_paper": "convex_hull_paper"},
  **{"neurewriter_paper": "neurewriter", "hiss_paper": "hiss"},
  **{"deepsymnet": "deepsymnet_paper"},
}
# These share most of their code with another preset of their study.
VARIANTS = {"mazes_paper", "chess", "chess_paper", "daxy", "scan_roles", "convex_hull", "tsp_paper"}
VARIANTS |= {"hiss", "formula_prior"}
DISTINCT = [
  thorough(info) if info.name in VARIANTS else info
  for info in jaxsym.list_presets()
  if info.name not in TWINS
]


@pytest.mark.parametrize("names", TWINS.items(), ids=str)
def test_a_twin_has_the_network_and_the_loss_of_a_preset_that_is_tested(names):
  twin, tested = map(jaxsym.experiment, names)
  assert type(twin.model) is type(tested.model)
  assert type(twin).compute_loss is type(tested).compute_loss


@pytest.fixture(scope="module", params=DISTINCT, ids=lambda info: info.name)
def tiny(request, tmp_path_factory):
  experiment = jaxsym.experiment(request.param.name, TRAINING)
  return STUDIES[request.param.study].shrink(experiment, tmp_path_factory.mktemp("data"))


@contextlib.contextmanager
def recorded_programs():
  """Yields each program made by `devices.compiled`, with the shapes of its first call."""
  programs, compiled = {}, devices.compiled

  def recording(*arguments, **options):
    program = compiled(*arguments, **options)

    def call(*values):
      programs.setdefault(program, jax.eval_shape(lambda: values))
      return program(*values)

    return call

  with pytest.MonkeyPatch.context() as patch:
    patch.setattr(devices, "compiled", recording)
    yield programs


@pytest.fixture(scope="module")
def trained(tiny, tmp_path_factory):
  STUDIES[tiny.study].forget_programs()
  with recorded_programs() as programs:
    model = jaxsym.train(tiny, tmp_path_factory.mktemp("run")).model
  STUDIES[tiny.study].forget_programs()
  return model, programs, [program._cache_size() for program in programs]


def test_each_program_compiles_a_bounded_number_of_times(trained):
  # Dispatches of two lengths, three validations and an evaluation, on problems of one size.
  _, _, compilations = trained
  assert len(compilations) >= 2 and set(compilations) == {1}


def test_each_program_lowers_for_accelerators_without_host_callbacks(trained, monkeypatch):
  # Layers ask only whether the backend is a CPU, so this traces what any accelerator would run.
  monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
  for program, shapes in trained[1].items():
    retraced = jax.jit(lambda *values, program=program: program.__wrapped__(*values))
    text = jax.export.export(retraced, platforms=["cuda", "tpu"])(*shapes).mlir_module()
    assert not re.search(r"custom_call @\w*callback|stablehlo\.(send|recv|infeed|outfeed)", text)


def test_a_resumed_run_equals_an_unbroken_one(tiny, trained, tmp_path):
  unbroken = trained[0].run
  shutil.copytree(unbroken, tmp_path, dirs_exist_ok=True)
  shutil.rmtree(tmp_path / "checkpoints" / "7")
  assert RunDirectory(tmp_path).checkpoints.steps()[-1] == 6
  jaxsym.train(tiny, tmp_path)
  assert final_state(tmp_path) == final_state(unbroken)


def test_padding_changes_nothing(tiny, trained):
  plain, padded = STUDIES[tiny.study].outputs_with_and_without_padding(tiny, trained[0].network)
  assert np.abs(plain).max() > 0
  np.testing.assert_allclose(padded, plain, rtol=1e-4, atol=1e-5 * np.abs(plain).max())


def test_a_pack_matches_solo_runs(tiny, trained, tmp_path, request):
  if request.node.callspec.params["tiny"].name not in PACKED:
    pytest.skip("Another preset has the same loops.")
  jobs = [Job(tiny.replace(seed=seed), RunDirectory(tmp_path / str(seed))) for seed in (1, 0)]
  assert trainer.train(jobs) == [None, None]
  np.testing.assert_allclose(losses(tmp_path / "0"), losses(trained[0].run), rtol=1e-4)
  assert losses(tmp_path / "1") != losses(tmp_path / "0")
