"""Paths through mazes: reading the network's, and finding the true one for labels."""

import numpy as np
from jaxtyping import Bool

from jaxsym.studies.thinking.maze_text import Maze

Blocks = Bool[np.ndarray, "row column"]


def follow_marks(maze: Maze, marks: Blocks) -> list[list[int]] | None:
  """Lists the marked blocks from start to goal, or returns None unless they are exactly a path.

  There is no search and no repair: at each block there must be one marked way on.
  """
  remaining = set(map(tuple, np.argwhere(marks & maze[..., 0]).tolist()))
  start, goal = (tuple(np.argwhere(maze[..., plane])[0].tolist()) for plane in (1, 2))
  path, onward = [], remaining.intersection([start])
  while len(onward) == 1:
    row, column = block = onward.pop()
    path.append([row, column])
    remaining.remove(block)
    if block == goal:
      return None if remaining else path
    around = [(row - 1, column), (row + 1, column), (row, column - 1), (row, column + 1)]
    onward = remaining.intersection(around)
  return None


def has_route(maze: Maze) -> bool:
  from scipy import ndimage

  regions, _ = ndimage.label(maze[..., 0])
  return bool(regions[maze[..., 1]] == regions[maze[..., 2]])


def has_loop(maze: Maze) -> bool:
  """A forest has as many joins as blocks, less one for each tree."""
  from scipy import ndimage

  is_open = maze[..., 0]
  joins = (is_open[1:] & is_open[:-1]).sum() + (is_open[:, 1:] & is_open[:, :-1]).sum()
  return bool(joins > is_open.sum() - ndimage.label(is_open)[1])


def shortest_path(maze: Maze) -> Blocks | None:
  """Marks one shortest path, or returns None if there is none."""
  from scipy import sparse
  from scipy.sparse import csgraph

  is_open = maze[..., 0]
  index = np.arange(is_open.size).reshape(is_open.shape)
  below, right = (
    index[1:][is_open[1:] & is_open[:-1]],
    index[:, 1:][is_open[:, 1:] & is_open[:, :-1]],
  )
  edges = np.concatenate([[below, below - is_open.shape[1]], [right, right - 1]], axis=1)
  graph = sparse.csr_array((np.ones(edges.shape[1]), tuple(edges)), shape=(index.size, index.size))
  start, block = (index[maze[..., plane]].item() for plane in (1, 2))
  _, previous = csgraph.breadth_first_order(graph, start, directed=False)
  marks = np.zeros(is_open.size, bool)
  while block >= 0:
    marks[block], block = True, previous[block]
  return marks.reshape(is_open.shape) if marks[start] else None
