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


def check_count(points: int, line: Line) -> None:
  if points > MAX_POINTS:
    raise line.error(f"this instance is over the limit of {MAX_POINTS:,} points")


def as_points(values: Sequence[object], line: Line) -> Points:
  if not values:
    raise line.error("there are no points")
  return np.reshape(np.array(values, float), (-1, 2))
