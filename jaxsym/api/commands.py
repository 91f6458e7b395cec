"""The Python twins of `jaxsym train`, `eval`, `solve` and `import`."""

import dataclasses
import os
from collections.abc import Iterable, Mapping
from typing import Any, Literal

import numpy as np

from jaxsym.api import catalogue
from jaxsym.api.catalogue import Plugins
from jaxsym.api.model import Model, PathLike, Step, load, saved_steps
from jaxsym.files.digests import file_digest
from jaxsym.files.output import local_path
from jaxsym.training import devices, hosts, trainer
from jaxsym.training.checkpoints import Progress
from jaxsym.training.config import convert
from jaxsym.training.experiment import Evaluation, Experiment, Solution
from jaxsym.training.manifest import Manifest
from jaxsym.training.records import Ending, Records
from jaxsym.training.run_directory import RunDirectory
from jaxsym.training.trainee import Job


@dataclasses.dataclass(frozen=True)
class Trained:
  """A finished run: its best checkpoint, and that checkpoint's closing evaluation."""

  model: Model
  evaluation: Evaluation


def train(
  preset: str | Experiment,
  workdir: PathLike,
  *,
  seed: int | None = None,
  data: PathLike | None = None,
  init_from: PathLike | None = None,
  overrides: Mapping[str, Any] | None = None,
  plugins: Plugins = (),
) -> Trained:
  """Trains, or resumes if `workdir` holds the same experiment, then evaluates the best checkpoint.

  Args:
    preset: A preset's name, or an experiment.
    workdir: The run directory.
    seed: Decides the initial weights and the batches.
    data: A file or folder of problems to train on, in the place of generated ones.
    init_from: A model whose best weights the new run starts from.
    overrides: New values of settings, by dotted path.
    plugins: Files or modules that define presets, tasks or models.
  """
  run = RunDirectory(local_path(workdir))
  catalogue.load_plugins(plugins)
  changes = convert(overrides or {}, dict[str, Any], "overrides")
  if seed is not None:
    changes["seed"] = seed
  if data is not None:
    changes["data"] = os.path.abspath(local_path(data))
  name = preset if isinstance(preset, str) else None
  experiment = catalogue.experiment(preset) if isinstance(preset, str) else preset
  experiment = experiment.override(changes)
  start = None if init_from is None else load(init_from).start_of(experiment)
  devices.enable_compilation_cache()
  (failure,) = trainer.train([Job(experiment, run, start, name)])
  if failure is not None:
    raise failure
  return finish(load(run.path), run.records)


def finish(model: Model, records: Records, **options: Any) -> Trained:
  """Runs the closing evaluation, and records that the work is done."""
  evaluation = model.evaluate(out=records.evaluations_folder, **options)
  hosts.on_leader(lambda: records.end(Ending("finished", model.step)))
  return Trained(model, evaluation)


def evaluate(
  model: PathLike, *, step: Step | Literal["all"] = "best", plugins: Plugins = (), **options: Any
) -> list[Evaluation]:
  """Returns one evaluation per checkpoint asked for. `options` are those of `Model.evaluate`."""
  steps = saved_steps(model) if step == "all" else [step]
  # All are loaded first, since a live run deletes old checkpoints as it goes.
  return [each.evaluate(**options) for each in [load(model, one, plugins=plugins) for one in steps]]


def solve(
  model: PathLike,
  problems: PathLike | Iterable[str | np.ndarray],
  *,
  step: Step = "best",
  plugins: Plugins = (),
  **options: Any,
) -> list[Solution]:
  """Loads a model and answers each problem. `options` are those of `Model.solve`."""
  return load(model, step, plugins=plugins).solve(problems, **options)


def import_checkpoint(file: PathLike, workdir: PathLike) -> Model:
  """Makes a run directory from a `.pth` checkpoint of the Deep Thinking authors' code.

  The run has weights but no optimiser state: to train it further, pass it as `init_from`.
  """
  from jaxsym.studies.thinking.importing import read_checkpoint

  path, run = local_path(file), RunDirectory(local_path(workdir))
  preset, experiment, weights = read_checkpoint(path)
  parameters = sum(weight.size for weight in weights.values())
  described = Manifest.of(experiment, preset, parameters, None, devices.describe_environment())
  described = dataclasses.replace(described, inputs={"import": file_digest(path)})
  with run.claimed(experiment, described, {}):
    if not run.checkpoints.steps():
      run.checkpoints.keep_only([])
      run.checkpoints.save({"weights": weights}, Progress(best_step=0))
    run.records.end(Ending("finished", 0))
  return load(run.path)
