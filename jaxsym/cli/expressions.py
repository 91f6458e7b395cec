"""The command that shortens expressions."""

import json
import os
import sys
from pathlib import Path

from absl import flags

import jaxsym
from jaxsym.cli.command import Command, Flags, helper_model, options
from jaxsym.files.errors import UserError


def _define_simplify(values: Flags) -> None:
  flags.DEFINE_string("input", None, "A file with one on each line; - is standard input.", values)
  flags.DEFINE_string("language", "real", "Or halide.", values)
  flags.DEFINE_multi_string("assume", [], "A condition on the variables, as in 'x > 0'.", values)
  flags.DEFINE_string("cost", "size", "What to lower: size or depth.", values)
  flags.DEFINE_float("seconds", 5, "The time limit for each expression.", flag_values=values)
  flags.DEFINE_bool("steps", False, "Prove and show each step.", values)
  flags.DEFINE_integer("workers", None, "The most cores to use.", flag_values=values)
  flags.DEFINE_string("model", "neurewriter", "The network that helps on Halide, or none.", values)


def _simplify(values: Flags, expression: str | None = None) -> None:
  if (expression is None) == (values.input is None):
    raise UserError("Give either one EXPRESSION, or --input=FILE.")
  if expression and "." in expression and os.path.isfile(expression):  # A name may hold dots.
    raise UserError(f"{expression} is a file. Give it as --input={expression}.")
  results = jaxsym.simplify_many(
    [expression] if values.input is None else Path(values.input),
    model=helper_model(values),
    **options(values, "language", "assume", "cost", "seconds", "steps", "workers"),
  )
  if values.input is None and results[0].reason:
    raise UserError(results[0].reason)
  for result in results:
    if values.json:
      given = {name: value for name, value in vars(result).items() if value is not None}
      print(json.dumps({"answer": None} | given))
    elif result.reason:
      print(f"unsolved: {result.reason.splitlines()[0]}")
    else:
      print(*(f"  {reason}: {new}" for reason, new in result.steps or ()), result.answer, sep="\n")
  if failed := [result.reason for result in results if result.reason]:
    sys.stdout.flush()
    raise UserError(f"{len(failed)} of {len(results)} lines could not be read. First, {failed[0]}")


COMMANDS = {
  "simplify": Command(
    "Shorten an expression, with a proof that it is equal.",
    _simplify,
    [_define_simplify],
    operands=("[EXPRESSION]",),
    takes_expressions=True,
  ),
}
