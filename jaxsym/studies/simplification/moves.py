"""What each family of rules can do to an integer expression."""

import functools
from collections.abc import Iterator
from typing import NamedTuple

from jaxsym.expr.tree import Expr, Node
from jaxsym.files.errors import UserError
from jaxsym.studies.simplification import sums
from jaxsym.studies.simplification.halide_rules import FAMILIES, UPHILL, families

_NUMBERS = {name: number for number, name in enumerate(FAMILIES)}
_UPHILL = {_NUMBERS[name] for name in UPHILL}


class Move(NamedTuple):
  """A family, by its number, at a position; and the whole expression afterwards."""

  position: int
  family: int
  result: Expr


def moves(expression: Expr, uphill: bool = True) -> Iterator[Move]:
  nodes, ends = expression.nodes, expression.ends
  for at, node in enumerate(nodes):
    if node.arity:
      for family, new in _at_root(nodes[at : ends[at]]):
        if uphill or family not in _UPHILL:
          yield Move(at, family, Expr(nodes[:at] + new + nodes[ends[at] :]))


# A rewrite leaves most subtrees as they were.
@functools.lru_cache(maxsize=2**17)
def _at_root(nodes: tuple[Node, ...]) -> tuple[tuple[int, tuple[Node, ...]], ...]:
  tree, found = Expr(nodes), {}
  try:
    if (new := sums.collected(tree)) and (len(new) < len(tree) or _moves_a_number(tree, new)):
      root = tree.root.name
      family = (
        "min and max" if root in ("min", "max") else "arithmetic" if root in "+-" else "comparisons"
      )
      found[_NUMBERS[family]] = new.nodes
    if new := sums.decided(tree):
      found[_NUMBERS["to remainder"]] = new.nodes
  except UserError:
    return ()  # A number would have too many digits.
  for rewrite in families().rewrites_at(tree, 0):
    if rewrite.result != tree:
      found.setdefault(_NUMBERS[rewrite.rule.name], rewrite.result.nodes)
  return tuple(found.items())


def _moves_a_number(old: Expr, new: Expr) -> bool:
  """The other rules look for a sum's number on its right."""
  ends_in_number = [
    each.root is sums.ADD and each.ends[1] == len(each) - 1 and each.nodes[-1].value is not None
    for each in (old, new)
  ]
  return len(new) == len(old) and ends_in_number == [False, True]


def forget_moves() -> None:
  """Empties the cache, so that one timing does not gain from another."""
  _at_root.cache_clear()
