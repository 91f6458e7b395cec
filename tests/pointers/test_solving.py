"""The shipped models, and the walks that they steer."""

import itertools

import numpy as np
import pytest
from scipy import spatial

import jaxsym
from jaxsym.studies.pointers.instances import Instance
from jaxsym.studies.pointers.tour_solvers import integer_program
from jaxsym.training.blueprint import Blueprint, weights_of
from tests.helpers import rows

GRID = np.array([*itertools.product(range(4), repeat=2)], float)


def line(points):
  return " ".join(map(repr, np.ravel(points).tolist()))


def solved(name, *sets):
  return jaxsym.solve(name, [line(points) for points in sets])


def uniform(seed, size):
  return np.random.default_rng(seed).random((size, 2))


@pytest.fixture(scope="module")
def sets():
  return [uniform(0, 13) * 1e-3 + 5e5, uniform(1, 14) * [1e9, 3e8] - 1e9, uniform(2, 16)]


def test_hulls_are_scipys_at_any_scale_and_with_repeated_or_collinear_points(sets):
  for points, solution in zip(sets, solved("convex_hull", *sets), strict=True):
    true = spatial.ConvexHull(points - points[0]).vertices
    assert solution.answer == (np.roll(true, -true.argmin()) + 1).tolist()
  grid, doubled = solved("convex_hull", GRID, np.repeat(GRID, 2, axis=0))
  assert (grid.answer, doubled.answer) == ([1, 13, 16, 4], [1, 25, 31, 7])


def test_triangles_are_scipys_and_a_grid_gets_a_true_triangulation(sets):
  for points, solution in zip(sets, solved("delaunay", *sets), strict=True):
    true = spatial.Delaunay(points - points[0]).simplices + 1
    assert solution.answer == sorted(np.sort(true).tolist())
  grid, _ = solved("delaunay", GRID, GRID)
  corners = GRID[np.array(grid.answer) - 1]
  assert len(corners) == 18 and (np.ptp(corners, axis=1) == 1).all()


def test_rounded_and_thin_sets_get_corners_only_and_eval_agrees_with_solve(tmp_path):
  rounded = [[13.4, 52.5], [13.41, 52.51], [13.42, 52.52], [13.43, 52.53], [13.44, 52.5]]
  thin = solved("convex_hull", rounded, uniform(0, 8) * [1e9, 1], uniform(0, 8))
  assert thin[0].answer == [1, 5, 4] and thin[1].answer == thin[2].answer

  (tmp_path / "points").write_text(line(uniform(0, 8)[[*range(8), 2, 2, 0]]))
  assert jaxsym.load("delaunay").evaluate(data=tmp_path / "points").rows[0]["accuracy"] == 1


@pytest.mark.parametrize("name", ["convex_hull", "delaunay"])
def test_too_few_or_collinear_points_get_a_reason(name):
  few, straight = solved(name, [[0, 0], [1, 1], [0, 0]], [[0, 0], [0.1, 0.3], [0.2, 0.6], [1, 3]])
  assert (few.answer, few.reason) == (None, "there are fewer than three distinct points")
  assert (straight.answer, straight.reason) == (None, "the points lie on one line")


def test_tours_visit_each_city_once_and_are_measured_in_the_files_units(sets):
  odd = [
    np.repeat(GRID, 2, axis=0),
    GRID * [1, 0] + GRID[:, 1:] * [4, 0],
    [[0, 0], [3, 4]],
    [[1, 1]] * 3,
  ]
  solutions = solved("tsp", *sets, *odd)
  for points, solution in zip(sets, solutions, strict=False):
    length = Instance(points).length(np.array(solution.answer) - 1)
    best = Instance(points).length(
      integer_program((points - points[0]) / np.ptp(points - points[0]))
    )
    assert solution.details["length"] == pytest.approx(length) and length < 1.03 * best
  for points, solution in zip([*sets, *odd], solutions, strict=True):
    assert solution.answer[0] == 1 and sorted(solution.answer) == [*range(1, len(points) + 1)]
  assert [each.details["length"] for each in solutions[-2:]] == [10, 0]


def test_the_command_reads_tsplib_and_draws(cli, tmp_path):
  cities = "".join(f"{n} {x * 10.4} {y * 10.4}\n" for n, (x, y) in enumerate(GRID, start=1))
  (tmp_path / "g.tsp").write_text(f"EDGE_WEIGHT_TYPE : EUC_2D\nNODE_COORD_SECTION\n{cities}")
  plot = f"--plot={tmp_path / 'g.png'}"
  status, output, _ = cli("solve", "--model=tsp", tmp_path / "g.tsp", "--json", plot)
  tour = GRID[np.array(rows(output)[0]["answer"]) - 1]
  wanted = sum(int(10.4 * np.hypot(*edge) + 0.5) for edge in tour - np.roll(tour, 1, axis=0))
  assert status == 0 and rows(output)[0]["length"] == wanted and (tmp_path / "g.png").exists()


@pytest.mark.parametrize("name", ["convex_hull", "delaunay"])
def test_a_bad_network_gives_well_formed_attempts_that_are_called_wrong(name, sets):
  model = jaxsym.load(name)
  weights = weights_of(model.network)
  # It takes the first open point, and never passes.
  weights["direct"] = {"kernel": 0 * weights["direct"]["kernel"], "bias": np.float32([1000])}
  network = Blueprint(model.experiment).model(weights)
  solutions = model.experiment.solve(network, [*map(Instance, sets)], None)
  for points, solution in zip(sets, solutions, strict=True):
    attempt = np.array(solution.details["attempt"])
    assert solution.answer is None and "is not right" in solution.reason
    assert attempt.min() >= 1 and attempt.max() <= len(points)
    assert len(np.unique(attempt, axis=0)) == len(attempt) and attempt.size >= 3


def test_an_array_of_points_is_one_problem(sets):
  assert jaxsym.solve("convex_hull", [*sets, GRID.astype(int)]) == solved(
    "convex_hull", *sets, GRID
  )
  with pytest.raises(jaxsym.UserError, match="Problem 1"):
    jaxsym.solve("convex_hull", sets[0])
