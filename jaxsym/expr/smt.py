"""Questions for Z3, written as SMT-LIB text."""

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from jaxsym.expr import solver
from jaxsym.expr.language import Language, Operator, Sort
from jaxsym.expr.tree import MAX_DIGITS, Expr, Node


class Term(NamedTuple):
  text: str
  sort: Sort = "number"

  def taken_as(self, sort: Sort) -> str:
    if sort == self.sort:
      return self.text
    return f"(distinct {self.text} 0)" if sort == "truth" else f"(ite {self.text} 1 0)"


def literal(value: int | Fraction) -> str:
  size = f"(/ {abs(value.numerator)} {value.denominator})" if value.denominator > 1 else abs(value)
  return f"(- {size})" if value < 0 else str(size)


def applied(operator: Operator, operands: Sequence[Term]) -> Term:
  assert operator.smt
  texts = (each.taken_as(sort) for each, sort in zip(operands, operator.sorts, strict=True))
  return Term(operator.smt.format(*texts), operator.gives)


class Script:
  """Declarations and facts. Its names are its own, so no user's text reaches the solver."""

  def __init__(self, number_sort: str) -> None:
    self.lines: list[str] = []
    self._sorts = {"number": number_sort, "truth": "Bool"}
    self._names: dict[Term, Term] = {}

  def declare(self, name: str) -> Term:
    self.lines.append(f"(declare-const {name} {self._sorts['number']})")
    return Term(name)

  def name(self, term: Term) -> Term:
    """Returns a short name, so that text grows with the expression and equal terms are one."""
    if term not in self._names:
      self._names[term] = Term(f"t{len(self._names)}", term.sort)
      self.lines.append(
        f"(define-const {self._names[term].text} {self._sorts[term.sort]} {term.text})"
      )
    return self._names[term]

  def assume(self, fact: str) -> None:
    self.lines.append(f"(assert {fact})")

  def prove(self, claim: str, seconds: float) -> bool | dict[str, Fraction]:
    """Returns True if the claim follows, the rational values of a model against it, or False."""
    if seconds <= 0:
      return False
    script = "\n".join([*self.lines, f"(assert (not {claim}))"])
    outcome = solver.check(script, self._sorts["number"] == "Int", seconds)
    if isinstance(outcome, bool):
      return outcome
    return {name: Fraction(text) for name, text in outcome.items() if len(text) < MAX_DIGITS}


def prove_integers(
  first: Expr, second: Expr, assumption: Expr, language: Language, seconds: float
) -> bool | dict[str, Fraction]:
  """Returns True if they are equal under the assumption, a point where they differ, or False."""
  script = Script("Int")
  names = language.variables(first, second, assumption)
  variables = {name: script.declare(f"v{number}") for number, name in enumerate(names)}

  def combine(node: Node, operands: list[Term]) -> Term:
    if node.value is not None:
      return Term(literal(node.value))
    if language.is_variable(node):
      return variables[node.name]
    operator = language.operator(node)
    if operator.smt:
      return script.name(applied(operator, operands))
    if operator.definition:
      return language.expand(operator.definition, operands, combine)
    raise NotImplementedError

  try:
    sides = [side.fold(combine).taken_as("number") for side in (first, second)]
    script.assume(assumption.fold(combine).taken_as("truth"))
  except NotImplementedError:
    return False
  outcome = script.prove(f"(= {sides[0]} {sides[1]})", seconds)
  if isinstance(outcome, bool):
    return outcome
  return {name: outcome.get(term.text, Fraction(0)) for name, term in variables.items()}
