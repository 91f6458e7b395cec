"""Telling a table's titles, headings and units from its data."""

import logging
import re
from collections.abc import Sequence
from typing import NamedTuple

from jaxsym.files.cells import Row, is_number, number, split_row
from jaxsym.files.text import Line

_UNIT = re.compile(
  r"[(\[].*[)\]]|.*[/^°%²³·].*|1|[-=]+|[kMGcmµμunp]?(m|g|s|A|K|N|J|W|V|Pa|Hz|[lL]|mol|eV|pc|bar|Ω)"
  r"|(?i:au|h|d|yr|min|sec|deg.*|rad|mag|ppm|ohm|ft|in|lb|psi|rpm|(day|year|hour|unit|count)s?)"
)
# A number with a typing slip, or with its unit.
_SLIP = re.compile(r"\W?\d.*")

_log = logging.getLogger(__name__)


class Layout(NamedTuple):
  headings: list[str] | None
  width: int
  data: list[Row]


def find_layout(rows: Sequence[Row], separator: str, comment: Line | None) -> Layout:
  """Reads a table's first rows. NumPy and gnuplot write headings in the `comment` above them."""
  body = _typical(rows)
  width = max(_filled_width(row.cells) for row in body)
  numeric = [i for i in range(width) if 2 * sum(is_number(r.cells[i]) for r in body) >= len(body)]

  def is_data(cells: list[str]) -> bool:
    chosen = [cells[i] for i in numeric if i < len(cells)] or cells
    worded = any(number(cell) is None and not _SLIP.fullmatch(cell) for cell in chosen)
    return not worded and any(map(is_number, chosen))

  start = next((i for i, row in enumerate(rows) if is_data(row.cells)), rows.index(body[0]))
  above, data = list(rows[:start]), list(rows[start:])
  fitting = {
    i: names for i, row in enumerate(above) if (names := _fit(row, separator, data, width))
  }
  # A row with a number in it is more likely data with a word in it than headings.
  wordy = [i for i in fitting if not any(map(is_number, above[i].cells))]
  at = max(wordy or fitting, default=-1)
  while at - 1 in fitting and _is_subheading(above[at], above[at - 1], separator):
    at -= 1
  headings = fitting.get(at)
  odd = []
  for i, row in enumerate(above):
    if i < at or (at < 0 and not _is_missing(row)):
      if at < 0 and separator != " " and sum(map(bool, row.cells)) > 1 and row is above[-1]:
        raise row.line.error(
          f"there are {len(row.cells)} headings, but line {data[0].line.number} has {width} cells"
        )
      _log.info("%s, line %d: read as a title, and skipped.", *row.line[:2])
    elif i > at >= 0 and _is_units(row):
      _log.info("%s, line %d: read as units, and skipped.", *row.line[:2])
    elif i > at:
      odd.append(row)
  data = odd + data

  if headings is None:
    counting = [str(i) for i in range(width)]
    if width > 2 and data[0].cells == ["", *counting[:-1]]:  # As pandas names columns.
      return Layout(data[0].cells, width, data[1:])
    if comment and comment.number < data[0].line.number:
      row = split_row(comment._replace(text=comment.text.lstrip("# ").replace('"', "")), separator)
      if not is_data(row.cells) and (headings := _fit(row, separator, data, width)):
        _log.info("%s, line %d: read this comment as the headings.", *comment[:2])
    if not headings and data[0].cells == counting:
      _log.warning("%s, line %d: read as data. If it is headings, use words.", *data[0].line[:2])
  width = max(width, _filled_width(headings or []))
  return Layout(headings and headings[:width], width, data)


def _typical(rows: Sequence[Row]) -> list[Row]:
  """Returns some rows that are surely data, all of one length."""
  body = [row for row in rows if any(map(is_number, row.cells))]
  if not body:
    raise rows[0].line.error("found no rows of numbers parted by commas, semicolons or white space")
  body = body[-max(5, len(body) // 2) :]  # Titles may hold numbers too.
  lengths = [len(row.cells) for row in reversed(body)]
  length = max(lengths, key=lambda n: (lengths.count(n), sum(len(r.cells) == n for r in rows)))
  return [row for row in body if len(row.cells) == length]


def _filled_width(cells: Sequence[str]) -> int:
  return max((i + 1 for i, cell in enumerate(cells) if cell), default=0)


def _fit(row: Row, separator: str, data: Sequence[Row], width: int) -> list[str] | None:
  """Returns a row as one heading for each column, if it can be that."""
  cells = row.cells
  if _is_missing(row):
    return None
  if separator != " " and len(cells) >= width:
    return cells if sum(map(bool, cells)) > 1 or cells[width - 1] else None
  forms = [cells]
  if separator in (" ", "\t"):  # Aligned headings may hold single spaces, or a unit in brackets.
    gaps = (r"\s{2,}|\t", r"(?<!\s)\s++(?![(\[])")
    forms += [re.split(gap, row.line.text.strip()) for gap in gaps]
  # R and pandas write no heading over row names. Under commas, decimal commas would look the same.
  firsts = [each.cells[0] for each in data[:3]]
  counted = firsts in (list("012")[: len(firsts)], list("123")[: len(firsts)])
  if separator != "," and width > 2 and (counted or not any(map(is_number, firsts))):
    forms += [["", *form] for form in forms]
  return next((form for form in forms if len(form) == width), None)


def _is_missing(row: Row) -> bool:
  return all(number(cell) is not None and not is_number(cell) for cell in row.cells)


def _is_units(row: Row) -> bool:
  filled = [cell for cell in row.cells if cell]
  units = [cell for cell in filled if _UNIT.fullmatch(cell)]
  numbers = [cell for cell in filled if is_number(cell) and cell != "1"]
  if _is_missing(row):
    return set(filled) == {"-"}
  # A lone letter is as likely a heading, and a lone 1 or dash a value.
  share = 2 * len(units) + any(len(unit) > 1 for unit in units)
  return not numbers and not set(units) <= {"1", "-"} and share > len(filled)


def _is_subheading(row: Row, upper: Row, separator: str) -> bool:
  """Tells whether a row of words stands under the headings, rather than under a title."""
  repeats = len(row.cells) > 1 and len(set(row.cells)) == 1
  # A title may have a word for each column, or be a label and its value, but fills no wider row.
  full = separator != " " and len(upper.cells) > 2 and all(upper.cells)
  return row.line.number == upper.line.number + 1 and (full or repeats or _is_units(row))
