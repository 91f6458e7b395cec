"""Times what the trainer and sweeps add to the bare step: `python -m benchmarks.trainer`."""

import statistics
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any
from unittest import mock

from absl import app, flags, logging

import jaxsym
from jaxsym.files.tabulating import text_table

_PRESET = flags.DEFINE_string("preset", "prefix_sums", "What to train.")
_WORK = flags.DEFINE_list("work", ["overhead", "sweep"], "What to time.")
_STEPS = flags.DEFINE_integer("steps", None, "Steps per run; by default the preset's.")
_SEEDS = flags.DEFINE_integer("seeds", 8, "Entries in the sweep.")
_ROUNDS = flags.DEFINE_integer("rounds", 3, "Timed runs of the trainer; the median is reported.")

Row = dict[str, str]


def _overrides() -> dict[str, int]:
  return {"training.steps": _STEPS.value} if _STEPS.value else {}


def overhead(folder: Path) -> Iterator[Row]:
  """Splits a warm run's wall time into the jitted steps, validation, and the trainer's own work.

  All three come from one run, since two runs differ by more than the trainer adds.
  """
  import jax

  from jaxsym.training import devices, trainer
  from jaxsym.training.run_directory import RunDirectory
  from jaxsym.training.trainee import Job, Trainee

  devices.enable_compilation_cache()
  experiment = jaxsym.experiment(_PRESET.value, _overrides())
  spans: dict[str, list[tuple[float, float]]] = {}

  def timed(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    def call(*arguments: Any) -> Any:
      start = time.perf_counter()
      result = jax.block_until_ready(function(*arguments))
      spans.setdefault(name, []).append((start, time.perf_counter()))
      return result

    return call

  shares, packed = [], trainer.packed_dispatch
  for attempt in range(_ROUNDS.value + 1):
    spans.clear()
    with (
      mock.patch.object(trainer, "packed_dispatch", lambda each: timed("steps", packed(each))),
      mock.patch.object(Trainee, "_validate", timed("validation", Trainee._validate)),
    ):
      trainer.train([Job(experiment, RunDirectory(folder / str(attempt)))])
    # From the end of the first dispatch, which compiles.
    total = time.perf_counter() - spans["steps"].pop(0)[1]
    steps, validation = (sum(b - a for a, b in spans[name]) for name in ("steps", "validation"))
    shares.append((total - steps - validation) / steps)
  warm = shares[1:]
  figure = f"{statistics.median(warm):.1%} ({min(warm):.1%}-{max(warm):.1%})"
  yield {"measure": "Logging and checkpoints, over the jitted steps", "figure": figure}


def sweep(folder: Path) -> Iterator[Row]:
  """Runs one sweep in several ways, each after a short one that fills the compilation cache."""

  def seconds(name: str, seeds: int, **how: int) -> float:
    jaxsym.create_sweep(folder / name, _PRESET.value, seeds=range(seeds), overrides=_overrides())
    start = time.perf_counter()
    assert all(status.state == "finished" for status in jaxsym.run_sweep(folder / name, **how))
    return time.perf_counter() - start

  ways = {"one worker": {}, "two workers": {"workers": 2}, "packs of 4": {"pack": 4}}
  times = {}
  for name, how in ways.items():
    seconds(f"warm {name}", max(how.values(), default=1), **how)
    times[name] = seconds(name, _SEEDS.value, **how)
    figure = f"{times[name]:.0f} s, {times['one worker'] / times[name]:.2f}x"
    yield {"measure": f"{_SEEDS.value} seeds, {name}", "figure": figure}


def main(_: Sequence[str]) -> None:
  logging.set_verbosity(logging.WARNING)  # Orbax says a great deal.
  rows: list[Row] = []
  for work in _WORK.value:
    with tempfile.TemporaryDirectory() as folder:
      rows += {"overhead": overhead, "sweep": sweep}[work](Path(folder))
  print(text_table(rows, "left"))


if __name__ == "__main__":
  flags.register_validator("work", lambda work: {*work} <= {"overhead", "sweep"}, "Unknown work.")
  app.run(main)
