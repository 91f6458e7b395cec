"""Mazes unlike the paper's, for testing. They are made on the host, from SciPy's spanning trees."""

import numpy as np

from jaxsym.studies.thinking.maze_text import Maze

SPLITS = ("anywhere", "kruskal", "loops")

# The share of the remaining walls between cells that `loops` opens.
_OPENED = 0.02


def split_maze(split: str, rng: np.random.Generator, size: int) -> Maze:
  """Returns a maze whose ends lie on any two open blocks, so seldom at a dead end.

  `anywhere` is carved depth first, as in the paper; `kruskal` is a minimum spanning tree; `loops`
  is `anywhere` with some more walls opened, and at least one.
  """
  from scipy import sparse
  from scipy.sparse import csgraph

  cells = np.arange(size * size).reshape(size, size)[::2, ::2]
  lower = np.concatenate([cells[:-1].ravel(), cells[:, :-1].ravel()])
  upper = np.concatenate([cells[1:].ravel(), cells[:, 1:].ravel()])
  is_open = np.zeros(size * size, bool)
  is_open[cells] = True
  if split == "kruskal":
    graph = sparse.csr_array((1 + rng.random(len(lower)), (lower, upper)), shape=[size**2] * 2)
    is_open[sum(csgraph.minimum_spanning_tree(graph).nonzero()) // 2] = True
  else:
    is_open[_depth_first_passages(rng, size)] = True
  if split == "loops":
    walls = np.setdiff1d((lower + upper) // 2, np.flatnonzero(is_open))
    is_open[rng.choice(walls, max(1, round(_OPENED * len(walls))), replace=False)] = True
  ends = rng.choice(np.flatnonzero(is_open), 2, replace=False)
  planes = [is_open, *(np.arange(size * size) == end for end in ends)]
  return np.stack(planes, axis=-1).reshape(size, size, 3)


def _depth_first_passages(rng: np.random.Generator, size: int) -> list[int]:
  root = tuple(2 * rng.integers((size + 1) // 2, size=2))
  stack, seen, passages = [root], {root}, []
  while stack:
    row, column = stack[-1]
    around = ((row - 2, column), (row + 2, column), (row, column - 2), (row, column + 2))
    fresh = [cell for cell in around if cell not in seen and min(cell) >= 0 and max(cell) < size]
    if fresh:
      stack.append(chosen := fresh[rng.integers(len(fresh))])
      seen.add(chosen)
      passages.append(int((row + chosen[0]) // 2 * size + (column + chosen[1]) // 2))
    else:
      stack.pop()
  return passages
