"""`jaxsym.fit` beside its peers, at equal time and cores: `python -m benchmarks.regression`.

The peers come with the `peers` extra. The tools take turns on each problem.
"""

import csv
import itertools
import json
import os
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import loky
import numpy as np
from absl import app, flags

import jaxsym
from jaxsym.expr import REAL, Expr, parse, to_sympy
from jaxsym.files.tabulating import markdown_table
from jaxsym.files.workers import timed_calls
from jaxsym.studies.regression.skeletons import NAMES, values_at
from jaxsym.studies.regression.suites import (
  SOLVED_ERROR,
  Problem,
  is_recovered,
  random_problems,
  suites,
)

_SUITES = flags.DEFINE_list("suites", [*suites(), "random"], "Which to run.")
_TOOLS = flags.DEFINE_list("tools", ["jaxsym", "operon"], "Also gplearn, no_network or network.")
_NOISE = flags.DEFINE_float("noise", 0, "A share of the target's deviation.")
_EVERY = flags.DEFINE_integer("every", 1, "Takes only every so many problems.")
_POINTS = flags.DEFINE_string("points", None, "DeepSymNet's own points: name,x1,x2,x3,y.")
_LOG = flags.DEFINE_string("log", None, "A file to add each answer to.")

_CORES = loky.cpu_count()
_PROOF_SECONDS = 3


def _jaxsym(x: np.ndarray, y: np.ndarray, seconds: int, deviation: float, **options: Any) -> Expr:
  table = dict(zip(NAMES, x, strict=False)) | {"target": y}
  return jaxsym.fit(table, seconds=seconds, **options).formula.expression


def _network() -> Callable[..., Expr | None]:
  model = jaxsym.load("deepsymnet")
  return lambda x, y, *_: model.experiment.regress(model.network, x, y, 0)  # type: ignore[attr-defined]


def _operon(x: np.ndarray, y: np.ndarray, seconds: int, deviation: float) -> Expr:
  """Without noise it gives its most accurate formula. With noise it is told the true deviation."""
  from pyoperon.sklearn import SymbolicRegressor

  model = SymbolicRegressor(
    allowed_symbols="add,sub,mul,div,sin,cos,exp,log,sqrt,square,constant,variable",
    optimizer_iterations=5,
    population_size=500,
    max_length=25,
    objectives=["r2", "length"],
    generations=10**6,
    max_evaluations=10**9,
    max_time=seconds,
    n_threads=_CORES,
    random_state=0,
    uncertainty=[deviation or 1.0],
    model_selection_criterion="minimum_description_length" if deviation else "mean_squared_error",
  ).fit(np.asfortranarray(x.T), y)
  return parse(model.get_model_string(model.model_, 12, [*NAMES[: len(x)]]), notation="infix")


def _gplearn(x: np.ndarray, y: np.ndarray, seconds: int, deviation: float) -> Expr:
  """It has no time limit, so it gets generations until time is up. Its log and root take sizes."""
  from gplearn.genetic import SymbolicRegressor

  deadline, functions = (
    time.perf_counter() + seconds,
    ("add", "sub", "mul", "div", "sin", "cos", "log", "sqrt"),
  )
  model = SymbolicRegressor(
    function_set=functions,
    feature_names=NAMES[: len(x)],
    stopping_criteria=1e-9,
    warm_start=True,
    n_jobs=_CORES,
    random_state=0,
  )
  for generations in itertools.count(1):
    model.set_params(generations=generations).fit(x.T, y)
    if time.perf_counter() > deadline or model._program.raw_fitness_ < 1e-9:
      break
  signs = {
    "add": "a + b",
    "sub": "a - b",
    "mul": "a*b",
    "div": "a/b",
    "log": "log(abs(a))",
    "sqrt": "sqrt(abs(a))",
  }
  stack: list[Expr] = []
  for item in reversed(model._program.program):
    if isinstance(item, int | float):
      stack.append(parse(NAMES[item] if isinstance(item, int) else repr(float(item))))
    else:
      operands = {name: stack.pop() for name in "ab"[: item.arity]}
      stack.append(REAL.formula(signs.get(item.name, f"{item.name}(a)")).substitute(operands))
  return stack[0]


def is_symbolic_match(pair: tuple[Expr, Problem]) -> bool:
  """SRBench's rule: SymPy reduces the difference or ratio to a number, perhaps after rounding."""
  import sympy

  found, problem = pair
  signs = ({"positive": True} if low >= 0 else {"real": True} for low, *_ in problem.ranges)
  symbols = {name: sympy.Symbol(name, **sign) for name, sign in zip(NAMES, signs, strict=False)}
  both = [to_sympy(each, symbols=symbols) for each in (found, problem.formula)]

  def rounded(whole: Any, least: float) -> Any:
    numbers = {each: float(each) for each in whole.atoms(sympy.Float)}
    simple = {
      each: sympy.nsimplify(value, tolerance=2e-5 * abs(value), rational=True)
      for each, value in numbers.items()
    }
    return whole.xreplace(
      {each: simple[each] if abs(numbers[each]) > least else 0 for each in numbers}
    )

  versions = [[rounded(each, 0) for each in both], [rounded(each.evalf(), 1e-5) for each in both]]
  gaps = [gap for ours, true in versions for gap in (ours - true, ours / true) if ours != 0]
  return any(
    reduce(gap).is_number
    for reduce in (sympy.together, sympy.cancel, sympy.simplify)
    for gap in gaps
  )


def _given_points() -> dict[str, np.ndarray]:
  if _POINTS.value is None:
    return {}
  _, *rows = csv.reader(Path(_POINTS.value).read_text().splitlines())
  return {
    name.removeprefix("DSN-").replace("AIFeynman", "Feynman"): np.array(
      [row[1:] for row in own], float
    ).T
    for name, own in itertools.groupby(rows, lambda row: row[0])
  }


def _answers(suite: str, tools: dict[str, Callable[..., Any]]) -> Iterator[dict[str, Any]]:
  problems = [*itertools.islice(random_problems(0), 100)] if suite == "random" else suites()[suite]
  given = _given_points() if suite == "deepsymnet81" and not _NOISE.value else {}
  for problem in problems[:: _EVERY.value]:
    x, y = (
      (given[problem.name][:-1], given[problem.name][-1])
      if given
      else problem.rows(0, _NOISE.value)
    )
    fresh, truth = problem.fresh_rows()
    for name, tool in tools.items():
      start = time.perf_counter()
      formula = tool(x, y, 5 if suite == "feynman" else 2, _NOISE.value * y.std()) or parse("0")
      yield {
        "tool": name,
        "seconds": time.perf_counter() - start,
        "recovered": is_recovered(values_at(formula, fresh), truth, _NOISE.value),
        "solved": bool(abs(values_at(formula, x) - y).mean() < SOLVED_ERROR),
        "formula": formula,
        "problem": problem,
      }


def _rows(suite: str, answers: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
  """`to match` is our time, under the least limit that reaches Operon's count, over Operon's."""
  by_tool = {name: [each for each in answers if each["tool"] == name] for name in _TOOLS.value}
  for name, own in by_tool.items():
    recovered, times = (
      [each for each in own if each["recovered"]],
      np.array([each["seconds"] for each in own]),
    )
    proofs = timed_calls(
      is_symbolic_match, [(each["formula"], each["problem"]) for each in recovered], _PROOF_SECONDS
    )
    for each, (proved, _) in zip(recovered, proofs, strict=True):
      each["symbolic"] = bool(proved)
    row = {"suite": suite, "tool": name, "problems": len(own), "recovered": len(recovered)}
    row |= {
      "symbolic": sum(each["symbolic"] for each in recovered),
      "paper's rule": sum(each["solved"] for each in own),
    }
    row |= {
      "median nodes": f"{np.median([len(each['formula']) for each in own]):g}",
      "mean seconds": f"{times.mean():.2f}",
    }
    peer = by_tool.get("operon", [])
    if (
      name == "jaxsym"
      and not _NOISE.value
      and 0 < (count := sum(each["recovered"] for each in peer)) <= len(recovered)
    ):
      limit = sorted(each["seconds"] for each in recovered)[count - 1]
      row["to match"] = (
        f"1/{sum(each['seconds'] for each in peer) / times.clip(max=limit).sum():.0f}"
      )
    yield row


def main(_: Sequence[str]) -> None:
  known: dict[str, Callable[..., Any]] = {"jaxsym": _jaxsym, "operon": _operon, "gplearn": _gplearn}
  known["no_network"] = lambda *given: _jaxsym(*given, model=None)
  tools = {name: _network() if name == "network" else known[name] for name in _TOOLS.value}
  x = np.random.default_rng(0).normal(size=(3, 20))
  jaxsym.fit({"x": x[0], "y": x[1]}, effort=20)  # Loads the network, and starts the workers.
  for tool in tools.values():
    tool(x, x[0] * x[1], 1, 0)
  rows = []
  for suite in _SUITES.value:
    answers = [*_answers(suite, tools)]
    rows += _rows(suite, answers)
    with open(_LOG.value or os.devnull, "a") as log:
      for each in answers:
        names = {
          "suite": suite,
          "noise": _NOISE.value,
          "problem": each["problem"].name,
          "formula": str(each["formula"]),
        }
        print(json.dumps(each | names), file=log)
  print(markdown_table(rows))


if __name__ == "__main__":
  app.run(main)
