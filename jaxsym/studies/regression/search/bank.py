"""A bank of terms, grown in layers as DeepSymNet's are, with those of equal values merged.

Only values are worked out. A term becomes a formula when a fit picks it.
"""

import functools
import itertools
from collections.abc import Callable, Collection, Iterator
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from jaxsym.expr.host import QUICK_NUMPY
from jaxsym.expr.tree import Node
from jaxsym.studies.regression import sums
from jaxsym.studies.regression.skeletons import LANGUAGE
from jaxsym.studies.regression.sums import Sum, Term

_RARE = ("tan", "tanh", "asin", "atan", "abs")
_FREQUENCIES = (0.3, 0.6, 1.5, 2.0, 2.5, 3.0, 3.5, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0, 10.0)
_RATES = (0.25, 0.5, 2.0, 3.5)
_SHIFTS = (0.3, 2.0, 3.0, 5.0)


class _Step(NamedTuple):
  """A way to make a term of one or two others.

  Attributes:
    cost: What it adds to theirs.
    on_values: Works on their values.
    on_formulas: Works on their formulas.
  """

  cost: int
  on_values: Callable[..., Any]
  on_formulas: Callable[..., Sum]
  arity: int = 1


def _function(name: str, cost: int, scale: float = 1.0) -> _Step:
  apply: Any = LANGUAGE.operator(Node(name, 1)).array
  return _Step(
    cost,
    lambda a: apply(QUICK_NUMPY, a if scale == 1 else scale * a),
    lambda a: sums.total([sums.applied(name, sums.scaled(a, scale))]),
  )


def _shift(by: float, cost: int, sign: float = 1.0) -> _Step:
  return _Step(cost, lambda a: sign * a + by, lambda a: sums.with_offset(sums.scaled(a, sign), by))


def _steps(operators: Collection[str]) -> list[_Step]:
  one = sums.constant(1.0)
  steps = [
    _Step(0, np.multiply, sums.times, 2),
    _Step(1, np.square, lambda a: sums.times(one, a, 4)),
    _Step(1, np.add, lambda a, b: sums.total(a.terms + b.terms), 2),
    _Step(1, np.subtract, lambda a, b: sums.total(a.terms + sums.scaled(b, -1).terms), 2),
    *(_shift(1.0, 1, sign) for sign in (1, -1)),
    *(_shift(by, 2, sign) for by in _SHIFTS for sign in (1, -1)),
  ]
  if "/" in operators:
    steps[1:1] = [
      _Step(0, np.divide, lambda a, b: sums.times(a, b, -2), 2),
      _Step(1, np.reciprocal, lambda a: sums.times(one, a, -2)),
    ]
  for name in sorted({*operators} & {"sqrt", *sums.FUNCTIONS}):
    steps.append(_function(name, 2 if name in _RARE else 1))
    steps += [_function(name, 2, by) for by in _FREQUENCIES if name in ("sin", "cos")]
  if "exp" in operators:
    steps += [
      _function("exp", 1, -1),
      *(_function("exp", 2, way * by) for by in _RATES for way in (1, -1)),
    ]
  return steps


class Bank:
  """Term 0 is the constant 1, and the variables follow. Cheaper terms come first.

  Attributes:
    values: Each term's, at each point.
    costs: About the number of variables and functions in each.
  """

  def __init__(
    self,
    x: Float[np.ndarray, "variable point"],
    operators: Collection[str],
    random: np.random.Generator,
  ) -> None:
    self._steps, self._random = _steps(operators), random
    self._probe = random.normal(size=(x.shape[1],))
    self.values = np.vstack([np.ones_like(x[:1]), x])
    self.costs = np.array([0] + [1] * len(x))
    self._recipes = np.zeros((len(self.costs), 3), int)
    self._keys = self._keyed(self.values)
    self._built = {0: sums.constant(1.0)} | {1 + at: sums.variable(at) for at in range(len(x))}

  @functools.cached_property
  def norms(self) -> Float[np.ndarray, " term"]:
    return np.linalg.norm(self.values, axis=1)

  @functools.cached_property
  def units(self) -> Float[np.ndarray, "term point"]:
    """The values over their norms, in float32. The bank must not grow after this is read."""
    return (self.values / self.norms[:, None]).astype(np.float32)

  def formula(self, index: int) -> Sum:
    """May raise any of `sums.UNBUILDABLE`."""
    if index not in self._built:
      number, *operands = self._recipes[index].tolist()
      step = self._steps[number]
      self._built[index] = step.on_formulas(*map(self.formula, operands[: step.arity]))
    return self._built[index]

  def term(self, index: int, weight: float) -> Term:
    term = sums.raised(self.formula(index), 2)
    return term.weighted(term.weight * weight)

  @np.errstate(all="ignore")
  def grow(self, most: int) -> None:
    """Adds a layer of the next cost. If it would have over `most` terms, they are sampled."""
    cost = int(self.costs[-1]) + 1
    options = [*self._options(cost)]
    share = _fair_share([len(left) * len(right) for _, left, right in options], most)
    recipes, values = [], []
    for number, left, right in options:
      count, step = len(left) * len(right), self._steps[number]
      picks = np.arange(count) if count <= share else self._random.integers(count, size=share)
      operands = left.start + picks // len(right), right.start + picks % len(right)
      recipes.append(np.stack([np.full(len(picks), number), *operands], axis=1))
      values.append(step.on_values(*(self.values[each] for each in operands[: step.arity])))
    table = np.vstack(values)
    keys = self._keyed(table)
    _, firsts = np.unique(np.concatenate([self._keys, keys]), return_index=True)
    new = firsts[firsts >= len(self._keys)] - len(self._keys)
    new = self._random.permutation(new[np.isfinite(keys[new])])
    self._keys = np.concatenate([self._keys, keys[new]])
    self._recipes = np.vstack([self._recipes, np.vstack(recipes)[new]])
    self.values = np.vstack([self.values, table[new]])
    self.costs = np.append(self.costs, np.full(len(new), cost))

  def _options(self, cost: int) -> Iterator[tuple[int, range, range]]:
    starts = np.searchsorted(self.costs, np.arange(cost + 1)).tolist()
    layers = [range(*ends) for ends in itertools.pairwise(starts)]
    for number, step in enumerate(self._steps):
      left = cost - step.cost
      if step.arity == 1 and left > 0:
        yield number, layers[left], range(1)
      for first in range(1, left) if step.arity == 2 else ():
        if step.on_values is np.divide or 2 * first <= left:
          yield number, layers[first], layers[left - first]

  @np.errstate(all="ignore")
  def _keyed(self, values: np.ndarray) -> Float[np.ndarray, " term"]:
    """Terms that are multiples of one another get one key, and a useless term gets NaN."""
    norms = np.sqrt(np.einsum("tp,tp->t", values, values))
    sound = (norms > 1e-60) & (norms < 1e60)
    return np.where(sound, (abs(values @ self._probe) / norms).round(11), np.nan)


def _fair_share(counts: list[int], most: int) -> int:
  """Returns the limit on each count that brings their sum down to `most`."""
  for done, count in enumerate(sorted(counts)):
    if count * (len(counts) - done) > most:
      return most // (len(counts) - done)
    most -= count
  return max(counts)
