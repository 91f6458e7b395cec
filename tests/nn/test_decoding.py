"""The decoding loop against exhaustive search, on a model that is a table of all prefixes."""

import collections
import functools
import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import special, stats

from jaxsym.encoding.sequences import END
from jaxsym.nn.decoding import decode

TOKENS, LENGTH, PROBLEMS = 3, 4, 7
EVERYTHING = 31  # The hypotheses of 0 to 3 tokens and END, and those of 4 tokens.


def tables(masked=False):
  random = np.random.default_rng(0)
  logits = 1.5 * random.normal(size=(PROBLEMS, TOKENS**LENGTH, TOKENS)).astype(np.float32)
  return np.where(masked & (random.random(logits.shape) < 0.4), -np.inf, logits)


def step(table, prefix, previous, positions):
  prefix = prefix * TOKENS + previous
  return table[jnp.arange(len(prefix)) // (len(prefix) // len(table)), prefix], prefix


def run(table, **options):
  search = functools.partial(decode, step, max_length=LENGTH, **options)
  return jax.device_get(jax.jit(search)(table, jnp.zeros(len(table), jnp.int32)))


def exhaustive(table):
  """Returns the log-probability of every hypothesis that is allowed, the best first."""
  found = {}
  for length in range(LENGTH + 1):
    for body in itertools.product(range(1, TOKENS), repeat=length):
      tokens, prefix, score = (*body, END)[:LENGTH], 0, 0.0
      for token in tokens:
        allowed = np.isfinite(table[prefix, token])
        score += table[prefix, token] - special.logsumexp(table[prefix]) if allowed else -np.inf
        prefix = prefix * TOKENS + token
      found[body] = score
  return {body: found[body] for body in sorted(found, key=found.get)[::-1] if found[body] > -np.inf}


def bodies(decoded, problem):
  rows = decoded.tokens[problem][np.isfinite(decoded.scores[problem])]
  return [tuple(row[row != END]) for row in rows]


@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize("keep", [2, EVERYTHING])
def test_a_wide_beam_ranks_hypotheses_as_exhaustive_search_does(masked, keep):
  decoded = run(tables(masked), width=EVERYTHING, keep=keep, slots=3)
  for problem, table in enumerate(tables(masked)):
    wanted = dict(itertools.islice(exhaustive(table).items(), keep))
    assert bodies(decoded, problem) == list(wanted)
    np.testing.assert_allclose(
      decoded.scores[problem, : len(wanted)], [*wanted.values()], atol=1e-5
    )
    ended = [len(body) < LENGTH for body in wanted]
    assert decoded.ended[problem].tolist() == ended + [False] * (keep - len(ended))


def test_a_forced_length_gives_the_best_hypothesis_of_that_length():
  lengths = np.arange(PROBLEMS) % LENGTH
  decoded = run(tables(), width=EVERYTHING, keep=1, lengths=lengths, slots=2)
  for problem, table in enumerate(tables()):
    best = next(body for body in exhaustive(table) if len(body) == lengths[problem])
    assert bodies(decoded, problem) == [best] and decoded.ended[problem, 0]


@pytest.mark.parametrize("width", [1, 2])
def test_a_narrow_beam_equals_a_plain_one_whatever_the_slots(width):
  together, in_turn = (run(tables(), width=width, slots=slots, count=6) for slots in (None, 2))
  for problem, table in enumerate(tables()[:6]):
    beam = [(0.0, 0, ())]
    for _ in range(LENGTH):
      ended = [entry for entry in beam if entry[2][-1:] == (END,)]
      longer = [
        (score + gain, prefix * TOKENS + token, (*tokens, token))
        for score, prefix, tokens in set(beam) - set(ended)
        for token, gain in enumerate(special.log_softmax(table[prefix]))
      ]
      beam = sorted(ended + longer, reverse=True)[:width]
    wanted = [tuple(token for token in tokens if token != END) for *_, tokens in beam]
    assert bodies(together, problem) == bodies(in_turn, problem) == wanted
  assert not in_turn.ended[6].any()


def test_samples_follow_the_model_and_its_mask():
  table = tables()[:2]
  table[:, ::2, 2] = -np.inf
  decoded, again = (run(table, width=4000, key=jax.random.key(0), slots=n) for n in (1, 2))
  np.testing.assert_array_equal(decoded.tokens, again.tokens)
  for problem in range(2):
    counts, wanted = collections.Counter(bodies(decoded, problem)), exhaustive(table[problem])
    assert set(counts) <= set(wanted) and len(counts) > 1
    for body, score in wanted.items():
      assert stats.binomtest(counts[body], 4000, min(1, np.exp(score))).pvalue > 1e-4


def test_it_stops_when_all_are_done():
  calls = []

  def counted(context, state, previous, positions):
    jax.debug.callback(lambda: calls.append(1))
    return jnp.where((positions >= state)[:, None], jnp.array([9, 0.0]), jnp.array([0, 9.0])), state

  jax.block_until_ready(decode(counted, None, jnp.array([2, 5, 1]), max_length=100))
  jax.effects_barrier()
  assert len(calls) == 6
