"""The expression type: a tree stored as its nodes in prefix order.

Nothing recurses on a flat tuple, so depth costs nothing. Comparing, hashing and cutting out a
subtree are single tuple operations.
"""

import dataclasses
import functools
import re
import threading
import weakref
from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal
from fractions import Fraction
from typing import Any, ClassVar, Self

from jaxsym.files.errors import UserError

MAX_NODES = 200_000
MAX_DIGITS = 2000

NUMERAL = r"(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_SIGNED_NUMERAL = re.compile(rf"-?{NUMERAL}")


class Node:
  """An operator, variable or number. Equal nodes are one object.

  Attributes:
    name: A number's is its numeral, so `0.50` stays `0.50`.
    value: A number's exact value, and None for any other node.
  """

  __slots__ = ("__weakref__", "arity", "name", "value")
  name: str
  arity: int
  value: int | Fraction | None

  _alive: ClassVar[weakref.WeakValueDictionary[Any, Self]] = weakref.WeakValueDictionary()
  _lock: ClassVar[Any] = threading.Lock()

  def __new__(cls, name: str, arity: int = 0) -> Self:
    if node := cls._alive.get((name, arity)):
      return node
    value = _numeral_value(name) if _SIGNED_NUMERAL.fullmatch(name) else None
    name = str(value) if isinstance(value, int) else name
    node = super().__new__(cls)
    for field, content in ("name", name), ("arity", arity), ("value", value):
      object.__setattr__(node, field, content)
    with cls._lock:
      return cls._alive.setdefault((name, arity), node)

  def __setattr__(self, name: str, value: object) -> None:
    raise AttributeError("A node cannot change.")

  def __reduce__(self) -> tuple[Any, ...]:
    return Node, (self.name, self.arity)

  def __repr__(self) -> str:
    return f"Node({self.name!r}, {self.arity})"


def _numeral_value(numeral: str) -> int | Fraction:
  exponent = numeral.lower().partition("e")[2]
  if len(numeral) > MAX_DIGITS or abs(int(exponent or 0)) > MAX_DIGITS:
    raise UserError(f"A number has over {MAX_DIGITS:,} digits.")
  return int(numeral) if numeral.removeprefix("-").isdigit() else Fraction(numeral)


def _operation(name: str, reflected: bool = False) -> Callable[[Expr, Operand], Expr]:
  return lambda self, other: call(name, other, self) if reflected else call(name, self, other)


@dataclasses.dataclass(frozen=True, repr=False)
class Expr:
  """An immutable expression. `==` compares form, and `len` counts nodes.

  A position is a node's index in `nodes`. Python's arithmetic builds larger expressions, and
  simplifies nothing.
  """

  nodes: tuple[Node, ...]

  __add__, __radd__ = _operation("+"), _operation("+", True)
  __sub__, __rsub__ = _operation("-"), _operation("-", True)
  __mul__, __rmul__ = _operation("*"), _operation("*", True)
  __truediv__, __rtruediv__ = _operation("/"), _operation("/", True)
  __pow__, __rpow__ = _operation("^"), _operation("^", True)

  def __neg__(self) -> Expr:
    return call("-", self)

  def __len__(self) -> int:
    return len(self.nodes)

  def __str__(self) -> str:
    from jaxsym.expr.notations import infix  # It builds on this module.

    return infix.write(self)

  def __repr__(self) -> str:
    return f"<Expr {self}>"

  @property
  def root(self) -> Node:
    return self.nodes[0]

  @functools.cached_property
  def ends(self) -> tuple[int, ...]:
    """The position just past each node's subtree."""
    ends = list(range(1, len(self.nodes) + 1))
    for position in range(len(ends) - 1, -1, -1):
      for _ in range(self.nodes[position].arity):
        ends[position] = ends[ends[position]]
    return tuple(ends)

  @property
  def operands(self) -> tuple[Expr, ...]:
    found, position = [], 1
    while position < len(self.nodes):
      found.append(self.subtree(position))
      position = self.ends[position]
    return tuple(found)

  @property
  def depth(self) -> int:
    """A leaf's is 1."""
    return self.fold(lambda node, depths: 1 + max(depths, default=0))

  @property
  def operator_count(self) -> int:
    return sum(node.arity > 0 for node in self.nodes)

  def subtree(self, position: int) -> Expr:
    return Expr(self.nodes[position : self.ends[position]])

  def replace(self, position: int, new: Expr) -> Expr:
    return sized(self.nodes[:position] + new.nodes + self.nodes[self.ends[position] :])

  def substitute(self, leaves: Mapping[str, Operand]) -> Expr:
    """Replaces the leaves of these names, all at once."""
    parts = {Node(name): as_operand(new).nodes for name, new in leaves.items()}
    pieces = [parts.get(node) or (node,) for node in self.nodes]
    check_size(sum(map(len, pieces)))
    return Expr(tuple(node for piece in pieces for node in piece))

  def fold[Value](self, combine: Callable[[Node, list[Value]], Value]) -> Value:
    """Gives each node the results of its operands, and returns the root's result."""
    stack: list[Value] = []
    for node in reversed(self.nodes):
      operands = [stack.pop() for _ in range(node.arity)] if node.arity else []
      stack.append(combine(node, operands))
    return stack[0]


Operand = Expr | int | float | Fraction | Decimal


def variable(name: str) -> Expr:
  return Expr((Node(name),))


def number(value: int | float | Fraction | Decimal) -> Expr:
  """A fraction becomes a quotient of integers, and a float its shortest decimal."""
  if isinstance(value, Fraction) and value.denominator > 1:
    return call("/", value.numerator, value.denominator)
  if isinstance(value, int | Fraction) and abs(value.numerator).bit_length() > 4 * MAX_DIGITS:
    raise UserError(f"A number has over {MAX_DIGITS:,} digits.")
  node = Node(str(int(value) if isinstance(value, bool) else value))
  if node.value is None:
    raise UserError(f"{value!r} is not a finite number.")
  return Expr((node,))


def as_operand(operand: Operand) -> Expr:
  return operand if isinstance(operand, Expr) else number(operand)


def call(name: str, *operands: Operand) -> Expr:
  """Applies an operator, such as `+` or `sin`."""
  nodes: tuple[Node, ...] = (Node(name, len(operands)),)
  for operand in operands:
    nodes += as_operand(operand).nodes
  return sized(nodes)


def sized(nodes: Iterable[Node]) -> Expr:
  expression = Expr(tuple(nodes))
  check_size(len(expression.nodes))
  return expression


# A node, or a node followed by its operands. Unlike an `Expr`, one is built without copying.
Nested = Node | tuple[Any, ...]


def flattened(nested: Nested) -> Expr:
  nodes: list[Node] = []
  pending = [nested]
  while pending and len(nodes) <= MAX_NODES:
    item = pending.pop()
    if isinstance(item, Node):
      nodes.append(item)
    else:
      pending += item[::-1]
  return sized(nodes)


def check_size(nodes: int) -> None:
  if nodes > MAX_NODES:
    raise UserError(f"An expression has over {MAX_NODES:,} nodes.")
