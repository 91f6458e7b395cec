"""Running rules backwards, so that the rules lead from the result to the start."""

import numpy as np

from jaxsym.expr.rules import FOLD, Rule, Rules, is_wildcard, match
from jaxsym.expr.tree import Expr, number, variable

_TRIES_PER_STEP = 40
_TRIES_PER_MATCH = 8
_LARGEST_NUMBER = 6


def scramble(expression: Expr, rules: Rules, steps: int, random: np.random.Generator) -> Expr:
  """Undoes up to `steps` rules. What a rule would erase is made up of small leaves."""
  leaves = [variable(name) for name in rules.language.variables(expression)] or [number(1)]
  for _ in range(steps):
    for index in random.integers(len(rules), size=_TRIES_PER_STEP).tolist():
      if earlier := _undone(rules[index], rules, expression, leaves, random):
        expression = earlier
        break
  return expression


def _undone(
  rule: Rule, rules: Rules, expression: Expr, leaves: list[Expr], random: np.random.Generator
) -> Expr | None:
  wanted = rule.right
  while FOLD in wanted.nodes:
    position = wanted.nodes.index(FOLD)
    wanted = wanted.replace(position, variable(f"#fold {position}"))
  found = [
    (at, b) for at in range(len(expression)) if (b := match(wanted, expression, at)) is not None
  ]
  if not found:
    return None
  position, bindings = found[random.integers(len(found))]
  missing = [n.name for n in rule.left.nodes if is_wildcard(n) and n.name not in bindings]
  for _ in range(_TRIES_PER_MATCH if missing else 1):
    for name in missing:
      is_number = name[0] == "#"
      drawn = int(random.integers(_LARGEST_NUMBER if is_number else len(leaves)))
      bindings[name] = number(drawn + 1) if is_number else leaves[drawn]
    earlier = expression.replace(position, rule.left.substitute(bindings))
    # Going forwards again tests the condition, and any number that is folded.
    if (again := rules.apply(rule, earlier, position)) and again.result == expression:
      return earlier
  return None
