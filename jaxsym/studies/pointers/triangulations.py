"""Delaunay triangulations."""

from collections.abc import Sequence
from typing import Any, ClassVar

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from jaxsym.encoding.sequences import END
from jaxsym.files import plots
from jaxsym.studies.pointers.hulls import encloses
from jaxsym.studies.pointers.instances import (
  Batch,
  Indices,
  Instance,
  Points,
  cross,
  first_copies,
  flat,
  normalised,
  signed_area,
)
from jaxsym.studies.pointers.task import TOLERANCE, Task, Written
from jaxsym.studies.pointers.walks import TriangleWalk, Walk
from jaxsym.training.records import Row


class Delaunay(Task):
  """Each triangle is three ascending indices.

  Attributes:
    ordered: Whether targets list the triangles by their incentres, as in the paper, or at random.
  """

  walk: ClassVar[type[Walk]] = TriangleWalk

  ordered: bool = True

  def label(self, sets: Float[np.ndarray, "instance point 2"]) -> list[Indices]:
    from scipy import spatial  # Here, so that `solve` does not wait for it.

    return [spatial.Delaunay(points).simplices.ravel() for points in sets]

  def room(self, size: int) -> int:
    return 3 * (2 * size - 5) + 1

  def targets(self, batch: Batch, random: np.random.Generator) -> Int[np.ndarray, "batch token"]:
    tokens = np.asarray(batch.tokens)
    triangles = np.sort(tokens[:, :-1].reshape(len(tokens), -1, 3))
    corners = np.asarray(batch.points)[np.arange(len(tokens))[:, None, None], triangles - 1]
    opposite = np.linalg.norm(np.roll(corners, 1, axis=2) - np.roll(corners, 2, axis=2), axis=-1)
    incentres = (opposite[..., None] * corners).sum(axis=2) / opposite.sum(axis=2)[..., None].clip(
      1e-30
    )
    keys = incentres if self.ordered else random.random(incentres.shape)
    order = np.lexsort((keys[..., 1], keys[..., 0], triangles[..., 0] == END))
    ordered = np.take_along_axis(triangles, order[..., None], axis=1).reshape(len(tokens), -1)
    return np.pad(ordered, ((0, 0), (0, 1)), constant_values=END)

  def allowed(self, written: Written, size: Int[Array, ""]) -> Bool[Array, " token"]:
    tokens, corner = jnp.arange(len(written.used)), written.length % 3
    rising = (tokens > jnp.where(corner > 0, written.last, END)) & (tokens <= size - 2 + corner)
    ending = (tokens == END) & (corner == 0) & (written.length > 0)
    return ending | (rising & (written.length < 3 * (2 * size - 5)))

  def read_answer(self, indices: Indices, points: Points) -> Indices | None:
    if len(indices) % 3 or not len(indices):
      return None
    triangles = np.unique(np.sort(indices.reshape(-1, 3)), axis=0)
    if not np.diff(triangles).all():
      return None
    # Three points of a straight side are no triangle.
    solid = triangles[~flat(*np.moveaxis(points[triangles], 1, 0))]
    return solid.ravel() if len(solid) else None

  def fault(self, points: Points, answer: Indices) -> str | None:
    triangles = answer.reshape(-1, 3)
    clockwise = signed_area(points[triangles] - points[triangles[:, :1]]) < 0
    turning = np.where(clockwise[:, None], triangles[:, ::-1], triangles).tolist()
    apexes = {(t[k], t[k - 2]): t[k - 1] for t in turning for k in range(3)}
    following = {start: end for start, end in apexes if (end, start) not in apexes}
    rim, distinct = [*following][:1], len(np.unique(points @ [1, 1j]))
    while 0 < len(rim) < len(following):
      rim.append(following.get(rim[-1], rim[-1]))
    if (
      len(apexes) < len(answer)
      or not len({*answer.tolist()}) == distinct == (len(triangles) + len({*rim})) / 2 + 1
      or not encloses(points, np.array(rim))
    ):
      return "its triangles overlap, or leave a gap"
    # In a triangulation, circles are empty if each is empty of its neighbours' corners.
    quads = [(a, b, c, apexes[b, a]) for (a, b), c in apexes.items() if (b, a) in apexes]
    offsets = np.diff(
      points[np.array(quads, int).reshape(-1, 4)[:, [[3, 0], [3, 1], [3, 2]]]], axis=2
    )
    a, b, c = np.moveaxis(offsets[:, :, 0], 1, 0)
    terms = [(p**2).sum(axis=1) * cross(q, r) for p, q, r in ((a, b, c), (b, c, a), (c, a, b))]
    inside = np.sum(terms, axis=0) > TOLERANCE * np.abs(terms).sum(axis=0)
    return "a triangle's circumcircle holds another point" if inside.any() else None

  def score(self, instances: Sequence[Instance], answers: Sequence[Indices | None]) -> Row:
    """Coverage is the mean share of an instance's true triangles that were found."""
    right, coverage = 0, 0.0
    for instance, answer in zip(instances, answers, strict=True):
      if answer is not None:
        points = normalised(instance.points)
        found, true = _as_set(answer), _as_set(first_copies(points)[self.label(points[None])[0]])
        # Four points on one circle allow other triangles than scipy's.
        true = found if found != true and self.fault(points, answer) is None else true
        right, coverage = right + (found == true), coverage + len(found & true) / len(true)
    return {"accuracy": right / len(answers), "coverage": coverage / len(answers)}

  def merit(self, row: Row) -> float:
    return row["accuracy"] + row["coverage"]

  def shown(self, answer: Indices) -> list[Any]:
    return (answer + 1).reshape(-1, 3).tolist()

  def draw(self, axes: Any, points: Points, answer: Indices, colour: str = plots.BLUE) -> None:
    axes.triplot(*points.T, answer.reshape(-1, 3), color=colour, linewidth=0.7)


def _as_set(triangles: Indices) -> set[frozenset[int]]:
  return set(map(frozenset, triangles.reshape(-1, 3).tolist()))
