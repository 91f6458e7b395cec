"""Running a sweep's entries in worker processes. This process never imports JAX."""

import collections
import concurrent.futures
import contextlib
import json
import logging
import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tqdm import tqdm

from jaxsym.api.sweeps.folder import EntryStatus, Sweep
from jaxsym.files.digests import file_digest
from jaxsym.files.errors import Interrupted, UserError
from jaxsym.files.output import make_folder
from jaxsym.training.config import Count, Natural, convert
from jaxsym.training.records import Ending, Records
from jaxsym.training.signals import deferred_signals

_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)
_STOPPED = "Stopped, with progress saved. The same command resumes."

_log = logging.getLogger(__name__)


def run_sweep(
  folder: str | os.PathLike[str],
  *,
  workers: int = 1,
  index: int | None = None,
  pack: int = 1,
  **connection: Any,
) -> list[EntryStatus]:
  """Runs whatever has not finished, and returns the state of each entry asked for.

  It imports the plugins in the sweep's folder, so run only sweeps that you trust.

  Args:
    folder: The sweep.
    workers: How many entries run at once. They share out the cores and the GPUs.
    index: Runs this entry alone or, with `pack`, this pack.
    pack: How many seeds of one experiment to train as one program.
    **connection: The options of `jaxsym.connect`.

  Raises:
    Interrupted: On SIGTERM or SIGINT, after the workers have saved checkpoints.
  """
  sweep = Sweep.open(folder)
  workers, jobs = convert(workers, Count, "--workers"), sweep.jobs(pack)
  if index is not None:
    if convert(index, Natural, "--index") >= len(jobs):
      raise UserError(f"--index runs from 0 to {len(jobs) - 1} in {sweep.path}, not to {index}.")
    jobs = [jobs[index]]
  many_hosts = bool(connection.get("distributed") or connection.get("coordinator"))
  if many_hosts and workers > 1:
    raise UserError("Several hosts work on one entry at a time, so --workers must be 1.")
  _check_plugins(sweep)

  # Hosts must all take the same jobs, so they leave the skipping to their leader.
  waiting = [job for job in jobs if many_hosts or not all(map(sweep.is_finished, job))]
  options: dict[str, Any] = {"folder": str(sweep.path), "connection": connection}
  options |= {"log_files": index is None and not many_hosts, "parent": os.getpid()}
  count = min(workers, len(waiting))
  _drain(sweep, waiting, [_Worker(sweep, options, slot, count) for slot in range(count)], jobs)
  return [sweep.status(entry) for job in jobs for entry in job]


def _drain(
  sweep: Sweep, waiting: list[list[int]], workers: list[_Worker], jobs: list[list[int]]
) -> None:
  queue = collections.deque(waiting)

  def stop() -> None:
    queue.clear()
    for worker in workers:
      worker.stop()

  def work(worker: _Worker) -> None:
    with contextlib.closing(worker):
      while True:
        try:
          job = queue.popleft()
        except IndexError:
          return
        worker.run(job)
        bar.update()

  hidden = len(jobs) == 1 or not waiting
  done = len(jobs) - len(waiting)
  with (
    deferred_signals(stop) as signals,
    tqdm(total=len(jobs), initial=done, desc=sweep.path.name, unit="job", disable=hidden) as bar,
    concurrent.futures.ThreadPoolExecutor(max(1, len(workers))) as pool,
  ):
    try:
      for future in concurrent.futures.as_completed([pool.submit(work, one) for one in workers]):
        future.result()
    except Interrupted:  # A worker heard a signal first, or alone, as when another host stops.
      if not signals:
        raise
    finally:
      stop()
  if signals:
    raise Interrupted(_STOPPED, signals[0])


def _check_plugins(sweep: Sweep) -> None:
  digests = {name: sha for entry in sweep.entries for name, sha in entry.manifest.sources.items()}
  for name, origin in sweep.origins.items():
    if file_digest(sweep.plugin_folder / name) != digests[name]:
      raise UserError(
        f"{sweep.plugin_folder / name} has been edited, so its results would mix two versions."
        " Create a new sweep."
      )
    if os.path.isfile(origin) and file_digest(origin) != digests[name]:
      _log.warning("%s has changed. This sweep is of the earlier code, which it holds.", origin)


class _Worker:
  """One worker process, which is started again if a job kills it."""

  def __init__(self, sweep: Sweep, options: dict[str, Any], slot: int, count: int) -> None:
    self._sweep, self._options, self._slot, self._count = sweep, options, slot, count
    self._process: subprocess.Popen[str] | None = None
    self._stopping = False

  def run(self, job: Sequence[int]) -> None:
    process = self._process or self._start()
    assert process.stdin
    if not self._stopping:
      with contextlib.suppress(BrokenPipeError):
        print(json.dumps(job), file=process.stdin, flush=True)
      if not self._answered(process):
        self._record_death(job, process.wait())
        self.close()

  def stop(self) -> None:
    self._stopping = True
    if process := self._process:
      process.terminate()

  def close(self) -> None:
    if process := self._process:
      process.communicate()
      self._process = None

  def _start(self) -> subprocess.Popen[str]:
    self._process = process = subprocess.Popen(
      [sys.executable, "-P", "-m", "jaxsym.api.sweeps", json.dumps(self._options)],
      stdin=subprocess.PIPE,
      stdout=subprocess.PIPE,
      text=True,
      env=os.environ | gpu_share(self._slot, self._count),
    )
    if self._count > 1 and hasattr(os, "sched_setaffinity"):
      # XLA starts a thread for each core that it may use, and rival workers' threads would fight.
      os.sched_setaffinity(process.pid, share(sorted(os.sched_getaffinity(0)), *self._place))
    if not self._answered(process) and not self._stopping:
      raise UserError(f"A worker ended with status {process.wait()} before it began any entry.")
    return process

  @property
  def _place(self) -> tuple[int, int]:
    return self._slot, self._count

  def _answered(self, process: subprocess.Popen[str]) -> bool:
    assert process.stdout
    line = process.stdout.readline()
    if line and (error := json.loads(line)):
      raise UserError(error)
    return bool(line)

  def _record_death(self, job: Sequence[int], status: int) -> None:
    for number in _STOP_SIGNALS:
      if self._stopping or status in (-number, 128 + number):
        raise Interrupted(_STOPPED, number)
    reason = f"Its process ended with status {status}."
    if status < 0:
      hint = ", as when memory runs out" if status == -signal.SIGKILL else ""
      reason = f"Its process died of {signal.Signals(-status).name}{hint}."
    for index in job:
      if self._sweep.status(index).state in ("waiting", "unfinished"):
        make_folder(self._sweep.workdir(index))
        Records(self._sweep.workdir(index)).end(Ending("failed", reason=reason))


def share(items: Sequence[Any], slot: int, count: int) -> Sequence[Any]:
  """Returns one worker's part of `items`. Where there are too few, workers take them in turn."""
  if len(items) <= count:
    return [items[slot % len(items)]]
  return items[slot * len(items) // count : (slot + 1) * len(items) // count]


def gpu_share(slot: int, count: int) -> dict[str, str]:
  """Returns the environment variables that give one of `count` workers its own GPUs."""
  present = ",".join(str(number) for number, _ in enumerate(Path("/dev").glob("nvidia[0-9]*")))
  gpus = [gpu for gpu in os.environ.get("CUDA_VISIBLE_DEVICES", present).split(",") if gpu]
  if count == 1 or not gpus:
    return {}
  sharing = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"} if count > len(gpus) else {}
  return {"CUDA_VISIBLE_DEVICES": ",".join(share(gpus, slot, count)), **sharing}
