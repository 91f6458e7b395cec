"""`jaxsym simplify`'s work on many expressions: rules, guesses and the learned policy together."""

import logging
from collections.abc import Iterator, Sequence
from typing import Any

import pebble

from jaxsym.expr.reals import REAL
from jaxsym.expr.tree import Expr
from jaxsym.files.workers import Workers, usable_cores
from jaxsym.studies.simplification.descent import Cost, Descent, Goal, Step
from jaxsym.studies.simplification.halide_rules import FAMILIES
from jaxsym.studies.simplification.integers import IntegerDescent
from jaxsym.studies.simplification.reals import RealDescent

# Reals go to other processes in shares of this many. Fewer take no longer than starting one.
_SHARE = 100

_log = logging.getLogger(__name__)


def simplify_all(
  expressions: Sequence[Expr],
  goals: Sequence[Goal],
  seconds: float,
  policy: Any = None,
  workers: int | None = None,
) -> list[list[Step]]:
  """Returns each expression's steps.

  Args:
    expressions: Of the real or the Halide language.
    goals: One for each.
    seconds: The limit for each. The policy's pass, which takes them all at once, is outside it.
    policy: A trained NeuRewriter, to look for a way on from where integer searches end.
    workers: The most processes that share many reals; by default one for each core.
  """
  workers = min(usable_cores(workers), len(expressions) // _SHARE)
  if workers > 1 and goals[0].language is REAL:
    return [*_in_shares(expressions, goals, seconds, workers)]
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


def _in_shares(
  expressions: Sequence[Expr], goals: Sequence[Goal], seconds: float, count: int
) -> Iterator[list[Step]]:
  # A language cannot be sent to another process, so the goals go without it.
  jobs = [
    (each, goal.assume, goal.cost, goal.each_step)
    for each, goal in zip(expressions, goals, strict=True)
  ]
  shares = [jobs[at : at + _SHARE] for at in range(0, len(jobs), _SHARE)]
  with Workers(seconds, count) as workers:
    futures = [workers.submit(_simplify_reals, share) for share in shares]
    for share, future in zip(shares, futures, strict=True):
      try:
        yield from future.result()
      except pebble.ProcessExpired:
        _log.warning("A worker was killed, so %d inputs are returned as given.", len(share))
        yield from ([] for _ in share)


def _simplify_reals(
  seconds: float, jobs: Sequence[tuple[Expr, Expr | None, Cost, bool]]
) -> list[list[Step]]:
  goals = [Goal(REAL, *job[1:]) for job in jobs]
  return simplify_all([job[0] for job in jobs], goals, seconds, workers=1)
