"""Reading mazes drawn in text: `#` wall, `.` or space open, `S` start, `G` goal."""

import itertools
import re
from collections.abc import Iterable, Iterator

import numpy as np
from jaxtyping import Bool

from jaxsym.files.text import Line, skip_title

MAX_SIDE = 1025

# The planes are open, start and goal.
Maze = Bool[np.ndarray, "row column 3"]

_SYMBOLS = "#. SGsg"


def read_mazes(lines: Iterable[Line]) -> list[Maze]:
  mazes = []
  for rows in _paragraphs(lines):
    while rows and skip_title(rows[0], _SYMBOLS):
      rows.pop(0)
    if rows:
      mazes.append(_parse(rows))
  return mazes


def _paragraphs(lines: Iterable[Line]) -> Iterator[list[Line]]:
  """Splits at blank lines. Spaces as wide as a maze drawn with spaces are one of its rows."""
  rows: list[Line] = []
  for line, following in itertools.pairwise(itertools.chain(lines, [Line("", 0, "")])):
    neighbour = (rows[-1] if rows else following).text
    is_open_row = line.text == " " * len(neighbour) and neighbour != "" and "." not in neighbour
    if line.text.strip() or is_open_row:
      rows.append(line)
      if len(rows) > 2 * MAX_SIDE:  # This leaves room for titles.
        raise rows[0].error(f"this maze is too tall; the limit is {MAX_SIDE} per side")
    elif rows:
      yield from _unless_blank(rows)
      rows = []
  yield from _unless_blank(rows)


def _unless_blank(rows: list[Line]) -> list[list[Line]]:
  return [rows] if any(row.text.strip() for row in rows) else []


def _parse(rows: list[Line]) -> Maze:
  texts = _without_layout(_without_trailing_spaces([row.text for row in rows]), rows[0])
  width = max(sorted({len(text) for text in texts}), key=[len(text) for text in texts].count)
  if max(len(rows), width) > MAX_SIDE:
    raise rows[0].error(f"this maze is {len(rows)} by {width}; the limit is {MAX_SIDE} per side")
  for row, text in zip(rows, texts, strict=True):
    if stray := re.search(f"[^{_SYMBOLS}]", text):
      raise row.error(
        f"{stray.group()!r} at column {stray.start() + 1} is not '#', '.', a space, 'S' or 'G'"
      )
    if len(text) != width:
      raise row.error(f"this row has {len(text)} blocks, but others in its maze have {width}")

  blocks = np.frombuffer("".join(texts).upper().encode(), "S1").reshape(len(rows), width)
  for letter, name in (("S", "start"), ("G", "goal")):
    found = np.argwhere(blocks == letter.encode())
    if len(found) == 0:
      raise rows[0].error(f"the maze that begins here has no {name} '{letter}'")
    if len(found) > 1:
      raise rows[found[1][0]].error(f"a second {name} '{letter}'; put an empty line between mazes")
  return np.stack([blocks != b"#", blocks == b"S", blocks == b"G"], axis=-1)


def _without_layout(texts: list[str], first: Line) -> list[str]:
  """Drops a shared indent, and a separator between all blocks, where they cannot be corridors."""
  dotted = any("." in text for text in texts)
  indent = min(len(text) - len(text.lstrip(" \t")) for text in texts)
  if dotted or indent > 1 or all(text[indent:].startswith("#") for text in texts):
    texts = [text[indent:] for text in texts]
  gaps = "".join(text[1::2] for text in texts)
  if not gaps or gaps.strip(" \t,;"):
    return texts
  if dotted or gaps.strip():
    return [text[::2] for text in texts]
  if min(len(texts), len(texts[0]) // 2) >= 3:
    raise first.error(
      "every other column is spaces; if they only part the blocks, use '.' for open"
    )
  return texts


def _without_trailing_spaces(texts: list[str]) -> list[str]:
  """Drops spaces at the ends of rows where they cannot be open blocks."""
  trimmed = [text.rstrip() for text in texts]
  width = max(map(len, trimmed))
  dotted_or_walled = any("." in text for text in trimmed) or all(t.endswith("#") for t in trimmed)
  if dotted_or_walled and all(len(text) == width for text in trimmed):
    return trimmed
  if len(set(map(len, texts))) == 1:
    return texts
  return [text[:width] for text in texts]
