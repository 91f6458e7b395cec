"""The commands that work on one model: list, train, eval, solve and import."""

import dataclasses
import json
from collections.abc import Sequence
from typing import TYPE_CHECKING

from absl import flags

import jaxsym
from jaxsym.cli import command
from jaxsym.cli.command import Command, Flags, options, print_rows
from jaxsym.files.tabulating import text_table

if TYPE_CHECKING:
  from jaxsym.training.experiment import Evaluation


def _list(values: Flags) -> None:
  rows = [dataclasses.asdict(info) for info in jaxsym.list_presets(values.plugin)]
  shown = [row | {"trained": "yes" if row["trained"] else ""} for row in rows]
  print_rows(values, rows, lambda: text_table(shown, "left"))


def _define_train(values: Flags) -> None:
  flags.DEFINE_string("preset", None, "What to train; see `jaxsym list`.", values)
  flags.DEFINE_string("workdir", None, "The run directory. Repeat a command to resume.", values)
  flags.DEFINE_integer("seed", None, "Decides the weights and batches.", flag_values=values)
  flags.DEFINE_string("data", None, "A file or folder of problems to train on.", values)


def _train(values: Flags) -> None:
  overrides = command.assignments(values, "set")
  jaxsym.connect(**options(values, *command.DEVICE_FLAGS))
  trained = jaxsym.train(
    values.preset,
    values.workdir,
    overrides=overrides,
    plugins=values.plugin,
    **options(values, "seed", "data", "init_from"),
  )
  _print_evaluations(values, [trained.evaluation])


def _define_model(values: Flags, steps: str) -> None:
  flags.DEFINE_string("model", None, "A run directory, or a shipped model's name.", values)
  flags.DEFINE_string("step", "best", f"Which checkpoint: {steps} or a number.", values)


def _define_eval(values: Flags) -> None:
  _define_model(values, "best, latest, all")
  command.define_request(values)
  flags.DEFINE_string("data", None, "A file or folder of problems to score instead.", values)
  flags.DEFINE_string("out", None, "Where to save results and figures; by default the run.", values)


def _eval(values: Flags) -> None:
  jaxsym.connect(**options(values, *command.DEVICE_FLAGS))
  chosen = options(values, "step", "out", *command.REQUEST_FLAGS)
  _print_evaluations(values, jaxsym.evaluate(values.model, plugins=values.plugin, **chosen))


def _print_evaluations(values: Flags, evaluations: Sequence["Evaluation"]) -> None:
  shown = [{"step": each.rows[0]["step"], **row} for each in evaluations for row in each.table()]
  print_rows(values, [row for each in evaluations for row in each.rows], lambda: text_table(shown))


def _define_solve(values: Flags) -> None:
  _define_model(values, "best, latest")
  flags.DEFINE_integer("iterations", None, "The most iterations per problem.", flag_values=values)
  flags.DEFINE_string("plot", None, "A PNG, PDF or SVG file to draw the answers in.", values)
  flags.DEFINE_string("animation", None, "A GIF file to film the first problem in.", values)


def _solve(values: Flags, file: str) -> None:
  chosen = options(values, "step", "iterations", "beam", "plot", "animation")
  for solution in jaxsym.solve(values.model, file, plugins=values.plugin, **chosen):
    if values.json:
      print(json.dumps(solution.to_json()))
    elif solution.answer is None:
      print(f"unsolved: {solution.reason}")
    else:
      print(solution.answer)


def _define_import(values: Flags) -> None:
  flags.DEFINE_string("workdir", None, "The run directory to make.", values)


def _import(values: Flags, file: str) -> None:
  model = jaxsym.import_checkpoint(file, values.workdir)
  cell = model.experiment.to_json()["model"]["cell"]
  row = {"workdir": values.workdir, "preset": model.manifest.preset, **cell}
  print_rows(values, [row], lambda: text_table([row]))


COMMANDS = {
  "list": Command("List the presets and the shipped models.", _list, [command.define_plugin]),
  "train": Command(
    "Train a preset, or resume it, then evaluate.",
    _train,
    [_define_train, command.define_training, command.define_plugin, command.define_devices],
    required=("preset", "workdir"),
  ),
  "eval": Command(
    "Score a model on harder problems.",
    _eval,
    [_define_eval, command.define_plugin, command.define_devices],
    required=("model",),
  ),
  "solve": Command(
    "Answer the problems in FILE (- for standard input).",
    _solve,
    [_define_solve, command.define_beam, command.define_plugin],
    required=("model",),
    operands=("FILE",),
  ),
  "import": Command(
    "Make a run from FILE, a checkpoint of the Deep Thinking authors' code.",
    _import,
    [_define_import],
    required=("workdir",),
    operands=("FILE",),
  ),
}
