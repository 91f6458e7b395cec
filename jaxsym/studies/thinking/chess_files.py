"""Reading chess puzzles: Lichess CSVs, bare FENs, and the easy-to-hard data's tensors."""

import contextlib
import csv
import logging
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jaxsym.files.errors import UserError
from jaxsym.files.extras import needs_extra
from jaxsym.files.tensors import read_pth, read_tensor
from jaxsym.files.text import Line, text_errors

MAX_LINE = 10_000
UNKNOWN = -1

# A position as the side to move sees it: black's board is mirrored, so its first rank is row 0.
PUZZLE = np.dtype(
  [
    ("board", np.uint8, (8, 8)),  # 0 is empty, 1 to 6 the mover's PIECES, 7 to 12 the opponent's.
    ("black", bool),
    ("move", np.int8, 2),  # The best move's origin and destination, as 8 * row + column.
    ("choices", np.int16),  # Legal pairs of squares.
    ("rating", np.int16),
  ]
)
PIECES = "kqbnrp"

_FEN = re.compile(r"[^/\s]*(/[^/\s]*){5,}")
_MOVE = re.compile(r"([a-h][1-8]){2}[qrbn]?( |$)", re.IGNORECASE)
# What a header may call the three columns that are read.
_NAMES = (("fen",), ("moves", "move", "solution"), ("rating", "elo"))

_log = logging.getLogger(__name__)


class BadRow(UserError):
  """One row is no puzzle. It is reported and counted, and the rest are read."""


class Row(NamedTuple):
  """One line's fields, not yet checked. A bare FEN has no moves and no rating."""

  line: Line
  fen: str
  moves: str | None = None
  rating: str | None = None

  def error(self, cause: str) -> BadRow:
    return BadRow(str(self.line.error(cause)))


def stream_lines(path: Path) -> Iterator[Line]:
  """Reads a text file, plain or compressed, a line at a time."""
  with needs_extra("chess"):
    from xopen import xopen

  try:
    with text_errors(str(path)), xopen(path, encoding="utf-8-sig", threads=0) as file:
      for number, text in enumerate(iter(lambda: file.readline(MAX_LINE + 1), ""), start=1):
        line = Line(str(path), number, str(text).rstrip("\n"))
        if len(line.text) > MAX_LINE:
          raise line.error(f"this line is over the limit of {MAX_LINE:,} characters")
        yield line
  except UserError:
    raise
  except Exception as error:  # Each decompressor has its own type for a broken file.
    raise UserError(f"{path} is damaged: {error}.") from None


def split_rows(lines: Iterable[Line]) -> Iterator[Row]:
  """Finds the FEN, moves and rating: where a header says, or else side by side in that order.

  The header or the first puzzle decides whether the file has moves. If it has, a row without them
  is bad, since answering its FEN as it stands would move for the wrong side.
  """
  named: list[int | None] = []
  has_moves: bool | None = None
  for line in lines:
    cells = _cells(line.text)
    first = next((place for place, cell in enumerate(cells) if _FEN.match(cell)), None)
    if first is None and "fen" in (names := [cell.lower() for cell in cells]):
      named = [next((at for at, name in enumerate(names) if name in each), None) for each in _NAMES]
      has_moves = True if named[1] is not None else None
    elif first is None and has_moves is None and not named and sum(map(bool, cells)) == 1:
      _log.info("%s, line %d: read as a title, and skipped.", line.source, line.number)
    elif any(cells):
      columns = named or [None if first is None else first + step for step in range(3)]
      fen, moves, rating = ("" if at is None else "".join(cells[at : at + 1]) for at in columns)
      if has_moves is None and fen:
        has_moves = any(map(_MOVE.match, cells))
      yield Row(line, fen, *((moves, rating) if has_moves or any(map(_MOVE.match, cells)) else ()))


def _cells(text: str) -> list[str]:
  separator = max(",;\t", key=text.count)
  cells = next(csv.reader([text], delimiter=separator)) if '"' in text else text.split(separator)
  return [cell.strip() for cell in cells]


def rating_of(row: Row) -> int:
  with contextlib.suppress(ValueError):
    if 0 <= (rating := float(row.rating or "")) < 10_000:
      return round(rating)
  raise row.error(f"{row.rating!r} is not a rating" if row.rating else "no rating")


def parse(row: Row) -> np.void:
  """Plays the first listed move, which is the opponent's. The second is the answer."""
  with needs_extra("chess"):
    import chess

  try:
    board = chess.Board(row.fen)
  except ValueError:
    raise row.error(f"{row.fen!r} is not a FEN" if row.fen else "no FEN") from None
  if len(row.fen.split()) < 2:
    raise row.error("the FEN does not say whose move it is")
  if not board.is_valid():
    raise row.error("this position cannot arise in chess")

  move = None
  if row.moves is not None:
    if len(moves := row.moves.lower().split()) < 2:
      raise row.error("no two moves, the opponent's and the answer, after the FEN or under Moves")
    try:
      board.push(first := board.parse_uci(moves[0]))
      if not (first and (move := board.parse_uci(moves[1]))):
        raise ValueError
    except ValueError:
      raise row.error(f"{moves[0]} {moves[1]} are not two legal moves") from None

  mirror = 0 if board.turn == chess.WHITE else 56
  codes = np.zeros(64, np.uint8)
  for square, piece in board.piece_map().items():
    theirs = piece.color != board.turn
    codes[square ^ mirror] = 1 + PIECES.index(piece.symbol().lower()) + 6 * theirs
  choices = len({(legal.from_square, legal.to_square) for legal in board.legal_moves})
  if not choices:
    raise row.error("the game is over in this position")
  squares = (move.from_square ^ mirror, move.to_square ^ mirror) if move else (UNKNOWN, UNKNOWN)
  rating = rating_of(row) if row.rating else UNKNOWN
  return np.void((codes.reshape(8, 8), bool(mirror), squares, choices, rating), PUZZLE)


def read_tensor_folder(folder: Path) -> np.ndarray:
  """Reads `data.pth`, `targets.pth`, `who_moves.pth` and `rating.pth`, here or in `chess_data`."""
  folder = folder / "chess_data" if (folder / "chess_data").is_dir() else folder
  if not (folder / "data.pth").is_file():
    raise UserError(f"{folder} is not the easy-to-hard chess data, with a data.pth. Name one CSV.")
  planes = read_tensor(folder / "data.pth", None, 12, 8, 8)
  count = len(planes)
  targets = read_tensor(folder / "targets.pth", count, 8, 8) > 0
  puzzles = np.zeros(count, PUZZLE)
  for field, name in (("black", "who_moves.pth"), ("rating", "rating.pth")):
    if np.size(values := read_pth(folder / name)) != count:
      raise UserError(f"{folder / name} must hold {count:,} numbers, one per puzzle.")
    puzzles[field] = np.ravel(values)
  boards, black = puzzles["board"], puzzles["black"]
  for plane in range(12):
    boards[planes[:, plane] > 0] = 1 + plane
  boards[black], targets[black] = boards[black, ::-1], targets[black, ::-1]

  # Copies of these files differ in whether their targets are mirrored. A move starts on a piece of
  # the mover's and ends elsewhere, which tells.
  own = (boards >= 1) & (boards <= 6)

  def are_moves(marks: np.ndarray) -> np.ndarray:
    return (marks.sum(axis=(1, 2)) == 2) & ((marks & own).sum(axis=(1, 2)) == 1)

  targets = max(targets, targets[:, ::-1], key=lambda marks: are_moves(marks).sum())
  ends = [(targets & side).reshape(count, 64).argmax(axis=1) for side in (own, ~own)]
  puzzles["move"] = np.where(are_moves(targets)[:, None], np.transpose(ends), UNKNOWN)
  puzzles["choices"] = UNKNOWN
  return puzzles
