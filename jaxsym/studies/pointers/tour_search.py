"""Iterated local search, which labels instances too large to solve exactly."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray, PyTree

from jaxsym.files.progress import passing_bar
from jaxsym.studies.pointers.instances import Indices

_MOVES_PER_CITY = 10
_ENTRIES_AT_ONCE = 40_000
# The cities moved, and whether they are turned round. None moves all up to the other cut: 2-opt.
_MOVES = ((None, True), (1, False), (2, False), (2, True), (3, False), (3, True))


def searched_tours(sets: Float[np.ndarray, "instance point 2"]) -> list[Indices]:
  """Each tour depends on its own points alone."""
  count, tours = max(1, _ENTRIES_AT_ONCE // sets.shape[1] ** 2), []
  with passing_bar("Labelling", len(sets)) as bar:
    for at in range(0, len(sets), count):
      part = sets[at : at + count].astype(np.float32)
      tours += list(np.asarray(_search_all(np.resize(part, (count, *part.shape[1:]))))[: len(part)])
      bar.update(len(part))
  return tours


def _search(points: Float[Array, "point 2"], key: PRNGKeyArray) -> Int[Array, " point"]:
  """Makes the best move. Where none helps, it keeps the best tour so far, and shakes that."""
  size = len(points)

  def step(loop: PyTree, shake: Array) -> PyTree:
    tour, best, shortest = loop
    change, length, move = _best_move(points[tour])
    stuck = change > -1e-6
    best = jnp.where(stuck & (length < shortest), tour, best)
    shortest = jnp.where(stuck, jnp.minimum(length, shortest), shortest)
    tour = jnp.where(stuck, best, tour)[_order(size, *jnp.where(stuck, shake, move))]
    return (tour, best, shortest), None

  # A shake swaps two neighbouring stretches.
  steps, reach = _MOVES_PER_CITY * size, min(size // 2, 25)
  start, first, second = jax.random.randint(
    key, (3, steps), 1, jnp.array([[size], [reach], [reach]])
  )
  shakes = jnp.stack([start, first, first + second, jnp.zeros_like(start)], axis=1)
  tour = jnp.argsort(jnp.arctan2(*(points - points.mean(axis=0)[None]).T))
  return jax.lax.scan(step, (tour, tour, jnp.float32(jnp.inf)), shakes)[0][1]


_search_all = jax.jit(jax.vmap(lambda points: _search(points, jax.random.key(0))))


def _best_move(points: Float[Array, "point 2"]) -> tuple[Array, Array, Int[Array, " 4"]]:
  """Returns the best change of length, the length, and the arguments of `_order` for that move."""
  size = len(points)
  places = jnp.arange(size)
  ahead = (places[None] - places[:, None]) % size
  x, y = jnp.concatenate([points, points[:4]]).T
  table = jnp.sqrt(jnp.square(x[:, None] - x[None]) + jnp.square(y[:, None] - y[None]))

  def apart(gap: int, offset: int = 0) -> Array:
    there, here = slice(offset + gap, offset + gap + size), slice(offset, offset + size)
    return jnp.sqrt(jnp.square(x[there] - x[here]) + jnp.square(y[there] - y[here]))

  def between(row: int, column: int) -> Array:
    return table[row : row + size, column : column + size]

  changes = []
  for count, turned in _MOVES:
    if count is None:
      added = between(0, 0) + between(1, 1) - apart(1)[:, None]
    else:
      near, far = (count, 1) if turned else (1, count)
      closed = apart(count + 1) - apart(1) - apart(1, count)
      added = between(near, 0) + between(far, 1) + closed[:, None]
    changes.append(jnp.where(ahead > (count or 1), added - apart(1)[None], 0))
  # Two plain minima are far quicker than one argmin over the whole table.
  least = jax.tree.reduce(jnp.minimum, changes)
  row = least.min(axis=1).argmin()
  column = least[row].argmin()
  kind = jnp.stack([change[row, column] for change in changes]).argmin()
  stop = (column - row) % size
  moved = jnp.stack([stop if count is None else count for count, _ in _MOVES])[kind]
  move = jnp.stack([row, moved, stop, jnp.array([turned for _, turned in _MOVES], int)[kind]])
  return least[row, column], apart(1).sum(), move


def _order(size: int, start: Array, count: Array, stop: Array, turned: Array) -> Array:
  """Counting from `start`, moves the next `count` cities to just after the one at `stop`."""
  places = jnp.arange(size)
  within = places - (stop - count)
  moved = jnp.where(within > 0, jnp.where(turned, count + 1 - within, within), places + count)
  return (start + jnp.where((places == 0) | (places > stop), places, moved)) % size
