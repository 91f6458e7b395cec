"""Reading points: the paper's lines, x,y tables, TSPLIB files and NumPy archives."""

import itertools
import logging
import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from jaxsym.files.cells import (
  Column,
  Row,
  check_marks,
  check_width,
  find_separator,
  is_comment,
  split_row,
)
from jaxsym.files.errors import UserError, file_errors
from jaxsym.files.text import Line, read_lines, splittable
from jaxsym.studies.pointers.instances import MAX_POINTS, Instance
from jaxsym.studies.pointers.numbers import LARGEST, as_points, check_count, numbers
from jaxsym.studies.pointers.tsplib import is_tsplib, parse_tsplib

_MOST_IN_AN_ARCHIVE = 2**28
_MOST_TITLES = 3
_IS_BLANK = re.compile(r"[][()#,;\s]*").fullmatch
# A cell that was meant as a number, whether or not it is a good one.
_VALUE = re.compile(r"\W?[.,]*\d[\d.,e+-]*|nan?|n/a|null|none|\W?inf", re.IGNORECASE)

_log = logging.getLogger(__name__)


def read_instances(path: Path) -> list[Instance]:
  """Reads a file, or the `.tsp` files of a folder."""
  if path.is_dir():
    files = sorted(file for file in path.iterdir() if file.suffix.lower() == ".tsp")
    return [instance for file in files for instance in read_instances(file)]
  return _archive(path) if path.suffix.lower() == ".npz" else parse_instances(read_lines(path))


def parse_instances(lines: Iterable[Line]) -> list[Instance]:
  rest = _uncommented(line for line in map(splittable, lines) if not _IS_BLANK(line.text))
  # A table that goes on past these lines is too long, and is refused without reading the rest.
  first = list(itertools.islice(rest, _MOST_TITLES + MAX_POINTS + 1))
  if not first or is_tsplib(first):
    return [parse_tsplib(itertools.chain(first, rest))] if first else []
  bare = [*map(_bare, first)]
  separator = find_separator(bare[-1:])  # The last line is data, whatever stands above it.
  rows = [split_row(line, separator) for line in bare]
  heading = None
  for _ in range(_MOST_TITLES):
    if len(rows) > 1 and _is_text(rows[0]):
      heading = rows.pop(0)
      _log.info("%s, line %d: read as a title or headings.", *heading.line[:2])

  width = len(rows[0].cells)
  width -= not any(row.cells[-1] for row in rows)  # Each line ends in a separator.
  names = [] if heading is None else [cell.lower() for cell in heading.cells]
  if "x" in names and "y" in names:
    shift = max(0, width - len(names))  # R writes no heading over its row names.
    return [
      _table(rows, [names.index(axis) + shift for axis in "xy"], len(names) + shift, separator)
    ]
  if width == 2:
    return [_table(rows, [0, 1], 2, separator)]
  if (len(rows) > 2 and width in (3, 4)) or (len(names) == width and separator != " "):
    raise rows[0].line.error(f"a table of {width} columns needs headings that include x and y")
  later = (split_row(_bare(line), separator) for line in rest)
  return [_listed(row) for row in itertools.chain(rows, later)]


def _uncommented(lines: Iterable[Line]) -> Iterator[Line]:
  """Keeps a comment of words that stands just above the first line, since it may be headings."""
  above: list[Line] = []
  started, skipped = False, 0
  for line in lines:
    if is_comment(line):
      skipped += 1
      is_words = _is_text(Row(line, re.split("[,;|]", _bare(line).text)))
      above = [line] if is_words and not started else above
    else:
      yield from [line] if started else [*above, line]
      started = True
  if skipped > len(above):
    _log.info("%s: skipped %d line(s) that begin with #.", line.source, skipped - len(above))


def _bare(line: Line) -> Line:
  return line._replace(text=line.text.strip(" ").lstrip("# ").strip("()[]"))


def _is_text(row: Row) -> bool:
  """A title may hold a number, but does not begin with one, and is mostly words."""
  parts = [part for cell in row.cells for part in cell.split()]
  values = [bool(_VALUE.fullmatch(part)) for part in parts]
  return not any(values[:1]) and 2 * sum(values) < len(parts)


def _table(rows: Sequence[Row], columns: Sequence[int], width: int, separator: str) -> Instance:
  check_count(len(rows), rows[0].line)
  for row in rows:
    check_width(row, max(columns) + 1, width)
  lines = [row.line for row in rows]
  axes = [Column() for _ in columns]
  values = np.transpose(
    [
      axis.read([row.cells[column] for row in rows], lines)
      for axis, column in zip(axes, columns, strict=True)
    ]
  )
  check_marks(axes, separator)
  for at, side in np.argwhere(~(abs(values) < LARGEST)).tolist():
    numbers([rows[at].cells[columns[side]]], lines[at])  # It names the fault.
  return Instance(np.ascontiguousarray(values))


def _listed(row: Row) -> Instance:
  """Reads one of the paper's lines."""
  line, cells = row.line, [part for cell in row.cells for part in cell.lower().split()]
  end = cells.index("output") if "output" in cells else len(cells)
  check_count(end // 2, line)
  before = line.text.lower().partition("output")[0].strip(" ,")
  if "," in before and re.search(r"[\d.][\s;]+[\d.+-]", before):
    raise line.error("its commas may part numbers or mark decimals. Use one kind of separator")
  values = numbers(cells[:end], line)
  if end % 2:
    raise line.error(f"there are {end} coordinates, but each point needs two")
  points = as_points(values, line)
  for cell in cells[end + 1 :]:
    if not (cell.isdecimal() and len(cell) < 10 and 1 <= int(cell) <= len(points)):
      raise line.error(f"the index '{cell[:40]}' is not one of 1 to {len(points)}")
  label = np.array(cells[end + 1 :], int) - 1
  return Instance(points, label if len(label) else None)


def _archive(path: Path) -> list[Instance]:
  """Reads `coords`, of shape [instance, point, 2], and any optimal `length` of each."""
  try:
    with file_errors("read", path), zipfile.ZipFile(path) as zipped:
      if sum(entry.file_size for entry in zipped.infolist()) > _MOST_IN_AN_ARCHIVE:
        raise UserError(f"{path} holds over {_MOST_IN_AN_ARCHIVE:,} bytes. Split it into parts.")
      with np.load(path) as archive:
        sets = archive["coords"].astype(float)
        lengths = archive["length"].astype(float).tolist() if "length" in archive else None
    sound = sets.ndim == 3 and sets.shape[2] == 2 and 0 < sets.shape[1] <= MAX_POINTS
    if sound and np.all(np.abs(sets) < LARGEST) and all(0 < n < LARGEST for n in lengths or ()):
      both = zip(sets, lengths or [None] * len(sets), strict=True)
      return [Instance(points, optimum=length) for points, length in both]
  except UserError:
    raise
  except Exception:  # A broken archive, or array header, has many types of error.
    pass
  raise UserError(
    f"{path} must hold finite `coords` of shape [instances, up to {MAX_POINTS:,} points, 2], and"
    " may hold one positive `length` for each."
  )
