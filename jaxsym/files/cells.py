"""The cells of a table in text: what parts them, and how numbers are written in them."""

import csv
import itertools
import logging
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from jaxsym.files.text import Line

_MOST_LINES_IN_A_CELL = 20
_SIGN = "[+\N{MINUS SIGN}\N{EN DASH}-]?"
_EXPONENT = rf"([eEdD]{_SIGN}\d+)?"
_NUMBER = re.compile(rf"{_SIGN}(\d+(\.\d*|,\d+)?|[.,]\d+){_EXPONENT}")
_GROUPED = re.compile(_SIGN + r"[1-9]\d{0,2}([,.'\u2019\s])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?")
_MISSING = re.compile(rf"--|[—.?]|{_SIGN}(nan|inf|infinity)?|#?n/?a|<na>|null|none|#[a-z/0]+[!?]")
_PLAIN = str.maketrans("\N{MINUS SIGN}\N{EN DASH},dD", "--.ee")
# These search a column's cells, each between line breaks, for what the point or comma {0} means.
_EITHER = rf"{_SIGN}[1-9]\d?\d?[{{0}}]\d\d\d\n"
_DECIMAL = rf"(?!{_EITHER}){_SIGN}(\d+([^{{0}}\d\n]\d\d\d)*)?[{{0}}]\d+{_EXPONENT}\n"
# Neither Excel's marks of errors, such as #N/A, nor the heading `#` begins a comment.
_COMMENT = re.compile(r"\s*#(?!N/A|[A-Z/0]+[!?]|[,;])")

_log = logging.getLogger(__name__)


class Row(NamedTuple):
  line: Line
  cells: list[str]


def number(cell: str) -> float | None:
  """Returns a cell's number, NaN for a mark of a missing value, and None for text."""
  if _NUMBER.fullmatch(cell):
    return float(cell.translate(_PLAIN))
  if grouped := _GROUPED.fullmatch(cell):
    return float(cell.replace(grouped[1], "").translate(_PLAIN))
  return math.nan if _MISSING.fullmatch(cell.lower()) else None


def is_number(cell: str) -> bool:
  return bool(_NUMBER.fullmatch(cell) or _GROUPED.fullmatch(cell))


def is_comment(line: Line) -> bool:
  return "#" in line.text and bool(_COMMENT.match(line.text))


def find_separator(lines: Sequence[Line]) -> str:
  """Returns what parts the cells of most of these lines. A space stands for any white space."""
  texts = [re.sub(r'"[^"]*"', "0", line.text).replace(",\t", ",") for line in lines]
  data = [text for text in texts if re.search(r"\d", text)] or texts
  data = data[len(data) // 2 :]  # Titles stand at the top, and the later line wins a tie.
  found = [_separator(text) for text in reversed(data)]
  separator = max(found, key=found.count, default=" ")
  # Only its headings show that `May 3 2020,5` is a date and a number.
  commas = {text.count(",") for text in data}
  headed = any({x.count(",")} == commas for x in texts if re.fullmatch(r"(?=.*\S,\S)\D+", x))
  return "," if separator == " " and headed else separator


def _separator(text: str) -> str:
  for each in ";\t|":
    if each in text and any(is_number(cell.strip()) for cell in text.split(each)):
      return each
  words = text.split()
  if sum(map(is_number, words)) > 1 and all(is_number(word) for word in words if "," in word):
    return " "
  return next((each for each in ",;\t" if each in text), " ")


def split_row(line: Line, separator: str, following: Iterable[Line] = ()) -> Row:
  """Splits a line into cells. A quoted line break takes the next line from `following`."""
  if '"' not in line.text:
    cells = line.text.split(None if separator == " " else separator)
    return Row(line, list(map(str.strip, cells)))

  def texts() -> Iterator[str]:
    yield " ".join(line.text.split()) if separator == " " else line.text
    yield from (" " + each.text for each in itertools.islice(following, _MOST_LINES_IN_A_CELL))
    raise line.error("a quotation mark is not closed")

  try:
    cells = next(csv.reader(texts(), delimiter=separator, skipinitialspace=True))
  except csv.Error:
    raise line.error("this line is too long to hold quotation marks") from None
  return Row(line, list(map(str.strip, cells)))


def check_width(row: Row, least: int, most: int) -> None:
  if len(row.cells) < least or any(row.cells[most:]):
    raise row.line.error(
      f"expected {most} columns, as in the other lines, but found {len(row.cells)}"
    )


class Column:
  """Reads a column's numbers, a part at a time.

  Attributes:
    text: The first line and cell that is neither a number nor a mark of a missing value.
    decimal: For a point and a comma, the first line and cell where it can only mark decimals.
    either: The same, where it could also mark thousands. `check_marks` settles those.
  """

  def __init__(self) -> None:
    self.text: tuple[int, str] | None = None
    self.decimal: dict[str, tuple[Line, str]] = {}
    self.either: dict[str, tuple[Line, str]] = {}

  def read(self, cells: Sequence[str], lines: Sequence[Line]) -> Float[np.ndarray, " row"]:
    joined = "\n".join(["", *cells, ""])
    for seen, pattern in ((self.decimal, _DECIMAL), (self.either, _EITHER)):
      for mark in [each for each in ",." if each in joined and each not in seen]:
        if at := re.search("\n" + pattern.format(mark), joined):
          seen[mark] = lines[joined.count("\n", 0, at.start())], at[0].strip()
    # `float` would take the label 1_2 for twelve.
    plain = joined.replace(",", ".").replace("_", "?")
    values = []
    for index, cell in enumerate(cells if plain == joined else plain[1:-1].split("\n")):
      try:
        values.append(float(cell))
      except ValueError:
        value = number(cells[index])
        values.append(math.nan if value is None else value)
        if value is None and self.text is None:
          self.text = lines[index].number, cells[index]
    return np.where(np.isfinite(array := np.array(values)), array, np.nan)


def check_marks(columns: Sequence[Column], separator: str) -> None:
  """Refuses 1,234 or 1.234, unless its column or else its table shows that it holds decimals."""
  anywhere = {mark: place for column in columns for mark, place in column.decimal.items()}
  for column in columns:
    shown = column.decimal or anywhere
    for mark, (line, cell) in column.either.items():
      if (set(shown) or {"."}) != {mark}:
        name = "comma" if mark == "," else "point"
        others = [
          f", as line {at.number} has '{text}'" for m, (at, text) in shown.items() if m != mark
        ]
        raise line.error(
          f"the {name} in '{cell}' may mark decimals or thousands{''.join(others)}. Use a point"
          " for decimals, and nothing for thousands"
        )
  if separator == ";" and not anywhere:
    # Semicolons come from places that write 1.234 for over a thousand, though not only from there.
    for line, cell in [column.either["."] for column in columns if column.either][:1]:
      _log.warning("%s, line %d: read the point in '%s' as a decimal point.", *line[:2], cell)
