"""Proofs about reals. Exact algebra compares values, and Z3 settles signs and domains."""

import contextlib
import time
from collections.abc import Hashable
from fractions import Fraction

from flint import fmpq_mpoly

from jaxsym.expr import smt
from jaxsym.expr.exact import Inconclusive
from jaxsym.expr.kernels import Field, Kernel, Quotient
from jaxsym.expr.language import Language, Operator
from jaxsym.expr.smt import Script, Term
from jaxsym.expr.tree import Expr, Node

_MAX_TERMS_SOLVED = 500
# What Z3 is told of a kernel `k` of an operand `a`. Each holds wherever the kernel is defined.
_FACTS: dict[Hashable, str] = {
  Node("^", 2): "(and (=> (> {a} 0) (> {k} 0)) (=> (< {a} 0) (distinct {k} 0)))",
  "pi": "(< 3.14159 {k} 3.1416)",
  "root": "(and (>= {k} 0) (= (* {k} {k}) {a}))",
  "exp": "(and (> {k} 0) (>= {k} (+ 1 {a})) (= (< {k} 1) (< {a} 0)) (= (> {k} 1) (> {a} 0)))",
  "log": "(and (= (> {k} 0) (> (* {a} {a}) 1)) (= (< {k} 0) (< (* {a} {a}) 1)))",
  "sin": "(<= (- 1) {k} 1)",
  "asin": "(and (< (- 1.571) {k} 1.571) (= (> {k} 0) (> {a} 0)) (= (< {k} 0) (< {a} 0)))",
  "atan": "(and (< (- 1.571) {k} 1.571) (= (> {k} 0) (> {a} 0)) (= (< {k} 0) (< {a} 0)))",
  "gamma": "(distinct {k} 0)",
}


def prove_reals(
  first: Expr, second: Expr, assumption: Expr, language: Language, seconds: float, shared: bool
) -> bool | dict[str, Fraction]:
  """Returns True if `second` equals `first` wherever that is defined and the assumption holds.

  Otherwise returns False, or a point that is worth trying as a counterexample. With `shared`, only
  points where both are defined count.
  """
  deadline = time.monotonic() + seconds
  # Opening a general power takes a proof that its base is positive, which is seldom needed.
  for opens_powers in False, True:
    prover = _Prover(language, (first, second, assumption), deadline, opens_powers)
    with contextlib.suppress(Inconclusive):
      prover.assume(prover.form(assumption, granted=True))
      difference = prover.field.subtract(prover.form(first, True), prover.form(second, shared))
      if difference.top.is_zero() or prover.holds(f"(= {prover.term(difference).text} 0)"):
        return True
    if not prover.has_powers:
      break
  return prover.suspect


class _Prover:
  """Gathers facts, which all hold at each point where everything read so far is defined."""

  def __init__(
    self, language: Language, expressions: tuple[Expr, ...], deadline: float, opens_powers: bool
  ) -> None:
    self._language, self._deadline = language, deadline
    self._opens_powers, self.has_powers = opens_powers, False
    self._names = language.variables(*expressions)
    functions = sum(
      node.name not in "+-*/" for each in expressions for node in each.nodes if node.arity
    )
    self.field = field = Field(len(self._names) + 4 * functions + 32, self._deadline)
    self.suspect: bool | dict[str, Fraction] = False
    self._script = Script("Real")
    self._declared: set[int] = set()
    self._unstated: list[Quotient] = []
    self._defined: set[object] = set()
    self._variables = {name: field.kernel(("variable", name)) for name in self._names}
    self._algebra = {
      **{Node("+", 2): field.add, Node("-", 2): field.subtract, Node("-", 1): field.negate},
      **{Node("*", 2): field.multiply, Node("/", 2): field.divide, Node("^", 2): self._power},
      **{Node(name, 1): getattr(field, name) for name in ("sqrt", "exp", "log", "gamma")},
      **{Node(name, 1): field.odd(name) for name in ("asin", "atan", "erf")},
      Node("cos", 1): lambda a: field.cos_and_sin(a)[0],
      Node("sin", 1): lambda a: field.cos_and_sin(a)[1],
      Node("pi"): lambda: field.kernel("pi"),
    }

  def form(self, expression: Expr, granted: bool) -> Quotient:
    """Takes it as `granted` that the expression is defined, or else proves so."""

    def combine(node: Node, operands: list[Quotient]) -> Quotient:
      if self._language.is_variable(node):
        return self._variables[node.name]
      operator = self._language.by_node.get(node)
      if operator and operator.definition and not self._is_primitive(node):
        if operator.domain:
          self._enter(operator, operands, granted)
        return self._language.expand(operator.definition, operands, combine)
      if node.arity and (operator is None or operator.domain):
        self._enter(operator or node, operands, granted)
      return self._apply(node, operands)

    return expression.fold(combine)

  def assume(self, condition: Quotient) -> None:
    self._unstated.append(condition)

  def holds(self, claim: str) -> bool:
    while self._unstated:
      self._script.assume(self.term(self._unstated.pop()).taken_as("truth"))
    outcome = self._script.prove(claim, self._deadline - time.monotonic())
    if isinstance(outcome, dict):
      indices = {kernel.kind: index for index, kernel in self.field.kernels.items()}
      self.suspect = {
        name: outcome.get(f"k{indices['variable', name]}", Fraction(0)) for name in self._names
      }
    return outcome is True

  def term(self, quotient: Quotient) -> Term:
    top, bottom = (self._polynomial(part) for part in quotient)
    return self._script.name(Term(top if quotient.bottom.is_one() else f"(/ {top} {bottom})"))

  def _is_primitive(self, node: Node) -> bool:
    return node in self._algebra and not self._language.by_node[node].definition

  def _enter(self, operator: Operator | Node, operands: list[Quotient], granted: bool) -> None:
    """Records that an operator is defined at these operands. An unknown one has no domain."""
    key = (operator.name, *(each.key for each in operands[operator.name == "/" :]))
    if key in self._defined or self._is_polynomial(operator, operands):
      return
    if isinstance(operator, Operator):
      assert operator.domain
      inside = self._language.expand(operator.domain, operands, self._apply)
      if inside.constant == 0:
        raise Inconclusive
      if inside.constant is None:
        if not (granted or self.holds(self.term(inside).taken_as("truth"))):
          raise Inconclusive
        self.assume(inside)
    elif not granted:
      raise Inconclusive
    self._defined.add(key)

  def _is_polynomial(self, operator: Operator | Node, operands: list[Quotient]) -> bool:
    exponent = operands[1].constant if operator.name == "^" else None
    return exponent is not None and exponent.q == 1 and exponent >= 0

  def _apply(self, node: Node, operands: list[Quotient]) -> Quotient:
    if node.value is not None:
      return self.field.number(node.value)
    operator = self._language.by_node.get(node)
    if operator and self._is_primitive(node):
      return self._algebra[node](*operands)
    if operator and operator.definition:
      return self._language.expand(operator.definition, operands, self._apply)
    constants = [each.constant for each in operands]
    if operator and operator.smt and operator.ball and not any(c is None for c in constants):
      both = zip(constants, operator.sorts, strict=True)
      return self.field.number(operator.ball(*(c != 0 if s == "truth" else c for c, s in both)))
    return self.field.kernel(node, *operands)

  def _power(self, base: Quotient, exponent: Quotient) -> Quotient:
    field, constant = self.field, exponent.constant
    if constant is not None and constant.q <= 2:
      return field.power(base if constant.q == 1 else field.sqrt(base), int(constant.p))
    if constant is not None and constant < 0:
      return field.divide(field.one, self._power(base, field.negate(exponent)))
    suspect, self.has_powers = self.suspect, True
    positive = self._opens_powers and self.holds(f"(> {self.term(base).text} 0)")
    self.suspect = suspect
    if positive:
      return field.exp(field.multiply(exponent, field.log(base)))
    return field.kernel(Node("^", 2), base, exponent)

  def _polynomial(self, polynomial: fmpq_mpoly) -> str:
    if len(polynomial) > _MAX_TERMS_SOLVED or time.monotonic() > self._deadline:
      raise Inconclusive
    terms = []
    for exponents, coefficient in polynomial.terms():
      factors = [self._kernel(index) for index, n in enumerate(exponents) for _ in range(n)]
      scale = smt.literal(Fraction(int(coefficient.p), int(coefficient.q)))
      terms.append(f"(* {scale} {' '.join(factors)})" if factors else scale)
    return f"(+ 0.0 {' '.join(terms)})"

  def _kernel(self, index: int) -> str:
    """Declares kernels oldest first, so that each one's operands are known, with no recursion."""
    for earlier, kernel in self.field.kernels.items() if index not in self._declared else ():
      if earlier >= index and earlier not in self._declared:
        self._declared.add(earlier)
        self._describe(self._script.declare(f"k{earlier}").text, kernel)
    return f"k{index}"

  def _describe(self, name: str, kernel: Kernel) -> None:
    operands = [self.term(each) for each in kernel.operands]
    operator = self._language.by_node.get(kernel.kind)  # type: ignore[call-overload]
    if operator and operator.smt:
      self._script.assume(f"(= {name} {smt.applied(operator, operands).taken_as('number')})")
    elif kernel.kind == "cos":
      sine = self.term(self.field.kernel("sin", *kernel.operands)).text
      self._script.assume(f"(= (+ (* {name} {name}) (* {sine} {sine})) 1)")
    elif fact := _FACTS.get(kernel.kind):
      self._script.assume(fact.format(k=name, a=operands[0].text if operands else ""))
