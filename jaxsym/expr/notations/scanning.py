"""What the notations share: tokens, syntax errors and writing without recursion."""

import itertools
import re
from collections.abc import Callable, Sequence

from jaxsym.expr.tree import NUMERAL, Expr, Node
from jaxsym.files.errors import UserError

MAX_CHARACTERS = 2_000_000

# Raised digits and fractions would pass for letters.
_RAISED = "\u00b2\u00b3\u00b9\u00bc-\u00be\u2070-\u207f"
# Halide's names hold dots and dollars, and a derivative's a prime.
NAME = rf"(?:[^\W\d{_RAISED}]|\.(?=_))(?:[^\W{_RAISED}]|[.$])*+'*"
WILDCARD = r"[?#]\w+"
SIGN = r"\*\*|[<>=!]=|&&|\|\||\S"

IS_NAME = re.compile(NAME).fullmatch
IS_NUMERAL = re.compile(rf"-?{NUMERAL}").fullmatch
IS_WILDCARD = re.compile(WILDCARD).fullmatch

_SHOWN_EACH_SIDE = 30
# Signs that word processors put in the place of the plain ones.
_PLAIN = str.maketrans("\u2212\u00d7\u00b7\u00f7", "-**/")


class ParseError(UserError):
  """Text is not an expression.

  Attributes:
    position: The index of the character at fault.
    reach: That of the last which was read.
  """

  def __init__(self, cause: str, text: str, position: int, reach: int = 0) -> None:
    start = max(0, position - _SHOWN_EACH_SIDE)
    excerpt = text[start : position + _SHOWN_EACH_SIDE]
    shown = "".join(each if each.isprintable() else " " for each in excerpt)
    cause = cause[0].lower() + cause[1:].rstrip(".")
    super().__init__(f"column {position + 1}: {cause}.\n  {shown}\n  {' ' * (position - start)}^")
    self.cause, self.text, self.position, self.reach = cause, text, position, reach

  def __reduce__(self) -> tuple[type, tuple[str, str, int, int]]:
    return ParseError, (self.cause, self.text, self.position, self.reach)


class Tokens:
  """The words of a text, then an empty one. Their positions are found only for an error."""

  def __init__(self, text: str, pattern: re.Pattern[str]) -> None:
    if len(text) > MAX_CHARACTERS:
      raise ParseError(f"over {MAX_CHARACTERS:,} characters long", text, MAX_CHARACTERS)
    self._text, self._pattern = text if text.isascii() else text.translate(_PLAIN), pattern
    self.words: list[str] = [*pattern.findall(self._text), ""]

  def error(self, cause: object, index: int, culprit: int | None = None) -> ParseError:
    """Reading stopped at `index`, which is the word at fault unless an earlier `culprit` is."""
    position = self._position(index if culprit is None else culprit)
    return ParseError(str(cause), self._text, position, self._position(index))

  def _position(self, index: int) -> int:
    match = next(itertools.islice(self._pattern.finditer(self._text), index, None), None)
    return match.start() if match else len(self._text.rstrip())


def unexpected(word: str, wanted: str) -> UserError:
  return UserError(f"expected {wanted}, not '{word[:20]}'" if word else f"{wanted} is missing")


# Text, or a place for the next operand with the least precedence that needs no brackets there.
Piece = str | int
ATOM = 100


def render(
  expression: Expr,
  layout: Callable[[Node], tuple[int, Sequence[Piece]]],
  brackets: tuple[str, str] = ("(", ")"),
) -> str:
  """Writes each node by its precedence and pieces."""
  layouts = {node: layout(node) for node in set(expression.nodes)}
  nodes, written = iter(expression.nodes), []
  pending: list[Piece] = [0]
  while pending:
    piece = pending.pop()
    if isinstance(piece, str):
      written.append(piece)
      continue
    precedence, pieces = layouts[next(nodes)]
    if precedence < piece:
      written.append(brackets[0])
      pending.append(brackets[1])
    pending += pieces[::-1]
  return "".join(written)


def listed(opening: str, arity: int, separator: str, closing: str) -> list[Piece]:
  operand: list[Piece] = [0, separator]
  return [opening, *operand * (arity - 1), 0, closing]
