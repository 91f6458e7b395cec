"""Guessing shorter integer expressions from their values at points. A guess needs a proof.

Values wrap round at 64 bits. That can only make a guess wrong, or lose one.
"""

import functools
import itertools
from collections.abc import Iterator, Sequence

import numpy as np
from jaxtyping import Int

from jaxsym.expr.equivalence import Point, equivalent
from jaxsym.expr.languages import HALIDE
from jaxsym.expr.tree import Expr, Node, call, number
from jaxsym.studies.simplification.sums import shifted

Values = Int[np.ndarray, "*batch point"]

_POINTS = 384
# Searches over pairs and triples look at this many first.
_FIRST_POINTS = 48
_MOST_DIVISORS = 6
_ZERO = number(0)


class Points:
  """Values of the variables at which an assumption holds, and those of subterms there."""

  def __init__(self, names: Sequence[str], assume: Expr | None) -> None:
    self._names = [*dict.fromkeys([*names, *(HALIDE.variables(assume) if assume else ())])]
    self._columns = _drawn(len(self._names), 8 * _POINTS if assume else _POINTS)
    self._known: dict[tuple[Node, ...], Values] = {}
    if assume:
      self._columns, self._known = self._columns[:, self.values(assume)[0] != 0][:, :_POINTS], {}
      if not self._columns.shape[1]:
        self.add(equivalent(assume, 0, HALIDE).counterexample or {})
    self.weights = np.random.default_rng(0).integers(-(2**62), 2**62, _POINTS) | 1

  def add(self, point: Point) -> None:
    """Puts a point first, where every search sees it."""
    column = np.array([[_wrapped(int(point.get(name, 0)))] for name in self._names], np.int64)
    self._columns = np.hstack([column.reshape(-1, 1), self._columns])[:, :_POINTS]
    self._known = {}

  def values(self, expression: Expr) -> list[Values]:
    """Returns those of the subtree at each position."""
    nodes, ends = expression.nodes, expression.ends
    found: list[Values] = [np.empty(0, np.int64)] * len(nodes)
    for at in range(len(nodes) - 1, -1, -1):
      node, key = nodes[at], nodes[at : ends[at]]
      if (values := self._known.get(key)) is None:
        if node.arity:
          values = _applied(node, [found[each] for each in _operands(expression, at)])
        elif node.value is None:
          values = self._columns[self._names.index(node.name)]
        else:
          values = np.full(self._columns.shape[1], _wrapped(int(node.value)))
        self._known[key] = values
      found[at] = values
    return found


def from_subterms(expression: Expr, points: Points) -> Iterator[Expr]:
  """Rebuilds each subtree from at most two others of the expression, and numbers."""
  values, ends = points.values(expression), expression.ends
  places = {
    expression.nodes[at:end]: at
    for at, end in enumerate(ends)
    if expression.nodes[at].value is None
  }
  if not places:
    return
  terms = sorted(map(Expr, places), key=len)
  table = np.stack([values[places[term.nodes]] for term in terms])
  bank = _Bank([_ZERO, *terms], np.vstack([0 * table[:1], table]), points.weights[: table.shape[1]])
  numbers = [abs(int(node.value)) for node in dict.fromkeys(expression.nodes) if node.value]
  guesses = itertools.chain(bank.sums(), bank.scalings(numbers), bank.extremes(), bank.tests())
  best: dict[int, Expr] = {}
  for index, new in guesses:
    if len(new) < len(best.get(index, bank.terms[index])):
      best[index] = new
  for index, new in best.items():
    yield _replaced(expression, bank.terms[index], new)


def by_pruning(expression: Expr, points: Points) -> Iterator[Expr]:
  """Replaces a node by an operand or a truth value, where the whole keeps its values."""
  values, nodes = points.values(expression), expression.nodes
  # For each subtree: its values under each change inside it, and the changes.
  variants: dict[int, tuple[Values, list[tuple[int, int | Expr]]]] = {}
  for at in range(len(nodes) - 1, -1, -1):
    if not nodes[at].arity:
      continue
    operands = _operands(expression, at)
    rows = [values[each][None] for each in operands]
    changes: list[tuple[int, int | Expr]] = [(at, each) for each in operands]
    if HALIDE.by_node[nodes[at]].gives == "truth":
      rows += [0 * rows[0], 0 * rows[0] + 1]
      changes += [(at, _ZERO), (at, number(1))]
    for varied in operands:
      if varied in variants:
        stack, inner = variants.pop(varied)
        rows.append(
          _applied(nodes[at], [stack if each == varied else values[each] for each in operands])
        )
        changes += inner
    variants[at] = np.concatenate(rows), changes
  for stack, changes in variants.values():
    for index in np.flatnonzero((stack == values[0]).all(axis=1)):
      at, new = changes[index]
      yield expression.replace(at, new if isinstance(new, Expr) else expression.subtree(new))


class _Bank:
  """Subterms, the smallest first. Its methods yield a target's index, and a guess at it."""

  def __init__(self, terms: list[Expr], table: Values, weights: Values) -> None:
    self.terms, self._table, self._few = terms, table, table[:, :_FIRST_POINTS]
    self._sizes = np.array([len(term) for term in terms])
    # It is linear, and the same for values that differ by a constant.
    self._hashes = (table - table[:, :1]) @ weights
    self._pair_sizes = self._sizes[:, None] + self._sizes + 1

  def sums(self) -> Iterator[tuple[int, Expr]]:
    hashes, firsts = self._hashes, self._table[:, 0].tolist()
    alike = (hashes[:, None] == hashes) & self._fits(self._sizes)
    for target, other in np.argwhere(alike).tolist():
      yield target, shifted(self.terms[other], firsts[target] - firsts[other])
    for name, sign in ("+", 1), ("-", -1):
      same = hashes[:, None, None] == hashes[:, None] + sign * hashes
      for target, a, b in self._smallest(same & (hashes != 0)[:, None, None], self._pair_sizes):
        rest = firsts[target] - firsts[a] - sign * firsts[b]
        whole = -self.terms[b] if not (a or rest) else call(name, self.terms[a], self.terms[b])
        yield target, shifted(whole, rest)

  def scalings(self, numbers: Sequence[int]) -> Iterator[tuple[int, Expr]]:
    few, varied = self._few, (self._hashes != 0)[:, None] & self._fits(self._sizes + 2)
    sizes = [
      *dict.fromkeys([*numbers, *(a * b for a, b in itertools.combinations(numbers[:3], 2))])
    ]
    for size in [each for each in sizes if 1 < each < 2**31][:_MOST_DIVISORS]:
      for scale in size, -size:
        for target, other in np.argwhere(
          varied & (self._hashes[:, None] == scale * self._hashes)
        ).tolist():
          rest = int(self._table[target, 0]) - scale * int(self._table[other, 0])
          yield target, shifted(self.terms[other] * scale, rest)
      for target, other in np.argwhere(
        varied & (np.ptp(few - size * few[:, None], axis=2) < size)
      ).tolist():
        rests = self._table[other] - size * self._table[target]
        least, most = -int(rests.min()), size - 1 - int(rests.max())
        if least <= most:
          yield target, shifted(self.terms[other], min(max(0, least), most)) / size
      small = (self._table.min(axis=1) >= 0) & (self._table.max(axis=1) < size)
      for target in np.flatnonzero(small & varied.any(axis=1)).tolist():
        rests = (self._table[target] - self._table) % size
        steady = (rests == rests[:, :1]).all(axis=1)
        for other in np.flatnonzero(varied[target] & steady).tolist():
          yield target, call("%", shifted(self.terms[other], int(rests[other, 0])), size)

  def extremes(self) -> Iterator[tuple[int, Expr]]:
    """Two terms, each shifted as far as it can be without crossing the target, may cover it."""
    if not any(node.name in ("min", "max", "select") for node in self.terms[-1].nodes):
      return
    gaps = self._table[:, None] - self._table
    for name, reduce in ("min", np.max), ("max", np.min):
      shifts = reduce(gaps, axis=2)
      apart = (gaps != shifts[..., None]).astype(np.float32)
      covers = (apart @ apart.swapaxes(1, 2) == 0) & (self._hashes != 0)[:, None, None]
      for target, *pair in self._smallest(covers, self._pair_sizes):
        a, b = sorted(pair, reverse=True)
        first, second = (int(shifts[target, each]) for each in (a, b))
        for outer in dict.fromkeys((0, first, second)):
          inner = shifted(self.terms[a], first - outer), shifted(self.terms[b], second - outer)
          yield target, shifted(call(name, *inner), outer)

  def tests(self) -> Iterator[tuple[int, Expr]]:
    table = self._table
    truths = (table.min(axis=1) == 0) & (table.max(axis=1) == 1) & (self._sizes > 3)
    for target in np.flatnonzero(truths).tolist():
      usable = np.flatnonzero(self._sizes < self._sizes[target] - 1)
      true, false = (table[usable][:, table[target] == n] for n in (1, 0))
      true, false = (side[:, None] - side for side in (true, false))
      highest, sizes = true.max(axis=2), self._pair_sizes[np.ix_(usable, usable)]
      options = [("<=", highest, highest < false.min(axis=2))]
      for name, one, rest in ("==", true, false), ("!=", false, true):
        options.append(
          (
            name,
            one[..., 0],
            (one == one[..., :1]).all(axis=2) & (rest != one[..., :1]).all(axis=2),
          )
        )
      for name, limits, holds in options:
        for a, b in sorted(np.argwhere(holds).tolist(), key=lambda pair: sizes[*pair])[:3]:
          left, right, limit = self.terms[usable[a]], self.terms[usable[b]], int(limits[a, b])
          for sign, amount in [(name, limit), *[("<", limit + 1)] * (name == "<=")]:
            yield target, call(sign, left, shifted(right, amount))
            yield target, call(sign, shifted(left, -amount), right)

  def _fits(self, sizes: np.ndarray) -> np.ndarray:
    return sizes < self._sizes[:, None]

  def _smallest(self, found: np.ndarray, sizes: np.ndarray) -> Iterator[Sequence[int]]:
    """Yields each target with its two smallest pairs."""
    hits = np.argwhere(found & (sizes < self._sizes[:, None, None])).tolist()
    for _, group in itertools.groupby(hits, lambda hit: hit[0]):
      yield from sorted(group, key=lambda hit: sizes[hit[1], hit[2]])[:2]


def _replaced(expression: Expr, old: Expr, new: Expr) -> Expr:
  nodes, pieces, at = expression.nodes, list[Node](), 0
  while at < len(nodes):
    same = nodes[at] is old.root and nodes[at : expression.ends[at]] == old.nodes
    pieces += new.nodes if same else nodes[at : at + 1]
    at += len(old) if same else 1
  return Expr(tuple(pieces))


def _operands(expression: Expr, at: int) -> list[int]:
  found = [at + 1]
  while len(found) < expression.nodes[at].arity:
    found.append(expression.ends[found[-1]])
  return found


def _applied(node: Node, operands: list[Values]) -> Values:
  operator = HALIDE.by_node[node]
  assert operator.array
  if (
    node.name == "/"
    and (divisor := operands[1]).ndim == 1
    and (divisor == divisor[0]).all()
    and divisor[0] > 0
  ):
    return operands[0] // divisor[0]  # NumPy divides by one number several times as fast.
  return operator.array(np, *operands).astype(np.int64, copy=False)


def _wrapped(value: int) -> int:
  return (value + 2**63) % 2**64 - 2**63


@functools.lru_cache(maxsize=64)
def _drawn(variables: int, count: int) -> Values:
  """Half the points have one scale for all variables, and half a scale for each."""
  random = np.random.default_rng(0)
  bits = random.choice([1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 14, 17], (variables, count))
  bits[:, ::2] = bits[:1, ::2]
  values = random.integers(-(2**bits), 2**bits + 1)
  values[:, ::3] = abs(values[:, ::3])
  return values
