"""The constant fitter: Levenberg-Marquardt on all formulas and restarts at once, in float64."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxsym.expr.host import HostPrograms
from jaxsym.studies.regression.skeletons import Skeleton, flat_constants, programs_of

# Nodes times points in one pass, so that its table stays in the cache.
_VALUES = 2**19
_MOST_POINTS = 2**11
_FIRST_DAMPING, _LEAST_DAMPING, _MOST_DAMPING = 1e-4, 1e-14, 1e3

# For each formula, one for each of its constants.
Marks = Sequence[Sequence[bool] | np.ndarray]


class Points(NamedTuple):
  """Rows of a table. A formula's loss is the sum of the squares of `weights * (y - formula)`."""

  x: Float[np.ndarray, "variable point"]
  y: Float[np.ndarray, " point"]
  weights: Float[np.ndarray, " point"]

  @classmethod
  def of(cls, x: np.ndarray, y: np.ndarray, weights: np.ndarray | None = None) -> Self:
    """Scales the weights so that the best constant has a loss of 1, unless it is all but exact."""
    weights = np.ones(len(y)) if weights is None else weights / weights.max()
    size = abs(weights * y).max() or 1.0
    spread = weights * (y - np.average(y, weights=weights**2)) / size
    return cls(x, y, weights / size / max(math.sqrt(spread @ spread), 1e-6))

  def first(self, count: int) -> Points:
    return Points(self.x[:, :count], self.y[:count], self.weights[:count])

  def distinct(self) -> int:
    """Counts the different inputs. As many constants could fit any target."""
    return np.unique(self.x, axis=1).shape[1]

  def rows(self, chosen: Any) -> Self:
    return self.of(self.x[:, chosen], self.y[chosen], self.weights[chosen])


class Fitted(NamedTuple):
  """Each formula's constants, padded, and its loss, which is infinite if it is undefined anywhere.

  Attributes:
    curvatures: The products of the weighted slopes by each pair of constants.
  """

  constants: Float[np.ndarray, "formula constant"]
  losses: Float[np.ndarray, " formula"]
  curvatures: Float[np.ndarray, "formula constant constant"]


def fit_constants(
  formulas: Sequence[Any],
  points: Points,
  *,
  steps: int,
  tolerance: float = 1e-9,
  free: Marks | None = None,
  linear: Marks | None = None,
  leaders: Int[np.ndarray, " constant"] | None = None,
) -> Fitted:
  """Starts from each formula's own constants.

  Args:
    formulas: Anything with `codes` and `constants`.
    points: What to fit.
    steps: The most steps.
    tolerance: A formula is done when a step promises to lower its loss by less than this share.
    free: Which constants may change; by default all.
    linear: Constants that enter linearly. An extra first step solves for them alone.
    leaders: For starts of one formula: the constant that each moves with, by default itself.
  """
  counts = np.array([len(each.constants) for each in formulas])
  real = np.arange(counts.max(initial=1)) < counts[:, None]

  def padded(flat: Any, kind: type) -> np.ndarray:
    table: np.ndarray = np.zeros(real.shape, kind)
    table[real] = flat
    return table

  def mask(rows: Marks | None) -> np.ndarray:
    return real if rows is None else padded([each for row in rows for each in row], bool)

  result = Fitted(
    padded(flat_constants(formulas), float),
    np.empty(len(real)),
    np.zeros(real.shape + real.shape[1:]),
  )
  movable, first = mask(free), None if linear is None else mask(linear)
  ties = None if leaders is None or not len(leaders) else np.eye(len(leaders))[leaders].T
  codes = np.array([each.codes for each in formulas], object)
  # Formulas with like numbers of constants go together, which leaves little to pad.
  order = np.argsort(counts, kind="stable")
  work = np.cumsum([len(each) for each in codes[order]]) * min(len(points.y), _MOST_POINTS)
  for part in np.array_split(order, min(len(order), math.ceil(work[-1] / _VALUES))):
    width = max(1, counts[part].max())
    place = part, slice(width)
    descent = _Descent(
      codes[part], result.constants[place], real[place], movable[place], points, ties
    )
    descent.run(steps, tolerance, None if first is None else first[place])
    result.constants[place], result.losses[part] = descent.constants, descent.products[:, -1, -1]
    result.curvatures[part, :width, :width] = descent.products[:, :-1, :-1]
  return result


def fit_with_restarts(
  formulas: Sequence[Any],
  points: Points,
  restarts: int,
  random: np.random.Generator,
  steps: int,
  linear: Marks | None = None,
) -> Fitted:
  """Also starts from constants that are drawn afresh, and returns each formula's best."""
  scales = 2.0 ** np.arange(restarts).clip(max=3)
  starts = [*formulas] + [
    Skeleton(each.codes, scale * random.normal(size=len(each.constants)))
    for scale in scales
    for each in formulas
  ]
  fitted = fit_constants(
    starts, points, steps=steps, tolerance=1e-4, linear=linear and [*linear] * (restarts + 1)
  )
  winners = fitted.losses.reshape(restarts + 1, -1).argmin(axis=0)
  return Fitted._make(each[winners * len(formulas) + np.arange(len(formulas))] for each in fitted)


@np.errstate(all="ignore")
def standard_errors(
  curvature: Float[np.ndarray, "constant constant"],
  free: Bool[np.ndarray, " constant"],
  loss: float,
  rows: int,
) -> Float[np.ndarray, " constant"]:
  """Takes the noise from the residuals. A constant that the rows do not decide gets infinity."""
  errors, block = np.zeros(len(free)), curvature[np.ix_(free, free)]
  scales = np.nan_to_num(np.diag(block) ** -0.5, posinf=0)
  sizes, directions = np.linalg.eigh(block * scales * scales[:, None])
  inflations = directions**2 @ (1 / sizes.clip(1e-20))
  found = scales * np.sqrt(inflations * loss / (rows - free.sum()))
  errors[free] = np.where((inflations < 1e13) & np.isfinite(found), found, np.inf)
  return errors


class _Descent:
  """The state of some formulas' fits.

  Attributes:
    products: Those of the slopes and, last, the residual. They hold the loss and the equations.
  """

  def __init__(
    self,
    codes: np.ndarray,
    constants: Float[np.ndarray, "formula constant"],
    real: Bool[np.ndarray, "formula constant"],
    free: Bool[np.ndarray, "formula constant"],
    points: Points,
    ties: Float[np.ndarray, "leader constant"] | None,
  ) -> None:
    self._ties = ties
    self._codes, self._real, self._free, self._points = codes, real, free, points
    self._members = np.arange(len(codes))
    self._programs: HostPrograms = programs_of(codes, len(points.x))
    self.constants, self.products = constants, self._measure(constants)

  @np.errstate(all="ignore")
  def run(self, steps: int, tolerance: float, first: np.ndarray | None) -> None:
    damping = np.full(len(self._codes), _FIRST_DAMPING)
    if first is not None:
      self._attempt(self._step(self.products, first & self._free, damping * 1e-6)[0])
    for _ in range(steps):
      members = self._members
      products = self.products[members]
      change, promised = self._step(products, self._free[members], damping[members])
      going = (promised > tolerance * products[:, -1, -1] + 1e-31) & (
        damping[members] < _MOST_DAMPING
      )
      if not going.any():
        return
      # Ordering the nodes afresh costs about as much as half a step.
      if going.mean() < 0.7 and len(going) > 16:
        self._members, change = members[going], change[going]
        self._programs = programs_of(self._codes[self._members], len(self._points.x))
      factors = np.where(self._attempt(change), 0.1, 30)
      damping[self._members] = (damping[self._members] * factors).clip(_LEAST_DAMPING)

  def _step(
    self, products: np.ndarray, free: np.ndarray, damping: np.ndarray
  ) -> tuple[Float[np.ndarray, "member constant"], Float[np.ndarray, " member"]]:
    """Also returns the gain that it promises. Scaling each slope to 1 makes units irrelevant."""
    diagonal = np.einsum("mcc->mc", products)[:, :-1]
    scales = np.where(free & (diagonal > 1e-290), diagonal**-0.5, 0)
    matrices = products[:, :-1, :-1] * scales[:, None] * scales[..., None]
    np.einsum("mcc->mc", matrices)[:] = 1 + damping[:, None]
    gradients = products[:, :-1, -1] * scales
    solved = np.linalg.solve(matrices, gradients[..., None])[..., 0]
    return solved * scales, np.einsum("mc,mc->m", solved, gradients)

  def _attempt(self, change: np.ndarray) -> Bool[np.ndarray, " member"]:
    trial = self.constants[self._members] + (change if self._ties is None else change @ self._ties)
    products = self._measure(trial)
    better = products[:, -1, -1] < self.products[self._members, -1, -1]
    improved = self._members[better]
    self.constants[improved], self.products[improved] = trial[better], products[better]
    return better

  @np.errstate(all="ignore")
  def _measure(self, constants: np.ndarray) -> Float[np.ndarray, "member column column"]:
    real, (x, y, weights) = self._real[self._members], self._points
    products = np.zeros((len(real), real.shape[1] + 1, real.shape[1] + 1))
    for start in range(0, len(y), _MOST_POINTS):
      part = slice(start, start + _MOST_POINTS)
      values, slopes = self._programs.with_slopes(constants[real], x[:, part])
      columns = np.zeros((len(real), real.shape[1] + 1, values.shape[1]))
      # A formula may be defined where a slope is not, as a square root is at zero.
      np.copyto(slopes, 0, where=~np.isfinite(slopes))
      columns[:, :-1][real], columns[:, -1] = slopes, y[part] - values
      if self._ties is not None:
        columns[:, :-1] = self._ties @ columns[:, :-1]
      columns *= weights[part]
      products += columns @ columns.swapaxes(1, 2)
    losses, undefined = products[:, -1, -1].copy(), ~np.isfinite(products.sum(axis=(1, 2)))
    products[undefined] = 0
    products[:, -1, -1] = np.where(np.isnan(losses), np.inf, losses)
    return products
