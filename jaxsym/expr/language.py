"""Languages as data: operators, with their arities, sorts and meanings."""

import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any, Literal, Self

from jaxsym.expr.tree import Expr, Node
from jaxsym.files.errors import UserError, unknown_name

Sort = Literal["number", "truth"]

# What an operator's formulas call its operands.
OPERANDS = "abcdefgh"


@dataclasses.dataclass(frozen=True)
class Operator:
  """One operator. Formulas are infix text over its operands `a`, `b`, `c`, ...

  Attributes:
    takes: The operands' sorts; by default numbers. A truth counts as 1 or 0, and a number that is
      not zero as true.
    gives: The result's sort.
    definition: A formula of simpler operators. It stands in for each meaning that is left out.
    domain: A formula that is true exactly where the operator is defined; by default everywhere.
    array: `(numpy or jax.numpy, *operands) -> result`.
    ball: For reals: `(*operands) -> result` on python-flint's `fmpq` and `arb`, with error bounds.
    smt: An SMT-LIB term, with `{0}`, `{1}`, ... for the operands.
    sympy: The name of SymPy's function, or `(sympy, *operands) -> result`.
    slopes: The partial derivative by each operand, as formulas.
    latex: A template like `smt`, with other braces doubled.
  """

  name: str
  arity: int
  _: dataclasses.KW_ONLY
  takes: tuple[Sort, ...] | None = None
  gives: Sort = "number"
  definition: str | None = None
  domain: str | None = None
  array: Callable[..., Any] | None = None
  ball: Callable[..., Any] | None = None
  smt: str | None = None
  sympy: str | Callable[..., Any] | None = None
  slopes: tuple[str, ...] | None = None
  latex: str | None = None

  @property
  def sorts(self) -> tuple[Sort, ...]:
    return self.takes or numbers(self.arity)


def numbers(count: int) -> tuple[Sort, ...]:
  sort: Sort = "number"
  return (sort,) * count


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Language:
  """A set of operators over one kind of value.

  Attributes:
    values: None for terms that stand for nothing but themselves.
    open: Whether functions that it does not list are accepted, as unknown ones.
    aliases: Other spellings of its operators, or of numbers, in lower case.
  """

  name: str
  values: Literal["real", "integer"] | None
  operators: tuple[Operator, ...] = ()
  open: bool = False
  aliases: Mapping[str, str] = dataclasses.field(default_factory=dict)

  def __repr__(self) -> str:
    return f"<Language {self.name}>"

  def extended(self, *operators: Operator) -> Self:
    """Returns a language with these too. Each takes the place of any of its name and arity."""
    merged = self.by_node | {Node(each.name, each.arity): each for each in operators}
    language = dataclasses.replace(self, operators=tuple(merged.values()))
    known = {*self.by_node} - {Node(each.name, each.arity) for each in operators}
    for each in operators:
      used = language.formula(each.definition).nodes if each.definition else ()
      for node in used:
        is_operand = not node.arity and node.name in [*OPERANDS[: each.arity]]
        if not (node in known or is_operand or node.value is not None):
          raise UserError(
            f"The definition of {each.name} uses '{node.name}', which is neither an earlier"
            f" operator nor one of its operands ({', '.join(OPERANDS[: each.arity])})."
          )
      known.add(Node(each.name, each.arity))
    return language

  @functools.cached_property
  def by_node(self) -> dict[Node, Operator]:
    return {Node(each.name, each.arity): each for each in self.operators}

  def is_variable(self, node: Node) -> bool:
    return not node.arity and node.value is None and node not in self.by_node

  def variables(self, *expressions: Expr) -> tuple[str, ...]:
    """Returns the names in order of first use."""
    nodes = dict.fromkeys(node for each in expressions for node in each.nodes)
    return tuple(node.name for node in nodes if self.is_variable(node))

  def operator(self, node: Node) -> Operator:
    if node not in self.by_node:
      raise unknown_name("function", node.name, [each.name for each in self.operators])
    return self.by_node[node]

  @functools.lru_cache(maxsize=2**14)  # noqa: B019 (Languages are few, and live long.)
  def node(self, name: str, arity: int = 0) -> Node:
    """Returns the node that a user means, whatever the letter case of a function."""
    node = Node(name, arity)
    if node in self.by_node:
      return node
    spelling = self.aliases.get(name.lower(), name.lower() if arity and self.values else name)
    meant = Node(spelling, arity)
    if meant in self.by_node or (spelling != name and not arity and meant.value is not None):
      return meant
    if self.values == "integer" and node.value is not None and not isinstance(node.value, int):
      raise UserError(f"the {self.name} language has no decimals, such as {name}")
    if not arity:
      return node
    if arities := [str(op.arity) for op in self.operators if op.name == spelling and op.arity]:
      wanted = "1 operand" if arities == ["1"] else f"{' or '.join(sorted(arities))} operands"
      raise UserError(f"'{name}' takes {wanted}, not {arity}")
    if not self.open or (self.values and not name.rstrip("'").isidentifier()):
      kind = "function" if name[0].isalpha() else "operator"
      raise UserError(f"the {self.name} language has no {kind} '{name}'")
    return node

  @functools.cache  # noqa: B019
  def formula(self, text: str) -> Expr:
    from jaxsym.expr.notations import infix  # It builds on this module.

    return infix.read(text, self)

  def expand[Value](
    self, formula: str, operands: list[Value], combine: Callable[[Node, list[Value]], Value]
  ) -> Value:
    """Folds one of an operator's formulas, given its operands' results."""
    bound = {Node(name): operand for name, operand in zip(OPERANDS, operands, strict=False)}
    return self.formula(formula).fold(
      lambda node, inner: bound[node] if node in bound else combine(node, inner)
    )
