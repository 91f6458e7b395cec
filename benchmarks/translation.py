"""Times the encoder-decoders beside PyTorch: `python -m benchmarks.translation`.

`fit` needs `jaxsym data fetch scan`, and takes a quarter of an hour.
"""

import functools
import itertools
import os
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from absl import app, flags

import jaxsym
from benchmarks.harness import Job, elsewhere, race, speed_ups
from jaxsym.files.tabulating import text_table

FLAGS = flags.FLAGS

Row = dict[str, Any]

NETWORKS = {
  "LSTM 1x100, attention": {"model.layers": 1, "model.width": 100, "model.dropout": 0.1},
  "LSTM 2x200, attention": {},
}
STEPS, BEAM, SOURCES, GOAL = 50, 5, 2048, 0.98


def _settings(network: str, **more: Any) -> dict[str, Any]:
  return {"model.attention": "additive", **NETWORKS[network], **more}


def _prepared(preset: str, settings: dict[str, Any]) -> tuple[Any, Any, Any, Any]:
  """Returns an experiment, its stepper, its untrained model and its encoded data."""
  import jax

  from jaxsym.training.step import Stepper

  experiment = jaxsym.experiment(preset, settings)
  corpus = experiment.load_data()
  stepper = Stepper(experiment, experiment.make_products(corpus))
  model = stepper.blueprint.model(stepper.initial_weights(jax.random.key(0)))
  return experiment, stepper, model, experiment.encode_data(corpus, model)


def jaxsym_training(settings: dict[str, Any]) -> Job:
  import jax

  from jaxsym.training import devices
  from jaxsym.training.blueprint import weights_of

  experiment, stepper, model, data = _prepared("scan_lstm", settings)
  key, fed = jax.random.key(0), experiment.feed(data, model, None, range(STEPS))
  state = devices.replicate(stepper.initialise(weights_of(model), fed, key))

  def run() -> None:
    nonlocal state
    fed = experiment.feed(data, model, None, range(STEPS))
    state, _ = jax.block_until_ready(stepper.dispatch(state, key, fed, 0, STEPS))

  return Job(run, lambda: None, STEPS)


class TorchTrainer:
  """Trains on the batches that jaxsym draws."""

  def __init__(self, preset: str, settings: dict[str, Any], threads: int | None) -> None:
    import torch

    from benchmarks.torch_translation import EncoderDecoder

    torch.manual_seed(0)
    torch.set_flush_denormal(True)  # As XLA does. Denormal moments slow Adam many times over.
    torch.set_num_threads(threads or torch.get_num_threads())
    self.device = "cuda" if torch.cuda.is_available() else "cpu"
    self.experiment, _, self.model, self._data = _prepared(preset, settings)
    sizes = len(self.model.sources), len(self.model.targets)
    self.network = EncoderDecoder(*sizes, self.experiment.model).to(self.device)
    recipe = self.experiment.training.optimiser
    self._optimiser = torch.optim.AdamW(
      self.network.parameters(), recipe.learning_rate, weight_decay=recipe.weight_decay, fused=True
    )

  def train(self, steps: range) -> None:
    import torch

    fed = self.experiment.feed(self._data, self.model, None, steps)
    arrays = [torch.from_numpy(each).long().to(self.device) for each in (*fed.source, *fed.target)]
    self.network.train()
    for batch in zip(*arrays, strict=True):
      forced = torch.rand(len(batch[0]), device=self.device) < self.experiment.model.teacher_forcing
      self._optimiser.zero_grad()
      loss = self.network.loss(*batch, forced)
      loss.backward()
      clip = self.experiment.training.optimiser.clip
      torch.nn.utils.clip_grad_norm_(self.network.parameters(), clip, foreach=True)
      self._optimiser.step()
    loss.item()


def torch_training(settings: dict[str, Any], threads: int | None) -> Job:
  trainer = TorchTrainer("scan_lstm", settings, threads)
  return Job(lambda: trainer.train(range(STEPS)), lambda: None, STEPS)


def training(folder: Path) -> Iterator[Row]:
  for network, batch_size in itertools.product(NETWORKS, (32, 128)):
    settings = _settings(network, **{"training.batch_size": batch_size})
    arms = {
      "jaxsym": functools.partial(jaxsym_training, settings),
      "PyTorch": functools.partial(torch_training, settings, None),
      "PyTorch, one thread": functools.partial(torch_training, settings, 1),
    }
    yield from speed_ups(f"Step of {batch_size}: {network}", race(arms, FLAGS.rounds))


def _commands(model: Any) -> list[tuple[str, ...]]:
  test = model.experiment.load_data().tests["around_right"]
  return [test[at].source for at in np.random.default_rng(0).permutation(len(test))[:SOURCES]]


def jaxsym_search(run: Path) -> Job:
  model = jaxsym.load(run)
  sources = _commands(model)
  return Job(lambda: [each.tokens for each in model.network.translate(sources, BEAM)], lambda: None)


def _torch_translate(
  network: Any, model: Any, sources: Sequence[tuple[str, ...]], beam: int, batch_size: int
) -> list[tuple[str, ...]]:
  import torch

  order, found = np.argsort([len(source) for source in sources], kind="stable"), {}
  device = network.eval().output.weight.device
  for start in range(0, len(order), batch_size):
    members = order[start : start + batch_size]
    batch = model.sources.encode([sources[at] for at in members])
    arrays = (torch.from_numpy(each).long().to(device) for each in batch)
    tokens = network.search(*arrays, beam, model.max_length + 1).tolist()
    found |= dict(zip(members, map(model.targets.decode, tokens), strict=True))
  return [found[at] for at in range(len(sources))]


def torch_search(run: Path, batch_size: int) -> Job:
  import torch

  from benchmarks.torch_translation import EncoderDecoder

  model = jaxsym.load(run)
  translator, sources = model.network, _commands(model)
  network = EncoderDecoder(len(translator.sources), len(translator.targets), model.experiment.model)
  network.load(model.weights())
  network.to("cuda" if torch.cuda.is_available() else "cpu")
  return Job(lambda: _torch_translate(network, translator, sources, BEAM, batch_size), lambda: None)


def _train(run: Path, settings: dict[str, Any]) -> None:
  jaxsym.train("scan_lstm", run, overrides=settings)


def _answers(build: Any) -> Any:
  return build().run()


def beam(folder: Path) -> Iterator[Row]:
  for number, network in enumerate(NETWORKS):
    run = folder / f"beam{number}"
    elsewhere(
      _train, run, _settings(network, **{"task.split": "around_right", "training.steps": 500})
    )
    arms = {"jaxsym": functools.partial(jaxsym_search, run)}
    for size in (64, 256, 1024):
      arms[f"PyTorch, {size} at a time"] = functools.partial(torch_search, run, size)
    ours, theirs = (elsewhere(_answers, build) for build in [*arms.values()][:2])
    same = sum(a == b for a, b in zip(ours, theirs, strict=True))
    work = f"Beam of {BEAM}: {network} ({same} of {SOURCES} outputs agree)"
    yield from speed_ups(work, race(arms, FLAGS.rounds))


def _jaxsym_fit(run: Path) -> tuple[float, int, float]:
  """Finds the first checkpoint that reaches the goal. Compiling, from an empty cache, is timed."""
  import jax

  from jaxsym.training.records import Records

  jax.config.update("jax_compilation_cache_dir", str(run.parent / "cache"))
  settings = {"task.split": "simple", "training.keep": "all", "training.validate_every": 250}
  training = jaxsym.train("scan_lstm", run, overrides=settings).model.experiment.training
  for row in Records(run).metrics():
    if "validation_score" in row:
      accuracy = jaxsym.load(run, row["step"]).evaluate().rows[0]["accuracy"]
      if accuracy >= GOAL:
        break
  return row["seconds"], row["step"] * training.batch_size, accuracy


def _torch_fit() -> tuple[float, int, float]:
  """Stops at the first check that reaches the goal. Start-up and the checks are not timed."""
  import torch

  def timed(trainer: TorchTrainer, steps: range) -> float:
    start = time.perf_counter()
    trainer.train(steps)
    return time.perf_counter() - start

  build = functools.partial(TorchTrainer, "scan_paper", {"task.split": "simple"})
  options = (torch.get_num_threads(), 1)
  trainer = build(min(options, key=lambda threads: timed(build(threads), range(200))))
  sources, targets = zip(*trainer.experiment.load_data().tests["simple"], strict=True)
  seconds = 0.0
  for done in range(2000, trainer.experiment.training.steps + 1, 2000):
    seconds += timed(trainer, range(done - 2000, done))
    outputs = _torch_translate(trainer.network, trainer.model, sources, 1, 512)
    accuracy = float(np.mean([a == b for a, b in zip(outputs, targets, strict=True)]))
    print(f"PyTorch: {accuracy:.2%} after {done:,} examples, {seconds:.0f} s", file=sys.stderr)
    if accuracy >= GOAL:
      break
  return seconds, done, accuracy


def fit(folder: Path) -> Iterator[Row]:
  results = {
    "jaxsym": elsewhere(_jaxsym_fit, folder / "fit"),
    "PyTorch, the paper's recipe": elsewhere(_torch_fit),
  }
  for arm, (seconds, examples, accuracy) in results.items():
    yield {
      "work": f"LSTM 2x200 to {GOAL:.0%} on simple",
      "arm": f"{arm}: {accuracy:.2%} after {examples:,} examples",
      "seconds": f"{seconds:.0f}",
      "jaxsym's speed-up": f"{seconds / results['jaxsym'][0]:.2f}x",
    }


WORK = {"training": training, "beam": beam, "fit": fit}


def main(_: Sequence[str]) -> None:
  os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # The arms share one device.
  with tempfile.TemporaryDirectory() as folder:
    print(text_table([row for work in FLAGS.work for row in WORK[work](Path(folder))]))


if __name__ == "__main__":
  flags.DEFINE_list("work", list(WORK), "What to time.")
  flags.DEFINE_integer("rounds", 5, "Timed runs per arm; the median is reported.")
  flags.register_validator("work", lambda work: {*work} <= {*WORK}, "Unknown work.")
  app.run(main)
