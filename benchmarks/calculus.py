"""Times making and solving integrals, beside SymPy: `python -m benchmarks.calculus`."""

import functools
import time
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import sympy
from absl import flags

import jaxsym
from benchmarks.harness import print_tables
from jaxsym import expr
from jaxsym.files.workers import timed_calls
from jaxsym.studies.translation.rewriting.integrals import Bwd

FLAGS = flags.FLAGS

_X = sympy.Symbol("x", real=True)
_SYMPY_SECONDS = 5


def _sympy_pair(simplify: bool, tree: expr.Expr) -> bool:
  function = expr.to_sympy(tree, symbols={"x": _X}).as_independent(_X, as_Add=True)[1]
  slope = function.diff(_X)
  pair = [*map(expr.from_sympy, (sympy.simplify(slope) if simplify else slope, function))]
  return bool(pair and slope != 0)


def _timed(function: Any, items: Sequence[Any], seconds: float) -> list[tuple[bool, float]]:
  return [(bool(done), taken) for done, taken in timed_calls(function, items, seconds)]


def generating() -> Iterator[dict[str, Any]]:
  """Each side is one warm process, and SymPy is spared the test that a pair is real."""
  route, random = Bwd(), np.random.default_rng(1)
  route.draw(random)
  start = time.perf_counter()
  ours = sum(len(route.draw(random)) for _ in range(5)) / (time.perf_counter() - start)
  yield {"BWD pairs by": "jaxsym", "per second": f"{ours:,.0f}"}
  trees = route.sampler.sample(random, 2 * FLAGS.count)
  plain = _timed(functools.partial(_sympy_pair, False), trees, 1)
  simplified = _timed(functools.partial(_sympy_pair, True), trees[::2], 1)
  arms = {"SymPy, simplifying half": plain[1::2] + simplified, "SymPy, simplifying none": plain}
  for name, results in arms.items():
    made, seconds = np.sum(results, axis=0)
    rate = made / seconds
    yield {"BWD pairs by": name, "per second": f"{rate:,.0f}", "speed-up": f"{ours / rate:.1f}x"}


def _sympy_integral(integrand: expr.Expr) -> bool:
  """Any answer with no integral left in it counts, unchecked."""
  return not sympy.integrate(expr.to_sympy(integrand, symbols={"x": _X}), _X).has(sympy.Integral)


def solving() -> Iterator[dict[str, Any]]:
  model = jaxsym.load("integration")
  task = model.experiment.task
  test = task.replace(by_parts=0).load().tests["bwd"]
  chosen = np.random.default_rng(0).permutation(len(test))[: FLAGS.count]
  integrands = [task.input_of(test[at].source) for at in chosen]
  readable = [str(each) for each in integrands if not model.network.fault(task.source(each))]
  model.solve(readable)
  start = time.perf_counter()
  solved = sum(each.answer is not None for each in model.solve(readable))
  results = {"jaxsym solve": (solved, time.perf_counter() - start)}
  results["sympy.integrate"] = np.sum(_timed(_sympy_integral, integrands, _SYMPY_SECONDS), axis=0)
  for name, (count, seconds) in results.items():
    yield {
      "arm": name,
      "solved": f"{count:.0f} of {len(chosen)}",
      "seconds each": f"{seconds / len(chosen):.3f}",
    }


WORK = {"generating": generating, "solving": solving}


if __name__ == "__main__":
  flags.DEFINE_integer("count", 200, "How many problems SymPy is given.")
  print_tables(WORK)
