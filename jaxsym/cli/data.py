"""The commands that get, make and compare data sets."""

import dataclasses

from absl import flags

import jaxsym
from jaxsym.cli import command
from jaxsym.cli.command import Command, Flags, options, print_rows
from jaxsym.files.downloads import GITHUB
from jaxsym.files.tabulating import text_table


def _define_fetch(values: Flags) -> None:
  flags.DEFINE_string("mirror", GITHUB, "A server to use in the place of GitHub.", values)


def _fetch(values: Flags, *names: str) -> None:
  paths = [str(path) for path in jaxsym.fetch_data(names, mirror=values.mirror)]
  print_rows(values, [{"path": path} for path in paths], lambda: "\n".join(paths))


def _define_generate(values: Flags) -> None:
  flags.DEFINE_string("out", None, "The folder to make. Repeat a command to resume.", values)
  flags.DEFINE_integer("count", 10_000, "Distinct examples, over all splits.", flag_values=values)
  flags.DEFINE_integer("seed", 0, "Decides the examples.", flag_values=values)
  flags.DEFINE_float("validation", 0.05, "About what share to validate on.", flag_values=values)
  flags.DEFINE_float("test", 0.05, "About what share to test on.", flag_values=values)
  flags.DEFINE_string(
    "disjoint", "patterns", "What splits never share: patterns or inputs.", values
  )
  flags.DEFINE_string("notation", "infix", "Or sexpr, or prefix.", values)
  flags.DEFINE_integer("workers", None, "By default, one for each core.", flag_values=values)
  flags.DEFINE_multi_string("set", [], "Changes a setting, as in sampler.largest=8.", values)


def _generate(values: Flags, route: str) -> None:
  names = "count", "seed", "validation", "test", "disjoint", "notation", "workers"
  made = jaxsym.generate_data(
    route,
    values.out,
    overrides=command.assignments(values, "set"),
    plugins=values.plugin,
    **options(values, *names),
  )
  counts = {name: len(examples) for name, examples in made.splits.items()} | made.tally
  tables = text_table([counts]), text_table([_in_percent(row) for row in made.balance])
  print_rows(values, [counts | {"balance": made.balance}], lambda: "\n\n".join(tables))


def _define_audit(values: Flags) -> None:
  flags.DEFINE_string("train", None, "A file or folder of training examples.", values)
  flags.DEFINE_string("test", None, "One of test examples.", values)
  flags.DEFINE_string("language", "real", "Or halide, aim or terms.", values)


def _audit(values: Flags) -> None:
  row = dataclasses.asdict(jaxsym.audit_data(values.train, values.test, values.language))
  print_rows(values, [row], lambda: text_table([_in_percent(row)]))


def _in_percent(row: dict[str, object]) -> dict[str, object]:
  return dict(
    (f"{name} %", f"{100 * value:.2f}") if isinstance(value, float) else (name, value)
    for name, value in row.items()
  )


COMMANDS = {
  "data fetch": Command(
    "Download data sets, by default all.", _fetch, [_define_fetch], operands=("[NAME...]",)
  ),
  "data generate": Command(
    "Make expressions by a ROUTE: sampled, scrambled, labelled, corpus, polynomial, bwd, ...",
    _generate,
    [_define_generate, command.define_plugin],
    required=("out",),
    operands=("ROUTE",),
  ),
  "data audit": Command(
    "Measure how much of a test set the training set holds.",
    _audit,
    [_define_audit],
    required=("train", "test"),
  ),
}
