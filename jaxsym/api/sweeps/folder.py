"""The sweep folder: its manifest, and the state of each entry. It needs no JAX."""

import dataclasses
import json
import os
from pathlib import Path
from typing import Any, Literal, Self

from jaxsym.files.errors import UserError, damaged_if_malformed
from jaxsym.files.locks import is_locked
from jaxsym.files.output import local_path
from jaxsym.files.versioned import read_versioned, write_versioned
from jaxsym.training.config import Count, convert
from jaxsym.training.manifest import Manifest
from jaxsym.training.records import Records

FILE_NAME = "sweep.json"
FORMAT_VERSION = 2

State = Literal["waiting", "running", "unfinished", "failed", "finished"]


@dataclasses.dataclass(frozen=True)
class Entry:
  """One training run, or one evaluation. Paths are relative to the sweep.

  Attributes:
    label: What sets it apart from the other entries, for people.
    manifest: The experiment to train, or that of the model to evaluate.
    weights: An exported model: the one to start from, or to evaluate.
    request: The options of `Model.evaluate`; None for a training run.
  """

  label: dict[str, Any]
  manifest: Manifest
  weights: str | None = None
  request: dict[str, Any] | None = None


@dataclasses.dataclass(frozen=True)
class EntryStatus:
  """One line of `jaxsym sweep status`.

  Attributes:
    state: `unfinished` means begun and then stopped, as by a signal or a lost machine.
    step: The last training step that was logged.
    reason: Why it failed.
  """

  index: int
  label: dict[str, Any]
  state: State
  step: int | None
  reason: str | None
  workdir: str


@dataclasses.dataclass(frozen=True)
class Sweep:
  """A sweep on disk. Opening it runs none of its plugins.

  Attributes:
    plugins: What a worker imports: files in `plugins/`, or module names.
    origins: Where each file in `plugins/` was copied from.
  """

  path: Path
  entries: list[Entry]
  plugins: list[str]
  origins: dict[str, str]

  @classmethod
  def open(cls, folder: str | os.PathLike[str]) -> Self:
    path = local_path(folder)
    if not (path / FILE_NAME).is_file():
      raise UserError(f"{path} is not a sweep: it has no {FILE_NAME}. See `jaxsym sweep create`.")
    stored = read_versioned(path / FILE_NAME, FORMAT_VERSION)
    with damaged_if_malformed(path / FILE_NAME):
      entries = [
        Entry(**entry | {"manifest": Manifest.from_json(entry["manifest"])})
        for entry in stored.pop("entries")
      ]
      return cls(path, entries, **stored)

  def write(self) -> None:
    entries = [dataclasses.asdict(entry) for entry in self.entries]
    content = {"plugins": self.plugins, "origins": self.origins, "entries": entries}
    write_versioned(self.path / FILE_NAME, FORMAT_VERSION, content)

  @property
  def plugin_folder(self) -> Path:
    return self.path / "plugins"

  def workdir(self, index: int) -> Path:
    return self.path / "runs" / f"{index:03}"

  def lock_file(self, index: int) -> Path:
    return self.path / "locks" / f"{index:03}"

  def log_file(self, index: int) -> Path:
    return self.path / "logs" / f"{index:03}.log"

  def jobs(self, pack: int = 1) -> list[list[int]]:
    """Groups the entries' indices into packs of at most `pack`, which differ in seed alone."""
    pack = convert(pack, Count, "--pack")
    jobs: list[list[int]] = []
    filling: dict[str, list[int]] = {}
    for index, entry in enumerate(self.entries):
      unseeded = entry.manifest.experiment | {"seed": None}
      key = json.dumps([unseeded, entry.weights] if entry.request is None else index)
      if key not in filling or len(filling[key]) == pack:
        filling[key] = []
        jobs.append(filling[key])
      filling[key].append(index)
    return jobs

  def is_finished(self, index: int) -> bool:
    ending = Records(self.workdir(index)).ending()
    return ending is not None and ending.state == "finished"

  def status(self, index: int) -> EntryStatus:
    workdir = self.workdir(index)
    records = Records(workdir)
    running, ending = is_locked(self.lock_file(index)), records.ending()
    state: State = "unfinished" if workdir.exists() else "waiting"
    if ending is not None or running:
      state = ending.state if ending is not None else "running"
    step = max((row["step"] for row in records.metrics()), default=None)
    reason = None if ending is None else ending.reason
    return EntryStatus(index, self.entries[index].label, state, step, reason, str(workdir))


def sweep_status(folder: str | os.PathLike[str]) -> list[EntryStatus]:
  """Returns the state of each entry: the twin of `jaxsym sweep status`."""
  sweep = Sweep.open(folder)
  return [sweep.status(index) for index in range(len(sweep.entries))]


def sweep_size(folder: str | os.PathLike[str], *, pack: int = 1) -> int:
  """Returns how many indices a scheduler must run: the twin of `jaxsym sweep size`."""
  return len(Sweep.open(folder).jobs(pack))
