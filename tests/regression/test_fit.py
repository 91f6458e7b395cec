"""`jaxsym fit` as users meet it. Searches are bounded by steps, never by time."""

import functools
import json
import shutil
from pathlib import Path

import jax
import numpy as np
import pandas
import pytest
import scipy.optimize
import sympy
from sklearn.utils.estimator_checks import check_estimator

import jaxsym

QUICK = {"effort": 8, "model": None}
fit = functools.partial(jaxsym.fit, **QUICK)


def drawn(count, *ranges, seed=0):
  random = np.random.default_rng(seed)
  return [random.uniform(*each, count) for each in ranges]


A, B, C = drawn(60, (1, 3), (1, 3), (1, 3))
NOISE = np.random.default_rng(1).normal(size=60)


@pytest.mark.parametrize(
  "text",
  [
    "7",
    "0",
    "a",
    "a*b**2/(4*pi*c)",
    "2*a - b/3 + 1.57",
    "sqrt(a**2 + b**2)",
    "2.7*a**0.426",
    "a/(b + 2)",
    "b*exp(-a**2/2)",
    "a*cos(b)",
    "2.13*log(a) + 3",
  ],
)
def test_an_exact_law_is_written_plainly(text):
  y = sympy.lambdify("a,b,c", text)(A, B, C) + 0 * A
  result = fit({"a": A, "b": B, "c": C, "y": y}, effort=30, workers=1)
  assert result.exact and sympy.simplify(result.formula.sympy() - sympy.sympify(text)) == 0
  assert result.formula.size <= len(jaxsym.expr.parse(text)) + 1


def test_si_units_and_huge_ranges():
  m1, m2, r = drawn(50, (1e22, 1e24), (1e-20, 1e-19), (1e6, 1e8))
  assert (
    str(fit({"m1": m1, "m2": m2, "r": r, "F": 6.674e-11 * m1 * m2 / r**2}).formula)
    == "6.674e-11*m1*m2/r**2"
  )
  x = np.arange(100.0)
  assert str(fit({"x": x, "y": np.exp(x)}).formula) == "exp(x)"


def test_many_turns_of_a_wave():
  (t,) = drawn(200, (0, 1000))
  assert (
    str(fit({"t": t, "y": 3 * np.sin(0.173 * t + 0.4) + 1}, effort=30, workers=1).formula)
    == "3*sin(0.173*t + 0.4) + 1"
  )


def test_ten_variables_of_which_some_are_irrelevant():
  x = drawn(100, *[(1, 2)] * 12)
  table = {f"v{at}": each for at, each in enumerate(x)} | {
    "y": np.prod(x[:6], axis=0) / np.prod(x[6:10], axis=0)
  }
  assert str(fit(table).formula) == "v0*v1*v2*v3*v4*v5/(v6*v7*v8*v9)"


def test_noise_is_not_fitted_and_standard_errors_are_scipys():
  y = 2.37 * A * B + 0.3 * NOISE
  result = fit({"a": A, "b": B, "c": C, "y": y})
  (slope,), covariance = scipy.optimize.curve_fit(lambda x, k: k * x, A * B, y)
  assert str(result.formula) == f"{slope:.4g}*a*b" and not result.exact
  assert result.formula.constants[0].error == pytest.approx(covariance[0, 0] ** 0.5, rel=1e-3)
  assert 0.1 < result.formula.held_out_rmse < 0.6
  assert fit({"a": A, "y": NOISE}).formula.size == 1


def test_the_printed_formula_every_export_and_the_errors_agree(tmp_path):
  table = pandas.DataFrame(
    {"N": A, "mass (kg)": B, "rain_%": C, "E": A * np.exp(B / 2) / C + 0.05 * NOISE}
  )
  found = fit(table, out=tmp_path / "fit.json", plot=tmp_path / "fit.png")
  assert found == jaxsym.load_fit(tmp_path / "fit.json") and (tmp_path / "fit.png").stat().st_size
  assert found.to_json()["variables"] == {"N_": "N", "mass_kg": "mass (kg)", "rain": "rain_%"}
  assert np.all(np.diff([each.size for each in found.front]) > 0) and len(found.front) > 2
  for result in map(found.choose, range(len(found.front))):
    printed = sympy.lambdify([*result.columns], sympy.sympify(str(result.formula)))(A, B, C)
    predicted = result.predict(table[["E", "rain_%", "N", "mass (kg)"]])
    np.testing.assert_allclose(predicted, printed, rtol=1e-12)
    assert result.formula.rmse == pytest.approx(np.sqrt(np.mean((predicted - table["E"]) ** 2)))
  np.testing.assert_allclose(found.jax()(np.c_[A, B, C]), found.predict(np.c_[A, B, C]), rtol=1e-4)
  assert r"\frac" in found.formula.latex()


def test_a_stored_fit_still_opens():
  result = jaxsym.load_fit(Path(__file__).with_name("fit_format_1.json"))
  assert result.predict({"mass (kg)": [2], "c": [3]}).tolist() == [18]


def test_weights_count_and_zero_drops_a_row():
  y, weights = np.where(np.arange(60) < 9, 50, 2 * A), np.arange(60) >= 9
  assert str(fit({"a": A, "y": y, "w": weights}, "y", weights="w").formula) == "2*a"
  y, weights = 2.3 * A + NOISE / B**2, B**4
  (slope,) = fit({"a": A, "y": y, "w": weights}, "y", weights="w", formula="k*a").formula.constants
  assert slope.value == pytest.approx((weights * A * y).sum() / (weights * A * A).sum(), rel=1e-3)


def test_six_rows_are_not_interpolated():
  a = np.array([0.31, 0.8, 1.1, 1.9, 4.4, 8.7])
  result = fit(
    {"a": a, "t": (21.7 * a**1.5 * (1 + 0.003 * NOISE[:6])).round(3)}, effort=80, workers=1
  )
  assert str(result.formula).endswith("*a**1.5") and not result.exact


def test_noise_that_grows_with_the_target_gives_no_bias():
  (x,) = drawn(2000, (1, 100))
  result = fit({"x": x, "y": 3.7 * x * np.random.default_rng(1).normal(1, 0.2, 2000)}).formula
  ((_, slope, error),) = result.constants
  assert abs(slope - 3.7) < 3 * error < 0.06 and result.relative_error == pytest.approx(0.2, 0.1)


def test_equal_rows_each_count():
  random = np.random.default_rng(0)
  x = random.integers(1, 6, 2000)
  y = np.round(0.7 * x + 0.6 * random.normal(size=2000))
  errors = [each.error for each in fit({"x": x, "y": y}, formula="a*x + b").formula.constants]
  np.testing.assert_allclose(errors, np.sqrt(np.diag(np.polyfit(x, y, 1, cov=True)[1])), rtol=1e-3)
  assert "x" in str(fit({"x": x, "y": random.random(2000) < x / 6}).formula)


def test_whole_numbers_are_not_taken_as_rounded():
  x = 100 * np.arange(1, 101)
  assert str(fit({"x": x, "y": x**2 + 1}).formula) == "x**2 + 1"


def test_a_missing_column_is_not_taken_for_another():
  result = fit({"m": A, "M": B, "y": A / B})
  for use in lambda: result.predict({"M": [2]}), lambda: result.jax()(np.ones((1, 1))):
    with pytest.raises(jaxsym.UserError):
      use()


def test_the_jax_function_survives_si_units_and_transforms():
  m, n = drawn(30, (1e29, 1e30), (1e23, 1e24))
  function, x = fit({"m": m, "n": n, "y": 1e-30 * m * n}).jax(), np.c_[m, n].astype(np.float32)
  np.testing.assert_allclose(jax.jit(function)(x), 1e-30 * m * n, rtol=1e-5)
  np.testing.assert_allclose(jax.jit(jax.grad(function))(x[0]), 1e-30 * x[0, ::-1], rtol=1e-5)


def test_a_narrow_peak_is_found_and_a_start_is_followed():
  x = np.linspace(400, 700, 200)
  y = 5 * np.exp(-((x - 656.3) ** 2) / 18) - 1 + 0.05 * np.random.default_rng(0).normal(size=200)
  result = fit({"x": x, "y": y}, formula="h*exp(-(x - m)^2/(2*s^2)) + b").formula
  assert result.rmse < 0.06 and "+ -" not in str(result)
  (phase,) = fit({"a": A, "y": np.sin(A)}, formula="sin(a + p)", start={"p": 6}).formula.constants
  assert phase.value == pytest.approx(2 * np.pi)


@pytest.mark.parametrize(
  ("table", "options", "cause"),
  [
    ({"x": A, "T": B, "P": B, "y": C}, {"formula": "a*x*y"}, "which is the target"),
    ({"x": [1, 2, 3], "z": [2, 4, 6], "y": ["<LOD", "<LOD", "3"]}, {}, "'<LOD' in the column 'y'"),
    (np.c_[A, B], {"target": B}, "by its name"),
    ([{"x": 1, "y": 2}], {}, "rows and columns"),
    ({"x": A, "y": B}, {"out": "same.png", "plot": "same.png"}, "cannot both"),
  ],
)
def test_doubtful_requests_are_refused(table, options, cause):
  with pytest.raises(jaxsym.UserError, match=cause):
    fit(table, **options)


def test_masked_cells_are_missing():
  result = fit({"x": A, "y": np.ma.masked_greater(np.where(A > 2, 99, 2 * A), 50)})
  assert str(result.formula) == "2*x" and "Left out" in result.notes[0]


def test_only_the_chosen_operators_are_used():
  result = fit(
    {"a": A, "b": B, "y": np.exp(A) / B}, operators=["+", "*", "sin"], effort=25, workers=1
  )
  names = {node.name for each in result.front for node in each.expression.nodes if node.arity}
  assert names <= {"+", "-", "*", "^", "sin"} and not result.exact


def test_the_number_of_cores_changes_nothing():
  table = {"a": A[:20], "y": np.sin(A[:20] ** 2) / (1 + B[:20])}
  assert fit(table, effort=22, workers=1) == fit(table, effort=22, workers=2)


def test_the_shipped_network_joins_the_search(monkeypatch):
  from jaxsym.api import fitting

  proposed, proposals = [], fitting._proposals
  monkeypatch.setattr(
    fitting, "_proposals", lambda *given: proposed.extend(proposals(*given)) or proposed
  )
  jaxsym.fit({"a": A, "y": A + NOISE}, effort=20, workers=1)
  assert len(proposed) > 5


def test_a_formula_of_the_users_own():
  (t,) = drawn(60, (0, 5e-6))
  y = 4 * np.exp(-t / 1.5e-6) + 4 * t / 5e-6 + 0.01 * NOISE
  result = fit(
    {"t": t, "gaps": np.where(A > 2, A, np.nan), "y": y}, formula="a*exp(-t/tau) + a*t/5e-6"
  )
  values, covariance = scipy.optimize.curve_fit(
    lambda t, a, tau: a * np.exp(-t / tau) + a * t / 5e-6, t, y, [4, 1e-6]
  )
  names, found, errors = zip(*result.formula.constants, strict=True)
  assert names == ("a", "tau") and result.rows == 60
  np.testing.assert_allclose([found, errors], [values, np.sqrt(np.diag(covariance))], rtol=1e-2)
  assert fit({"a": A, "y": 2 * A + 1}, formula="2*a").formula.rmse == pytest.approx(1)
  assert [
    each.error for each in fit({"a": A, "y": A + NOISE}, formula="p*q*a").formula.constants
  ] == [None, None]


@pytest.fixture
def messy(tmp_path):
  rows = [f"site {at};{a:.8f};{3 * a * a:.8f}".replace(".", ",") for at, a in enumerate(A[:12])]
  (tmp_path / "t.csv").write_text(
    "\n".join(["Field notes", "name;side (m);area", *rows, "last;;4,0"])
  )
  return tmp_path / "t.csv"


def test_the_commands_name_what_they_leave_out(cli, messy, tmp_path):
  status, out, _ = cli("fit", messy, "--json", f"--out={tmp_path}/fit.json")
  answer = json.loads(out)
  assert (status, answer["answer"], answer["variables"]) == (
    0,
    "3*side_m**2",
    {"side_m": "side (m)"},
  )
  assert "'name'" in answer["notes"][0] and "line 15" in answer["notes"][1]
  assert cli("fit", messy)[1].startswith("area = 3*side_m**2\n")
  predicted = [
    json.loads(each)["answer"]
    for each in cli("predict", tmp_path / "fit.json", messy, "--json")[1].splitlines()
  ]
  assert predicted == [*map(pytest.approx, 3 * A[:12] ** 2), None]


@pytest.mark.parametrize(
  ("flag", "cause"),
  [
    ("--target=aera", "Did you mean 'area'"),
    ("--columns=name", "line 3: 'site 0'"),
    ("--columns=area --target=area", "cannot be an input"),
    ("--operators=sine", "Did you mean 'sin'"),
    ("--seconds=-1", "seconds"),
    ("--formula=k*z", "none of the columns"),
    ("--formula=f(side_m)", "Unknown function"),
    ("--formula=log(-side_m)", "undefined"),
    ("--plot=fit.txt", "must end in"),
    ("--model=mazes", "not a Regression model"),
  ],
)
def test_mistakes_get_one_message(cli, messy, flag, cause):
  status, out, error = cli("fit", messy, *flag.split())
  assert (status, out) == (2, "") and cause in error


def test_a_slip_in_a_column_of_numbers_is_an_error():
  with pytest.raises(jaxsym.UserError, match="line 2: '1O'"):
    fit({"a": ["1", "1O", "3", "4"], "b": [1, 2, 3, 4], "y": [1, 2, 3, 4]})


def test_out_never_replaces_another_kind_of_file(cli, messy):
  before = shutil.copy(messy, messy.with_suffix(".bak"))
  assert cli("fit", messy, f"--out={messy}")[0] == 2 and messy.read_bytes() == before.read_bytes()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learns_checks():
  results = check_estimator(jaxsym.SymbolicRegressor(effort=1))
  assert sum(each["status"] == "passed" for each in results) > 45


def test_the_estimator_takes_columns_in_any_order():
  table = pandas.DataFrame({"u": A, "v": B})
  model = jaxsym.SymbolicRegressor(**QUICK).fit(table, A / B)
  assert model.formula_ == "u/v" and model.score(table[["v", "u"]], A / B) == pytest.approx(1)
