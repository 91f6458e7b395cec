"""Reading users' data tables, from text or from an Excel workbook."""

import dataclasses
import itertools
import logging
import os
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TextIO

import numpy as np
from jaxtyping import Float, Int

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
from jaxsym.files.headings import find_layout
from jaxsym.files.text import Line, open_text, source_name

MAX_BYTES = 2**30
MAX_CELLS = 50_000_000
MAX_COLUMNS = 2_000
MAX_LINE = 2**17

_FIRST_ROWS = 200
_CELLS_AT_ONCE = 2**14
_STATED = re.compile(r'"?sep=([,;|:\t ])"?[,;\s]*', re.IGNORECASE)  # Excel's own first line.

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Table:
  """Every row and column of a file that holds anything.

  Attributes:
    source: The file's name, for messages.
    names: The headings, or x1, x2, ... where there are none. They are distinct: an empty one
      becomes `column 3`, and a repeated one `mass (column 3)`.
    values: NaN where a cell is not a finite number.
    lines: Each row's line in the file, or its row in the sheet, from 1.
    text: For each column with a cell that is neither a number nor a mark of a missing value, the
      first such line and cell.
    has_header: Whether the file has headings.
    unnamed: The columns that its headings leave out, such as the index of pandas or R.
  """

  source: str
  names: tuple[str, ...]
  values: Float[np.ndarray, "row column"]
  lines: Int[np.ndarray, " row"]
  text: Mapping[str, tuple[int, str]]
  has_header: bool
  unnamed: tuple[str, ...] = ()


def read_table(path: str | os.PathLike[str]) -> Table:
  """Reads a workbook's first sheet, or UTF-8 text; `-` is standard input."""
  source, suffix = source_name(path), Path(path).suffix.lower()
  if suffix in (".xls", ".xlsb", ".ods"):
    raise UserError(f"Cannot read {source}, as it is an {suffix} file. Save it as .xlsx or CSV.")
  with file_errors("read", source):
    _check_size(source, 0 if os.fspath(path) == "-" else os.path.getsize(path))
    if suffix in (".xlsx", ".xlsm"):
      return _table(_sheet_rows(source), source, ",", None)
  with open_text(path) as file:
    return _parse(_lines(file, source), source)


def parse_table(lines: Iterable[Line]) -> Table:
  lines = iter(lines)
  first = list(itertools.islice(lines, 1))
  return _parse(itertools.chain(first, lines), first[0].source if first else "The input")


def _check_size(source: str, size: int = 0, cells: int = 0) -> None:
  if size > MAX_BYTES or cells > MAX_CELLS:
    limit = f"{MAX_BYTES:,} bytes" if size > MAX_BYTES else f"{MAX_CELLS:,} cells"
    raise UserError(f"{source} holds over {limit}. Keep fewer rows or columns.")


def _lines(file: TextIO, source: str) -> Iterator[Line]:
  size = 0
  for number, text in enumerate(iter(lambda: file.readline(MAX_LINE), ""), start=1):
    line = Line(source, number, text.removesuffix("\n"))
    if len(line.text) == MAX_LINE:
      raise line.error(f"a line must have under {MAX_LINE:,} characters")
    _check_size(source, size := size + len(text))
    yield line


def _parse(lines: Iterator[Line], source: str) -> Table:
  comment, comments = None, 0

  def filled() -> Iterator[Line]:
    nonlocal comment, comments
    started = False
    for line in lines:
      if is_comment(line):
        comment, comments = comment if started else line, comments + 1
      elif line.text.strip():
        started = True
        yield line

  rest = filled()
  first = list(itertools.islice(rest, _FIRST_ROWS))
  stated = _STATED.fullmatch(first[0].text) if first else None
  separator = stated[1] if stated else find_separator([x for x in first if x.text.strip(",;\t ")])
  rest = itertools.chain(first[bool(stated) :], rest)
  rows = (split_row(line, separator, rest) for line in rest)
  table = _table(rows, source, separator, comment, rest)
  if comments:
    _log.info("%s: skipped %d line(s) that begin with #.", source, comments)
  return table


def _sheet_rows(path: str) -> Iterator[Row]:
  import python_calamine as calamine

  try:
    with zipfile.ZipFile(path) as zipped:
      _check_size(path, sum(entry.file_size for entry in zipped.infolist()))
      # A sheet is loaded as a full rectangle, which one stray cell can make huge.
      for name in filter(re.compile(r"xl/worksheets/[^/]+\.xml").fullmatch, zipped.namelist()):
        with zipped.open(name) as file:
          corner = re.search(rb'dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"', file.read(4096))
        if corner:
          width = sum((letter - 64) * 26**i for i, letter in enumerate(corner[1][::-1]))
          _check_size(path, cells=width * int(corner[2]))
    with calamine.CalamineWorkbook.from_path(path) as book:
      visible = calamine.SheetVisibleEnum.Visible
      names = [each.name for each in book.sheets_metadata if each.visible == visible]
      loaded = (book.get_sheet_by_name(name, load_merged_cells=False) for name in names)
      sheet = next((each for each in loaded if each.height), None)
  except (zipfile.BadZipFile, zlib.error, RuntimeError, calamine.CalamineError) as error:
    if "limit exceeded" in str(error):  # The sheet did not state its size.
      _check_size(path, cells=MAX_CELLS + 1)
    raise UserError(f"{path} is not an Excel workbook, or is damaged or has a password.") from None
  if sheet and len(names) > 1:
    _log.info("%s: read only the sheet '%s', of %d.", path, sheet.name, len(names))
  for number, values in enumerate(sheet.iter_rows() if sheet else (), start=1):
    cells = [
      repr(value).removesuffix(".0") if isinstance(value, float) else " ".join(str(value).split())
      for value in values
    ]
    yield Row(Line(path, number, ""), cells)


def _table(
  rows: Iterable[Row],
  source: str,
  separator: str,
  comment: Line | None,
  lines: Iterator[Line] | None = None,
) -> Table:
  """`lines` is what `rows` splits, if that is text."""
  rows = (row for row in rows if any(row.cells))
  first = []
  for row in itertools.islice(rows, _FIRST_ROWS):
    if any(row.cells[MAX_COLUMNS:]):
      raise row.line.error(f"there are over {MAX_COLUMNS:,} columns. Give a row for each case")
    first.append(row)
  if not first:
    raise UserError(f"{source} is empty.")
  headings, width, data = find_layout(first, separator, comment)
  if not data:
    raise first[-1].line.error("there are no rows under these headings")

  body = _Body(source, [bool(heading) for heading in headings or [""] * width])
  body.add_rows(data)
  size = 1 + _CELLS_AT_ONCE // width
  if lines is None:
    while part := [*itertools.islice(rows, size)]:
      body.add_rows(part)
  else:
    while texts := [*itertools.islice(lines, size)]:
      body.add_lines(texts, separator, lines)
  columns, used = body.columns, body.used
  check_marks(columns, separator)

  kept = np.flatnonzero(used).tolist()
  names, unnamed = _names([headings[i] if headings else f"x{n + 1}" for n, i in enumerate(kept)])
  text = {name: found for name, i in zip(names, kept, strict=True) if (found := columns[i].text)}
  values = np.concatenate(body.blocks)
  values = values if all(used) else values[:, kept]
  return Table(
    source, names, values, np.concatenate(body.line_numbers), text, bool(headings), unnamed
  )


class _Body:
  """The rows under the headings, turned into numbers a part at a time."""

  def __init__(self, source: str, used: list[bool]) -> None:
    self.source, self.used, self.columns = source, used, [Column() for _ in used]
    self.blocks: list[Float[np.ndarray, "row column"]] = []
    self.line_numbers: list[Int[np.ndarray, " row"]] = []
    self._cells = 0

  def add_lines(self, lines: list[Line], separator: str, rest: Iterator[Line]) -> None:
    """A quoted cell may run on into `rest`."""
    if (block := _plain_numbers(lines, separator, self.columns)) is not None:
      self.used = [True] * len(self.used)
      self._add(block, lines)
      return
    own = iter(lines)
    split = (split_row(line, separator, itertools.chain(own, rest)) for line in own)
    if rows := [row for row in split if any(row.cells)]:
      self.add_rows(rows)

  def add_rows(self, rows: list[Row]) -> None:
    width = len(self.columns)
    for row in rows:
      if len(row.cells) != width:
        check_width(row, width, width)
    lines = [row.line for row in rows]
    cells = list(zip(*(row.cells for row in rows), strict=False))[:width]
    self.used = [before or any(each) for before, each in zip(self.used, cells, strict=True)]
    read = [column.read(each, lines) for column, each in zip(self.columns, cells, strict=True)]
    self._add(np.stack(read, axis=1), lines)

  def _add(self, block: Float[np.ndarray, "row column"], lines: list[Line]) -> None:
    self._cells += block.size
    _check_size(self.source, cells=self._cells)
    self.blocks.append(block)
    self.line_numbers.append(np.array([line.number for line in lines]))


def _plain_numbers(
  lines: list[Line], separator: str, columns: list[Column]
) -> Float[np.ndarray, "row column"] | None:
  """Reads lines of nothing but plain numbers, several times as fast."""
  if any("," in each.decimal or "," in each.either for each in columns):
    return None
  texts = [line.text for line in lines]
  layout: dict[str, Any] = {"delimiter": separator.strip(" ") or None, "comments": None, "ndmin": 2}
  try:
    values = np.loadtxt(texts, **layout)
  except ValueError:
    return None
  if values.shape != (len(lines), len(columns)):
    return None
  # Only the slow way notes what a point marks, so it must have settled that for each column.
  unproven = [at for at, each in enumerate(columns) if "." not in each.decimal]
  if unproven and "." in "".join(texts):
    try:
      np.loadtxt(texts, np.int64, usecols=unproven, **layout)
    except ValueError:
      return None
  return np.where(np.isfinite(values), values, np.nan)


def _names(headings: Iterable[str]) -> tuple[tuple[str, ...], tuple[str, ...]]:
  """Returns distinct names, and those of them that stand for no heading."""
  names: list[str] = []
  unnamed = []
  for place, heading in enumerate(headings, start=1):
    name = heading or f"column {place}"
    while name in names:
      name += f" (column {place})"
    names.append(name)
    if re.fullmatch(r"(Unnamed: \d+|\.\.\.\d+)?", heading):  # As pandas and R fill in a blank.
      unnamed.append(name)
  return tuple(names), tuple(unnamed)
