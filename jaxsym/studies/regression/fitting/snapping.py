"""Turning fitted constants into simple fractions where the fit holds, and rounding the others."""

import dataclasses
import functools
import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np
from jaxtyping import Bool, Float

from jaxsym.studies.regression.fitter import Points, fit_constants, standard_errors
from jaxsym.studies.regression.fitting.writing import Nice
from jaxsym.studies.regression.skeletons import Skeleton

# A snap may raise chi-squared by this much, which is two standard errors.
_ALLOWANCE = 4.0
# A fraction p/q is a candidate only if the constant is known to one part in this many times p*q.
_SURPRISE = 30
_LARGEST_HEIGHT = 200


@dataclasses.dataclass(frozen=True)
class Estimate:
  """A formula with its fitted constants, of which some are `free`, and the rest settled.

  Attributes:
    shape: Anything with `codes`.
    errors: The standard error of each free constant.
  """

  shape: Any
  constants: Float[np.ndarray, " constant"]
  free: Bool[np.ndarray, " constant"]
  loss: float = math.inf
  errors: Float[np.ndarray, " constant"] | None = None

  @property
  def codes(self) -> str:
    return self.shape.codes


def refitted(estimates: Sequence[Estimate], points: Points, steps: int = 20) -> list[Estimate]:
  if not estimates:
    return []
  found = fit_constants(estimates, points, steps=steps, free=[each.free for each in estimates])
  results = []
  for estimate, constants, loss, curvature in zip(estimates, *found, strict=True):
    count = len(estimate.free)
    errors = standard_errors(curvature[:count, :count], estimate.free, loss, len(points.y))
    results.append(Estimate(estimate.shape, constants[:count], estimate.free, loss, errors))
  return results


@functools.lru_cache(maxsize=2**12)
def nearest_nice(size: float, error: float) -> tuple[float, Nice] | None:
  """Returns the simplest fraction, or such a multiple of pi or 1/pi, that `size` may well be."""
  options = []
  for turns in 0, 1, -1:
    for largest in 1, 4, 12, _LARGEST_HEIGHT:
      top, bottom = Fraction(size / math.pi**turns).limit_denominator(largest).as_integer_ratio()
      value, height = top / bottom * math.pi**turns, top * bottom * (10 if turns else 1)
      # Tenths and the like read better as decimals.
      simple = 0 < top * bottom <= _LARGEST_HEIGHT and (turns or bottom % 5)
      if simple and abs(value - size) <= 3 * error and _SURPRISE * height * error < size:
        options.append((height, value, (top, bottom, turns)))
  return min(options)[1:] if options else None


def snapped(
  estimates: Sequence[Estimate], points: Points, exact: float
) -> tuple[list[Estimate], dict[float, Nice]]:
  """Settles one constant of each formula at a time, and keeps it if the others make up for it."""
  current, nice = list(estimates), {1.0: (1, 1, 0)}
  untried = [set(np.flatnonzero(each.free).tolist()) for each in estimates]
  while True:
    trials = {}
    for number, each in enumerate(current):
      while untried[number] and number not in trials:
        at = min(untried[number], key=lambda at: abs(abs(each.constants[at]) - 1))
        untried[number].remove(at)
        if proposal := _proposal(each, at, exact):
          constants, free = each.constants.copy(), each.free.copy()
          constants[at], free[at] = math.copysign(proposal[0], constants[at]), False
          nice.setdefault(*proposal)
          trials[number] = Estimate(each.shape, constants, free)
    if not trials:
      return current, nice
    for number, trial in zip(trials, refitted([*trials.values()], points, 8), strict=True):
      spare = max(1, len(points.y) - current[number].free.sum())
      if trial.loss <= max(exact, current[number].loss * (1 + _ALLOWANCE / spare)):
        current[number] = trial


def _proposal(estimate: Estimate, at: int, exact: float) -> tuple[float, Nice] | None:
  assert estimate.errors is not None
  size, error = abs(float(estimate.constants[at])), float(estimate.errors[at])
  if estimate.loss <= exact:
    error = max(3 * error, 1e-9 * max(size, 1e-3)) if error > 1e-12 or size > 1e-12 else size
  if estimate.loss <= exact and size <= error < math.inf:
    return 0.0, (0, 1, 0)
  # One that the data does not decide at all may as well be 1.
  return (1.0, (1, 1, 0)) if error == math.inf else nearest_nice(size, error)


def rounded(estimates: Sequence[Estimate], points: Points, exact: float) -> list[Estimate]:
  """Keeps the fewest digits, from four, at which the fit is as good."""

  def shortened(each: Estimate, digits: int) -> Float[np.ndarray, " constant"]:
    return np.where(
      each.free, [float(f"{value:.{digits}g}") for value in each.constants], each.constants
    )

  options = [[shortened(each, digits) for digits in range(4, 18)] for each in estimates]
  trials = [
    Skeleton(each.codes, one) for each, own in zip(estimates, options, strict=True) for one in own
  ]
  losses = fit_constants(trials, points, steps=0).losses.reshape(len(estimates), -1)
  full = losses[:, -1:]
  slack = np.where(full <= exact, 4, 1 + 0.05 / len(points.y))
  fewest = (losses <= full * slack + 1e-28).argmax(axis=1)
  return [
    dataclasses.replace(each, constants=own[at])
    for each, own, at in zip(estimates, options, fewest, strict=True)
  ]
