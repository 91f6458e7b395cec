import itertools
import json

import numpy as np
import pytest
import sympy
from hypothesis import assume, given
from hypothesis import strategies as st

import jaxsym
from jaxsym import expr
from jaxsym.encoding.sequences import Vocabulary
from jaxsym.expr import AIM, REAL, parse
from jaxsym.expr.examples import Example
from jaxsym.files.pairs import Pair
from jaxsym.files.text import Line
from jaxsym.studies.translation.rewriting import solving
from jaxsym.studies.translation.rewriting.aim import Aim, baselines
from jaxsym.studies.translation.rewriting.calculus import Equations, Integration
from jaxsym.studies.translation.rewriting.equations import Ode1, Ode2
from jaxsym.studies.translation.rewriting.integrals import Bwd, Fwd, Ibp
from jaxsym.studies.translation.rewriting.polynomial_task import Polynomials
from jaxsym.studies.translation.rewriting.polynomials import Polynomial, expansion
from jaxsym.studies.translation.rewriting.scoring import ExpressionTest
from jaxsym.studies.translation.rewriting.spelling import NUMBER_TOKENS, spell, unspell
from jaxsym.studies.translation.translator import Output, Translator
from tests.expr.strategies import expressions

STYLES = ["infix", "bracketed", "prefix"]


@given(
  expressions(REAL, numerals=("0", "-3", "120", "-45", "0.5")),
  st.sampled_from(STYLES),
  st.booleans(),
)
def test_spelling_keeps_the_expression(tree, style, digits):
  negated_numbers = any(
    a is expr.Node("-", 1) and b.value is not None for a, b in itertools.pairwise(tree.nodes)
  )
  assume(style == "prefix" or not negated_numbers)  # Infix reads those as negative numbers.
  assert unspell(spell(tree, style, digits), style, REAL) == tree


def test_bracketed_tokens_are_the_authors():
  for text, language in ("( ( y + y ) ^ 2 ) + 10", REAL), ("o ( v0 , b ( v0 , e ) )", AIM):
    assert " ".join(spell(parse(text, language), "bracketed", False)) == text


@given(
  st.lists(st.sampled_from([*NUMBER_TOKENS, *"x()+-,", "+/2", "sin/1"])), st.sampled_from(STYLES)
)
def test_any_tokens_are_an_expression_or_none(tokens, style):
  if (tree := unspell(tuple(tokens), style, REAL)) is not None:
    assert parse(str(tree), REAL, "infix") == tree


def test_polynomials_are_expanded_in_the_authors_order():
  assert str(expansion(parse("(y + 1)*(x + 2*z) + 4 + 2*y"))) == "x*y + x + 2*y*z + 2*y + 2*z + 4"
  for given_term, target in Polynomial().draw(np.random.default_rng(0))[:50]:
    assert sympy.expand(expr.to_sympy(given_term)) == expr.to_sympy(target)


def slope(function, x, order=1):
  return sympy.diff(expr.to_sympy(function), sympy.Symbol(x), order)


def vanishes(difference):
  """Complex values are let through, so that any point will do."""
  points = (
    {s: 0.3 + n / 7 + len(s.name) / 5 for s in difference.free_symbols} for n in range(-9, 9, 3)
  )
  return any(abs(difference.evalf(30, subs=point)) < 1e-12 for point in points)


@pytest.mark.parametrize("route", [Bwd, Ibp, Ode1, Ode2])
def test_sympy_confirms_each_generators_pairs(route, monkeypatch):
  monkeypatch.setattr(route, "shard_size", 100 if route is Ibp else 50)
  examples = route().draw(np.random.default_rng(0))[:15]
  assert len(examples) > 5
  for problem, answer in examples:
    if route in (Bwd, Ibp):
      assert vanishes(slope(answer, "x") - expr.to_sympy(problem))
    else:
      ys = {sympy.Symbol("y" + "'" * order): slope(answer, "x", order) for order in range(3)}
      assert vanishes(expr.to_sympy(problem).xreplace(ys))
      assert len(REAL.variables(answer)) == 1 + route.order


def test_fwd_keeps_only_elementary_answers():
  assert str(Fwd().label(Example(parse("x*cos(x)"))).target) == "cos(x) + x*sin(x)"
  assert Fwd().label(Example(parse("exp(-x^2)"))) is None


@pytest.mark.parametrize(
  ("task", "problem", "answer", "right"),
  [
    (Integration(), "2*sin(x)*cos(x)", "5 - cos(x)^2", True),
    (Integration(), "2*x", "x^2 + x/10^20", False),
    (Integration(), "1", "x + log(-1 - x^2)*0", False),
    (Integration(), "1", "acos(cos(x))", False),
    (Integration(), "1", "x + 1/0", False),
    (Integration(), "x^7", "x^2/2 + 0*asin(x^2 - 2*x + 2)", False),
    (Integration(), "1/sqrt(1 - (x + 2)^2)", "asin(x + 2)", True),
    (Integration(), "1/sqrt(x - 20)", "2*sqrt(x - 20)", True),
    (Equations(), "y' - y", "c1*exp(x)", True),
    (Equations(), "y' - y", "exp(x)", False),
    (Equations(), "y' - y", "0*c1", False),
    (Equations(), "y'' + y", "c1*sin(x) + c2*cos(x)", True),
    (Equations(), "y'' + y", "c1*sin(x) + c2*sin(x)", False),
    (Aim(), "o(o(v0, e), e)", "o(v0, e)", True),
    (Aim(), "o(o(v0, e), e)", "v0", False),
    (Aim(), "v0", "o(v0, e)", False),
  ],
)
def test_the_checks(task, problem, answer, right):
  language = task.resolved_language()
  assert task.is_valid(parse(problem, language), parse(answer, language)) == right


def test_the_counting_baselines():
  given_term, inner = parse("o(o(v0, b(v0, v1)), e)", AIM), parse("o(v1, e)", AIM)
  examples = [Example(given_term, inner)]
  assert baselines(examples, examples) == {"random": 0.5, "leftmost_outermost": 0, "counts": 1}


def test_the_authors_line_format(tmp_path):
  (tmp_path / "a").write_text("3|sub Y' mul x INT+ 2\tpow x INT+ 2\n")
  assert Integration().read(tmp_path / "a", "test") == [(("*/2", "2", "x"), ("^/2", "x", "2"))]
  (tmp_path / "a").write_text("1|sub Y' Y\tmul a8 exp x\n")
  assert Equations().read(tmp_path / "a", "test") == [
    (("-/2", "y'", "y"), ("*/2", "c1", "exp/1", "x"))
  ]
  (tmp_path / "test.before").write_text("v0\nv1\n")
  (tmp_path / "test.after").write_text("v0\n")
  with pytest.raises(jaxsym.UserError, match=r"has 2 lines, but .* has 1"):
    Aim().read(tmp_path / "test.before", "test")


def saying(*outputs):
  """A model that gives the same beam for everything, and keeps what it was asked."""
  tokens = Vocabulary(("+/2", "*/2", "^/2", "x", "y", "+", "*", *NUMBER_TOKENS))
  model = Translator(None, tokens, tokens, 9, "float32")
  beam = [Output(tuple(text.split()), score=-rank) for rank, text in enumerate(outputs)]
  model.candidates = lambda sources, width, keep: [beam[:keep] for _ in sources]
  return model


def test_scoring_counts_any_checked_output_and_survives_malformed_ones():
  pairs = [Pair(("*/2", "2", "x"), ("^/2", "x", "2")), Pair(("*/2", "x", "x"), ("x",))]
  test = ExpressionTest(
    saying("+/2 x", "1_", "*/2 x x"), Integration(), 3, pairs, lambda: [Pair(("*/2", "7", "x"), ())]
  )
  (row,) = test.overall()
  assert (row["accuracy"], row["first"], row["exact"], row["malformed"]) == (0.5, 0, 0, 2)
  assert [(each["items"], each["accuracy"]) for each in test.leakage()][:2] == [
    ("seen, constants masked", 1),
    ("new, constants masked", 0),
  ]


def test_unseen_variables_are_answered_in_their_own_names_and_wrong_outputs_withheld():
  def solve(output):
    problem = solving.Problem(parse("b + a*2"), Line("input", 1, ""))
    return solving.solve(saying(output), Polynomials(), 1, [problem])[0]

  assert solve("2 * x + y").answer == "2*a + b"
  assert solve("x + y").answer is None


def test_the_shipped_model_returns_only_answers_that_check(cli, tmp_path):
  problems = ["x*exp(x)", "1/(1 + t**2)", "3.5*x^2 + 77*cos(2*x)", "exp(x^2)"]
  (tmp_path / "a").write_text("\n".join(problems))
  status, out, _ = cli("solve", "--model=integration", tmp_path / "a", "--json")
  *found, none = map(json.loads, out.splitlines())
  assert status == 0 and none["answer"] is None and "found none" in none["reason"]
  for problem, row, name in zip(problems, found, "xtx", strict=False):
    assert (
      vanishes(slope(row["answer"], name) - expr.to_sympy(problem)) and row["check"] == "proved"
    )


@pytest.mark.parametrize(
  ("problem", "cause"),
  [
    ("besselj(x)", "does not know the function or operator 'besselj'"),
    ("a*x", "one variable"),
    ("x/0", "no real value"),
    ("+".join(f"sin({n}*x)" for n in range(1, 40)), "this model reads 95"),
    ("9**9**9**9*x", "too large"),
  ],
  ids=lambda text: text[:12],
)
def test_a_bad_integrand_is_refused(problem, cause):
  with pytest.raises(jaxsym.UserError, match=cause):
    jaxsym.solve("integration", [problem])
