"""Finding runs and sweep entries, and reading their results. No plugin is needed, or loaded."""

import dataclasses
import json
import logging
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from jaxsym.api.sweeps import folder as sweeps
from jaxsym.files.errors import UserError, damaged_if_malformed
from jaxsym.files.output import local_path
from jaxsym.files.versioned import is_foreign
from jaxsym.training import manifest as manifests
from jaxsym.training.manifest import Manifest
from jaxsym.training.records import Records, Row, SavedEvaluation

# The fields of a result row that say which problems were scored, and for how long.
_TEST_FIELDS = ("probe", "split", "data", "items", "size", "count", "iterations", "beam")

_log = logging.getLogger(__name__)


class Score(NamedTuple):
  """One run's result on one test.

  Attributes:
    test: What was asked of it. Equal tests of different seeds are averaged.
  """

  test: Row
  row: Row
  evaluation: SavedEvaluation


@dataclasses.dataclass(frozen=True)
class Run:
  """One seed of one experiment.

  Attributes:
    state: `finished`, `failed` or `unfinished`. Only a finished run has scores.
    settings: All that decides its result but the seed, by name.
    seconds: Its training time, validation and compiling included.
    sizes: The only sizes that it is meant to be scored on, if it is part of an evaluation sweep.
  """

  workdir: Path
  manifest: Manifest
  state: str
  seed: int
  settings: dict[str, Any]
  seconds: float | None
  scores: dict[str, Score]
  sizes: list[int] | None


def find_runs(paths: Iterable[str | os.PathLike[str]]) -> list[Run]:
  """Returns each run at or below the paths once, with sweep entries that have yet to start."""
  found: dict[Path, Run] = {}
  for path in map(local_path, paths):
    if not path.is_dir():
      raise UserError(f"{path} is not a folder.")
    runs = list(_below(path))
    if not runs:
      raise UserError(f"{path} holds no run and no sweep.")
    found |= {run.workdir.resolve(): run for run in runs}
  return list(found.values())


def _below(path: Path) -> Iterator[Run]:
  for folder, children, files in os.walk(path):
    children.sort()
    if sweeps.FILE_NAME in files:
      children.clear()
      sweep = sweeps.Sweep.open(folder)
      for index, entry in enumerate(sweep.entries):
        yield _read(sweep.workdir(index), _counted(entry.manifest, sweep.workdir(index)), entry)
    elif manifests.FILE_NAME in files and Records(Path(folder)).exist():
      children.clear()
      if is_foreign(Path(folder) / manifests.FILE_NAME):
        _log.warning("%s is not a run of jaxsym's, and is left out.", folder)
        continue
      yield _read(Path(folder), Manifest.read(Path(folder)))


def _counted(planned: Manifest, workdir: Path) -> Manifest:
  """Adds the number of weights, if the entry has got far enough to record it."""
  try:
    return dataclasses.replace(planned, parameters=Manifest.read(workdir).parameters)
  except UserError:
    return planned


def _read(workdir: Path, manifest: Manifest, entry: sweeps.Entry | None = None) -> Run:
  records = Records(workdir)
  ending, metrics = records.ending(), records.metrics()
  with damaged_if_malformed(workdir):
    settings = {"preset": manifest.preset, **manifest.settings()}
    seed = settings.pop("seed")
    if settings["data"] is not None:
      settings["data"] = f"{Path(settings['data']).name} {manifest.inputs['data'][:8]}"
    settings["init_from"] = manifest.inputs.get("init_from", "")[:8] or None
    settings["imported"] = manifest.inputs.get("import", "")[:8] or None
    settings["plugin code"] = " ".join(sorted(sha[:8] for sha in manifest.sources.values())) or None
    request = None if entry is None else entry.request
    if entry is not None and isinstance(entry.label.get("checkpoint"), int):
      settings["checkpoint"] = entry.label["checkpoint"]
    step = None if ending is None else ending.step
    # What edited plugin code made of these weights is no result of this run.
    code = sorted(manifest.sources.values())
    saved = () if step is None else records.evaluations(step)
    evaluations = [each for each in saved if each.request.get("sources", code) == code]
    # A later evaluation takes the place of an equal earlier one.
    scores = {json.dumps(score.test): score for each in evaluations for score in _scores(each)}
    return Run(
      workdir=workdir,
      manifest=manifest,
      state="unfinished" if ending is None else ending.state,
      seed=seed,
      settings=settings,
      seconds=metrics[-1]["seconds"] if metrics else None,
      scores=scores,
      sizes=None if request is None else request["sizes"],
    )


def _scores(evaluation: SavedEvaluation) -> Iterator[Score]:
  for last in evaluation.rows:
    for row in (*(last | earlier for earlier in last.get("earlier", ())), last):
      test = {name: row[name] for name in _TEST_FIELDS if name in row}
      if digest := evaluation.request.get("data_checksum"):
        test["data"] = f"{Path(evaluation.request['data']).name} {digest[:8]}"
      yield Score(test | {"test seed": evaluation.request["seed"]}, row, evaluation)
