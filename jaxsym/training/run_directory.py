"""The run directory: a manifest, checkpoints and records."""

import contextlib
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

from jaxsym.files.errors import UserError
from jaxsym.files.locks import try_lock
from jaxsym.training import manifest as manifests
from jaxsym.training.checkpoints import Checkpoints
from jaxsym.training.config import Config
from jaxsym.training.experiment import Experiment
from jaxsym.training.manifest import Manifest
from jaxsym.training.products import Products, read_products, write_products
from jaxsym.training.records import Records
from jaxsym.training.weights import Arrays

_log = logging.getLogger(__name__)


class RunDirectory:
  """The files of one run. Making this object touches none of them."""

  def __init__(self, path: Path) -> None:
    self.path = path
    self.checkpoints = Checkpoints(path / "checkpoints")
    self.records = Records(path)

  @contextlib.contextmanager
  def claimed(
    self, experiment: Experiment, manifest: Manifest, products: Products
  ) -> Iterator[None]:
    """Holds the directory for training `experiment`, creating it if it is new."""
    with try_lock(self.path / ".lock") as held:
      if not held:
        raise UserError(f"Another job is training in {self.path}.")
      if (self.path / manifests.FILE_NAME).exists():
        self._check_same(experiment, manifest)
      elif self.records.metrics_file.exists() or (self.path / "checkpoints").exists():
        raise UserError(f"{self.path} holds results but no {manifests.FILE_NAME}. Use another.")
      else:
        write_products(self.path, products)
        manifest.write(self.path)
      yield

  def products(self, experiment: Experiment, manifest: Manifest) -> Products:
    """Returns those of an earlier start of this experiment, if any. `claimed` reports any other."""
    try:
      self._check_same(experiment, manifest)
    except UserError:
      return {}
    return read_products(self.path, experiment.product_names)

  def _check_same(self, experiment: Experiment, manifest: Manifest) -> None:
    stored = Manifest.read(self.path)
    before = {"kind": stored.experiment.get("kind")}
    now = {"kind": manifest.experiment["kind"]}
    if before == now:
      # Rebuilt, so that a setting added in a later release compares at its default.
      before, now = _identity(stored.rebuild(self.path), stored), _identity(experiment, manifest)
    for name in {**now, **before}:
      if before.get(name) != now.get(name):
        raise UserError(
          f"{self.path} holds another experiment: its {name} is {before.get(name)}, not"
          f" {now.get(name)}. Use another --workdir, or repeat the first command to resume."
        )
    if changed := stored.changed_sources(experiment):
      raise UserError(
        f"{self.path} was trained with another version of {changed[0]}. Use another --workdir, or"
        " undo the edit to resume."
      )

  def weights(self, which: Literal["best", "latest"] | int) -> tuple[Arrays, int]:
    """Returns a checkpoint's weights and step. Before any validation, the best is the latest."""
    while True:
      steps = self.checkpoints.steps()
      try:
        return self._weights(which, steps)
      except UserError:
        # A live run may have replaced the checkpoint while it was being read.
        if self.checkpoints.steps() == steps:
          raise

  def _weights(self, which: str | int, steps: list[int]) -> tuple[Arrays, int]:
    if not steps:
      raise UserError(f"{self.path} has no checkpoint yet.")
    step = which if isinstance(which, int) else steps[-1]
    if which == "best":
      best = self.checkpoints.restore(step)[1].best_step or step
      if best in steps:
        step = best
      elif steps == self.checkpoints.steps():
        _log.warning("The best checkpoint, step %d, is gone. Step %d is used.", best, step)
      else:
        step = best  # A live run has moved on; the caller tries again.
    if step not in steps:
      raise UserError(f"{self.path} has no step {step}; it has {', '.join(map(str, steps))}.")
    return self.checkpoints.restore(step, "weights")[0]["weights"], step


def _identity(experiment: Experiment, manifest: Manifest) -> dict[str, Any]:
  """Returns all that decides a run's result. A data file counts by its content, not its place."""
  settings = {
    path: type(value).__name__ if isinstance(value, Config) else value
    for path, value in experiment.parts()
    if path != "data"
  }
  return settings | {f"--{name} checksum": digest for name, digest in manifest.inputs.items()}
