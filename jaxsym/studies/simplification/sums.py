"""Integer sums of any length, which no pattern of fixed size can match."""

import math
from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple, Self

from jaxsym.expr.tree import Expr, Node, call, number

ADD, SUBTRACT, TIMES, OVER = (Node(name, 2) for name in "+-*/")
_NEGATE, _REMAINDER = Node("-", 1), Node("%", 2)
_TESTS = {
  Node("<", 2): lambda difference: difference < 0,
  Node("<=", 2): lambda difference: difference <= 0,
  Node("==", 2): lambda difference: difference == 0,
  Node("!=", 2): lambda difference: difference != 0,
}
EXTREMES = (Node("min", 2), Node("max", 2))


class Sum(NamedTuple):
  """Each term's multiple, and a constant."""

  terms: dict[tuple[Node, ...], int]
  constant: int

  @classmethod
  def of(cls, *signed: tuple[Expr, int], distribute: bool = False) -> Self:
    """With `distribute`, it also opens a sum that is multiplied by a number."""
    terms: dict[tuple[Node, ...], int] = {}
    constant, pending = 0, [(each, 0, sign, True) for each, sign in reversed(signed)]
    while pending:
      tree, at, scale, opens = pending.pop()
      node = tree.nodes[at]
      second = tree.ends[at + 1] if node.arity == 2 else at
      if node.value is not None:
        constant += scale * int(node.value)
      elif opens and (node is ADD or node is SUBTRACT):
        pending += [
          (tree, second, scale if node is ADD else -scale, True),
          (tree, at + 1, scale, True),
        ]
      elif opens and node is _NEGATE:
        pending.append((tree, at + 1, -scale, True))
      elif node is TIMES and (factor := tree.nodes[second].value) is not None:
        pending.append((tree, at + 1, scale * int(factor), distribute))
      elif node is TIMES and (factor := tree.nodes[at + 1].value) is not None:
        pending.append((tree, second, scale * int(factor), distribute))
      else:
        term = tree.nodes[at : tree.ends[at]]
        terms[term] = terms.get(term, 0) + scale
    return cls({term: scale for term, scale in terms.items() if scale}, constant)

  def written(self) -> Expr:
    parts = [(_multiple(term, abs(scale)), scale > 0) for term, scale in self.terms.items()]
    parts += [(number(self.constant).nodes, True)] if self.constant or not parts else []
    first = next((at for at, (_, positive) in enumerate(parts) if positive), None)
    if first is None:
      parts[0] = (_multiple(*next(iter(self.terms.items()))), True)
    parts.insert(0, parts.pop(first or 0))
    signs = [ADD if positive else SUBTRACT for _, positive in parts[:0:-1]]
    return Expr((*signs, *[node for nodes, _ in parts for node in nodes]))


def bounds(left: Expr, right: Expr) -> tuple[int, int] | None:
  """Bounds a difference by writing each x/c as (x - r)/c, with a remainder r from 0 to c - 1."""
  whole, constant = Sum.of((left, 1), (right, -1), distribute=True)
  terms: dict[tuple[Node, ...], int | Fraction] = dict(whole)
  low = high = Fraction(constant)
  # The longest goes first, so that a term is opened only once all its copies are gathered.
  while term := max((term for term in terms if terms[term]), key=len, default=None):
    tree, scale = Expr(term), Fraction(terms.pop(term))
    if tree.root not in (OVER, _REMAINDER) or tree.ends[1] != len(term) - 1:
      return None
    if (size := int(term[-1].value or 0)) <= 0:
      return None
    if tree.root is OVER:
      inner, constant = Sum.of((tree.subtree(1), 1), distribute=True)
      for part, multiple in inner.items():
        terms[part] = terms.get(part, 0) + scale * multiple / size
      low, high, scale = (
        low + scale * constant / size,
        high + scale * constant / size,
        -scale / size,
      )
    reach = scale * (size - 1)
    low, high = (low + reach, high) if reach < 0 else (low, high + reach)
  return math.ceil(low), math.floor(high)


def decided(expression: Expr) -> Expr | None:
  """Settles a comparison, a min or a max, if the range of the remainders in it is enough."""
  root = expression.root
  if (root not in _TESTS and root not in EXTREMES) or not (found := bounds(*expression.operands)):
    return None
  (low, high), (left, right) = found, expression.operands
  if root in EXTREMES:
    return None if low < 0 < high else left if (high <= 0) == (root.name == "min") else right
  outcomes = {_TESTS[root](each) for each in (low, min(max(0, low), high), high)}
  return number(int(outcomes.pop())) if len(outcomes) == 1 else None


def collected(expression: Expr, distribute: bool = False) -> Expr | None:
  """Cancels terms and gathers constants in a sum, or across a comparison, a min or a max."""
  root = expression.root
  if root in (ADD, SUBTRACT, _NEGATE) or (distribute and root is TIMES):
    return Sum.of((expression, 1), distribute=distribute).written()
  if root in EXTREMES:
    return _without_repeats(expression, distribute)
  if root not in _TESTS:
    return None
  left, right = expression.operands
  terms, constant = Sum.of((left, 1), (right, -1), distribute=distribute)
  if not terms:
    return number(int(_TESTS[root](constant)))
  above = {term: scale for term, scale in terms.items() if scale > 0}
  below = {term: -scale for term, scale in terms.items() if scale < 0}
  on_left = bool(below)
  sides = Sum(above, constant * on_left), Sum(below, -constant * (not on_left))
  return call(root.name, *(side.written() for side in sides))


def _without_repeats(expression: Expr, distribute: bool) -> Expr | None:
  """Of the operands of a chain of mins or of maxes that differ by a number, keeps one."""
  root, at, count = expression.root, 0, 0
  kept: dict[frozenset[object], tuple[int, Expr]] = {}
  while at < len(expression):
    if expression.nodes[at] is root:
      at += 1
      continue
    operand, at, count = expression.subtree(at), expression.ends[at], count + 1
    terms, constant = Sum.of((operand, 1 if root.name == "min" else -1), distribute=distribute)
    key = frozenset(terms.items())
    if key not in kept or constant < kept[key][0]:
      kept[key] = constant, operand
  nodes = [node for _, operand in kept.values() for node in operand.nodes]
  return Expr((*[root] * (len(kept) - 1), *nodes)) if len(kept) < count else None


def regrouped(expression: Expr) -> Iterator[Expr]:
  """Yields a sum with equal multiples joined, and with its number taken into a term."""
  for distribute in False, True:
    terms, constant = Sum.of((expression, 1), distribute=distribute)
    groups: dict[int, dict[tuple[Node, ...], int]] = {}
    for term, scale in terms.items():
      groups.setdefault(abs(scale), {})[term] = scale
    joined = groups.pop(1, {})
    for size, group in groups.items():
      sign = 1 if max(group.values()) > 0 else -1
      inner = Sum({term: scale // size * sign for term, scale in group.items()}, 0).written()
      joined[inner.nodes] = joined.get(inner.nodes, 0) + size * sign
    yield shifted(Sum({term: n for term, n in joined.items() if n}, 0).written(), constant)


def shifted(expression: Expr, amount: int) -> Expr:
  """Adds a number, and takes it into the numbers that are there if that adds no node."""
  return _absorbed(expression, amount) or call("+", expression, amount)


def _absorbed(expression: Expr, amount: int) -> Expr | None:
  root = expression.root
  if not amount or root.value is not None:
    return number(root.value + amount) if amount and root.value is not None else expression
  if root.arity != 2:
    return None
  left, right = expression.operands
  size = int(right.root.value or 0)
  if root is ADD or root is SUBTRACT:
    sign = 1 if root is ADD else -1
    if new := _absorbed(right, sign * amount):
      return left if new == number(0) else call(root.name, left, new)
    new = _absorbed(left, amount)
  elif root is OVER and size > 0:
    new = _absorbed(left, amount * size)
  elif root is TIMES and size and amount % size == 0:
    new = _absorbed(left, amount // size)
  elif root in EXTREMES and (other := _absorbed(right, amount)):
    new, right = _absorbed(left, amount), other
  else:
    return None
  return new and call(root.name, new, right)


def _multiple(term: tuple[Node, ...], scale: int) -> tuple[Node, ...]:
  if abs(scale) == 1:
    return term if scale == 1 else (_NEGATE, *term)
  return (TIMES, *term, number(scale).root)
