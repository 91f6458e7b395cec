"""The commands that find the formula behind a table, and apply it to another."""

import math
import sys
from typing import TYPE_CHECKING

from absl import flags

import jaxsym
from jaxsym.cli.command import Command, Flags, assignments, helper_model, options, print_rows
from jaxsym.files.output import json_lines
from jaxsym.files.tabulating import text_table

if TYPE_CHECKING:
  from jaxsym.api.fitting import Fit


def _define_fit(values: Flags) -> None:
  flags.DEFINE_string(
    "target", None, "The column to explain; by default `target`, or the last.", values
  )
  flags.DEFINE_list("columns", None, "The inputs; by default all other columns of numbers.", values)
  flags.DEFINE_string("weights", None, "A column that says how much each row counts.", values)
  flags.DEFINE_string(
    "formula", None, "Fit this formula's parameters instead, as in 'a*x^b'.", values
  )
  flags.DEFINE_multi_string("start", [], "A starting value for one of them, as in b=2.", values)
  flags.DEFINE_list("operators", None, "Use only these, besides + - *, as in /,sqrt,exp.", values)
  flags.DEFINE_float(
    "seconds", None, "Search this long, unless a fit is exact.", flag_values=values
  )
  flags.DEFINE_integer("effort", None, "Or for this many steps, repeatably.", flag_values=values)
  flags.DEFINE_integer("seed", 0, "Decides the search and the held-out rows.", flag_values=values)
  flags.DEFINE_integer("workers", None, "The most cores to use.", flag_values=values)
  flags.DEFINE_string("model", "deepsymnet", "The network that proposes formulas, or none.", values)
  flags.DEFINE_string("out", None, "A JSON file to save the result in, for `predict`.", values)
  flags.DEFINE_string("plot", None, "A PNG, PDF or SVG file to draw the fit and front in.", values)


def _fit(values: Flags, table: str) -> None:
  given = options(
    values, *(name for name in values if name != "json" and values[name].value is not None)
  )
  given["model"] = helper_model(values)
  given["start"] = assignments(values, "start")
  result = jaxsym.fit(table, **given)
  print_rows(values, [result.to_json()], lambda: _described(result))


def _described(result: "Fit") -> str:
  lines = [f"{result.target} = {result.formula}"]
  lines += [
    f"  {name} is the column '{column}'" for name, column in result.to_json()["variables"].items()
  ]
  for name, value, error in result.formula.constants:
    spread = "which the rows do not decide" if error is None else f"standard error {error:.2g}"
    lines += [f"  {name + ' = ' if name else ''}{value}, {spread}"] * bool(name or not result.exact)
  lines += ["  The fit is exact, but for rounding."] * result.exact
  rows = [
    {"": "*" * (each is result.formula), "size": each.size}
    | {name: f"{error:.4g}" for name, error in vars(each).items() if isinstance(error, float)}
    | {"formula": each}
    for each in result.front
  ]
  return "\n".join([*lines, "", text_table(rows, "left")])


def _predict(values: Flags, fit: str, table: str) -> None:
  predicted = jaxsym.load_fit(fit).predict(table).tolist()
  if values.json:
    unknown = {"answer": None, "reason": "a cell is empty, or the formula is undefined here"}
    sys.stdout.write(
      json_lines(unknown if math.isnan(each) else {"answer": each} for each in predicted)
    )
  else:
    sys.stdout.write("".join(f"{each}\n" for each in predicted))


COMMANDS = {
  "fit": Command("Find the formula behind a table.", _fit, [_define_fit], operands=("TABLE",)),
  "predict": Command(
    "Apply a saved fit to each row of a table.", _predict, operands=("FIT", "TABLE")
  ),
}
