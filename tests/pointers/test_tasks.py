"""Labels, targets, masks, checks and scores, against brute force."""

import itertools

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxsym.studies.pointers import tour_solvers
from jaxsym.studies.pointers.hulls import ConvexHull
from jaxsym.studies.pointers.instances import Instance, stack
from jaxsym.studies.pointers.task import Written
from jaxsym.studies.pointers.tour_search import searched_tours
from jaxsym.studies.pointers.tours import Tours
from jaxsym.studies.pointers.triangulations import Delaunay

SQUARE = np.array([[1, 1], [0, 0], [0.3, 0.5], [0, 1], [1, 0]])


def uniform(seed, *shape):
  return np.random.default_rng(seed).random((*shape, 2))


def lengths(sets, tours):
  return np.array([Instance(points).length(tour) for points, tour in zip(sets, tours, strict=True)])


def test_the_exact_solvers_find_the_shortest_of_all_tours():
  sets = uniform(0, 5, 7)
  tours = [np.array((0, *rest)) for rest in itertools.permutations(range(1, 7))]
  shortest = [min(map(Instance(points).length, tours)) for points in sets]
  np.testing.assert_allclose(lengths(sets, tour_solvers.held_karp(sets)), shortest)
  np.testing.assert_allclose(lengths(sets, map(tour_solvers.integer_program, sets)), shortest)


def test_the_heuristics_give_tours_and_the_search_nearly_the_shortest():
  sets = uniform(1, 6, 22)
  shortest = lengths(sets, map(tour_solvers.integer_program, sets))
  found = {name: [*map(solver, sets)] for name, solver in tour_solvers.BASELINES.items()}
  for name, tours in (found | {"search": searched_tours(sets)}).items():
    assert all(sorted(tour) == list(range(22)) for tour in tours)
    gap = np.mean(lengths(sets, tours) / shortest) - 1
    assert -1e-9 < gap < {"greedy_edges": 0.2, "search": 0.002}.get(name, 0.05), name


def test_targets_are_in_the_papers_order():
  def targets(task, label):
    batch = stack([SQUARE], 6, [np.array(label)], task.room(6))
    return np.trim_zeros(task.targets(batch, np.random.default_rng(0))[0]).tolist()

  assert (
    targets(ConvexHull(), [1, 3, 0, 4]) == targets(ConvexHull(), [3, 1, 4, 0]) == [1, 4, 2, 5, 1]
  )
  # The incentres lie at x = 0.14, 0.35 (two, the lower first) and 0.74.
  triangles = Delaunay().label(SQUARE[None])[0]
  found = targets(Delaunay(), triangles)
  assert (found[:3], found[-3:]) == ([2, 3, 4], [1, 3, 5])
  assert sorted([found[3:6], found[6:9]]) == [[1, 3, 4], [2, 3, 5]]


@pytest.mark.parametrize("task", [ConvexHull(), Delaunay(), Tours()], ids=type)
def test_masks_allow_the_targets_and_nothing_malformed(task):
  allowed, random, points = jax.jit(task.allowed), np.random.default_rng(0), uniform(2, 5)
  batch = stack([points], 5, task.label(points[None]), task.room(5))
  for wanted in [task.targets(batch, random)[0].tolist(), *[None] * 30]:
    tokens = []
    while tokens[-1:] != [0]:
      used = np.isin(range(6), [0, *tokens])
      first, last = (tokens or [0])[0], (tokens or [0])[-1]
      options = np.flatnonzero(allowed(Written(used, first, last, len(tokens)), 5))
      tokens.append(int(random.choice(options)) if wanted is None else wanted[len(tokens)])
      assert tokens[-1] in options and len(tokens) <= task.room(5)
    assert task.read_answer(np.array(tokens[:-1]) - 1, points) is not None


@given(st.integers(0, 10**6))
def test_the_hull_check_accepts_the_true_hull_alone(seed):
  task, points, random = ConvexHull(), uniform(seed, 5), np.random.default_rng(seed)
  true = task.read_answer(task.label(points[None])[0], points)
  assert task.fault(points, true) is None
  for _ in range(10):
    answer = task.read_answer(random.permutation(5)[: random.integers(3, 6)], points)
    assert (task.fault(points, answer) is None) == np.array_equal(answer, true)


@given(st.integers(0, 10**6))
def test_the_triangle_check_accepts_the_true_triangles_alone(seed):
  task, points = Delaunay(), uniform(seed, 7)
  true = task.read_answer(task.label(points[None])[0], points)
  assert task.fault(points, true) is None
  stretched = task.label(points[None] * [1, 2])[0]  # A triangulation too, but often another.
  for wrong in (stretched, true[3:], np.append(true, [0, 1, 2]), task.label(points[None, :6])[0]):
    answer = task.read_answer(wrong, points)
    assert (task.fault(points, answer) is None) == np.array_equal(answer, true)


def test_scores_follow_the_paper():
  square, hull = Instance(SQUARE), ConvexHull()
  whole, half, crossed = np.array([0, 3, 1, 4]), np.array([0, 3, 1]), np.array([0, 1, 3, 4])
  assert hull.score([square] * 2, [whole, half]) == {"accuracy": 0.5, "area": 0.75, "not_simple": 0}
  assert hull.score([square] * 100, [whole] * 99 + [crossed])["area"] == 1
  assert hull.score([square] * 100, [whole] * 98 + [crossed, None])["area"] is None

  true = Delaunay().label(SQUARE[None])[0]
  row = Delaunay().score([square] * 3, [true, true[3:], None])
  assert row == {"accuracy": 1 / 3, "coverage": 1.75 / 3}

  corners = Instance(SQUARE[[0, 3, 1, 4]] * 10)
  row = Tours().score([corners] * 3, [np.arange(4), np.array([0, 2, 1, 3]), None])
  assert row == pytest.approx(
    {"accuracy": 1 / 3, "length": 30 + 200**0.5, "gap": (2**0.5 - 1) / 4, "reference": "exact"}
  )
