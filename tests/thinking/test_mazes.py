import collections
import itertools

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from jaxsym import UserError
from jaxsym.files.text import Line, split_lines
from jaxsym.studies.thinking import maze_routes
from jaxsym.studies.thinking.maze_generation import random_maze
from jaxsym.studies.thinking.mazes import Mazes

MAZE = "S.#..\n#.#.#\n#...G"
PATH = [[0, 0], [0, 1], [1, 1], [2, 1], [2, 2], [2, 3], [2, 4]]


def read(text):
  return Mazes().read(split_lines(text, "m.txt"))


def shortest_paths(maze):
  """Every shortest path from start to goal, by breadth-first search over whole paths."""
  start, goal = (tuple(np.argwhere(maze[..., plane])[0]) for plane in (1, 2))
  unseen = set(map(tuple, np.argwhere(maze[..., 0]))) - {start}
  paths = [[start]]
  while paths and all(path[-1] != goal for path in paths):
    paths = [[*path, block] for path in paths for block in neighbours(path[-1]) & unseen]
    unseen -= {path[-1] for path in paths}
  return [path for path in paths if path[-1] == goal]


def neighbours(block):
  row, column = block
  return {(row - 1, column), (row + 1, column), (row, column - 1), (row, column + 1)}


def marked(shape, path):
  marks = np.zeros(shape, bool)
  marks[*np.transpose(path)] = True
  return marks


def generate(size, count, varied=False):
  keys = jax.random.split(jax.random.key(0), count)
  return jax.device_get(jax.jit(jax.vmap(lambda key: random_maze(key, size, varied)))(keys))


@pytest.mark.parametrize(("size", "varied"), [(3, False), (9, False), (11, True)])
def test_generated_mazes_are_spanning_trees_with_the_true_path(size, varied):
  from scipy import ndimage

  for maze, path in zip(*generate(size, 40, varied), strict=True):
    is_open = maze[..., 0]
    assert is_open[::2, ::2].all() and not is_open[1::2, 1::2].any()
    assert ndimage.label(is_open)[1] == 1
    assert is_open.sum() == 2 * ((size + 1) // 2) ** 2 - 1
    assert maze[..., 1].sum() == maze[..., 2].sum() == 1
    (expected,) = shortest_paths(maze)
    assert len(expected) > 1
    np.testing.assert_array_equal(path, marked(path.shape, expected))


def test_the_papers_mazes_start_at_a_uniform_dead_end():
  mazes, paths = generate(9, 2000)
  starts = [tuple(np.argwhere(maze[..., 1])[0]) for maze in mazes]
  for maze, start in zip(mazes[:200], starts, strict=False):
    assert len(neighbours(start) & set(map(tuple, np.argwhere(maze[..., 0])))) == 1
  counts = collections.Counter(starts)
  assert len(counts) == 25 and min(counts.values()) > 50
  assert paths.sum(axis=(1, 2)).mean() == pytest.approx(23, abs=1.5)


def test_the_papers_picture():
  task = Mazes(rendering="pixels")
  (maze,) = read(MAZE)
  picture = task.encode(maze).inputs
  assert picture.shape == (12, 16, 3)
  colours = {"S": (0, 1, 0), "G": (1, 0, 0), ".": (1, 1, 1), "#": (0, 0, 0)}
  expected = np.zeros_like(picture)
  for row, line in enumerate(MAZE.split()):
    for column, symbol in enumerate(line):
      expected[3 + 2 * row : 5 + 2 * row, 3 + 2 * column : 5 + 2 * column] = colours[symbol]
  np.testing.assert_array_equal(picture, expected)
  assert task.decode(maze, task.label(maze)).answer == PATH


@given(st.lists(st.booleans(), min_size=20, max_size=20), st.permutations(range(20)))
def test_labels_match_breadth_first_search_on_any_grid(walls, order):
  blocks = np.arange(20)
  start, goal = blocks == order[0], blocks == order[1]
  maze = np.stack([~np.array(walls) | start | goal, start, goal], axis=-1).reshape(4, 5, 3)
  paths = shortest_paths(maze)
  assert maze_routes.has_route(maze) == bool(paths)
  label = maze_routes.shortest_path(maze)
  if not paths:
    assert label is None
    return
  assert maze_routes.follow_marks(maze, label) in [[list(block) for block in one] for one in paths]
  assert all(Mazes().accepts(maze, marked((4, 5), path), label) for path in paths)


def test_a_longer_way_round_is_not_accepted():
  (maze,) = read("S.G\n.#.\n...")
  around = maze[..., 0] & ~marked((3, 3), [[0, 1]])
  assert Mazes().decode(maze, around).answer
  assert not Mazes().accepts(maze, around, Mazes().label(maze))


@pytest.mark.parametrize("split", Mazes.splits)
def test_splits_are_connected_and_only_one_has_loops(split):
  ends = collections.Counter()
  for seed in range(20):
    maze = Mazes().generate(split, np.random.default_rng(seed), 11)
    is_open = maze[..., 0]
    joins = (is_open[1:] & is_open[:-1]).sum() + (is_open[:, 1:] & is_open[:, :-1]).sum()
    assert ndimage.label(is_open)[1] == 1 and is_open[::2, ::2].all()
    assert (joins >= is_open.sum()) == (split == "loops")
    start = tuple(np.argwhere(maze[..., 1])[0])
    ends[len(neighbours(start) & set(map(tuple, np.argwhere(is_open))))] += 1
  assert ends[1] < 10


@pytest.mark.parametrize("wrong", [PATH[1:], PATH[:-1], PATH[:3] + PATH[4:], [*PATH, [1, 3]]])
def test_marks_are_never_repaired(wrong):
  assert maze_routes.follow_marks(read(MAZE)[0], marked((3, 5), wrong)) is None


@pytest.mark.parametrize(
  "text",
  [
    MAZE.replace("\n", "\r\n"),
    MAZE.lower(),
    MAZE.replace(".", " "),
    MAZE.replace("\n", "  \n"),
    f"\n\n{MAZE}\n \n\n",
    f"Maze number 1\n{MAZE}",
    f"My mazes\n\n{MAZE}",
    "\n".join(f"    {row}" for row in MAZE.split()),
    "\n".join(" ".join(row) for row in MAZE.split()),
    "\n".join(",".join(row) for row in MAZE.split()),
  ],
)
def test_files_as_people_save_them(text):
  np.testing.assert_array_equal(read(text), read(MAZE))


def test_a_row_of_spaces_is_a_corridor():
  (maze,) = read("S##\n   \n##G")
  assert maze[1, :, 0].all()
  assert read(" S#\n ##\n  G")[0][:, 0, 0].all() and read("S G\n# #")[0][:, 1, 0].all()


@pytest.mark.parametrize(
  ("text", "message"),
  [
    (f"{MAZE}\n\nS.#\n#.\n#.G", "line 6: this row has 2 blocks, but others in its maze have 3"),
    (MAZE.replace("S", "."), "line 1: .* no start 'S'"),
    (MAZE.replace("G", "."), "line 1: .* no goal 'G'"),
    (f"{MAZE}\n{MAZE}", "line 4: a second start"),
    (MAZE.replace("#...", "#.x."), "line 3: 'x' at column 3"),
    ("S # # #\n# # # #\nG # # #", "line 1: every other column is spaces"),
    ("S" + "." * 2000 + "G", "limit is 1025"),
  ],
)
def test_bad_mazes_name_the_line_and_cause(text, message):
  with pytest.raises(UserError, match=f"m.txt, .*{message}"):
    read(text)


def test_a_tall_maze_is_refused_before_its_end():
  with pytest.raises(UserError, match="too tall; the limit is 1025"):
    Mazes().read(itertools.repeat(Line("m.txt", 1, "#.#"), 10**6))


@pytest.mark.parametrize("shape", [b"(3, 2, 2", b"(-9, 9, 9)", b"(3L, 2, 2)"])
def test_an_array_with_a_broken_header_is_refused(shape, tmp_path):
  np.save(path := tmp_path / "a.npy", np.zeros((3, 2, 20)))
  path.write_bytes(path.read_bytes().replace(b"(3, 2, 20)", shape.ljust(10)))
  with pytest.raises(UserError, match=r"damaged|cannot find"):
    Mazes().read_file(path)
