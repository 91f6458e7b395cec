"""The tasks of integrating a function, and of solving a differential equation."""

import abc
import contextlib
from collections.abc import Sequence
from typing import ClassVar

from jaxsym.expr import normal
from jaxsym.expr.equivalence import Verdict
from jaxsym.expr.examples import Example
from jaxsym.expr.generation import SPLITS, Recipe
from jaxsym.expr.languages import REAL
from jaxsym.expr.normal import Form
from jaxsym.expr.tree import Expr, Node, variable
from jaxsym.files.errors import UserError
from jaxsym.files.text import Line
from jaxsym.studies.translation.rewriting import checks
from jaxsym.studies.translation.rewriting.checks import CONSTANTS, YS, X
from jaxsym.studies.translation.rewriting.equations import Ode1, essential
from jaxsym.studies.translation.rewriting.integrals import Bwd, Calculus, Ibp, factored
from jaxsym.studies.translation.rewriting.task import Expressions, stored
from jaxsym.studies.translation.task import Corpus
from jaxsym.training.config import Count, Fraction, Natural

# What Lample and Charton's files call the unknown function and the free constants.
_THEIR_NAMES = {name.upper(): name for name in YS} | dict(zip(("a8", "a9"), CONSTANTS, strict=True))
_INTEGRATE = (Node("-", 2), Node("Y'"))


class Checked(Expressions):
  """Its pairs are generated. No held-out input has the pattern of a training input.

  Attributes:
    count: How many pairs to generate.
    held_out: About what share of them is for validation, and again for testing.
  """

  has_check: ClassVar[bool] = True
  checked: ClassVar[bool] = True

  route: Calculus = Bwd()
  count: Count = 100_000
  held_out: Fraction = 0.01

  def load(self) -> Corpus:
    made = self._made(self.route, self.count)
    train, validation, test = (self.pairs(made[role], role) for role in SPLITS)
    return Corpus(train, validation, {type(self.route).__name__.lower(): test} if test else {})

  def _made(self, route: Calculus, count: int) -> dict[str, list[Example]]:
    return stored(Recipe(route=route, count=count, validation=self.held_out, test=self.held_out))

  def adopted(self, example: Example) -> Example:
    renamed = {theirs: variable(ours) for theirs, ours in _THEIR_NAMES.items()}
    return Example(*(each and _tidied(each.substitute(renamed)) for each in example))  # type: ignore[arg-type]

  def is_valid(self, given: Expr, answer: Expr) -> bool:
    return checks.passes(self.verdict(given, answer))

  @abc.abstractmethod
  def verdict(self, given: Expr, answer: Expr, seconds: float = 0) -> Verdict: ...

  @abc.abstractmethod
  def phrasings(self, given: Form) -> list[Form]:
    """Returns ways to put one problem, in the forms that training has."""


class Integration(Checked):
  """Finding an antiderivative.

  Attributes:
    by_parts: How many more pairs to make by parts, for training alone. They are nearer to what
      people ask. A pattern falls in the same split by any route, so they leak nothing.
  """

  by_parts: Natural = 0

  def load(self) -> Corpus:
    corpus = super().load()
    more = self._made(Ibp(), self.by_parts)["train"] if self.by_parts else []
    return corpus._replace(train=corpus.train + self.pairs(more, "train"))

  def adopted(self, example: Example) -> Example:
    return super().adopted(example._replace(input=_integrand(example.input)))

  def problem(self, line: Line) -> Expr:
    integrand = _integrand(super().problem(line))
    if len(names := REAL.variables(integrand)) > 1:
      hint = ". Write e^x as exp(x)" if "e" in names else ""
      raise line.error(f"an integrand may have one variable, not {', '.join(names[:5])}{hint}")
    return integrand

  def renaming(self, names: Sequence[str], known: Sequence[str]) -> dict[str, str]:
    return {names[0]: X} if len(names) == 1 else {}

  def verdict(self, given: Expr, answer: Expr, seconds: float = 0) -> Verdict:
    return checks.check_integral(given, answer, seconds)

  def phrasings(self, given: Form) -> list[Form]:
    return [given, factored(given), normal.expanded(given)]


class Equations(Checked):
  route: Ode1 = Ode1()

  def problem(self, line: Line) -> Expr:
    """Takes an expression that is zero, or two sides of an `=`."""
    left, equals, right = line.text.replace("==", "= ").partition("=")
    equation = super().problem(line._replace(text=left))
    if equals:
      equation -= super().problem(line._replace(text=" " * (len(left) + 1) + right))
    equation = equation.substitute({name.upper(): variable(name) for name in YS})
    if other := [name for name in REAL.variables(equation) if name not in (X, *YS)]:
      raise line.error(f"an equation is in x, y, y' and y'', not {other[0]}")
    if (order := checks.order_of(equation)) != self.route.order:
      raise line.error(f"this model solves equations of order {self.route.order}, not {order}")
    return equation

  def renaming(self, names: Sequence[str], known: Sequence[str]) -> dict[str, str]:
    return {}

  def verdict(self, given: Expr, answer: Expr, seconds: float = 0) -> Verdict:
    return checks.check_solution(given, answer, seconds)

  def phrasings(self, given: Form) -> list[Form]:
    with contextlib.suppress(ArithmeticError):
      return [essential(given, YS[self.route.order]), given]
    return [given]


def _integrand(given: Expr) -> Expr:
  """The authors pose an integral as the equation Y' - f = 0."""
  return given.subtree(2) if given.nodes[:2] == _INTEGRATE else given


def _tidied(expression: Expr) -> Expr:
  try:
    return normal.expression_of(normal.form_of(expression))
  except ArithmeticError, UserError:
    return expression
