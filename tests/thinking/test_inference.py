"""The jitted sweep agrees with a plain loop that keeps every iteration's output."""

import jax
import numpy as np
import pytest
from scipy import special

import jaxsym
from jaxsym.studies.thinking import inference, problem_sets
from jaxsym.studies.thinking.exits import Halting
from jaxsym.studies.thinking.inference import Inference
from jaxsym.studies.thinking.network import Rollout
from jaxsym.training import devices

ITERATIONS = 140  # More than one dense dispatch.


@pytest.fixture(scope="module")
def model():
  return jaxsym.load("mazes")


def batch(model, size, count):
  runner, sample = model.experiment.inference(model.network), model.experiment.task.sample
  problems = problem_sets.generated(sample, runner, jax.random.key(0), size, count)
  return next(problems.batches()).examples


@pytest.mark.parametrize("skip_below", [None, 0])
def test_tallies_and_halts_match_a_plain_loop(model, skip_below):
  network, examples, count = model.network, batch(model, 15, 12), 12
  # Hasty, so that the exits disagree.
  halting = Halting(patience=2, tolerance=0.9, skip_below=skip_below)
  runner = Inference(network, halting, "float32")
  assert runner.is_sparse == (skip_below is not None and devices.on_cpu())
  outcome = runner.run(examples, count - 1, ITERATIONS, until_halted=False)

  rollout = Rollout(network, examples.grids)
  state, step, logits = rollout.start(), jax.jit(rollout.step), []
  for iteration in range(ITERATIONS):
    state = step(state, iteration)
    logits.append(rollout.logits(state))
  expected, halts = np.zeros((ITERATIONS, 4), int), []
  for index in range(count - 1):
    active = np.asarray(examples.grids.active[index])
    ones = special.softmax(np.array(logits)[:, index][:, active], axis=-1)[..., 1]
    right = ((ones > 0.5) == np.asarray(examples.targets[index])[active]).all(axis=1)
    confidence = np.maximum(ones, 1 - ones).sum(axis=1)
    halts.append(first_halt(ones, halting))
    for now in range(ITERATIONS):
      halted = 0 < halts[-1] <= now + 1
      surest = confidence[: now + 1].argmax()
      expected[now] += [halted and right[halts[-1] - 1], right[now], right[surest], halted]
  assert outcome.halted_at.tolist() == halts
  np.testing.assert_array_equal(outcome.tallies, expected)
  assert len({column.tobytes() for column in expected.T[:3]}) > 1


def first_halt(ones, halting):
  anchors, moved_at = ones[1], 2
  for now in range(4, len(ones) + 1, 2):
    moved = np.abs(ones[now - 1] - anchors) > halting.tolerance
    if moved.any():
      anchors, moved_at = np.where(moved, ones[now - 1], anchors), now
    elif now - moved_at >= halting.patience:
      return now
  return 0


@pytest.mark.parametrize(("name", "size"), [("mazes", 31), ("prefix_sums", 90)])
def test_skipping_settled_positions_changes_no_answer(name, size):
  model = jaxsym.load(name)
  examples = batch(model, size, 10)
  dense, sparse = (
    Inference(model.network, Halting(skip_below=below), "float32").run(
      examples, 10, 1200, until_halted=True
    )
    for below in (None, jaxsym.experiment("mazes").halting.skip_below)
  )
  assert dense.halted_at.all() and np.abs(dense.halted_at - sparse.halted_at).max() <= 2
  np.testing.assert_array_equal(sparse.marks, dense.marks)


def test_one_pass_reports_what_shorter_passes_would(model):
  (row,) = model.evaluate(sizes=[9], iterations=[20, 150], count=10).rows
  (short,) = model.evaluate(sizes=[9], iterations=[20], count=10).rows
  assert row["earlier"][0].items() <= short.items()
  assert short["accuracy"] == short["settled"] == 0 < row["accuracy"]


def test_the_split_into_batches_changes_nothing(model, monkeypatch):
  whole = model.evaluate(sizes=[9], iterations=[60], count=7).rows
  monkeypatch.setattr(inference.Inference, "examples_per_pass", lambda *_: 3)
  assert model.evaluate(sizes=[9], iterations=[60], count=7).rows == whole


@pytest.mark.parametrize("skip_below", [None, 0.01])
def test_a_network_that_outputs_nan_never_halts(model, skip_below):
  experiment = model.experiment.override({"halting.skip_below": skip_below})
  broken = jax.tree.map(lambda weight: weight * np.nan, model.network)
  (solution,) = experiment.solve(broken, model._read(["S.G"]), 100)
  assert solution.answer is None and not solution.details["settled"]
