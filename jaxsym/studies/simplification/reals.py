"""Simplifying one real expression, so that it keeps its value wherever it was defined."""

import contextlib
import functools
from collections.abc import Iterable, Iterator
from fractions import Fraction

from jaxsym.expr import normal
from jaxsym.expr.equivalence import trial_points
from jaxsym.expr.exact import value_at
from jaxsym.expr.languages import REAL
from jaxsym.expr.rules import Rules
from jaxsym.expr.tree import Expr, number
from jaxsym.files.errors import UserError
from jaxsym.studies.simplification import real_forms
from jaxsym.studies.simplification.descent import Descent, Step
from jaxsym.studies.simplification.rule_texts import rules_from

_RULES = {
  "units": """
    ?a [+|-|*|/|^] [0|0|1|1|1] -> ?a
    [0|1] [+|*] ?a -> ?a
    ?a - ?a -> 0
    [?a*0|0*?a] -> 0
    ?a/?a -> 1
  """,
  "signs": """
    -(-?a) -> ?a
    ?a [+|-] -?b -> ?a [-|+] ?b
    -?a + ?b -> ?b - ?a
    -(?a - ?b) -> ?b - ?a
    -?a [*|/] (?b - ?e) -> ?a [*|/] (?e - ?b)
    0 - ?a -> -?a
    -1*?a -> -?a
  """,
  "factor": """
    ?a*?e [+|-] ?b*?e -> (?a [+|-] ?b)*?e
    ?e*?a [+|-] ?e*?b -> ?e*(?a [+|-] ?b)
    ?a/?e [+|-] ?b/?e -> (?a [+|-] ?b)/?e
  """,
  "join powers": """
    ?a^?m [*|/] ?a^?n -> ?a^(?m [+|-] ?n) if ?a > 0
    ?a^{2|3|4} [*|/] ?b^{2|3|4} -> (?a [*|/] ?b)^{2|3|4}
    sqrt(?a) [*|/] sqrt(?b) -> sqrt(?a [*|/] ?b)
    (?a^?m)^?n -> ?a^(?m*?n) if ?a > 0
    exp(?a)^?n -> exp(?a*?n)
  """,
  "magnitude": """
    sqrt(?a^2) -> abs(?a)
    abs(?a)^2 -> ?a^2
    sqrt(?a^4) -> ?a^2
    abs(?a) [*|/] abs(?b) -> abs(?a [*|/] ?b)
    [sign(?a)*abs(?a)|abs(?a)*sign(?a)] -> ?a
    abs(?a) -> [?a|-?a] if ?a [>=|<=] 0
    sign(?a) -> [1|-1] if ?a [>|<] 0
    [min|max](?a, ?b) -> {?a|?b} if {?a|?b} [<=|>=] {?b|?a}
  """,
  "angles": """
    [sin|cos|tan](?a {+|-} [2*pi|2*pi|pi]) -> [sin|cos|tan](?a)
    [sin|cos](?a {+|-} pi) -> -[sin|cos](?a)
    [sin|cos](pi/2 - ?a) -> [cos|sin](?a)
    [1 - 2*sin(?a)^2|2*cos(?a)^2 - 1] -> cos(2*?a)
    sin(2*?a)/[sin|cos](?a) -> 2*[cos|sin](?a)
    cosh(?a) [+|-] sinh(?a) -> exp([?a|-?a])
    (exp(?a) [+|-] exp(-?a))/2 -> [cosh|sinh](?a)
  """,
  "rounding": """
    floor(?a) -> ?a if floor(?a) == ?a
    ceil(?a) -> ?a if ceil(?a) == ?a
    [floor|ceil](-?a) -> -[ceil|floor](?a)
  """,
  "logarithm": """
    log(?a^?n) -> ?n*log(?a) if ?a > 0
    log(sqrt(?a)) -> log(?a)/2
    exp(?n*log(?a)) -> ?a^?n
  """,
}
_MAX_DENOMINATOR = 12


@functools.cache
def real_rules() -> Rules:
  return rules_from(_RULES, REAL)


class RealDescent(Descent):
  def proposals(self, expression: Expr) -> Iterator[Iterable[Step]]:
    yield self.tidied(expression)
    yield self._by_algebra(expression)
    rewrites = [*real_rules().rewrites(expression, self.goal.assume)]
    yield (Step(each.rule.name, each.result, sound=True) for each in rewrites)
    # A rule that saves nothing may still open the way for algebra.
    yield (
      Step(f"{each.rule.name}, then {reason}", new)
      for each in rewrites
      for reason, new in _rewritten(each.result, self._has_decimals)
    )

  def tidied(self, expression: Expr) -> Iterable[Step]:
    return [Step(*each) for each in _rewritten(expression, self._has_decimals, tidy_only=True)]

  @functools.cached_property
  def _has_decimals(self) -> bool:
    return any(
      node.value is not None and not isinstance(node.value, int) for node in self.start.nodes
    )

  def _by_algebra(self, expression: Expr) -> Iterator[Step]:
    for at, node in enumerate(expression.nodes):
      for reason, new in (
        _rewritten(expression.subtree(at), self._has_decimals) if node.arity else ()
      ):
        yield Step(reason, expression.replace(at, new))


@functools.lru_cache(maxsize=2**12)
def _rewritten(tree: Expr, decimals: bool, tidy_only: bool = False) -> tuple[tuple[str, Expr], ...]:
  found: dict[Expr, str] = {}
  names = [node for node in tree.nodes if REAL.is_variable(node)]
  if len(set(names)) == len(tree) - 1:
    return ()  # One operator, on different variables.
  with contextlib.suppress(ArithmeticError, UserError, RecursionError):
    for reason, form in real_forms.alternatives(normal.form_of(tree), len(set(names)) < len(names)):
      new = normal.expression_of(form)
      found.setdefault(real_forms.with_decimals(new) if decimals else new, reason)
      if tidy_only:
        break
  if not tidy_only and all(names.count(name) > 1 for name in names) and (value := _constant(tree)):
    found.setdefault(value, "constant")
  return tuple(
    (reason, real_forms.alphabetical(new) if len(new) < len(tree) else new)
    for new, reason in found.items()
    if len(new) <= len(tree)
  )


def _constant(tree: Expr) -> Expr | None:
  """Guesses a simple fraction, if that is the value at two points."""
  guesses = set()
  for point in trial_points(REAL.variables(tree), REAL, 2):
    try:
      value = float(value_at(tree, point))  # type: ignore[arg-type]
      guess = Fraction(value).limit_denominator(_MAX_DENOMINATOR)
    except ArithmeticError, TypeError, ValueError, UserError:
      return None
    if (
      abs(value - guess) > 1e-14 or abs(value) > 1e6 or (value and not guess and abs(value) > 1e-50)
    ):
      return None
    guesses.add(guess)
  return number(guesses.pop()) if len(guesses) == 1 else None
