"""The small trees that HISS rewrites: subtrees whose deeper parts stand as variables."""

import collections
import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxsym.expr import exact
from jaxsym.expr.evaluation import evaluate
from jaxsym.expr.languages import HALIDE
from jaxsym.expr.tree import Expr, Node, number
from jaxsym.studies.simplification.symbols import VARIABLES

MAX_NODES = 23
NAMES = tuple(f"v{index:02}" for index in range(VARIABLES))

_POINTS = 96


class Template(NamedTuple):
  tree: Expr
  parts: dict[str, Expr]


@functools.lru_cache(maxsize=2**15)
def template(tree: Expr, depth: int) -> Template | None:
  """Cuts off what repeats, and what lies past `depth` levels. Returns None if it is too large."""
  counts = collections.Counter(tree.nodes[at:end] for at, end in enumerate(tree.ends))
  names: dict[tuple[Node, ...], str] = {}
  nodes, pending, at = list[Node](), [1], 0
  while pending:
    level, node, whole = pending.pop(), tree.nodes[at], tree.nodes[at : tree.ends[at]]
    if node.value is not None or (node.arity and level < depth and counts[whole] == 1):
      pending += [level + 1] * node.arity
      nodes.append(node)
      at += 1
    elif whole in names or len(names) < len(NAMES):
      nodes.append(Node(names.get(whole) or names.setdefault(whole, NAMES[len(names)])))
      at += len(whole)
    else:
      return None
  parts = {name: Expr(whole) for whole, name in names.items()}
  return Template(Expr(tuple(nodes)), parts) if 1 < len(nodes) <= MAX_NODES else None


def folded(tree: Expr) -> Expr:
  """Works out each operation on numbers alone."""
  for at in range(len(tree) - 2, -1, -1):
    arity = tree.nodes[at].arity
    if arity and all(node.value is not None for node in tree.nodes[at + 1 : at + 1 + arity]):
      tree = tree.replace(at, _value(tree.nodes[at : at + 1 + arity]))
  return tree


@functools.lru_cache(maxsize=2**14)
def _value(nodes: tuple[Node, ...]) -> Expr:
  return number(exact.integer_values(Expr(nodes), {}, HALIDE)[0])


def agreeing(trees: Sequence[Expr], options: Sequence[Sequence[Expr]]) -> list[list[bool]]:
  """Tells which of each tree's options have its values at some points. That is no proof."""
  flat = [each for tree, others in zip(trees, options, strict=True) for each in (tree, *others)]
  values = evaluate(flat, _points(), HALIDE, np.int32)
  values, usable, found, at = np.ma.getdata(values), ~np.ma.getmaskarray(values), [], 0
  for others in options:
    rows = slice(at + 1, at + 1 + len(others))
    found.append(((values[rows] == values[at]) | ~usable[at]).all(axis=1).tolist())
    at = rows.stop
  return found


@functools.cache
def _points() -> dict[str, np.ndarray]:
  random = np.random.default_rng(0)
  sizes = 2 ** random.choice([0, 1, 2, 3, 5, 7, 10, 12], (len(NAMES), _POINTS))
  sizes[:, ::2] = sizes[:1, ::2]
  return dict(zip(NAMES, random.integers(-sizes, sizes + 1), strict=True))
