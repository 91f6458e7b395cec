"""Simplifiers of integer expressions that learn nothing. None returns a longer expression."""

from collections.abc import Callable, Sequence

from jaxsym.expr.tree import Expr
from jaxsym.studies.simplification import solvers, stochastic
from jaxsym.studies.simplification.moves import moves

_MOST_REWRITES = 50
# A beam ends after this many rewrites in a row with no new best.
_PATIENCE = 10


def greedy(expression: Expr) -> Expr:
  """Takes the rewrite that removes most, until none removes anything."""
  while len(
    best := min((move.result for move in moves(expression)), key=len, default=expression)
  ) < len(expression):
    expression = best
  return expression


def beam(width: int, expression: Expr) -> Expr:
  """Keeps the shortest successors that it has not met before."""
  best, frontier, seen, waited = expression, [expression], {expression.nodes}, 0
  for _ in range(_MOST_REWRITES):
    successors = {move.result.nodes: None for each in frontier for move in moves(each)}
    kept = sorted((nodes for nodes in successors if nodes not in seen), key=len)[:width]
    seen.update(kept)
    frontier = [*map(Expr, kept)]
    best, waited = (frontier[0], 0) if kept and len(kept[0]) < len(best) else (best, waited + 1)
    if not kept or waited == _PATIENCE:
      break
  return best


def _each(method: Callable[..., Expr], *settings: object) -> Callable[[Sequence[Expr]], list[Expr]]:
  return lambda expressions: [method(*settings, each) for each in expressions]


BASELINES: dict[str, Callable[[Sequence[Expr]], list[Expr]]] = {
  "greedy": _each(greedy),
  **{f"beam_{width}": _each(beam, width) for width in (1, 10, 100)},
  "z3_simplify": _each(solvers.by_z3, "simplify"),
  "z3_context": _each(solvers.by_z3, "ctx-solver-simplify"),
  "sympy": solvers.by_sympy,
}
# These take seconds first, and are given as many as the model takes.
TIMED = {"mcmc": stochastic.mcmc, "mcts": stochastic.mcts}
