"""Simplifying by steps that each lower the cost, with nothing kept that is not sound or proved."""

import abc
import dataclasses
import heapq
import itertools
import time
from collections.abc import Iterable, Iterator
from typing import Any, Literal, NamedTuple

from jaxsym.expr.equivalence import Point, equivalent
from jaxsym.expr.language import Language
from jaxsym.expr.tree import Expr, Node, call
from jaxsym.files.errors import UserError

Cost = Literal["size", "depth"]

# A longer expression is simplified a part at a time, since most searches are quadratic.
MAX_PART = 200
_ASSOCIATIVE = {Node(name, 2) for name in ("+", "*", "min", "max", "&&", "||")}
# A proof that comes at all nearly always comes at once.
_PROOF_SECONDS, _PROOF_SHARE, _MOST_UNKNOWN = 0.1, 0.04, 4
_FEW_POINTS = 2


class Step(NamedTuple):
  """What was done, and the whole expression afterwards. One that is not `sound` needs a proof."""

  reason: str
  result: Expr
  sound: bool = False


@dataclasses.dataclass(frozen=True)
class Goal:
  """What to simplify for.

  Attributes:
    each_step: Whether to prove every step, rather than only that the last equals the first.
  """

  language: Language
  assume: Expr | None = None
  cost: Cost = "size"
  each_step: bool = False


class Descent(abc.ABC):
  """The work on one expression. It is optimistic at first, and proves each step only if it must."""

  def __init__(self, start: Expr, goal: Goal, seconds: float) -> None:
    self.start, self.goal, self.steps, self.seconds = start, goal, list[Step](), seconds
    self._deadline, self._rejected, self._unknown = 0.0, set[Expr](), 0

  @abc.abstractmethod
  def proposals(self, expression: Expr) -> Iterator[Iterable[Step]]:
    """Yields groups of steps, the quickest to find first. The best of the first useful is taken."""

  @abc.abstractmethod
  def tidied(self, expression: Expr) -> Iterable[Step]:
    """Returns steps that are quick to find at any size."""

  def refuted(self, point: Point) -> None:
    """Hears of a point at which a step was wrong."""

  def rest(self) -> None:
    """Frees what it can until the next run."""

  @property
  def best(self) -> Expr:
    return self.steps[-1].result if self.steps else self.start

  def cost(self, expression: Expr) -> tuple[int, ...]:
    size = len(expression.nodes)
    return (size,) if self.goal.cost == "size" else (size > len(self.start), expression.depth, size)

  def run(self, detour: Iterable[Step] = ()) -> None:
    """Goes as far as it can in the time that is left. A `detour` is tried first, and may climb."""
    began, done = time.monotonic(), len(self.steps)
    origin, careful = self.best, self.goal.each_step
    self.steps += detour
    if not careful:
      self._deadline = began + self.seconds / 2
      self._descend(careful=False)
      sound = done + len([*itertools.takewhile(lambda step: step.sound, self.steps[done:])])
      # Some time is kept back, in case the steps must be proved one by one.
      self._deadline = began + self.seconds * 3 / 4
      if sound < len(self.steps) and not (
        self.cost(self.best) < self.cost(origin) and self._proved(origin, self.best, _FEW_POINTS)
      ):
        careful, self.steps[sound:] = self.cost(self.best) < self.cost(origin), []
    if careful:
      self._deadline = began + self.seconds
      self._descend(careful=True)
    if self.cost(self.best) >= self.cost(origin):
      del self.steps[done:]
    self.seconds -= time.monotonic() - began

  def _descend(self, careful: bool) -> None:
    while len(self.best) > MAX_PART and self._take([self.tidied(self.best)], careful):
      pass
    if len(self.best) <= MAX_PART:
      while self._take(self._with_balancing(self.best), careful):
        pass
      return
    whole, pieces, at = self.best, list[Node](), 0
    while at < len(whole):
      if 1 < whole.ends[at] - at <= MAX_PART and (left := self._deadline - time.monotonic()) > 0:
        part = type(self)(whole.subtree(at), self.goal, left)
        part.run()
        pieces += part.best.nodes
        at = whole.ends[at]
      else:
        pieces.append(whole.nodes[at])
        at += 1
    parts = [Step("each part by itself", Expr(tuple(pieces)), sound=True)]
    if self.cost(parts[0].result) < self.cost(whole):
      self.steps += parts
      self._descend(careful)
    elif self.goal.cost == "depth":
      self._take([[Step("regroup", balanced(whole), sound=True)]], careful)

  def _with_balancing(self, expression: Expr) -> Iterator[Iterable[Step]]:
    yield from self.proposals(expression)
    if self.goal.cost == "depth":
      yield [Step("regroup", balanced(expression), sound=True)]

  def _take(self, groups: Iterable[Iterable[Step]], careful: bool) -> bool:
    now, limit = self.best, self.cost(self.best)
    try:
      for group in groups:
        if time.monotonic() > self._deadline:
          break
        in_time = itertools.takewhile(lambda _: time.monotonic() < self._deadline, group)
        better = (step for step in in_time if self.cost(step.result) < limit)
        for step in sorted(better, key=lambda step: (self.cost(step.result), not step.sound)):
          if step.result in self._rejected:
            continue
          if step.sound or not careful or self._proved(now, step.result):
            self.steps.append(step)
            return True
          self._rejected.add(step.result)
    except UserError:
      pass  # A number or an expression outgrew its limit.
    return False

  def _proved(self, old: Expr, new: Expr, points: int | None = None) -> bool:
    left = self._deadline - time.monotonic()
    if left <= 0 or self._unknown == _MOST_UNKNOWN:
      return False
    seconds = min(left, max(_PROOF_SECONDS, self.seconds * _PROOF_SHARE))
    verdict = equivalent(
      old, new, self.goal.language, assume=self.goal.assume, seconds=seconds, points=points
    )
    self._unknown += verdict.outcome == "unknown"
    if verdict.counterexample:
      self.refuted(verdict.counterexample)
    return bool(verdict)


def balanced(expression: Expr) -> Expr:
  """Regroups each chain of one associative operator, joining the shallowest operands first."""
  order = itertools.count()

  def joined(chain: tuple[Node | None, list[tuple[int, int, Expr]]]) -> tuple[int, int, Expr]:
    node, parts = chain
    heapq.heapify(parts)
    while node and len(parts) > 1:
      a, b = heapq.heappop(parts), heapq.heappop(parts)
      heapq.heappush(parts, (b[0] + 1, next(order), call(node.name, b[2], a[2])))
    return parts[0]

  def combine(node: Node, operands: list[Any]) -> tuple[Node | None, list[tuple[int, int, Expr]]]:
    if node in _ASSOCIATIVE:
      shorter, longer = sorted(
        (each[1] if each[0] is node else [joined(each)] for each in operands), key=len
      )
      longer += shorter
      return node, longer
    parts = [*map(joined, operands)]
    nodes = (node, *(each for part in parts for each in part[2].nodes))
    return None, [(1 + max((part[0] for part in parts), default=0), next(order), Expr(nodes))]

  return joined(expression.fold(combine))[2]
