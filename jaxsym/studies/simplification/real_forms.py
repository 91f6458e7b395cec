"""Other ways to write a real expression in normal form. Each is only a proposal."""

import functools
from collections.abc import Callable, Iterable, Iterator
from decimal import Context
from fractions import Fraction

from flint import fmpq, fmpq_mpoly, fmpq_mpoly_ctx

from jaxsym.expr import normal
from jaxsym.expr.exact import Rational
from jaxsym.expr.languages import REAL
from jaxsym.expr.normal import Atom, Form, Monomial
from jaxsym.expr.tree import Expr, Node

_MAX_DEGREE, _MAX_TERMS = 24, 200
_MAX_DIGITS = 17
_ADD, _SUBTRACT, _TIMES, _OVER = (Node(name, 2) for name in "+-*/")
# What each squares to, as a multiple of the other's square plus a number.
_SQUARES = {
  "sin": ("cos", -1, 1),
  "cos": ("sin", -1, 1),
  "sinh": ("cosh", 1, -1),
  "cosh": ("sinh", 1, 1),
}
_TANGENTS = (("sin", "cos", "tan"), ("sinh", "cosh", "tanh"))


def alternatives(form: Form, repeats: bool) -> Iterator[tuple[str, Form]]:
  """Yields each with its reason. Factoring is tried only if some variable `repeats`."""
  yield "collect terms", form
  opened = normal.expanded(form)
  bases = [("factor", form)] + [("expand", opened)] * (opened != form)
  names = {
    atom.node.name for monomial in opened for atom, _ in monomial if atom.node and atom.operands
  }
  for name in sorted(names):
    for reason, change in _IDENTITIES.get(name, ()):
      bases += [
        (reason, new)
        for base in (form, opened)[: 1 + (opened != form)]
        if (new := change(base, name)) != base
      ]
  for reason, base in bases:
    yield reason, base
    for new in _factorings(base) if repeats else ():
      yield "factor" if reason == "expand" else reason, new


def with_decimals(expression: Expr) -> Expr:
  """Writes each rational factor of few digits as a decimal, and each long integer as one too."""
  for at in range(len(expression) - 1, -1, -1):
    node = expression.nodes[at]
    if node is _OVER:
      (scale, top), (divisor, bottom) = map(_split, expression.subtree(at).operands)
      if (
        divisor not in (0, 1)
        and (top is None or scale != 1)
        and (new := _decimal(Fraction(scale) / divisor))
      ):
        new = new if top is None else new * top
        expression = expression.replace(at, new if bottom is None else new / bottom)
    elif isinstance(node.value, int) and len(node.name) > _MAX_DIGITS:
      expression = expression.replace(at, _decimal(node.value) or Expr((node,)))
  return expression


def _decimal(value: Rational) -> Expr | None:
  rounded = Context(_MAX_DIGITS).divide(value.numerator, value.denominator).normalize()
  text = f"{rounded:f}" if 0 <= rounded.adjusted() < _MAX_DIGITS else f"{rounded:g}"
  return Expr((Node(text),)) if Fraction(rounded) == value else None


def alphabetical(expression: Expr) -> Expr:
  """Orders each sum's terms by their first variables, with numbers last."""

  def written(terms: list[tuple[bool, Expr]]) -> Expr:
    terms.sort(key=lambda term: (*REAL.variables(term[1]), "\uffff")[0])
    terms.insert(0, terms.pop(next(at for at, (added, _) in enumerate(terms) if added)))
    signs = [_ADD if added else _SUBTRACT for added, _ in terms[:0:-1]]
    return Expr((*signs, *(node for _, term in terms for node in term.nodes)))

  def combine(node: Node, operands: list[list[tuple[bool, Expr]]]) -> list[tuple[bool, Expr]]:
    if node in (_ADD, _SUBTRACT):
      operands[0].append((node is _ADD, written(operands[1])))
      return operands[0]
    return [(True, Expr((node, *(each for part in operands for each in written(part).nodes))))]

  return written(expression.fold(combine))


def _split(product: Expr) -> tuple[Rational, Expr | None]:
  """Takes the leading number off a product."""
  at = next(at for at, node in enumerate(product.nodes) if node is not _TIMES)
  if (value := product.nodes[at].value) is None:
    return 1, product
  return value, Expr(product.nodes[: at - 1] + product.nodes[at + 1 :]) if at else None


def _total(forms: Iterable[Form]) -> Form:
  return functools.reduce(normal.add, forms, {})


def _call(name: str, operand: Form) -> Form:
  return normal.combine(Node(name, 1), [operand])


def _named(monomial: Monomial, name: str) -> list[tuple[Atom, Rational]]:
  return [each for each in monomial if each[0].node is Node(name, 1)]


def _without(monomial: Monomial, scale: Rational, *factors: tuple[Atom, Rational]) -> Form:
  return normal.term([*monomial, *((atom, -exponent) for atom, exponent in factors)], scale)


def _each_term(change: Callable[[Monomial, Rational, str], Form]) -> Callable[[Form, str], Form]:
  return lambda form, name: _total(
    change(monomial, scale, name) for monomial, scale in form.items()
  )


@_each_term
def _joined_exponentials(monomial: Monomial, scale: Rational, name: str) -> Form:
  factors = _named(monomial, name)
  exponent = _total(normal.scaled(atom.operands[0], count) for atom, count in factors)
  return normal.multiply(_without(monomial, scale, *factors), _call(name, exponent))


@_each_term
def _by_pythagoras(monomial: Monomial, scale: Rational, name: str) -> Form:
  other, multiple, constant = _SQUARES[name]
  factors = [(atom, count - count % 2) for atom, count in _named(monomial, name) if count >= 2]
  result = _without(monomial, scale, *factors)
  for atom, count in factors:
    square = normal.scaled(normal.power(_call(other, atom.operands[0]), 2), multiple)
    result = normal.multiply(result, normal.power(normal.add(square, {(): constant}), count // 2))
  return normal.expanded(result)


@_each_term
def _as_tangents(monomial: Monomial, scale: Rational, name: str) -> Form:
  _, cosine, tangent = next(each for each in _TANGENTS if each[0] == name)
  result, exponents = {monomial: scale}, dict(monomial)
  for atom, count in _named(monomial, name):
    if (
      count.denominator == 1
      and exponents.get(other := Atom(Node(cosine, 1), *atom.operands), 0) * count < 0
    ):
      ratio = normal.multiply(
        _call(tangent, atom.operands[0]), normal.term([(other, 1), (atom, -1)], 1)
      )
      result = normal.multiply(result, normal.power(ratio, count))
  return result


@_each_term
def _without_tangents(monomial: Monomial, scale: Rational, name: str) -> Form:
  sine, cosine, _ = next(each for each in _TANGENTS if each[2] == name)
  factors = [each for each in _named(monomial, name) if each[1].denominator == 1]
  result = _without(monomial, scale, *factors)
  for atom, count in factors:
    for part, sign in (sine, 1), (cosine, -1):
      result = normal.multiply(result, normal.power(_call(part, atom.operands[0]), sign * count))
  return result


def _added_angles(form: Form, _: str) -> Form:
  """Writes one product of two sines or cosines by the formula for a sum, if that saves nodes."""
  options = [form]
  for monomial, scale in form.items():
    for cosine, count in _named(monomial, "cos"):
      for name in "sin", "cos":
        for first, power in _named(monomial, name):
          if min(count, power - (first == cosine)) >= 1:
            rest = _without(monomial, scale, (first, 1), (cosine, 1))
            options += _by_sum_formula(form, rest, name, first.operands[0], cosine.operands[0])
  return normal.shortest(*options)


def _by_sum_formula(form: Form, rest: Form, name: str, a: Form, b: Form) -> Iterator[Form]:
  old = normal.multiply(_call(name, a), _call("cos", b))
  partner = normal.multiply(_call("cos" if name == "sin" else "sin", a), _call("sin", b))
  for sign in 1, -1:
    whole = _call(name, normal.add(a, normal.scaled(b, sign)))
    same = old == partner and sign == 1
    parts = (
      [normal.scaled(whole, Fraction(1, 2))]
      if same
      else [whole, normal.scaled(partner, -sign if name == "sin" else sign)]
    )
    yield _total(
      [form, *(normal.multiply(rest, part) for part in (*parts, normal.scaled(old, -1)))]
    )


def _joined_logarithms(form: Form, name: str) -> Form:
  logarithms = {
    m: n
    for m, n in form.items()
    if len(m) == 1 and m[0][1] == 1 and _named(m, name) and n.denominator == 1
  }
  if len(logarithms) < 2:
    return form
  factors = (
    normal.power(monomial[0][0].operands[0], count) for monomial, count in logarithms.items()
  )
  rest = {monomial: scale for monomial, scale in form.items() if monomial not in logarithms}
  return normal.add(rest, _call(name, functools.reduce(normal.multiply, factors)))


@_each_term
def _shifted_gammas(monomial: Monomial, scale: Rational, name: str) -> Form:
  result, factors = {monomial: scale}, _named(monomial, name)
  for high, count in factors:
    for low, _ in factors:
      gap = normal.constant_of(normal.add(high.operands[0], normal.scaled(low.operands[0], -1)))
      if gap in range(1, 6) and count.denominator == 1:
        rising = [
          normal.add(low.operands[0], normal.scaled(normal.ONE, n)) for n in range(int(gap or 0))
        ]
        ratio = functools.reduce(normal.multiply, rising, normal.term([(low, 1), (high, -1)], 1))
        result = normal.multiply(result, normal.power(ratio, count))
        break
  return result


_PYTHAGORAS, _TANGENT = ("Pythagoras", _by_pythagoras), ("tangent", _as_tangents)
_IDENTITIES: dict[str, list[tuple[str, Callable[[Form, str], Form]]]] = {
  "exp": [("join exponentials", _joined_exponentials)],
  "log": [("join logarithms", _joined_logarithms)],
  "gamma": [("shift gamma", _shifted_gammas)],
  "cos": [_PYTHAGORAS, ("add angles", _added_angles)],
  "cosh": [_PYTHAGORAS],
  **{name: [_PYTHAGORAS, _TANGENT] for name in ("sin", "sinh")},
  **{name: [("tangent", _without_tangents)] for name in ("tan", "tanh")},
}


def _factorings(form: Form) -> Iterator[Form]:
  if len(form) > _MAX_TERMS or not (
    len(form) > 1 or any(not atom.node for m in form for atom, _ in m)
  ):
    return
  if len(form) > 1:
    yield _grouped(form)
  quotient = _Quotient(form)
  if parts := quotient.cancelled():
    top, bottom = parts
    for write in quotient.factored, lambda part: _grouped(quotient.form(part)):
      yield normal.multiply(write(top), normal.power(write(bottom), -1))


def _grouped(form: Form) -> Form:
  """Takes out, again and again, the factor that most terms share, wherever that saves nodes."""
  if len(form) < 2:
    return form
  users: dict[tuple[Atom, bool], dict[Monomial, Rational]] = {}
  for monomial in form:
    for atom, exponent in monomial:
      users.setdefault((atom, exponent > 0), {})[monomial] = exponent
  (atom, _), exponents = max(users.items(), key=lambda each: (len(each[1]), len(each[0][0])))
  if len(exponents) < 2:
    return form
  factor = atom, min(exponents.values(), key=lambda exponent: max(exponent, -exponent))
  inside = _total(_without(monomial, form[monomial], factor) for monomial in exponents)
  others = {monomial: scale for monomial, scale in form.items() if monomial not in exponents}
  shared = normal.multiply(normal.term([factor], 1), _grouped(inside))
  return normal.shortest(form, normal.add(shared, _grouped(others)))


class _Quotient:
  """A form as two polynomials in its atoms, with its brackets opened."""

  def __init__(self, form: Form) -> None:
    self._whole, self._atoms = form, list(dict.fromkeys(self._generators(form)))
    self._ring = fmpq_mpoly_ctx.get(("a", max(1, len(self._atoms))), "lex")

  def cancelled(self) -> tuple[fmpq_mpoly, fmpq_mpoly] | None:
    try:
      top, bottom = self._polynomials(self._whole)
    except OverflowError:
      return None
    return None if bottom.is_zero() else (top, bottom)

  def form(self, polynomial: fmpq_mpoly) -> Form:
    return _total(
      normal.term(
        [(atom, unit * int(n)) for (atom, unit), n in zip(self._atoms, powers, strict=False)],
        _fraction(scale),
      )
      for powers, scale in polynomial.terms()
    )

  def factored(self, polynomial: fmpq_mpoly) -> Form:
    scale, factors = polynomial.factor()
    powers = (normal.power(_grouped(self.form(factor)), int(count)) for factor, count in factors)
    return normal.scaled(functools.reduce(normal.multiply, powers, normal.ONE), _fraction(scale))

  def _generators(self, form: Form) -> Iterator[tuple[Atom, Rational]]:
    for monomial in form:
      for atom, exponent in monomial:
        if atom.node is None and exponent.denominator == 1:
          yield from self._generators(atom.operands[0])
        else:
          yield atom, Fraction(1, exponent.denominator)

  def _polynomials(self, form: Form) -> tuple[fmpq_mpoly, fmpq_mpoly]:
    top, bottom = self._ring.constant(0), self._ring.constant(1)
    for monomial, scale in form.items():
      parts = [
        self._ring.constant(fmpq(scale.numerator, scale.denominator)),
        self._ring.constant(1),
      ]
      for atom, exponent in monomial:
        if atom.node is None and exponent.denominator == 1:
          base = self._polynomials(atom.operands[0])
        else:
          index = self._atoms.index((atom, Fraction(1, exponent.denominator)))
          base = self._ring.gen(index), self._ring.constant(1)
        count = abs(exponent.numerator)
        if (
          count > _MAX_DEGREE
          or max(map(len, base)) ** min(count, 4) * max(map(len, parts)) > 10 * _MAX_TERMS
        ):
          raise OverflowError
        parts = [
          part * each**count
          for part, each in zip(parts, base[:: 1 if exponent > 0 else -1], strict=True)
        ]
      top, bottom = top * parts[1] + parts[0] * bottom, bottom * parts[1]
      if max(len(top), len(bottom)) > _MAX_TERMS or bottom.is_zero():
        raise OverflowError
      common = top.gcd(bottom)
      top, bottom = top / common, bottom / common
    return top, bottom


def _fraction(value: fmpq) -> Fraction:
  return Fraction(int(value.p), int(value.q))
