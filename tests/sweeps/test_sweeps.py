"""Creating, running and resuming sweeps, with real worker processes."""

import shutil
import signal
import time
from pathlib import Path

import numpy as np
import pytest

import jaxsym
from jaxsym import UserError
from jaxsym.api.sweeps.running import gpu_share
from tests.helpers import final_state, finished, losses, rows, wait_for


def states(folder):
  return [status.state for status in jaxsym.sweep_status(folder)]


@pytest.fixture
def create(line_plugin, tmp_path):
  return lambda **options: jaxsym.create_sweep(tmp_path, "line", plugins=line_plugin, **options)


def test_a_grid_expands_in_order_and_without_repeats(cli, tmp_path):
  command = ["sweep", "create", tmp_path, "--preset=prefix_sums,mazes", "--seeds=0-1,5"]
  command += ["--grid=testing.sizes=[5,7],[9]", "--grid=loss.noise=0.1,1e-1"]
  assert cli(*command)[:2] == cli(*command)[:2] == (0, f"{tmp_path} has 12 entries.\n")
  entries = rows(cli("sweep", "status", tmp_path, "--json")[1])
  assert [tuple(entry["label"].values()) for entry in entries] == [
    (preset, sizes, 0.1, seed)
    for preset in ("prefix_sums", "mazes")
    for sizes in ([5, 7], [9])
    for seed in (0, 1, 5)
  ]
  assert cli("sweep", "size", tmp_path, "--pack=2")[1] == "8\n"
  assert "from 0 to 11" in cli("sweep", "run", tmp_path, "--index=12")[2]
  assert "other settings" in cli(*command, "--set=training.steps=5")[2]


def test_a_failed_entry_stops_no_other_and_only_it_is_rerun(cli, create, tmp_path):
  create(grid={"fault": ["dies", "raises", ""], "training.steps": [20, 30]})
  status, output, errors = cli("sweep", "run", tmp_path, "--workers=2")
  assert status == 1 and "4 of 6 did not finish" in errors
  assert states(tmp_path) == ["failed"] * 4 + ["finished"] * 2
  assert "Entry 0: Its process died of SIGKILL" in output and "Entry 3: KeyError" in output
  assert "Traceback" in (tmp_path / "logs" / "003.log").read_text()

  before = {path: path.stat().st_mtime_ns for path in (tmp_path / "runs" / "005").rglob("*")}
  assert cli("sweep", "run", tmp_path, "--index=5")[0] == 0
  assert before == {path: path.stat().st_mtime_ns for path in (tmp_path / "runs/005").rglob("*")}
  assert [(row["seeds"], row["failed"]) for row in jaxsym.report(tmp_path).rows] == (
    [(1, 1)] * 4 + [(1, 0)] * 2
  )
  assert jaxsym.report(tmp_path).rows[-1]["parameters"] == 2


def test_a_killed_sweep_leaves_no_worker_and_a_damaged_record_stops_nothing(
  spawn, create, tmp_path
):
  create(grid={"pause": [0.3, 0]})
  process = spawn("sweep", "run", tmp_path)
  wait_for(process, tmp_path, "runs/000/metrics.jsonl")
  process.kill()
  while states(tmp_path)[0] == "running":
    time.sleep(0.1)
  assert states(tmp_path) == ["unfinished", "waiting"]
  (tmp_path / "runs/000/ending.json").touch()
  assert states(tmp_path) == ["failed", "waiting"]


def test_a_stopped_sweep_resumes_to_the_same_weights(
  spawn, create, train_line, tmp_path_factory, tmp_path
):
  create(grid={"pause": [0.15, 0]})
  process = spawn("sweep", "run", tmp_path)
  wait_for(process, tmp_path, "runs/000/metrics.jsonl")
  assert states(tmp_path) == ["running", "waiting"]
  process.send_signal(signal.SIGINT)
  _, errors = process.communicate()
  assert process.returncode == 128 + signal.SIGINT and "Traceback" not in errors
  assert states(tmp_path) == ["unfinished", "waiting"]
  finished(spawn("sweep", "run", tmp_path))
  assert "Resuming" in (tmp_path / "logs" / "000.log").read_text()
  solo = train_line(tmp_path_factory.mktemp("solo")).model.run
  assert (
    final_state(tmp_path / "runs/000") == final_state(tmp_path / "runs/001") == final_state(solo)
  )


def test_packed_seeds_match_solo_runs_and_fail_alone(
  create, train_line, tmp_path, tmp_path_factory
):
  settings = {"poisoned_step": 55, "poisoned_seed": 1}
  create(seeds=range(3), grid={"fault": ["", "reads_seed"]}, overrides=settings)
  statuses = jaxsym.run_sweep(tmp_path, pack=3)
  assert [status.state for status in statuses] == [
    "finished",
    "failed",
    "finished",
    *["failed"] * 3,
  ]
  assert "non-finite at step 55" in statuses[1].reason and "cannot be packed" in statuses[3].reason
  for seed in (0, 2):
    solo = train_line(tmp_path_factory.mktemp("solo"), seed=seed, **settings).model.run
    np.testing.assert_allclose(losses(tmp_path / f"runs/00{seed}"), losses(solo), 1e-3, 1e-7)


def test_an_evaluation_sweep_scores_every_checkpoint_by_size_and_iterations(cli, tmp_path):
  settings = {"training.steps": 4, "training.validate_every": 2, "validation.size": 20}
  settings |= {"validation.count": 3, "testing.sizes": 20, "testing.count": 3}
  jaxsym.train("prefix_sums", tmp_path / "run", init_from="prefix_sums", overrides=settings)
  request = {"sizes": [8, 20], "iterations": [10, 80], "count": 3}
  direct = jaxsym.evaluate(tmp_path / "run", step="all", **request)
  flags = ["--sizes=8,20", "--iterations=10,80", "--count=3", f"--model={tmp_path / 'run'}"]
  assert "4 entries" in cli("sweep", "create", tmp_path / "sweep", *flags)[1]
  shutil.rmtree(tmp_path / "run")
  assert cli("sweep", "run", tmp_path / "sweep")[0] == 0
  report = jaxsym.report(tmp_path / "sweep", metrics=["last"])
  assert [
    (row["checkpoint"], row["size"], row["iterations"], row["last"]) for row in report.rows
  ] == [
    (row["step"], row["size"], figures["iterations"], figures["last"])
    for evaluation in direct
    for row in evaluation.rows
    for figures in (*row["earlier"], row)
  ]
  assert {row["accuracy"] for row in report.rows} == {0, 1}


def test_plugins_travel_and_an_edit_never_gets_stale_results(spawn, line_plugin, tmp_path):
  code = tmp_path / "code"
  (code / "lab").mkdir(parents=True)
  (code / "lab" / "__init__.py").write_text("from . import constants\n")
  (code / "lab" / "constants.py").write_text("SLOPE = 3\n")
  source = Path(line_plugin).read_text().replace("- 3 * batch", "- lab.constants.SLOPE * batch")
  (code / "mine.py").write_text(source.replace("import jaxsym\n", "import jaxsym\nimport lab\n"))
  create = ["sweep", "create", tmp_path / "made", "--preset=line", f"--plugin={code / 'mine.py'}"]
  finished(spawn(*create))
  sweep = shutil.copytree(tmp_path / "made", tmp_path / "moved")

  (code / "lab" / "constants.py").write_text("SLOPE = -30\n")
  assert "other settings, data or plugin code" in spawn(*create).communicate()[1]
  _, errors = spawn("sweep", "run", sweep).communicate()
  assert "constants.py has changed. This sweep is of the earlier code" in errors
  assert jaxsym.report(sweep).rows[0]["accuracy"] == 1

  train = ["train", "--preset=line", f"--plugin={code / 'mine.py'}", f"--workdir={sweep}/runs/000"]
  assert "another version of lab/constants.py" in spawn(*train).communicate()[1]
  (sweep / "plugins" / "lab" / "constants.py").write_text("SLOPE = 4\n")
  with pytest.raises(UserError, match="py has been edited"):
    jaxsym.run_sweep(sweep)


def test_workers_share_out_the_gpus(monkeypatch):
  monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,5,6,7")
  assert [gpu_share(slot, 2) for slot in range(2)] == [
    {"CUDA_VISIBLE_DEVICES": "4,5"},
    {"CUDA_VISIBLE_DEVICES": "6,7"},
  ]
  assert gpu_share(5, 6) == {"CUDA_VISIBLE_DEVICES": "5", "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
