"""NeuRewriter's network (Chen and Tian 2019), and batched rollouts of it."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Bool, Float, Int

from jaxsym.encoding.trees import Forest
from jaxsym.expr.tree import Expr
from jaxsym.nn.attention import IGNORED
from jaxsym.nn.cells import linear
from jaxsym.nn.tree_lstm import TreeLstm
from jaxsym.studies.simplification import symbols
from jaxsym.studies.simplification.halide_rules import FAMILIES
from jaxsym.studies.simplification.moves import Move, moves
from jaxsym.training import devices
from jaxsym.training.config import Config, Count
from jaxsym.training.devices import Precision

# No rewrite may pass this many nodes.
MAX_NODES = 256
# A state shows the network this many of its regions at most, outermost first.
REGIONS = 24
# Stands in `gains` for a family that does not apply.
INAPPLICABLE = -128

_ROWS, _WIDTHS = 128, (64, MAX_NODES)
_GAIN_SCALE = 4


class Policy(Config):
  """The network's sizes.

  Attributes:
    lookahead: Whether the heads also see how many nodes each family would remove at once.
  """

  width: Count = 48
  hidden: Count = 64
  lookahead: bool = True


class States(NamedTuple):
  """Expressions, with the regions in which some family applies, and its gain in nodes."""

  symbols: Int[Array, "*batch node"]
  regions: Int[Array, "*batch region"]
  gains: Int[Array, "*batch region family"]

  @property
  def applicable(self) -> Bool[Array, "*batch region family"]:
    return self.gains != INAPPLICABLE


class Rewriter(nnx.Module):
  """A Tree-LSTM, a region picker that scores each node, and a rule picker."""

  def __init__(self, settings: Policy, precision: Precision, rngs: nnx.Rngs) -> None:
    self.lookahead, self.precision = settings.lookahead, precision
    self.encoder = TreeLstm(len(symbols.ARITIES), max(symbols.ARITIES), settings.width, rngs)
    inputs = 2 * settings.width + (2 * len(FAMILIES) + 1) * settings.lookahead
    self.hidden = linear(inputs, 2 * settings.hidden, rngs)
    self.region = linear(settings.hidden, 1, rngs)
    self.rule = linear(settings.hidden, len(FAMILIES), rngs)

  def __call__(
    self, states: States
  ) -> tuple[Float[Array, "batch region"], Float[Array, "batch region family"]]:
    """Returns each region's score, and the log-probability of each family that applies there."""
    nodes = self.encoder(Forest.of(states.symbols, symbols.ARITIES))
    own = jnp.take_along_axis(nodes, states.regions[..., None], axis=1)
    inputs, applicable = [jnp.broadcast_to(nodes[:, :1], own.shape), own], states.applicable
    if self.lookahead:
      gains = jnp.where(applicable, jnp.arcsinh(states.gains / _GAIN_SCALE), 0)
      inputs += [applicable, gains, gains.max(axis=-1, keepdims=True)]
    for_region, for_rule = jnp.split(
      jax.nn.relu(self.hidden(jnp.concat(inputs, axis=-1))), 2, axis=-1
    )
    scores = jnp.where(
      applicable.any(axis=-1), _GAIN_SCALE * self.region(for_region)[..., 0], IGNORED
    )
    return scores, jax.nn.log_softmax(jnp.where(applicable, self.rule(for_rule), IGNORED))


class Turn(NamedTuple):
  """One rewrite of a rollout, and the one state that it was chosen in."""

  state: States
  region: int
  move: Move


class Limits(NamedTuple):
  """How a rollout runs. It ends when the best region scores under `stop`."""

  rewrites: int
  stop: float
  uphill: bool = True
  nodes: int = MAX_NODES


def roll_out(
  model: Rewriter,
  starts: Sequence[Expr],
  limits: Limits,
  random: np.random.Generator | None = None,
  temperature: float = 1,
) -> list[list[Turn]]:
  """Rewrites all the expressions in step: by sampling, given `random`, and otherwise greedily.

  Only families that apply are offered, and none that leads back to an earlier expression.
  """
  turns: list[list[Turn]] = [[] for _ in starts]
  seen = [{start.nodes} for start in starts]
  running = {at: start for at, start in enumerate(starts) if len(start) <= limits.nodes}
  graph, weights = nnx.split(model)
  program, weights = _program(graph, model.precision), devices.replicate(weights)
  for _ in range(limits.rewrites):
    offers = {at: _offer(tree, seen[at], limits) for at, tree in running.items()}
    waiting = sorted((at for at in running if offers[at]), key=lambda at: len(running[at]))
    # `in_chunks` would take half as long again: it waits for each chunk, and parts its rows.
    chunks = []
    for first in range(0, len(waiting), _ROWS):
      members = waiting[first : first + _ROWS]
      states = _states([running[at] for at in members], [offers[at] for at in members])
      chunks.append((members, states, program(weights, states)))
    running = {}
    for members, states, outputs in chunks:
      scores, logits = map(np.asarray, outputs)
      regions = _picked(scores, random, temperature)
      chosen = _picked(logits[np.arange(_ROWS), regions], random)
      for row, at in enumerate(members):
        if scores[row].max() >= limits.stop:
          move = offers[at][int(states.regions[row, regions[row]])][chosen[row]]
          turns[at].append(Turn(States(*(each[row] for each in states)), regions[row], move))
          seen[at].add(move.result.nodes)
          running[at] = move.result
  return turns


def best_prefix(start: Expr, turns: Sequence[Turn]) -> list[Move]:
  """Returns the moves up to the first of the shortest expressions."""
  sizes = [len(start), *(len(turn.move.result) for turn in turns)]
  return [turn.move for turn in turns[: sizes.index(min(sizes))]]


def _picked(
  scores: Float[np.ndarray, "row option"],
  random: np.random.Generator | None,
  temperature: float = 1,
) -> Int[np.ndarray, " row"]:
  if random is not None:
    scores = scores / temperature + random.gumbel(size=scores.shape)
  return scores.argmax(axis=1)


def _offer(tree: Expr, seen: set[Any], limits: Limits) -> dict[int, dict[int, Move]]:
  offer: dict[int, dict[int, Move]] = {}
  for move in moves(tree, limits.uphill):
    if len(move.result.nodes) <= limits.nodes and move.result.nodes not in seen:
      if len(offer) == REGIONS and move.position not in offer:
        break
      offer.setdefault(move.position, {})[move.family] = move
  return offer


def _states(trees: Sequence[Expr], offers: Sequence[dict[int, dict[int, Move]]]) -> States:
  width = next(each for each in _WIDTHS if each >= max(map(len, trees)))
  regions = np.zeros((_ROWS, REGIONS), np.int32)
  gains = np.full((_ROWS, REGIONS, len(FAMILIES)), INAPPLICABLE, np.int32)
  for row, (tree, offer) in enumerate(zip(trees, offers, strict=True)):
    regions[row, : len(offer)] = [*offer]
    for region, options in enumerate(offer.values()):
      for family, move in options.items():
        gains[row, region, family] = max(INAPPLICABLE + 1, len(tree.nodes) - len(move.result.nodes))
  return States._make((symbols.encode(trees, _ROWS, width), regions, gains))


@functools.cache
def _program(graph: Any, precision: Precision) -> Any:
  return devices.compiled(lambda weights, states: nnx.merge(graph, weights)(states), precision)
