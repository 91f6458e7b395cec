"""Running the search on several cores, each with a stream of its own."""

import contextlib
import functools
import itertools
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from pathlib import Path
from typing import Any

import loky
import numpy as np
import threadpoolctl

from jaxsym.files.workers import usable_cores
from jaxsym.studies.regression.search.evolution import Proposer, Search
from jaxsym.studies.regression.search.front import Candidate

# Without a time limit there are always this many, so that the cores do not change the result.
_FIXED_STREAMS = 2
_MOST_STREAMS = 8
# Easy tables are done within these steps, before another process could start.
_STEPS_ALONE = 8
_IDLE_SECONDS = 20


@functools.cache
def _libraries() -> threadpoolctl.ThreadpoolController:
  return threadpoolctl.ThreadpoolController()


@contextlib.contextmanager
def searching() -> Iterator[None]:
  """Most candidates overflow somewhere, and their products are too small to share among threads."""
  with np.errstate(all="ignore"), _libraries().limit(limits=1, user_api="blas"):
    yield


def run_streams(
  build: Callable[..., Search],
  propose: Proposer,
  deadline: float | None,
  effort: int,
  workers: int | None,
) -> Search:
  """Searches until a fit is exact, or else until `deadline` or, without one, for `effort` steps.

  Args:
    build: Takes a stream's number. It must be picklable.
    propose: Serves the first stream only.
    deadline: By `time.time`.
    effort: For each stream.
    workers: The most processes, this one included; by default one for each core.
  """
  search, workers = build(0, propose), min(usable_cores(workers), _MOST_STREAMS)
  limit = None if deadline else effort
  steps = itertools.islice(search.steps(), limit)

  def is_over() -> bool:
    return deadline is not None and time.time() > deadline

  late = any(is_over() for _ in itertools.islice(steps, _STEPS_ALONE))
  if late or search.done or (limit and limit <= _STEPS_ALONE):
    return search
  # The others stop when the folder goes, or this process does.
  with tempfile.TemporaryDirectory() as folder:
    others = [
      functools.partial(_stream, build, number, deadline, limit, folder)
      for number in range(1, workers if deadline else _FIXED_STREAMS)
    ]
    futures: list[Future[Any]] = []
    if workers > 1:
      pool = loky.get_reusable_executor(workers - 1, timeout=_IDLE_SECONDS)
      futures = [pool.submit(each) for each in others]
    for _ in steps:
      if is_over() or (deadline and any(each.done() for each in futures)):
        break
    if search.done:
      return search
    found = [] if deadline else [each.result() for each in futures] or [each() for each in others]
  for front in found or [each.result() for each in futures]:
    search.front.admit(front)
  return search


def _stream(
  build: Callable[..., Search], number: int, deadline: float | None, limit: int | None, folder: str
) -> list[Candidate]:
  search, parent = build(number), os.getppid()
  with searching():
    for _ in itertools.islice(search.steps(), limit):
      if (
        not Path(folder).exists() or os.getppid() != parent or (deadline and time.time() > deadline)
      ):
        break
  return search.front.members()
