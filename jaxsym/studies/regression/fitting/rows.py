"""A table's rows, in a seeded order, with some held out, and a formula's errors on them."""

import dataclasses
from collections.abc import Sequence
from typing import Self

import numpy as np
from jaxtyping import Float

from jaxsym.expr.tree import Expr
from jaxsym.studies.regression.fitter import Points
from jaxsym.studies.regression.skeletons import values_at

# With fewer rows, the search needs them all.
FEWEST_TO_HOLD_OUT = 40
_HELD_SHARE = 0.15
_MOST_TO_SORT, _MOST_COUNTED = 20_000, 10**6


@dataclasses.dataclass(frozen=True)
class Rows:
  """The first `kept` are for the search. Each weight is the root of a sample weight."""

  whole: Points
  kept: int

  @classmethod
  def of(
    cls,
    x: Float[np.ndarray, "row variable"],
    y: Float[np.ndarray, " row"],
    weights: np.ndarray,
    seed: int,
  ) -> Self:
    """Whole weights from 1 up are counts, and become repeated rows. Others are precisions."""
    table = np.column_stack([y, x])
    if not weights.all():
      table, weights = table[weights > 0], weights[weights > 0]
    if (
      weights.min() == 1 < weights.max()
      and not (weights % 1).any()
      and weights.sum() <= _MOST_COUNTED
    ):
      table, weights = table.repeat(weights.astype(int), axis=0), np.ones(int(weights.sum()))
    if len(table) <= _MOST_TO_SORT:
      # The order of the rows then changes nothing.
      order = np.lexsort([weights, *table.T])
      table, weights = table[order], weights[order]
    # Extremes come first, since that is where a formula is most often undefined.
    ends = np.unique([table.argmin(axis=0), table.argmax(axis=0)])
    order = np.random.default_rng(seed).permutation(len(table))
    order = np.concatenate([ends, order[~np.isin(order, ends)]])
    columns = table.T[:, order].copy()
    held = int(_HELD_SHARE * len(table)) * (len(table) >= FEWEST_TO_HOLD_OUT)
    return cls(Points(columns[1:], columns[0], np.sqrt(weights[order])), len(table) - held)

  @property
  def training(self) -> Points:
    return self.whole.first(self.kept)

  def is_defined(self, formula: Expr, names: Sequence[str]) -> bool:
    return bool(np.isfinite(values_at(formula, self.whole.x, names)).all())

  def held_out_error(self, formula: Expr, names: Sequence[str]) -> float | None:
    x, y, weights = (each[..., self.kept :] for each in self.whole)
    return _root_mean_square(y - values_at(formula, x, names), weights) if len(y) else None

  def errors(
    self, formula: Expr, names: Sequence[str], scales: np.ndarray | None
  ) -> tuple[float, float | None]:
    """Returns the root mean square error and, given the weights for it, the relative one."""
    x, y, weights = self.whole
    residuals = y - values_at(formula, x, names)
    if scales is None:
      return _root_mean_square(residuals, weights), None
    return _root_mean_square(residuals, weights), _root_mean_square(
      residuals, scales
    ) / _root_mean_square(y, scales)


def _root_mean_square(values: np.ndarray, weights: np.ndarray) -> float:
  weighted = values * (weights / weights.max())
  size = abs(weighted).max() or 1.0  # Squares of large values would overflow.
  return float(size * np.linalg.norm(weighted / size) / np.linalg.norm(weights / weights.max()))
