"""Deep symbolic regression (Petersen et al. 2021): an LSTM learns from its best samples.

It has the defaults of the authors' current code, but for a limit of 32 tokens.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, PyTree

from jaxsym.encoding.sequences import END
from jaxsym.expr.tree import Expr
from jaxsym.nn.attention import IGNORED
from jaxsym.nn.cells import Cell
from jaxsym.nn.decoding import decode
from jaxsym.studies.regression.baselines.language_model import LEAF, LanguageModel
from jaxsym.studies.regression.deepsymnet.layers import SLOTS
from jaxsym.studies.regression.fitter import Points, fit_constants
from jaxsym.studies.regression.skeletons import (
  NUMBER,
  VARIABLES,
  Skeleton,
  code,
  expression_of,
  programs_of,
)

BATCHES = 2000
SHORTEST, LONGEST, MOST_CONSTANTS = 4, 32, 3

_BATCH, _ELITE, _WIDTH = 1000, 50, 32
_ENTROPY, _ENTROPY_DECAY, _USUAL_LENGTH = 0.03, 0.7, 10
_PRIOR_WEIGHT, _SOLVED = 0.5, 1e-12
_ADAM = optax.adam(5e-4)
# After END come the operators, as in the language model; then a constant, and the variables.
_SIN, _COS, _EXP, _LOG, _CONSTANT = range(5, 10)


class _Tree(NamedTuple):
  """A formula as far as it is written. Its open slots are a stack, with the next to fill first."""

  parents: Int[Array, " slot"]
  siblings: Int[Array, " slot"]
  is_left: Bool[Array, " slot"]
  in_wave: Bool[Array, " slot"]
  open: Int[Array, ""]
  constants: Int[Array, ""]


class Policy(nnx.Module):
  """Reads the parent and the sibling of the slot to fill."""

  def __init__(
    self, variables: int, constants: bool, prior: LanguageModel | None, rngs: nnx.Rngs
  ) -> None:
    self.arities = (0, *(node.arity for node in SLOTS), *[0] * (1 + variables))
    self.constants, self.prior = constants, prior
    self.cell = Cell("lstm", 2 * len(self.arities), _WIDTH, rngs)
    self.output = nnx.Linear(
      _WIDTH, len(self.arities), kernel_init=nnx.initializers.zeros, rngs=rngs
    )

  def start(self, rows: int) -> PyTree:
    stack, ones = jnp.zeros((rows, LONGEST // 2 + 1), jnp.int8), jnp.ones(rows, jnp.int32)
    tree = _Tree(stack, stack, stack > 0, stack > 0, ones, 0 * ones)
    return tree, self.cell.start(rows), self.prior and self.prior.cell.start(rows)

  def step(
    self, _: None, state: PyTree, previous: Int[Array, " row"], positions: Int[Array, " row"]
  ) -> PyTree:
    tree, hidden, prior_state = state
    tree = jax.vmap(self._filled)(tree, previous)
    seen = jax.nn.one_hot(
      jnp.stack([tree.parents[:, 0], tree.siblings[:, 0]], axis=1), len(self.arities)
    )
    hidden = self.cell(hidden, seen.reshape(len(seen), -1))
    logits = self.output(hidden[0]) + jax.vmap(self._guidance)(tree, positions)
    if self.prior is not None:
      kinds = np.minimum(np.arange(len(self.arities)), LEAF)
      advice, prior_state = self.prior.step(prior_state, jnp.minimum(previous, LEAF))
      advice = (
        advice[:, kinds]
        - np.log(np.bincount(kinds)[kinds] - (kinds == LEAF) * (not self.constants))[None]
      )
      logits += _PRIOR_WEIGHT * jax.lax.stop_gradient(advice) * (positions > 0)[:, None]
    return logits, (tree, hidden, prior_state)

  def _filled(self, tree: _Tree, token: Int[Array, ""]) -> _Tree:
    arity, small = jnp.array(self.arities)[token], token.astype(jnp.int8)

    def pushed(stack: Array, first: Any, second: Any) -> Array:
      """The filled slot gives way to its operands."""
      one, two = (
        jnp.append(first, stack[1:]),
        jnp.concatenate([jnp.stack([first, second]), stack[1:-1]]),
      )
      return jnp.where(arity == 0, jnp.roll(stack, -1), jnp.where(arity == 1, one, two))

    siblings = tree.siblings.at[1].set(jnp.where(tree.is_left[0], small, tree.siblings[1]))
    wave = tree.in_wave[0] | (token == _SIN) | (token == _COS)
    grown = _Tree(
      pushed(tree.parents, small, small),
      pushed(siblings, 0 * small, 0 * small),
      pushed(tree.is_left, arity == 2, jnp.bool(False)),
      pushed(tree.in_wave, wave, wave),
      tree.open + arity - 1,
      tree.constants + (token == _CONSTANT),
    )
    return jax.tree.map(lambda old, new: jnp.where(token == END, old, new), tree, grown)

  def _guidance(self, tree: _Tree, position: Int[Array, ""]) -> Float[Array, " token"]:
    """Returns the fixed part of the logits: equal arities, a likely length, and the constraints."""
    arities, tokens, parent = np.array(self.arities), np.arange(len(self.arities)), tree.parents[0]
    offered = (tokens != END) & (self.constants | (tokens != _CONSTANT))
    late = jnp.square(position - _USUAL_LENGTH) / 10
    logits = -np.log(np.bincount(arities[offered])[arities]) - late * (
      (arities > 0) == (position > _USUAL_LENGTH)
    )
    barred = position + tree.open + arities > LONGEST
    barred |= (arities == 0) & (tree.open == 1) & (position + 1 < SHORTEST)
    barred |= tree.in_wave[0] & np.isin(tokens, (_SIN, _COS))
    barred |= ((parent == _EXP) & (tokens == _LOG)) | ((parent == _LOG) & (tokens == _EXP))
    lonely = (jnp.array(arities)[parent] == 1) | (tree.siblings[0] == _CONSTANT)
    barred |= (tokens == _CONSTANT) & (lonely | (tree.constants >= MOST_CONSTANTS))
    return jnp.where(jnp.where(tree.open > 0, offered & ~barred, tokens == END), logits, -jnp.inf)


@functools.partial(jax.jit, static_argnames="count")
def sample(policy: Policy, key: PRNGKeyArray, count: int) -> Int[Array, "formula position"]:
  return decode(
    policy.step, None, policy.start(1), max_length=LONGEST + 1, width=count, key=key
  ).tokens[0]


def _loss(
  policy: Policy, tokens: Int[Array, "formula position"], gains: Float[Array, " formula"]
) -> Array:
  """The risk-seeking policy gradient: each formula counts by its reward above the cutoff."""

  def step(loop: PyTree, position: Array) -> PyTree:
    logits, state = policy.step(None, loop[0], loop[1], jnp.full(len(tokens), position))
    logs = jax.nn.log_softmax(jnp.maximum(logits, IGNORED))
    entropy = -(jnp.exp(logs) * logs).sum(axis=1) * _ENTROPY_DECAY**position
    chosen = jnp.take_along_axis(logs, tokens[:, position, None], axis=1)[:, 0]
    return (state, tokens[:, position]), gains * chosen + _ENTROPY * entropy

  start = policy.start(len(tokens)), jnp.full(len(tokens), END, tokens.dtype)
  return -jax.lax.scan(step, start, jnp.arange(LONGEST))[1].sum(axis=0).mean()


@jax.jit
def _update(policy: Policy, state: PyTree, tokens: Array, gains: Array) -> tuple[Policy, PyTree]:
  updates, state = _ADAM.update(jax.grad(_loss)(policy, tokens, gains), state)
  return optax.apply_updates(policy, updates), state


def codes_of(tokens: Int[np.ndarray, "formula position"]) -> list[str]:
  alphabet = "\xff" + "".join(code(node.name, node.arity) for node in SLOTS) + NUMBER + VARIABLES
  table = np.frombuffer(alphabet.encode("latin-1"), np.uint8)
  return [each for each in table[tokens].tobytes().decode("latin-1").split("\xff") if each]


def _is_defined(codes: str, constants: np.ndarray, x: np.ndarray) -> bool:
  """A finite value may come of infinite parts, as in exp(log(x - x))."""
  values = programs_of([codes], len(x)).by_node(constants[: codes.count(NUMBER)], x)[0]
  return bool(np.isfinite(values).all())


def reinforce(
  x: np.ndarray,
  y: np.ndarray,
  seed: int,
  batches: int = BATCHES,
  constants: bool = True,
  prior: LanguageModel | None = None,
) -> Expr:
  """Returns the best formula that it samples, and stops at one that is exact."""
  policy, points = Policy(len(x), constants, prior, nnx.Rngs(seed)), Points.of(x, y)
  state = _ADAM.init(policy)
  known: dict[str, tuple[float, np.ndarray]] = {}
  best = VARIABLES[0]
  for key in jax.random.split(jax.random.key(seed), batches):
    tokens = np.asarray(sample(policy, key, _BATCH))
    codes = codes_of(tokens)
    if new := [
      Skeleton(each, [1.0] * each.count(NUMBER))
      for each in dict.fromkeys([best, *codes])
      if each not in known
    ]:
      found = fit_constants(new, points, steps=8 if constants else 0, tolerance=1e-3)
      known |= {each.codes: (found.losses[at], found.constants[at]) for at, each in enumerate(new)}
    losses = np.array([known[each][0] for each in codes])
    if losses.min() < known[best][0] and _is_defined(
      leader := codes[losses.argmin()], known[leader][1], x
    ):
      best = leader
    if known[best][0] < _SOLVED:
      break
    rewards = 1 / (1 + np.sqrt(losses))
    elite = np.argsort(rewards)[-_ELITE:]
    policy, state = _update(policy, state, tokens[elite], rewards[elite] - rewards[elite[0]])
  polished = fit_constants([Skeleton(best, known[best][1][: best.count(NUMBER)])], points, steps=30)
  return expression_of(best, polished.constants[0])
