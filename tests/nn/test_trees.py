import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from flax import nnx

from benchmarks.torch_trees import TreeLstm as TorchTreeLstm
from jaxsym.encoding.links import ABSENT
from jaxsym.encoding.sequences import END, Sequences
from jaxsym.encoding.trees import Forest
from jaxsym.expr.sampling import sample_shapes
from jaxsym.nn import tree_lstm
from jaxsym.nn.decoding import decode
from jaxsym.nn.tree_lstm import TreeLstm
from jaxsym.nn.tree_seq2seq import TreeEncoderDecoder

ARITIES = (0, 0, 0, 1, 2, 2, 3)


def random_trees(count, largest):
  random = np.random.default_rng(0)
  shapes = sample_shapes(random, np.arange(count) % (largest + 1), (1, 2, 3))
  coins = random.integers(2, size=shapes.shape)
  return np.choose(shapes + 1, [END, 1 + coins, 3, 4 + coins, 6]).astype(np.int32)


def test_a_forest_links_its_nodes():
  forest = Forest.of(np.array([[4, 3, 1, 6, 1, 2, 1], [2, 0, 0, 0, 0, 0, 0]]), ARITIES)
  assert forest.operands[0, [0, 1, 3]].tolist() == [[1, 3, ABSENT], [2, ABSENT, ABSENT], [4, 5, 6]]
  assert forest.depths.tolist() == [[0, 1, 2, 1, 2, 2, 2], [0] + [ABSENT] * 6]
  assert (forest.operands[1] == ABSENT).all()


@pytest.mark.parametrize("block", [4, 48])
def test_the_batched_tree_lstm_equals_a_recursion_gradients_included(block, monkeypatch):
  monkeypatch.setattr(tree_lstm, "_block", lambda width: block)
  symbols, model = random_trees(13, 7), TreeLstm(len(ARITIES), 3, 5, nnx.Rngs(0))
  scales = np.random.default_rng(1).normal(size=(*symbols.shape, 5)).astype(np.float32)

  def loss(model):
    hidden = model(Forest.of(symbols, ARITIES))
    return (hidden * scales).sum(), hidden

  with jax.default_matmul_precision("float32"):
    gradient, hidden = jax.jit(jax.grad(loss, has_aux=True))(model)
  peer = TorchTreeLstm(ARITIES, 5).load(*map(np.array, jax.tree.leaves(model)))
  levelled = peer.by_level(peer.plan([row[row != END].tolist() for row in symbols]))
  np.testing.assert_allclose(hidden[:, 0], levelled.detach(), atol=1e-5)
  for row, found, scale in zip(symbols, hidden, scales, strict=True):
    wanted = torch.stack(peer.recursively(row[row != END].tolist()))
    np.testing.assert_allclose(found[: len(wanted)], wanted.detach(), atol=1e-5)
    assert not found[len(wanted) :].any()
    (wanted * torch.from_numpy(scale[: len(wanted)])).sum().backward()
  for found, wanted in zip(jax.tree.leaves(gradient), peer.in_flax_order("grad"), strict=True):
    np.testing.assert_allclose(found, wanted, atol=1e-4)


def network(**settings):
  sizes = {"width": 8, "embedding_width": 4, "tree_width": 6, "encoder_layers": 1}
  options = {"decoder_layers": 1, "depth": None, "pointer": True, "dropout": 0}
  return TreeEncoderDecoder(ARITIES, **sizes | options | settings, rngs=nnx.Rngs(0))


def sequences(tokens):
  tokens = jnp.pad(jnp.asarray(tokens), ((0, 0), (0, 1)))
  return Sequences(tokens, (tokens != END).sum(axis=1) + 1)


@pytest.mark.parametrize("depth", [None, 2])
def test_decoding_step_by_step_equals_teaching_and_top_down_trees_are_whole(depth):
  model, source = network(depth=depth), sequences(random_trees(32, 3))

  @jax.jit
  def run(model):
    found = decode(model.step, *model.encode(source), max_length=30, key=jax.random.key(0))
    return found, model.teach(source, sequences(found.tokens[:, 0])).losses.sum(axis=1)

  found, losses = run(model)
  ended = np.array(found.ended[:, 0])
  assert ended.sum() > 16
  np.testing.assert_allclose(found.scores[ended, 0], -losses[ended], rtol=1e-3)
  trees = [row[row != END] for row in np.array(found.tokens[ended, 0])]
  open_slots = [1 + np.cumsum([0, *(ARITIES[token] - 1 for token in row)]) for row in trees]
  whole = [slots[-1] == 0 and (slots[:-1] > 0).all() for slots in open_slots]
  assert all(whole) == bool(depth) and max(map(len, trees)) > 4


def test_a_top_down_node_does_not_depend_on_its_cousins():
  model, source = network(depth=4), sequences([[4, 1, 2]] * 3)
  # The last leaf follows the same token in each. Its parent differs only in the third.
  targets = sequences([[4, 4, 1, 1, 2], [4, 5, 2, 1, 2], [5, 4, 1, 1, 2]])
  losses = jax.jit(lambda model: model.teach(source, targets).losses[:, 4])(model).tolist()
  assert losses[0] == pytest.approx(losses[1], abs=1e-6) and abs(losses[0] - losses[2]) > 1e-4
