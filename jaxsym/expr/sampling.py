"""Random expressions with uniform shapes, after Lample and Charton (2020)."""

import functools
import itertools
import re
from collections.abc import Sequence
from typing import Annotated

import numpy as np
import pydantic

from jaxsym.expr.language import Language
from jaxsym.expr.languages import as_language
from jaxsym.expr.notations import infix
from jaxsym.expr.notations.prefix import THEIR_NAMES
from jaxsym.expr.tree import Expr, Node
from jaxsym.files.errors import UserError, unknown_name
from jaxsym.training.config import Config, Fraction, Natural

MAX_OPERATORS = 200

_DEFAULT_OPERATORS = {
  # The weights of the authors' released example.
  "real": "add:10 mul:10 div:5 sub:3 sqrt:4 square:4 log:4 exp:4 sin:4 cos:4 tan:4 cube:2 pow4"
  " pow5 asin acos atan sinh cosh tanh asinh acosh atanh",
  "halide": "+:10 -:6 *:5 /:4 %:1 min:4 max:3 <:1 <=:1 ==:1",
}
# These are written as the powers that they stand for.
_SPELT_OUT = ("square", "cube", "pow4", "pow5", "inv")


def count_trees(operators: int, kinds: Sequence[int] = (1, 1, 1)) -> int:
  """Counts the trees of this many operators, given how many labels each arity has, from 0."""
  return _completions(operators, tuple(kinds))[operators][1]


@functools.cache
def _completions(most: int, kinds: tuple[int, ...]) -> list[list[int]]:
  """Returns, by operators and then by open slots, the number of ways to fill the slots."""
  growth = max(0, len(kinds) - 2)
  rows = [[0, *(kinds[0] ** slots for slots in range(1, growth * most + 2))]]
  for _ in range(most):
    row = [0]
    for slots in range(1, len(rows[-1]) - growth):
      placed = (count * rows[-1][slots + arity - 1] for arity, count in enumerate(kinds) if arity)
      row.append(kinds[0] * row[-1] + sum(placed))
    rows.append(row)
  return rows


@functools.cache
def _chances(most: int, kinds: tuple[int, ...]) -> np.ndarray:
  """Returns the chance that the next node's arity is at most each, by operators and slots left."""
  ways = _completions(most, kinds)
  table = np.ones((most + 1, len(ways[0]), len(kinds) - 1))
  for left in range(1, most + 1):
    for slots in range(1, len(ways[left])):
      counts = [
        count * ways[left - bool(arity)][slots + arity - 1] for arity, count in enumerate(kinds)
      ]
      table[left, slots] = [each / ways[left][slots] for each in itertools.accumulate(counts[:-1])]
  return table


def sample_shapes(
  random: np.random.Generator, operators: np.ndarray, arities: Sequence[int]
) -> np.ndarray:
  """Returns a row of arities in prefix order, padded with -1, for each count of operators."""
  kinds = tuple(int(arity in (0, *arities)) for arity in range(max(arities) + 1))
  chances = _chances(int(operators.max()), kinds)
  left, slots, columns = operators.copy(), np.ones_like(operators), []
  while slots.any():
    arity = (random.random((len(left), 1)) >= chances[left, slots]).sum(axis=1)
    columns.append(np.where(slots > 0, arity, -1))
    left, slots = left - (arity > 0), np.where(slots > 0, slots + arity - 1, 0)
  return np.stack(columns, axis=1)


class Sampler(Config):
  """Draws a count of operators, then a shape, then a label for each node by its arity.

  Attributes:
    operators: Each with an optional weight, as in `add:10`. By default, the language's usual ones.
    smallest: The fewest operators.
    largest: The most.
    integers: The least and greatest at a leaf.
    integer_share: The chance that a leaf is an integer.
  """

  language: str = "real"
  operators: tuple[str, ...] | None = None
  smallest: Natural = 1
  largest: Annotated[Natural, pydantic.Field(le=MAX_OPERATORS)] = 15
  variables: tuple[str, ...] = ("x",)
  integers: tuple[int, int] = (1, 5)
  integer_share: Fraction = 0.25

  def check(self) -> None:
    if self.smallest > self.largest or not 0 <= self.integers[1] - self.integers[0] <= 10**5:
      raise UserError("A range of operators or integers runs backwards, or has over 100,000.")
    if not self.variables and self.integer_share < 1:
      raise UserError("With no variables, integer_share must be 1.")
    _labels(self)

  def resolved_language(self) -> Language:
    """Override this to sample from a language of your own."""
    return as_language(self.language)

  def sample(self, random: np.random.Generator, count: int) -> list[Expr]:
    """Returns trees as they are drawn, repeats included."""
    if not count:
      return []
    labels = _labels(self)
    operators = random.integers(self.smallest, self.largest + 1, count)
    shapes = sample_shapes(random, operators, [arity for arity in labels if arity])
    arities = shapes[shapes >= 0]
    nodes = np.empty(len(arities), object)
    for arity, (options, weights) in labels.items():
      places = np.flatnonzero(arities == arity)
      nodes[places] = options[random.choice(len(options), len(places), p=weights)]
    flat, ends = tuple(nodes.tolist()), (shapes >= 0).sum(axis=1).cumsum().tolist()
    return [Expr(flat[start:end]) for start, end in itertools.pairwise([0, *ends])]


def spelt_out(expression: Expr, language: Language) -> Expr:
  """Writes `square(x)` as `x^2`, and so on."""
  for position in range(len(expression) - 1, -1, -1):
    node = expression.nodes[position]
    if node.name in _SPELT_OUT and (operator := language.by_node.get(node)) and operator.definition:
      operand = {"a": expression.subtree(position + 1)}
      expression = expression.replace(
        position, language.formula(operator.definition).substitute(operand)
      )
  return expression


@functools.cache
def _labels(sampler: Sampler) -> dict[int, tuple[np.ndarray, np.ndarray]]:
  """Returns the nodes of each arity, and their chances."""
  language, share = sampler.resolved_language(), sampler.integer_share
  weights: dict[Node, float] = {}
  for name in sampler.variables:
    if len(leaf := infix.read(name, language)) > 1 or leaf.root.value is not None:
      raise UserError(f"'{name}' cannot be a variable.")
    weights[leaf.root] = (1 - share) / len(sampler.variables)
  integers = range(sampler.integers[0], sampler.integers[1] + 1)
  weights |= {Node(str(value)): share / len(integers) for value in integers}

  known = {node.name: node for node in reversed(language.by_node) if node.arity}
  known |= {name: node for name, node in THEIR_NAMES.items() if node in language.by_node}
  usual = _DEFAULT_OPERATORS.get(language.name, " ".join(known)).split()
  if not (entries := usual if sampler.operators is None else sampler.operators):
    raise UserError("Name some operators to sample, as in add:10,sin:4.")
  for entry in entries:
    name, _, weight = entry.partition(":")
    if name not in known:
      raise unknown_name("operator", name, known)
    if not re.fullmatch(r"([0-9]{0,9}\.?[0-9]{1,9})?", weight):
      raise UserError(f"The weight in '{entry}' must be a number that is not negative.")
    weights[known[name]] = float(weight or 1)

  labels = {}
  for arity, group in itertools.groupby(
    sorted((node for node in weights if weights[node]), key=lambda node: node.arity),
    lambda node: node.arity,
  ):
    nodes = np.array([*group], object)
    chances = np.array([weights[node] for node in nodes])
    labels[arity] = nodes, chances / chances.sum()
  if len(labels) < 2:
    raise UserError("Some operator must have a weight above zero.")
  return labels
