import contextlib
import itertools
from fractions import Fraction

import mpmath
import numpy as np
import pytest
from hypothesis import given

from jaxsym import UserError, expr
from jaxsym.expr import AIM, HALIDE, REAL, Sampler, equivalent, normal, parse, parse_rules
from jaxsym.expr.algebra import prove_reals
from jaxsym.expr.identities import identities
from jaxsym.expr.scrambling import scramble
from tests.expr.strategies import expressions, integer_oracle, real_oracle


@pytest.mark.parametrize(
  ("first", "second"),
  [
    # The six wrong rewrites that NeuRewriter's released rules perform.
    ("!(x < 3)", "3 < x"),
    ("x < y || y < x", "1"),
    ("y/5 < y/2", "0 < y"),
    ("8 - x/7", "(56 - x)/7"),
    ("(2 - x)/2", "2/2 - x/2"),
    ("select(p, y, 7) + select(p, x, 4)", "select(p, p + p, y + x)"),
    ("w*(y/w)", "y"),
    ("x == 123456789123456789123", "0"),
    ("x*4294967296*4294967296", "0"),
  ],
)
def test_a_wrong_integer_rewrite_gets_a_true_counterexample(first, second):
  verdict = equivalent(first, second, HALIDE)
  assert verdict.outcome == "refuted" and not verdict
  a, b = (integer_oracle(parse(each, HALIDE), verdict.counterexample) for each in (first, second))
  assert a != b


@pytest.mark.parametrize(
  ("first", "second"),
  [
    ("5 <= max(max(v0, 3) + 3, max(v1, v2))", "True"),
    ("(u + 12)/137*137 + 137 <= min((u + 149)/137*137, u + 13)", "136 <= (u + 12) % 137"),
    ("x/0 + x % 0 + -7/2 + 7/-2 + -7 % -2", "-6"),
    ("(x < y) + (y <= x)", "1"),
    ("x*4294967296*4294967296/18446744073709551616", "x"),
  ],
)
def test_integer_identities_are_proved(first, second):
  assert equivalent(first, second, HALIDE)


@pytest.mark.parametrize(
  ("first", "second", "options", "outcome"),
  [
    ("sin(x)^2 + cos(x)^2", "1", {}, "proved"),
    ("(x^3 + x^2 - x - 1)/(x^2 + 2*x + 1)", "x - 1", {}, "proved"),
    ("gamma(x)/gamma(x - 2)", "(x - 1)*(x - 2)", {}, "proved"),
    ("0.1 + 0.2", "0.3", {}, "proved"),
    ("f(x + x)", "f(2*x)", {}, "proved"),
    ("floor(x) + ceil(-x)", "0", {}, "proved"),
    ("sqrt(x^2)", "x", {}, "refuted"),
    ("sqrt(x^2)", "x", {"assume": "x >= 0"}, "proved"),
    ("log(x^2)/2", "log(x)", {}, "refuted"),
    ("log(x^2)/2", "log(x)", {"assume": "x > 0"}, "proved"),
    ("log(x^2)/2", "log(x)", {"domain": "shared"}, "proved"),
    ("x/x", "1", {}, "proved"),
    ("x/x", "1", {"domain": "same"}, "refuted"),
    ("x", "x*(x - 777)/(x - 777)", {}, "refuted"),
    ("acos(9999998/9999999)", "0", {}, "refuted"),
    ("x + 1e-60", "x", {}, "refuted"),
    ("atan(x) + atan(1/x)", "sign(x)*pi/2", {}, "unknown"),
    ("sign(tan(pi/2))", "5", {}, "unknown"),
    ("sqrt(x - 100)", "0*x", {}, "refuted"),
    ("f(x)", "g(x)", {}, "unknown"),
    ("0", "0*f(x)", {}, "unknown"),
    ("9**9**9**9", "1", {}, "unknown"),
    ("(x + y + z + 1)^1000", "(1 + x + y + z)^1000 + 0", {}, "unknown"),
    ("x + x", "2*x", {"seconds": 0}, "unknown"),
  ],
)
def test_real_verdicts(first, second, options, outcome):
  assert equivalent(first, second, **options).outcome == outcome


def test_a_question_on_which_z3_ignores_its_limit_still_ends():
  sides = "sqrt(gamma(x)^3*abs(gamma(x)))", "sqrt(gamma(x)^3)*sqrt(abs(gamma(x)))"
  assert equivalent(*sides, seconds=0.3).outcome != "refuted"
  assert equivalent("x + x", "x*2", HALIDE, seconds=float("inf"))


def test_agreement_on_points_is_reported_as_such():
  assert str(equivalent("x + x", "2*x", seconds=0)) == "unknown: agrees at 24 points"


def test_the_prover_alone_proves_nothing_false():
  """Pairs that agree on positive points are the ones that careless algebra would accept."""
  operators = ["add", "sub", "mul:2", "div:2", "pow", "sqrt:3", "log:2", "exp", "square:2", "abs"]
  sampler = Sampler(
    operators=[*operators, "neg", "sin", "asin", "acosh"], largest=4, integers=(0, 2)
  )
  groups = {}
  for tree in dict.fromkeys(sampler.sample(np.random.default_rng(0), 1500)):
    with contextlib.suppress(OverflowError):
      value = real_oracle(tree, {"x": Fraction(5, 7)})
      groups.setdefault(None if value is None else round(value, 9), []).append(tree)
  pairs = [
    pair for key, group in groups.items() if key for pair in itertools.permutations(group[:3], 2)
  ]
  proved = [
    pair for pair in pairs[:400] if prove_reals(*pair, expr.number(1), REAL, 0.2, False) is True
  ]
  assert 150 < len(proved) < 380
  for (first, second), x in itertools.product(proved, (-2.5, -1, -0.375, 0, 1, 3.25)):
    with contextlib.suppress(OverflowError), mpmath.workdps(40):
      if (wanted := real_oracle(first, {"x": x})) is not None:
        assert real_oracle(second, {"x": x}) == pytest.approx(wanted, abs=1e-12), (first, second, x)


@given(
  expressions(REAL, only=("+", "-", "*", "/", "^", "sqrt", "square", "sin", "log", "exp", "atan"))
)
def test_the_normal_form_keeps_values_and_its_derivative_is_mpmaths(tree):
  with contextlib.suppress(ArithmeticError), mpmath.workdps(40):
    form = normal.form_of(tree)
    same, slope = map(normal.expression_of, (form, normal.derivative(form, "x")))
    for x in -1.375, 0.625:
      point = {"x": x, "y": 2.25}
      if (wanted := real_oracle(tree, point)) is not None:
        assert real_oracle(same, point) == pytest.approx(wanted, abs=1e-12)
        near = [
          real_oracle(tree, point | {"x": Fraction(x) + Fraction(n, 10**12)}) for n in (-1, 1)
        ]
        if None not in (*near, found := real_oracle(slope, point)):
          assert found == pytest.approx((near[1] - near[0]) * 10**12 / 2, rel=1e-9, abs=1e-9)


@pytest.mark.parametrize("language", [REAL, HALIDE], ids=str)
def test_built_in_rules_are_proved_and_scrambling_keeps_the_meaning(language):
  rules, random = identities(language), np.random.default_rng(0)
  assert [rule.name for rule in rules if not rules.check(rule)] == []
  trees = Sampler(language=language.name, largest=4).sample(random, 40)
  scrambled = [scramble(tree, rules, 4, random) for tree in trees]
  assert sum(map(len, scrambled)) > 1.5 * sum(map(len, trees))
  for pair in zip(trees, scrambled, strict=True):
    assert equivalent(*pair, language, domain="same", seconds=0).outcome != "refuted"


def test_rules_match_everywhere_outermost_first():
  found = identities(AIM).rewrites("o(o(v0, b(v0, v1)), e)")
  assert [(each.rule.name, each.position, str(each.result)) for each in found] == [
    ("1", 0, "o(v0, b(v0, v1))"),
    ("2", 1, "o(v1, e)"),
  ]
  assert not [*identities(AIM).rewrites("o(v0, b(v2, v1))")]


def test_conditions_and_folding():
  rules = parse_rules(
    "My rules\n# Comment\nroot: sqrt(?a^2) -> ?a if ?a >= 0  # Why\n\n?a*#c/#d -> ?a*fold(#c/#d)"
  )

  def results(text, assume=None):
    return [str(each.result) for each in rules.rewrites(text, assume)]

  assert results("sqrt(x^2)") == results("x*3/0") == results("x*y/2") == []
  assert results("sqrt(x^2)", "x > 1") == ["x"] and results("sqrt(exp(x)^2)") == ["exp(x)"]
  assert results("x*6/4") == ["x*(3/2)"]
  assert not [*parse_rules("abs(?a) -> ?a if sqrt(?a) >= 0").rewrites("abs(x)")]
  wrong = parse_rules("sqrt(?a^2) -> ?a")
  assert rules.check(rules[0]) and wrong.check(wrong[0]).outcome == "refuted"


@pytest.mark.parametrize(
  ("text", "cause"),
  [
    ("?a + 0 -> ?b", "line 1: \\?b does not occur"),
    ("?a -> ?a\n?a + -> ?a", "line 2, column 5"),
    ("?a + 0 = ?a", "expected a rule"),
    ("?a + 0 -> fold(?a)", "only numbers"),
  ],
)
def test_a_bad_rule_is_refused(text, cause):
  with pytest.raises(UserError, match=cause):
    parse_rules(text)
