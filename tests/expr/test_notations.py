import pickle
import re
import subprocess
import sys
from fractions import Fraction

import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st
from matplotlib import mathtext

from jaxsym import UserError, expr
from jaxsym.expr import AIM, HALIDE, REAL, TERMS, Operator, ParseError, parse, write
from tests.expr.strategies import AWKWARD_NAMES, expressions, integer_oracle

NOTATIONS = ["infix", "sexpr", "prefix"]
ANY = {
  REAL: expressions(REAL, AWKWARD_NAMES, ("0", "-3", "120", "0.50", "-1e-7", "pi"), [("f", 2)]),
  HALIDE: expressions(HALIDE, AWKWARD_NAMES),
  AIM: expressions(AIM, ("v0", "v1", "e", "k"), ()),
  TERMS: expressions(TERMS, AWKWARD_NAMES, more=[("f", 1), ("f", 3), ("+", 2), ("add", 2)]),
}


@pytest.mark.parametrize("language", ANY, ids=lambda language: language.name)
@given(data=st.data())
def test_every_notation_reads_back_what_it_wrote(language, data):
  tree = data.draw(ANY[language])
  for notation in NOTATIONS:
    assert parse(write(tree, notation, language), language, notation) == tree
  assert parse(write(tree, "sexpr"), language) == parse(str(tree), language) == tree
  assert pickle.loads(pickle.dumps(tree)) == tree


@given(expressions(REAL, numerals=("2", "-3"), only=("+", "-", "*", "/")))
def test_infix_means_what_it_does_in_python(tree):
  point = {"x": Fraction(7, 3), "y": Fraction(-11, 5)}
  try:
    wanted = eval(re.sub(r"\d+", r"F(\g<0>)", str(tree)), {"F": Fraction, **point})
  except ZeroDivisionError:
    wanted = None
  assert expr.value_at(tree, point, REAL) == wanted


@pytest.mark.parametrize(
  ("text", "sexpr"),
  [
    ("-x^2", "(- (^ x 2))"),
    ("-2**2", "(- (^ 2 2))"),
    ("2^3**-x", "(^ 2 (^ 3 (- x)))"),
    ("a - b - c*d/e", "(- (- a b) (/ (* c d) e))"),
    ("LN(x) + ArcTan(1.50)", "(+ (log x) (atan 1.50))"),
    ("gamma(gamma)", "(gamma gamma)"),
    ("(+ a b c)", "(+ (+ a b) c)"),
    ("sub Y' mul INT- 1 2 pow E x", "(- Y' (* -12 (^ (exp 1) x)))"),
  ],
)
def test_what_a_text_means(text, sexpr):
  assert write(parse(text), "sexpr") == sexpr


@pytest.mark.parametrize(
  ("text", "language", "column", "cause"),
  [
    ("x + * 2", "real", 5, "expected an operand"),
    ("sin(x + 1", "real", 4, "never closed"),
    ("2x", "real", 2, "needs its '*'"),
    ("x²", "real", 2, "expected an operator"),
    ("1 + sin(x, y)", "real", 5, "takes 1 operand"),
    ("0 < x < 1", "real", 7, "do not chain"),
    ("(+ x 1", "real", 7, "closing bracket"),
    ("(- a -1)", "real", 1, "both infix and an S-expression"),
    ("__import__('os').system('true')", "real", 12, "expected an operand"),
    ("1" * 100_000, "real", 1, "2,000 digits"),
    ("1e999999999", "real", 1, "2,000 digits"),
    (" (let v = 1 in v)", "halide", 3, "'let'"),
    ("((uint1)1 && x)", "halide", 2, "casts, such as '(uint1)'"),
    ("1 + int32(x)", "halide", 5, "no function 'int32'"),
    ("weights[x]", "halide", 8, "loads"),
    ("x*0.500000f", "halide", 3, "no decimals"),
  ],
  ids=lambda value: str(value)[:20],
)
def test_an_error_gives_its_place_and_cause(text, language, column, cause):
  with pytest.raises(ParseError, match=f"column {column}: .*{re.escape(cause)}"):
    parse(text, language)


def test_depth_and_length_cost_nothing():
  assert parse("(" * 100_000 + "x" + ")" * 100_000) == parse("x")
  deep = parse("sin(" * 20_000 + "x" + ")" * 20_000)
  total = parse(" + ".join(f"{n}*x" for n in range(5000)))
  for tree in deep, total:
    assert all(parse(write(tree, notation)) == tree for notation in NOTATIONS)
  assert deep.depth == 20_001
  assert expr.equivalent(total, "12497500*x")
  assert expr.to_sympy(total) == 12497500 * sympy.Symbol("x")
  for refused in deep, "9**9**9**9", "exp(10^9*log(2*x))", "floor(pi^pi^pi^pi^pi)", "(3*x)^(10^8)":
    with pytest.raises(UserError, match="SymPy"):
      expr.to_sympy(refused)
  assert len(parse("-x" + "+x" * 99_999)) == 200_000
  with pytest.raises(UserError, match=r"column 200000: .* 200,000 nodes"):
    parse("x" + "+x" * 150_000, notation="infix")


def test_sympy_takes_awkward_names_as_variables_and_keeps_numbers_exact():
  names = "N E I S lambda gamma"
  converted = expr.to_sympy(names.replace(" ", " + ") + " + 1/3")
  assert converted == sum(sympy.symbols(names)) + sympy.Rational(1, 3)
  assert str(expr.from_sympy(expr.to_sympy("0.1*x + exp(1)/pi"))) == "0.1*x + exp(1)/pi"
  for foreign in sympy.I, sympy.oo, sympy.Integral(sympy.Symbol("x")), sympy.Symbol("a b"):
    with pytest.raises(UserError):
      expr.from_sympy(foreign)


@given(expressions(REAL, only=("+", "-", "*", "/", "sin", "exp", "sqrt", "square", "abs", "max")))
def test_sympy_and_back_keeps_the_value(tree):
  if expr.value_at(tree.substitute({"x": 1, "y": 2}), {}, REAL) is not None:
    symbols = {name: sympy.Symbol(name, real=True) for name in "xy"}
    back = expr.from_sympy(expr.to_sympy(tree, symbols=symbols))
    assert expr.equivalent(tree, back, seconds=0).outcome != "refuted"


@pytest.mark.parametrize(
  "text", ["x/y + x % 3", "select(x < y && y, min(x, 2), -x/-2)", "(x < y)*3"]
)
def test_halide_keeps_its_meaning_in_sympy(text):
  tree = parse(text, HALIDE)
  converted = expr.to_sympy(tree, HALIDE)
  for x, y in (-7, 2), (7, -2), (-7, -2), (3, 0):
    point = {symbol: {"x": x, "y": y}[symbol.name] for symbol in converted.free_symbols}
    assert converted.subs(point) == integer_oracle(tree, {"x": x, "y": y})
  assert expr.equivalent(tree, expr.from_sympy(converted, HALIDE), HALIDE).outcome != "refuted"


def test_latex():
  text = write(parse("-(alpha_1 + 2)^2/sqrt(x)*sin(a$b) - 1e-3"), "latex")
  assert text == (
    r"\frac{-{\left(\alpha_{1} + 2\right)}^{2}}{\sqrt{x}} \cdot \sin\left(\mathrm{a\$b}\right)"
    r" - 1 \cdot 10^{-3}"
  )
  mathtext.MathTextParser("path").parse(f"${text}$")


def test_a_user_adds_an_operator_by_its_definition():
  language = REAL.extended(Operator("hypot", 2, definition="sqrt(a^2 + b^2)"))
  assert expr.equivalent("hypot(x, 0)", "abs(x)", language)
  assert expr.to_sympy("hypot(3, 4)", language) == 5
  share = REAL.extended(Operator("share", 2, definition="a/(a + b)"))
  assert (
    str(expr.to_sympy("share(x + 1, y)*exp(-11604/T)", share))
    == "(x + 1)*exp(-11604/T)/(x + y + 1)"
  )
  with pytest.raises(UserError, match="neither an earlier operator"):
    REAL.extended(Operator("loop", 1, definition="loop(a)"))


def test_text_work_does_not_import_jax():
  code = (
    "import sys, jaxsym.expr as e; assert e.equivalent('x+x', '2*x'); exit('jax' in sys.modules)"
  )
  subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("notation", NOTATIONS)
def test_a_call_with_thousands_of_operands_reads_back(notation):
  wide = parse(f"f({', '.join('x' * 2000)})", TERMS)
  assert parse(write(wide, notation, TERMS), TERMS, notation) == wide
