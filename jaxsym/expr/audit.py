"""How much of a test set a training set already holds."""

import dataclasses
import itertools
import os
import re
from collections.abc import Iterable, Sequence
from typing import Any

from jaxsym.expr.examples import pattern
from jaxsym.expr.language import Language
from jaxsym.expr.notations import ParseError
from jaxsym.expr.reading import notation_of, parse_preferring, read_rows
from jaxsym.expr.tree import Expr, Node
from jaxsym.files.pairs import Role
from jaxsym.files.text import Line

# Whether each measure masks numbers, and whether it renames variables.
_MEASURES = {
  "exact": (False, False),
  "constants_masked": (True, False),
  "variables_renamed": (False, True),
  "masked_and_renamed": (True, True),
}
_TOKEN = re.compile(r"([0-9]{1,100}(?:\.[0-9]{1,100})?)|([\w.$]+|\S)")
_UNPARSED = Node("unparsed text", 1)


@dataclasses.dataclass(frozen=True)
class Audit:
  """The fractions of test items whose input, or target, some training item shares.

  Attributes:
    targets: None unless both sets have targets.
    unparsed: How many inputs of both sets are no expressions. They are compared word by word,
      with numbers masked but nothing renamed.
  """

  train: int
  test: int
  exact: float
  constants_masked: float
  variables_renamed: float
  masked_and_renamed: float
  targets: float | None
  unparsed: int


# A set's inputs and, if it has any, its targets.
Columns = Sequence[Sequence[Expr]]


def audit(train: Columns, *tests: Columns, language: Language) -> list[Audit]:
  """Returns the overlap of each test set with the training set."""
  shares: list[dict[str, Any]] = [{"targets": None} for _ in tests]
  measures = [(name, 0, looseness) for name, looseness in _MEASURES.items()]
  if all(len(each) == 2 for each in (train, *tests)):
    measures.append(("targets", 1, (False, False)))
  for name, column, looseness in measures:
    items = [item for test in tests for item in test[column]]
    found = iter(_seen(train[column], items, language, *looseness))
    for share, test in zip(shares, tests, strict=True):
      share[name] = sum(itertools.islice(found, len(test[0]))) / len(test[0])
  return [
    Audit(
      train=len(train[0]),
      test=len(test[0]),
      unparsed=sum(each.root is _UNPARSED for each in (*train[0], *test[0])),
      **share,
    )
    for share, test in zip(shares, tests, strict=True)
  ]


def _seen(
  train: Iterable[Expr], test: Iterable[Expr], language: Language, masked: bool, renamed: bool
) -> list[bool]:
  known = {pattern(each, language, masked, renamed) for each in train}
  return [pattern(each, language, masked, renamed) in known for each in test]


def read_columns(path: str | os.PathLike[str], language: Language, role: Role) -> Columns:
  return [_parsed(lines, language) for lines in zip(*read_rows(path, language, role), strict=True)]


def _parsed(lines: Sequence[Line], language: Language) -> list[Expr]:
  notation = notation_of(lines, language)

  def parsed(text: str) -> Expr:
    try:
      return parse_preferring(text, language, notation)
    except ParseError:
      # Each word passes for an operator, so that none is renamed.
      words = [Node(word, 1) if word else Node(number) for number, word in _TOKEN.findall(text)]
      return Expr((_UNPARSED, *words))

  return [parsed(line.text) for line in lines]
