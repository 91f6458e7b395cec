"""The decoding loop: greedy, sampled and beam search, for any model that makes a token at a time.

A few problems are at work at once, each in a slot. When one is done the next takes its slot, so
a long answer keeps no short one waiting.
"""

from collections.abc import Callable
from typing import Annotated, NamedTuple

import jax
import jax.numpy as jnp
import pydantic
from jax import lax
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, PyTree

from jaxsym.encoding.sequences import END

# (context, state, previous tokens, positions) -> (logits, next state). The context has a leading
# entry per slot. All else has a row per hypothesis, with those of one slot side by side. A logit of
# minus infinity forbids its token, and the others share its probability.
Step = Callable[
  [PyTree, PyTree, Int[Array, " row"], Int[Array, " row"]], tuple[Float[Array, "row token"], PyTree]
]
BeamWidth = Annotated[int, pydantic.Field(gt=0, le=1024)]

# Hypotheses at work at once on a CPU: enough for fast products, and few enough to stay in cache.
_CPU_ROWS = 64


class Decoded(NamedTuple):
  """Each problem's hypotheses; from a beam search, the best first.

  Attributes:
    tokens: Padded with `END`.
    scores: Log-probabilities. Minus infinity marks a hypothesis that does not exist.
    ended: Whether it exists and chose `END`, rather than being stopped.
    reports: What `report` made of its last state, which has read all tokens but the last.
  """

  tokens: Int[Array, "batch beam position"]
  scores: Float[Array, "batch beam"]
  ended: Bool[Array, "batch beam"]
  reports: PyTree = None


class _Slots(NamedTuple):
  problems: Int[Array, " slot"]
  positions: Int[Array, " slot"]
  state: PyTree
  found: Decoded


def slots_for(width: int) -> int | None:
  """Returns a good number of slots for this device."""
  return max(1, _CPU_ROWS // width) if jax.default_backend() == "cpu" else None


def decode(
  step: Step,
  context: PyTree,
  state: PyTree,
  *,
  max_length: int,
  width: int = 1,
  keep: int | None = None,
  lengths: Int[Array, " batch"] | None = None,
  key: PRNGKeyArray | None = None,
  count: Int[Array, ""] | int | None = None,
  slots: int | None = None,
  report: Callable[[PyTree], PyTree] = lambda state: None,
) -> Decoded:
  """Decodes until every problem is done. It works under `jax.jit`.

  Args:
    step: The model. Its first previous token is `END`.
    context: Arrays that stay fixed, with a leading entry per problem.
    state: The first state, likewise.
    max_length: The most tokens in a hypothesis, `END` included.
    width: Hypotheses per problem. A beam of one is greedy.
    keep: How many to return; by default all. A beam stops once no other can pass that many.
    lengths: Forces each problem to exactly this many tokens before `END`.
    key: Makes the hypotheses independent samples, in the place of a beam.
    count: How many problems are real. The rest are padding, and cost nothing.
    slots: Problems at work at once; by default all. It changes only speed and memory.
    report: Picks what to return of one hypothesis's state.
  """
  batch = len(jax.tree.leaves(state)[0])
  keep, slots = keep or width, min(slots or batch, batch)
  count = batch if count is None else count
  # A beam starts from one hypothesis, or it would fill with copies.
  scores = jnp.where((jnp.arange(width) == 0) | (key is not None), 0.0, -jnp.inf)
  empty = Decoded(jnp.full((width, max_length), END, jnp.int32), scores, jnp.zeros(width, bool))

  def enter(problems: Array) -> _Slots:
    first = jax.tree.map(lambda leaf: leaf[problems, None].repeat(width, axis=1), state)
    return _Slots(problems, jnp.zeros(slots, jnp.int32), first, _tiled(empty, slots))

  def done(now: _Slots) -> Bool[Array, " slot"]:
    over = (now.found.ended | jnp.isneginf(now.found.scores))[:, :keep].all(axis=1)
    return (now.problems < count) & (over | (now.positions == max_length))

  def outcome(now: _Slots) -> Decoded:
    found = now.found._replace(reports=jax.vmap(jax.vmap(report))(now.state))
    return jax.tree.map(lambda leaf: leaf[:, :keep], found)

  def work(loop: tuple[_Slots, Decoded]) -> tuple[_Slots, Decoded]:
    now, results = loop
    fixed, forced = jax.tree.map(lambda leaf: leaf[now.problems], (context, lengths))
    now = lax.while_loop(
      lambda now: ~done(now).any(), lambda now: _extend(step, fixed, forced, key, now), now
    )
    leaving = done(now)
    places = jnp.where(leaving, now.problems, batch)
    results = jax.tree.map(
      lambda whole, part: whole.at[places].set(part, mode="drop"), results, outcome(now)
    )
    entering = enter(now.problems.max() + jnp.cumsum(leaving))
    return jax.tree.map(lambda *both: _by_slot(leaving, *both), entering, now), results

  context, state, lengths = jax.tree.map(jnp.asarray, (context, state, lengths))
  first = enter(jnp.arange(slots))
  start = first, _tiled(jax.tree.map(lambda leaf: leaf[0], outcome(first)), batch)
  return lax.while_loop(lambda loop: (loop[0].problems < count).any(), work, start)[1]


def _extend(
  step: Step, context: PyTree, forced: Array | None, key: PRNGKeyArray | None, now: _Slots
) -> _Slots:
  """Adds one token to every hypothesis. One that has ended adds `END`, at no cost."""
  tokens, scores, ended, _ = now.found
  slots, width, max_length = tokens.shape
  slot, positions = jnp.arange(slots), now.positions
  # At position 0 this is the last column, which still holds END.
  previous = tokens[slot, :, positions - 1].ravel()
  rows = jax.tree.map(lambda leaf: lax.collapse(leaf, 0, 2), now.state)
  logits, rows = step(context, rows, previous, positions.repeat(width))
  state = jax.tree.map(lambda leaf: leaf.reshape(slots, width, *leaf.shape[1:]), rows)

  gains = jax.nn.log_softmax(logits).reshape(slots, width, -1)
  is_end = jnp.arange(gains.shape[-1]) == END
  allowed = ~jnp.isnan(gains)  # A row that forbids every token is a dead end.
  if forced is not None:
    allowed &= is_end[None, None] == (positions == forced)[:, None, None]
  gains = jnp.where(allowed, gains, -jnp.inf)
  gains = jnp.where(ended[..., None], jnp.where(is_end, 0.0, -jnp.inf), gains)
  totals = scores[..., None] + gains

  if key is None and width > 1:
    scores, best = lax.top_k(totals.reshape(slots, -1), width)
    parents, chosen = jnp.divmod(best, gains.shape[-1])
    state, tokens = jax.tree.map(lambda leaf: leaf[slot[:, None], parents], (state, tokens))
  else:
    if key is not None:
      keys = jax.vmap(lambda *labels: _folded(key, *labels))(now.problems, positions)
      gains += jax.vmap(lambda key: jax.random.gumbel(key, gains.shape[1:]))(keys)
    chosen = gains.argmax(axis=-1)
    scores = jnp.take_along_axis(totals, chosen[..., None], axis=-1)[..., 0]
  here = jnp.arange(max_length)[None, None] == positions[:, None, None]
  tokens = jnp.where(here, chosen[..., None], tokens)
  found = Decoded(tokens, scores, (chosen == END) & ~jnp.isneginf(scores))
  return _Slots(now.problems, positions + 1, state, found)


def _folded(key: PRNGKeyArray, problem: Array, position: Array) -> PRNGKeyArray:
  return jax.random.fold_in(jax.random.fold_in(key, problem), position)


def _tiled(one: Decoded, count: int) -> Decoded:
  return jax.tree.map(lambda leaf: jnp.broadcast_to(leaf, (count, *leaf.shape)), one)


def _by_slot(chosen: Bool[Array, " slot"], new: Array, old: Array) -> Array:
  return jnp.where(jnp.expand_dims(chosen, range(1, new.ndim)), new, old)
