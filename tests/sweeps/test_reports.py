"""Reports over run directories that are written here by hand, with known figures."""

import csv
import dataclasses
import json
import subprocess
import sys

import numpy as np
import pytest
from matplotlib import image

import jaxsym
from jaxsym.files import tabulating
from jaxsym.training.manifest import Manifest


def write_run(folder, preset, settings, accuracy=None, state="finished", size=512):
  manifest = Manifest.of(jaxsym.experiment(preset, settings), preset, 1234, None, {})
  manifest.write(folder)
  (folder / "metrics.jsonl").write_text('{"step": 9, "seconds": 60}\n{"step": 1')
  if state is not None:
    (folder / "ending.json").write_text(json.dumps({"state": state, "step": accuracy and 9}))
  if accuracy is not None:
    write_evaluation(folder / "evaluations" / "step-9", accuracy, size)


def write_evaluation(folder, accuracy, size):
  folder.mkdir(parents=True)
  row = {"step": 9, "size": size, "count": 10, "iterations": 3, "accuracy": accuracy, "peak": 1}
  (folder / "request.json").write_text('{"seed": 0}')
  (folder / "results.jsonl").write_text(json.dumps(row))
  (folder / "curves.json").write_text(json.dumps({f"size {size}": {"last": [0, 1, accuracy]}}))


@pytest.fixture
def runs(tmp_path):
  for seed, accuracy in enumerate([0.9, 0.6, 0.3]):
    write_run(tmp_path / f"a{seed}", "prefix_sums_paper", {"seed": seed}, accuracy)
  write_run(tmp_path / "a3", "prefix_sums_paper", {"seed": 3}, state="failed")
  write_run(tmp_path / "a4", "prefix_sums_paper", {"seed": 4}, state=None)
  write_run(tmp_path / "b", "prefix_sums_paper", {"loss.alpha": 0}, 0.5)
  write_run(tmp_path / "c", "mazes", {}, 0.99999, size=33)
  return tmp_path


def test_groups_count_every_seed_beside_the_published_figure(runs):
  report = jaxsym.report([runs, runs / "a0"])
  both, recall_only, mazes = report.rows
  assert list(both)[:3] == ["preset", "loss.alpha", "size"]
  assert (both["seeds"], both["failed"], both["unfinished"]) == (5, 1, 1)
  figures = [both[name] for name in ("accuracy", "accuracy_spread", "accuracy_of_all_seeds")]
  np.testing.assert_allclose(figures, [0.6, np.std([0.9, 0.6, 0.3], ddof=1), 1.8 / 5])
  assert (both["parameters"], both["training_seconds"]) == (1234, 60)
  np.testing.assert_allclose([both["published"], recall_only["published"]], [0.9712, 0.9619])
  assert mazes["published"] is None and len(report.seed_rows) == 7
  for cell in ("60.00 ± 30.00", "5 (1 failed, 1 unfinished)", "97.12 ± 1.88", "36.00", "99.99"):
    assert f" {cell} |" in report.markdown()


def test_a_later_evaluation_of_the_best_step_replaces_or_adds(runs):
  write_evaluation(runs / "b" / "evaluations" / "step-9-2", 0.7, 512)
  write_evaluation(runs / "b" / "evaluations" / "step-9-10", 0.8, 512)
  write_evaluation(runs / "b" / "evaluations" / "step-9-3", 0.2, 64)
  write_evaluation(runs / "b" / "evaluations" / "step-90", 1.0, 512)
  rows = jaxsym.report(runs / "b").rows
  assert [(row["size"], row["accuracy"]) for row in rows] == [(64, 0.2), (512, 0.8)]


def test_other_code_other_tests_and_other_programs_spoil_no_row(runs):
  write_evaluation(runs / "a0" / "evaluations" / "step-9-2", 0.0, 512)
  (runs / "a0/evaluations/step-9-2/request.json").write_text('{"seed": 0, "sources": ["edited"]}')
  write_evaluation(runs / "a1" / "evaluations" / "step-9-2", 0.5, 64)
  (runs / "a2" / "config.json").write_text('{"learning_rate": 1}')
  extra, usual = jaxsym.report([runs]).rows[:2]
  assert (extra["unevaluated"], extra["accuracy_of_all_seeds"]) == (1, pytest.approx(0.5 / 3))
  assert usual["accuracy"] == pytest.approx(0.75)


def test_edited_plugin_code_is_never_averaged_with_the_old(runs):
  edited = dataclasses.replace(Manifest.read(runs / "a1"), sources={"cell.py": "abcdef123"})
  edited.write(runs / "a1")
  rows = jaxsym.report([runs / "a0", runs / "a1"]).rows
  assert [(row["plugin code"], row["seeds"]) for row in rows] == [(None, 1), ("abcdef12", 1)]


def test_the_command_saves_every_format_without_jax(runs):
  program = (
    "import sys, jaxsym.cli.main as m; m.main(sys.argv[1:]); assert 'jax' not in sys.modules"
  )
  command = [sys.executable, "-c", program, "report", runs, "--format=latex"]
  output = subprocess.check_output(command, text=True)
  saved = runs / "report"
  assert output == (saved / "report.tex").read_text()
  assert r"prefix\_sums\_paper" in output and r"60.00 $\pm$ 30.00" in output and "toprule" in output
  first = next(csv.DictReader((saved / "report.csv").read_text().splitlines()))
  assert float(first["accuracy"]) == pytest.approx(0.6)
  for name in ("size", "iteration"):
    blue = abs(image.imread(saved / f"accuracy_by_{name}.png")[..., :3] - [0, 0.447, 0.698])
    assert (blue.max(-1) < 0.01).any() and (saved / f"accuracy_by_{name}.pdf").exists()


def test_users_text_stays_text():
  rows = [{"data": "=SUM(A1)|<b>*x*\n\\hline & 5%", "value": -1.5}]
  assert [*csv.reader(tabulating.csv_table(rows).splitlines(True))][1] == [
    f"'{rows[0]['data']}",
    "-1.5",
  ]
  assert r"=SUM(A1)\|\<b\>\*x\* \\hline \& 5%" in tabulating.markdown_table(rows)
  assert r"\textbackslash{}hline \& 5\%" in tabulating.latex_table(rows)
