"""Reading pairs of token sequences from users' files and folders."""

import csv
import logging
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from jaxsym.files.errors import UserError, file_errors
from jaxsym.files.text import Line, read_lines

MAX_TOKENS = 512

Tokens = tuple[str, ...]
Role = Literal["train", "validation", "test"]

_MARKED = re.compile(r"\s*IN:(.*?)(?<![^\s,;])OUT:(.*)", re.IGNORECASE)
_MARKER = re.compile(r"(?<![^\s,;])(IN|OUT):", re.IGNORECASE)
_HEADINGS = (
  {"in", "input", "inputs", "src", "source", "sources", "command", "commands", "question"},
  {"out", "output", "outputs", "tgt", "trg", "target", "targets", "action", "actions", "answer"},
)
_SIDES = ({"src", "source", "in"}, {"tgt", "trg", "target", "out"})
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
  if path.is_dir():
    parts = folder_parts(path)
    if (files := parts.get(role) or parts.get(None)) is None:
      raise UserError(f"{path} has no file with '{role}' in its name.")
  else:
    files = [path]
  pairs = _aligned(*files) if len(files) == 2 else _paired(files[0])
  if not pairs:
    raise UserError(f"{files[0]} holds no pairs.")
  return pairs


def folder_parts(folder: Path) -> dict[Role | None, list[Path]]:
  """Returns, by the role in their names, one file of pairs or else a source and a target file."""
  parts: dict[Role | None, list[Path]] = {}
  with file_errors("read", folder):
    for file in sorted(folder.iterdir()):
      if file.is_file() and not re.match(r"\.|readme|licen[cs]e", file.name, re.IGNORECASE):
        role = next((_ROLES[word] for word in _words(file) if word in _ROLES), None)
        parts.setdefault(role, []).append(file)
  if len(parts) > 1:
    parts.pop(None, None)
  for role, files in parts.items():
    sides = [[file for file in files if side & {*_words(file)}] for side in _SIDES]
    if len(files) == 2 and [*map(len, sides)] == [1, 1] and sides[0] != sides[1]:
      parts[role] = [sides[0][0], sides[1][0]]
    elif len(files) > 1:
      raise UserError(
        f"{folder} holds {', '.join(file.name for file in files[:4])}. Keep one file of pairs, or"
        " two whose names say which is which, such as train.src and train.tgt."
      )
  return parts


def read_prompts(lines: Iterable[Line]) -> list[Prompt]:
  """Reads a source per line. Of a pair, the target is ignored."""
  prompts = []
  for line in _filled(lines):
    marked = re.match(r"\s*IN:(.*?)(?:(?<![^\s,;])OUT:|$)", line.text, re.IGNORECASE)
    prompts.append(Prompt(_tokens(marked[1] if marked else line.text, line, "input"), line))
  return prompts


def _paired(path: Path) -> list[Pair]:
  lines = _filled(read_lines(path))
  # A title may come first, so the format is that of the line after it.
  sample = lines[1:3] or lines
  fitting = [split for split in _FORMATS if sample and all(split(line.text) for line in sample)]
  fitting += [split for split in _FORMATS if any(split(line.text) for line in lines[:3])]
  if lines and not fitting:
    raise lines[0].error(
      "this is not 'IN: ... OUT: ...' or two columns. For two line-aligned files, give their folder"
    )
  rows = [(line, fitting[0](line.text)) for line in lines]
  for _ in range(2):  # A title, then headings.
    if len(rows) > 1 and _is_title(*rows[0], rows[1:]):
      _log.info("%s, line %d: read as a title, and skipped.", path, rows.pop(0)[0].number)
  pairs = []
  for line, sides in rows:
    if sides is None:
      raise line.error(f"expected {_FORMATS[fitting[0]]}, as in the other lines")
    pairs.append(Pair(_tokens(sides[0], line, "input"), _tokens(sides[1], line, "output")))
  return pairs


def _marked(text: str) -> Sequence[str] | None:
  match = _MARKED.fullmatch(text)
  return match.groups() if match and len(_MARKER.findall(text)) == 2 else None


def _tabbed(text: str) -> Sequence[str] | None:
  return cells if len(cells := re.split(r"\s*\t\s*", text.strip())) == 2 else None


def _parted_by(separator: str) -> Callable[[str], Sequence[str] | None]:
  def split(text: str) -> Sequence[str] | None:
    if len(text) > csv.field_size_limit():
      return None
    cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True))
    return cells if len(cells) == 2 else None

  return split


_FORMATS = {
  _marked: "'IN: ... OUT: ...'",
  _tabbed: "two columns parted by a tab",
  _parted_by(","): "two columns parted by a comma",
  _parted_by(";"): "two columns parted by a semicolon",
}


def _is_title(
  line: Line, sides: Sequence[str] | None, rest: Sequence[tuple[Line, Sequence[str] | None]]
) -> bool:
  """Tells a title or headings from a first pair that has lost its separator."""
  if sides is not None:
    return all(side.strip().lower() in names for side, names in zip(sides, _HEADINGS, strict=True))
  known = {word for _, other in rest for side in other or () for word in side.split()}
  words = line.text.split()
  return not _MARKER.search(line.text) and 2 * sum(word in known for word in words) < len(words)


def _aligned(*paths: Path) -> list[Pair]:
  sources, targets = sides = [list(read_lines(path)) for path in paths]
  for lines in sides:
    while lines and not lines[-1].text.strip():
      lines.pop()
  if len(sources) != len(targets):
    raise UserError(f"{paths[0]} has {len(sources):,} lines, but {paths[1]} has {len(targets):,}.")
  return [
    Pair(_tokens(source.text, source, "input"), _tokens(target.text, target, "output"))
    for source, target in zip(sources, targets, strict=True)
    if source.text.strip() or target.text.strip()
  ]


def _tokens(text: str, line: Line, side: str) -> Tokens:
  tokens = tuple(text.split())
  if not tokens:
    raise line.error(f"the {side} is empty")
  if len(tokens) > MAX_TOKENS:
    raise line.error(f"the {side} has {len(tokens):,} tokens, over the limit of {MAX_TOKENS}")
  return tokens


def _filled(lines: Iterable[Line]) -> list[Line]:
  """Drops blank lines, which a spreadsheet writes as a lone separator."""
  return [line for line in lines if line.text.strip() not in ("", ",", ";")]


def _words(file: Path) -> list[str]:
  return re.findall("[a-z]+", file.name.lower())
