"""Expanding a bracketed polynomial and collecting its terms."""

import functools
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from flint import fmpz_mpoly_ctx

from jaxsym.expr.examples import Example
from jaxsym.expr.routes import Route
from jaxsym.expr.tree import Expr, Nested, Node, flattened
from jaxsym.files.errors import unknown_name

_ADD, _TIMES, _POWER = (Node(name, 2) for name in "+*^")
_VARIABLES = ("x", "y", "z")
_POWER_SHARE = 0.1
_MAX_TERMS = 64


class _Signature(NamedTuple):
  leaves: str
  operators: int
  powers: bool = False


# As counted in the authors' files. Exponents are 2 or 3.
SIGNATURES = {
  "poly1": _Signature("01x", 7),
  "poly2": _Signature("01xy", 7),
  "poly3": _Signature("01xyz", 12),
  "poly4": _Signature("012xyz", 12),
  "poly5": _Signature("01xy", 12, powers=True),
  "poly6": _Signature("012xyz", 12, powers=True),
}


class Polynomial(Route):
  """Random terms like those of the authors' sets, each with its expansion."""

  sets: tuple[str, ...] = tuple(SIGNATURES)

  def check(self) -> None:
    for name in {*(self.sets or [""])} - {*SIGNATURES}:
      raise unknown_name("set of polynomials", name, SIGNATURES)

  def draw(self, random: np.random.Generator) -> list[Example]:
    examples = []
    for index in random.integers(len(self.sets), size=self.shard_size):
      signature = SIGNATURES[self.sets[index]]
      draws = random.random(3 * signature.operators + 2).tolist()
      term = flattened(_term(1 + int(draws.pop() * signature.operators), signature, draws))
      if target := expansion(term):
        examples.append(Example(term, target))
    return examples


def _term(operators: int, signature: _Signature, draws: list[float]) -> Nested:
  """Each operator below this one goes left or right by a coin, which fits the authors' shapes."""
  if not operators:
    return Node(signature.leaves[int(draws.pop() * len(signature.leaves))])
  kind, place = draws.pop(), draws.pop()
  share = _POWER_SHARE * signature.powers
  if kind < share:
    return _POWER, _term(operators - 1, signature, draws), Node("23"[place < 0.5])
  left = int(place * 2 ** (operators - 1)).bit_count()
  sides = [_term(count, signature, draws) for count in (left, operators - 1 - left)]
  return _ADD if kind < (1 + share) / 2 else _TIMES, *sides


def expansion(term: Expr) -> Expr | None:
  """Orders terms by descending powers of x, then y, then z. Returns None if they are too many."""
  ring = fmpz_mpoly_ctx.get(_VARIABLES, "lex")
  variables = dict(zip(_VARIABLES, ring.gens(), strict=True))
  functions = {_ADD: operator.add, _TIMES: operator.mul, _POWER: operator.pow}

  def combine(node: Node, operands: list[Any]) -> Any:
    if node is _POWER and len(ring.constant(0) + operands[0]) > _MAX_TERMS:
      raise OverflowError
    return functions[node](*operands) if operands else variables.get(node.name, node.value)

  try:
    polynomial = ring.constant(0) + term.fold(combine)
    if len(polynomial) > _MAX_TERMS or polynomial.leading_coefficient() > 10**30:
      return None
  except OverflowError:
    return None
  terms = [_monomial(int(scale), powers) for powers, scale in polynomial.terms()]
  return flattened(_chain(_ADD, terms or [Node("0")]))


@functools.lru_cache(maxsize=2**14)
def _monomial(scale: int, powers: tuple[int, ...]) -> Nested:
  factors: list[Nested] = [
    Node(name) if power == 1 else (_POWER, Node(name), Node(str(power)))
    for name, power in zip(_VARIABLES, powers, strict=True)
    if power
  ]
  return _chain(_TIMES, [Node(str(scale))] * (scale != 1 or not factors) + factors)


def _chain(node: Node, parts: Sequence[Nested]) -> Nested:
  return functools.reduce(lambda left, right: (node, left, right), parts)
