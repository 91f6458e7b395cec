"""The commands that work on many runs: sweep and report."""

import collections
import dataclasses
import itertools
import os
import re
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from absl import flags

import jaxsym
from jaxsym.cli import command
from jaxsym.cli.command import Command, Flags, options, print_rows
from jaxsym.files.errors import Unfinished, UserError
from jaxsym.files.tabulating import text_table

if TYPE_CHECKING:
  from jaxsym.api.sweeps.folder import EntryStatus

_TRAINING_FLAGS = ("preset", "seeds", "grid", "set", "init_from")
_EVALUATION_FLAGS = ("model", "step", *(name for name in command.REQUEST_FLAGS if name != "data"))


def _define_create(values: Flags) -> None:
  flags.DEFINE_multi_string("preset", [], "Presets to train, as in prefix_sums,mazes.", values)
  flags.DEFINE_string("seeds", None, "Training seeds, as in 0-4 or 0,2,7.", values)
  flags.DEFINE_multi_string("grid", [], "Values to try, as in loss.noise=0,0.1,0.3.", values)
  command.define_training(values)
  flags.DEFINE_string("data", None, "A file of problems to train on, or to score.", values)
  flags.DEFINE_multi_string("model", [], "Or, instead of --preset: runs to evaluate.", values)
  flags.DEFINE_string("step", "all", "Their checkpoints: all, best, latest or a number.", values)
  command.define_request(values)


def _create(values: Flags, folder: str) -> None:
  if not values.preset and not values.model:
    raise UserError("Give --preset for a sweep that trains, or --model for one that evaluates.")
  for name in _EVALUATION_FLAGS if values.preset else _TRAINING_FLAGS:
    if values[name].present:
      hints = {"seed": " Use --seeds.", "beam": " Use --set=beam=..."}
      hints |= {each: f" Use --set=testing.{each}=..." for each in ("sizes", "count")}
      kind = "preset" if values.preset else "model"
      raise UserError(f"--{name} does not go with --{kind}.{hints.get(name, '')}")
  if values.preset:
    grid = command.assignments(values, "grid")
    count = jaxsym.create_sweep(
      folder,
      _joined(values.preset),
      seeds=None if values.seeds is None else _seeds(values.seeds),
      grid={path: command.split_values(text) for path, text in grid.items()},
      overrides=command.assignments(values, "set"),
      plugins=values.plugin,
      **options(values, "data", "init_from"),
    )
  else:
    chosen = options(values, "step", *command.REQUEST_FLAGS)
    models = _joined(values.model)
    count = jaxsym.create_evaluation_sweep(folder, models, plugins=values.plugin, **chosen)
  text = f"{folder} has {count} {'entry' if count == 1 else 'entries'}."
  print_rows(values, [{"sweep": folder, "entries": count}], lambda: text)


def _joined(lists: Sequence[str]) -> list[str]:
  return [item.strip() for text in lists for item in text.split(",") if item.strip()]


def _seeds(text: str) -> Iterable[int]:
  ranges = []
  for part in _joined([text]):
    match = re.fullmatch(r"(\d{1,10})(?: *- *(\d{1,10}))?", part)
    if not match or int(match[1]) > int(match[2] or match[1]):
      raise UserError(f"--seeds takes numbers and rising ranges, as in 0-4,7, not '{part}'.")
    ranges.append(range(int(match[1]), int(match[2] or match[1]) + 1))
  return itertools.chain(*ranges)


def _define_pack(values: Flags) -> None:
  flags.DEFINE_integer("pack", 1, "Seeds to train as one program.", flag_values=values)


def _define_run(values: Flags) -> None:
  flags.DEFINE_integer("workers", 1, "Entries to run at once.", flag_values=values)
  text = "Run this entry alone; with --pack, this pack."
  flags.DEFINE_integer("index", None, text, flag_values=values)


def _run(values: Flags, folder: str) -> None:
  chosen = options(values, "workers", "index", "pack", *command.DEVICE_FLAGS)
  statuses = jaxsym.run_sweep(folder, **chosen)
  _print_statuses(values, statuses)
  if left := sum(status.state != "finished" for status in statuses):
    raise Unfinished(f"{left} of {len(statuses)} did not finish. The same command tries again.")


def _status(values: Flags, folder: str) -> None:
  _print_statuses(values, jaxsym.sweep_status(folder))


def _print_statuses(values: Flags, statuses: Sequence["EntryStatus"]) -> None:
  shown = [
    {"index": each.index, **each.label, "state": each.state, "step": each.step} for each in statuses
  ]
  counts = collections.Counter(each.state for each in statuses)
  notes = [", ".join(f"{count} {state}" for state, count in counts.items()) + "."]
  notes += [f"Entry {each.index}: {each.reason}" for each in statuses if each.reason]
  rows = [dataclasses.asdict(each) for each in statuses]
  print_rows(values, rows, lambda: "\n".join([text_table(shown), "", *notes]))


def _size(values: Flags, folder: str) -> None:
  size = jaxsym.sweep_size(folder, pack=values.pack)
  print_rows(values, [{"size": size}], lambda: str(size))


def _define_report(values: Flags) -> None:
  formats = ["markdown", "csv", "latex"]
  flags.DEFINE_enum("format", "markdown", formats, "What to print.", values)
  flags.DEFINE_list("metrics", [], "More fields of `eval --json`, as in last,mean_halt.", values)
  text = "Where to save all formats and the figures; for one DIR, by default DIR/report."
  flags.DEFINE_string("out", None, text, values)


def _report(values: Flags, *folders: str) -> None:
  report = jaxsym.report(folders, metrics=values.metrics, out=values.out)
  print_rows(values, report.rows, getattr(report, values.format))
  sys.stdout.flush()
  if values.out is None and len(folders) == 1 and os.access(folders[0], os.W_OK):
    report.save(os.path.join(folders[0], "report"))
  elif values.out is None:
    print("Pass --out to save the tables and draw the figures.", file=sys.stderr)


COMMANDS = {
  "sweep create": Command(
    "Turn a grid of training runs, or of evaluations, into a sweep in DIR.",
    _create,
    [_define_create, command.define_plugin],
    operands=("DIR",),
  ),
  "sweep run": Command(
    "Run the entries that have not finished.",
    _run,
    [_define_run, _define_pack, command.define_devices],
    operands=("DIR",),
  ),
  "sweep status": Command("Show the state of each entry.", _status, operands=("DIR",)),
  "sweep size": Command(
    "Print how many indices a scheduler must run.", _size, [_define_pack], operands=("DIR",)
  ),
  "report": Command(
    "Tabulate and draw the runs in each DIR, over seeds.",
    _report,
    [_define_report],
    operands=("DIR...",),
  ),
}
