import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from scipy import stats

from benchmarks import torch_translation
from jaxsym.encoding.sequences import END, Sequences, Vocabulary, batches_by_length
from jaxsym.nn import noise
from jaxsym.nn.decoding import decode
from jaxsym.studies.translation.networks import Recurrent, Roles, Transformer
from jaxsym.training.blueprint import weights_of
from jaxsym.training.weights import to_arrays
from tests.helpers import with_random_weights

LETTERS = Vocabulary(tuple("abcde"))


def sequences(seed, count, longest, width):
  random = np.random.default_rng(seed)
  lengths = [longest, *random.integers(1, longest + 1, count - 1)]
  return LETTERS.encode([random.choice(LETTERS.tokens, n) for n in lengths], width)


def build(settings):
  return with_random_weights(lambda rngs: settings.build(6, 6, rngs), gain=2)


@pytest.mark.parametrize(
  ("cell", "layers", "attention", "forcing"),
  [("lstm", 2, "none", 0.5), ("gru", 1, "additive", 1), ("elman", 2, "multiplicative", 0)],
)
def test_loss_gradients_and_beams_are_those_of_pytorch(cell, layers, attention, forcing):
  settings = Recurrent(
    cell=cell, width=8, layers=layers, attention=attention, dropout=0, teacher_forcing=forcing
  )
  # With 48 rows, weight gradients come in spans of 3 steps, which the 8 and 7 do not divide into.
  model, source, target = build(settings), sequences(0, 48, 4, 8), sequences(1, 48, 6, 7)
  seeds = noise.draw_seeds(jax.random.key(1), 48)

  @jax.jit
  def results(model):
    found = decode(model.step, *model.encode(source), max_length=6, width=3, keep=1)
    return *jax.value_and_grad(lambda m: m.loss(source, target, seeds) / 48)(model), found.tokens

  loss, gradients, tokens = results(model)
  peer = torch_translation.EncoderDecoder(6, 6, settings)
  peer.load(to_arrays(weights_of(model)))
  forced = np.array(noise.uniform(noise.branch(seeds, 1)) < forcing)
  arrays = [torch.tensor(each).long() for each in (*source, *target)]
  expected = peer.loss(*arrays, torch.tensor(forced))
  expected.backward()
  np.testing.assert_allclose(loss, expected.item(), rtol=1e-5)
  ours = torch_translation.renamed(to_arrays(weights_of(gradients)))
  for name, weight in peer.named_parameters():
    np.testing.assert_allclose(ours[name], weight.grad, atol=2e-6, rtol=1e-3, err_msg=name)
  np.testing.assert_array_equal(tokens[:, 0], peer.search(*arrays[:2], 3, 6))


@pytest.mark.parametrize(
  "settings",
  [
    Recurrent(width=6, attention="additive", teacher_forcing=1),
    Transformer(width=8, layers=1, heads=2, hidden=8, dropout=0.3),
    Roles(meaning=3, role=3, width=3),
  ],
  ids=lambda settings: type(settings).__name__,
)
def test_steps_equal_teaching_and_noisy_gradients_equal_differences(settings):
  model, source, target = build(settings), sequences(2, 3, 5, 8), sequences(3, 3, 16, 24)

  @jax.jit
  def both(model):
    context, state = model.encode(source, 24)

    def step(loop, position):
      logits, state = model.step(context, *loop, jnp.full(3, position))
      wanted = jnp.asarray(target.tokens)[:, position]
      return (state, wanted), -jax.nn.log_softmax(logits)[jnp.arange(3), wanted]

    losses = jax.lax.scan(step, (state, jnp.full(3, END)), jnp.arange(24))[1].T
    return losses * (np.arange(24) < target.lengths[:, None]), model.teach(source, target)

  stepped, taught = both(model)
  np.testing.assert_allclose(stepped, taught.losses, atol=1e-5)
  assert np.all(taught.weights[:, 0] * (np.arange(8) >= source.lengths[:, None]) == 0)

  @jax.jit
  @jax.value_and_grad
  def along(distance):
    moved = jax.tree.map(lambda leaf: leaf + distance * jnp.cos(50 * leaf), model)
    return moved.loss(source, target, noise.draw_seeds(jax.random.key(0), 3))

  assert abs(along(0.0)[0] - taught.losses.sum()) > 0.01  # The noise is on.
  difference = (along(1e-3)[0] - along(-1e-3)[0]) / 2e-3
  np.testing.assert_allclose(along(0.0)[1], difference, rtol=0.03)


def test_a_transformer_scores_the_same_at_each_cut():
  model = build(Transformer(width=4, layers=1, heads=1, hidden=4))
  both = jax.jit(lambda *pair: (model.loss(*pair), model.teach(*pair).losses.sum()))
  for longest in (15, 16, 19):
    np.testing.assert_allclose(
      *both(sequences(0, 2, 3, 4), sequences(1, 2, longest, 20)), rtol=1e-5
    )


def test_noise_is_uniform_and_independent():
  seeds = jnp.arange(200, dtype=jnp.uint32)
  first, second = (np.array(noise.uniform(noise.branch(seeds, n), 100)) for n in (0, 1))
  assert stats.kstest(first.ravel(), "uniform").pvalue > 0.01
  assert stats.kstest(np.ravel(noise.normal(seeds, 100)), "norm").pvalue > 0.01
  for a, b in ((first, second), (first[1:], first[:-1]), (first[:, 1:], first[:, :-1])):
    assert abs(np.corrcoef(a.ravel(), b.ravel())[0, 1]) < 0.03
  dropped = noise.dropout(jnp.ones((200, 100)), 0.2, seeds)
  np.testing.assert_allclose([(dropped == 0).mean(), dropped.mean()], [0.2, 1], atol=0.015)


def test_batches_hold_like_lengths_draw_evenly_and_depend_on_the_step_alone():
  lengths = np.arange(50)
  batches = batches_by_length(lengths, 16, 3, range(400))
  np.testing.assert_array_equal(batches[13:29], batches_by_length(lengths, 16, 3, range(13, 29)))
  assert np.mean(batches.max(axis=1) - batches.mean(axis=1)) < 4
  assert stats.chisquare(np.bincount(batches.ravel())).pvalue > 0.01


def test_sequences_end_and_pad_with_end():
  encoded = LETTERS.encode(["ba", "e"])
  assert isinstance(encoded, Sequences) and encoded.lengths.tolist() == [3, 2]
  assert encoded.tokens.tolist() == [[2, 1, END], [5, END, END]]
  assert [LETTERS.decode(row) for row in encoded.tokens] == [("b", "a"), ("e",)]
