"""Reading users' text files as numbered lines."""

import contextlib
import io
import logging
import os
import re
import sys
from collections.abc import Iterator
from typing import NamedTuple, TextIO

from jaxsym.files.errors import UserError, file_errors

MAX_CHARACTERS = 2**26
_LONGEST_SPLIT = 2**20

_log = logging.getLogger(__name__)


class Line(NamedTuple):
  """One line of input, without its ending, and where it came from."""

  source: str
  number: int
  text: str

  def error(self, cause: str) -> UserError:
    return UserError(f"{self.source}, line {self.number}: {cause}.")


def split_lines(text: str, source: str) -> Iterator[Line]:
  # Unlike `str.splitlines`, this does not break at the rarer separators that prose may hold.
  for number, line in enumerate(io.StringIO(text, newline=None), start=1):
    yield Line(source, number, line.removesuffix("\n"))


def source_name(path: str | os.PathLike[str]) -> str:
  return "standard input" if os.fspath(path) == "-" else os.fspath(path)


@contextlib.contextmanager
def text_errors(source: str) -> Iterator[None]:
  try:
    with file_errors("read", source):
      yield
  except UnicodeDecodeError:
    raise UserError(f"{source} is not UTF-8 text. Save it as UTF-8.") from None


@contextlib.contextmanager
def open_text(path: str | os.PathLike[str]) -> Iterator[TextIO]:
  """Opens a UTF-8 file; `-` is standard input."""
  piped = os.fspath(path) == "-"
  with (
    text_errors(source_name(path)),
    open(sys.stdin.fileno() if piped else path, encoding="utf-8-sig", closefd=not piped) as file,
  ):
    yield file


def read_lines(path: str | os.PathLike[str]) -> Iterator[Line]:
  with open_text(path) as file:
    text, source = file.read(MAX_CHARACTERS + 1), source_name(path)
  if len(text) > MAX_CHARACTERS:
    raise UserError(f"{source} has over {MAX_CHARACTERS:,} characters. Split it into parts.")
  return split_lines(text, source)


def splittable(line: Line) -> Line:
  """Refuses a line that is far too long for one problem, before its words fill the memory."""
  if len(line.text) > _LONGEST_SPLIT:
    raise line.error(f"this line has over {_LONGEST_SPLIT:,} characters. Give one problem per line")
  return line


def skip_title(line: Line, symbols: str) -> bool:
  """Tells whether a line is a title, and logs it if so.

  A title holds a word and is mostly not made of the format's `symbols`, so that a line of data
  with a typing slip is still reported as one.
  """
  visible = "".join(line.text.split())
  words = re.findall(r"[^\W\d_]{3,}", line.text)
  has_word = any(len(set(word) - set(symbols)) > 1 for word in words)
  if not has_word or 2 * sum(character in symbols for character in visible) >= len(visible):
    return False
  _log.info("%s, line %d: read as a title, and skipped.", line.source, line.number)
  return True
