"""Times rival implementations in one run, each in its own process, taking turns."""

import concurrent.futures
import contextlib
import dataclasses
import multiprocessing
import os
import resource
import statistics
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from absl import app, flags

from jaxsym.files.tabulating import text_table

# The last arm's threads go on spinning for a while, and would take a core from the next.
_SETTLING_SECONDS = 0.5


class Job(NamedTuple):
  """Work to time.

  Attributes:
    run: Does the work, and waits for it.
    device_peak: Returns the most accelerator bytes used so far, or None on a CPU.
    repeats: How many times `run` does the work; its time is divided by this.
  """

  run: Callable[[], object]
  device_peak: Callable[[], int | None]
  repeats: int = 1


@dataclasses.dataclass(frozen=True)
class Measurement:
  seconds: list[float]
  peak_bytes: int

  @property
  def median(self) -> float:
    return statistics.median(self.seconds)


def race(arms: Mapping[str, Callable[[], Job]], rounds: int) -> dict[str, Measurement]:
  """Builds and warms each arm, then times them in turn, so that a noisy spell slows them all.

  On a CPU, peak memory is that of the whole process, with its libraries and compiler.
  """
  context = multiprocessing.get_context("spawn")
  with contextlib.ExitStack() as stack:
    workers = {}
    for name, build in arms.items():
      workers[name] = stack.enter_context(concurrent.futures.ProcessPoolExecutor(1, context))
      workers[name].submit(_prepare, build).result()
    times: dict[str, list[float]] = {name: [] for name in arms}
    for _ in range(rounds):
      for name, worker in workers.items():
        time.sleep(_SETTLING_SECONDS)
        times[name].append(worker.submit(_time).result())
    return {name: Measurement(times[name], workers[name].submit(_peak).result()) for name in arms}


def speed_ups(work: str, results: Mapping[str, Measurement]) -> Iterator[dict[str, str]]:
  """Yields a table's rows. One arm must be named jaxsym."""
  for name, result in results.items():
    yield {
      "work": work,
      "arm": name,
      "seconds": f"{result.median:.3g}",
      "range": f"{min(result.seconds):.3g}-{max(result.seconds):.3g}",
      "jaxsym's speed-up": f"{result.median / results['jaxsym'].median:.2f}x",
    }


def print_tables(work: Mapping[str, Callable[[], Iterable[Mapping[str, Any]]]]) -> None:
  """A script's entry point: prints the rows of each kind of work that `--work` names."""
  chosen = flags.DEFINE_list("work", list(work), "What to measure.")
  flags.register_validator(chosen, lambda names: {*names} <= {*work}, "Unknown work.")
  os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # The arms share one device.

  def main(_: Sequence[str]) -> None:
    for name in chosen.value:
      print(text_table([*work[name]()]), end="\n\n", flush=True)

  app.run(main)


def elsewhere(function: Callable[..., Any], *arguments: Any) -> Any:
  """Calls a function in a new process, so that this one starts no framework."""
  with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as worker:
    return worker.submit(function, *arguments).result()


_job: Job  # That of this worker process.


def _prepare(build: Callable[[], Job]) -> None:
  global _job
  _job = build()
  _job.run()


def _time() -> float:
  start = time.perf_counter()
  _job.run()
  return (time.perf_counter() - start) / _job.repeats


def _peak() -> int:
  unit = 1 if sys.platform == "darwin" else 1024
  return _job.device_peak() or resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
