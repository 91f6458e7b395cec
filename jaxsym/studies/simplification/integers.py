"""Simplifying one Halide expression: by rules where they help, and then by guesses."""

import functools
from collections.abc import Iterable, Iterator

from jaxsym.expr.equivalence import Point
from jaxsym.expr.languages import HALIDE
from jaxsym.expr.tree import Expr
from jaxsym.studies.simplification import guessing, sums
from jaxsym.studies.simplification.descent import Descent, Step
from jaxsym.studies.simplification.halide_rules import FAMILIES, pulling_out
from jaxsym.studies.simplification.moves import moves


class IntegerDescent(Descent):
  @functools.cached_property
  def _points(self) -> guessing.Points:
    return guessing.Points(HALIDE.variables(self.start), self.goal.assume)

  def proposals(self, expression: Expr) -> Iterator[Iterable[Step]]:
    yield self._by_rules(expression)
    yield (Step("same values", new) for new in guessing.from_subterms(expression, self._points))
    yield (
      Step("no effect on the whole", new) for new in guessing.by_pruning(expression, self._points)
    )

  def tidied(self, expression: Expr) -> Iterable[Step]:
    new = sums.collected(expression)
    return [Step("collect terms", new, sound=True)] if new else []

  def refuted(self, point: Point) -> None:
    self._points.add(point)

  def rest(self) -> None:
    vars(self).pop("_points", None)

  def _by_rules(self, expression: Expr) -> Iterator[Step]:
    for move in moves(expression):
      yield Step(FAMILIES[move.family], move.result, sound=True)
    for at, node in enumerate(expression.nodes):
      if node.arity and (new := _gathered(expression.subtree(at))):
        yield Step(new[0], expression.replace(at, new[1]), sound=True)


@functools.lru_cache(maxsize=2**15)
def _gathered(tree: Expr) -> tuple[str, Expr] | None:
  """Returns the best that the rules outside NeuRewriter's can do at the root, if it is shorter."""
  options = [(each.rule.name, each.result) for each in pulling_out().rewrites_at(tree, 0)]
  options += [("collect terms", new) for new in (sums.collected(tree, distribute=True),) if new]
  if tree.root in (sums.ADD, sums.SUBTRACT):
    options += [("collect terms", new) for new in sums.regrouped(tree)]
  best = min(options, key=lambda option: len(option[1]), default=None)
  return best if best and len(best[1]) < len(tree) else None
