"""One run in training: its state, and what it logs, validates and saves between dispatches."""

import contextlib
import dataclasses
import logging
import time
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import PyTree

from jaxsym.files.errors import Diverged
from jaxsym.training import devices, hosts
from jaxsym.training.checkpoints import Progress
from jaxsym.training.experiment import Experiment, stream_key
from jaxsym.training.manifest import Manifest
from jaxsym.training.products import Products
from jaxsym.training.records import Ending
from jaxsym.training.run_directory import RunDirectory
from jaxsym.training.step import Dispatch, Dispatched, Stepper, TrainState
from jaxsym.training.weights import Arrays, checksum, from_arrays, to_arrays

# Bounds what a crash loses when validations are far apart.
_SECONDS_BETWEEN_CHECKPOINTS = 300
# A mounted bucket uploads the whole file at each append.
_SECONDS_BETWEEN_APPENDS = 2

_log = logging.getLogger(__name__)


class Start(NamedTuple):
  """What a new run takes from a trained model."""

  weights: Arrays
  products: Products


class Job(NamedTuple):
  """What to train, and where. `preset` is only recorded."""

  experiment: Experiment
  run: RunDirectory
  start: Start | None = None
  preset: str | None = None


class Trainee:
  """Call `open`, then `next_dispatch` and `accept` in turn. Nothing is written before `open`.

  Attributes:
    shown: The latest figures that are worth a place on the progress bar.
  """

  def __init__(self, job: Job) -> None:
    experiment, self._run, start, preset = job
    self._experiment, data = experiment, experiment.load_data()
    origin = None if start is None else checksum(start.weights)
    manifest = Manifest.of(experiment, preset, 0, origin, devices.describe_environment())
    began = time.monotonic()
    inherited = self._run.products(experiment, manifest) if start is None else start.products
    self._products = inherited or experiment.make_products(data)
    self.stepper = stepper = Stepper(experiment, self._products)
    self._data = experiment.encode_data(data, stepper.blueprint.model(stepper.blueprint.shapes))
    self._manifest = dataclasses.replace(manifest, parameters=stepper.blueprint.parameters)
    self.progress = Progress(seconds=time.monotonic() - began)
    self.shown: dict[str, float] = {}
    self._saved: Progress | None = None
    self._unwritten: list[dict[str, Any]] = []
    self._saved_at = self._clock = time.monotonic()
    self._appended_at = -np.inf

    seed = job.experiment.seed
    self._key = stream_key(seed, "steps")
    if start is None:
      weights = stepper.initial_weights(stream_key(seed, "weights"))
    else:
      weights = from_arrays(stepper.blueprint.shapes, start.weights, "The model to start from")
    fed = self._feed(weights, None, range(1))
    self._state = devices.replicate(stepper.initialise(weights, fed, stream_key(seed, "carry")))

  def open(self, stack: contextlib.ExitStack) -> None:
    """Claims the directory for as long as `stack` lasts, and resumes from its latest checkpoint."""
    run = self._run

    def claim() -> list[int]:
      stack.enter_context(run.claimed(self._experiment, self._manifest, self._products))
      return run.checkpoints.steps()

    if steps := hosts.on_leader(claim):
      groups, self.progress = run.checkpoints.restore(steps[-1], *TrainState._fields)
      if self.progress.best_step not in steps:  # It was damaged, and moved away.
        self.progress = dataclasses.replace(self.progress, best_step=None, best_score=None)
      source = f"Step {steps[-1]} of {run.path}"
      parts = self._state._asdict().items()
      state = TrainState(*(from_arrays(part, groups[name], source) for name, part in parts))
      self._state, self._saved = devices.replicate(state), self.progress
      _log.info("Resuming %s from step %d.", run.path, self.progress.step)

    def tidy() -> None:
      run.checkpoints.keep_only(steps)
      run.records.rewind_metrics(self.progress.step)
      if self.progress.step < self._experiment.training.steps:
        run.records.reopen()

    hosts.on_leader(tidy)
    self._clock = time.monotonic()

  def next_dispatch(self) -> Dispatch:
    training, first = self._experiment.training, self.progress.step
    # Dispatches end at fixed steps, so a resumed run feeds and logs as an unbroken one does.
    periods = (training.steps_per_dispatch, training.validate_every, training.steps)
    last = min((first // period + 1) * period for period in periods)
    fed = self._feed(self._state.weights, self._state.carry, range(first, last))
    return Dispatch(self._state, self._key, fed, first, last - first)

  def accept(self, state: TrainState, outcome: Dispatched) -> None:
    """Takes a dispatch's result, and does whatever falls due after it."""
    self._state, training = state, self._experiment.training
    done, loss, gradient_norm = (value.item() for value in jax.device_get(outcome))
    step = self.progress.step + done
    if not np.isfinite([loss, gradient_norm]).all():
      raise self._diverged("loss" if not np.isfinite(loss) else "gradient", step)

    previous, self._clock = self._clock, time.monotonic()
    seconds = self.progress.seconds + self._clock - previous
    self.progress = dataclasses.replace(self.progress, step=step, seconds=seconds)
    row = {"step": step, "seconds": round(seconds, 3), "loss": loss, "gradient_norm": gradient_norm}
    self.shown["loss"] = loss
    validating = step % training.validate_every == 0 or step == training.steps
    self._unwritten.append(row | self._validate() if validating else row)
    if hosts.highest(validating or self._clock - self._saved_at > _SECONDS_BETWEEN_CHECKPOINTS):
      self.save()
    elif hosts.highest(self._clock - self._appended_at > _SECONDS_BETWEEN_APPENDS):
      self._append_metrics()

  def save(self) -> None:
    if self._saved is not None and self._saved.step == self.progress.step:
      return
    groups = {name: to_arrays(part) for name, part in self._state._asdict().items()}
    if not all(np.isfinite(weight).all() for weight in groups["weights"].values()):
      raise self._diverged("weights", self.progress.step)

    def write() -> None:
      checkpoints = self._run.checkpoints
      checkpoints.save(groups, self.progress)
      if self._experiment.training.keep == "best":
        # The previous checkpoint and its best stay too: the fallback if this one is ever damaged.
        recent = (self.progress, self._saved or self.progress)
        checkpoints.keep_only([step for at in recent for step in (at.step, at.best_step)])

    self._append_metrics()
    hosts.on_leader(write)
    self._saved, self._saved_at = self.progress, time.monotonic()

  def _append_metrics(self) -> None:
    hosts.on_leader(lambda: self._run.records.log(self._unwritten))
    self._unwritten, self._appended_at = [], time.monotonic()

  def _feed(self, weights: PyTree, carry: PyTree, steps: range) -> PyTree:
    fed = self._experiment.feed(self._data, self.stepper.blueprint.model(weights), carry, steps)
    # A short dispatch repeats its entries up to the usual count, so that it compiles nothing.
    rows = np.arange(self._experiment.training.steps_per_dispatch) % len(steps)
    return jax.tree.map(lambda leaf: leaf[rows], fed)

  def _validate(self) -> dict[str, float]:
    metrics = self._experiment.validate(self.stepper.blueprint.model(self._state.weights))
    score, best = float(metrics["score"]), self.progress.best_score
    wins_tie = score == best and self._experiment.training.ties == "latest"
    if np.isfinite(score) and (best is None or score > best or wins_tie):
      step = self.progress.step
      self.progress = dataclasses.replace(self.progress, best_step=step, best_score=score)
    self.shown["validation"] = score
    return {f"validation_{name}": float(value) for name, value in metrics.items()}

  def _diverged(self, what: str, step: int) -> Diverged:
    kept = f"step {self._saved.step}" if self._saved else "none yet"
    reason = f"The {what} became non-finite at step {step}, so training stopped."
    self._append_metrics()
    hosts.on_leader(lambda: self._run.records.end(Ending("failed", reason=reason)))
    return Diverged(
      f"{reason} Last good checkpoint in {self._run.path}: {kept}. Try a lower"
      " training.optimiser.learning_rate."
    )
