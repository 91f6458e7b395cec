import jax
import numpy as np
import torch
from flax import nnx

import jaxsym
from benchmarks.torch_pointers import PointerNetwork
from benchmarks.torch_translation import renamed
from jaxsym.training.blueprint import weights_of
from jaxsym.training.weights import to_arrays


def test_the_ptr_net_has_pytorchs_loss_gradients_and_beams():
  small = {"task.smallest": 8, "task.largest": 8, "pool": 9, "model.width": 6, "beam": 3}
  experiment = jaxsym.experiment("convex_hull_paper", small | {"training.batch_size": 4})
  fed = experiment.feed(experiment.encode_data(None, None), None, None, range(1))
  batch = jax.tree.map(lambda leaf: leaf[0], fed)

  @jax.jit
  def results(key):
    model = jax.tree.map(lambda leaf: 4 * leaf, experiment.build_model(nnx.Rngs(key)))
    found = experiment.point(model, batch, 4)
    return model, *jax.value_and_grad(lambda model: model.loss(batch) / 4)(model), found

  model, loss, gradients, found = results(jax.random.key(0))
  peer, points = PointerNetwork(16, 6), torch.tensor(batch.points)
  peer.load(to_arrays(weights_of(model)))
  (expected := peer.loss(points, torch.tensor(batch.tokens).long())).backward()
  np.testing.assert_allclose(loss, expected.item(), rtol=1e-5)
  ours = renamed(to_arrays(weights_of(gradients)))
  for name, weight in peer.named_parameters():
    np.testing.assert_allclose(ours[name], weight.grad, atol=1e-4, rtol=1e-3, err_msg=name)
  tokens = peer.search(points, 3, 10).numpy()
  np.testing.assert_array_equal(found + 1, np.where(tokens[:, -1:] == 0, tokens, 0))
