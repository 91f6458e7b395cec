"""One device, four simulated devices and two processes on loopback agree."""

import shutil
import signal
import socket

import numpy as np
import pytest

import jaxsym
from tests.helpers import final_state, finished, losses, rows, wait_for

# No count here divides by four.
SETTINGS = {
  "training.steps": 8,
  "training.batch_size": 6,
  "training.steps_per_dispatch": 2,
  "training.validate_every": 4,
  "training.optimiser.learning_rate": 1e-4,
  "loss.iterations": 3,
  "loss.maturity": 6,
  "validation.size": 12,
  "validation.count": 7,
  "testing.sizes": 12,
  "testing.count": 7,
}
TRAIN = ["train", "--preset=prefix_sums", "--init_from=prefix_sums", "--json"]
TRAIN += [f"--set={path}={value}" for path, value in SETTINGS.items()]


def train_here(workdir):
  return jaxsym.train("prefix_sums", workdir, init_from="prefix_sums", overrides=SETTINGS)


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
  return train_here(tmp_path_factory.mktemp("alone"))


@pytest.fixture
def spawn_pair(spawn):
  def start(*arguments):
    with socket.create_server(("127.0.0.1", 0)) as server:
      joining = [f"--coordinator=127.0.0.1:{server.getsockname()[1]}", "--processes=2"]
    return [spawn(*arguments, *joining, f"--process_id={rank}", devices=1) for rank in range(2)]

  return start


def assert_agrees(workdir, alone):
  np.testing.assert_allclose(losses(workdir), losses(alone.model.run), rtol=1e-3)
  for name, weight in jaxsym.load(workdir).weights().items():
    np.testing.assert_allclose(weight, alone.model.weights()[name], atol=2e-5)


def test_four_devices_agree_with_one_and_resume_on_it(spawn, alone, tmp_path):
  (row,) = rows(finished(spawn(*TRAIN, f"--workdir={tmp_path}", devices=4)))
  assert len(jaxsym.load(tmp_path).manifest.environment["devices"]) == 4
  assert_agrees(tmp_path, alone)
  assert row == alone.evaluation.rows[0] and (row["count"], row["accuracy"]) == (7, 1)
  shutil.rmtree(tmp_path / "checkpoints" / "8")
  train_here(tmp_path)
  assert_agrees(tmp_path, alone)


def test_two_processes_agree_with_one(spawn_pair, alone, tmp_path):
  for process in spawn_pair(*TRAIN, f"--workdir={tmp_path}"):
    assert rows(finished(process)) == alone.evaluation.rows
  assert_agrees(tmp_path, alone)
  assert len(list((tmp_path / "evaluations").iterdir())) == 1


@pytest.mark.thorough
def test_a_signal_to_one_host_stops_both_and_a_sweep_resumes(spawn_pair, line_plugin, tmp_path):
  jaxsym.create_sweep(tmp_path, "line", grid={"pause": [0.1, 0]}, plugins=line_plugin)
  processes = spawn_pair("sweep", "run", tmp_path)
  wait_for(processes[1], tmp_path, "runs/000/checkpoints/40")
  processes[1].terminate()
  assert [process.wait(60) for process in processes] == [128 + signal.SIGTERM] * 2
  assert [each.state for each in jaxsym.sweep_status(tmp_path)] == ["unfinished", "waiting"]
  for process in spawn_pair("sweep", "run", tmp_path):
    assert "2 finished" in finished(process)
  assert final_state(tmp_path / "runs/000") == final_state(tmp_path / "runs/001")
