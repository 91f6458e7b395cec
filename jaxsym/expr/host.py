"""The batched evaluator's route on the host, for searches whose every batch has a new shape.

It compiles nothing. As on the device, the nodes of one depth and operator are worked out together.
Values are IEEE's: what is undefined is NaN or infinite.
"""

import array
import collections
import functools
import itertools
import operator
import types
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from jaxsym.encoding.links import link
from jaxsym.expr.exact import meaning
from jaxsym.expr.language import OPERANDS, Language, Operator
from jaxsym.expr.tree import Expr, Node, call, variable
from jaxsym.files.errors import UserError

# Takes a sequence with the values of each variable.
Function = Callable[[Any], Any]


def _sine(angle: Any) -> Any:
  half = np.tan(angle * 0.5)
  return 2 * half / (1 + half * half)


def _cosine(angle: Any) -> Any:
  half = np.tan(angle * 0.5)
  return 2 / (1 + half * half) - 1


# In float64, NumPy has a vector routine for the tangent, but none for these two.
QUICK_NUMPY = types.SimpleNamespace(**vars(np) | {"sin": _sine, "cos": _cosine})


def function_of(expression: Expr, names: Sequence[str], language: Language, xp: Any) -> Function:
  """Returns a real expression as a function over NumPy's or JAX's arrays."""
  places = {Node(name): place for place, name in enumerate(names)}

  def combine(node: Node, operands: list[Function]) -> Function:
    if node.value is not None:
      value = np.float64(node.name) if xp is np else float(node.name)
      return lambda _: value
    if node in places:
      return operator.itemgetter(places[node])
    meant = language.operator(node)
    if (apply := meant.array) is None:
      return language.expand(meaning(meant.definition, node), operands, combine)
    if meant.gives == "truth":
      return lambda values: 1.0 * apply(xp, *[each(values) for each in operands])
    return lambda values: apply(xp, *[each(values) for each in operands])

  return expression.fold(combine)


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
  places = np.asarray(array.array("q", operator.itemgetter(*known, *nodes)(codes)))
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
def _kernels(
  language: Language, meant: Operator
) -> tuple[Function, list[Function | int | float]]:
  """Returns an operator, and its slope by each operand: a function, an operand's index, or ±1.0."""
  names = OPERANDS[: meant.arity]
  compiled = functools.partial(function_of, names=names, language=language, xp=QUICK_NUMPY)
  whole = compiled(call(meant.name, *map(variable, names)))

  def slope(text: str) -> Function | int | float:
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


class HostPrograms:
  """Expressions, given as codes in prefix order, whose numbers are supplied at each run.

  A value's row lies in a table of the variables, the other nodes by depth and operator, the slopes
  that must be worked out, and then 1 and -1.

  Args:
    own_points: Whether each expression has points of its own.
  """

  def __init__(
    self, codes: Int[np.ndarray, " node"], variables: int, language: Language, own_points: bool = False
  ) -> None:
    number, codes = number_code(language), codes.astype(np.intp)
    arities = _arities(language)[np.minimum(codes, number)]
    links, depths = link(arities, max(1, arities.max()))
    owners = np.cumsum(depths == 0) - 1
    self._first = first = variables * (owners[-1] + 1 if own_points else 1)

    nodes = np.flatnonzero(codes <= number)
    keys = depths[nodes] * (number + 1) + codes[nodes]
    nodes = nodes[np.argsort(keys.astype(np.min_scalar_type(keys.max(initial=0))), kind="stable")]
    rows = codes - (number + 1) + (owners * variables if own_points else 0)
    rows[nodes] = first + np.arange(len(nodes))
    self._roots, self._numbers = rows[depths == 0], rows[codes == number]
    self._rows, self._last = rows, first + len(nodes)

    # By row: who reads it, and where the reader's slope by it is. Variables' entries are unused.
    self._readers, self._slope_rows = np.zeros((2, self._last), np.intp)
    self._groups = []
    counts = np.bincount(keys)
    present = np.flatnonzero(counts)
    ends = counts[present].cumsum()
    operands_by_row, spare = [rows[each[nodes]] for each in links], self._last
    for key, start, end in zip(present.tolist(), [0, *ends.tolist()], ends.tolist(), strict=False):
      if (code := key % (number + 1)) == number:
        continue
      function, slopes = _kernels(language, language.operators[code])
      operands, worked = [each[start:end] for each in operands_by_row[: len(slopes)]], []
      for read, slope in zip(operands, slopes, strict=True):
        self._readers[read] = np.arange(first + start, first + end)
        if callable(slope):
          self._slope_rows[read] = np.arange(spare, spare + end - start)
          worked.append((slope, slice(spare, spare := spare + end - start)))
        else:
          sign_row = -2 if slope > 0 else -1
          self._slope_rows[read] = operands[slope] if isinstance(slope, int) else sign_row
      self._groups.append((function, operands, slice(first + start, first + end), worked))
    self._size = spare + 2
    self._levels = (first + np.bincount(depths[nodes], minlength=1).cumsum()).tolist()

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
    table = np.empty((self._size if slopes else self._last + 2, points.shape[-1]), points.dtype)
    table[: self._first] = points.reshape(self._first, points.shape[-1])
    table[self._numbers], table[-2], table[-1] = constants[:, None], 1, -1
    for function, operands, place, worked in reversed(self._groups):
      given = [table.take(rows, axis=0) for rows in operands]
      table[place] = function(given)
      for slope, spare in worked if slopes else ():
        table[spare] = slope(given)
    return table

  @np.errstate(all="ignore")
  def _swept(self, table: np.ndarray) -> np.ndarray:
    slopes = np.empty_like(table[: self._last])
    slopes[: self._levels[0]] = 1
    for start, end in itertools.pairwise(self._levels):
      above = slopes.take(self._readers[start:end], axis=0)
      np.multiply(above, table.take(self._slope_rows[start:end], axis=0), out=slopes[start:end])
    return slopes
