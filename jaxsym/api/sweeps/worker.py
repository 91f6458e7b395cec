"""A worker process: runs a sweep's jobs one after another, so that start-up is paid once.

Its argument is a JSON object. Each line of standard input is a job, as a JSON list of indices.
It answers its start, and each job, with one line: null, or why it cannot go on.
"""

import contextlib
import json
import logging
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Iterator, Sequence

import jax

from jaxsym.api import catalogue
from jaxsym.api.commands import finish
from jaxsym.api.model import load, rebuild
from jaxsym.api.sweeps.folder import Sweep
from jaxsym.files.errors import UserError, file_errors
from jaxsym.files.locks import try_lock
from jaxsym.files.logs import log_to_stderr
from jaxsym.files.output import make_folder
from jaxsym.training import devices, hosts, trainer
from jaxsym.training.records import Ending, Records
from jaxsym.training.run_directory import RunDirectory
from jaxsym.training.trainee import Job

# Long enough to outlast a `status` that is testing the lock.
_LOCK_SECONDS = 0.5

_log = logging.getLogger("jaxsym.sweep")


def main() -> None:
  options = json.loads(sys.argv[1])
  answers = os.fdopen(os.dup(sys.stdout.fileno()), "w", buffering=1)
  os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # A plugin's prints must not pass for answers.
  log_to_stderr()
  threading.Thread(target=_stop_with, args=(options["parent"],), daemon=True).start()
  try:
    hosts.connect(**options["connection"])
    devices.enable_compilation_cache()
    sweep = Sweep.open(options["folder"])
    sys.dont_write_bytecode = True
    sys.path.insert(0, str(sweep.plugin_folder.absolute()))
    catalogue.load_plugins(
      [sweep.plugin_folder / name if name in sweep.origins else name for name in sweep.plugins]
    )
    print(json.dumps(None), file=answers)
    for line in sys.stdin:
      indices = json.loads(line)
      with _logging_to_file(sweep, indices) if options["log_files"] else contextlib.nullcontext():
        _run_job(sweep, indices)
      print(json.dumps(None), file=answers)
  except UserError as error:
    print(json.dumps(str(error)), file=answers)
  except KeyboardInterrupt as stop:
    sys.exit(getattr(stop, "exit_status", 128 + signal.SIGINT))


def _stop_with(parent: int) -> None:
  """Saves and stops if the parent is killed, so that no orphan keeps an entry's lock."""
  while os.getppid() == parent:
    time.sleep(0.2)
  os.kill(os.getpid(), signal.SIGTERM)


@contextlib.contextmanager
def _logging_to_file(sweep: Sweep, indices: Sequence[int]) -> Iterator[None]:
  path = sweep.log_file(indices[0])
  make_folder(path.parent)
  with file_errors("write", path), path.open("a") as file:
    for stream in (sys.stdout, sys.stderr):
      os.dup2(file.fileno(), stream.fileno())
  yield
  sys.stdout.flush()


def _run_job(sweep: Sweep, indices: Sequence[int]) -> None:
  with contextlib.ExitStack() as locks:

    def claim() -> list[int]:
      claimed = []
      for index in indices:
        if not locks.enter_context(try_lock(sweep.lock_file(index), _LOCK_SECONDS)):
          _log.info("Entry %d is running elsewhere.", index)
        elif not sweep.is_finished(index):
          make_folder(sweep.workdir(index))
          Records(sweep.workdir(index)).reopen()
          claimed.append(index)
      return claimed

    claimed = hosts.on_leader(claim)
    training = [index for index in claimed if sweep.entries[index].request is None]
    failures: dict[int, UserError | None] = {}
    with _recording_failure(sweep, claimed):
      if training:
        jobs = [_job(sweep, index) for index in training]
        failures = dict(zip(training, trainer.train(jobs), strict=True))
      for index in claimed:
        with _recording_failure(sweep, [index]):
          if failure := failures.get(index):
            raise failure
          _evaluate(sweep, index)


def _job(sweep: Sweep, index: int) -> Job:
  entry = sweep.entries[index]
  experiment = rebuild(entry.manifest, sweep.path)
  if changed := entry.manifest.changed_sources(experiment):
    raise UserError(f"{changed[0]} has changed since the sweep was created. Create a new sweep.")
  if experiment.data is not None:
    experiment = experiment.replace(data=os.path.abspath(sweep.path / experiment.data))
  start = None if entry.weights is None else load(sweep.path / entry.weights).start_of(experiment)
  return Job(experiment, RunDirectory(sweep.workdir(index)), start, entry.manifest.preset)


def _evaluate(sweep: Sweep, index: int) -> None:
  entry, workdir = sweep.entries[index], sweep.workdir(index)
  request = dict(entry.request or {})
  if request.get("data"):
    request["data"] = sweep.path / request["data"]
  model = sweep.path / entry.weights if entry.request and entry.weights else workdir
  finish(load(model), Records(workdir), **request)


@contextlib.contextmanager
def _recording_failure(sweep: Sweep, indices: Sequence[int]) -> Iterator[None]:
  try:
    yield
  except Exception as error:  # Entries run the user's code, and no failure may stop the others.
    reason = str(error)
    if not isinstance(error, UserError):
      if jax.process_count() > 1:
        raise  # The other hosts may not have failed, so they would fall out of step.
      traceback.print_exc()
      reason = f"{type(error).__name__}: {error}"
    _log.error("%s", reason)
    if hosts.is_leader():
      for index in indices:
        Records(sweep.workdir(index)).end(Ending("failed", reason=reason))
