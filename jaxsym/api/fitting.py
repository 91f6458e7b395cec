"""Finding the formula behind a table: the twin of `jaxsym fit`."""

import contextlib
import functools
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pydantic

from jaxsym.expr.notations import infix
from jaxsym.expr.reals import REAL
from jaxsym.expr.tree import variable
from jaxsym.files import plots
from jaxsym.files.errors import UserError, check_names
from jaxsym.files.output import local_path, make_folder
from jaxsym.studies.regression.fitter import Points
from jaxsym.studies.regression.fitting import columns as selecting
from jaxsym.studies.regression.fitting.discovery import Budget, discover
from jaxsym.studies.regression.fitting.given import fit_given
from jaxsym.studies.regression.fitting.results import Fit, load_fit
from jaxsym.studies.regression.fitting.rows import Rows
from jaxsym.studies.regression.search.evolution import Proposer
from jaxsym.studies.regression.search.front import OPERATORS
from jaxsym.studies.regression.sums import UNBUILDABLE, Sum, sum_of
from jaxsym.training.config import Count, Natural, Positive, convert

__all__ = ["Fit", "fit", "load_fit"]

PathLike = str | os.PathLike[str]

EFFORT = 120
MODEL = "deepsymnet"
# What the network can read, and how many of its labels are fitted.
_MODEL_VARIABLES, _MODEL_BEAM = 3, 64
# Under a shorter limit, loading the network would take most of the time.
_LOADING_SECONDS = 10
_ALWAYS = ("+", "-", "*")


def fit(
  table: Any,
  target: str | None = None,
  *,
  columns: Sequence[str] | None = None,
  weights: str | None = None,
  formula: str | None = None,
  start: Mapping[str, float] | None = None,
  operators: Sequence[str] | None = None,
  seconds: float | None = None,
  effort: int = EFFORT,
  seed: int = 0,
  workers: int | None = None,
  model: PathLike | None = MODEL,
  out: PathLike | None = None,
  plot: PathLike | None = None,
) -> Fit:
  """Finds formulas that give one column of a table from others.

  Args:
    table: The path of a CSV, TSV or xlsx file; a DataFrame; or a mapping from names to columns.
    target: By default the column named `target`, or else the last.
    columns: The inputs. By default, all other columns of numbers.
    weights: A column that says how much each row counts.
    formula: Fits this formula's parameters, as in `a*x^b`, and searches for no other.
    start: Where to start the fit of any of its parameters.
    operators: Which of `/`, `sqrt`, `exp`, `log`, `sin` and so on may be used. Sums, products and
      whole powers always may.
    seconds: Searches this long, unless a fit is exact sooner.
    effort: Without `seconds`, the steps to search for. The result then depends on `seed` alone.
    seed: Decides the search, and the rows that are held out.
    workers: The most cores to use.
    model: The network that proposes formulas, or None.
    out: A file to save the result in, for `load_fit`.
    plot: A PNG, PDF or SVG file in which to draw it.
  """
  if plot is not None:
    plots.check_figure_path(local_path(plot))
  if out is not None:
    _check_out(local_path(out), plot and local_path(plot))
  read = selecting.as_table(table)
  columns = [columns] if isinstance(columns, str) else columns
  if formula is not None:
    # Gaps in the columns that it does not use should cost no rows.
    used = {node.name for node in infix.read(formula, REAL).nodes if not node.arity}
    known = selecting.variable_names(read.names).items()
    columns = [*(columns or ()), *(column for name, column in known if {name, column} & used)]
  chosen = selecting.select(read, target, columns, weights)
  options: Any = {
    "seconds": seconds,
    "effort": effort,
    "seed": seed,
    "workers": workers,
    "model": model,
  }
  result = fit_selection(chosen, formula=formula, start=start, operators=operators, **options)
  if out is not None:
    result.save(out)
  if plot is not None:
    result.plot(plot, read)
  return result


def _check_out(out: Path, plot: object) -> None:
  """Now, rather than after the search."""
  if out == plot:
    raise UserError(f"The fit and its plot cannot both go to {out}.")
  make_folder(out.parent)
  if not os.access(out.parent, os.W_OK):
    raise UserError(f"Cannot write to {out.parent}.")
  if out.exists():
    try:
      load_fit(out)
    except UserError:
      raise UserError(f"{out} exists, and is no saved fit. Name another file.") from None


def fit_selection(
  chosen: selecting.Selection,
  *,
  formula: str | None,
  start: Mapping[str, float] | None,
  operators: Sequence[str] | None,
  seconds: float | None,
  effort: int,
  seed: int,
  workers: int | None,
  model: PathLike | None,
) -> Fit:
  seed = convert(seed, Natural, "seed")
  budget = Budget(
    convert(seconds, Annotated[Positive, pydantic.Field(le=1e7)] | None, "seconds"),
    convert(effort, Count, "effort"),
    convert(workers, Count | None, "workers"),
  )
  if (chosen.weights < 0).any():
    raise UserError("A weight is negative.")
  if not chosen.weights.any():
    raise UserError(" ".join(["No row is left to fit, with a weight above zero.", *chosen.notes]))
  if max(abs(each).max() for each in chosen[:3]) > selecting.LARGEST:
    raise UserError(f"A value is over {selecting.LARGEST} in size. Change its units.")
  names = selecting.variable_names(chosen.columns)
  rows = Rows.of(chosen.x, chosen.y, chosen.weights, seed)
  guesses = convert(start or {}, dict[str, pydantic.FiniteFloat], "start")
  if formula is None:
    if guesses:
      raise UserError("Starting values need a formula.")
    found = discover(
      rows, [*names], _operators(operators), budget, seed, _proposer(model, budget.seconds)
    )
  else:
    renamed = {column: variable(name) for name, column in names.items() if column.isidentifier()}
    found = fit_given(infix.read(formula, REAL).substitute(renamed), rows, [*names], seed, guesses)
  return Fit(*found, chosen.target, names, int(np.count_nonzero(chosen.weights)), chosen.notes)


def _operators(given: Sequence[str] | None) -> tuple[str, ...]:
  if given is None:
    return OPERATORS
  names = [each.strip().lower() for each in (given.split(",") if isinstance(given, str) else given)]
  names = [REAL.aliases.get(name, name) for name in names]
  check_names("operator", names, (*_ALWAYS, *OPERATORS))
  return tuple(name for name in OPERATORS if name in names)


def _proposer(model: PathLike | None, seconds: float | None) -> Proposer:
  """The shipped network is loaded only when a search needs it, and then kept."""
  if model is not None and (model != MODEL or os.path.exists(model)):
    return functools.partial(_proposals, _load(model))

  def propose(points: Points) -> Iterable[Sum]:
    is_worth_loading = (
      seconds is None or seconds >= _LOADING_SECONDS or _shipped.cache_info().currsize
    )
    usable = model and len(points.x) <= _MODEL_VARIABLES and is_worth_loading
    return _proposals(_shipped(), points) if usable else ()

  return propose


def _proposals(loaded: Any, points: Points) -> Iterable[Sum]:
  for expression in loaded.experiment.replace(beam=_MODEL_BEAM, views=1).proposals(
    loaded.network, points.x, points.y
  ):
    with contextlib.suppress(*UNBUILDABLE):
      yield sum_of(expression)


@functools.cache
def _shipped() -> Any:
  return _load(MODEL)


def _load(model: PathLike) -> Any:
  from jaxsym.api.model import load_helper  # Here, so that an easy table does not wait for JAX.

  return load_helper(model, "Regression")
