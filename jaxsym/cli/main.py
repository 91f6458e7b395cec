"""Chooses a command, parses its flags, and turns failures into one message and an exit status."""

import itertools
import os
import signal
import sys
from collections.abc import Callable, Iterator, Sequence

from absl import flags

from jaxsym.cli import data, expressions, fitting, models, sweeps
from jaxsym.files.errors import Interrupted, UserError, unknown_name
from jaxsym.files.garbage import collect_seldom
from jaxsym.files.logs import log_to_stderr

COMMANDS = (
  models.COMMANDS | expressions.COMMANDS | fitting.COMMANDS | sweeps.COMMANDS | data.COMMANDS
)

_HELP = ("--help", "-h")
_GUARD = "\0"


def run() -> None:
  """The console script."""
  collect_seldom()
  log_to_stderr()
  sys.exit(main(sys.argv[1:]))


def main(arguments: Sequence[str]) -> int:
  try:
    parse(arguments)()
    sys.stdout.flush()
  except (UserError, Interrupted) as error:
    print(f"jaxsym: {error}", file=sys.stderr)
    return error.exit_status
  except KeyboardInterrupt:
    print("jaxsym: Interrupted.", file=sys.stderr)
    return 128 + signal.SIGINT
  except BrokenPipeError:
    # The reader, such as `head`, has enough. Python would flush again on exit, and complain.
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 1
  return 0


def parse(arguments: Sequence[str]) -> Callable[[], None]:
  """Checks the arguments, and returns what they ask for."""
  if [*arguments] == ["--version"]:
    from importlib.metadata import version  # Slow to import.

    return lambda: print("jaxsym", version("jaxsym"))
  group = [name for name in COMMANDS if arguments and name.startswith(f"{arguments[0]} ")]
  words = 2 if group else 1
  if len(arguments) < words or arguments[words - 1] in (*_HELP, "help"):
    lines = [f"  {name:<15}{COMMANDS[name].summary}" for name in group or COMMANDS]
    more = "\n`jaxsym COMMAND --help` shows a command's flags."
    return lambda: print("usage: jaxsym COMMAND [flags]\n", *lines, more, sep="\n")
  name = " ".join(arguments[:words])
  if name not in COMMANDS:
    raise unknown_name("command", name, group or {known.split()[0] for known in COMMANDS})
  command = COMMANDS[name]
  values = command.flags()
  required = [f"--{flag}={flag.upper()}" for flag in command.required]
  usage = " ".join(["jaxsym", name, *required, "[flags]", *command.operands])
  if any(argument in _HELP for argument in arguments):
    lines = [f"  --{flag:<13}{values[flag].help}" for flag in values]
    return lambda: print(f"usage: {usage}\n\n{command.summary}\n", *lines, sep="\n")

  try:
    _, *operands = values(
      [
        name,
        *(_guarded(arguments[words:], values) if command.takes_expressions else arguments[words:]),
      ]
    )
  except flags.UnrecognizedFlagError as error:
    raise unknown_name("flag", f"--{error.flagname}", [f"--{flag}" for flag in values]) from None
  except flags.Error as error:
    raise UserError(f"{str(error).removeprefix('flag ')}.") from None
  missing = [f"--{flag}" for flag in command.required if not values[flag].value]
  missing += [each for each in command.operands[len(operands) :] if not each.startswith("[")]
  if missing:
    raise UserError(f"Missing {' and '.join(missing)}. Usage: {usage}")
  if "..." not in usage and (extra := operands[len(command.operands) :]):
    raise UserError(f"Unexpected argument '{extra[0]}'. Usage: {usage}")
  return lambda: command.run(values, *(each.removeprefix(_GUARD) for each in operands))


def _guarded(arguments: Sequence[str], values: flags.FlagValues) -> Iterator[str]:
  """Keeps an expression such as `-x + 1` from being taken for a flag."""
  for before, argument in itertools.pairwise(["", *arguments]):
    is_value = before.lstrip("-") in values and not values[before.lstrip("-")].boolean
    is_flag = argument.startswith("--") or argument[1:].partition("=")[0] in values
    negative = argument.startswith("-") and not (is_value or is_flag)
    yield _GUARD + argument if negative else argument
