"""Failures that a user can act on. The command line shows each as one message."""

import contextlib
import difflib
import os
from collections.abc import Collection, Iterable, Iterator


class UserError(Exception):
  """Something is wrong with what the user supplied; the message names the place and the cause."""

  exit_status = 2


class Diverged(UserError):
  """Training reached a non-finite loss, gradient or weight."""

  exit_status = 1


class Unfinished(UserError):
  """Some of a sweep's entries did not finish."""

  exit_status = 1


class Interrupted(KeyboardInterrupt):
  """A signal stopped training, after a checkpoint was saved.

  It is no `Exception`, so that a loop which catches failed runs still stops when asked to.
  """

  def __init__(self, message: str, signal_number: int) -> None:
    super().__init__(message)
    self.exit_status = 128 + signal_number


def unknown_name(what: str, name: str, valid: Iterable[str]) -> UserError:
  """Returns the error for a misspelt name, which offers the nearest valid one."""
  by_lower_case = {option.lower(): option for option in valid}
  nearest = difflib.get_close_matches(name.lower(), by_lower_case, n=1, cutoff=0)
  hint = f" Did you mean '{by_lower_case[nearest[0]]}'?" if nearest else ""
  return UserError(f"Unknown {what} '{name}'.{hint}")


def check_names(what: str, names: Iterable[str], valid: Collection[str]) -> None:
  for name in names:
    if name not in valid:
      raise unknown_name(what, name, valid)


@contextlib.contextmanager
def file_errors(action: str, path: str | os.PathLike[str]) -> Iterator[None]:
  """Reports an operating-system failure, such as a full disk, as a `UserError`."""
  try:
    yield
  except OSError as error:
    raise UserError(f"Cannot {action} {path}: {error.strerror or error}.") from error


@contextlib.contextmanager
def damaged_if_malformed(path: str | os.PathLike[str]) -> Iterator[None]:
  """Reports one of jaxsym's own files whose content has the wrong form as a `UserError`."""
  try:
    yield
  except ValueError, KeyError, TypeError, AttributeError, RecursionError:
    raise UserError(f"{path} is damaged, or was not written by jaxsym.") from None
