"""What a problem about points must define, and what hulls and tours have in common."""

import abc
from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, NamedTuple

import jax.numpy as jnp
import numpy as np
import pydantic
from jaxtyping import Array, Bool, Float, Int

from jaxsym.encoding.sequences import END
from jaxsym.files import plots
from jaxsym.files.errors import UserError
from jaxsym.studies.pointers.instances import (
  MAX_POINTS,
  Batch,
  Indices,
  Instance,
  Points,
  cross,
  normalised,
  signed_area,
)
from jaxsym.studies.pointers.walks import Walk
from jaxsym.training.config import Config, Fraction
from jaxsym.training.records import Row

Size = Annotated[int, pydantic.Field(ge=3, le=MAX_POINTS)]

# How far, in the unit square, a point may lie on the wrong side of a line or circle.
TOLERANCE = 1e-9


class Written(NamedTuple):
  """What one hypothesis of a sequence model has pointed at so far."""

  used: Bool[Array, " token"]
  first: Int[Array, ""]
  last: Int[Array, ""]
  length: Int[Array, ""]


class Task(Config):
  """Training instances are uniform in the unit square, of `smallest` to `largest` points.

  Attributes:
    arcs: The share that lie near an arc instead. Those are full of near ties, which uniform sets
      of this size seldom have and large ones often do.
  """

  walk: ClassVar[type[Walk]]

  smallest: Size = 5
  largest: Size = 50
  arcs: Fraction = 0.0

  def check(self) -> None:
    if self.smallest > self.largest:
      raise UserError(f"task.smallest, {self.smallest}, is over task.largest, {self.largest}.")

  @abc.abstractmethod
  def label(self, sets: Float[np.ndarray, "instance point 2"]) -> list[Indices]:
    """Returns the answers to train on, in any order of writing."""

  def unit(self, points: Points) -> Points:
    """Returns points in the unit square that have the same answer."""
    return normalised(points)

  def labels_of(self, instances: Sequence[Instance], sets: Sequence[Points]) -> list[Indices]:
    """Labels instances of one size, whose normalised points are `sets`."""
    return self.label(np.array(sets))

  @abc.abstractmethod
  def room(self, size: int) -> int:
    """Returns the most tokens that a sequence model writes, `END` included."""

  @abc.abstractmethod
  def targets(self, batch: Batch, random: np.random.Generator) -> Int[np.ndarray, "batch token"]:
    """Writes the labels as the paper's target sequences."""

  @abc.abstractmethod
  def allowed(self, written: Written, size: Int[Array, ""]) -> Bool[Array, " token"]:
    """Returns which tokens keep a sequence well-formed. Padding is masked elsewhere."""

  @abc.abstractmethod
  def read_answer(self, indices: Indices, points: Points) -> Indices | None:
    """Returns a network's answer in its one standard form, or None if it is malformed."""

  def obstacle(self, points: Points) -> str | None:
    """Says why distinct points have no answer, if so."""
    if len(points) < 3:
      return "there are fewer than three distinct points"
    offsets = (unit := normalised(points)) - unit[0]
    longest = offsets[np.abs(offsets).sum(axis=1).argmax()]
    return (
      "the points lie on one line" if np.abs(cross(longest, offsets)).max() < TOLERANCE else None
    )

  def with_copies(self, answer: Indices, originals: Indices) -> Indices:
    """Completes an answer that knows only the first of equal points, which `originals` name."""
    return answer

  @abc.abstractmethod
  def fault(self, points: Points, answer: Indices) -> str | None:
    """Says what is wrong with a well-formed answer for points in the unit square."""

  @abc.abstractmethod
  def score(self, instances: Sequence[Instance], answers: Sequence[Indices | None]) -> Row:
    """Returns `accuracy` and the task's other figures. None is a malformed answer."""

  def merit(self, row: Row) -> float:
    """Returns what chooses the best checkpoint."""
    return row["accuracy"]

  def details(self, instance: Instance, answer: Indices) -> Row:
    return {}

  def shown(self, answer: Indices) -> list[Any]:
    return (answer + 1).tolist()

  @abc.abstractmethod
  def draw(self, axes: Any, points: Points, answer: Indices, colour: str = plots.BLUE) -> None: ...


class Cycle(Task):
  """The answer starts at its lowest index and runs counter-clockwise. A target closes it too."""

  def room(self, size: int) -> int:
    return size + 2

  def targets(self, batch: Batch, random: np.random.Generator) -> Int[np.ndarray, "batch token"]:
    tokens = np.asarray(batch.tokens)
    counts, places = (tokens != END).sum(axis=1, keepdims=True), np.arange(tokens.shape[1])
    closed = np.where(tokens != END, tokens, tokens[:, :1])
    area = signed_area(np.take_along_axis(np.asarray(batch.points), closed[..., None] - 1, axis=1))
    order = closed.argmin(axis=1)[:, None] + np.where(area < 0, -1, 1)[:, None] * places
    return np.where(places <= counts, np.take_along_axis(tokens, order % counts, axis=1), END)

  def allowed(self, written: Written, size: Int[Array, ""]) -> Bool[Array, " token"]:
    tokens = jnp.arange(len(written.used))
    closed = (written.length > 1) & (written.last == written.first)
    closing = (tokens == written.first) & (written.length >= self.fewest(size))
    return jnp.where(closed, tokens == END, (~written.used & (tokens != END)) | closing)

  @abc.abstractmethod
  def fewest(self, size: Any) -> Any:
    """Returns the fewest points on a cycle."""

  def read_answer(self, indices: Indices, points: Points) -> Indices | None:
    cycle = indices[:-1] if len(indices) > 1 and indices[0] == indices[-1] else indices
    if not self.fewest(len(points)) <= len(cycle) == len(set(cycle.tolist())):
      return None
    cycle = cycle[::-1] if signed_area(points[cycle] - points[0]) < 0 else cycle
    return np.roll(cycle, -cycle.argmin())

  def draw(self, axes: Any, points: Points, answer: Indices, colour: str = plots.BLUE) -> None:
    axes.plot(*points[np.append(answer, answer[0])].T, color=colour, linewidth=1)
