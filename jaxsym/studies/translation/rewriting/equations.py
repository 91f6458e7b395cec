"""Making differential equations from their solutions, by eliminating the free constants."""

import contextlib
import functools
import math
from fractions import Fraction
from typing import ClassVar

import numpy as np

from jaxsym.expr import normal
from jaxsym.expr.examples import Example
from jaxsym.expr.languages import REAL
from jaxsym.expr.normal import Form
from jaxsym.expr.sampling import Sampler
from jaxsym.expr.tree import Expr, Node, variable
from jaxsym.files.errors import UserError
from jaxsym.studies.translation.rewriting.checks import CONSTANTS, YS, X, residual
from jaxsym.studies.translation.rewriting.integrals import Calculus, survives

# Each operand, given the operands `a` and `b` and the result, which comes after them.
_INVERSES = {
  Node("+", 2): ("c - b", "c - a"),
  Node("-", 2): ("c + b", "a - c"),
  Node("*", 2): ("c/b", "c/a"),
  Node("/", 2): ("c*b", "a/c"),
  Node("^", 2): ("c^(1/b)", "log(c)/log(a)"),
  Node("-", 1): ("-b",),
  Node("sqrt", 1): ("b^2",),
  **{Node(name, 1): (f"{other}(b)",) for name, other in (("exp", "log"), ("log", "exp"))},
  **{
    Node(name, 1): (f"{other}(b)",)
    for each in ("sin", "cos", "tan", "sinh", "cosh", "tanh")
    for name, other in ((each, f"a{each}"), (f"a{each}", each))
  },
}
_POINTS, _FEWEST_POINTS, _REACH, _TOLERANCE = 64, 8, 4, 1e-6


class Ode1(Calculus):
  """The input is an expression in x, y and y' that the target, with its constant c1, makes zero."""

  order: ClassVar[int] = 1

  sampler: Sampler = Sampler(smallest=2, largest=6, integers=(-5, 5))

  def draw(self, random: np.random.Generator) -> list[Example]:
    found = []
    for tree in self.sampler.sample(random, self.shard_size):
      leaves = [at for at, node in enumerate(tree.nodes) if not node.arity]
      for at, name in zip(
        random.permutation(leaves).tolist(), CONSTANTS[: self.order], strict=False
      ):
        tree = tree.replace(at, variable(name))
      with contextlib.suppress(ArithmeticError, UserError):
        solution = tree.fold(lambda node, operands: _absorbed(normal.combine(node, operands)))
        complete = normal.variables_of(solution) == {X, *CONSTANTS[: self.order]}
        if complete and survives(solution, tree):
          equation = normal.expression_of(_equation(solution, self.order))
          found.append(
            (Example(equation, normal.expression_of(solution)), residual(equation, solution))
          )
    return _satisfied(found, random)


class Ode2(Ode1):
  """The same with y'' and a second constant, c2."""

  order: ClassVar[int] = 2

  sampler: Sampler = Sampler(smallest=3, largest=7, integers=(-5, 5))


def essential(form: Form, name: str) -> Form:
  """Drops the denominators, and the factors without this variable, from an expression that is 0."""
  while True:
    if len(form) == 1:
      kept = [
        atom for atom, exponent in next(iter(form)) if exponent > 0 and name in atom.variables
      ]
      simpler = normal.term([(atom, 1) for atom in kept], 1)
    else:
      rest = normal.common_factor(form)[1]
      simpler = normal.shortest(normal.expanded(rest), rest)
    if name not in normal.variables_of(simpler):
      raise ArithmeticError
    if simpler == form:
      break
    form = simpler
  scales = [Fraction(each) for each in form.values()]
  scale = Fraction(
    math.lcm(*(s.denominator for s in scales)), math.gcd(*(s.numerator for s in scales))
  )
  leading = max(
    monomial for monomial in form if any(name in atom.variables for atom, _ in monomial)
  )
  return normal.scaled(form, scale if form[leading] > 0 else -scale)


def _equation(solution: Form, order: int) -> Form:
  names = [normal.form_of(variable(name)) for name in YS]
  equation = normal.add(solution, normal.scaled(names[0], -1))
  for done, constant in enumerate(reversed(CONSTANTS[:order])):
    value = _solved(equation, constant)
    through = (
      normal.multiply(normal.derivative(value, YS[n]), names[n + 1]) for n in range(done + 1)
    )
    equation = essential(
      functools.reduce(normal.add, through, normal.derivative(value, X)), YS[done + 1]
    )
  return equation


def _solved(equation: Form, name: str) -> Form:
  """Solves `equation = 0` for a variable that occurs once, or else linearly."""
  tree, result, wanted = normal.expression_of(equation), normal.Form(), Node(name)
  if tree.nodes.count(wanted) != 1:
    equation = normal.expanded(equation)
    slope = normal.derivative(equation, name)
    if name in normal.variables_of(slope):
      raise ArithmeticError
    rest = {m: scale for m, scale in equation.items() if all(name not in a.variables for a, _ in m)}
    return normal.multiply(rest, normal.power(slope, -1))
  while tree.root is not wanted:
    if tree.root not in _INVERSES:
      raise ArithmeticError
    operands = tree.operands
    side = next(at for at, each in enumerate(operands) if wanted in each.nodes)
    given = [*map(normal.form_of, operands), result]
    result, tree = REAL.expand(_INVERSES[tree.root][side], given, normal.combine), operands[side]
  return result


def _absorbed(form: Form) -> Form:
  """Lets a free constant take in the numbers that add to it, multiply it or are made of it."""
  result: Form = {}
  for monomial, scale in form.items():
    varying = [(atom, exponent) for atom, exponent in monomial if X in atom.variables]
    free = sorted(
      {name for atom, _ in monomial if X not in atom.variables for name in atom.variables}
    )
    if free:
      part = normal.term([*varying, (normal.Atom(Node(free[0])), 1)], 1)
    result = normal.add(result, part if free else {monomial: scale})
  if any(
    m and all(atom.variables - {X} == atom.variables != set() for atom, _ in m) for m in result
  ):
    return {m: scale for m, scale in result.items() if any(atom.variables for atom, _ in m)}
  return result


def _satisfied(found: list[tuple[Example, Expr]], random: np.random.Generator) -> list[Example]:
  """Undoing a function that is not one to one can give an equation that holds only in places."""
  from jaxsym.expr.evaluation import evaluate  # Here, so that listing the routes is quick.

  points = {name: random.uniform(-_REACH, _REACH, _POINTS) for name in (X, *CONSTANTS)}
  for values in points.values():
    values[::2] = abs(values[::2]) * random.random(_POINTS // 2)
  trees = [left + 0 * example.target for example, left in found if example.target]
  errors = abs(evaluate(trees, points, dtype=np.float64))
  good, bad = (errors < _TOLERANCE).sum(axis=1), (errors > math.sqrt(_TOLERANCE)).sum(axis=1)
  return [
    each
    for (each, _), *n in zip(found, good, bad, strict=True)
    if n[0] >= _FEWEST_POINTS and not n[1]
  ]
