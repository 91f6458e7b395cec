"""Which columns and rows of a user's table take part in a fit, and what formulas call them."""

import builtins
import keyword
import logging
import os
import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from jaxsym.expr.notations.scanning import IS_NAME
from jaxsym.expr.reals import REAL
from jaxsym.files.errors import UserError, unknown_name
from jaxsym.files.output import local_path
from jaxsym.files.sheets import Table, read_table
from jaxsym.studies.regression.skeletons import MAX_VARIABLES

# Past this, a square would overflow.
LARGEST = 1e150
_MOST_NAMED = 8

_log = logging.getLogger(__name__)


class Selection(NamedTuple):
  """The numbers to fit, with a note on each thing that was left out."""

  x: Float[np.ndarray, "row variable"]
  y: Float[np.ndarray, " row"]
  weights: Float[np.ndarray, " row"]
  columns: tuple[str, ...]
  target: str
  notes: tuple[str, ...] = ()


def as_table(given: Any) -> Table:
  """Takes a file's path, a DataFrame, a mapping of columns, or an array of rows."""
  if isinstance(given, Table):
    return given
  if isinstance(given, str | os.PathLike):
    return read_table(local_path(given))
  named = hasattr(given, "keys")
  try:
    cells = [np.asanyarray(given[name]) for name in given] if named else [*np.asanyarray(given).T]
  except ValueError, TypeError:
    cells = []
  if not cells or any(np.ndim(each) != 1 or len(each) != len(cells[0]) for each in cells):
    raise UserError("A table needs rows and columns, with distinct names and of equal length.")
  names = tuple(map(str, given)) if named else tuple(f"x{at + 1}" for at in range(len(cells)))
  text: dict[str, tuple[int, str]] = {}
  values = np.column_stack(
    [_numbers(each, name, text) for name, each in zip(names, cells, strict=True)]
  )
  values[~np.isfinite(values)] = np.nan
  return Table("The table", names, values, np.arange(len(values)) + 1, text, named)


def _numbers(
  cells: np.ndarray, name: str, text: dict[str, tuple[int, str]]
) -> Float[np.ndarray, " row"]:
  if cells.dtype.kind in "biuf":
    return np.ma.filled(cells.astype(float), np.nan)
  values = np.full(len(cells), np.nan)
  for row, cell in enumerate(cells.astype(str).tolist()):
    try:
      values[row] = float(cell)
    except ValueError:
      if cell.strip() not in ("", "None", "<NA>"):
        text.setdefault(name, (row + 1, cell))
  return values


def find_column(table: Table, name: str, others: Sequence[str] = ()) -> str:
  """Allows another case, or the name that formulas use, if one column fits, not in `others`."""
  if not isinstance(name, str):
    raise UserError(
      f"A column goes by its name, such as '{table.names[-1]}', not by a {type(name).__name__}."
    )
  if name in table.names:
    return name
  for spell in str.casefold, _identifier:
    found = [each for each in table.names if spell(each) == spell(name.strip())]
    if len(found) == 1 and found[0] not in others:
      _log.info("%s: took the column '%s' for '%s'.", table.source, found[0], name)
      return found[0]
  if name in others:
    raise UserError(f"{table.source}: the fit needs a column '{name}', and this has none.")
  raise UserError(f"{table.source}: {unknown_name('column', name, table.names)}")


def _numeric(table: Table, name: str) -> Float[np.ndarray, " row"]:
  if name in table.text:
    line, cell = table.text[name]
    raise UserError(
      f"{table.source}, line {line}: '{cell[:40]}' in the column '{name}' is not a number."
    )
  return table.values[:, table.names.index(name)]


def select(
  table: Table, target: str | None, columns: Sequence[str] | None, weights: str | None
) -> Selection:
  """By default the target is the column named `target`, or else the last that holds numbers."""
  reasons = {name: reason for name in table.names if (reason := _unusable(table, name))}
  weights = weights and find_column(table, weights)
  columns = columns and [*dict.fromkeys(find_column(table, name) for name in columns)]
  usable = [name for name in table.names if name not in reasons and name != weights]
  if target is None:
    target = _default_target(
      table, [name for name in table.names if name != weights], columns or ()
    )
  target = find_column(table, target)
  notes = (
    []
    if columns
    else [
      f"Left out the column '{name}': {why}." for name, why in reasons.items() if name != target
    ]
  )
  columns = columns or [name for name in usable if name != target]
  if target in (*columns, weights):
    raise UserError(f"The target '{target}' cannot be an input or the weights too.")
  if not 0 < len(columns) <= MAX_VARIABLES:
    wanted = f"1 to {MAX_VARIABLES} columns of numbers besides the target, not {len(columns)}"
    raise UserError(" ".join([f"{table.source} needs {wanted}.", *notes]))

  y, *x = (_numeric(table, name) for name in (target, *columns))
  values = np.column_stack([y, _numeric(table, weights) if weights else np.ones(len(y)), *x])
  if (gaps := np.isnan(values)).any():
    lines, where = (
      table.lines[gaps.any(axis=1)],
      np.array([target, weights, *columns])[gaps.any(axis=0)],
    )
    notes.append(
      f"Left out {len(lines):,} of {len(y):,} rows, with no number for {_listed(where)}:"
      f" line {_listed(lines)}."
    )
    values = values[~gaps.any(axis=1)]
  for note in notes:
    _log.warning("%s", note)
  return Selection(values[:, 2:], values[:, 0], values[:, 1], tuple(columns), target, tuple(notes))


def _default_target(table: Table, names: Sequence[str], inputs: Sequence[str]) -> str:
  has_numbers = np.isfinite(table.values).any(axis=0)
  names = [
    name for name in names if has_numbers[table.names.index(name)] and name not in table.unnamed
  ]
  if not (others := [name for name in names if name not in inputs]):
    raise UserError(f"{table.source} has no column of numbers to serve as the target.")
  target = next((name for name in others if name.lower() == "target"), others[-1])
  if names[-1] in inputs and len(others) > 1 and target.lower() != "target":
    raise UserError(f"The last column, '{names[-1]}', is an input. Say which is the target.")
  return target


def _unusable(table: Table, name: str) -> str | None:
  """A column of numbers with a slip in it counts as usable, so that the slip is reported."""
  share = np.isfinite(table.values[:, table.names.index(name)]).mean() if len(table.values) else 1
  if name in table.text and share < 0.5:
    return "line {} holds the text '{:.40}'".format(*table.text[name])
  return "it has no heading" if name in table.unnamed else None if share else "it is empty"


def _listed(items: Any) -> str:
  return ", ".join(map(str, items[:_MOST_NAMED])) + ", ..." * (len(items) > _MOST_NAMED)


def inputs(
  given: Any, fitted: Sequence[str], needed: Sequence[str]
) -> Float[np.ndarray, "column row"]:
  """Returns the needed columns. A table without headings must have just those that were fitted."""
  table = as_table(given)
  if table.has_header:
    names = [find_column(table, name, fitted) for name in needed]
  elif all(name == f"x{name[1:]}" and name in table.names for name in fitted) and isinstance(
    given, str | os.PathLike
  ):
    names = [*needed]
  elif len(table.names) == len(fitted):
    names = [table.names[fitted.index(name)] for name in needed]
  else:
    raise UserError(
      f"{table.source} has no headings, so it needs just the columns {', '.join(fitted)}."
    )
  return np.reshape([_numeric(table, name) for name in names], (len(names), len(table.values)))


def _identifier(column: str) -> str:
  name = re.sub(r"\W+", "_", unicodedata.normalize("NFKC", column)).strip("_")
  return (
    name if IS_NAME(name) and name.isidentifier() else "x_" + re.sub(r"[^\w]|[^\0-\x7f]", "", name)
  )


def variable_names(columns: Sequence[str]) -> Mapping[str, str]:
  """Returns the column of each variable. SymPy reads every variable as a plain symbol."""
  import sympy

  taken = {*sympy.__all__, *dir(builtins), *keyword.kwlist}
  found: dict[str, str] = {}
  for column in columns:
    name = _identifier(column)
    while (
      name in taken
      or name in found
      or (name != column and name in columns)
      or not _is_variable(name)
    ):
      name += "_"
    found[name] = column
  return found


def _is_variable(name: str) -> bool:
  return REAL.is_variable(REAL.node(name))
