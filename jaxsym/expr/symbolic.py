"""To and from SymPy, node by node. No text is ever handed to it."""

import collections
import dataclasses
import functools
from collections.abc import Mapping
from decimal import Decimal
from fractions import Fraction
from typing import Any

import sympy
from sympy.core.function import AppliedUndef
from sympy.logic.boolalg import Boolean

from jaxsym.expr import exact
from jaxsym.expr.language import Language, Sort, numbers
from jaxsym.expr.languages import as_language
from jaxsym.expr.notations import as_expression
from jaxsym.expr.notations.scanning import IS_NAME
from jaxsym.expr.tree import Expr, Nested, Node, flattened, number
from jaxsym.files.errors import UserError

# SymPy recurses, and works out each number in full as soon as it is built.
MAX_DEPTH = 100
_MAX_ARGUMENT = 10_000

_MINUS, _NEGATE, _OVER = Node("-", 2), Node("-", 1), Node("/", 2)
_SUMS = (Node("+", 2), _MINUS)


@dataclasses.dataclass
class _Part:
  """Terms that are yet to be summed, since summing them one by one takes quadratic time."""

  terms: collections.deque[Any]
  depth: int

  def taken_as(self, sort: Sort) -> Any:
    value = self.terms[0] if len(self.terms) == 1 else sympy.Add(*self.terms)
    is_truth = isinstance(value, Boolean) and not isinstance(value, sympy.Expr)
    if sort == "truth":
      return value if is_truth else sympy.Ne(value, 0)
    return sympy.Piecewise((1, value), (0, True)) if is_truth else value


def to_sympy(
  expression: Expr | str,
  language: Language | str = "real",
  symbols: Mapping[str, sympy.Symbol] | None = None,
  functions: Mapping[str, Any] | None = None,
) -> Any:
  """SymPy simplifies a little as it builds, so `x/x` becomes 1.

  A variable becomes its entry in `symbols`, or else a plain symbol; in Halide, an integer one. An
  unknown function likewise becomes its entry in `functions`.
  """
  language = as_language(language)
  integer = {"integer": True} if language.values == "integer" else {}

  def combine(node: Node, parts: list[_Part]) -> _Part:
    depth = max((part.depth for part in parts), default=0)
    operator = language.by_node.get(node) if language.values else None
    if operator and node in _SUMS:
      left, right = (
        part.terms if len(part.terms) > 1 else collections.deque([part.taken_as("number")])
        for part in parts
      )
      right = collections.deque(-term for term in right) if node is _MINUS else right
      longer, shorter = sorted((left, right), key=len, reverse=True)
      longer.extend(shorter)
      return _Part(longer, depth)
    sorts = operator.sorts if operator else numbers(node.arity)
    operands = [part.taken_as(sort) for part, sort in zip(parts, sorts, strict=True)]
    if node.value is not None:
      digits = max(15, len(Decimal(node.name).as_tuple().digits))
      is_whole = isinstance(node.value, int)
      value = sympy.Integer(node.value) if is_whole else sympy.Float(node.name, digits)
    elif operator is None and not node.arity:
      value = (symbols or {}).get(node.name, sympy.Symbol(node.name, **integer))
    elif operator is None:
      value = (functions or {}).get(node.name, sympy.Function(node.name))(*operands)
    elif operator.sympy is None:
      # A definition may use an operand twice, and a sum would add to its terms in place.
      whole = [_Part(collections.deque([each]), depth) for each in operands]
      return language.expand(exact.meaning(operator.definition, node), whole, combine)
    else:
      _check_size(node, operands)
      named = isinstance(operator.sympy, str)
      build: Any = getattr(sympy, str(operator.sympy)) if named else operator.sympy
      try:
        value = build(*operands) if named else build(sympy, *operands)
      except (TypeError, ValueError, ZeroDivisionError) as error:
        raise UserError(f"SymPy refuses '{node.name}' here: {error}.") from None
    depth += not (node.name in "*/" and any(each.is_Mul for each in operands))
    if depth > MAX_DEPTH:
      raise UserError(f"SymPy cannot take an expression nested over {MAX_DEPTH} deep.")
    return _Part(collections.deque([value]), depth)

  result = as_expression(expression, language).fold(combine)
  return result.terms[0] if len(result.terms) == 1 else result.taken_as("number")


def _check_size(node: Node, operands: list[Any]) -> None:
  """Each constant is bounded as it is built, so the next one is quick to estimate."""
  if node.name not in ("^", "exp", "sinh", "cosh", "gamma", "factorial"):
    return
  # exp(n*log(2*x)) becomes a power of 2.
  terms = [
    each for each in sympy.Add.make_args(operands[-1]) if each.is_number or each.has(sympy.log)
  ]
  argument = max((_constant_size(each) for each in terms), default=0)
  if node.name == "^":
    factors = [
      each for each in sympy.Mul.make_args(operands[0]) if each.is_number and abs(each) != 1
    ]
    heights = [max(abs(n.p), n.q) for each in factors for n in each.atoms(sympy.Rational)]
    sizes = [*heights, *map(_constant_size, factors)]
    argument *= max((sympy.log(sympy.Float(each) + 2) for each in sizes), default=0) / 4
  if argument > _MAX_ARGUMENT:
    raise UserError(f"SymPy would work out a number too large to hold, at '{node.name}'.")


def _constant_size(term: Any) -> Any:
  size = abs(sympy.Mul(*(each for each in sympy.Mul.make_args(term) if each.is_number)).evalf(5))
  return size if size.is_Float else 0


def from_sympy(value: Any, language: Language | str = "real") -> Expr:
  """Writes sums with subtraction and products with division, as SymPy prints them."""
  language = as_language(language)
  if not isinstance(value, sympy.Basic):
    raise UserError(f"Expected a SymPy expression, not {type(value).__name__}.")
  if len({symbol.name for symbol in value.atoms(sympy.Symbol)}) < len(value.atoms(sympy.Symbol)):
    raise UserError("Two different symbols have one name.")
  named = {
    each.sympy: node for node, each in language.by_node.items() if isinstance(each.sympy, str)
  }
  classes = {getattr(sympy, name): node for name, node in named.items()}
  classes[sympy.Mod] = Node("%", 2)

  def chain(node: Node, parts: list[Nested]) -> Nested:
    return functools.reduce(lambda left, right: (node, left, right), parts)

  def convert(part: Any) -> Nested:
    if part.is_Symbol:
      if not (IS_NAME(part.name) and language.node(part.name).name == part.name):
        raise UserError(f"'{part.name}' cannot be the name of a variable. Rename it.")
      if language.values and not language.is_variable(Node(part.name)):
        raise UserError(f"A variable named '{part.name}' would be a constant. Rename it.")
      return Node(part.name)
    if isinstance(part, sympy.logic.boolalg.BooleanAtom):
      return Node(str(int(bool(part))))
    if part.is_Float:
      return language.node(sympy.sstr(part, full_prec=False))
    if part.is_Integer or (part.is_Rational and language.values == "real"):
      return number(Fraction(part.p, part.q)).nodes
    if part.is_Add:
      first, *rest = part.as_ordered_terms()
      total = convert(first)
      for term in rest:
        negative = term.could_extract_minus_sign() and not term.is_Add
        total = (_SUMS[negative], total, convert(-term if negative else term))
      return total
    if language.values == "real":
      if part is sympy.pi or part is sympy.E:
        return Node("pi") if part is sympy.pi else (Node("exp", 1), Node("1"))
      if part.is_Mul or _is_reciprocal(part):
        return product(part)
      if part.is_Pow and part.exp == sympy.S.Half:
        return Node("sqrt", 1), convert(part.base)
    elif part.is_Mul:
      return chain(Node("*", 2), [*map(convert, part.as_ordered_factors())])
    elif part.is_Pow and part.exp.is_Integer and 0 < part.exp <= MAX_DEPTH:
      return chain(Node("*", 2), [convert(part.base)] * int(part.exp))
    elif isinstance(part, sympy.floor) and not part.args[0].is_integer:
      top, bottom = sympy.fraction(sympy.together(part.args[0]))
      if bottom.is_positive or isinstance(bottom, sympy.Abs):
        return _OVER, convert(top), convert(bottom)
    elif isinstance(part, sympy.Abs | sympy.sign):
      inner, zero = convert(part.args[0]), Node("0")
      if isinstance(part, sympy.Abs):
        return Node("max", 2), inner, (_NEGATE, inner)
      return _MINUS, (Node(">", 2), inner, zero), (Node("<", 2), inner, zero)
    elif isinstance(part, sympy.ITE):
      return Node("select", 3), *map(convert, part.args)
    elif part.is_Piecewise and part.args[-1].cond is sympy.true:
      result = convert(part.args[-1].expr)
      for branch, test in part.args[-2::-1]:
        result = (Node("select", 3), convert(test), convert(branch), result)
      return result
    if isinstance(part, AppliedUndef) and IS_NAME(part.name) and part.args:
      node = language.node(part.name, len(part.args))
      if node not in language.by_node or not language.values:
        return node, *map(convert, part.args)
    known = classes.get(part.func)
    if known in language.by_node and (
      part.func is not sympy.Mod or language.values == "real" or part.args[1].is_positive
    ):
      operands = [*map(convert, part.args)]
      if known.arity == len(operands):
        return known, *operands
      if known.arity == 2:
        return chain(known, operands)
    name = str(part) if part.is_Atom else part.func.__name__
    raise UserError(f"The {language.name} language has nothing for SymPy's {name}.")

  def product(part: Any) -> Nested:
    scale, rest = part.as_coeff_Mul(rational=True)
    factors = [each for each in rest.as_ordered_factors() if each != 1]
    above = [convert(each) for each in factors if not _is_reciprocal(each)]
    below = [convert(each.base**-each.exp) for each in factors if _is_reciprocal(each)]
    if abs(scale.p) != 1 or not above:
      above.insert(0, number(scale.p).root)
    elif scale.p == -1:
      above[0] = (_NEGATE, above[0])
    below[:0] = [number(scale.q).root] * (scale.q > 1)
    top = chain(Node("*", 2), above)
    return (_OVER, top, chain(Node("*", 2), below)) if below else top

  try:
    return flattened(convert(value))
  except RecursionError:
    raise UserError("This SymPy expression is nested too deeply.") from None


def _is_reciprocal(part: Any) -> bool:
  return bool(part.is_Pow and part.exp.is_Rational and part.exp < 0)
