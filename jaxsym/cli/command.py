"""What a subcommand is, and the flags and output that several share."""

import dataclasses
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from absl import flags

from jaxsym.files.errors import UserError
from jaxsym.files.output import json_lines

Flags = flags.FlagValues

DEVICE_FLAGS = ("device", "distributed", "coordinator", "processes", "process_id")
REQUEST_FLAGS = ("sizes", "iterations", "count", "splits", "probes", "seed", "beam", "data")


@dataclasses.dataclass(frozen=True)
class Command:
  """One subcommand.

  Attributes:
    run: Takes the parsed flags, then one argument per operand.
    definers: Each adds some of the command's flags.
    required: Flags that must be given.
    operands: The positional arguments, as in a usage line: `[optional]`, `many...`.
    takes_expressions: Whether an operand may begin with a minus sign.
  """

  summary: str
  run: Callable[..., None]
  definers: Sequence[Callable[[Flags], None]] = ()
  required: Sequence[str] = ()
  operands: Sequence[str] = ()
  takes_expressions: bool = False

  def flags(self) -> Flags:
    values = Flags()
    for define in self.definers:
      define(values)
    flags.DEFINE_bool("json", False, "Print one JSON object per line.", values)
    return values


def define_plugin(values: Flags) -> None:
  text = "A Python file or module of your own presets, tasks and models."
  flags.DEFINE_multi_string("plugin", [], text, values)


def define_training(values: Flags) -> None:
  flags.DEFINE_string("init_from", None, "A run or shipped model to take weights from.", values)
  flags.DEFINE_multi_string("set", [], "Changes a setting, as in training.steps=500.", values)


def define_request(values: Flags) -> None:
  flags.DEFINE_list("sizes", None, "Problem sizes, as in 64,512.", values)
  flags.DEFINE_list("iterations", None, "Iteration counts to report, as in 30,300.", values)
  flags.DEFINE_integer("count", None, "Problems per size.", flag_values=values)
  flags.DEFINE_list("splits", None, "Other kinds of problem; see the study's page.", values)
  flags.DEFINE_list("probes", None, "Diagnostics instead; see the study's page.", values)
  define_beam(values)
  flags.DEFINE_integer("seed", 0, "Decides the generated test problems.", flag_values=values)


def define_beam(values: Flags) -> None:
  flags.DEFINE_integer("beam", None, "The beam's width; 1 is greedy.", flag_values=values)


def define_devices(values: Flags) -> None:
  flags.DEFINE_string("device", None, "Fail unless JAX finds this: cpu, gpu or tpu.", values)
  flags.DEFINE_bool("distributed", False, "Join the other hosts of a Slurm job or pod.", values)
  flags.DEFINE_string("coordinator", None, "Or join by hand: host:port of process 0.", values)
  flags.DEFINE_integer("processes", None, "How many join, by hand.", flag_values=values)
  flags.DEFINE_integer("process_id", None, "Which of them this is, from 0.", flag_values=values)


def options(values: Flags, *names: str) -> dict[str, Any]:
  return {name: values[name].value for name in names}


def helper_model(values: Flags) -> str | None:
  """Reads the `--model` of a search that can do without one."""
  return None if values.model.lower() == "none" else values.model


def assignments(values: Flags, flag: str) -> dict[str, str]:
  """Reads a repeated flag of the form path=value."""
  found = {}
  for assignment in values[flag].value or ():
    path, equals, value = assignment.partition("=")
    if not equals:
      raise UserError(f"--{flag} takes path=value, not '{assignment}'.")
    if flag == "grid" and path.strip() in found:
      raise UserError(f"--grid names {path} twice. Give all its values at once, with commas.")
    found[path.strip()] = value.strip()
  return found


def split_values(text: str) -> list[str]:
  """Splits at commas, except inside the brackets of a list."""
  return [value.strip() for value in re.findall(r"(?:\[[^]]*]|\([^)]*\)|[^,])+", text)]


def print_rows(values: Flags, rows: Sequence[Mapping[str, Any]], table: Callable[[], str]) -> None:
  sys.stdout.write(json_lines(rows) if values.json else table().rstrip("\n") + "\n")
