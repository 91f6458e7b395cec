"""What the tests of every preset need to know about pointer models."""

import jax
import numpy as np

from jaxsym.studies.pointers.frames import FramePointer
from jaxsym.studies.pointers.instances import stack
from jaxsym.studies.pointers.walks import Sight
from jaxsym.training.chunks import chunk_program


def shrink(experiment, folder):
  small = {"task.smallest": 4, "task.largest": 5, "pool": 6, "model.width": 4, "beam": 1}
  for tests in ("validation", "testing"):
    small |= {f"{tests}.sizes": [5], f"{tests}.count": 2}
  if getattr(experiment.model, "layers", 0):
    small |= {"model.layers": 1, "starts": 1}
  return experiment.override(small)


forget_programs = chunk_program.cache_clear


def outputs_with_and_without_padding(experiment, model):
  sets = [np.random.default_rng(0).random((size, 2)) for size in (4, 5)]

  @jax.jit
  def outputs(batch):
    if isinstance(model, FramePointer):
      places = np.arange(batch.points.shape[1])
      sight = Sight(
        batch.points[:, 0], batch.points[:, 1], (places > 1) & (places < batch.sizes[:, None])
      )
      return model(batch.points, sight)[0, 2:4]
    return model.step(*model.encode(batch), batch.sizes)[0][0, :5]

  return outputs(stack(sets[:1], 4)), outputs(stack(sets, 7))
