"""The host's evaluator and the fitter, against SymPy, the device and SciPy."""

import jax
import numpy as np
import pytest
import scipy.optimize
import sympy

from jaxsym.expr import Sampler, encode, parse, run, to_sympy
from jaxsym.studies.regression import sums
from jaxsym.studies.regression.fitter import Points, fit_constants, fit_with_restarts
from jaxsym.studies.regression.fitting import writing
from jaxsym.studies.regression.search.places import places_of
from jaxsym.studies.regression.skeletons import (
  NAMES,
  flat_constants,
  programs_of,
  skeleton_of,
  values_at,
  values_of,
)

X = np.random.default_rng(0).uniform(0.5, 1.5, (3, 30))
SAMPLER = Sampler(
  operators=("add:4", "sub:2", "mul:4", "div:2", "sqrt", "exp", "log", "sin", "cos", "tanh", "abs"),
  largest=9,
  variables=NAMES[:3],
)
TREES = SAMPLER.sample(np.random.default_rng(0), 300)
TAME = [
  each
  for each in TREES
  if (abs(values_at(each, X)) < 1e4).all() and values_at(each, X).std() > 1e-6
]


def test_the_host_agrees_with_the_device():
  with jax.enable_x64(True):
    device = np.asarray(jax.jit(run)(encode(TAME, NAMES[:3], dtype=np.float64), X.T))
  host = values_of([*map(skeleton_of, TAME)], X)
  defined = np.isfinite(device)
  assert len(TAME) > 150 and defined.mean() > 0.95
  np.testing.assert_allclose(host[defined], device[defined], rtol=1e-8, atol=1e-10)


def test_each_expression_may_have_points_of_its_own():
  skeletons, x = [*map(skeleton_of, TAME[:4])], np.stack([X + shift / 100 for shift in range(4)])
  alone = [values_of([each], own)[0] for each, own in zip(skeletons, x, strict=True)]
  np.testing.assert_array_equal(values_of(skeletons, x), alone)


@pytest.mark.parametrize(
  "text", ["A*sin(B*x1)/(x2 + C)", "x1^A - exp(-B/x3)*C", "cot(A*x1) + sqrt(B + x2)*C"]
)
def test_slopes_agree_with_sympy(text):
  values = {"A": 0.7, "B": 1.9, "C": 0.4}
  skeleton = skeleton_of(parse(text).substitute(values))
  slopes = programs_of([skeleton.codes], 3).with_slopes(flat_constants([skeleton]), X)[1]
  for name, found in zip(values, slopes, strict=True):
    slope = to_sympy(text).diff(name).subs(values)
    np.testing.assert_allclose(found, sympy.lambdify(NAMES[:3], slope)(*X), rtol=1e-6)


def test_one_batch_reaches_scipys_optimum_for_each_formula():
  y = 2 * np.exp(-0.7 * X[0]) + X[1] + np.random.default_rng(1).normal(0, 0.05, 30)
  weights = np.linspace(1, 2, 30)
  models = {
    "1*exp(-1*x1) + 1*x2": (lambda x, a, b, c: a * np.exp(b * x[0]) + c * x[1], [1, -1, 1]),
    "1/(x1 + 1)": (lambda x, a, b: a / (x[0] + b), [1, 1]),
    "x2*1": (lambda x, a: a * x[1], [1]),
  }
  texts = [*models, "log(x1 - 9)", "x1"]
  found = fit_constants(
    [skeleton_of(parse(each)) for each in texts],
    Points.of(X, y, weights),
    steps=200,
    tolerance=1e-14,
  )
  for constants, (model, start) in zip(found.constants, models.values(), strict=False):
    expected = scipy.optimize.curve_fit(model, X, y, start, sigma=1 / weights)[0]
    np.testing.assert_allclose(constants[: len(start)], expected, rtol=1e-3)
  assert found.losses[3] == np.inf and np.isfinite(found.losses[4])


def test_restarts_escape_a_start_where_the_formula_is_undefined():
  points = Points.of(X, np.log(X[0] + 0.2))
  found = fit_with_restarts(
    [skeleton_of(parse("log(x1 - 9)"))], points, 12, np.random.default_rng(0), 30
  )
  assert found.constants[0, 0] == pytest.approx(-0.2)


def built(trees):
  for tree in trees:
    try:
      yield tree, sums.sum_of(tree)
    except sums.UNBUILDABLE:
      continue


def test_every_form_of_a_sum_keeps_the_values():
  pairs = [*built(TAME)]
  assert len(pairs) > 0.95 * len(TAME)
  scales = np.array([10.0, 0.1, 1.0])
  for tree, formula in pairs:
    tidy = writing.written(writing.normalised(formula), {})
    refilled = formula.with_constants(formula.constants)
    unscaled = values_of([writing.unscaled(formula, scales)], X * scales[:, None])[0]
    for found in *values_of([formula, refilled], X), unscaled, values_at(parse(str(tidy)), X):
      np.testing.assert_allclose(found, values_at(tree, X), rtol=1e-6, atol=1e-8, err_msg=str(tree))


def test_places_know_where_they_are():
  for _, formula in built(TAME):
    for place in places_of(formula):
      assert formula.codes[place.position :].startswith(place.own.codes)
      assert all(formula.codes[at:].startswith(term.codes) for _, term, at in place.terms())
      np.testing.assert_allclose(
        *values_of([place.put(place.own.terms), formula], X), rtol=1e-8, atol=1e-10
      )
