"""Z3's and SymPy's own simplifiers, on integer expressions."""

import contextlib
import functools
from collections.abc import Sequence
from typing import Any

from jaxsym.expr.equivalence import equivalent
from jaxsym.expr.languages import HALIDE
from jaxsym.expr.smt import Term, applied, literal
from jaxsym.expr.tree import Expr, Node, call, number, variable
from jaxsym.files.errors import UserError
from jaxsym.files.workers import timed_calls

_SECONDS = 1
_Z3_NAMES = {
  **{"div": "/", "mod": "%", "if": "select", "=": "==", "distinct": "!="},
  **{"and": "&&", "or": "||", "not": "!"},
}


def by_z3(tactic: str, expression: Expr) -> Expr:
  """Z3 has no min or max, so a choice between the two sides of a comparison is read back as one."""
  import z3

  names = HALIDE.variables(expression)

  def combine(node: Node, operands: list[Term]) -> Term:
    if node.arity:
      return applied(HALIDE.by_node[node], operands)
    return Term(f"v{names.index(node.name)}" if node.value is None else literal(node.value))

  def read(term: Any) -> Expr:
    if z3.is_int_value(term) or z3.is_true(term) or z3.is_false(term):
      return number(term.as_long() if z3.is_int_value(term) else z3.is_true(term))
    name, operands = term.decl().name(), [*map(read, term.children())]
    return (
      _tidy(_Z3_NAMES.get(name, name), operands) if operands else variable(names[int(name[1:])])
    )

  term = expression.fold(combine)
  claim = term.text if term.sort == "truth" else f"(wanted {term.text})"
  declared = {f"v{at}": z3.Int(f"v{at}") for at in range(len(names))}
  goal = z3.Goal()
  goal.add(
    z3.parse_smt2_string(
      f"(assert {claim})",
      decls=declared | {"wanted": z3.Function("wanted", z3.IntSort(), z3.BoolSort())},
    )
  )
  with contextlib.suppress(z3.Z3Exception, UserError):
    result = z3.TryFor(z3.Then("simplify", tactic), 1000 * _SECONDS)(goal).as_expr()
    return min(expression, read(result if term.sort == "truth" else result.arg(0)), key=len)
  return expression


def _tidy(name: str, operands: list[Expr]) -> Expr:
  """Undoes the forms that Z3 prefers to shorter ones."""
  if name == "select" and operands[0].root.name in ("<=", ">=", "<", ">"):
    branches = operands[1:]
    for kind in "min", "max":
      if equivalent(call(name, *operands), call(kind, *branches), HALIDE, seconds=_SECONDS):
        return call(kind, *branches)
  if name == "!" and operands[0].root.name in (flipped := {"<=": ">", ">=": "<", "==": "!="}):
    return call(flipped[operands[0].root.name], *operands[0].operands)
  if name == "+":
    return functools.reduce(_plus, sorted(operands, key=_is_negated))
  return (
    call(name, *operands)
    if name == "select" or len(operands) == 1
    else functools.reduce(functools.partial(call, name), operands)
  )


def _is_negated(term: Expr) -> bool:
  return term.nodes[:2] == (Node("*", 2), Node("-1"))


def _plus(total: Expr, term: Expr) -> Expr:
  return total - term.subtree(2) if _is_negated(term) else total + term


def by_sympy(expressions: Sequence[Expr]) -> list[Expr]:
  """An answer counts if it comes in time, and can be read back."""
  both = zip(expressions, timed_calls(_sympy_simplified, expressions, _SECONDS), strict=True)
  return [min(old, new or old, key=len) for old, (new, _) in both]


def _sympy_simplified(expression: Expr) -> Expr:
  import sympy

  from jaxsym.expr.symbolic import from_sympy, to_sympy

  new = from_sympy(sympy.simplify(to_sympy(expression, HALIDE)), HALIDE)
  return expression if equivalent(expression, new, HALIDE, seconds=0).outcome == "refuted" else new
