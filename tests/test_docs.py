"""Runs what the manual tells users to type."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import jaxsym
from jaxsym.cli import main
from tests.helpers import thorough

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")]
# These run for longer than they compile.
OPTIMISED = {"JAX_DISABLE_MOST_OPTIMIZATIONS": "0"}


def blocks(page, language):
  return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)


def run(*command, folder, **variables):
  path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
  result = subprocess.run(
    command, cwd=folder, env=os.environ | {"PATH": path} | variables, capture_output=True, text=True
  )
  assert result.returncode == 0, result.stderr
  return result.stdout


def test_the_guide_trains_sweeps_and_evaluates_a_task_and_cell_of_its_own(tmp_path):
  (plugin,) = blocks("docs/guide.md", "python")
  (tmp_path / "latch.py").write_text(plugin)
  shown = run("bash", "-ec", "".join(blocks("docs/guide.md", "bash")), folder=tmp_path, **OPTIMISED)
  assert "\n0000111\n" in shown

  scores = {row["size"]: row["accuracy"] for row in jaxsym.report(tmp_path / "runs").rows}
  assert list(scores) == [16, 64, 256] and scores[256] > 0.5
  swept = jaxsym.report(tmp_path / "sweeps").rows
  assert [(row["model.cell.width"], row["seeds"], row["unfinished"]) for row in swept] == [
    (width, 2, 0) for width in (4, 8) for _ in range(2)
  ]


def test_the_expression_examples_run(tmp_path):
  examples = blocks("docs/expressions.md", "python") + blocks("docs/simplification.md", "python")
  examples += blocks("docs/regression.md", "python")
  assert "\nproved\nrefuted at x = -1\n" in run(
    sys.executable, "-c", "".join(examples), folder=tmp_path
  )


def test_the_python_examples_run(tmp_path):
  examples = "".join(blocks("README.md", "python") + blocks("docs/commands.md", "python"))
  assert run(sys.executable, "-c", examples, folder=tmp_path).startswith("1001\n")


@pytest.mark.parametrize(
  "study",
  [
    "translation",
    "pointers",
    *map(thorough, ["thinking", "rewriting", "simplification", "regression"]),
  ],
)
def test_the_experiment_script_writes_its_page_at_smoke_scale(study, tmp_path):
  flags = ["--scale=smoke", f"--workdir={tmp_path}", f"--out={tmp_path}"]
  run(sys.executable, "-m", f"experiments.{study}", *flags, folder=ROOT)
  page = tmp_path / f"{study}_smoke.md"
  assert "accuracy %" in page.read_text() and "failed)" not in page.read_text()
  files = [link for link in links(page) if link.suffix != ".md"]
  assert files and all(file.exists() for file in files)


def commands(page):
  lines = "".join(blocks(page, "bash")).replace("\\\n", "").splitlines()
  return [line for line in lines if re.search(r"(^|\| )jaxsym ", line)]


@pytest.mark.parametrize("page", [*filter(commands, PAGES)], ids=lambda page: page.name)
def test_every_command_has_sound_flags_and_names(page):
  for line in commands(page):
    words = shlex.split(line, comments=True)
    main.parse(words[words.index("jaxsym") + 1 :])
    presets = re.findall(r"--preset=([\w,]+)", line) if "--plugin" not in line else []
    for name in ",".join(presets).split(",") if presets else ():
      jaxsym.experiment(name, dict(re.findall(r"--set=([\w.]+)=(\S+)", line)))


def test_the_commands_that_need_no_training_run(tmp_path):
  quick = [line for line in commands("README.md") if not re.search("train|runs/", line)]
  lines = [blocks("docs/regression.md", "bash")[0], *quick]
  answers = run("bash", "-ec", "\n".join(lines), folder=tmp_path)
  assert "*a**1.5\n" in answers and "I_TURN_LEFT I_JUMP" in answers and "\nx - 1\n" in answers


def links(page):
  prose = re.sub("```.*?```", "", page.read_text(), flags=re.S)
  return [page.parent / link for link in re.findall(r"]\((?!http)([^)#]+)", prose)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
  assert [link for link in links(page) if not link.exists()] == []
