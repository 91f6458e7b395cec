"""Real expressions as quotients of polynomials in kernels: variables, and what algebra cannot open.

The form is sound but not complete. Expressions with one form are equal wherever both are defined;
equal ones may have different forms.
"""

import math
import time
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

from flint import fmpq, fmpq_mpoly, fmpq_mpoly_ctx, fmpz

from jaxsym.expr.exact import Inconclusive
from jaxsym.expr.reals import MAX_BITS

# Past these, a step is given up rather than begun.
_MAX_CELLS = 200_000_000
_MAX_TERM_PRODUCTS = 2_000_000
_MAX_DEGREE = 2000
_MAX_TERMS_FACTORED = 100
_MAX_MULTIPLE = 32
_SHARES_OF_PI: dict[tuple[str, Any], fmpq] = {
  ("asin", fmpq(1)): fmpq(1, 2),
  ("asin", fmpq(1, 2)): fmpq(1, 6),
  ("atan", fmpq(1)): fmpq(1, 4),
}
# By the share of pi.
_COSINES_SQUARED = {fmpq(1, n): fmpq(k, 4) for n, k in ((1, 4), (2, 0), (3, 1), (4, 2), (6, 3))}


class Quotient(NamedTuple):
  top: fmpq_mpoly
  bottom: fmpq_mpoly

  @property
  def constant(self) -> fmpq | None:
    if self.top.is_constant() and self.bottom.is_one():
      return self.top.leading_coefficient()
    return None

  @property
  def key(self) -> str:
    return f"{self.top}|{self.bottom}"


class Kernel(NamedTuple):
  """`kind` is `variable`, `root`, `exp`, `log` (of a magnitude), `sin`, `cos` or an operator."""

  kind: Hashable
  operands: tuple[Quotient, ...]
  value: fmpq_mpoly


class Field:
  """Arithmetic on quotients. Its methods assume that their operands are in their domains.

  Attributes:
    kernels: By the index of their generator. Later ones have lower indices, and so lead in the
      term order, which lets the square of each be replaced by earlier ones.
  """

  def __init__(self, capacity: int, deadline: float) -> None:
    self._ring, self._deadline = fmpq_mpoly_ctx.get(("k", capacity), "lex"), deadline
    self.kernels: dict[int, Kernel] = {}
    self._known: dict[Hashable, Quotient] = {}
    self._relations: list[fmpq_mpoly] = []
    self.zero, self.one = self.number(0), self.number(1)

  def number(self, value: Any) -> Quotient:
    exact = fmpq(value.numerator, value.denominator)
    return Quotient(self._ring.constant(exact), self._ring.constant(1))

  def whole(self, polynomial: fmpq_mpoly) -> Quotient:
    return Quotient(polynomial, self.one.top)

  def kernel(
    self, kind: Hashable, *operands: Quotient, square: fmpq_mpoly | None = None
  ) -> Quotient:
    key = (kind, *(each.key for each in operands))
    if key not in self._known:
      if (index := self._ring.nvars() - 1 - len(self.kernels)) < 0:
        raise Inconclusive
      value = self._ring.gen(index)
      self.kernels[index], self._known[key] = Kernel(kind, operands, value), self.whole(value)
      if square is not None:
        self._relations.insert(0, value * value - square)
    return self._known[key]

  def add(self, a: Quotient, b: Quotient) -> Quotient:
    if a.bottom == b.bottom:
      return self._lowest(a.top + b.top, a.bottom)
    top = self._times(a.top, b.bottom) + self._times(b.top, a.bottom)
    return self._lowest(top, self._times(a.bottom, b.bottom))

  def negate(self, a: Quotient) -> Quotient:
    return Quotient(-a.top, a.bottom)

  def subtract(self, a: Quotient, b: Quotient) -> Quotient:
    return self.add(a, self.negate(b))

  def multiply(self, a: Quotient, b: Quotient) -> Quotient:
    return self._lowest(self._times(a.top, b.top), self._times(a.bottom, b.bottom))

  def divide(self, a: Quotient, b: Quotient) -> Quotient:
    return self.multiply(a, Quotient(b.bottom, b.top))

  def power(self, base: Quotient, exponent: int) -> Quotient:
    if abs(exponent) > _MAX_DEGREE:
      raise Inconclusive
    result = self.one
    for bit in f"{abs(exponent):b}":
      result = self.multiply(result, result)
      result = self.multiply(result, base) if bit == "1" else result
    return result if exponent >= 0 else self.divide(self.one, result)

  def sqrt(self, a: Quotient) -> Quotient:
    return self.divide(*(self._root(self._times(part, a.bottom)) for part in a))

  def exp(self, a: Quotient) -> Quotient:
    result = self.one
    for multiple, unit in self._multiples(a):
      inner = self._kernel_of(unit.top) if unit.bottom.is_one() else None
      if inner and inner.kind == "log":
        factor = self.sqrt(self.power(inner.operands[0], 2))
      else:
        factor = self.kernel("exp", unit)
      result = self.multiply(result, self.power(factor, multiple))
    return result

  def log(self, a: Quotient) -> Quotient:
    return self.subtract(self._log_magnitude(a.top), self._log_magnitude(a.bottom))

  def cos_and_sin(self, a: Quotient) -> tuple[Quotient, Quotient]:
    cos, sin = self.one, self.zero
    for multiple, unit in self._multiples(a):
      inner = self._kernel_of(unit.top) if unit.bottom.is_one() else None
      if (share := self.divide(unit, self.kernel("pi")).constant) in _COSINES_SQUARED:
        squared = self.number(_COSINES_SQUARED[share])
        c, s = self.sqrt(squared), self.sqrt(self.subtract(self.one, squared))
        c = self.negate(c) if share == 1 else c
      elif inner and inner.kind == "asin":
        s = inner.operands[0]
        c = self.sqrt(self.subtract(self.one, self.power(s, 2)))
      elif inner and inner.kind == "atan":
        c = self.divide(self.one, self.sqrt(self.add(self.one, self.power(inner.operands[0], 2))))
        s = self.multiply(c, inner.operands[0])
      else:
        s = self.kernel("sin", unit)
        c = self.kernel("cos", unit, square=1 - s.top * s.top)
      s = s if multiple > 0 else self.negate(s)
      for _ in range(abs(multiple)):
        cos, sin = (
          self.subtract(self.multiply(cos, c), self.multiply(sin, s)),
          self.add(self.multiply(sin, c), self.multiply(cos, s)),
        )
    return cos, sin

  def odd(self, kind: str) -> Callable[[Quotient], Quotient]:
    def apply(a: Quotient) -> Quotient:
      if a.top.leading_coefficient() < 0:
        return self.negate(self.kernel(kind, self.negate(a)))
      if share := _SHARES_OF_PI.get((kind, a.constant)):
        return self.multiply(self.number(share), self.kernel("pi"))
      return self.zero if a.top.is_zero() else self.kernel(kind, a)

    return apply

  def gamma(self, a: Quotient) -> Quotient:
    """Shifts up to one argument in each class. A shift down might meet a pole."""
    offset = a.top[(0,) * self._ring.nvars()] if a.bottom.is_one() else fmpq(0)
    if a.constant is not None and offset.q == 1 and 0 < offset <= _MAX_DEGREE:
      return self.number(math.factorial(int(offset.p) - 1))
    result = self.one
    for _ in range(_MAX_MULTIPLE // 4 - int(offset.floor()) if abs(offset) < _MAX_MULTIPLE else 0):
      result, a = self.divide(result, a), self.add(a, self.one)
    return self.multiply(result, self.kernel("gamma", a))

  def _multiples(self, a: Quotient) -> list[tuple[int, Quotient]]:
    """Splits into a sum of small whole multiples of units, where the bottom is one term."""
    if len(a.top) > _MAX_MULTIPLE:
      return [(1, a)]
    terms = [self._ring.term(c, exponents) for exponents, c in a.top.terms()]
    found = []
    for term in terms if len(a.bottom) == 1 else [a.top]:
      scale = term.leading_coefficient().p
      multiple = int(scale) if abs(scale) <= _MAX_MULTIPLE else 1 if scale > 0 else -1
      found.append((multiple, self._lowest(term / multiple, a.bottom)))
    return found

  def _root(self, polynomial: fmpq_mpoly) -> Quotient:
    if polynomial.is_zero():
      return self.zero
    scale, factors = self._factors(polynomial)
    result, inside = self.one, self.one.top * (1 if scale > 0 else -1)
    for factor, count in factors:
      kernel = self._kernel_of(factor)
      if factor.is_constant() or (kernel and kernel.kind in ("root", "exp")):
        size = self.whole(factor)
      elif abs(count) > 1:
        square = self._times(factor, factor)
        size = self.kernel("root", self.whole(square), square=square)
      else:
        size = self.one
      result = self.multiply(result, self.power(size, count // 2))
      if count % 2 and factor.is_constant():
        result = self.multiply(result, self.kernel("root", size, square=factor))
      elif count % 2:
        inside = self._times(inside, factor)
    if inside.is_one():
      return result
    # Where a squared factor is zero, what is left may be negative and have no root.
    if any(count % 2 == 0 and not self._never_zero(factor) for factor, count in factors):
      return self.kernel("root", self.whole(polynomial), square=polynomial)
    return self.multiply(result, self.kernel("root", self.whole(inside), square=inside))

  def _never_zero(self, factor: fmpq_mpoly) -> bool:
    kernel = self._kernel_of(factor)
    return factor.is_constant() or bool(kernel and kernel.kind == "exp")

  def _log_magnitude(self, polynomial: fmpq_mpoly) -> Quotient:
    if polynomial.is_zero():
      raise Inconclusive
    result = self.zero
    for factor, count in self._factors(polynomial)[1]:
      kernel = self._kernel_of(factor)
      if kernel and kernel.kind == "exp":
        term = kernel.operands[0]
      elif kernel and kernel.kind == "root":
        term = self.divide(self.log(kernel.operands[0]), self.number(2))
      else:
        term = self.kernel("log", self.whole(factor))
      result = self.add(result, self.multiply(self.number(count), term))
    return result

  def _factors(self, polynomial: fmpq_mpoly) -> tuple[fmpq, list[tuple[fmpq_mpoly, int]]]:
    """Returns a number of the right sign, and the factors of the magnitude, with primes."""
    if len(polynomial) > _MAX_TERMS_FACTORED or polynomial.total_degree() > _MAX_TERMS_FACTORED:
      raise Inconclusive
    scale, factors = polynomial.factor()
    for part, sign in (abs(scale.p), 1), (scale.q, -1):
      primes = part.factor() if part.bit_length() < 100 else [(part, 1)]
      factors += [(self._ring.constant(fmpz(prime)), sign * count) for prime, count in primes]
    return scale, [(factor, int(count)) for factor, count in factors]

  def _kernel_of(self, polynomial: fmpq_mpoly) -> Kernel | None:
    if len(polynomial) != 1 or polynomial.total_degree() != 1:
      return None
    kernel = self.kernels[polynomial.degrees().index(1)]
    return kernel if kernel.value == polynomial else None

  def _times(self, a: fmpq_mpoly, b: fmpq_mpoly) -> fmpq_mpoly:
    if a.is_one() or b.is_one():
      return b if a.is_one() else a
    products = len(a) * len(b)
    if (
      products > min(_MAX_TERM_PRODUCTS, _MAX_CELLS // self._ring.nvars())
      or a.total_degree() + b.total_degree() > _MAX_DEGREE
      or sum(each.leading_coefficient().height_bits() for each in (a, b)) > MAX_BITS
    ):
      raise Inconclusive
    return a * b

  def _lowest(self, top: fmpq_mpoly, bottom: fmpq_mpoly) -> Quotient:
    for relation in self._relations:
      if time.monotonic() > self._deadline:
        break
      top, bottom = top % relation, bottom % relation
    if bottom.is_zero() or time.monotonic() > self._deadline:
      raise Inconclusive
    if bottom.is_one():
      return Quotient(top, bottom)
    common = top.gcd(bottom)
    common *= bottom.leading_coefficient() / common.leading_coefficient()
    return Quotient(top / common, bottom / common)
