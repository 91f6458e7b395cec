"""Measures `jaxsym simplify`: `python -m benchmarks.simplify`.

It needs `jaxsym data fetch halide formulas`.
"""

import contextlib
import time
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any

import loky
import numpy as np
import sympy
from absl import flags

import jaxsym
from benchmarks.harness import print_tables
from jaxsym import expr
from jaxsym.expr.data_sets import WIKIPEDIA
from jaxsym.expr.exact import Inconclusive
from jaxsym.expr.formulas import read_formulas
from jaxsym.expr.identities import identities
from jaxsym.expr.sampling import spelt_out
from jaxsym.expr.scrambling import scramble
from jaxsym.files.workers import timed_calls
from jaxsym.studies.simplification import problems
from jaxsym.studies.simplification.moves import forget_moves

FLAGS = flags.FLAGS

Row = dict[str, Any]

_SYMPY_SECONDS = 5
_POINTS = 64


def _simplified(
  inputs: Sequence[expr.Expr], language: str, **options: Any
) -> tuple[list[expr.Expr], float]:
  """From text to text, with every proof. Returns the results, and the seconds for each."""
  texts = [*map(str, inputs)]
  forget_moves()
  start = time.perf_counter()
  results = jaxsym.simplify_many(texts, language, **options)
  seconds = (time.perf_counter() - start) / len(texts)
  return [expr.parse(each.answer, language, "infix") for each in results], seconds


def _row(
  arm: str, inputs: Sequence[expr.Expr], outputs: Sequence[expr.Expr], seconds: float
) -> Row:
  before, after = (np.array([*map(len, each)]) for each in (inputs, outputs))
  return {
    "arm": arm,
    "inputs": len(inputs),
    "nodes": f"{before.mean():.2f} to {after.mean():.2f}",
    "removed": f"{(before - after).mean():.2f}",
    "longer": int((after > before).sum()),
    "ms each": f"{1000 * seconds:.1f}",
  }


def halide() -> Iterator[Row]:
  inputs = [each.input for each in problems.read_tests(None).examples]
  # Other expressions compile the network's programs.
  _simplified(
    expr.Sampler(language="halide", largest=50).sample(np.random.default_rng(0), 30), "halide"
  )
  yield _row("jaxsym", inputs, *_simplified(inputs, "halide"))
  yield _row("Without the network", inputs, *_simplified(inputs, "halide", model=None))


def _by_sympy(expression: expr.Expr) -> expr.Expr:
  symbols = {name: sympy.Symbol(name, real=True) for name in expr.REAL.variables(expression)}
  return expr.from_sympy(sympy.simplify(expr.to_sympy(expression, symbols=symbols)))


def reals() -> Iterator[Row]:
  """Where SymPy fails, overruns or lengthens, it is credited with the input.

  Ours uses every core, so SymPy's time is divided by their number.
  """
  random = np.random.default_rng(FLAGS.seed)
  formulas = dict.fromkeys(read_formulas(WIKIPEDIA.fetched("formulas"), expr.REAL))
  formulas = [each for each in formulas if each.operator_count >= 2]
  chosen = [formulas[at] for at in random.permutation(len(formulas))[: FLAGS.formulas]]
  inputs = [scramble(each, identities(expr.REAL), 5, random) for each in chosen]
  yield _row("The formulas before scrambling", inputs, chosen, 0)
  _simplified([expr.parse("sqrt(x^2)*1")], "real")
  yield _row("jaxsym", inputs, *_simplified(inputs, "real"))
  outputs, seconds = zip(*timed_calls(_by_sympy, inputs, _SYMPY_SECONDS), strict=True)
  credited = [min(old, new or old, key=len) for old, new in zip(inputs, outputs, strict=True)]
  yield _row("sympy.simplify", inputs, credited, float(np.mean(seconds)) / loky.cpu_count())


def _differs(
  old: expr.Expr, new: expr.Expr, point: dict[str, Any], language: expr.Language
) -> bool:
  with contextlib.suppress(Inconclusive):
    a, b = (expr.value_at(each, point, language) for each in (old, new))
    return a is not None and (b is None or bool(_ball(a) != _ball(b)))
  return False


def _ball(value: Any) -> Any:
  from flint import fmpq

  return fmpq(value.numerator, value.denominator) if isinstance(value, Fraction) else value


def random_inputs() -> Iterator[Row]:
  """Compares at points that the simplifier never saw. Exact arithmetic settles any doubt."""
  random = np.random.default_rng(FLAGS.seed)
  every = {
    "real": "add:10 sub:8 mul:10 div:6 pow neg:3 sqrt:3 square:4 log:2 exp:2 sin:2 cos:2 tan abs"
    " asin atan cosh floor max",
    "halide": "+:6 -:6 *:3 /:4 %:2 min:4 max:4 < <= == != && || ! select",
  }
  for name, operators in every.items():
    language = expr.REAL if name == "real" else expr.HALIDE
    sampler = expr.Sampler(
      language=name,
      operators=operators.split(),
      largest=10,
      variables=[*"xyz"],
      integers=(-3, 8),
      integer_share=0.4,
    )
    inputs = [spelt_out(each, language) for each in sampler.sample(random, FLAGS.random)]
    outputs, seconds = _simplified(inputs, name)
    whole = random.integers(-(sizes := 2 ** random.integers(1, 12, (3, _POINTS))), sizes + 1)
    columns = whole / 2.0 ** random.integers(0, 8, _POINTS) if name == "real" else whole
    points = dict(zip("xyz", columns, strict=True))
    old, new = (expr.evaluate(each, points, language, columns.dtype) for each in (inputs, outputs))
    doubts = np.argwhere(
      np.ma.filled(~np.isnan(old) & ~np.isclose(old, new, 1e-9 * (name == "real"), 1e-12), True)
    )
    exact = Fraction if name == "real" else int
    wrong = {
      row
      for row, at in doubts
      if _differs(inputs[row], outputs[row], {k: exact(v[at]) for k, v in points.items()}, language)
    }
    yield _row(f"Random {name}", inputs, outputs, seconds) | {"wrong": len(wrong)}


WORK = {"halide": halide, "reals": reals, "random": random_inputs}


if __name__ == "__main__":
  flags.DEFINE_integer("formulas", 1000, "How many to scramble.")
  flags.DEFINE_integer("random", 20_000, "Random expressions in each language.")
  flags.DEFINE_integer("seed", 0, "Decides both.")
  print_tables(WORK)
