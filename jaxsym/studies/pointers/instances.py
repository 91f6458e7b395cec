"""Sets of points in the plane: as users give them, and as padded batches for a network."""

import dataclasses
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from jaxtyping import Array, Bool, Float, Int

from jaxsym.encoding.padding import stack_padded

MAX_POINTS = 5000

_ROUNDING = 1e-10

Points = Float[np.ndarray, "point 2"]
# Places among the points, from 0: a cycle that does not repeat its start, or triangles in a row.
Indices = Int[np.ndarray, " index"]
Metric = Literal["exact", "EUC_2D", "CEIL_2D", "ATT"]


@dataclasses.dataclass(frozen=True)
class Instance:
  """One problem, in the user's units.

  Attributes:
    label: The answer that its file gives, if any.
    optimum: The length of its shortest tour, if that is known.
    metric: How the length of each edge is rounded, by TSPLIB's name.
  """

  points: Points
  label: Indices | None = None
  optimum: float | None = None
  metric: Metric = "exact"

  def length(self, tour: Indices) -> float:
    edges = np.hypot(*(self.points[tour] - self.points[np.roll(tour, 1)]).T)
    if self.metric == "EUC_2D":
      edges = np.floor(edges + 0.5)
    elif self.metric != "exact":
      edges = np.ceil(np.sqrt(edges**2 / 10) - 1e-9 if self.metric == "ATT" else edges)
    return float(edges.sum())


class Batch(NamedTuple):
  """Points in the unit square, padded with zeros.

  Attributes:
    tokens: Each label, counted from 1 and padded with `END`. None where there are no labels.
  """

  points: Float[Array, "*batch point 2"]
  sizes: Int[Array, "*batch"]
  tokens: Int[Array, "*batch token"] | None = None


def stack(
  sets: Sequence[Points], width: int, labels: Sequence[Indices] = (), room: int = 0
) -> Batch:
  """Returns host arrays with `width` points and `room` tokens."""
  points = stack_padded([each.astype(np.float32) for each in sets], (len(sets), width))
  tokens = [(label + 1).astype(np.int32) for label in labels]
  sizes = np.array([len(each) for each in sets], np.int32)
  return Batch._make((points, sizes, stack_padded(tokens, (len(sets), room)) if tokens else None))


def normalised(points: Points) -> Points:
  """Shifts and scales both axes alike into the unit square, unless the points fill it already."""
  low, extent = points.min(axis=0), np.ptp(points, axis=0).max()
  if low.min() >= 0 and points.max() <= 1 and extent >= 0.25:
    return points
  return (points - low) / (extent or 1)


def near_arc(points: Points) -> Points:
  """Bends uniform points into a thin band along an arc. Their last digits decide its shape."""
  curve, thinness = points[0] * 1000 % 1
  angles = 2 * np.pi * 10 ** (-2 * curve**2) * points[:, :1]
  radii = 1 + 10 ** (-3 * thinness) * np.ptp(angles) / 10 * points[:, 1:]
  band = radii * np.hstack([np.cos(angles), np.sin(angles)])
  return ((band - band.min(axis=0)) / np.ptp(band, axis=0).max()).astype(np.float32).astype(float)


def first_copies(points: Points) -> Int[np.ndarray, " point"]:
  """Returns, for each point, the place of the first that is equal to it."""
  _, first, groups = np.unique(points @ [1, 1j], return_index=True, return_inverse=True)
  return first[groups]


def cross(
  first: Float[np.ndarray, "*#shape 2"], second: Float[np.ndarray, "*#shape 2"]
) -> Float[np.ndarray, "*shape"]:
  return first[..., 0] * second[..., 1] - first[..., 1] * second[..., 0]


def flat(first: Points, second: Points, third: Points) -> Bool[np.ndarray, " point"]:
  """Tells which triangles in the unit square have no height, but for the input's rounding."""
  sides = np.linalg.norm([second - first, third - second, first - third], axis=-1)
  return np.abs(cross(second - first, third - first)) <= _ROUNDING * sides.max(axis=0)


def signed_area(polygon: Float[np.ndarray, "*batch corner 2"]) -> Float[np.ndarray, "*batch"]:
  """Is positive for a polygon that runs counter-clockwise."""
  return cross(polygon, np.roll(polygon, -1, axis=-2)).sum(axis=-1) / 2
