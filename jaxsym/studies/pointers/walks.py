"""How each answer is built a point at a time, from one directed edge to the next.

A walk only keeps the books: which edge is current, and which points would leave the answer
well-formed. It makes no geometric test, and the network makes every choice. Each class describes
one hypothesis, to be mapped over a batch. Labels alone, in `lesson`, use geometry.
"""

import abc
import dataclasses
from typing import ClassVar, NamedTuple, Self

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from jaxsym.encoding.sequences import END

Points = Float[Array, "point 2"]
Number = Int[Array, ""]

# The choice of no point.
NOTHING = -1

# Two places below the unit square, from which walks set out. They line up with no tidy grid.
_OUTSIDE = ((-0.3719, -0.2137), (1.4142, -0.2718))
_FAR = 100.0


class Sight(NamedTuple):
  """What the network chooses from: the edge from `tail` to `head`, and the open points."""

  tail: Float[Array, "*batch 2"]
  head: Float[Array, "*batch 2"]
  open: Bool[Array, "*batch point"]


class Walk(abc.ABC):
  """Subclasses are dataclasses of arrays.

  Attributes:
    may_pass: Whether `NOTHING` is ever a right choice.
    restarts: Whether walks from other starts may give better answers.
  """

  may_pass: ClassVar[bool] = False
  restarts: ClassVar[bool] = False

  @staticmethod
  @abc.abstractmethod
  def most_steps(size: int) -> int: ...

  @classmethod
  @abc.abstractmethod
  def start(cls, real: Bool[Array, " point"], first: Number) -> Self: ...

  @abc.abstractmethod
  def sight(self, points: Points) -> Sight: ...

  @abc.abstractmethod
  def advance(self, choice: Number) -> Self: ...

  @abc.abstractmethod
  def done(self) -> Bool[Array, ""]: ...

  @abc.abstractmethod
  def answer(self) -> Int[Array, " index"]:
    """Returns indices, padded with `NOTHING`."""

  @staticmethod
  @abc.abstractmethod
  def lesson(
    points: Points, size: Number, tokens: Int[Array, " token"], key: PRNGKeyArray
  ) -> tuple[Sight, Number]:
    """Returns one step of a labelled instance, at random, and its right choice."""


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class _Path(Walk):
  path: Int[Array, " point"]
  count: Number
  unvisited: Bool[Array, " point"]

  @staticmethod
  def most_steps(size: int) -> int:
    return size + 1

  def advance(self, choice: Number) -> Self:
    path, unvisited = self.path.at[self.count].set(choice), self.unvisited.at[choice].set(False)
    return type(self)(path, self.count + 1, unvisited)

  def answer(self) -> Int[Array, " index"]:
    return self.path

  @classmethod
  def start(cls, real: Bool[Array, " point"], first: Number) -> Self:
    return cls(jnp.full(len(real) + 1, NOTHING), jnp.int32(0), real)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class HullWalk(_Path):
  """Comes in from outside, and goes on until it chooses its first point again."""

  def sight(self, points: Points) -> Sight:
    trail = jnp.concatenate([jnp.array(_OUTSIDE), points[self.path[: len(points)]]])
    # Along the outside edge, and then from its end.
    before, head = trail[self.count], trail[self.count + 1]
    closing = (jnp.arange(len(points)) == self.path[0]) & (self.count >= 3)
    return _heading(before, head, self.unvisited | closing)

  def done(self) -> Bool[Array, ""]:
    return (self.count > 1) & (self.path[self.count - 1] == self.path[0])

  @staticmethod
  def lesson(
    points: Points, size: Number, tokens: Int[Array, " token"], key: PRNGKeyArray
  ) -> tuple[Sight, Number]:
    count, places = (tokens != END).sum(), jnp.arange(len(points))
    at, share = jax.random.uniform(key, (2,))
    before, head, wanted = tokens[((at * count).astype(int) + jnp.arange(3)) % count] - 1
    # A walk that comes in from outside meets its first corner at some heading between the sides'.
    ahead = 2 * points[head] - points[wanted]
    origin = points[before] + jnp.maximum(0, 4 * share - 3) * (ahead - points[before])
    return _heading(origin, points[head], (places < size) & (places != head)), wanted


def _heading(before: Array, head: Array, open_points: Array) -> Sight:
  """Keeps just the direction of the last side, by putting the tail far back along it."""
  return Sight(head + _FAR * (before - head) / jnp.linalg.norm(before - head), head, open_points)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class TourWalk(_Path):
  """Its edge runs from the city to come home to, to the current one."""

  restarts: ClassVar[bool] = True

  @classmethod
  def start(cls, real: Bool[Array, " point"], first: Number) -> Self:
    return super().start(real, first).advance(first)

  def sight(self, points: Points) -> Sight:
    return Sight(points[self.path[0]], points[self.path[self.count - 1]], self.unvisited)

  def done(self) -> Bool[Array, ""]:
    return ~self.unvisited.any()

  @staticmethod
  def lesson(
    points: Points, size: Number, tokens: Int[Array, " token"], key: PRNGKeyArray
  ) -> tuple[Sight, Number]:
    """Any stretch of a shortest tour is the shortest way through its cities."""
    at, share, coin = jax.random.uniform(key, (3,))
    places = jnp.arange(len(points) + 1)
    tour = tokens[((at * size).astype(int) + jnp.where(coin < 0.5, places, -places)) % size] - 1
    left = 2 + (share * (size - 2)).astype(int)
    ahead = jnp.where((places > 0) & (places <= left), tour, len(points))
    unvisited = jnp.zeros(len(points), bool).at[ahead].set(True, mode="drop")
    return Sight(points[tour[left + 1]], points[tour[0]], unvisited), tour[1]


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class TriangleWalk(Walk):
  """Asks of each open edge which point completes the triangle on its left, if any does.

  The first edge comes from asking the same of the outside edge, and then of that triangle's sides.

  Attributes:
    sides: Directed edges: the first edge both ways, and then three for each triangle.
    open: Which of them have yet to be asked about from the other side.
    opening: The steps made towards the first edge; 3 once it is known.
  """

  may_pass: ClassVar[bool] = True

  sides: Int[Array, "side 2"]
  open: Bool[Array, " side"]
  count: Number
  opening: Number
  real: Bool[Array, " point"]

  @staticmethod
  def most_steps(size: int) -> int:
    return 2 * size + 3

  @classmethod
  def start(cls, real: Bool[Array, " point"], first: Number) -> Self:
    room = 2 + 3 * cls.most_steps(len(real))
    return cls(jnp.full((room, 2), NOTHING), jnp.arange(room) < 2, jnp.int32(2), jnp.int32(0), real)

  def sight(self, points: Points) -> Sight:
    head, tail = self.sides[self.open.argmax()]
    starts, ends = self.sides[2:].T
    # No directed edge may belong to two triangles.
    taken = jnp.where(starts == head, ends, jnp.where(ends == tail, starts, NOTHING))
    taken = jnp.concatenate([jnp.stack([tail, head]), taken])
    blocked = jnp.zeros(len(points) + 1, bool).at[taken].set(True)[:-1]
    left, right = jnp.array(_OUTSIDE)
    tails = jnp.stack([left, left, points[head], points[tail]])
    heads = jnp.stack([right, points[head], right, points[head]])
    return Sight(tails[self.opening], heads[self.opening], self.real & ~blocked)

  def advance(self, choice: Number) -> Self:
    current, chose = self.open.argmax(), choice != NOTHING
    head, tail = self.sides[current]
    new = jnp.array([[tail, head], [head, choice], [choice, tail]])
    twins = (self.sides[None] == new[:, None, ::-1]).all(axis=-1) & chose
    places = jnp.where(chose, self.count + jnp.arange(3), len(self.sides))
    still_open = (self.open & ~twins.any(axis=0)).at[current].set(False)
    grown = dataclasses.replace(
      self,
      sides=self.sides.at[places].set(new, mode="drop"),
      open=still_open.at[places].set(~twins.any(axis=1), mode="drop"),
      count=self.count + 3 * chose,
    )
    first = jnp.where(self.opening == 0, jnp.array([choice, NOTHING]), jnp.array([head, choice]))
    opened = dataclasses.replace(
      self,
      sides=self.sides.at[:2].set(jnp.stack([first, first[::-1]])),
      opening=jnp.where(chose & (self.opening > 0), 3, self.opening + 1),
    )
    return jax.tree.map(lambda *both: jnp.where(self.opening < 3, *both), opened, grown)

  def done(self) -> Bool[Array, ""]:
    return ~self.open.any() | ((self.opening == 3) & (self.sides[0] == NOTHING).any())

  def answer(self) -> Int[Array, " index"]:
    return self.sides[2:, 0]

  @staticmethod
  def lesson(
    points: Points, size: Number, tokens: Int[Array, " token"], key: PRNGKeyArray
  ) -> tuple[Sight, Number]:
    triangles, places = tokens[:-1].reshape(-1, 3) - 1, jnp.arange(len(points))
    at, turn, coin = jax.random.uniform(key, (3,))
    triangle = triangles[(at * (triangles[:, 0] >= 0).sum()).astype(int)]
    tail, head = triangle[((3 * turn).astype(int) + jnp.array([0, 1 + (coin < 0.5)])) % 3]
    beside = (triangles == tail).any(axis=1) & (triangles == head).any(axis=1)
    apexes = triangles.sum(axis=1) - tail - head
    (x, y), (u, v) = points[head] - points[tail], (points[apexes] - points[tail][None]).T
    wanted = jnp.where(beside & (x * v > y * u), apexes, NOTHING).max()
    open_points = (places < size) & (places != tail) & (places != head)
    return Sight(points[tail], points[head], open_points), wanted
