"""Convex hulls."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from jaxtyping import Float

from jaxsym.studies.pointers.instances import (
  Indices,
  Instance,
  Points,
  cross,
  flat,
  signed_area,
)
from jaxsym.studies.pointers.task import TOLERANCE, Cycle
from jaxsym.studies.pointers.walks import HullWalk, Walk
from jaxsym.training.records import Row

# The paper reports no area when more of the answers than this are not simple polygons.
_FAILING = 0.01
_THIN = 0.01


class ConvexHull(Cycle):
  walk: ClassVar[type[Walk]] = HullWalk

  def label(self, sets: Float[np.ndarray, "instance point 2"]) -> list[Indices]:
    from scipy import spatial  # Here, so that `solve` does not wait for it.

    return [spatial.ConvexHull(points).vertices for points in sets]

  def unit(self, points: Points) -> Points:
    """A hull is the same however each axis is stretched, and a thin set is hard to judge."""
    extents = np.ptp(points, axis=0)
    thin = 0 < extents.min() < _THIN * extents.max()
    return (points - points.min(axis=0)) / extents if thin else super().unit(points)

  def fewest(self, size: Any) -> Any:
    return 3

  def read_answer(self, indices: Indices, points: Points) -> Indices | None:
    """Drops any point in the middle of a straight side, which leaves the polygon as it is."""
    if (cycle := super().read_answer(indices, points)) is None:
      return None
    before, here, after = (points[np.roll(cycle, shift)] for shift in (1, 0, -1))
    straight = flat(before, here, after) & (((before - here) * (after - here)).sum(axis=1) < 0)
    return super().read_answer(cycle[~straight], points)

  def fault(self, points: Points, answer: Indices) -> str | None:
    return None if encloses(points, answer) else "it is not convex, or leaves a point outside"

  def score(self, instances: Sequence[Instance], answers: Sequence[Indices | None]) -> Row:
    right, areas = 0, []
    for instance, answer in zip(instances, answers, strict=True):
      points = self.unit(instance.points)
      if answer is not None and _is_simple(points[answer]):
        (hull,) = self.label(points[None])
        right += {*map(tuple, points[hull])} == {*map(tuple, points[answer])}
        areas.append(abs(signed_area(points[answer]) / signed_area(points[hull])))
    failing = 1 - len(areas) / len(answers)
    area = None if failing > _FAILING + 1e-12 else float(np.mean(areas))
    return {"accuracy": right / len(answers), "area": area, "not_simple": failing}


def encloses(points: Points, cycle: Indices) -> bool:
  """Tells whether a cycle goes once, counter-clockwise, round all the points."""
  corners = points[cycle]
  sides = np.roll(corners, -1, axis=0) - corners
  for corner, side in zip(corners, sides, strict=True):
    if cross(side, points - corner).min() < -TOLERANCE * np.hypot(*side):
      return False
  bearings = np.arctan2(*(corners - corners.mean(axis=0)).T[::-1])
  return int((np.roll(bearings, -1) < bearings).sum()) == 1


def _is_simple(polygon: Points) -> bool:
  sides = np.roll(polygon, -1, axis=0) - polygon
  turns = np.sign(cross(sides[:, None], polygon[None] - polygon[:, None]))
  straddles = turns * np.roll(turns, -1, axis=1) < 0
  return not (straddles & straddles.T).any()
