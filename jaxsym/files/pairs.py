"""Reading pairs of token sequences from users' files and folders."""

import csv
import logging
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from jaxsym.files.errors import UserError, file_errors
from jaxsym.files.text import Line, read_lines, splittable

MAX_TOKENS = 512

_LINES_SAMPLED = 1000
_FEW_PAIRS = 20

Tokens = tuple[str, ...]
Role = Literal["train", "validation", "test"]

# A spreadsheet puts its separator straight before OUT:, and may quote the cells or add empty ones.
_MARKED = (
  re.compile(r'\s*"IN:(.*)"[,;\t]"OUT:(.*)"[,;\s]*', re.IGNORECASE),
  re.compile(r"\s*IN:(.*?)[,;]OUT:(.*?)(?:(?<=\S)(?<!\S[,;])[,;]++)?", re.IGNORECASE),
  re.compile(r"\s*IN:(.*?)(?<!\S)OUT:(.*)", re.IGNORECASE),
)
_MARKER = re.compile(r'(?<![^\s,;"])(IN|OUT):', re.IGNORECASE)
# Words that name each side, in a heading or a file's name.
SIDES = (
  {"in", "input", "src", "source", "command", "question", "prompt", "before"},
  {"out", "output", "tgt", "trg", "target", "action", "answer", "completion", "after"},
)
_HEADING_EXTRAS = {"text", "sequence", "token", "sentence", "seq"}
_NOT_DATA = re.compile(r"\.|readme|licen[cs]e|generated\.json", re.IGNORECASE)
_ROLES: dict[str, Role] = {
  **dict.fromkeys(("train", "training"), "train"),
  **dict.fromkeys(("dev", "val", "valid", "validation"), "validation"),
  **dict.fromkeys(("test", "testing"), "test"),
}

_log = logging.getLogger(__name__)


class Pair(NamedTuple):
  source: Tokens
  target: Tokens


class Prompt(NamedTuple):
  """A source to translate, and where it was read."""

  tokens: Tokens
  line: Line


def read_pairs(path: Path, role: Role) -> list[Pair]:
  """Reads a file, or the part of a folder that has this role."""
  files = files_for(path, role)
  pairs = _under_headings(aligned(*files)) if len(files) == 2 else _paired(files[0])
  if not pairs:
    raise UserError(f"{files[0]} holds no pairs.")
  return pairs


def files_for(path: Path, role: Role) -> list[Path]:
  """Returns one file, or else a source and a target file."""
  if not path.is_dir():
    return [path]
  parts = folder_parts(path)
  if (files := parts.get(role) or parts.get(None)) is None:
    raise UserError(f"{path} has no file with '{role}' in its name.")
  return files


def folder_parts(folder: Path) -> dict[Role | None, list[Path]]:
  """Returns, by the role in their names, one file of pairs or else a source and a target file."""
  parts: dict[Role | None, list[Path]] = {}
  with file_errors("read", folder):
    for file in sorted(folder.iterdir()):
      if file.is_file() and not _NOT_DATA.match(file.name):
        role = next((_ROLES[word] for word in words_of(file.name) if word in _ROLES), None)
        parts.setdefault(role, []).append(file)
  for file in parts.pop(None, ()) if len(parts) > 1 else ():
    _log.warning("%s is left out: its name does not say train, validation or test.", file)
  for role, files in parts.items():
    sides = [[file for file in files if side & {*words_of(file.name)}] for side in SIDES]
    if len(files) == 2 and [*map(len, sides)] == [1, 1] and sides[0] != sides[1]:
      parts[role] = [sides[0][0], sides[1][0]]
    elif len(files) > 1:
      raise UserError(
        f"{folder} holds {', '.join(file.name for file in files[:4])}. Keep one file of pairs, or"
        " two whose names say which is which, such as train.src and train.tgt."
      )
  return parts


def read_prompts(lines: Iterable[Line]) -> list[Prompt]:
  """Reads a source per line. Of a marked pair, the target is ignored."""
  prompts = []
  for line in _filled(lines):
    marked = marked_sides(line.text)
    if not marked and _tabbed(line.text):
      raise line.error("the tab may part two words, or a pair. Give inputs alone, parted by spaces")
    prompts.append(Prompt(_tokens(marked[0] if marked else line.text, line, "input"), line))
  return prompts


def _paired(path: Path) -> list[Pair]:
  lines = _filled(read_lines(path))
  # Marks are never an accident, whereas a sentence may hold a comma.
  fits = {
    split: sum(bool(split(line.text)) for line in lines[:_LINES_SAMPLED]) for split in _FORMATS
  }
  split = marked_sides if fits[marked_sides] else max(fits, key=fits.__getitem__)
  if lines and not fits[split]:
    raise lines[0].error(
      "this is not 'IN: ... OUT: ...' or exactly two columns. For two line-aligned files, give"
      " their folder"
    )
  rows = [(line, split(line.text)) for line in lines]
  if len(rows) > 1 and _is_title(*rows[0], rows[1:]):
    _log.warning("%s, line %d: read as a title, and skipped.", path, rows.pop(0)[0].number)
  for line, sides in rows:
    if sides is None:
      raise line.error(f"expected {_FORMATS[split]}, as in the other lines")
  return _under_headings(
    [[line._replace(text=side) for side in sides or ()] for line, sides in rows]
  )


def _under_headings(rows: list[list[Line]]) -> list[Pair]:
  """Drops a first row that names the columns, and heeds their order."""
  if rows:
    names = [{*words_of(cell.text)} - _HEADING_EXTRAS for cell in rows[0]]
    for order in (1, -1):
      if all(name and name <= side for name, side in zip(names[::order], SIDES, strict=True)):
        rows = [row[::order] for row in rows[1:]]
        break
  pairs = [Pair(_tokens(s.text, s, "input"), _tokens(t.text, t, "output")) for s, t in rows]
  if len(pairs) > _FEW_PAIRS and {*pairs[0].source, *pairs[0].target}.isdisjoint(
    token for pair in pairs[1:] for side in pair for token in side
  ):
    first = rows[0][0]
    _log.warning("%s, line %d: read as a pair. Delete it if it is a heading.", *first[:2])
  return pairs


def marked_sides(text: str) -> Sequence[str] | None:
  match = len(_MARKER.findall(text)) == 2 and next(
    filter(None, (p.fullmatch(text.rstrip()) for p in _MARKED)), None
  )
  return match.groups() if match else None


def _tabbed(text: str) -> Sequence[str] | None:
  cells = [cell for cell in map(str.strip, text.split("\t")) if cell]
  if len(cells) != 2:
    return None
  # A quotation mark that is a token has a space beside it.
  quoted = all(re.fullmatch(r'"\S(.*\S)?"', cell) for cell in cells)
  return [cell[1:-1].replace('""', '"') for cell in cells] if quoted else cells


def _parted_by(separator: str) -> Callable[[str], Sequence[str] | None]:
  def split(text: str) -> Sequence[str] | None:
    if len(text) > csv.field_size_limit():
      return None
    cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True))
    return cells[:2] if len(cells) > 1 and all(cells[:2]) and not any(cells[2:]) else None

  return split


# Of those that fit equally many lines, the first is taken.
_FORMATS = {
  marked_sides: "'IN: ... OUT: ...'",
  _tabbed: "two columns parted by a tab",
  _parted_by(";"): "two columns parted by a semicolon",
  _parted_by(","): "two columns parted by a comma",
}


def _is_title(
  line: Line, sides: Sequence[str] | None, rest: Sequence[tuple[Line, Sequence[str] | None]]
) -> bool:
  """Tells a title from a first pair that has lost its separator."""
  if sides is not None or _MARKER.search(line.text):
    return False
  known = {word for _, other in rest for side in other or () for word in side.split()}
  words = line.text.split()
  return 2 * sum(word in known for word in words) < len(words)


def aligned(*paths: Path) -> list[list[Line]]:
  sources, targets = sides = [list(read_lines(path)) for path in paths]
  for lines in sides:
    while lines and not lines[-1].text.strip():
      lines.pop()
  if len(sources) != len(targets):
    raise UserError(f"{paths[0]} has {len(sources):,} lines, but {paths[1]} has {len(targets):,}.")
  rows = [[*row] for row in zip(sources, targets, strict=True)]
  return [row for row in rows if any(line.text.strip() for line in row)]


def _tokens(text: str, line: Line, side: str) -> Tokens:
  tokens = tuple(re.sub(r"(?i)^\s*(IN|OUT):", "", text).split())
  if not tokens:
    raise line.error(f"the {side} is empty")
  if len(tokens) > MAX_TOKENS:
    raise line.error(f"the {side} has {len(tokens):,} tokens, over the limit of {MAX_TOKENS}")
  return tokens


def _filled(lines: Iterable[Line]) -> list[Line]:
  """Drops blank lines, which a spreadsheet writes as separators alone."""
  return [line for line in map(splittable, lines) if line.text.strip().strip(",;")]


def words_of(name: str) -> list[str]:
  return [word.removesuffix("s") for word in re.findall("[a-z]+", name.lower())]
