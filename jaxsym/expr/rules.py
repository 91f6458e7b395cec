"""Rewriting rules as data, and the matcher that applies them.

In a pattern, `?x` stands for any subterm and `#c` for any number. On the right, `fold(...)` stands
for its own value.
"""

import dataclasses
import functools
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

from jaxsym.expr import exact
from jaxsym.expr.equivalence import Verdict, equivalent
from jaxsym.expr.language import Language, Operator
from jaxsym.expr.languages import as_language
from jaxsym.expr.notations import as_expression, infix
from jaxsym.expr.tree import Expr, Node, call, number
from jaxsym.files.errors import UserError
from jaxsym.files.text import Line, read_lines, skip_title, split_lines

Bindings = dict[str, Expr]

FOLD = Node("fold", 1)
_RULE = re.compile(r"(?:\s*+([\w -]++):)?(.*?)(<?->)(.*?)(?:\sif\s(.*))?", re.IGNORECASE)
_COMMENT = re.compile(r"(?:^|\s)#(?!\w).*")
_CONDITION_SECONDS = 0.2


@dataclasses.dataclass(frozen=True)
class Rule:
  """`left -> right if condition`."""

  name: str
  left: Expr
  right: Expr
  condition: Expr | None = None

  def __str__(self) -> str:
    text = f"{self.name}: {self.left} -> {self.right}"
    return text if self.condition is None else f"{text} if {self.condition}"


class Rewrite(NamedTuple):
  """One use of a rule, at a position. `result` is the whole expression afterwards."""

  rule: Rule
  position: int
  bindings: Bindings
  result: Expr


def is_wildcard(node: Node) -> bool:
  return node.name[0] in "?#"


def match(pattern: Expr, expression: Expr, position: int = 0) -> Bindings | None:
  """Returns what each wildcard must be for the pattern to equal the subtree at `position`."""
  nodes = expression.nodes
  found: dict[str, tuple[Node, ...]] = {}
  for wanted in pattern.nodes:
    node = nodes[position]
    if wanted.name[0] == "?" or (wanted.name[0] == "#" and node.value is not None):
      part = nodes[position : expression.ends[position]]
      if found.setdefault(wanted.name, part) != part:
        return None
      position += len(part)
    elif wanted is node:
      position += 1
    else:
      return None
  return {name: Expr(part) for name, part in found.items()}


def _top(expression: Expr, position: int) -> tuple[Node | str, ...]:
  """Returns a node and its operands' roots. Of a leaf, it keeps only the kind."""
  nodes, operand = [expression.nodes[position]], position + 1
  for _ in range(nodes[0].arity):
    nodes.append(expression.nodes[operand])
    operand = expression.ends[operand]
  return tuple(
    node
    if node.arity
    else "#"
    if node.value is not None
    else node.name[0]
    if is_wildcard(node)
    else ""
    for node in nodes
  )


class Rules(Sequence[Rule]):
  """Rules of one language."""

  def __init__(self, rules: Iterable[Rule], language: Language | str = "real") -> None:
    self.language, self._rules = as_language(language), tuple(rules)
    self._by_top: dict[tuple[Node | str, ...], list[Rule]] = {}

  def __getitem__(self, index: int) -> Rule:  # type: ignore[override]
    return self._rules[index]

  def __len__(self) -> int:
    return len(self._rules)

  def rewrites(self, expression: Expr | str, assume: Expr | str | None = None) -> Iterator[Rewrite]:
    """Yields every use of every rule: outermost and leftmost first, then in the rules' order."""
    expression = as_expression(expression, self.language)
    for position in range(len(expression)):
      yield from self.rewrites_at(expression, position, assume)

  def rewrites_at(
    self, expression: Expr, position: int, assume: Expr | str | None = None
  ) -> Iterator[Rewrite]:
    for rule in self._candidates(expression, position):
      if rewrite := self.apply(rule, expression, position, assume):
        yield rewrite

  def apply(
    self, rule: Rule, expression: Expr, position: int = 0, assume: Expr | str | None = None
  ) -> Rewrite | None:
    """Returns None unless the rule matches there, and its condition is certain."""
    bindings = match(rule.left, expression, position)
    if bindings is None:
      return None
    condition = rule.condition and rule.condition.substitute(bindings)
    if condition and not self._holds(condition, expression.subtree(position), assume):
      return None
    if (new := self._folded(rule.right, bindings)) is None:
      return None
    return Rewrite(rule, position, bindings, expression.replace(position, new))

  def check(self, rule: Rule, seconds: float = 2) -> Verdict:
    """Tries to prove a rule, for all values of its wildcards."""
    right = Expr(tuple(node for node in rule.right.nodes if node is not FOLD))
    return equivalent(rule.left, right, self.language, assume=rule.condition, seconds=seconds)

  def _candidates(self, expression: Expr, position: int) -> list[Rule]:
    """Returns the rules that fit the operators of a node and of its operands."""
    key = _top(expression, position)
    if key not in self._by_top:
      self._by_top[key] = [
        rule
        for rule in self._rules
        if rule.left.root.name[0] == "?"
        or all(a == b or a == "?" for a, b in zip(_top(rule.left, 0), key, strict=False))
      ]
    return self._by_top[key]

  def _holds(self, condition: Expr, matched: Expr, assume: Expr | str | None) -> bool:
    if self.language.variables(condition):
      return _proved(condition, matched, self.language, assume)
    return bool(_rational(condition, self.language))

  def _folded(self, pattern: Expr, bindings: Mapping[str, Expr]) -> Expr | None:
    """Fills a pattern. Returns None if a part to fold has no rational value."""
    while FOLD in pattern.nodes:
      position = pattern.nodes.index(FOLD)
      part = pattern.subtree(position + 1).substitute(bindings)
      if (value := _rational(part, self.language)) is None:
        return None
      try:
        pattern = pattern.replace(position, number(value))
      except UserError:
        return None  # It has too many digits.
    return pattern.substitute(bindings)


@functools.lru_cache(maxsize=2**16)
def _rational(constant: Expr, language: Language) -> int | Fraction | None:
  try:
    value = exact.value_at(constant, {}, language)
  except exact.Inconclusive, UserError:
    return None
  return value if isinstance(value, int | Fraction) else None


@functools.lru_cache(maxsize=2**12)
def _proved(condition: Expr, matched: Expr, language: Language, assume: Expr | str | None) -> bool:
  """The condition must be defined, as well as true, wherever what was matched is defined."""
  claim = call("!=", condition, 0)
  return bool(
    equivalent(1 + 0 * matched, claim, language, assume=assume, seconds=_CONDITION_SECONDS)
  )


def parse_rules(text: str, language: Language | str = "real") -> Rules:
  """Reads a rule per line: `name: left -> right if condition`. `<->` also gives the reverse."""
  return _from_lines(split_lines(text, "The rules"), as_language(language))


def read_rules(path: str | os.PathLike[str], language: Language | str = "real") -> Rules:
  if not (rules := _from_lines(read_lines(path), as_language(language))):
    raise UserError(f"{path} holds no rules.")
  return rules


def _from_lines(lines: Iterable[Line], language: Language) -> Rules:
  with_fold, rules = language.extended(Operator(FOLD.name, 1)), []
  filled = (line._replace(text=_COMMENT.sub("", line.text).rstrip(" \t,;")) for line in lines)
  for index, line in enumerate(line for line in filled if line.text):
    if not (parts := _RULE.fullmatch(line.text)):
      if index == 0 and not {*"?#"} & {*line.text} and skip_title(line, "+-*/^()<>=0123456789"):
        continue
      raise line.error("expected a rule, as in '?a + 0 -> ?a'")
    try:
      # Blanks take the place of what comes before a part, so that an error gives its true column.
      left, right, condition = (
        parts[group]
        and infix.read(" " * parts.start(group) + parts[group], dialect, wildcards=True)
        for group, dialect in ((2, language), (4, with_fold), (5, language))
      )
    except UserError as error:
      raise UserError(f"{line.source}, line {line.number}, {error}") from None
    if not (left and right):
      raise line.error("a rule needs both its sides")
    name = (parts[1] or f"line {line.number}").strip()
    new = [Rule(name, left, right, condition or None)]
    new += [Rule(f"{name} reversed", right, left, condition or None)] * (parts[3] == "<->")
    for rule in new:
      if fault := _fault(rule, language):
        raise line.error(fault)
    rules += new
  return Rules(rules, language)


def _fault(rule: Rule, language: Language) -> str | None:
  used = rule.right.nodes + (rule.condition.nodes if rule.condition else ())
  for node in used:
    if is_wildcard(node) and node not in rule.left.nodes:
      return f"{node.name} does not occur on the side that is matched"
  if language.values is None and (rule.condition or FOLD in used):
    return f"the {language.name} language has no values to test or fold"
  if FOLD in rule.left.nodes:
    return "a rule with fold(...) runs one way only"
  for position, node in enumerate(rule.right.nodes):
    inside = rule.right.subtree(position + 1) if node is FOLD else number(0)
    if FOLD in inside.nodes or any(name[0] != "#" for name in language.variables(inside)):
      return "fold(...) may hold only numbers, such as #c"
  return None
