"""Worker processes whose calls have time limits."""

import contextlib
import importlib
import multiprocessing
import os
import signal
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from typing import Any, Self

import cloudpickle
import loky
import pebble

_shared: Any = None  # That of this worker.


def usable_cores(wanted: int | None = None) -> int:
  """By default all. A worker of `multiprocessing.Pool` has one, since it may start no others."""
  return 1 if multiprocessing.current_process().daemon else wanted or loky.cpu_count()


class Workers:
  """Calls `function(shared, argument)` elsewhere. A call past its limit costs only its worker.

  No process starts before the first call.

  Args:
    shared: Goes to each worker once. Its class may be a script's own.
    count: By default, one for each core.
    preload: A module to import before any call's time starts.
  """

  def __init__(self, shared: Any, count: int | None = None, preload: str | None = None) -> None:
    self.count, self._setup = count or loky.cpu_count(), (shared, preload)
    self._pool: pebble.ProcessPool | None = None

  @property
  def started(self) -> bool:
    return self._pool is not None

  def submit(
    self, function: Callable[[Any, Any], Any], argument: Any, seconds: float | None = None
  ) -> Future[Any]:
    if self._pool is None:
      # Forking is unsafe once JAX runs, and Python's other ways would run the user's script again.
      context = loky.backend.get_context("loky")
      setup = cloudpickle.dumps(self._setup)
      self._pool = pebble.ProcessPool(self.count, 0, _prepare, [setup], context)
    return self._pool.schedule(_call, [function, argument], timeout=seconds)

  def __enter__(self) -> Self:
    return self

  def __exit__(self, *_: object) -> None:
    if self._pool is not None:
      self._pool.stop()
      self._pool.join()


def _prepare(setup: bytes) -> None:
  global _shared
  signal.signal(signal.SIGINT, signal.SIG_IGN)
  os.environ["JAX_PLATFORMS"] = "cpu"  # An accelerator belongs to the process that trains.
  _shared, preload = cloudpickle.loads(setup)
  if preload:
    importlib.import_module(preload)


def _call(function: Callable[[Any, Any], Any], argument: Any) -> Any:
  return function(_shared, argument)


def timed_calls(
  function: Callable[[Any], Any], items: Iterable[Any], seconds: float
) -> list[tuple[Any, float]]:
  """Has one worker with SymPy call a function on each item, and returns each result and time.

  The result is None if the call fails or overruns.
  """
  with Workers(function, 1, preload="jaxsym.expr.symbolic") as workers:
    futures = [workers.submit(_timed, item, seconds) for item in items]
    return [(None, seconds) if each.exception() else each.result() for each in futures]


def _timed(function: Callable[[Any], Any], item: Any) -> tuple[Any, float]:
  start, result = time.perf_counter(), None
  with contextlib.suppress(Exception):
    result = function(item)
  return result, time.perf_counter() - start
