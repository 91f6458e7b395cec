"""With the same weights, jaxsym and an independent PyTorch version agree."""

import jax
import numpy as np
import pytest
import torch

import jaxsym
from benchmarks import torch_thinking
from jaxsym.studies.thinking.losses import Progressive
from jaxsym.training import devices
from jaxsym.training.blueprint import Blueprint, weights_of
from jaxsym.training.weights import to_arrays
from tests.helpers import thorough, with_random_weights

LENGTH = 4


def build(preset, overrides, size, gain, dtype=np.float32):
  """Returns the experiment, its weights and a batch, then the same for PyTorch."""
  experiment = jaxsym.experiment(preset, {"loss.iterations": LENGTH, **overrides})
  weights = weights_of(with_random_weights(experiment.build_model, gain))
  weights = jax.tree.map(lambda weight: np.asarray(weight, dtype), weights)
  keys = jax.random.split(jax.random.key(1), 2)
  examples = jax.jit(jax.vmap(lambda key: experiment.task.sample(key, size)))(keys)
  examples = jax.tree.map(lambda a: np.asarray(a, bool if a.dtype == bool else dtype), examples)
  peer = torch_thinking.Network(to_arrays(weights), experiment.task.rank)
  batch = torch_thinking.Batch(examples.grids.inputs, examples.targets, examples.grids.active)
  return Blueprint(experiment), weights, examples, peer, batch


def assert_close(ours, theirs, tolerance):
  assert np.linalg.norm(theirs) > 0
  assert np.linalg.norm(ours - theirs) <= tolerance * np.linalg.norm(theirs)


FEED_FORWARD = {"model.cell": "FeedForward", "model.cell.depth": LENGTH, "model.cell.width": 6}


@pytest.mark.parametrize(
  ("preset", "overrides", "size", "alpha"),
  [
    ("prefix_sums_paper", {"model.cell.width": 64}, 13, 1),
    ("prefix_sums_paper", {"model.cell.width": 6, "model.cell.recall": False}, 9, 0),
    ("prefix_sums_paper", {**FEED_FORWARD, "model.cell.recall": True}, 9, 0.5),
    ("mazes_paper", {"model.cell.width": 64}, 3, 0.3),
    ("mazes_paper", FEED_FORWARD, 3, 0),
  ],
)
@jax.enable_x64()  # In float32, rounding flips the odd ReLU, and would need a loose tolerance.
def test_logits_losses_and_gradients(preset, overrides, size, alpha):
  blueprint, weights, examples, peer, batch = build(preset, overrides, size, 1.7, np.float64)

  def mean_loss(weights, skipped, tracked):
    model = blueprint.model(weights)
    loss = Progressive(iterations=LENGTH, alpha=alpha).at(model, examples, skipped, tracked)
    return loss.total / loss.weight, model(examples.grids, LENGTH)

  differentiate = devices.compiled(jax.value_and_grad(mean_loss, has_aux=True), "float32")
  for window in [(0, 2), (1, 2), (3, 1)]:
    (loss, logits), gradients = differentiate(weights, *window)
    for schedule in (torch_thinking.authors_loss, torch_thinking.lean_loss):
      peer.zero_grad()
      expected = schedule(peer, batch, alpha, *window, LENGTH)
      expected.backward()
      assert float(loss) == pytest.approx(expected.item(), rel=1e-10)
      for name, gradient in to_arrays(gradients).items():
        if name == "shared.projection.kernel" and alpha == 1 and window[0] > 0:
          assert not gradient.any()
        else:
          assert_close(gradient, peer.gradient(name), 1e-10)
  assert_close(logits, peer_logits(peer, batch, LENGTH).reshape(logits.shape), 1e-10)


@torch.no_grad()
def peer_logits(peer, batch, iterations):
  state = peer.advance(peer.start(batch.inputs), batch.inputs, 0, iterations)
  return peer.head(state).permute(0, 2, 3, 1).numpy()


@pytest.mark.parametrize(
  ("preset", "size"), [("prefix_sums_paper", 40), thorough("mazes_paper", 3)]
)
def test_winograd_rounding_does_not_build_up_over_hundreds_of_iterations(preset, size):
  blueprint, weights, examples, peer, batch = build(preset, {"model.cell.width": 64}, size, 1.4)
  run = devices.compiled(lambda weights: blueprint.model(weights)(examples.grids, 400), "float32")
  logits = run(weights)
  assert_close(logits, peer_logits(peer, batch, 400).reshape(logits.shape), 2e-4)


@pytest.mark.parametrize(
  ("preset", "recall", "count"),
  [
    ("prefix_sums_paper", True, 3_123_600),
    ("prefix_sums_paper", False, 2_642_400),
    ("mazes_paper", True, 783_504),
    ("mazes_paper", False, 632_592),
  ],
)
def test_paper_presets_have_the_papers_parameter_counts(preset, recall, count):
  shapes = Blueprint(jaxsym.experiment(preset, {"model.cell.recall": recall})).shapes
  assert sum(leaf.size for leaf in jax.tree.leaves(shapes)) == count
