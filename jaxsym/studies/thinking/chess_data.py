"""A body of chess puzzles, split by rating."""

import array
import functools
import itertools
import logging
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from jaxsym.files.errors import UserError
from jaxsym.studies.thinking import chess_files
from jaxsym.studies.thinking.chess_files import PUZZLE, UNKNOWN, Row
from jaxsym.studies.thinking.data_sets import DATA_SETS

# Bad rows that are reported one by one.
_REPORTED = 100

_log = logging.getLogger(__name__)


class Puzzles(NamedTuple):
  """Good puzzles, and how many rows were bad."""

  records: np.ndarray
  bad: int


class Collection:
  """Puzzle files. Ranking keeps a few bytes of each row, and a row is parsed only when taken."""

  def __init__(self, paths: tuple[Path, ...]) -> None:
    self._paths = paths
    self._tensors = chess_files.read_tensor_folder(paths[0]) if paths[0].is_dir() else None

  @functools.cached_property
  def ranking(self) -> Int[np.ndarray, " puzzle"]:
    """Row numbers from the easiest to the hardest. A repeated puzzle appears once."""
    ratings, keys = self._ratings_and_keys()
    rated = np.flatnonzero(ratings != UNKNOWN)
    firsts = rated[np.sort(np.unique(keys[rated], return_index=True)[1])]
    if repeats := len(rated) - len(firsts):
      _log.info("%s puzzles repeat earlier ones, and are used once.", f"{repeats:,}")
    return firsts[np.argsort(ratings[firsts], kind="stable")]

  def _ratings_and_keys(self) -> tuple[np.ndarray, np.ndarray]:
    if self._tensors is not None:
      boards = self._tensors["board"]
      return self._tensors["rating"], np.array([hash(board.tobytes()) for board in boards])
    ratings, keys, faults = array.array("h"), array.array("q"), _Faults()
    for row in self._rows():
      keys.append(hash((*row.fen.split()[:2], *(row.moves or "").lower().split()[:2])))
      try:
        ratings.append(chess_files.rating_of(row))
      except chess_files.BadRow as error:
        faults.add(error)
        ratings.append(UNKNOWN)
    faults.total()
    return np.array(ratings), np.array(keys)

  def _rows(self) -> Iterator[Row]:
    for path in self._paths:
      yield from chess_files.split_rows(chess_files.stream_lines(path))

  def take(self, numbers: Int[np.ndarray, " puzzle"] | None = None) -> Puzzles:
    """Reads the given rows, or all, in the order of the files."""
    if self._tensors is None:
      wanted = itertools.repeat(True) if numbers is None else np.bincount(numbers)
      return _parse_all(itertools.compress(self._rows(), wanted))
    rows = np.arange(len(self._tensors))
    numbers = rows if numbers is None else np.intersect1d(rows, numbers)
    good, faults = self._tensors["move"][numbers, 0] != UNKNOWN, _Faults()
    for number in numbers[~good]:
      faults.add(UserError(f"{self._paths[0]}, puzzle {number + 1}: its target is not a move."))
    return Puzzles(self._tensors[numbers[good]], faults.total())


def open_collection(data: str | None) -> Collection:
  """Opens a file or folder, or else the fetched samples."""
  samples = (file.located("chess") for file in DATA_SETS["chess"])
  paths = [*samples] if data is None else [Path(data)]
  return _opened(tuple(paths), tuple(path.exists() and path.stat().st_mtime_ns for path in paths))


@functools.lru_cache(maxsize=1)
def _opened(paths: tuple[Path, ...], modified: tuple[int, ...]) -> Collection:
  return Collection(paths)


def _parse_all(rows: Iterable[Row]) -> Puzzles:
  faults = _Faults()

  def good() -> Iterator[np.void]:
    for row in rows:
      try:
        yield chess_files.parse(row._replace(moves=row.moves or ""))
      except chess_files.BadRow as error:
        faults.add(error)

  records = np.fromiter(good(), PUZZLE)
  return Puzzles(records, faults.total())


class _Faults:
  def __init__(self) -> None:
    self._count = 0

  def add(self, error: UserError) -> None:
    self._count += 1
    if self._count <= _REPORTED:
      _log.warning("%s", error)

  def total(self) -> int:
    if self._count:
      shown = f"; the first {_REPORTED} are above" if self._count > _REPORTED else ""
      _log.warning("Bad puzzles: %s%s.", f"{self._count:,}", shown)
    return self._count
