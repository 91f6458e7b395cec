"""Reading points: the paper's lines, TSPLIB files, x,y tables, and NumPy archives."""

import re
import zipfile
import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from jaxsym.files.errors import UserError, file_errors
from jaxsym.files.text import Line, read_lines, skip_title
from jaxsym.studies.pointers.data_sets import OPTIMA
from jaxsym.studies.pointers.instances import MAX_POINTS, Instance, Points

# Past this, a length could overflow.
_LARGEST = 1e150
_MOST_IN_AN_ARCHIVE = 2**28
_NUMBER = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|nan|inf(inity)?)", re.IGNORECASE)
_KEYWORD = re.compile(r"\s*([A-Z_]+)\s*(?::\s*(.*?))?\s*", re.IGNORECASE)
_PLANAR = ("EUC_2D", "CEIL_2D", "ATT")


def read_instances(path: Path) -> list[Instance]:
  """Reads a file, or the `.tsp` files of a folder."""
  if path.is_dir():
    files = sorted(file for file in path.iterdir() if file.suffix.lower() == ".tsp")
    return [instance for file in files for instance in read_instances(file)]
  return _archive(path) if path.suffix.lower() == ".npz" else parse_instances(read_lines(path))


def parse_instances(lines: Iterable[Line]) -> list[Instance]:
  filled = [line for line in lines if line.text.strip(" \t,;")]
  if any(re.match(r"\s*[A-Z_]+_SECTION|\s*EDGE_WEIGHT_TYPE", line.text, re.I) for line in filled):
    return [_tsplib(filled)]
  header = None
  while filled and not any(map(_NUMBER.fullmatch, _cells(filled[0])[:1])):
    names = [cell.lower() for cell in _cells(filled[0])]
    if "x" in names and "y" in names and len(names) == len(_cells(filled[-1])):
      return [_table(filled[1:], [names.index("x"), names.index("y")], len(names))]
    is_header = len(names) == 2 and not any(map(_NUMBER.fullmatch, names))
    if header is not None or not (is_header or skip_title(filled[0], "0123456789.,;+-")):
      break
    header = filled[0] if is_header and len(filled) > 1 and _is_numbers(filled[1]) else None
    filled.pop(0)
  if filled and len(_cells(filled[0])) == 2:
    return [_table(filled, [0, 1], 2)]
  widths = {len(_cells(line)) for line in filled}
  if len(filled) > 2 and widths in ({3}, {4}):
    raise filled[0].error(f"a table of {widths.pop()} columns needs a heading that names x and y")
  return [_line(line) for line in filled]


def _cells(line: Line) -> list[str]:
  text = line.text.strip().strip("()[]")
  if ";" in text or "\t" in text:  # Then a comma can only be a decimal mark.
    return [cell.strip(' "').replace(",", ".") for cell in re.split("[;\t]", text.strip("\t;"))]
  return [cell.strip(' "') for cell in text.rstrip(",").split("," if "," in text else None)]


def _is_numbers(line: Line) -> bool:
  return all(map(_NUMBER.fullmatch, _cells(line)))


def _numbers(cells: Sequence[str], line: Line) -> list[float]:
  numbers = []
  for cell in cells:
    if not _NUMBER.fullmatch(cell):
      raise line.error(f"'{cell[:40]}' is not a number")
    numbers.append(float(cell))
    if not abs(numbers[-1]) < _LARGEST:
      raise line.error(f"a coordinate is {cell[:40]}, but must be a finite number under {_LARGEST}")
  return numbers


def _points(numbers: Sequence[object], line: Line) -> Points:
  points = np.reshape(np.array(numbers, float), (-1, 2))
  if not 0 < len(points) <= MAX_POINTS:
    raise line.error(f"there are {len(points):,} points, but must be 1 to {MAX_POINTS:,}")
  return points


def _line(line: Line) -> Instance:
  cells = [part for cell in _cells(line) for part in cell.lower().split()]
  end = cells.index("output") if "output" in cells else len(cells)
  numbers = _numbers(cells[:end], line)
  if end % 2:
    raise line.error(f"there are {end} coordinates, but each point needs two")
  points = _points(numbers, line)
  for cell in cells[end + 1 :]:
    if not (cell.isdecimal() and len(cell) < 10 and 1 <= int(cell) <= len(points)):
      raise line.error(f"the index '{cell[:40]}' is not one of 1 to {len(points)}")
  label = np.array(cells[end + 1 :], int) - 1
  return Instance(points, label if len(label) else None)


def _table(lines: Sequence[Line], columns: Sequence[int], width: int) -> Instance:
  rows = []
  for line in lines:
    if len(cells := _cells(line)) != width:
      raise line.error(f"expected {width} columns, as in the other lines, but found {len(cells)}")
    rows.append(_numbers([cells[column] for column in columns], line))
  if not rows:
    raise UserError("The table has headings, but no points.")
  return Instance(_points(rows, lines[0]))


def _tsplib(lines: Sequence[Line]) -> Instance:
  fields: dict[str, tuple[str, Line]] = {}
  cities: dict[float, list[float]] = {}
  section = ""
  for line in lines:
    if keyword := _KEYWORD.fullmatch(line.text):
      section = keyword[1].upper()
      if section in fields and section != "COMMENT":
        raise line.error(f"{section} is given twice")
      fields[section] = (keyword[2] or "", line)
      _check_field(section, (keyword[2] or "").upper(), line)
    elif section == "NODE_COORD_SECTION":
      number, *place = _numbers(line.text.split(), line)
      if len(place) != 2 or number in cities:
        raise line.error("expected a new city's number, and its x and y")
      cities[number] = place
  for needed in ("NODE_COORD_SECTION", "EDGE_WEIGHT_TYPE"):
    if needed not in fields:
      raise lines[0].error(f"this TSPLIB file has no {needed}")
  stated, line = fields.get("DIMENSION", (str(len(cities)), lines[0]))
  if stated.lstrip("0") != str(len(cities)):
    raise line.error(f"DIMENSION is {stated}, but {len(cities)} cities are listed")
  if sorted(cities) != list(range(1, len(cities) + 1)):
    raise fields["NODE_COORD_SECTION"][1].error(f"the cities must be numbered 1 to {len(cities)}")
  points = _points([cities[number] for number in sorted(cities)], line)
  metric = next(name for name in _PLANAR if fields["EDGE_WEIGHT_TYPE"][0].upper().startswith(name))
  optimum = OPTIMA.get((fields.get("NAME", ("",))[0], len(points))) if metric == "EUC_2D" else None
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


def _archive(path: Path) -> list[Instance]:
  """Reads `coords`, of shape [instance, point, 2], and any optimal `length` of each."""
  try:
    with file_errors("read", path), zipfile.ZipFile(path) as zipped:
      if sum(entry.file_size for entry in zipped.infolist()) > _MOST_IN_AN_ARCHIVE:
        raise UserError(f"{path} holds over {_MOST_IN_AN_ARCHIVE:,} bytes. Split it into parts.")
      with np.load(path) as archive:
        sets = archive["coords"].astype(float)
        lengths = archive["length"].astype(float).tolist() if "length" in archive else None
    sound = sets.ndim == 3 and sets.shape[2] == 2 and 0 < sets.shape[1] <= MAX_POINTS
    if sound and np.all(np.abs(sets) < _LARGEST):
      both = zip(sets, lengths or [None] * len(sets), strict=True)
      return [Instance(points, optimum=length) for points, length in both]
  except (ValueError, TypeError, KeyError, EOFError, zipfile.BadZipFile, zlib.error):
    pass
  raise UserError(
    f"{path} must hold finite `coords` of shape [instances, up to {MAX_POINTS:,} points, 2], and"
    " may hold one `length` for each."
  )
