"""Turning a grid into a sweep folder that holds everything its entries need."""

import dataclasses
import itertools
import json
import math
import os
import shutil
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from jaxsym.api import catalogue
from jaxsym.api.catalogue import Plugins
from jaxsym.api.model import Model, PathLike, Step, data_copy, evaluation_request, load, saved_steps
from jaxsym.api.sweeps.folder import FILE_NAME, Entry, Sweep
from jaxsym.files.digests import file_digest
from jaxsym.files.errors import UserError, file_errors
from jaxsym.files.output import local_path, replacing
from jaxsym.training import sources
from jaxsym.training.blueprint import Blueprint
from jaxsym.training.config import Natural, convert
from jaxsym.training.experiment import Experiment
from jaxsym.training.manifest import Manifest
from jaxsym.training.weights import checksum, from_arrays

MAX_ENTRIES = 10_000


def create_sweep(
  folder: PathLike,
  presets: str | Iterable[str],
  *,
  seeds: Iterable[int] | None = None,
  grid: Mapping[str, Sequence[Any]] | None = None,
  overrides: Mapping[str, Any] | None = None,
  data: PathLike | None = None,
  init_from: PathLike | None = None,
  plugins: Plugins = (),
) -> int:
  """Writes a sweep with an entry for each preset, grid point and seed, and returns how many.

  Creating the same sweep again changes nothing. Every entry is checked before anything is written.

  Args:
    folder: A new or empty folder.
    presets: Their names.
    seeds: By default, each preset's own.
    grid: The values to try, by dotted path.
    overrides: Settings that all entries share.
    data: A file of problems to train on.
    init_from: A model whose best weights every entry starts from.
    plugins: Files or modules that define presets, tasks or models.
  """
  catalogue.load_plugins(plugins)
  names = [presets] if isinstance(presets, str) else list(presets)
  axes = {path: convert(values, list[Any], path) for path, values in (grid or {}).items()}
  if seeds is not None and "seed" in axes:
    raise UserError("Give the seeds by --seeds or by --grid, not both.")
  seed_axis = axes.pop("seed", [None]) if seeds is None else seeds
  seed_axis = list(itertools.islice(seed_axis, MAX_ENTRIES + 1))
  _check_count(len(names) * len(seed_axis) * math.prod(map(len, axes.values())))
  shared = convert(overrides or {}, dict[str, Any], "overrides")
  shared |= {} if data is None else {"data": os.fspath(data)}
  if both := shared.keys() & {*axes, *(["seed"] if seed_axis != [None] else [])}:
    raise UserError(f"{min(both)} is both fixed and swept.")

  draft = _Draft(local_path(folder))
  start = None if init_from is None else load(init_from)
  for name, *values in itertools.product(names, *axes.values()):
    point = dict(zip(axes, values, strict=True))
    experiment = catalogue.experiment(name, shared | point)
    described = draft.describe(experiment, name, start)
    shown = {path: described.settings()[path] for path in point}
    for seed in seed_axis:
      seed = experiment.seed if seed is None else convert(seed, Natural, "A seed")
      seeded = dataclasses.replace(described, experiment=described.experiment | {"seed": seed})
      draft.entries.append(Entry({"preset": name, **shown, "seed": seed}, seeded, draft.add(start)))
  return draft.write()


def create_evaluation_sweep(
  folder: PathLike,
  models: PathLike | Iterable[PathLike],
  *,
  step: Step | Literal["all"] = "all",
  plugins: Plugins = (),
  **options: Any,
) -> int:
  """Writes a sweep with an entry for each model, checkpoint and size, and returns how many.

  The weights are copied, so a live run may go on deleting its checkpoints. `options` are those of
  `Model.evaluate`; one pass serves all of an entry's iteration counts.
  """
  request = evaluation_request(**options)
  draft = _Draft(local_path(folder))
  shared = request.to_json() | {"data": draft.add_data(request.data)}
  del shared["kind"]
  for model in [models] if isinstance(models, str | os.PathLike) else models:
    for one in saved_steps(model) if step == "all" else [step]:
      loaded = load(model, one, plugins=plugins)
      loaded.decoding(request.beam).check_request(request)
      current = draft.add_sources(loaded.experiment)
      described = dataclasses.replace(loaded.manifest, sources=current)
      weights = draft.add(loaded)
      if loaded.experiment.tests_on_its_data and request.data is None:
        draft.add_data(loaded.experiment.data)
      for size in request.sizes or [None]:
        # Seeds differ in which step is best, and a report must still group them.
        label = {"model": os.fspath(model), "checkpoint": step if step == "best" else loaded.step}
        label, sizes = (label, None) if size is None else (label | {"size": size}, [size])
        draft.entries.append(Entry(label, described, weights, shared | {"sizes": sizes}))
  return draft.write()


def _check_count(count: int) -> None:
  if count == 0:
    raise UserError("This sweep has no entries: one of its lists is empty.")
  if count > MAX_ENTRIES:
    raise UserError(f"This sweep is over the limit of {MAX_ENTRIES:,} entries. Split it.")


class _Draft:
  """A sweep in memory, with the files that must travel with it."""

  def __init__(self, path: Path) -> None:
    self.entries: list[Entry] = []
    self._path = path
    self._plugins: dict[str, None] = {}
    self._sources: dict[str, sources.Source] = {}
    self._data: dict[str, str] = {}
    self._models: dict[str, Model] = {}

  def describe(self, experiment: Experiment, preset: str, start: Model | None) -> Manifest:
    """Checks an experiment, and returns its manifest with the sweep's own copy of its data."""
    self.add_sources(experiment)
    experiment.load_data()  # Faulty or missing data must stop the sweep now, not each entry later.
    origin = None
    if start is not None:
      weights, products = start.start_of(experiment)
      from_arrays(Blueprint(experiment, products).shapes, weights, "The model to start from")
      origin = checksum(weights)
    described = Manifest.of(experiment, preset, 0, origin, environment={})
    moved = described.experiment | {"data": self.add_data(experiment.data)}
    return dataclasses.replace(described, experiment=moved)

  def add_sources(self, experiment: Experiment) -> dict[str, str]:
    """Takes along the code that defines the experiment's classes, and returns its digests."""
    for kind, module in sources.user_classes(experiment).items():
      files = sources.module_sources(module)
      if module.__name__ == "__main__" or not files or "<locals>" in kind.__qualname__:
        raise UserError(f"Workers cannot import {kind.__name__}. Define it in a plugin file.")
      self._plugins[files[0].name if catalogue.is_file_plugin(module) else module.__name__] = None
    found = sources.user_sources(experiment)
    for name, source in found.items():
      if not source.installed and self._sources.setdefault(name, source).digest != source.digest:
        raise UserError(f"Two plugins are named {name}. Rename one.")
    return {name: source.digest for name, source in found.items()}

  def add_data(self, path: str | None) -> str | None:
    if path is None:
      return None
    name = data_copy(path, file_digest(path))
    self._data[name] = path
    return name

  def add(self, model: Model | None) -> str | None:
    if model is None:
      return None
    arrays = model.weights()
    settings = json.dumps([model.manifest.experiment, model.step])
    name = f"models/{checksum(arrays, settings)[:16]}"
    self._models[name] = model
    return name

  def write(self) -> int:
    # Two spellings of one setting must not pass for two seeds.
    entries = list({_identity(entry): entry for entry in self.entries}.values())
    _check_count(len(entries))
    origins = {name: str(source.path) for name, source in self._sources.items()}
    sweep = Sweep(self._path, entries, list(self._plugins), origins)
    if (self._path / FILE_NAME).exists():
      if [*map(_identity, Sweep.open(self._path).entries)] != [*map(_identity, entries)]:
        raise UserError(
          f"{self._path} holds a sweep with other settings, data or plugin code. Use a new folder."
        )
      return len(entries)
    with file_errors("write to", self._path):
      if self._path.exists() and any(self._path.iterdir()):
        raise UserError(f"{self._path} is not empty, and is not a sweep. Use a new folder.")
    for name, source in self._sources.items():
      with replacing(sweep.plugin_folder / name) as copy:
        copy.write(source.content)
    for name, path in self._data.items():
      for file in filter(Path.is_file, [Path(path), *Path(path).rglob("*")]):
        with replacing(self._path / name / file.relative_to(path)) as copy, file.open("rb") as data:
          shutil.copyfileobj(data, copy)
    for name, model in self._models.items():
      model.export(self._path / name)
    sweep.write()
    return len(entries)


def _identity(entry: Entry) -> str:
  stored = entry.manifest
  asked = {name: value for name, value in (entry.request or {}).items() if value is not None}
  decisive = [stored.preset, stored.experiment, stored.sources, entry.weights, asked]
  return json.dumps(decisive, sort_keys=True)
