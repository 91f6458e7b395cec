"""Runs what the manual tells users to type."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import jaxsym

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
  run("bash", "-ec", "".join(blocks("docs/guide.md", "bash")), folder=tmp_path, **OPTIMISED)

  scores = {row["size"]: row["accuracy"] for row in jaxsym.report(tmp_path / "runs").rows}
  assert list(scores) == [16, 64, 256] and scores[256] > 0.5
  swept = jaxsym.report(tmp_path / "sweeps").rows
  assert [(row["model.cell.width"], row["seeds"], row["unfinished"]) for row in swept] == [
    (width, 2, 0) for width in (4, 8) for _ in range(2)
  ]


def test_the_expression_examples_run(tmp_path):
  examples = blocks("docs/expressions.md", "python") + blocks("docs/simplification.md", "python")
  assert "\nproved\nrefuted at x = -1\n" in run(
    sys.executable, "-c", "".join(examples), folder=tmp_path
  )


def test_the_python_examples_run(tmp_path):
  examples = "".join(blocks("README.md", "python") + blocks("docs/commands.md", "python"))
  assert run(sys.executable, "-c", examples, folder=tmp_path, **OPTIMISED).startswith("1001\n")


@pytest.mark.parametrize("study", ["thinking", "translation", "pointers", "rewriting"])
def test_the_experiment_script_writes_its_page_at_smoke_scale(study, tmp_path):
  flags = ["--scale=smoke", f"--workdir={tmp_path}", f"--out={tmp_path}"]
  run(sys.executable, "-m", f"experiments.{study}", *flags, folder=ROOT)
  page = tmp_path / f"{study}_smoke.md"
  assert "accuracy %" in page.read_text() and "failed)" not in page.read_text()
  files = [link for link in links(page) if link.suffix != ".md"]
  assert files and all(file.exists() for file in files)


def links(page):
  prose = re.sub("```.*?```", "", page.read_text(), flags=re.S)
  return [page.parent / link for link in re.findall(r"]\((?!http)([^)#]+)", prose)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
  assert [link for link in links(page) if not link.exists()] == []
