"""The equation learner (Martius and Lampert 2016), in the variant of Kim et al. (2020)."""

import functools
import operator
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float

from jaxsym.expr.host import function_of
from jaxsym.expr.notations import infix
from jaxsym.expr.reals import REAL
from jaxsym.expr.tree import Expr, number, variable
from jaxsym.studies.regression.skeletons import NAMES

STEPS = 22_000

# Each kind of unit, and how many a layer has. A product reads two weighted sums, a and b.
_UNITS = {
  "1": 2,
  "a": 4,
  "a^2": 4,
  "sin(a)": 2,
  "exp(min(a, 20))": 2,
  "(1 + tanh(a/2))/2": 2,
  "a*b": 2,
}
_WIDTH = sum(_UNITS.values())
_SPREADS = (0.1, 0.5, 1.0)
_PENALTY, _SMOOTHING, _LEAST_WEIGHT = 0.005, 0.05, 0.01
_TRIALS = 4

Weights = Sequence[Float[Array, "inputs outputs"]]


def _forward(weights: Weights, values: Float[Array, "point variable"]) -> Float[Array, " point"]:
  for matrix in weights[:-1]:
    *firsts, second = jnp.split(values @ matrix, np.cumsum([*_UNITS.values()]), axis=1)
    units = [
      function_of(infix.read(text, REAL), "ab", REAL, jnp)((first, second))
      for text, first in zip(_UNITS, firsts, strict=True)
    ]
    values = jnp.hstack(
      [jnp.broadcast_to(unit, first.shape) for unit, first in zip(units, firsts, strict=True)]
    )
  return (values @ weights[-1])[:, 0]


def _loss(weights: Weights, x: Array, y: Array) -> Float[Array, ""]:
  """The penalty is the root of each weight's size, with the corner at zero smoothed."""
  sizes = jnp.concatenate([abs(each).ravel() for each in weights]) / _SMOOTHING
  smooth = jnp.where(sizes < 1, (3 + 6 * sizes**2 - sizes**4) / 8, sizes) * _SMOOTHING
  return jnp.square(_forward(weights, x) - y).mean() + _PENALTY * jnp.sqrt(smooth).sum()


@jax.jit
@functools.partial(jax.vmap, in_axes=(0, None, None, None))
def _train(weights: Weights, x: Array, y: Array, steps: Array) -> tuple[Weights, Array]:
  """The rate falls tenfold after 1 and after 6 elevenths of the steps."""
  rmsprop = optax.rmsprop(
    lambda step: 0.1 ** (1.0 + (11 * step >= steps) + (11 * step >= 6 * steps))
  )

  def step(_: Array, loop: Any) -> Any:
    updates, state = rmsprop.update(
      jax.tree.map(jnp.nan_to_num, jax.grad(_loss)(loop[0], x, y)), loop[1]
    )
    return optax.apply_updates(loop[0], updates), state

  weights = jax.lax.fori_loop(0, steps, step, (weights, rmsprop.init(weights)))[0]
  return weights, _loss(weights, x, y)


def learn(x: np.ndarray, y: np.ndarray, seed: int, steps: int = STEPS) -> Expr:
  """Trains a few networks, and reads the best as a formula."""
  random, outputs = np.random.default_rng(seed), _WIDTH + _UNITS["a*b"]
  shapes = (len(x), outputs), (_WIDTH, outputs), (_WIDTH, 1)
  starts = [
    spread * random.normal(size=(_TRIALS, *shape)).clip(-2, 2)
    for spread, shape in zip(_SPREADS, shapes, strict=True)
  ]
  weights, losses = jax.device_get(_train(starts, x.T, y, steps))
  return read_out([each[np.nan_to_num(losses, nan=np.inf).argmin()] for each in weights])


def read_out(weights: Sequence[np.ndarray]) -> Expr:
  """Drops the small weights."""
  values = [*map(variable, NAMES[: len(weights[0])])]
  for matrix in weights:
    sums = [_weighted(values, column) for column in matrix.T.tolist()]
    kinds = [text for text, count in _UNITS.items() for _ in range(count)]
    seconds = sums[-_WIDTH:]  # Only the last, which the products read, matter.
    values = [
      infix.read(text, REAL).substitute({"a": first, "b": second})
      for text, first, second in zip(kinds, sums, seconds, strict=False)
    ]
  return sums[0]


def _weighted(values: Sequence[Expr], weights: Sequence[float]) -> Expr:
  terms = [
    number(weight) * value
    for value, weight in zip(values, weights, strict=True)
    if abs(weight) >= _LEAST_WEIGHT
  ]
  return functools.reduce(operator.add, terms or [number(0)])
