"""Choosing among parses: a score for each rule in each slot, trained on whole parse forests."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float, Int, PyTree

from jaxsym.nn.attention import IGNORED
from jaxsym.nn.unrolling import unroll
from jaxsym.studies.translation.grammar.parsing import Alignment, Edge, Parser
from jaxsym.studies.translation.grammar.rules import MAX_SLOTS, Rule

# The place of a whole sentence. Each slot of each rule is a place too.
ROOT = 0
# A forest with more links than this is not trained on.
MAX_LINKS = 1024

_RANK = 8
_PENALTY = 0.01
_ORDER_WEIGHT = 0.2


def place_of(rule: int, slot: int) -> int:
  return 1 + MAX_SLOTS * rule + slot


class Forest(NamedTuple):
  """Every derivation of one node. A port is one slot of one edge; edge 0 holds just the root.

  Attributes:
    links: Each edge that could fill a port: the port, that edge, the port's place, the edge's rule.
    owners: The edge of each port.
    height: The most edges on a path from the root.
  """

  links: Int[Array | np.ndarray, "*batch link 4"]
  owners: Int[Array | np.ndarray, "*batch port"]
  height: Int[Array | np.ndarray, "*batch"]


class Scorer(nnx.Module):
  """The score of a rule in a place has three parts.

  Precedence: a slot takes rules up to about the looseness of its own. Being an order, this carries
  over to pairings that training never showed. Affinity: a low-rank term, held small, for what an
  order cannot say, such as classes of word. And a bias for the rule alone.
  """

  def __init__(self, rules: Sequence[Rule], rngs: nnx.Rngs) -> None:
    places = place_of(len(rules), 0)
    self.compound = tuple(rule.slots > 0 for rule in rules)
    self.bias = nnx.Param(jnp.zeros(len(rules)))
    self.looseness = nnx.Param(jnp.zeros(len(rules)))
    self.tolerance = nnx.Param(jnp.zeros(places))
    self.place_types = nnx.Param(0.1 * rngs.params.normal((places, _RANK)))
    self.rule_types = nnx.Param(0.1 * rngs.params.normal((len(rules), _RANK)))

  def __call__(self, places: Int[Array, "*shape"], rules: Int[Array, "*shape"]) -> Array:
    affinity = (self.place_types[places] * self.rule_types[rules]).sum(axis=-1)
    return self.precedence(places, rules) + affinity + self.bias[rules]

  def precedence(self, places: Int[Array, "*shape"], rules: Int[Array, "*shape"]) -> Array:
    limit = self.looseness[(places - 1) // MAX_SLOTS] + self.tolerance[places]
    ordered = jnp.array(self.compound, bool)[rules] & (places != ROOT)
    return jnp.where(ordered, jax.nn.log_sigmoid(limit - self.looseness[rules]), 0)

  def table(self) -> Float[Array, "place rule"]:
    return self(*jnp.indices((len(self.tolerance[...]), len(self.compound))))

  def loss(self, right: Forest, every: Forest) -> Float[Array, ""]:
    """Returns the negative log-probability of the right derivations, summed over a batch."""
    held = (self.place_types, self.rule_types, self.tolerance)
    size = sum(jnp.square(weights[...]).sum() for weights in held)
    losses = inside(self, every) - inside(self, right)
    # A pair with only one parse shows no preference, but does show what binds tighter.
    return (losses - _ORDER_WEIGHT * inside(self.precedence, right) + _PENALTY * size).sum()


def inside(score: Callable[[Array, Array], Array], forests: Forest) -> Float[Array, " batch"]:
  """Returns the logarithm of the summed weights of all derivations."""
  ports, children, places, rules = jnp.moveaxis(forests.links, -1, 0)
  # No forest has more edges than links, or more levels than ports.
  edges, size = ports.shape[1] + 1, forests.owners.shape[1]

  def rise(weights: Array, scores: Array, ports: Array, children: Array, owners: Array) -> Array:
    values = scores + weights[children]
    peaks = jax.lax.stop_gradient(jnp.full(size, IGNORED).at[ports].max(values, mode="drop"))
    shifted = jnp.where(ports < size, values - peaks[ports], 0)
    sums = jnp.zeros(size).at[ports].add(jnp.exp(shifted), mode="drop")
    return jnp.zeros(edges).at[owners].add(peaks + jnp.log(sums.clip(0.5)), mode="drop")

  def step(constants: PyTree, weights: Array, _: Array) -> tuple[Array, None]:
    return jax.vmap(rise)(weights, *constants), None

  constants = (score(places, rules), ports, children, forests.owners)
  start = jnp.zeros((len(ports), edges))
  return unroll(step, constants, start, forests.height.max(), min(size, 64))[0][:, 0]


def forests_of(parser: Parser, pairs: Sequence[Rule]) -> tuple[Forest, Forest] | None:
  """Returns the right derivations and all derivations of each pair that has both."""
  found = []
  for pair in pairs:
    alignment = Alignment(parser, pair.target)
    every = _forest(pair.source, parser.edges)
    right = _forest(pair, alignment.edges) if every and alignment.edges(pair) else None
    if right and every:
      found.append((right, every))
  if not found:
    return None
  right_ones, all_ones = zip(*found, strict=True)
  return _stacked(right_ones), _stacked(all_ones)


def _forest(root: Hashable, edges_of: Callable[[Any], Sequence[Edge[Any]]]) -> Forest | None:
  links: list[tuple[int, int, int, int]] = []
  owners: list[int] = []
  # Each node's edges, as (number, rule), and its height.
  numbered: dict[Hashable, tuple[list[tuple[int, int]], int]] = {}
  edge_count = 1

  def connect(owner: int, place: int, node: Hashable) -> int:
    nonlocal edge_count
    if node not in numbered:
      edges, first, height = edges_of(node), edge_count, 0
      edge_count += len(edges)
      for number, (rule, children) in enumerate(edges, start=first):
        for slot, child in enumerate(children if len(links) <= MAX_LINKS else ()):
          height = max(height, connect(number, place_of(rule, slot), child))
      numbered[node] = [(first + at, edge.rule) for at, edge in enumerate(edges)], height + 1
    links.extend((len(owners), number, place, rule) for number, rule in numbered[node][0])
    owners.append(owner)
    return numbered[node][1]

  height = connect(0, ROOT, root)
  if len(links) > MAX_LINKS:
    return None
  return Forest(np.array(links, np.int32), np.array(owners, np.int32), np.array(height, np.int32))


def _stacked(forests: Sequence[Forest]) -> Forest:
  """Pads with indices past every end, which scatters drop."""

  def stack(arrays: Sequence[Any]) -> np.ndarray:
    shape = (len(arrays), max(map(len, arrays)), *arrays[0].shape[1:])
    padded = np.full(shape, MAX_LINKS + 1, np.int32)
    for row, array in zip(padded, arrays, strict=True):
      row[: len(array)] = array
    return padded

  links, owners, heights = zip(*forests, strict=True)
  return Forest(stack(links), stack(owners), np.array(heights))
