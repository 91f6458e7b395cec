"""The twins of `jaxsym data fetch`, `generate` and `audit`."""

import collections
import dataclasses
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jaxsym.api import catalogue
from jaxsym.files.downloads import GITHUB
from jaxsym.files.errors import UserError, check_names, unknown_name
from jaxsym.files.output import local_path, write_text

if TYPE_CHECKING:
  from jaxsym.expr.audit import Audit
  from jaxsym.expr.examples import Example
  from jaxsym.expr.language import Language
  from jaxsym.expr.routes import Route

_MAX_WORKERS = 1024


def fetch_data(names: str | Iterable[str] = (), *, mirror: str = GITHUB) -> list[Path]:
  """Fills the data folder with the named data sets, or with all, and returns their files.

  Args:
    names: Data sets.
    mirror: A server with GitHub's layout of `/owner/repository/commit/path`.

  Raises:
    UserError: Lists each file that could not be had, and where to put it by hand.
  """
  known = catalogue.data_sets()
  wanted = [names] if isinstance(names, str) else list(names) or list(known)
  check_names("data set", wanted, known)
  if not mirror.startswith(("http://", "https://")):
    raise UserError(f"--mirror must begin with http:// or https://, not be '{mirror}'.")
  paths, missing = [], []
  for file in (file for name in wanted for file in known[name]):
    try:
      paths.append(file.fetch(mirror))
    except UserError as error:
      missing.append(f"\n  {error}")
  if missing:
    raise UserError(f"Could not fetch {len(missing)} of the files:{''.join(missing)}")
  return paths


@dataclasses.dataclass(frozen=True)
class DataSet:
  """What `generate_data` made.

  Attributes:
    splits: The examples of `train`, `validation` and `test`.
    tally: How many candidates were `drawn`, `dropped`, `timed_out` or `repeated`.
    balance: A row for each operator, with its share of those in the inputs and in the targets.
  """

  splits: dict[str, list["Example"]]
  tally: dict[str, int]
  balance: list[dict[str, Any]]


def generate_data(
  route: "str | Route",
  out: str | os.PathLike[str],
  *,
  overrides: Mapping[str, Any] | None = None,
  notation: str = "infix",
  workers: int | None = None,
  plugins: catalogue.Plugins = (),
  **recipe: Any,
) -> DataSet:
  """Writes `train.tsv`, `validation.tsv` and `test.tsv`. Repeat a call to resume or extend it.

  Args:
    route: How to make examples, by name or as settings.
    out: A new or empty folder, or one that this route and seed began.
    overrides: The route's settings, by dotted path.
    notation: That of the files.
    workers: By default, one for each core.
    plugins: Files or modules that define more routes.
    **recipe: `count`, `seed`, `validation`, `test` and `disjoint`, as in `Recipe`.
  """
  from jaxsym.expr.generation import Recipe, generate
  from jaxsym.expr.notations import READERS, write

  catalogue.load_plugins(plugins)
  chosen = (catalogue.route(route) if isinstance(route, str) else route).override(overrides or {})
  if notation not in READERS:
    raise unknown_name("notation", notation, READERS)
  if workers is not None and not 0 < workers <= _MAX_WORKERS:
    raise UserError(f"Give from 1 to {_MAX_WORKERS} workers, not {workers}.")
  folder, language = local_path(out), chosen.language()
  made = generate(Recipe(route=chosen).override(recipe), folder, workers)
  for name, examples in made.splits.items():
    path = folder / f"{name}.tsv"
    sides = ((write(side, notation, language) for side in each if side) for each in examples)  # type: ignore[arg-type]
    if examples:
      write_text(path, "".join("\t".join(row) + "\n" for row in sides))
    else:
      path.unlink(missing_ok=True)  # An earlier call with other shares may have made it.
  everything = [each for examples in made.splits.values() for each in examples]
  return DataSet(made.splits, dict(made.tally), _balance(everything))


def _balance(examples: Sequence["Example"]) -> list[dict[str, Any]]:
  inputs, targets = (
    collections.Counter(node for each in side if each for node in each.nodes if node.arity)
    for side in zip(*examples, strict=True)
  )
  sides = {name: side for name, side in (("inputs", inputs), ("targets", targets)) if side}
  return [
    {"operator": node.name, "arity": node.arity}
    | {name: side[node] / side.total() for name, side in sides.items()}
    for node, _ in (inputs + targets).most_common()
  ]


def audit_data(
  train: str | os.PathLike[str], test: str | os.PathLike[str], language: "Language | str" = "real"
) -> "Audit":
  """Measures how much of a test file, or of a folder's test part, the training data holds."""
  from jaxsym.expr.audit import audit, read_columns
  from jaxsym.expr.languages import as_language

  language = as_language(language)
  sets = read_columns(train, language, "train"), read_columns(test, language, "test")
  return audit(*sets, language=language)[0]
