"""Searches that are given no rules, as HISS is not: Markov chains and tree search, against a clock.

Each judges a candidate by its values at points, and returns the shortest that Z3 then proves.
Like HISS, they work out operations on numbers alone.
"""

import math
import random
import time

from jaxsym.expr.equivalence import equivalent
from jaxsym.expr.languages import HALIDE
from jaxsym.expr.tree import Expr, Node, number
from jaxsym.studies.simplification.guessing import Points
from jaxsym.studies.simplification.templates import folded

_OPERATORS = [*HALIDE.by_node]
# What all points being wrong costs, in nodes; and the rise in cost that is taken one time in e.
_MISMATCH_NODES, _TEMPERATURE = 8, 1.0
_EXPLORATION = 0.5
_PROOF_SECONDS = 0.2


class _Judge:
  def __init__(self, start: Expr, seconds: float) -> None:
    self._deadline, self._start = time.perf_counter() + seconds, start
    self._points = Points(HALIDE.variables(start), None)
    self._wanted, self._found = self._points.values(start)[0], dict[Expr, None]()
    leaves = (node for node in start.nodes if not node.arity)
    self.leaves = [*dict.fromkeys([*leaves, number(0).root, number(1).root])]

  def has_time(self) -> bool:
    return time.perf_counter() < self._deadline

  def mismatch(self, candidate: Expr) -> float:
    share = float((self._points.values(candidate)[0] != self._wanted).mean())
    if not share and len(candidate) < len(self._start):
      self._found[candidate] = None
    return share

  def best(self) -> Expr:
    ranked = sorted(self._found, key=len)
    proved = (new for new in ranked if equivalent(self._start, new, HALIDE, seconds=_PROOF_SECONDS))
    return folded(next(proved, self._start))


def mcmc(seconds: float, start: Expr) -> Expr:
  """Metropolis steps: relabel a node, or replace a subtree by a part of it, a leaf or a call."""
  judge, draw = _Judge(start := folded(start), seconds), random.Random(0)
  now, cost = start, float(len(start))
  while judge.has_time():
    at, kind = draw.randrange(len(now)), draw.randrange(4)
    old, operator = now.subtree(at), draw.choice(_OPERATORS)
    if kind == 0 and old.root.arity:
      new = (
        draw.choice([each for each in _OPERATORS if each.arity == old.root.arity]),
        *old.nodes[1:],
      )
    elif kind == 1 and old.root.arity:
      new = old.subtree(draw.randrange(1, len(old))).nodes
    elif kind == 2:
      new = (operator, *draw.choices(judge.leaves, k=operator.arity))
    else:
      new = (draw.choice(judge.leaves),)
    candidate = now.replace(at, Expr(new))
    proposed = (
      len(candidate) + _MISMATCH_NODES * math.sqrt(judge.mismatch(candidate)) * len(start) / 4
    )
    if proposed <= cost or draw.random() < math.exp((cost - proposed) / _TEMPERATURE):
      now, cost = candidate, proposed
  return judge.best()


def mcts(seconds: float, start: Expr) -> Expr:
  """Upper confidence bounds over writing a shorter tree in prefix order, finished at random."""
  judge, draw = _Judge(start := folded(start), seconds), random.Random(0)
  choices = [
    *judge.leaves,
    *dict.fromkeys([*(node for node in start.nodes if node.arity), *_OPERATORS]),
  ]
  # Each prefix's visits and total reward.
  tally: dict[tuple[Node, ...], list[float]] = {(): [0, 0]}
  while len(start) > 1 and judge.has_time():
    nodes, missing, path = tuple[Node, ...](), 1, [tally[()]]
    while missing and path[-1][0]:
      options = [
        (*nodes, each) for each in choices if len(nodes) + missing + each.arity < len(start)
      ]
      bonus = _EXPLORATION * math.sqrt(math.log(path[-1][0] + 1))
      nodes = max(options, key=lambda each: _bound(tally.get(each), bonus))
      path.append(tally.setdefault(nodes, [0, 0]))
      missing += nodes[-1].arity - 1
    candidate = Expr((*nodes, *draw.choices(judge.leaves, k=missing)))
    reward = (1 - judge.mismatch(candidate)) * 0.9 ** len(candidate)
    for entry in path:
      entry[0] += 1
      entry[1] += reward
  return judge.best()


def _bound(entry: list[float] | None, bonus: float) -> float:
  return math.inf if entry is None else entry[1] / entry[0] + bonus / math.sqrt(entry[0])
