"""The travelling salesman's problem, in the plane."""

import collections
from collections.abc import Sequence
from typing import Any, ClassVar, Literal

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from jaxsym.files.errors import UserError
from jaxsym.studies.pointers.instances import Indices, Instance, Points, normalised
from jaxsym.studies.pointers.task import Cycle, Written
from jaxsym.studies.pointers.tour_search import searched_tours
from jaxsym.studies.pointers.tour_solvers import BASELINES, MAX_EXACT, optimal_tours
from jaxsym.studies.pointers.walks import TourWalk, Walk
from jaxsym.training.records import Row

# The search for a reference takes time as the cube of the size.
_LARGEST_SEARCHED = 1000


class Tours(Cycle):
  """`teacher` makes the labels. The `best` are exact up to 20 cities, and from a search above."""

  walk: ClassVar[type[Walk]] = TourWalk

  teacher: Literal["best", "greedy_edges", "nearest_2opt", "christofides_2opt"] = "best"

  def label(self, sets: Float[np.ndarray, "instance point 2"]) -> list[Indices]:
    if self.teacher == "best":
      return _best_tours(sets)
    return [BASELINES[self.teacher](points) for points in sets]

  def labels_of(self, instances: Sequence[Instance], sets: Sequence[Points]) -> list[Indices]:
    """Takes the file's own tours, and labels the rest."""
    given = [self._given(instance) for instance in instances]
    missing = [points for points, tour in zip(sets, given, strict=True) if tour is None]
    made = iter(self.label(np.array(missing)) if missing else ())
    return [next(made) if tour is None else tour for tour in given]

  def fewest(self, size: Any) -> Any:
    return size

  def allowed(self, written: Written, size: Int[Array, ""]) -> Bool[Array, " token"]:
    first_city = jnp.arange(len(written.used)) == 1
    return jnp.where(written.length == 0, first_city, super().allowed(written, size))

  def obstacle(self, points: Points) -> str | None:
    return None

  def with_copies(self, answer: Indices, originals: Indices) -> Indices:
    places = np.zeros_like(originals)
    places[answer] = np.arange(len(answer))
    return np.argsort(places[originals], kind="stable")

  def fault(self, points: Points, answer: Indices) -> str | None:
    once = np.array_equal(np.sort(answer), np.arange(len(points)))
    return None if once else "it does not visit each city once"

  def score(self, instances: Sequence[Instance], answers: Sequence[Indices | None]) -> Row:
    """Lengths and gaps are means over the valid tours. One is accurate if it has no gap."""
    references, source = self._references(instances)
    pairs = [
      (instance.length(answer), reference)
      for instance, answer, reference in zip(instances, answers, references, strict=True)
      if answer is not None
    ]
    gaps = np.array([length / reference - 1 if reference else 0 for length, reference in pairs])
    return {
      "accuracy": float((gaps < 1e-6).sum() / len(answers)),
      "length": float(np.mean([length for length, _ in pairs])) if pairs else None,
      "gap": float(gaps.mean()) if pairs else None,
      "reference": source,
    }

  def merit(self, row: Row) -> float:
    return -row["invalid"] - (1 if row["gap"] is None else row["gap"])

  def details(self, instance: Instance, answer: Indices) -> Row:
    length = instance.length(answer)
    return {"length": length if instance.metric == "exact" else int(length)}

  def _given(self, instance: Instance) -> Indices | None:
    if instance.label is None:
      return None
    if (tour := self.read_answer(instance.label, instance.points)) is None:
      shown = " ".join(map(str, instance.label[:12] + 1))
      raise UserError(f"The file's tour that begins {shown} does not visit each city once.")
    return tour

  def _references(self, instances: Sequence[Instance]) -> tuple[list[float], str]:
    """Returns the length to compare each answer with, and where the least sure came from."""
    lengths, unknown = {}, collections.defaultdict(list)
    for at, instance in enumerate(instances):
      if instance.optimum is not None:
        lengths[at] = instance.optimum
      elif (tour := self._given(instance)) is not None:
        lengths[at] = instance.length(tour)
      else:
        unknown[len(instance.points)].append(at)
    for members in unknown.values():
      tours = _best_tours(np.array([normalised(instances[at].points) for at in members]))
      lengths |= {at: instances[at].length(tour) for at, tour in zip(members, tours, strict=True)}
    source = "given" if not unknown else "exact" if max(unknown) <= MAX_EXACT else "search"
    return [lengths[at] for at in range(len(instances))], source


def _best_tours(sets: Float[np.ndarray, "instance point 2"]) -> list[Indices]:
  size = sets.shape[1]
  if size > _LARGEST_SEARCHED:
    raise UserError(
      f"Over {_LARGEST_SEARCHED:,} cities, the file must give a tour to compare with."
    )
  if size <= 3:
    return [np.arange(size)] * len(sets)
  return optimal_tours(sets) if size <= MAX_EXACT else searched_tours(sets)
