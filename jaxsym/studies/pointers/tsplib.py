"""Reading TSPLIB files."""

import hashlib
import itertools
import re
from collections.abc import Iterator, Sequence

from jaxsym.files.text import Line
from jaxsym.studies.pointers.data_sets import OPTIMA
from jaxsym.studies.pointers.instances import Instance, Points
from jaxsym.studies.pointers.numbers import as_points, check_count, numbers

_KEYWORD = re.compile(r"\s*([A-Z_]+)\s*(?::(.*))?", re.IGNORECASE)
_PLANAR = ("EUC_2D", "CEIL_2D", "ATT")


def is_tsplib(lines: Sequence[Line]) -> bool:
  keywords = (match[1].upper() for line in lines if (match := _KEYWORD.fullmatch(line.text)))
  return any(word.endswith("_SECTION") or word == "EDGE_WEIGHT_TYPE" for word in keywords)


def fingerprint(points: Points) -> str:
  return hashlib.sha256(points.astype("<f8").tobytes()).hexdigest()[:12]


def parse_tsplib(lines: Iterator[Line]) -> Instance:
  fields: dict[str, tuple[str, Line]] = {}
  cities: dict[float, list[float]] = {}
  section, first = "", next(lines)
  for line in itertools.chain([first], lines):
    if keyword := _KEYWORD.fullmatch(line.text):
      section, value = keyword[1].upper(), (keyword[2] or "").strip()
      if section in fields and section != "COMMENT":
        raise line.error(f"{section} is given twice")
      fields[section] = (value, line)
      _check_field(section, value.upper(), line)
    elif section == "NODE_COORD_SECTION":
      number, *place = numbers(line.text.split(), line)
      if len(place) != 2 or number in cities:
        raise line.error("expected a new city's number, and its x and y")
      cities[number] = place
      check_count(len(cities), line)
  for needed in ("NODE_COORD_SECTION", "EDGE_WEIGHT_TYPE"):
    if needed not in fields:
      raise first.error(f"this TSPLIB file has no {needed}")
  stated, line = fields.get("DIMENSION", (str(len(cities)), first))
  if stated.lstrip("0") != str(len(cities)):
    raise line.error(f"DIMENSION is {stated}, but {len(cities)} cities are listed")
  if sorted(cities) != list(range(1, len(cities) + 1)):
    raise fields["NODE_COORD_SECTION"][1].error(f"the cities must be numbered 1 to {len(cities)}")
  points = as_points([cities[number] for number in sorted(cities)], line)
  metric = next(name for name in _PLANAR if fields["EDGE_WEIGHT_TYPE"][0].upper().startswith(name))
  optimum = OPTIMA.get(fingerprint(points)) if metric == "EUC_2D" else None
  return Instance(points, optimum=optimum, metric=metric)  # type: ignore[arg-type]


def _check_field(name: str, value: str, line: Line) -> None:
  first = next(iter(value.split()), "")
  if name == "TYPE" and first != "TSP":
    raise line.error(f"the type is {first}, but only TSP can be solved")
  if name == "EDGE_WEIGHT_TYPE" and first not in _PLANAR:
    raise line.error(
      f"{first} is not a straight distance in the plane, as {', '.join(_PLANAR)} are"
    )
  if name == "FIXED_EDGES_SECTION":
    raise line.error("fixed edges cannot be kept")
