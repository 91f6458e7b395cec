"""Classical solvers, which make labels and baselines. No network's answer passes through them."""

import itertools
from collections.abc import Callable

import numpy as np
from jaxtyping import Float

from jaxsym.studies.pointers.instances import Indices, Points

MAX_EXACT = 20

# Up to here, dynamic programming over many instances at once beats an integer program for each.
_MAX_DYNAMIC = 14
_TABLE_ENTRIES = 2**23


def optimal_tours(sets: Float[np.ndarray, "instance point 2"]) -> list[Indices]:
  size = sets.shape[1]
  if size > _MAX_DYNAMIC:
    return [integer_program(points) for points in sets]
  count = max(1, _TABLE_ENTRIES // (size * 2**size))
  return [tour for at in range(0, len(sets), count) for tour in held_karp(sets[at : at + count])]


def held_karp(sets: Float[np.ndarray, "instance point 2"]) -> list[Indices]:
  count, others = len(sets), sets.shape[1] - 1
  distances = np.ascontiguousarray(np.moveaxis(_distances(sets), 0, -1))
  between, home = distances[:others, :others], distances[others, :others]
  # The shortest path from the last city through a subset, by the city at which it ends.
  shortest = np.full((2**others, others, count), np.inf)
  shortest[2 ** np.arange(others), np.arange(others)] = home
  for subset in range(3, 2**others):
    members = np.flatnonzero(subset >> np.arange(others) & 1)
    if len(members) > 1:
      paths = shortest[(subset ^ 2**members)[:, None], members] + between[members[:, None], members]
      shortest[subset, members] = paths.min(axis=1)
  rows, subsets, onward = np.arange(count), np.full(count, 2**others - 1), home.T
  tours = [np.full(count, others)]
  for _ in range(others):
    tours.append((shortest[subsets, :, rows] + onward).argmin(axis=1))
    subsets, onward = subsets ^ 2 ** tours[-1], between[tours[-1], :, rows]
  return list(np.transpose(tours))


def integer_program(points: Points) -> Indices:
  """Gives each city two edges, and forbids each short loop that turns up."""
  from scipy import optimize

  size = len(points)
  starts, ends = np.triu_indices(size, 1)
  cities = np.arange(size)[:, None]
  constraints = [optimize.LinearConstraint((starts == cities) | (ends == cities), 2, 2)]
  while True:
    chosen = optimize.milp(
      1e6 * _distances(points)[starts, ends],
      integrality=1,
      bounds=(0, 1),
      constraints=constraints,
      options={"mip_rel_gap": 0},
    ).x.round()
    loops = _loops(size, list(zip(starts[chosen > 0], ends[chosen > 0], strict=True)))
    if len(loops) == 1:
      return loops[0]
    for loop in loops:
      within = np.isin(starts, loop) & np.isin(ends, loop)
      constraints.append(optimize.LinearConstraint(within, ub=len(loop) - 1))


def greedy_edges(points: Points) -> Indices:
  """Joins the nearest loose ends of different paths, until one path is left."""
  size = len(points)
  starts, ends = np.triu_indices(size, 1)
  order = np.argsort(_distances(points)[starts, ends], kind="stable")
  far_end, edges = {city: city for city in range(size)}, []
  for a, b in zip(starts[order].tolist(), ends[order].tolist(), strict=True):
    if a in far_end and b in far_end and far_end[a] != b:
      first, last = far_end.pop(a), far_end.pop(b)
      far_end |= {first: last, last: first}
      edges.append((a, b))
  return _loops(size, [*edges, next(iter(far_end.items()))])[0]


def nearest_neighbour(points: Points) -> Indices:
  distances, tour = _distances(points), [0]
  for _ in range(len(points) - 1):
    distances[:, tour[-1]] = np.inf
    tour.append(int(distances[tour[-1]].argmin()))
  return np.array(tour)


def christofides(points: Points) -> Indices:
  import networkx

  graph, distances = networkx.Graph(), _distances(points)
  pairs = itertools.combinations(range(len(points)), 2)
  graph.add_weighted_edges_from((a, b, distances[a, b]) for a, b in pairs)
  return np.array(networkx.approximation.christofides(graph)[:-1])


def two_opt(points: Points, tour: Indices) -> Indices:
  """Reverses the stretch that saves most, until none saves anything."""
  distances, tour = _distances(points), tour.copy()
  while True:
    after = np.roll(tour, -1)
    edges = distances[tour, after]
    added = distances[tour[:, None], tour] + distances[after[:, None], after]
    savings = np.triu(edges[:, None] + edges - added, 2)
    first, last = np.unravel_index(savings.argmax(), savings.shape)
    if savings[first, last] < 1e-12:
      return tour
    tour[first + 1 : last + 1] = tour[last:first:-1].copy()


# They play the paper's A1, A2 and A3.
BASELINES: dict[str, Callable[[Points], Indices]] = {
  "greedy_edges": greedy_edges,
  "nearest_2opt": lambda points: two_opt(points, nearest_neighbour(points)),
  "christofides_2opt": lambda points: two_opt(points, christofides(points)),
}


def _distances(
  points: Float[np.ndarray, "*batch point 2"],
) -> Float[np.ndarray, "*batch point point"]:
  places = points @ [1, 1j]
  return np.abs(places[..., :, None] - places[..., None, :])


def _loops(size: int, edges: list[tuple[int, int]]) -> list[Indices]:
  """Follows edges, of which each city has two."""
  neighbours: dict[int, list[int]] = {city: [] for city in range(size)}
  for a, b in edges:
    neighbours[a].append(b)
    neighbours[b].append(a)
  loops = []
  while neighbours:
    loop, options = [], [next(iter(neighbours))]
    while options := [city for city in options if city in neighbours]:
      loop.append(options[0])
      options = neighbours.pop(options[0])
    loops.append(np.array(loop))
  return loops
