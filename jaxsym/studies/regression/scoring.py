"""Scoring any method of regression on problems with a known formula."""

import functools
import itertools
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from jaxsym.expr.tree import Expr
from jaxsym.files.progress import passing_bar
from jaxsym.files.tabulating import csv_table
from jaxsym.studies.regression.baselines import dsr, eql, genetic
from jaxsym.studies.regression.skeletons import values_at
from jaxsym.studies.regression.suites import SOLVED_ERROR, Problem, is_recovered, suites
from jaxsym.training import devices
from jaxsym.training.experiment import Evaluation, EvaluationRequest

# Takes the variables, the target, a seed, and perhaps a count of iterations. None is no answer.
Method = Callable[..., Expr | None]

BASELINES: dict[str, Method] = {
  "gp": genetic.evolve,
  "dsr": dsr.reinforce,
  "dsr_plain": functools.partial(dsr.reinforce, constants=False),
  "eql": eql.learn,
}


@functools.cache
def program(method: Any, precision: devices.Precision, *static: int) -> Any:
  """Compiles a network's method once, with its last arguments fixed."""
  return devices.compiled(lambda *given: method(*given, *static), precision)


def mean_error(formula: Expr | None, x: np.ndarray, y: np.ndarray) -> float:
  return (
    np.inf
    if formula is None
    else float(np.nan_to_num(abs(values_at(formula, x) - y).mean(), nan=np.inf))
  )


def on_suites(methods: Mapping[str, Method], request: EvaluationRequest) -> Evaluation:
  """`accuracy` is by the paper's rule, and `seconds` the median for one problem."""
  rows, answers = [], []
  settings = itertools.product(methods.items(), request.splits or (), request.iterations or [None])
  for (probe, method), split, iterations in settings:
    label = {"probe": probe, "split": split} | ({"iterations": iterations} if iterations else {})
    results = _solved(
      method, suites()[split][: request.count], request.seed, [iterations] if iterations else []
    )
    answers += [label | each for each in results]
    column = {name: np.array([each[name] for each in results]) for name in results[0]}
    row = label | {
      "count": len(results),
      "accuracy": float((column["error"] < SOLVED_ERROR).mean()),
    }
    medians = {name: float(np.median(column[name])) for name in ("error", "nodes", "seconds")}
    rows.append(
      row
      | {"recovered": float(column["recovered"].mean())}
      | {name: each if each < np.inf else None for name, each in medians.items()}
    )
  return Evaluation(rows, fractions=("recovered",), files={"answers.csv": csv_table(answers)})


def _solved(
  method: Method, problems: Sequence[Problem], seed: int, budget: list[int]
) -> list[dict[str, Any]]:
  results = []
  with passing_bar("Solving", len(problems)) as bar:
    for problem in problems:
      (x, y), (fresh, truth), start = (
        problem.rows(seed),
        problem.fresh_rows(seed),
        time.perf_counter(),
      )
      formula = method(x, y, seed, *budget)
      results.append({
        "name": problem.name,
        "seconds": time.perf_counter() - start,
        "error": mean_error(formula, x, y),
        "recovered": formula is not None and is_recovered(values_at(formula, fresh), truth),
        "nodes": len(formula or ()),
        "formula": formula and str(formula),
      })  # fmt: skip
      bar.update()
  return results
