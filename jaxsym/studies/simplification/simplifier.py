"""`jaxsym simplify`'s work on many expressions: rules, guesses and the learned policy together."""

from collections.abc import Sequence
from typing import Any

import loky

from jaxsym.expr.reals import REAL
from jaxsym.expr.tree import Expr
from jaxsym.expr.workers import Workers
from jaxsym.studies.simplification.descent import Cost, Descent, Goal, Step
from jaxsym.studies.simplification.halide_rules import FAMILIES
from jaxsym.studies.simplification.integers import IntegerDescent
from jaxsym.studies.simplification.reals import RealDescent

# Reals go to other processes in shares of this many. Fewer take no longer than starting one.
_SHARE = 100


def simplify_all(
  expressions: Sequence[Expr], goals: Sequence[Goal], seconds: float, policy: Any = None
) -> list[list[Step]]:
  """Returns each expression's steps.

  Args:
    expressions: Of the real or the Halide language.
    goals: One for each.
    seconds: The limit for each. The policy's pass, which takes them all at once, is outside it.
    policy: A trained NeuRewriter, to look for a way on from where integer searches end.
  """
  if len(expressions) > 2 * _SHARE and goals[0].language is REAL and loky.cpu_count() > 1:
    # A language cannot be sent to another process, so the goals go without it.
    jobs = [
      (each, goal.assume, goal.cost, goal.each_step)
      for each, goal in zip(expressions, goals, strict=True)
    ]
    with Workers(seconds) as workers:
      futures = [
        workers.submit(_simplify_reals, jobs[at : at + _SHARE])
        for at in range(0, len(jobs), _SHARE)
      ]
      return [steps for each in futures for steps in each.result()]
  descents: list[Descent] = []
  for expression, goal in zip(expressions, goals, strict=True):
    kind = IntegerDescent if goal.language.values == "integer" else RealDescent
    descents.append(kind(expression, goal, seconds))
    descents[-1].run()
    descents[-1].rest()
  stuck = [each for each in descents if isinstance(each, IntegerDescent) and each.seconds > 0]
  if policy is not None and stuck:
    paths = policy.experiment.paths(policy.network, [each.best for each in stuck])
    for descent, path in zip(stuck, paths, strict=True):
      if path:
        descent.run([Step(FAMILIES[move.family], move.result, sound=True) for move in path])
        descent.rest()
  return [each.steps for each in descents]


def _simplify_reals(
  seconds: float, jobs: Sequence[tuple[Expr, Expr | None, Cost, bool]]
) -> list[list[Step]]:
  return simplify_all([job[0] for job in jobs], [Goal(REAL, *job[1:]) for job in jobs], seconds)
