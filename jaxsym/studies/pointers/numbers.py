"""Coordinates from text."""

import re
from collections.abc import Sequence

import numpy as np

from jaxsym.files.text import Line
from jaxsym.studies.pointers.instances import MAX_POINTS, Points

# Past this, a length could overflow.
LARGEST = 1e150

_NUMBER = re.compile(r"[+-]?((\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?|nan|inf(inity)?)", re.IGNORECASE)


def numbers(cells: Sequence[str], line: Line) -> list[float]:
  found = []
  for cell in cells:
    if not _NUMBER.fullmatch(cell):
      raise line.error(f"'{cell[:40]}' is not a number")
    found.append(float(cell))
    if not abs(found[-1]) < LARGEST:
      raise line.error(f"a coordinate is {cell[:40]}, but must be a finite number under {LARGEST}")
  return found


def as_points(values: Sequence[object], line: Line) -> Points:
  points = np.reshape(np.array(values, float), (-1, 2))
  if not 0 < len(points) <= MAX_POINTS:
    raise line.error(f"there are {len(points):,} points, but must be 1 to {MAX_POINTS:,}")
  return points
