"""Integer expressions to learn from and to test on, and how a simplifier is scored."""

import contextlib
import functools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jaxsym.expr.data_sets import DATA_SETS, HALIDE_OUTPUTS
from jaxsym.expr.examples import Example, pattern, place_of
from jaxsym.expr.languages import HALIDE
from jaxsym.expr.notations import ParseError
from jaxsym.expr.reading import notation_of, parse_preferring, read_rows
from jaxsym.expr.routes import Scrambled
from jaxsym.expr.sampling import Sampler
from jaxsym.expr.tree import Expr, Node, call
from jaxsym.files.errors import UserError
from jaxsym.studies.simplification.moves import moves
from jaxsym.training.records import Row

_VALIDATION_SHARE = 0.03
_RIVALS = 8000
_SCRAMBLED = Scrambled(
  sampler=Sampler(language="halide", largest=5, variables=("x", "y", "z"), integers=(-2, 16))
)


class Problems(NamedTuple):
  train: list[Expr]
  validation: list[Expr]


class Tests(NamedTuple):
  """Distinct inputs, with any recorded outputs, and how many more could not be read."""

  examples: list[Example]
  unscorable: int


def read_tests(path: str | Path | None) -> Tests:
  """Reads a file, by default that of Halide's own outputs."""
  rows = read_rows(path or HALIDE_OUTPUTS.fetched("halide"), HALIDE, "test")
  distinct = {row[0].text: row for row in rows}
  notation, examples = notation_of([row[0] for row in rows], HALIDE), []
  for row in distinct.values():
    with contextlib.suppress(ParseError):
      examples.append(Example(*(parse_preferring(cell.text, HALIDE, notation) for cell in row)))
  if not examples:
    raise UserError(f"{rows[0][0].source} holds no expression of the halide language.")
  return Tests(examples, len(distinct) - len(examples))


@functools.lru_cache(maxsize=1)
def load_problems(path: str | None, digest: str | None, largest: int) -> Problems:
  """Returns one subterm of each pattern, of up to `largest` nodes.

  They come from a user's file, or else from Halide's other files and from scrambling, less any
  with the pattern of a test input.
  """
  if path:
    wholes, tested = [each.input for each in read_tests(path).examples], set()
  else:
    files = [
      file for file in DATA_SETS["halide"] if file != HALIDE_OUTPUTS and "three_op" not in file.name
    ]
    wholes = [each.input for file in files for each in read_tests(file.fetched("halide")).examples]
    random = np.random.default_rng(0)
    wholes += _rivals(subterms(wholes, largest // 2 - 2), random)
    wholes += [each.input for _ in range(4) for each in _SCRAMBLED.draw(random)]
    tested = {pattern(each.input, HALIDE) for each in read_tests(None).examples}
  parts = {pattern(part, HALIDE): part for part in subterms(wholes, largest)}
  problems = Problems([], [])
  for key, part in parts.items():
    if key not in tested:
      problems[place_of(key) < _VALIDATION_SHARE].append(part)
  if not problems.train:
    raise UserError(f"{path} holds no expression with an operator and up to {largest} nodes.")
  return Problems(problems.train, problems.validation or problems.train)


def _rivals(terms: list[Expr], random: np.random.Generator) -> list[Expr]:
  """Compares terms with shifted and rewritten copies of themselves, as bounds analysis does."""
  found = []
  for at in random.integers(len(terms), size=_RIVALS if terms else 0):
    sides = [terms[at], terms[at]]
    for side in range(2):
      place = int(random.integers(len(sides[side]))) * int(random.integers(2))
      if (part := sides[side].subtree(place)).root.value is None:
        sides[side] = sides[side].replace(place, part + int(random.integers(-8, 17)))
      for _ in range(random.integers(3)):
        if options := [*moves(sides[side])]:
          sides[side] = options[random.integers(len(options))].result
    found.append(call(str(random.choice(["min", "max", "min", "max", "<=", "==", "-"])), *sides))
  return found


def subterms(wholes: Iterable[Expr], largest: int) -> list[Expr]:
  found = {
    whole.nodes[at:end]: None
    for whole in wholes
    for at, end in enumerate(whole.ends)
    if 1 < end - at <= largest
  }
  return [*map(Expr, found)]


def characters(expression: Expr) -> int:
  """Counts as Chen and Tian print: every infix operation in brackets, and spaces round most."""
  return sum(map(_characters, expression.nodes))


def _characters(node: Node) -> int:
  if not node.arity:
    return len(node.name)
  if node.name.isalpha():
    return len(node.name) + 2 * node.arity
  return len(node.name) + (2 if node.arity == 1 or node.name in "*/" else 4)


def scores(inputs: Sequence[Expr], outputs: Sequence[Expr]) -> Row:
  """`accuracy` is the hit rate: the share of inputs that got shorter."""
  pairs = [*zip(inputs, outputs, strict=True)]
  return {
    "count": len(pairs),
    "accuracy": float(np.mean([len(new) < len(old) for old, new in pairs])),
    "nodes_removed": float(np.mean([len(old) - len(new) for old, new in pairs])),
    "characters_removed": float(np.mean([characters(old) - characters(new) for old, new in pairs])),
  }
