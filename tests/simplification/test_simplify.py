import concurrent.futures
import contextlib
import itertools
import json
import multiprocessing

import mpmath
import numpy as np
import pebble
import pytest
import sympy
from hypothesis import given

import jaxsym
from jaxsym import expr
from jaxsym.expr import HALIDE, REAL, Sampler, equivalent, parse
from jaxsym.expr.exact import integer_values
from jaxsym.expr.rules import FOLD
from jaxsym.studies.simplification import baselines, problems, simplifier, solvers, stochastic, sums
from jaxsym.studies.simplification.descent import Goal, Step
from jaxsym.studies.simplification.halide_rules import FAMILIES, families, pulling_out
from jaxsym.studies.simplification.integers import IntegerDescent
from jaxsym.studies.simplification.moves import moves
from jaxsym.studies.simplification.reals import real_rules
from tests.expr.strategies import expressions, integer_oracle, real_oracle


def test_each_halide_rule_is_proved_or_holds_on_a_whole_range():
  assert len(FAMILIES) == 19 and {rule.name for rule in families()} == {*FAMILIES}
  for rules in families(), pulling_out():
    for rule in rules:
      if (verdict := rules.check(rule, seconds=0.1)).outcome == "unknown":
        names = rules.language.variables(rule.left)
        grid = np.meshgrid(*[np.arange(-6, 9)] * len(names))
        points = {name: each.ravel().tolist() for name, each in zip(names, grid, strict=True)}
        right = expr.Expr(tuple(node for node in rule.right.nodes if node is not FOLD))
        sides = rule.left, right, rule.condition or expr.number(1)
        left, right, holds = (integer_values(each, points, rules.language) for each in sides)
        assert holds.any() and ((left == right) | (holds == 0)).all(), rule
      assert verdict.outcome != "refuted", rule


def test_each_real_rule_is_proved():
  assert [str(rule) for rule in real_rules() if not real_rules().check(rule)] == []


@given(expressions(HALIDE, only=("+", "-", "*", "/", "%", "min", "max", "<", "<=", "==")))
def test_every_move_and_every_way_to_collect_a_sum_keeps_the_values(tree):
  others = [move.result for move in moves(tree)] + [*sums.regrouped(tree)]
  others += filter(None, [sums.collected(tree, distribute=True), sums.shifted(tree, 6) - 6])
  for x, y in itertools.product((-7, 0, 5), (-2, 11)):
    wanted = integer_oracle(tree, {"x": x, "y": y})
    assert all(integer_oracle(each, {"x": x, "y": y}) == wanted for each in others)


@given(*[expressions(HALIDE, names="x", only=("+", "-", "*", "/", "%"))] * 2)
def test_bounds_on_a_difference_hold(left, right):
  for other in left, right:
    found = sums.bounds(left / 3 * 3, other)
    for x in range(-20, 20) if found else ():
      assert found[0] <= integer_oracle(left / 3 * 3 - other, {"x": x}) <= found[1]
  assert sums.bounds(parse("x/4*4"), parse("x")) == (-3, 0)


@given(expressions(HALIDE))
def test_an_integer_result_is_equal_and_no_longer(tree):
  result = jaxsym.simplify(tree, HALIDE, model=None)
  assert len(result) <= len(tree)
  for x, y in itertools.product((-35, -3, 0, 1, 18), repeat=2):
    assert integer_oracle(result, {"x": x, "y": y}) == integer_oracle(tree, {"x": x, "y": y})


@given(
  expressions(REAL, only=("+", "-", "*", "/", "^", "sqrt", "square", "log", "exp", "abs", "cos"))
)
def test_a_real_result_is_equal_wherever_the_input_is_defined_and_no_longer(tree):
  result = jaxsym.simplify(tree, seconds=1)
  assert len(result) <= len(tree)
  for x, y in itertools.product((-1.5, 0, 0.625), (-2, 1.25)):
    with contextlib.suppress(OverflowError), mpmath.workdps(40):
      if (wanted := real_oracle(tree, {"x": x, "y": y})) is not None:
        assert real_oracle(result, {"x": x, "y": y}) == pytest.approx(wanted, abs=1e-12)


@pytest.mark.parametrize(
  ("text", "options", "answer"),
  [
    ("sin(x)**2 + cos(x)**2", {}, "1"),
    ("(x**3 + x**2 - x - 1)/(x**2 + 2*x + 1)", {}, "x - 1"),
    ("x**2 + 2*x + 1", {}, "(x + 1)**2"),
    ("x^2 + 2*x + 1", {}, "(x + 1)^2"),
    ("gamma(x + 1)/gamma(x)", {}, "x"),
    ("sqrt(x**2)", {}, "abs(x)"),
    ("log(x**2)/2", {}, "log(x**2)/2"),
    ("log(x**2)/2", {"assume": "x > 0"}, "log(x)"),
    ("acos(9999998/9999999)", {}, "acos(9999998/9999999)"),
    ("f(x + x + x, 0*y)", {}, "f(3*x, 0)"),
    ("0.1*x + 0.2*x", {}, "0.3*x"),
    ("sin(a)*cos(b) + cos(a)*sin(b)", {}, "sin(a + b)"),
    ("6.626e-34*x*y/y + 6.022e23*z*2", {}, "6.626e-34*x + 1.2044e+24*z"),
    ("cos(pi/3)*2 + acos(1)", {}, "1"),
    ("sec(x)^2 - tan(x)^2", {}, "1"),
    ("(+ (* 2 x) (* 3 x))", {}, "(* 5 x)"),
    ("9**9**9**9 + 0", {}, "9**9**9**9"),
    ("a + b + c + d", {"cost": "depth"}, "a + b + (c + d)"),
    ("w*(y/w)", {"language": "halide"}, "w*(y/w)"),
    ("5 <= max(max(v0, 3) + 3, max(v1, v2))", {"language": "halide"}, "1"),
    ("min(x, 5) + x/8", {"language": "halide", "assume": ["x >= 1000", "x < 1008"]}, "130"),
    # At nearly every point this is x, which only the proof can refute.
    ("x + (y == 123456789)*1", {"language": "halide"}, "x + (y == 123456789)"),
  ],
)
def test_known_answers(text, options, answer):
  assert jaxsym.simplify(text, model=None, **options) == answer


def test_a_wrong_guess_is_never_applied():
  class Careless(IntegerDescent):
    def proposals(self, expression):
      yield [Step("wrong", parse("x")), Step("right", parse("x + y"))]

  descent = Careless(parse("x + y + 0"), Goal(HALIDE), 5)
  descent.run()
  assert [step.reason for step in descent.steps] == ["right"]


def test_a_guess_that_cannot_be_settled_costs_no_sound_step():
  fermat = "(x*x*x + y*y*y == z*z*z)*(x > 0)*(y > 0)*(z > 0)"
  assert "+ 0" not in jaxsym.simplify(f"x + 0 + {fermat}", "halide", seconds=0.4, model=None)


def test_sympy_in_gives_sympy_out_under_its_assumptions():
  x, positive = sympy.Symbol("x", real=True), sympy.Symbol("p", positive=True)
  assert jaxsym.simplify((x**2 - 1) / (x + 1)) == x - 1
  f = sympy.Function("f", real=True)(x)
  assert jaxsym.simplify(f * sympy.Abs(x), assume=x > 0) == f * x
  assert (
    jaxsym.simplify(sympy.Abs(positive + 1 - sympy.exp(-positive), evaluate=False)).func
    is sympy.Add
  )
  with pytest.raises(jaxsym.UserError, match="not real"):
    jaxsym.simplify(sympy.Symbol("z", imaginary=True) + 1)


@pytest.mark.parametrize("language", ["real", "halide"])
def test_a_long_sum_works_and_a_time_limit_returns_the_best_so_far(language):
  total = " + ".join(f"x{n % 50}*{n}" for n in range(5000))
  assert len(parse(jaxsym.simplify(total, language, model=None, seconds=60))) < 250
  assert jaxsym.simplify("x + 0", language, model=None, seconds=1e-9) == "x + 0"


def test_the_command_shows_proved_steps_and_a_bad_line_costs_no_other(cli, tmp_path):
  assert cli("simplify", "-x + x + y")[:2] == (0, "y\n")
  (tmp_path / "a").write_text("My expressions\nmax(x*2 + 2, x*2) - 2\nx +* 1\n\n( - v0 v0 )\n")
  status, out, err = cli(
    "simplify", "--language=halide", f"--input={tmp_path}/a", "--json", "--steps"
  )
  first, bad, last = map(json.loads, out.splitlines())
  assert (first["answer"], bad["answer"], last["answer"]) == ("x*2", None, "0")
  assert status == 2 and "line 3, column 4" in bad["reason"] and "1 of 3 lines" in err
  assert all(equivalent(text, "x*2", HALIDE) for _, text in first["steps"])
  assert "never true" in cli("simplify", "x", "--assume=x > 1", "--assume=x < 0")[2]


def test_baselines_and_shipped_models_return_only_equal_expressions():
  trees = Sampler(language="halide", largest=6, variables=("x", "y")).sample(
    np.random.default_rng(0), 25
  )
  methods = {
    name: baselines.BASELINES[name] for name in ("greedy", "beam_10", "z3_simplify", "z3_context")
  }
  for search in stochastic.mcmc, stochastic.mcts:
    methods[search.__name__] = lambda trees, search=search: [search(0.02, each) for each in trees]
  for name in "neurewriter", "hiss":
    model = jaxsym.load(name)
    methods[name] = lambda trees, model=model: model.experiment.simplified(model.network, trees)
  for name, method in methods.items():
    results = method([*trees, parse("x - x + 0")])
    assert len(results.pop()) < 5, name
    for old, new in zip(trees, results, strict=True):
      assert len(new) <= len(old) and equivalent(old, new, HALIDE, seconds=0).outcome != "refuted"
  assert solvers._sympy_simplified(parse("x + y - x")) == parse("y")


def test_the_shipped_neurewriter_goes_uphill_where_greedy_rules_stop():
  model = jaxsym.load("neurewriter")
  tree = parse("min(x + 5, y) - x <= 5")
  assert len(baselines.greedy(tree)) > 1
  assert model.experiment.simplified(model.network, [tree]) == [parse("1")]


def test_embedding_does_not_depend_on_the_batch():
  texts = ["min(x, y) + 1", "x", "x*2 - " * 20 + "y"]
  together = jaxsym.embed(texts)
  np.testing.assert_allclose(together[:1], jaxsym.embed(texts[:1]), atol=1e-5)
  assert not np.allclose(together[0], together[1])


def test_characters_are_counted_as_neurewriter_prints():
  printed = "select(!((v0 <= 12)), (v1*-3), min(v0, (v1 + 2)))"
  assert problems.characters(parse(printed, HALIDE)) == len(printed)


def test_many_reals_give_the_same_on_several_cores(monkeypatch):
  texts = [f"sqrt(x^2)*{n} + x - x" for n in range(2, 9)]
  alone = jaxsym.simplify_many(texts, assume="x > 0", steps=True)
  monkeypatch.setattr(simplifier, "_SHARE", 3)
  assert jaxsym.simplify_many(texts, assume="x > 0", steps=True) == alone
  assert "abs" not in alone[-1].answer and "sqrt" not in alone[-1].answer


def test_a_daemon_works_alone(monkeypatch):
  monkeypatch.setattr(simplifier, "_SHARE", 1)
  monkeypatch.setattr(multiprocessing.current_process(), "daemon", True)
  assert [each.answer for each in jaxsym.simplify_many(["x + 0"] * 3, workers=2)] == ["x"] * 3


def test_a_killed_worker_costs_only_its_share(monkeypatch, caplog):
  monkeypatch.setattr(simplifier, "_SHARE", 1)
  submit, killed = simplifier.Workers.submit, concurrent.futures.Future()
  killed.set_exception(pebble.ProcessExpired("Abnormal termination", code=-9))
  monkeypatch.setattr(
    simplifier.Workers,
    "submit",
    lambda *given: killed if str(given[2][0][0]) == "y + 0" else submit(*given),
  )
  results = jaxsym.simplify_many(["x + 0", "y + 0", "z + 0"], workers=2)
  assert [each.answer for each in results] == ["x", "y + 0", "z"] and "killed" in caplog.text


def test_likely_slips_are_named_rather_than_simplified(cli, tmp_path, monkeypatch, caplog):
  monkeypatch.chdir(tmp_path)
  (tmp_path / "sums.txt").write_text("x + x\n")
  for text, cause in ("sums.txt", "--input=sums.txt"), ("x(x + 1) - x^2", "needs its '*'"):
    status, out, error = cli("simplify", text)
    assert (status, out) == (2, "") and cause in error
  assert jaxsym.simplify("f(x + 0)", assume="x > 0") == "f(x)" and not caplog.text
  assert jaxsym.simplify("sqrt(x^2)", assume="y > 0") == "abs(x)" and "about y" in caplog.text
  with pytest.raises(jaxsym.UserError, match="simplify_many"):
    jaxsym.simplify(["x + x"])
