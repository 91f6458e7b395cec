"""Times the paper's Ptr-Net beside PyTorch, on convex hulls: `python -m benchmarks.pointers`."""

import functools
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from absl import app, flags

import jaxsym
from benchmarks.harness import Job, elsewhere, race, speed_ups
from jaxsym.files.tabulating import text_table

FLAGS = flags.FLAGS

STEPS, BEAM, INSTANCES = 5, 8, 256


def _train(run: Path, size: int) -> None:
  """A short run, after which hypotheses end at about the right length."""
  settings = {"task.smallest": size, "task.largest": size, "pool": 2000, "beam": BEAM}
  settings |= {"training.steps": 400, "training.batch_size": 16}
  settings |= {"training.optimiser.method": "adam", "training.optimiser.learning_rate": 3e-3}
  for tests in ("validation", "testing"):
    settings |= {f"{tests}.sizes": [size], f"{tests}.count": 1}
  jaxsym.train("convex_hull_paper", run, overrides=settings)


def _settings(model: Any) -> Any:
  return model.experiment.override({"training.batch_size": 128})


def _batches(model: Any) -> Any:
  experiment = _settings(model)
  return experiment.feed(experiment.encode_data(None, None), None, None, range(STEPS))


def _sets(model: Any) -> np.ndarray:
  return np.random.default_rng(0).random((INSTANCES, model.experiment.task.largest, 2), np.float32)


def jaxsym_step(run: Path) -> Job:
  import jax

  from jaxsym.training import devices
  from jaxsym.training.blueprint import weights_of
  from jaxsym.training.step import Stepper

  model, key = jaxsym.load(run), jax.random.key(0)
  stepper, fed = Stepper(_settings(model)), _batches(model)
  state = devices.replicate(stepper.initialise(weights_of(model.network), fed, key))

  def work() -> None:
    nonlocal state
    state, _ = jax.block_until_ready(stepper.dispatch(state, key, fed, 0, STEPS))

  return Job(work, lambda: None, STEPS)


def jaxsym_search(run: Path) -> Job:
  model = jaxsym.load(run)
  sets = list(_sets(model))
  return Job(lambda: model.experiment.pointed(model.network, sets), lambda: None)


def _peer(model: Any) -> tuple[Any, Any]:
  """Returns the network, and a function that moves an array to its device."""
  import torch

  from benchmarks.torch_pointers import PointerNetwork

  torch.set_flush_denormal(True)
  device = "cuda" if torch.cuda.is_available() else "cpu"
  network = PointerNetwork(model.experiment.model.embedding, model.experiment.model.width)
  network.load(model.weights())
  return network.to(device), lambda array: torch.from_numpy(array).to(device)


def torch_step(run: Path, stepwise: bool) -> Job:
  import torch

  model = jaxsym.load(run)
  (network, move), fed = _peer(model), _batches(model)
  optimiser = torch.optim.Adam(network.parameters(), 3e-3, fused=True)

  def work() -> float:
    for points, tokens in zip(move(fed.points), move(fed.tokens).long(), strict=True):
      optimiser.zero_grad()
      (loss := network.loss(points, tokens, stepwise)).backward()
      torch.nn.utils.clip_grad_norm_(network.parameters(), 2, foreach=True)
      optimiser.step()
    return loss.item()

  return Job(work, lambda: None, STEPS)


def torch_search(run: Path, batch_size: int) -> Job:
  model = jaxsym.load(run)
  (network, move), sets = _peer(model), _sets(model)
  room = model.experiment.task.room(sets.shape[1])
  parts = move(sets).split(batch_size)
  return Job(lambda: [network.search(part, BEAM, room).tolist() for part in parts], lambda: None)


def main(_: Sequence[str]) -> None:
  os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # The arms share one device.
  rows, bind = [], functools.partial
  for size in map(int, FLAGS.sizes):
    with tempfile.TemporaryDirectory() as folder:
      elsewhere(_train, run := Path(folder), size)
      steps = {
        "jaxsym": bind(jaxsym_step, run),
        "PyTorch, all positions at once": bind(torch_step, run, False),
        "PyTorch, a position at a time": bind(torch_step, run, True),
      }
      if "training" in FLAGS.work:
        rows += speed_ups(f"Step of 128, {size} points", race(steps, FLAGS.rounds))
      peers = {f"PyTorch, {n} at a time": bind(torch_search, run, n) for n in (16, 128)}
      if "beam" in FLAGS.work:
        results = race({"jaxsym": bind(jaxsym_search, run), **peers}, FLAGS.rounds)
        rows += speed_ups(f"Beam of {BEAM}, {INSTANCES} x {size} points", results)
  print(text_table(rows))


if __name__ == "__main__":
  flags.DEFINE_list("sizes", ["10", "50"], "Points per instance.")
  flags.DEFINE_list("work", ["training", "beam"], "What to time.")
  flags.DEFINE_integer("rounds", 5, "Timed runs per arm; the median is reported.")
  app.run(main)
