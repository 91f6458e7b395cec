"""Plain functions that several test files use."""

import json
import time

import jax
import numpy as np
import pytest
from flax import nnx

from jaxsym.training.run_directory import RunDirectory
from jaxsym.training.weights import checksum


def rows(output):
  return [json.loads(line) for line in output.splitlines()]


def metrics(workdir):
  return rows((workdir / "metrics.jsonl").read_text())


def losses(workdir):
  return [row["loss"] for row in metrics(workdir)]


def final_state(workdir):
  """Returns what must be identical in two runs that are the same bit for bit."""
  checkpoints = RunDirectory(workdir).checkpoints
  groups, progress = checkpoints.restore(checkpoints.steps()[-1], "weights", "optimiser", "carry")
  history = [(row["step"], row["loss"]) for row in metrics(workdir)]
  return {name: checksum(arrays) for name, arrays in groups.items()}, progress.best_step, history


def wait_for(process, folder, pattern, interval=0.02):
  while not any(folder.glob(pattern)):
    assert process.poll() is None, process.stderr.read()
    time.sleep(interval)


def finished(process):
  """Returns the output of a process that must succeed."""
  output, errors = process.communicate(timeout=300)
  assert process.returncode == 0, errors
  return output


def with_random_weights(build, gain=1):
  """Returns `build(rngs)` with weights from NumPy, since JAX takes seconds to compile its draws."""
  random = np.random.default_rng(0)

  def draw(leaf):
    bound = gain * np.prod(leaf.shape[:-1]) ** -0.5
    return jax.device_put(random.uniform(-bound, bound, leaf.shape).astype(np.float32))

  return jax.tree.map(draw, nnx.eval_shape(lambda: build(nnx.Rngs(0))))


def thorough(*values):
  """A case that only `make test-all` runs."""
  return pytest.param(*values, marks=pytest.mark.thorough)
