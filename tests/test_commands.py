"""The commands, as a user runs them."""

import itertools
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from matplotlib import image

import jaxsym
from tests.helpers import losses, rows

WALLED = """\
#########
#S..#...#
###.#.#.#
#...#.#.#
#.###.#.#
#.....#G#
#########"""

TINY = ["--set=training.steps=6", "--set=validation.count=2", "--set=validation.size=8"]
TINY += ["--set=testing.sizes=8", "--set=testing.count=2", "--set=loss.maturity=0"]


def parity(bits):
  return "".join(str(total % 2) for total in itertools.accumulate(map(int, bits)))


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
  monkeypatch.chdir(tmp_path)


def test_the_version_is_the_changelogs_latest(cli):
  changelog = (Path(__file__).parent.parent / "CHANGELOG.md").read_text()
  assert cli("--version") == (0, f"jaxsym {changelog.split('## ')[1].split()[0]}\n", "")


def test_help_and_list_do_not_import_jax():
  program = """
import sys
from pathlib import Path
from jaxsym.cli.main import main
for arguments in ([], ["list"], ["solve", "--help"]):
  assert main(arguments) == 0
assert "jax" not in sys.modules
"""
  output = subprocess.check_output([sys.executable, "-c", program], text=True)
  assert "mazes_paper" in output and "--plot" in output and "--workdir" not in output


@pytest.mark.parametrize(
  ("arguments", "message"),
  [
    ("trian", "Did you mean 'train'"),
    ("train --preset=prefix_sum --workdir=w", "Did you mean 'prefix_sums'"),
    ("train --presett=mazes --workdir=w", "Did you mean '--preset'"),
    ("train --preset=mazes --workdir=w --set=task.sise=9", "Did you mean 'task.size'"),
    ("train --preset=mazes --workdir=w --set=task.size", "path=value"),
    ("train --preset=mazes --workdir=w --seed=x", "--seed"),
    ("train --preset=mazes --workdir=w --data=absent.txt", "absent.txt: No such file"),
    ("train --preset=mazes --workdir=w --plugin=absent.py", "not an existing .py file"),
    ("train --preset=mazes", "Missing --workdir"),
    ("eval --model=runs/absent", "Unknown model 'runs/absent'"),
    ("eval --model=mazes_paper", "No trained model ships"),
    ("eval --model=mazes --sizes=10", "must be odd"),
    ("eval --model=mazes --iterations=0", "iterations cannot be"),
    ("eval --model=mazes --iterations=10000001", "over the limit of 10,000,000"),
    ("eval --model=mazes --probes=nois", "Did you mean 'noise'"),
    ("eval --model=mazes --beam=2", "have no beam"),
    ("eval --model=convex_hull --iterations=3", "take no --iterations"),
    ("eval --model=convex_hull --splits=a", "takes no --splits"),
    ("train --preset=mazes --workdir=w --processes=2", "go together"),
    ("train --preset=mazes --workdir=w --device=tpu", "needs a TPU"),
    ("sweep creat s", "Did you mean 'sweep create'"),
    ("sweep create s", "Give --preset"),
    ("sweep create s --preset=mazes --seeds=4-0", "rising ranges"),
    ("sweep create s --preset=mazes --seeds=0-999999999", "over the limit of 10,000"),
    ("sweep create s --preset=mazes --seed=1", "Use --seeds"),
    ("sweep create s --preset=mazes --grid=task.size=9,10", "must be odd"),
    ("sweep create s --preset=mazes --grid=loss.nois=0,1", "Did you mean 'loss.noise'"),
    ("sweep create s --preset=mazes --grid=loss.noise=", "no entries"),
    ("sweep create s --preset=mazes --grid=loss.noise=0 --set=loss.noise=1", "fixed and swept"),
    ("sweep create s --preset=mazes --init_from=prefix_sums", "does not fit"),
    ("sweep create s --model=mazes --sizes=10", "must be odd"),
    ("sweep run s", "not a sweep"),
    ("report", "Missing DIR"),
    ("report .", "holds no run"),
    ("data fetch ches", "Did you mean 'chess'"),
    ("solve --model=maze x", "Did you mean 'mazes'"),
    ("solve --model=mazes absent.txt", "absent.txt: No such file"),
    ("solve --model=mazes x --plot=x.doc", "must end in"),
  ],
)
def test_a_mistake_gives_one_message_and_creates_nothing(cli, tmp_path, arguments, message):
  status, output, errors = cli(*arguments.split())
  assert (status, output) == (2, "")
  assert message in errors and errors.count("\n") == 1
  assert not any(tmp_path.iterdir())


def test_the_shipped_model_sums_strings_of_mixed_length(cli, tmp_path):
  strings = [format(3**power, "b") for power in (400, 0, 20, 5, 21)]
  (tmp_path / "bits.txt").write_text("\n".join(strings), encoding="utf-8-sig")
  status, output, _ = cli("solve", "--model=prefix_sums", "bits.txt", "--plot=bits.svg")
  assert status == 0 and output.split() == [parity(bits) for bits in strings]
  assert "<svg" in (tmp_path / "bits.svg").read_text()


def test_solve_says_when_a_problem_has_not_settled():
  long, short = jaxsym.solve("prefix_sums", ["10" * 100, "1101"], iterations=60)
  assert long.answer is None and "not settled after 60" in long.reason
  assert short.answer == "1001" and short.details["settled"]


def test_the_shipped_model_solves_and_draws_mazes(cli, tmp_path):
  blocked = WALLED.replace("#.....#G#", "#..#..#G#")
  (tmp_path / "m.txt").write_text(f"{WALLED}\n\n{blocked}\n\nG..\n##.\nS..")
  status, output, _ = cli("solve", "--model=mazes", "m.txt", "--json", "--plot=m.png")
  walled, unsolved, bare = rows(output)
  assert status == 0
  assert walled["answer"][0] == [1, 1] and walled["answer"][-1] == [5, 7]
  assert len(walled["answer"]) == 23
  assert unsolved["answer"] is None and "no route" in unsolved["reason"]
  assert bare["answer"] == [[2, 0], [2, 1], [2, 2], [1, 2], [0, 2], [0, 1], [0, 0]]
  path_colour = abs(image.imread("m.png")[..., :3] - [0, 0x72 / 255, 0xB2 / 255]).max(-1) < 0.01
  assert path_colour.mean() > 0.005

  (row,) = rows(cli("eval", "--model=mazes", "--data=m.txt", "--json")[1])
  assert (row["count"], row["unscorable"], row["accuracy"]) == (3, 1, 2 / 3)


def test_eval_extrapolates_and_never_overwrites(cli, tmp_path):
  command = ["eval", "--model=prefix_sums", "--sizes=16,96", "--count=8", "--out=results"]
  small, large = rows(cli(*command, "--json")[1])
  assert (small["size"], small["accuracy"], large["size"], large["accuracy"]) == (16, 1, 96, 1)
  assert small["mean_halt"] < large["mean_halt"]
  assert "100.0%" in cli(*command)[1]
  first, second = sorted((tmp_path / "results").iterdir())
  assert rows((second / "results.jsonl").read_text()) == [small, large]
  assert (
    len(json.loads((first / "curves.json").read_text())["size 96"]["last"]) == large["iterations"]
  )
  assert len(list(first.glob("accuracy_by_*.png"))) == 2


@pytest.mark.thorough
def test_training_on_a_file_in_bfloat16(cli, tmp_path):
  (tmp_path / "bits.txt").write_text("0110\n101\n111001\n")
  command = ["train", "--preset=prefix_sums", "--workdir=run", "--data=bits.txt", *TINY]
  command += ["--set=training.precision=bfloat16", "--json"]
  status, output, _ = cli(*command)
  assert status == 0 and rows(output)[0]["step"] == 6
  assert jaxsym.load("run").experiment.training.precision == "bfloat16"
  cli(*command, "--workdir=exact", "--set=training.precision=float32")
  assert 0 < abs(losses(tmp_path / "run")[-1] - losses(tmp_path / "exact")[-1]) < 0.05
  (tmp_path / "bits.txt").write_text("0110\n")
  assert "--data checksum" in cli(*command)[2]


def test_a_run_names_the_plugin_that_it_lacks(spawn, train_line, line_plugin, tmp_path):
  train_line(tmp_path / "run", training__steps=10)
  _, errors = spawn("eval", "--model=run").communicate()
  assert (
    errors == "jaxsym: run needs 'Line' from line.py. Pass that file or module with --plugin.\n"
  )


def test_a_broken_plugin_is_reported_with_its_line(cli, tmp_path):
  (tmp_path / "broken.py").write_text("import jaxsym\n1 / 0\n")
  status, _, errors = cli("list", "--plugin=broken.py")
  assert status == 2 and "broken.py, line 2: ZeroDivisionError" in errors


@pytest.mark.parametrize(
  ("name", "content", "message"),
  [
    ("config.json", "{", "config.json is damaged"),
    ("config.json", '{"format_version": 99}', "Upgrade jaxsym"),
    ("weights.npz", "junk", "weights.npz is damaged"),
  ],
)
def test_a_damaged_export_is_named(cli, tmp_path, name, content, message):
  jaxsym.load("prefix_sums").export("copy")
  (tmp_path / "copy" / name).write_text(content)
  status, _, errors = cli("eval", "--model=copy")
  assert status == 2 and message in errors


def test_eval_reads_a_pipe():
  reading, writing = os.pipe()
  os.write(writing, b"1101\n0110\n")
  os.close(writing)
  (evaluation,) = jaxsym.evaluate("prefix_sums", data=f"/dev/fd/{reading}")
  os.close(reading)
  assert [(row["count"], row["accuracy"]) for row in evaluation.rows] == [(2, 1)]
