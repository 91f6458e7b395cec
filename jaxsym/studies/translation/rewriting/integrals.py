"""Lample and Charton's three ways to make integrals: forward, backward and by parts."""

import abc
import contextlib
import zlib
from collections.abc import Iterator
from fractions import Fraction
from typing import ClassVar

import numpy as np

from jaxsym.expr import normal
from jaxsym.expr.equivalence import trial_points
from jaxsym.expr.examples import Example, pattern
from jaxsym.expr.languages import REAL
from jaxsym.expr.normal import Form
from jaxsym.expr.routes import Labelled, Sampled, Slow
from jaxsym.expr.sampling import Sampler
from jaxsym.expr.tree import Expr, variable
from jaxsym.files.errors import UserError
from jaxsym.studies.translation.rewriting.checks import X, check_integral, passes

_FEWEST_REAL_POINTS = 6
_NOT_ELEMENTARY = ("erf", "gamma", "factorial")


class Calculus(Sampled):
  """Samples real functions of x."""

  sampler: Sampler = Sampler(largest=6, integers=(-5, 5))

  def check(self) -> None:
    if self.sampler.language != "real" or self.sampler.variables != (X,):
      raise UserError("Calculus is done on real functions of x alone.")

  @abc.abstractmethod
  def draw(self, random: np.random.Generator) -> list[Example]: ...

  def functions(self, random: np.random.Generator, sampler: Sampler) -> Iterator[Form]:
    """Yields those that depend on x, have only real constants, and keep half their operators."""
    for tree in sampler.sample(random, self.shard_size):
      with contextlib.suppress(ArithmeticError, UserError):
        form = normal.form_of(tree)
        if normal.variables_of(form) and survives(form, tree):
          yield form


class Bwd(Calculus):
  """Differentiates a random function. For half the functions, the derivative is then factored."""

  def draw(self, random: np.random.Generator) -> list[Example]:
    examples = []
    for function in map(without_constant, self.functions(random, self.sampler)):
      with contextlib.suppress(ArithmeticError, UserError):
        target, slope = normal.expression_of(function), normal.derivative(function, X)
        # By its pattern and not by chance, or one function might be on both sides of a split.
        if zlib.crc32(pattern(target, REAL).encode()) % 2:
          slope = factored(slope)
        if slope:
          examples.append(Example(normal.expression_of(slope), target))
    return _real_somewhere(examples)


class Fwd(Calculus, Slow):
  """Has SymPy integrate a random function, and keeps elementary answers that check."""

  sampler: Sampler = Sampler(largest=4, integers=(-5, 5))

  def draw(self, random: np.random.Generator) -> list[Example]:
    return [Example(normal.expression_of(each)) for each in self.functions(random, self.sampler)]

  def label(self, example: Example) -> Example | None:
    found = Labelled(function="integrate").label(example)
    if not (found and found.target) or any(n.name in _NOT_ELEMENTARY for n in found.target.nodes):
      return None
    target = normal.expression_of(without_constant(normal.form_of(found.target)))
    return Example(example.input, target) if passes(check_integral(example.input, target)) else None


class Ibp(Calculus):
  """Draws F and G. If the integral of F'G is known, that of FG' follows, and is then known too.

  Each shard starts knowing only the integrals of the derivatives that it meets.
  """

  shard_size: ClassVar[int] = 10_000

  sampler: Sampler = Sampler(largest=4, integers=(-5, 5))
  second: Sampler = Sampler(largest=2, integers=(-5, 5))

  def draw(self, random: np.random.Generator) -> list[Example]:
    known, examples = _Integrals(), []
    functions = zip(
      self.functions(random, self.sampler), self.functions(random, self.second), strict=False
    )
    for both in functions:
      with contextlib.suppress(ArithmeticError, UserError):
        slopes = [normal.derivative(each, X) for each in both]
        for slope, function in zip(slopes, both, strict=True):
          known.add(slope, function)
        halves = [normal.multiply(a, b) for a, b in zip(slopes, both[::-1], strict=True)]
        for half, other in halves, halves[::-1]:
          if other and (part := known.integral(half)) is not None and other not in known:
            rest = normal.add(normal.multiply(*both), normal.scaled(part, -1))
            rest = without_constant(normal.shortest(rest, normal.expanded(rest)))
            known.add(other, rest)
            examples.append(Example(*map(normal.expression_of, (other, rest))))
    return _real_somewhere(examples)


class _Integrals:
  """Known integrals, each standing for all its multiples."""

  def __init__(self) -> None:
    self._known: dict[frozenset[object], Form] = {}
    self.add(normal.ONE, normal.form_of(variable(X)))

  def __contains__(self, integrand: Form) -> bool:
    return self._unit(integrand)[0] in self._known

  def add(self, integrand: Form, integral: Form) -> None:
    if integrand:
      key, scale = self._unit(integrand)
      self._known.setdefault(key, normal.scaled(integral, 1 / scale))

  def integral(self, integrand: Form) -> Form | None:
    total: Form = {}
    whole = integrand and integrand in self
    for part in [integrand] if whole else [dict([t]) for t in normal.expanded(integrand).items()]:
      key, scale = self._unit(part)
      if key not in self._known:
        return None
      total = normal.add(total, normal.scaled(self._known[key], scale))
    return total

  def _unit(self, integrand: Form) -> tuple[frozenset[object], Fraction]:
    scale = Fraction(integrand[max(integrand)])
    return frozenset(normal.scaled(integrand, 1 / scale).items()), scale


def survives(form: Form, tree: Expr) -> bool:
  return 2 * normal.expression_of(form).operator_count >= tree.operator_count


def without_constant(form: Form) -> Form:
  return {m: scale for m, scale in form.items() if any(X in atom.variables for atom, _ in m)}


def factored(form: Form) -> Form:
  """Returns the shortest of a few ways to take out a sum's common factors."""
  options = [form, normal.expanded(form)]
  if len(form) > 1:
    common, rest = normal.common_factor(form)
    options.insert(0, normal.multiply(common, normal.shortest(rest, normal.expanded(rest))))
  return normal.shortest(*options)


def _real_somewhere(examples: list[Example]) -> list[Example]:
  """Keeps those that are defined at enough of the checker's points."""
  from jaxsym.expr.evaluation import evaluate  # Here, so that listing the routes is quick.

  points = {X: [float(point[X]) for point in trial_points([X], REAL)]}
  sides = [side for example in examples for side in example if side]
  values = evaluate(sides, points, dtype=np.float64).reshape(len(examples), 2, len(points[X]))
  counts = np.isfinite(values).all(axis=1).sum(axis=1)
  return [each for each, n in zip(examples, counts, strict=True) if n >= _FEWEST_REAL_POINTS]
