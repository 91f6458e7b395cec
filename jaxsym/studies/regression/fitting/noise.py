"""How much each row's error should count, and when an error is only rounding."""

import math

import numpy as np
from jaxtyping import Float

from jaxsym.studies.regression.fitter import Points

Values = Float[np.ndarray, " point"]

# The nats that each node of a formula costs.
_NODE_COST = 1.5
# Past this, an error is too large to be rounding, whatever the digits.
_MOST_EXACT = 1e-10


def tempered(y: Values) -> Values:
  """Returns weights under which a few huge targets do not hide the rest from the search."""
  apart = abs(y - np.median(y))
  typical = np.median(apart) or apart.mean() or 1.0
  return 1 / np.hypot(apart / typical, 4)


def exact_loss(points: Points) -> float:
  """Returns the loss that rounding explains, going by the digits in which the target came."""
  y, steps = points.y[:200], 3e-12 * abs(points.y)
  digits = next((n for n in range(6, 13) if all(float(f"{each:.{n}g}") == each for each in y)), 13)
  # Whole numbers and short decimals may be exact as they stand.
  if digits > 6 and (y % 1).any():
    with np.errstate(all="ignore"):
      if np.allclose(y.astype(np.float32), y, rtol=6e-9, atol=0) and (y * 64 % 1).any():
        steps = 1e-6 * abs(points.y)
      elif digits < 13:
        steps = 2 * 10 ** (np.floor(np.log10(abs(points.y))) + 1 - digits)
  return min(float(np.square(steps * points.weights).sum()) + 1e-24, _MOST_EXACT)


def description_length(loss: float, size: int, constants: int, rows: int) -> float:
  """Returns the nats to state a formula, the digits of its constants, and its errors."""
  spare = rows - constants
  if spare < 1:
    return math.inf
  return (
    spare / 2 * math.log(loss * rows / spare) + constants / 2 * math.log(rows) + _NODE_COST * size
  )


@np.errstate(all="ignore")
def relative_floor(residuals: Values, predicted: Values) -> float | None:
  """Returns s if errors clearly grow as hypot(value, s), and None if they are much alike."""

  def surprise(deviations: Values) -> float:
    return float(np.log(np.square(residuals / deviations).mean()) / 2 + np.log(deviations).mean())

  typical = float(np.median(abs(predicted)))
  scores = {
    each: surprise(np.hypot(predicted, each)) for each in (typical / 10, abs(predicted).min())
  }
  floor = min(scores, key=lambda each: np.nan_to_num(scores[each], nan=np.inf))
  gain = surprise(np.full_like(predicted, abs(predicted).max())) - scores[floor]
  return float(floor) if gain > 0.15 + 3 / len(residuals) else None
