"""Making a data set: seeded, parallel and resumable, and split without leaks."""

import collections
import contextlib
import dataclasses
import itertools
import json
import logging
import os
from collections.abc import Generator
from concurrent.futures import Future
from pathlib import Path
from typing import Any, Literal

import numpy as np

from jaxsym.expr.examples import Example, pattern, place_of
from jaxsym.expr.routes import Route, Slow
from jaxsym.expr.tree import Expr, Node
from jaxsym.files.digests import file_digest
from jaxsym.files.errors import UserError, damaged_if_malformed, file_errors
from jaxsym.files.locks import try_lock
from jaxsym.files.output import write_text
from jaxsym.files.pairs import Role
from jaxsym.files.progress import passing_bar
from jaxsym.files.versioned import read_versioned, write_versioned
from jaxsym.files.workers import Workers
from jaxsym.training.config import Config, Count, Fraction, Natural

FORMAT_VERSION = 1
MANIFEST = "generated.json"
SPLITS: tuple[Role, ...] = ("train", "validation", "test")

# A route has run dry after this many shards in a row with nothing new.
_BARREN_SHARDS = 5

_log = logging.getLogger(__name__)


class Recipe(Config):
  """All that decides a data set.

  Attributes:
    count: How many distinct inputs to make, over all splits.
    validation: About what share of them to hold out for validation.
    test: And for testing.
    disjoint: With `patterns`, inputs that differ only in numbers and names fall in one split.
  """

  route: Route
  count: Count = 10_000
  seed: Natural = 0
  validation: Fraction = 0.05
  test: Fraction = 0.05
  disjoint: Literal["patterns", "inputs"] = "patterns"

  def check(self) -> None:
    if self.validation + self.test > 1:
      raise UserError("The validation and test shares add up to more than 1.")


@dataclasses.dataclass(frozen=True)
class Generated:
  """Each split's examples, and how many candidates were drawn, `dropped` or `repeated`."""

  splits: dict[str, list[Example]]
  tally: collections.Counter[str]


def generate(recipe: Recipe, folder: Path, workers: int | None = None) -> Generated:
  """Makes the shards that `folder` lacks. The result does not depend on the number of workers."""
  splits: dict[str, list[Example]] = {name: [] for name in SPLITS}
  seen: set[tuple[Node, ...]] = set()
  tally, barren = collections.Counter[str](), 0
  with contextlib.ExitStack() as stack:
    _claim(recipe, folder, stack)
    shards = stack.enter_context(contextlib.closing(_shards(recipe, folder, workers)))
    bar = stack.enter_context(passing_bar("Generating", recipe.count))
    for path in shards:
      before = len(seen)
      with file_errors("read", path), damaged_if_malformed(path):
        shard = json.loads(path.read_bytes())
        tally.update(shard["tally"])
        nodes = [Node(*each) for each in shard["nodes"]].__getitem__
        for input_ids, target_ids, *places in shard["examples"]:
          if (given := tuple(map(nodes, input_ids))) in seen:
            tally["repeated"] += 1
          elif len(seen) < recipe.count:
            seen.add(given)
            place = places[recipe.disjoint == "inputs"]
            split = 2 if place < recipe.test else int(place < recipe.test + recipe.validation)
            target = target_ids and Expr(tuple(map(nodes, target_ids)))
            splits[SPLITS[split]].append(Example(Expr(given), target))
      bar.update(len(seen) - before)
      barren = 0 if len(seen) > before else barren + 1
      if len(seen) == recipe.count or barren == _BARREN_SHARDS:
        break
  if not seen:
    raise UserError(f"These settings gave no examples, of {tally['drawn']:,} candidates.")
  if len(seen) < recipe.count and recipe.route.shards is None:
    _log.warning("These settings ran dry after %s distinct examples.", f"{len(seen):,}")
  return Generated(splits, tally)


def identity(recipe: Recipe) -> dict[str, Any]:
  """Returns what decides each shard. The count and the shares may change without remaking any."""
  digests = [*map(file_digest, recipe.route.files())]
  return {"route": recipe.route.to_json(), "seed": recipe.seed, "files": digests}


def _claim(recipe: Recipe, folder: Path, stack: contextlib.ExitStack) -> None:
  wanted, manifest = identity(recipe), folder / MANIFEST
  with file_errors("write to", folder):
    others = folder.exists() and [name for name in os.listdir(folder) if name[0] != "."]
  if others and not manifest.exists():
    raise UserError(f"{folder} holds other files. Choose an empty folder.")
  if not stack.enter_context(try_lock(folder / ".lock")):
    _log.info("Waiting for the process that is generating %s.", folder)
    stack.enter_context(try_lock(folder / ".lock", seconds=-1))
  if not manifest.exists():
    write_versioned(manifest, FORMAT_VERSION, wanted)
  elif read_versioned(manifest, FORMAT_VERSION) != wanted:
    raise UserError(f"{folder} holds data made with other settings or files. Choose a new folder.")


def _shards(recipe: Recipe, folder: Path, count: int | None) -> Generator[Path]:
  """Yields each shard's file in order, while workers make the next few."""
  route, started = recipe.route, collections.deque[tuple[Path, Any]]()
  numbers = iter(range(route.shards) if route.shards else itertools.count())

  def start(number: int) -> tuple[Path, Any]:
    path, random = (
      folder / "shards" / f"{number}.json",
      np.random.default_rng([recipe.seed, number]),
    )
    if path.exists():
      return path, None
    if isinstance(route, Slow):
      return path, [
        workers.submit(_label, each, seconds=route.seconds) for each in route.draw(random)
      ]
    # The first is made here, so that a small set needs no workers and a fault shows at once.
    return path, workers.submit(_draw, random) if number else _draw(route, random)

  with Workers(
    route, count, preload="jaxsym.expr.symbolic" if isinstance(route, Slow) else None
  ) as workers:
    while True:
      ahead = (
        2 * workers.count
        if workers.started and not isinstance(route, Slow)
        else 1 + workers.started
      )
      started.extend(map(start, itertools.islice(numbers, max(0, ahead - len(started)))))
      if not started:
        return
      path, work = started.popleft()
      if isinstance(work, list):
        work = _stored(route, *_labelled(work))
      if work is not None:
        write_text(path, work.result() if isinstance(work, Future) else work)
      yield path


def _draw(route: Route, random: np.random.Generator) -> str:
  examples = route.draw(random)
  drawn = len(examples) if route.shards else route.shard_size
  return _stored(route, examples, {"drawn": drawn, "dropped": max(0, drawn - len(examples))})


def _label(route: Slow, example: Example) -> Example | None:
  return route.label(example)


def _labelled(futures: list[Future[Example | None]]) -> tuple[list[Example], dict[str, int]]:
  late = sum(isinstance(each.exception(), TimeoutError) for each in futures)
  examples = [found for each in futures if not each.exception() and (found := each.result())]
  dropped = len(futures) - len(examples) - late
  return examples, {"drawn": len(futures), "dropped": dropped, "timed_out": late}


def _stored(route: Route, examples: list[Example], tally: dict[str, int]) -> str:
  """Each example has two places between 0 and 1: one for its pattern, and one for itself."""
  ids: dict[Node, int] = collections.defaultdict(itertools.count().__next__)
  language, rows = route.language(), []
  for example in examples:
    sides = [each and [*map(ids.__getitem__, each.nodes)] for each in example]
    places = (place_of(pattern(example.input, language, loose, loose)) for loose in (True, False))
    rows.append([*sides, *places])
  nodes = [(node.name, node.arity) for node in ids]
  return json.dumps({"tally": tally, "nodes": nodes, "examples": rows}, separators=(",", ":"))
