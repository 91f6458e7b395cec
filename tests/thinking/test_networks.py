import jax
import numpy as np
import pytest

import jaxsym
from jaxsym.studies.thinking.grids import stack_examples
from jaxsym.training.step import Stepper
from tests.helpers import with_random_weights

FEED_FORWARD = {"model.cell": "FeedForward", "model.cell.depth": 3, "loss.iterations": 3}


def build(preset, overrides=None):
  experiment = jaxsym.experiment(preset, {**(overrides or {}), "model.cell.width": 5})
  return experiment, with_random_weights(experiment.build_model)


@pytest.mark.parametrize(
  ("preset", "overrides"), [("mazes", {}), ("mazes_paper", {}), ("prefix_sums_paper", FEED_FORWARD)]
)
def test_padding_and_neighbours_change_nothing(preset, overrides):
  experiment, model = build(preset, overrides)
  sample = jax.jit(experiment.task.sample, static_argnums=1)
  singles = [jax.device_get(sample(jax.random.key(seed), 5)) for seed in range(2)]
  shape = singles[0].targets.shape
  run = jax.jit(lambda grids: model(grids, 3))
  alone = run(jax.tree.map(lambda leaf: leaf[None], singles[1].grids))[0]
  padded = run(stack_examples(singles, (3, *[side + 3 for side in shape])).grids)[1]
  assert np.abs(alone).max() > 1e-4
  np.testing.assert_allclose(padded[*map(slice, shape)], alone, rtol=1e-4, atol=1e-7)


def test_a_model_works_under_a_users_own_transforms():
  experiment, model = build("prefix_sums")
  grids = jax.vmap(lambda key: experiment.task.sample(key, 6).grids)(
    jax.random.split(jax.random.key(0), 2)
  )
  gradient = jax.grad(lambda model: model(grids, 3).sum())
  twins = jax.tree.map(lambda weight: np.stack([weight, 2 * weight]), model)
  together, alone = jax.jit(jax.vmap(gradient))(twins), jax.jit(gradient)(model)
  for both, first in zip(jax.tree.leaves(together), jax.tree.leaves(alone), strict=True):
    assert np.abs(first).max() > 0
    np.testing.assert_allclose(both[0], first, rtol=1e-4, atol=1e-5)


def test_progressive_windows_follow_the_papers_distribution():
  loss = jaxsym.experiment("prefix_sums_paper").loss
  skipped, tracked = jax.vmap(loss.draw_window)(jax.random.split(jax.random.key(0), 20_000))
  assert (skipped.min(), skipped.max(), tracked.min(), (skipped + tracked).max()) == (0, 29, 1, 30)
  assert tracked.mean() == pytest.approx(8.25, abs=0.15)
  assert (skipped + tracked == 30).mean() == pytest.approx(0.133, abs=0.01)


def test_the_throttle_slows_the_recurrent_layers_alone():
  small = {"model.cell.width": 4, "task.size": 3, "training.batch_size": 2, "loss.iterations": 2}
  stepper = Stepper(jaxsym.experiment("mazes_paper", small))
  key = jax.random.key(0)
  before = jax.device_get(stepper.initial_weights(key))
  state, _ = stepper.dispatch(stepper.initialise(before, None, key), key, None, 0, 1)
  # Adam's first step moves each weight by its learning rate.
  rate = 1e-3 * (1 - np.exp(-0.1))
  for name, layer in state.weights["shared"].items():
    moved = np.abs(layer["kernel"] - before["shared"][name]["kernel"]).max()
    assert moved == pytest.approx(rate if name == "projection" else rate / 2, rel=0.01)
