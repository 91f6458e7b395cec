"""Reading files of expressions: one to a line, or an input and a target."""

import collections
import contextlib
import json
import logging
import os
import re
import statistics
from collections.abc import Iterable, Sequence
from pathlib import Path

from jaxsym.expr.examples import Example
from jaxsym.expr.language import Language
from jaxsym.expr.languages import as_language
from jaxsym.expr.notations import READERS, Notation, ParseError, parse
from jaxsym.expr.tree import Expr
from jaxsym.files import pairs
from jaxsym.files.errors import UserError
from jaxsym.files.output import local_path
from jaxsym.files.pairs import Role
from jaxsym.files.text import Line, read_lines

# A line's input and, if it has one, its target.
Row = list[Line]

_LINES_SAMPLED = 200
# As `pairs.words_of` gives them, without a final s.
_HEADINGS = (
  pairs.SIDES[0]
  | {"expression", "expr", "formula", "equation", "start", "integrand", "problem", "lh", "left"},
  pairs.SIDES[1]
  | {"result", "simplified", "solution", "integral", "label", "value", "rh", "right"},
)
# Lample and Charton's lines start with the number of times that each was drawn.
_DRAWS = re.compile(r"^\s*\d+\|(?!\|)")
# Blank lines, comments, and the line in which Excel names its separator.
_IS_SKIPPED = re.compile(r"[\s,;]*$|\s*#|sep=.$").match
_STRUCTURE = re.compile(r'"(?:[^"]|"")*"|[][(),;\t]')
_PLAIN_NUMBER = re.compile(r"\s*-?[\d.]+\s*").fullmatch
_PROSE = re.compile(r"\s*#|[^()]*[^\W\d_]{2}[:,]? +[^\W_]{2}|[^()]*[^\W\d_]{3}:").match

_log = logging.getLogger(__name__)


def read_examples(
  path: str | os.PathLike[str], language: Language | str = "real", role: Role = "train"
) -> list[Example]:
  """Reads a file, or the part of a folder that has this role. Each column has one notation."""
  language = as_language(language)
  columns = zip(*read_rows(path, language, role), strict=True)
  return [Example(*sides) for sides in zip(*(parse_all(c, language) for c in columns), strict=True)]


def read_rows(path: str | os.PathLike[str], language: Language, role: Role) -> list[Row]:
  files = _with_targets(pairs.files_for(local_path(path), role))
  if len(files) == 2:
    rows = _named_columns(pairs.aligned(*files), language)
  else:
    rows = rows_of(read_lines(files[0]), language)
  if not rows:
    raise UserError(f"{files[0]} holds no expressions.")
  return rows


def rows_of(lines: Iterable[Line], language: Language, ragged: bool = False) -> list[Row]:
  """Finds the input and target among any other columns, under any title and headings.

  With `ragged`, a line with other columns than most is kept whole, for its own error later.
  """
  filled = [line for line in lines if not _IS_SKIPPED(line.text)]
  sample = [line.text for line in filled[:_LINES_SAMPLED]]
  counts = {mark: sum(len(_written(_cells(text, mark))) > 1 for text in sample) for mark in "\t;,"}
  separator = max(counts, key=counts.__getitem__)
  if 2 * counts[separator] < len(sample):
    # A spreadsheet may still end each line with empty cells.
    separator = next((m for m in ";," if sample and sample[-1].rstrip().endswith(m)), "\t")
  table = [_cells(line.text, separator) for line in filled]
  if len({*map(len, table[1:])}) > 1:
    table = [*map(_written, table)]  # Stray separators, rather than empty cells.
  used = {at for cells in table for at, cell in enumerate(cells) if cell.strip()} or {0}
  rows = [
    [line._replace(text=cell) for at, cell in enumerate(cells) if at in used] or [line]
    for line, cells in zip(filled, table, strict=True)
  ]
  if len(rows) > 1 and _is_title(rows[0], rows[1:_LINES_SAMPLED], language):
    _log.info("%s, line %d: read as a title, and skipped.", *rows.pop(0)[0][:2])
  width = statistics.mode(map(len, rows[:_LINES_SAMPLED])) if rows else 1
  odd = {row[0].number: len(row) for row in rows if len(row) != width}
  whole = [[line] for line in filled if line.number in odd]
  if whole and not ragged:
    raise whole[0][0].error(
      f"it has {odd[whole[0][0].number]} columns, but most lines have {width}"
    )
  try:
    regular = _named_columns([row for row in rows if len(row) == width], language, separator)
  except UserError:
    if not ragged:
      raise
    return [[line] for line in filled]
  return sorted(regular + whole, key=lambda row: row[0].number)


def parse_all(lines: Sequence[Line], language: Language) -> list[Expr]:
  notation = notation_of(lines, language)
  return [parse_line(line, language, notation) for line in lines]


def parse_line(line: Line, language: Language, usual: Notation | None = None) -> Expr:
  try:
    return parse_preferring(line.text, language, usual)
  except ParseError as error:
    raise UserError(f"{line.source}, line {line.number}, {error}") from None


def parse_preferring(text: str, language: Language, usual: Notation | None) -> Expr:
  """Tries a file's usual notation first, which is quicker and settles any doubt."""
  with contextlib.suppress(ParseError):
    return parse(text, language, usual)
  return parse(text, language)


def notation_of(lines: Sequence[Line], language: Language) -> Notation | None:
  """Returns the notation that reads most of a sample, or None if no one does."""
  read = collections.Counter[Notation]()
  notation: Notation
  for notation in READERS:  # type: ignore[assignment]
    for line in lines[:: max(1, len(lines) // _LINES_SAMPLED)]:
      with contextlib.suppress(ParseError):
        parse(line.text, language, notation)
        read[notation] += 1
  best = [notation for notation in read if read[notation] == max(read.values())]
  return best[0] if len(best) == 1 else None


def _with_targets(files: list[Path]) -> list[Path]:
  """Adds `x.after` to `x.before`."""
  partner = files[0].with_suffix(".after") if files[0].suffix == ".before" else None
  return [*files, partner] if len(files) == 1 and partner and partner.is_file() else files


def _cells(text: str, separator: str) -> Sequence[str]:
  if text.startswith('[["'):  # HISS stores two lists of tokens.
    with contextlib.suppress(ValueError, TypeError, RecursionError):
      return [" ".join(tokens) for tokens in json.loads(text)]
  if ":" in text and (marked := pairs.marked_sides(text)):
    return marked
  text = _DRAWS.sub("", text)
  if '"' not in text and (separator != "," or "," not in text):
    cells = text.split(separator)
  else:
    # A comma inside brackets parts operands.
    cells, start, depth = [], 0, 0
    for mark in _STRUCTURE.finditer(text):
      depth += (mark[0] in "([") - (mark[0] in ")]")
      if mark[0] == separator and (depth <= 0 or separator != ","):
        cells.append(text[start : mark.start()])
        start = mark.end()
    cells = [re.sub(r'^\s*"(.*)"\s*$', r"\1", cell) for cell in [*cells, text[start:]]]
  return cells


def _written(cells: Sequence[str]) -> Sequence[str]:
  return [cell for cell in cells if cell.strip()] or [""]


def _is_title(row: Row, rest: list[Row], language: Language) -> bool:
  """A title is words that are no expression, above lines that are not like it."""
  if not _PROSE(row[0].text) or {*"+*^<"} & {*row[0].text} or notation_of(row[:1], language):
    return False
  known = {word for other in rest for cell in other for word in cell.text.split()}
  words = row[0].text.split()
  return 2 * sum(word in known for word in words) < len(words) and (
    len(_written([cell.text for cell in row])) == 1 or len(row) != len(rest[0])
  )


def _named_columns(rows: list[Row], language: Language, separator: str = "") -> list[Row]:
  """Chooses by the headings. Without any, plain numbers are indices, counts or times."""
  if not rows:
    return rows
  first, width = rows[0], len(rows[0])
  if columns := _headed_columns(first, language):
    return [[row[at] for at in columns] for row in rows[1:]]
  columns = [at for at in range(width) if not _numeric(rows, at)] or [0]
  if width == 2 and columns != [1]:
    columns = [0, 1]
  if len(columns) > 2:
    raise first[0].error("of several columns, head the two to read 'input' and 'target'")
  between_digits = (re.search(r"\d,\d", ",".join(cell.text for cell in row[:2])) for row in rows)
  if separator == "," and width > 1 and all(between_digits):
    raise first[0].error(
      "this comma may part two columns, or be a decimal mark. Write 1.5, or add headings"
    )
  if len(columns) == 1 and columns[0] == width - 2:
    _log.warning(
      "%s: columns of numbers are left out. Head one 'target' to read it.", first[0].source
    )
  return [[row[at] for at in columns] for row in rows]


def _headed_columns(row: Row, language: Language) -> list[int]:
  """Returns the columns of the input and any target, if this row is one of headings."""
  for cell in row:
    # `add input x` is an expression.
    if not re.fullmatch(r"[\w :]*", cell.text) or (
      " " in cell.text.strip() and notation_of([cell], language)
    ):
      return []
  names = [{*pairs.words_of(cell.text)} for cell in row]
  if any(len(words) > 3 for words in names):
    return []
  targets = [at for at, words in enumerate(names) if words & _HEADINGS[1]]
  inputs = [at for at, words in enumerate(names) if words & _HEADINGS[0] and at not in targets]
  if len(inputs) > 1:
    raise row[0].error(
      f"both '{row[inputs[0]].text}' and '{row[inputs[1]].text}' may head the input. Rename one"
    )
  return inputs + targets[:1] if inputs else []


def _numeric(rows: list[Row], column: int) -> bool:
  return all(_PLAIN_NUMBER(row[column].text) for row in rows)
