"""The batched evaluator's route on the host, for searches whose every batch has a new shape.

It compiles nothing. As on the device, the nodes of one depth and operator are worked out together.
"""

import array
import collections
import functools
import itertools
import operator
import types
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jaxsym.encoding.links import link
from jaxsym.expr.arrays import apply
from jaxsym.expr.exact import meaning
from jaxsym.expr.language import OPERANDS, Language
from jaxsym.expr.reals import REAL
from jaxsym.expr.tree import Expr, Node, call, variable
from jaxsym.files.errors import UserError

# Takes a sequence with the values of each variable.
Function = Callable[[Any], Any]
# By one operand: a function of them all; the index of the operand that it equals; or 1.0 or -1.0.
Slope = Function | int | float

# Nodes times points in one table.
_VALUES, _MOST_POINTS = 2**22, 2**12


def _sine(angle: Any) -> Any:
  half = np.tan(angle * 0.5)
  return 2 * half / (1 + half * half)


def _cosine(angle: Any) -> Any:
  half = np.tan(angle * 0.5)
  return 2 / (1 + half * half) - 1


# In float64, NumPy has no vector routine for these two. On some CPUs it has one for the tangent.
_TANGENT = np.lib.introspect.opt_func_info("^tan$").get("tan", {}).get("dd", {})
_WAVES = {"sin": _sine, "cos": _cosine}
QUICK_NUMPY = types.SimpleNamespace(
  **vars(np) | ({} if _TANGENT.get("current", "baseline").startswith("baseline") else _WAVES)
)


def function_of(expression: Expr, names: Sequence[str], language: Language, xp: Any) -> Function:
  """Returns a real expression as a function over NumPy's or JAX's arrays."""
  places = {Node(name): place for place, name in enumerate(names)}

  def step(node: Node) -> Callable[..., Any]:
    """A leaf's takes all the values, and an operator's its operands."""
    if node.value is not None:
      value = np.float64(node.name) if xp is np else float(node.name)
      return lambda _: value
    if node in places:
      return operator.itemgetter(places[node])
    meant = language.operator(node)
    if (kernel := meant.array) is None:
      # A definition gets values, so that an operand which it uses twice is computed once.
      definition = language.formula(meaning(meant.definition, node))
      defined = function_of(definition, OPERANDS[: node.arity], language, xp)
      return lambda *operands: defined(operands)
    if meant.gives == "truth":
      return lambda *operands: 1.0 * kernel(xp, *operands[: node.arity])
    return functools.partial(kernel, xp) if node.arity else lambda _: kernel(xp)

  def run(values: Any) -> Any:
    stack: list[Any] = []
    for arity, function in steps:
      if arity:
        stack[-arity:] = [function(*stack[-arity:])]
      else:
        stack.append(function(values))
    return stack[0]

  # Operands come first, from the left, so that a long sum keeps few arrays alive.
  order = sorted(range(len(expression)), key=lambda at: (expression.ends[at], -at))
  steps = [(expression.nodes[at].arity, step(expression.nodes[at])) for at in order]
  return steps[0][1] if len(steps) == 1 else run


def numbered(
  expressions: Sequence[Expr], variables: Sequence[str], language: Language
) -> tuple[list[Node], Int[np.ndarray, " node"]]:
  """Lists the operators, the variables and then the numbers, and gives each node's place there."""
  known = [*language.by_node, *map(Node, variables)]
  if len(set(known)) < len(known):
    raise UserError(f"The variables {', '.join(variables)} hold a repeat, or a constant's name.")
  nodes: list[Node] = []
  for each in expressions:
    nodes += each.nodes
  codes = collections.defaultdict(itertools.count().__next__)  # type: ignore[var-annotated]
  # One call looks them all up, in half the time of a loop.
  places = np.frombuffer(array.array("q", operator.itemgetter(*known, *nodes)(codes)), np.int64)
  for node in [*codes][len(known) :]:
    if node.arity:
      language.operator(node)
    if node.value is None:
      raise UserError(f"No values were given for the variable '{node.name}'.")
  return [*codes], places[len(known) :]


def number_code(language: Language) -> int:
  """Codes are the operators' indices, then this one for any number, and then the variables'."""
  return len(language.operators)


@functools.cache
def _kernels(language: Language, code: int, strict: bool) -> tuple[Function, list[Slope]]:
  meant = language.operators[code]
  node, names = Node(meant.name, meant.arity), OPERANDS[: meant.arity]
  compiled = functools.partial(function_of, names=names, language=language, xp=QUICK_NUMPY)

  plain = function_of(
    call(meant.name, *map(variable, names)), names, language, np if strict else QUICK_NUMPY
  )
  # Outside their domains, these are NaN or infinite by IEEE's rules, and they pass NaN on.
  is_ieee = meant is REAL.by_node.get(node) and meant.slopes and meant.name != "^"

  def marked(operands: Any) -> Any:
    if is_ieee:
      result = plain(operands)
      if not (meant.domain and np.isinf(result).any()):
        return result
    return apply(np, language, operands[0].dtype, node, [*operands[: meant.arity]])

  whole = marked if strict else plain

  def slope(text: str) -> Slope:
    if text in ("1", "-1"):
      return float(text)
    return names.index(text) if text in [*names] else compiled(language.formula(text))

  def difference(index: int, operands: list[Any]) -> Any:
    step = 1e-6 * (abs(operands[index]) + 1e-6)
    above, below = (
      whole([each + way * step * (at == index) for at, each in enumerate(operands)])
      for way in (1, -1)
    )
    return (above - below) / (2 * step)

  if meant.slopes is None:
    return whole, [functools.partial(difference, index) for index in range(meant.arity)]
  return whole, [*map(slope, meant.slopes)]


@functools.cache
def _arities(language: Language) -> Int[np.ndarray, " code"]:
  return np.array([*(each.arity for each in language.operators), 0])


class _Group(NamedTuple):
  """The nodes of one depth and operator: the rows that they read, and those that they fill."""

  function: Function
  slopes: list[Slope]
  operands: list[Int[np.ndarray, " member"]]
  place: slice


class _Sweep(NamedTuple):
  """How slopes pass from the roots down.

  Attributes:
    readers: The row that reads each row. Those of variables are not used.
    slope_rows: Where the reader's slope by each row is.
    worked: For each group, the slopes that must be worked out, and their rows.
    size: The rows of the table.
  """

  readers: Int[np.ndarray, " row"]
  slope_rows: Int[np.ndarray, " row"]
  worked: list[list[tuple[Function, slice]]]
  size: int


class HostPrograms:
  """Expressions, given as codes in prefix order, whose numbers are supplied at each run.

  A value's row lies in a table of the variables, the other nodes by depth and operator, the slopes
  that must be worked out, and then 1 and -1.

  Args:
    own_points: Whether each expression has points of its own.
    strict: Whether all that is undefined is NaN, as on the device. Otherwise 1/0 is infinite, and
      1/(1/0) is 0, which is quicker.
  """

  def __init__(
    self,
    codes: Int[np.ndarray, " node"],
    variables: int,
    language: Language,
    own_points: bool = False,
    strict: bool = False,
  ) -> None:
    number, codes = number_code(language), codes.astype(np.intp)
    arities = _arities(language)[np.minimum(codes, number)]
    links, depths = link(arities, max(1, arities.max()))
    owners = np.cumsum(depths == 0) - 1 if own_points else np.zeros(1, int)
    first = variables * (int(owners[-1]) + 1)

    nodes = np.flatnonzero(codes <= number)
    keys = depths[nodes] * (number + 1) + codes[nodes]
    nodes = nodes[np.argsort(keys.astype(np.min_scalar_type(keys.max(initial=0))), kind="stable")]
    rows = codes + (owners * variables - number - 1)
    rows[nodes] = np.arange(first, first + len(nodes))
    self._roots, self._numbers = rows[depths == 0], rows[codes == number]
    self._rows, self._first, self._last = rows, first, first + len(nodes)

    counts = np.bincount(keys)
    present = np.flatnonzero(counts)
    spans = itertools.pairwise([0, *counts[present].cumsum().tolist()])
    operands = [rows[each[nodes]] for each in links]
    self._groups: list[_Group] = []
    # Where the rows of each depth end.
    self._levels: dict[int, int] = {0: first}
    for key, (start, end) in zip(present.tolist(), spans, strict=True):
      depth, code = divmod(key, number + 1)
      self._levels[depth] = first + end
      if code < number:
        function, slopes = _kernels(language, code, strict)
        read = [each[start:end] for each in operands[: len(slopes)]]
        self._groups.append(_Group(function, slopes, read, slice(first + start, first + end)))

  @functools.cached_property
  def _sweep(self) -> _Sweep:
    readers, slope_rows = np.zeros((2, self._last), np.intp)
    worked: list[list[tuple[Function, slice]]] = []
    spare = self._last
    for _, slopes, operands, place in self._groups:
      worked.append([])
      for read, slope in zip(operands, slopes, strict=True):
        readers[read] = np.arange(place.start, place.stop)
        if callable(slope):
          slope_rows[read] = np.arange(spare, spare + len(read))
          worked[-1].append((slope, slice(spare, spare := spare + len(read))))
        else:
          slope_rows[read] = operands[slope] if isinstance(slope, int) else -1 - (slope > 0)
    return _Sweep(readers, slope_rows, worked, spare + 2)

  def values(
    self, constants: Float[np.ndarray, " number"], points: Float[np.ndarray, "*own variable point"]
  ) -> Float[np.ndarray, "expression point"]:
    return self._table(constants, points, False)[self._roots]

  def with_slopes(
    self, constants: Float[np.ndarray, " number"], points: Float[np.ndarray, "*own variable point"]
  ) -> tuple[Float[np.ndarray, "expression point"], Float[np.ndarray, "number point"]]:
    """Also returns the slope of each expression by each of its numbers."""
    table = self._table(constants, points, True)
    return table[self._roots], self._swept(table)[self._numbers]

  def by_node(
    self, constants: Float[np.ndarray, " number"], points: Float[np.ndarray, "*own variable point"]
  ) -> tuple[Float[np.ndarray, "node point"], Float[np.ndarray, "node point"]]:
    """Returns each node's value, and its expression's slope by it, unless it is a variable."""
    table = self._table(constants, points, True)
    return table[self._rows], self._swept(table)[self._rows]

  @np.errstate(all="ignore")
  def _table(self, constants: np.ndarray, points: np.ndarray, slopes: bool) -> np.ndarray:
    table = np.empty(
      (self._sweep.size if slopes else self._last + 2, points.shape[-1]), points.dtype
    )
    table[: self._first] = points.reshape(self._first, points.shape[-1])
    table[self._numbers], table[-2], table[-1] = constants[:, None], 1, -1
    for at, (function, _, operands, place) in reversed([*enumerate(self._groups)]):
      given = [table.take(rows, axis=0) for rows in operands]
      table[place] = function(given or table[-1:])
      for slope, spare in self._sweep.worked[at] if slopes else ():
        table[spare] = slope(given)
    return table

  @np.errstate(all="ignore")
  def _swept(self, table: np.ndarray) -> np.ndarray:
    slopes, (readers, slope_rows, *_) = np.empty_like(table[: self._last]), self._sweep
    slopes[: self._levels[0]] = 1
    for start, end in itertools.pairwise(self._levels.values()):
      above = slopes.take(readers[start:end], axis=0)
      np.multiply(above, table.take(slope_rows[start:end], axis=0), out=slopes[start:end])
    return slopes


def values_on_host(
  expressions: Sequence[Expr],
  variables: Sequence[str],
  points: Float[np.ndarray, "variable point"],
  language: Language,
) -> Float[np.ndarray, "expression point"]:
  """Works through parts whose tables stay in the cache."""
  results = np.empty((len(expressions), points.shape[1]), points.dtype)
  width, number = int(np.clip(points.shape[1], 1, _MOST_POINTS)), number_code(language)
  nodes = np.cumsum([0, *(len(each.nodes) for each in expressions)])
  edges = np.unique(nodes[:-1] * width // _VALUES, return_index=True)[1].tolist()
  for first, last in itertools.pairwise([*edges, len(expressions)]):
    lookup, places = numbered(expressions[first:last], variables, language)
    is_number = places >= number + len(variables)
    numbers = [0 if each.value is None else float(each.name) for each in lookup]
    with np.errstate(over="ignore"):
      values = np.array(numbers).astype(points.dtype)
    codes = np.where(is_number, number, places + (places >= number))
    programs = HostPrograms(codes, len(variables), language, strict=True)
    for start in range(0, points.shape[1], width):
      part = slice(start, start + width)
      results[first:last, part] = programs.values(values[places[is_number]], points[:, part])
  return results
