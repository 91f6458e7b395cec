"""Times paper-size training steps and inference beside PyTorch: `python -m benchmarks.thinking`.

Each arm imports its framework in its own process, so that its peak memory is its own.
"""

import dataclasses
import functools
import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from absl import app, flags

from benchmarks.harness import Job, elsewhere, race, speed_ups
from jaxsym.files.tabulating import text_table

FLAGS = flags.FLAGS

# The means of the paper's n and k, rounded.
SKIPPED, TRACKED = 14, 8
INFERENCE_ITERATIONS = 20
# Problem size and count.
INFERENCE_SETS = {"prefix_sums": (512, 20), "mazes": (33, 6)}


@dataclasses.dataclass(frozen=True)
class Case:
  """One preset's weights and data, in a form that needs neither framework."""

  preset: str
  overrides: dict[str, Any]
  device: str
  alpha: float
  length: int
  optimiser: dict[str, Any]
  weights: dict[str, np.ndarray]
  training: tuple[np.ndarray, ...]
  test: tuple[np.ndarray, ...]

  @property
  def rank(self) -> int:
    return self.test[1].ndim - 1


def make_case(task: str, width: int | None, test: tuple[int, int]) -> Case:
  import jax

  import jaxsym
  from jaxsym.training.step import Stepper
  from jaxsym.training.weights import to_arrays

  overrides = {"model.cell.width": width} if width else {}
  experiment = jaxsym.experiment(f"{task}_paper", overrides)

  def sample(size: int, count: int) -> tuple[np.ndarray, ...]:
    keys = jax.random.split(jax.random.key(0), count)
    examples = jax.jit(jax.vmap(lambda key: experiment.task.sample(key, size)))(keys)
    return jax.device_get((examples.grids.inputs, examples.targets, examples.grids.active))

  return Case(
    preset=f"{task}_paper",
    overrides=overrides,
    device=jax.devices()[0].device_kind,
    alpha=experiment.loss.alpha,
    length=experiment.loss.iterations,
    optimiser=experiment.training.optimiser.to_json(),
    weights=to_arrays(Stepper(experiment).initial_weights(jax.random.key(0))),
    training=sample(experiment.task.size, experiment.training.batch_size),
    test=sample(*test),
  )


def _jax_job(run: Callable[[], object]) -> Job:
  import jax

  return Job(run, lambda: (jax.devices()[0].memory_stats() or {}).get("peak_bytes_in_use"))


def jaxsym_step(case: Case) -> Job:
  """The trainer's own dispatch, of as many steps as the preset's: batch, gradient and update."""
  import jax

  import jaxsym
  from jaxsym.studies.thinking.losses import Progressive
  from jaxsym.training import devices
  from jaxsym.training.step import Stepper
  from jaxsym.training.weights import from_arrays

  class MeanWindow(Progressive):
    def draw_window(self, key: jax.Array) -> tuple[jax.Array, jax.Array]:
      # The barrier keeps the loop bounds traced, as they are in training.
      return jax.lax.optimization_barrier((SKIPPED, TRACKED))

  loss = MeanWindow(alpha=case.alpha, iterations=case.length)
  experiment = jaxsym.experiment(case.preset, case.overrides).replace(loss=loss)
  stepper, steps = Stepper(experiment), experiment.training.steps_per_dispatch
  key = jax.random.key(0)
  weights = from_arrays(stepper.blueprint.shapes, case.weights, "Case")
  state = devices.replicate(stepper.initialise(weights, None, key))

  def run() -> None:
    nonlocal state
    state, done = jax.block_until_ready(stepper.dispatch(state, key, None, 0, steps))
    assert done.steps == steps, "A non-finite loss ended the dispatch early."

  return _jax_job(run)._replace(repeats=steps)


def jaxsym_inference(case: Case) -> Job:
  """What `eval` runs: drawing the problems, and every exit's accuracy at every iteration."""
  import jaxsym
  from jaxsym.training.blueprint import Blueprint
  from jaxsym.training.experiment import EvaluationRequest
  from jaxsym.training.weights import from_arrays

  experiment = jaxsym.experiment(case.preset, case.overrides)
  blueprint = Blueprint(experiment)
  model = blueprint.model(from_arrays(blueprint.shapes, case.weights, "Case"))
  size, count = INFERENCE_SETS[case.preset.removesuffix("_paper")]
  request = EvaluationRequest(sizes=(size,), count=count, iterations=(INFERENCE_ITERATIONS,))
  return _jax_job(lambda: experiment.evaluate(model, request))


def _torch_network(case: Case) -> tuple[Any, str]:
  import torch

  from benchmarks.torch_thinking import Network

  device = "cuda" if case.device != "cpu" and torch.cuda.is_available() else "cpu"
  torch.set_flush_denormal(True)  # As XLA does; denormal gradients would slow PyTorch down.
  torch.backends.cudnn.benchmark = True
  torch.backends.cudnn.allow_tf32 = False  # The presets ask for true float32.
  return Network(case.weights, case.rank).to(device), device


def _torch_job(run: Callable[[], object], device: str) -> Job:
  import torch

  return Job(run, torch.cuda.max_memory_allocated if device == "cuda" else lambda: None)


def torch_step(case: Case, schedule: str) -> Job:
  import torch

  from benchmarks import torch_thinking

  network, device = _torch_network(case)
  batch = torch_thinking.Batch(*case.training, device)
  settings = case.optimiser
  optimiser = torch.optim.Adam(
    network.parameters(),
    settings["learning_rate"] / 10,  # The first epoch's rate.
    weight_decay=settings["weight_decay"],
    fused=True,
  )

  def run() -> float:
    optimiser.zero_grad()
    loss = getattr(torch_thinking, schedule)(
      network, batch, case.alpha, SKIPPED, TRACKED, case.length
    )
    loss.backward()
    if settings["clip"]:
      torch.nn.utils.clip_grad_norm_(network.parameters(), settings["clip"])
    optimiser.step()
    return loss.item()

  return _torch_job(run, device)


def torch_inference(case: Case, compiled: bool) -> Job:
  """Accuracy at every iteration. On a CPU the batch goes in parts that fit the cache."""
  import torch
  from torch._inductor import config

  from benchmarks.torch_thinking import Batch

  network, device = _torch_network(case)
  count = len(case.test[0])
  size = count if device == "cuda" else max(1, 3000 // case.test[1][0].size)
  batches = [
    Batch(*(array[first : first + size] for array in case.test), device)
    for first in range(0, count, size)
  ]

  def iterate(state: torch.Tensor, inputs: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    state = network.step(state, inputs)
    return state, network.head(state)

  if compiled:
    config.freezing = True  # Packs the weights once, and fuses each ReLU into its convolution.
    iterate = torch.compile(iterate, dynamic=False)

  @torch.no_grad()
  def run() -> list[int]:
    right = []
    for batch in batches:
      state = network.start(batch.inputs)
      for _ in range(INFERENCE_ITERATIONS):
        state, logits = iterate(state, batch.inputs)
        right.append(batch.count_right(logits))
    return torch.stack(right).tolist()

  return _torch_job(run, device)


def torch_answer(case: Case, iterations: int) -> Job:
  """The answer after a known number of iterations."""
  import torch

  from benchmarks.torch_thinking import Batch

  network, device = _torch_network(case)
  batch = Batch(*case.test, device)

  @torch.no_grad()
  def run() -> int:
    state = network.advance(network.start(batch.inputs), batch.inputs, 0, iterations)
    return batch.count_right(network.head(state)).item()

  return _torch_job(run, device)


def arms(case: Case, work: str) -> dict[str, Callable[[], Job]]:
  bind = functools.partial
  if work == "step":
    return {
      "jaxsym": bind(jaxsym_step, case),
      "PyTorch, authors' schedule": bind(torch_step, case, "authors_loss"),
      "PyTorch, lean": bind(torch_step, case, "lean_loss"),
    }
  compiled = {"PyTorch, compiled": bind(torch_inference, case, True)} if FLAGS.compile else {}
  eager = bind(torch_inference, case, False)
  return {"jaxsym": bind(jaxsym_inference, case), "PyTorch, eager": eager, **compiled}


def main(_: Sequence[str]) -> None:
  # The arms share one device, so JAX must not reserve most of its memory.
  os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
  os.environ.setdefault("CUDA_VISIBLE_DEVICES", "0")
  rows = []
  for task in FLAGS.tasks:
    case = elsewhere(make_case, task, FLAGS.width, INFERENCE_SETS[task])
    for work in FLAGS.work:
      results = race(arms(case, work), FLAGS.rounds)
      ours = results["jaxsym"]
      rows += [
        {
          **row,
          "peak MB": f"{result.peak_bytes / 1e6:.0f}",
          "jaxsym's share": f"{ours.peak_bytes / result.peak_bytes:.2f}",
        }
        for row, result in zip(speed_ups(f"{task} {work}", results), results.values(), strict=True)
      ]
  print(f"Device: {case.device}, with {os.cpu_count()} CPU cores\n\n{text_table(rows)}")


if __name__ == "__main__":
  flags.DEFINE_list("tasks", ["prefix_sums", "mazes"], "Whose `_paper` presets to time.")
  flags.DEFINE_list("work", ["step", "inference"], "What to time.")
  flags.DEFINE_integer("rounds", 7, "Timed runs per arm; the median is reported.")
  flags.DEFINE_integer("width", None, "A width other than the paper's.")
  flags.DEFINE_bool("compile", True, "Also time torch.compile, which needs a compiler.")
  flags.register_validator("work", lambda work: {*work} <= {"step", "inference"}, "Unknown work.")
  flags.register_validator("tasks", lambda tasks: {*tasks} <= {*INFERENCE_SETS}, "Unknown task.")
  app.run(main)
