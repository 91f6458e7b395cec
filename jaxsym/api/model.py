"""Trained models: loading them from runs, exports or the package, and using them."""

import contextlib
import dataclasses
import functools
import logging
import os
import zipfile
import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np

from jaxsym.api import catalogue
from jaxsym.api.catalogue import Plugins
from jaxsym.files import plots
from jaxsym.files.digests import file_digest
from jaxsym.files.errors import UserError, damaged_if_malformed, file_errors, unknown_name
from jaxsym.files.output import local_path, make_folder, replacing
from jaxsym.files.text import split_lines
from jaxsym.training import devices, hosts, manifest, products
from jaxsym.training.blueprint import Blueprint, weights_of
from jaxsym.training.config import Count, convert
from jaxsym.training.experiment import Evaluation, EvaluationRequest, Experiment, Solution
from jaxsym.training.manifest import Manifest
from jaxsym.training.products import Products
from jaxsym.training.records import Records, saving_evaluation
from jaxsym.training.run_directory import RunDirectory
from jaxsym.training.sources import user_sources
from jaxsym.training.trainee import Start
from jaxsym.training.weights import Arrays, from_arrays, to_arrays

PathLike = str | os.PathLike[str]
Step = Literal["best", "latest"] | int

MAX_DRAWN = 36

_WEIGHTS_FILE = "weights.npz"

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Model:
  """A trained network with its settings.

  Attributes:
    experiment: The settings that it was trained with.
    network: The Flax NNX module.
    step: The training step of its weights.
    run: The run directory that it came from, if any.
    products: What the stages before training made, such as vocabularies or a grammar.
  """

  experiment: Experiment
  network: Any = dataclasses.field(repr=False)
  step: int
  run: Path | None
  manifest: Manifest = dataclasses.field(repr=False)
  products: Products = dataclasses.field(repr=False)

  def weights(self) -> Arrays:
    """Returns each weight by name, as a NumPy array."""
    return to_arrays(weights_of(self.network))

  def start_of(self, experiment: Experiment) -> Start:
    """Returns what a new run of `experiment` takes from this model."""
    mine, theirs = type(self.experiment), type(experiment)
    if mine.product_names != theirs.product_names:
      raise UserError(f"A {theirs.__name__} run cannot start from a {mine.__name__} model.")
    return Start(self.weights(), self.products)

  def decoding(self, beam: int | None) -> Experiment:
    """Returns the settings with another beam width, if one is given."""
    width = convert(beam, Count | None, "beam")
    return self.experiment if width is None else self.experiment.with_beam(width)

  def evaluate(
    self,
    *,
    sizes: Sequence[int] | None = None,
    iterations: Sequence[int] | None = None,
    count: int | None = None,
    splits: Sequence[str] | None = None,
    probes: Sequence[str] | None = None,
    data: PathLike | None = None,
    seed: int = 0,
    beam: int | None = None,
    out: PathLike | None = None,
  ) -> Evaluation:
    """Scores the model, and saves the results in a new folder under `out` or its own run.

    Args:
      sizes: Sizes of the generated problems.
      iterations: Iteration counts to report; one pass serves them all.
      count: Problems per size; with `data`, how many of the first to score.
      splits: Kinds of generated problem other than the usual.
      probes: Experiments on the network as it thinks, in the place of the plain evaluation.
      data: A file or folder of problems to score instead of generated ones.
      seed: Decides the generated problems.
      beam: The width of the beam, for a model that decodes.
      out: Where the new folder goes. A shipped model or a read-only run saves nothing without it.
    """
    request = evaluation_request(
      sizes=sizes,
      iterations=iterations,
      count=count,
      splits=splits,
      probes=probes,
      data=data,
      seed=seed,
      beam=beam,
    )
    experiment = self.decoding(request.beam)
    experiment.check_request(request)
    trained_on = self.manifest.inputs.get("data")
    held_out = self.experiment.tests_on_its_data and request.data is None and self.experiment.data
    if held_out and file_digest(held_out) != trained_on:
      raise UserError(f"{held_out} has changed, so its test problems may have been trained on.")
    digest = None
    # A pipe can be read only once, and that is for its problems.
    if request.data is not None and request.data != "-" and not Path(request.data).is_fifo():
      digest = file_digest(request.data)
      if digest == trained_on and os.path.isfile(request.data):
        _log.warning("This model was trained on %s, so its score there is no test.", request.data)
    code = sorted(source.digest for source in user_sources(self.experiment).values())
    asked = request.to_json() | {"data_checksum": digest, "sources": code}
    parent = None if out is None else local_path(out)
    if parent is not None:
      hosts.on_leader(lambda: make_folder(parent))  # Now, rather than after the work is done.
    evaluation = experiment.evaluate(self.network, request)
    rows = [{"step": self.step, **row} for row in evaluation.rows]
    evaluation = dataclasses.replace(evaluation, rows=rows)

    def save(parent: Path) -> None:
      with saving_evaluation(parent, self.step, asked, rows) as folder:
        evaluation.save_details(folder)
      _log.info("Results and figures are in %s", folder)

    if parent is not None:
      hosts.on_leader(functools.partial(save, parent))
    elif self.run is not None:
      try:
        hosts.on_leader(functools.partial(save, Records(self.run).evaluations_folder))
      except UserError as error:
        _log.warning("%s Pass --out to save the results elsewhere.", error)
    return evaluation

  def solve(
    self,
    problems: PathLike | Iterable[str | np.ndarray],
    *,
    iterations: int | None = None,
    beam: int | None = None,
    plot: PathLike | None = None,
    animation: PathLike | None = None,
  ) -> list[Solution]:
    """Answers each problem, in order.

    Args:
      problems: The path of a file, or a list of problems, each written as in such a file.
        A two-dimensional array, such as one of points, stands for the table of its rows.
      iterations: The most iterations that a problem may take to settle.
      beam: The width of the beam, for a model that decodes.
      plot: A PNG, PDF or SVG file in which to draw the first `MAX_DRAWN` problems.
      animation: A GIF file in which to show the network thinking about the first problem.
    """
    figure = None if plot is None else local_path(plot)
    if figure is not None:
      plots.check_figure_path(figure)
    if animation is not None:
      plots.check_figure_path(local_path(animation), [".gif"])
    parsed = self._read(problems)
    limit = convert(iterations, Count | None, "iterations")
    self.experiment.check_iterations(limit)
    solutions = self.decoding(beam).solve(self.network, parsed, limit)
    if figure is not None and parsed:
      if len(parsed) > MAX_DRAWN:
        _log.info("Drawing the first %d of %d problems.", MAX_DRAWN, len(parsed))
      self.experiment.draw_solutions(
        self.network, parsed[:MAX_DRAWN], solutions[:MAX_DRAWN], figure
      )
    if animation is not None and parsed:
      self.experiment.animate(self.network, parsed[0], solutions[0], local_path(animation))
    return solutions

  def _read(self, problems: PathLike | Iterable[str | np.ndarray]) -> list[Any]:
    if isinstance(problems, str | os.PathLike):
      return self.experiment.problems_in(local_path(problems))
    parsed = []
    for number, item in enumerate(problems, start=1):
      source = f"Problem {number}"
      if isinstance(item, np.ndarray) and item.ndim == 2:
        item = "\n".join("\t".join(map(str, row)) for row in item.tolist())
      found = self.experiment.read_problems(split_lines(convert(item, str, source), source))
      if len(found) != 1:
        raise UserError(f"{source} must hold one problem, not {len(found)}.")
      parsed += found
    return parsed

  def export(self, folder: PathLike) -> None:
    """Saves the settings and weights alone, in a new folder that `load` opens."""
    path = local_path(folder)
    if (path / manifest.FILE_NAME).exists():
      raise UserError(f"{path} already holds a model.")
    arrays: dict[str, Any] = {"step": self.step, **self.weights()}
    with replacing(path / _WEIGHTS_FILE) as file:
      np.savez_compressed(file, **arrays)
    products.write_products(path, self.products)
    self.manifest.write(path)


def evaluation_request(**options: Any) -> EvaluationRequest:
  if (data := options.get("data")) is not None:
    options["data"] = os.fspath(local_path(data))
  return EvaluationRequest().override(options)


def load(model: PathLike, step: Step = "best", *, plugins: Plugins = ()) -> Model:
  """Opens a run directory, an exported model or a shipped one. It writes nothing.

  Args:
    model: A folder, or the name of a shipped model.
    step: Which checkpoint of a run.
    plugins: Files or modules that define the classes that the model was trained with.
  """
  step = convert(step, Step, "step")
  catalogue.load_plugins(plugins)
  devices.enable_compilation_cache()
  folder = _locate(model)
  stored = Manifest.read(folder)
  experiment = rebuild(stored, folder)
  for name in stored.changed_sources(experiment):
    _log.warning("%s has changed since %s was trained. The new code is used.", name, folder)
  if experiment.data is not None:
    # A sweep's copy of the data moves with the sweep.
    copy = folder.resolve().parent.parent / data_copy(experiment.data, stored.inputs["data"])
    experiment = experiment.replace(data=str(copy)) if copy.exists() else experiment
  exported = (folder / _WEIGHTS_FILE).exists()
  arrays, number = _read_export(folder, step) if exported else RunDirectory(folder).weights(step)
  made = products.read_products(folder, experiment.product_names)
  with damaged_if_malformed(folder / products.FILE_NAME) if made else contextlib.nullcontext():
    blueprint = Blueprint(experiment, made)
  network = blueprint.model(from_arrays(blueprint.shapes, arrays, str(folder)))
  return Model(experiment, network, number, None if exported else folder, stored, made)


def load_helper(model: PathLike, kind: str) -> Model:
  """Opens a network that helps a search, whose experiment's class is named `kind`.

  A shipped one is loaded only once.
  """
  folder = _locate(model)
  loaded = _shipped(folder) if folder in catalogue.trained_models().values() else load(folder)
  if kind not in [each.__name__ for each in type(loaded.experiment).__mro__]:
    raise UserError(f"{model} is not a {kind} model.")
  return loaded


_shipped = functools.cache(load)


def data_copy(path: str, digest: str) -> str:
  """Returns where, in a sweep, its copy of a file or folder lies."""
  return f"data/{digest[:16]}/{Path(path).resolve().name}"


def rebuild(stored: Manifest, folder: Path) -> Experiment:
  if stored.study is not None:
    catalogue.load_study(stored.study)
  return stored.rebuild(folder)


def saved_steps(model: PathLike) -> list[Step]:
  """Returns the `step` arguments that load each checkpoint of a model once."""
  return [*RunDirectory(_locate(model)).checkpoints.steps()] or ["best"]


def _locate(model: PathLike) -> Path:
  shipped = catalogue.trained_models()
  folder = local_path(model)
  with file_errors("read", folder):
    is_model = (folder / manifest.FILE_NAME).is_file()
  if isinstance(model, str) and model in shipped:
    if is_model:
      raise UserError(
        f"'{model}' is both a shipped model and a folder here. Write ./{model} for the folder, or"
        " work from another directory for the shipped model."
      )
    return shipped[model]
  if is_model:
    return folder
  if model in [info.name for info in catalogue.list_presets()]:
    raise UserError(f"No trained model ships for {model}. Train it, and give the run directory.")
  if folder.suffix == ".pth" and folder.is_file():
    raise UserError(f"{folder} is a PyTorch file. Make a run of it first, with `jaxsym import`.")
  if folder.exists():
    raise UserError(f"{folder} is not a run directory or a model: it has no {manifest.FILE_NAME}.")
  nearby = [str(path.parent) for path in folder.parent.glob(f"*/{manifest.FILE_NAME}")]
  raise unknown_name("model", os.fspath(model), [*shipped, *nearby])


def _read_export(folder: Path, step: Step) -> tuple[Arrays, int]:
  path = folder / _WEIGHTS_FILE
  try:
    with file_errors("read", path), path.open("rb") as file, np.load(file) as archive:
      arrays = dict(archive)
    number = int(arrays.pop("step"))
  except ValueError, KeyError, EOFError, zipfile.BadZipFile, zlib.error:
    raise UserError(f"{path} is damaged.") from None
  if step not in ("best", "latest", number):
    raise UserError(f"{folder} holds step {number} only, not {step}.")
  return arrays, number
