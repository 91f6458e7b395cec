"""A quick normal form for reals, in which like terms and like factors are collected.

It equals the expression wherever that is defined, and may be defined in more places. Products of
sums are not multiplied out unless asked.
"""

import functools
from collections.abc import Iterable
from fractions import Fraction
from typing import Self

from flint import arb

from jaxsym.expr import exact
from jaxsym.expr.exact import Inconclusive, Rational, Undefined
from jaxsym.expr.reals import MAX_BITS, REAL
from jaxsym.expr.tree import Expr, Node, number, sized

_ADD, _SUBTRACT, _TIMES, _OVER, _POWER = (Node(name, 2) for name in "+-*/^")
_NEGATE, _SQRT = Node("-", 1), Node("sqrt", 1)
_HALF = Fraction(1, 2)

_ODD = {"sin", "tan", "asin", "atan", "sinh", "tanh", "asinh", "atanh", "erf"}
_EVEN = {"cos", "cosh", "abs"}
# Each of these, applied to the second, gives back the operand.
_UNDOES = {"exp": "log", "log": "exp", "asinh": "sinh", "atanh": "tanh"} | {
  name: f"a{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")
}
_MAX_TERMS_EXPANDED = 64


class Atom(str):
  """A factor that is no product: a variable, a call, or a bracket. Its text orders it.

  Attributes:
    node: None for a bracket.
    variables: The names that it depends on.
  """

  node: Node | None
  operands: tuple[Form, ...]
  variables: frozenset[str]

  def __new__(cls, node: Node | None, *operands: Form) -> Self:
    variables = frozenset().union(*map(variables_of, operands))
    if node and REAL.is_variable(node):
      variables = frozenset([node.name])
    # Constants come first, then variables, brackets and calls.
    rank = "0" if not variables else "1" if not operands else "3" if node else "2"
    inside = ",".join([repr(sorted(each.items())).replace("'", "") for each in operands])
    atom = super().__new__(cls, f"{rank}{node.name if node else ''}({inside})".replace("'", "`"))
    atom.node, atom.operands, atom.variables = node, operands, variables
    return atom

  @functools.cached_property
  def nodes(self) -> tuple[Node, ...]:
    inside = [node for each in self.operands for node in _nodes(each)]
    return (self.node, *inside) if self.node else tuple(inside)


# Atoms in order, with their exponents.
Monomial = tuple[tuple[Atom, Rational], ...]
# Each monomial's coefficient, which is never zero. No form is changed once made.
Form = dict[Monomial, Rational]

ONE: Form = {(): 1}


def form_of(expression: Expr) -> Form:
  """Raises `Undefined` if some constant part has no real value, or `Inconclusive` if too large."""
  return expression.fold(combine)


def expression_of(form: Form) -> Expr:
  return sized(_nodes(form))


def combine(node: Node, operands: list[Form]) -> Form:
  if not node.arity:
    return _leaf(node)
  if node is _ADD:
    return add(*operands)
  if node is _TIMES:
    return multiply(*operands)
  if node is _SUBTRACT:
    return add(operands[0], scaled(operands[1], -1))
  if node is _NEGATE:
    return scaled(operands[0], -1)
  if node is _OVER:
    return multiply(operands[0], power(operands[1], -1))
  if node is _SQRT:
    return power(operands[0], _HALF)
  if node is _POWER and (exponent := constant_of(operands[1])) is not None:
    return power(operands[0], exponent)
  operator = REAL.by_node.get(node)
  if operator and operator.definition and not operator.slopes:
    return REAL.expand(operator.definition, operands, combine)
  return _call(node, operands)


def constant_of(form: Form) -> Rational | None:
  return 0 if not form else form.get(()) if len(form) == 1 else None


def variables_of(form: Form) -> frozenset[str]:
  return frozenset().union(*[atom.variables for monomial in form for atom, _ in monomial])


def add(first: Form, second: Form) -> Form:
  total = dict(first)
  for monomial, coefficient in second.items():
    if coefficient := total.get(monomial, 0) + coefficient:
      total[monomial] = _plain(coefficient)
    else:
      del total[monomial]
  return total


def scaled(form: Form, scale: Rational) -> Form:
  if scale == 1:
    return form
  return {monomial: _plain(scale * each) for monomial, each in form.items()} if scale else {}


def multiply(first: Form, second: Form) -> Form:
  if (scale := constant_of(first)) is not None:
    return scaled(second, scale)
  if (scale := constant_of(second)) is not None:
    return scaled(first, scale)
  (left, a), (right, b) = _as_term(first), _as_term(second)
  return term([*left, *right], a * b)


def power(base: Form, exponent: Rational) -> Form:
  if exponent in (0, 1):
    return base if exponent else ONE
  if not base:
    if exponent < 0:
      raise Undefined
    return base
  if exponent.denominator == 1:
    monomial, scale = _as_term(base)
    whole = exponent.numerator
    if abs(whole) * (max(abs(scale.numerator), scale.denominator).bit_length() - 1) > MAX_BITS:
      raise Inconclusive
    scale = scale if scale == 1 else Fraction(scale) ** whole
    return term([(atom, count * exponent) for atom, count in monomial], scale)
  (monomial, scale), *rest = base.items()
  # A root of a square is a magnitude, so only an odd or fractional power may merge with it.
  if not rest and scale == 1 and len(monomial) == 1 and monomial[0][1].numerator % 2:
    return term([(monomial[0][0], monomial[0][1] * exponent)], 1)
  if (
    not variables_of(base) and (value := _rational(Atom(_POWER, base, {(): exponent}))) is not None
  ):
    return scaled(ONE, value)
  return {((Atom(None, base), exponent),): 1}


def term(factors: Iterable[tuple[Atom, Rational]], scale: Rational) -> Form:
  exponents: dict[Atom, Rational] = {}
  for atom, exponent in factors:
    exponents[atom] = _plain(exponents[atom] + exponent if atom in exponents else exponent)
  kept = [each for each in exponents.items() if each[1]]
  for index, (atom, exponent) in enumerate(kept):
    # A bracket with a whole exponent is needed only round a sum.
    if atom.node is None and type(exponent) is int:
      inner = atom.operands[0]
      if len(inner) == 1 or (len(kept) == 1 and exponent == 1):
        return multiply(term(kept[:index] + kept[index + 1 :], scale), power(inner, exponent))
  return {tuple(sorted(kept)): _plain(scale)}


def derivative(form: Form, name: str) -> Form:
  """Raises `UserError` at a function whose slope is unknown."""
  total: Form = {}
  for monomial, scale in form.items():
    for atom, exponent in monomial:
      if name in atom.variables:
        outer = term([*monomial, (atom, -1)], scale * exponent)
        total = add(total, multiply(outer, _atom_derivative(atom, name)))
  return total


def expanded(form: Form) -> Form:
  """Multiplies out the outermost brackets, unless that makes too many terms."""
  total: Form = {}
  for monomial, scale in form.items():
    opens = [each[0].node is None and each[1] in (1, 2, 3) for each in monomial]
    product = term(
      [each for each, is_open in zip(monomial, opens, strict=True) if not is_open], scale
    )
    for (atom, exponent), is_open in zip(monomial, opens, strict=True):
      for inner in [expanded(atom.operands[0])] * int(exponent) if is_open else ():
        if len(product) * len(inner) > _MAX_TERMS_EXPANDED:
          return form
        pairs = (term([*m, *n], a * b) for m, a in product.items() for n, b in inner.items())
        product = functools.reduce(add, pairs, {})
    total = add(total, product)
  return total


def common_factor(form: Form) -> tuple[Form, Form]:
  """Returns the factors and denominators of a sum's terms, and the sum without them."""
  terms = [dict(monomial) for monomial in form]
  atoms = {atom for each in terms for atom in each}
  least = [(atom, min(each.get(atom, 0) for each in terms)) for atom in atoms]
  inverse = [(atom, -exponent) for atom, exponent in least]
  rest = (term([*monomial, *inverse], scale) for monomial, scale in form.items())
  return term(least, 1), functools.reduce(add, rest, {})


def shortest(*forms: Form) -> Form:
  return min(forms, key=lambda form: len(_nodes(form)))


def _plain(value: Rational) -> Rational:
  return value.numerator if type(value) is not int and value.denominator == 1 else value


@functools.lru_cache(maxsize=2**10)
def _leaf(node: Node) -> Form:
  return {((Atom(node), 1),): 1} if node.value is None else scaled(ONE, node.value)


def _as_term(form: Form) -> tuple[Monomial, Rational]:
  """Brackets a sum. Its sign is set aside, so that `a - b` and `b - a` are like factors."""
  if len(form) == 1:
    return next(iter(form.items()))
  sign = 1 if form[max(form)] > 0 else -1
  return ((Atom(None, scaled(form, sign)), 1),), sign


def _call(node: Node, operands: list[Form]) -> Form:
  inner, sign = operands[0], 1
  if inner and (node.name in _ODD or node.name in _EVEN) and inner[max(inner)] < 0:
    inner, sign = scaled(inner, -1), -1 if node.name in _ODD else 1
  if len(inner) == 1:
    ((monomial, scale),) = inner.items()
    if scale == 1 and len(monomial) == 1 and monomial[0][1] == 1:
      atom = monomial[0][0]
      if atom.node and atom.operands and _UNDOES.get(node.name) == atom.node.name:
        return scaled(atom.operands[0], sign)
  atom = Atom(node, inner, *operands[1:])
  if not atom.variables and (value := _rational(atom)) is not None:
    return scaled(ONE, sign * value)
  return {((atom, 1),): sign}


@functools.lru_cache(maxsize=2**14)
def _rational(constant: Atom) -> Rational | None:
  try:
    value = exact.value_at(Expr(constant.nodes), {}, REAL)
  except Inconclusive:
    return None
  if value is None:
    raise Undefined
  if not isinstance(value, arb):
    return value
  whole = value.unique_fmpz() if value.is_exact() and abs(value) < 2**64 else None
  return None if whole is None else int(whole)


@functools.lru_cache(maxsize=2**16)
def _atom_derivative(atom: Atom, name: str) -> Form:
  if not atom.operands:
    return ONE
  if atom.node is None:
    return derivative(atom.operands[0], name)
  slopes = REAL.operator(atom.node).slopes or [None] * atom.node.arity
  total: Form = {}
  for slope, operand in zip(slopes, atom.operands, strict=True):
    if inner := derivative(operand, name):
      outer = REAL.expand(exact.meaning(slope, atom.node), [*atom.operands], combine)
      total = add(total, multiply(outer, inner))
  return total


def _nodes(form: Form) -> list[Node]:
  """Writes a sum as people do: highest terms first, but led by a positive one if there is any."""
  if not form:
    return [Node("0")]
  terms = sorted(form.items(), reverse=True)
  if terms[0][1] < 0:
    terms.insert(0, terms.pop(next((at for at, each in enumerate(terms) if each[1] > 0), 0)))
  nodes = [_SUBTRACT if scale < 0 else _ADD for _, scale in terms[:0:-1]] + _product(*terms[0])
  for monomial, scale in terms[1:]:
    nodes += _product(monomial, max(scale, -scale))
  return nodes


def _product(monomial: Monomial, scale: Rational) -> list[Node]:
  above = [_raised(atom, exponent) for atom, exponent in monomial if exponent > 0]
  below = [_raised(atom, -exponent) for atom, exponent in monomial if exponent < 0]
  if abs(scale.numerator) != 1 or not above:
    above.insert(0, _numeral(scale.numerator))
  elif scale < 0:
    above[0] = (_NEGATE, *above[0])
  if scale.denominator > 1:
    below.insert(0, _numeral(scale.denominator))
  nodes = [_OVER] if below else []
  for factors in above, below:
    nodes += [_TIMES] * (len(factors) - 1)
    for factor in factors:
      nodes += factor
  return nodes


def _raised(atom: Atom, exponent: Rational) -> tuple[Node, ...]:
  if exponent == 1:
    return atom.nodes
  return (_SQRT, *atom.nodes) if exponent == _HALF else (_POWER, *atom.nodes, *_numeral(exponent))


@functools.lru_cache(maxsize=2**10)
def _numeral(value: Rational) -> tuple[Node, ...]:
  return number(value).nodes
