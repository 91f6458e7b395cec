"""The interface of a Deep Thinking task."""

import abc
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from jaxtyping import Bool, Float, PRNGKeyArray

from jaxsym.files import plots
from jaxsym.files.errors import UserError
from jaxsym.files.text import Line, read_lines
from jaxsym.studies.thinking.grids import Examples, Grids
from jaxsym.training.config import Config, Count
from jaxsym.training.experiment import Solution


class Task(Config):
  """Problems whose answer is one bit per position. Only `sample` is needed to train and evaluate.

  Attributes:
    rank: Number of grid axes.
    channels: Input values per position.
    picks: If set, an answer is this many positions: those with the highest logits for class 1.
    splits: Other kinds of test problem, which `generate` makes.
    size: The size of training problems.
  """

  rank: ClassVar[int] = 1
  channels: ClassVar[int] = 1
  picks: ClassVar[int | None] = None
  splits: ClassVar[tuple[str, ...]] = ()

  size: Count = 32

  def check(self) -> None:
    self.check_size(self.size)

  def check_size(self, size: int) -> None:
    """Raises a `UserError` if there are no problems of this size."""

  @abc.abstractmethod
  def sample(self, key: PRNGKeyArray, size: int) -> Examples:
    """Returns one test example, without a batch axis. It must be jittable."""

  def sample_for_training(self, key: PRNGKeyArray, size: int) -> Examples:
    """Returns one training or validation example, if those should differ from test ones."""
    return self.sample(key, size)

  def generate(self, split: str, rng: np.random.Generator, size: int) -> Any:
    """Returns a problem of one of the `splits`, as `read` would."""
    raise NotImplementedError

  def flipped(self, grids: Grids, chosen: Bool[np.ndarray, "batch *grid"]) -> Grids:
    """Returns the problems with the input changed at the chosen positions, for the `flip` probe."""
    return Grids(np.where(chosen[..., None], -grids.inputs, grids.inputs), grids.active, grids.real)

  def iteration_limit(self, shape: Sequence[int]) -> int:
    """Returns how many iterations a problem on a grid of `shape` may take, by default."""
    return 100 + 2 * int(np.prod(shape))

  def read(self, lines: Iterable[Line]) -> list[Any]:
    """Parses a user's file into problems, which the methods below take."""
    raise self._no_files()

  def read_file(self, path: Path) -> list[Any]:
    return self.read(read_lines(path))

  def files_by_size(self, folder: Path, training: bool) -> dict[int, Path]:
    """Finds the files in a folder laid out as the easy-to-hard data is."""
    return {}

  def encode(self, problem: Any) -> Grids:
    raise self._no_files()

  def label(self, problem: Any) -> Bool[np.ndarray, "*grid"] | None:
    """Returns the target, by a classical method, or None if the problem has no answer.

    It serves scoring and training only, never `solve`.
    """
    raise self._no_files()

  def accepts(
    self, problem: Any, marks: Bool[np.ndarray, "*grid"], target: Bool[np.ndarray, "*grid"]
  ) -> bool:
    """Tells whether marks that are not the target are a right answer all the same."""
    return False

  def decode(self, problem: Any, marks: Bool[np.ndarray, "*grid"]) -> Solution:
    """Turns the network's bits into the user's answer."""
    raise self._no_files()

  def why_unanswerable(self, problem: Any) -> str | None:
    """Returns a reason if the problem has no answer at all, so that no time is spent on it."""
    return None

  def draw(self, problems: Sequence[Any], solutions: Sequence[Solution], path: Path) -> None:
    raise UserError(f"The task {type(self).__name__} draws no answers.")

  def frame(
    self, problem: Any, probability: Float[np.ndarray, "*grid"]
  ) -> Float[np.ndarray, "row column 3"]:
    """Returns one picture of an animation, as colours from 0 to 1."""
    active = np.asarray(self.encode(problem).active)[..., None]
    picture = np.where(active, plots.tint(probability), 0.15)
    return picture.reshape(-1, *picture.shape[-2:])

  def _no_files(self) -> UserError:
    return UserError(
      f"The task {type(self).__name__} has no file format. For one, give it the methods `read`,"
      " `encode`, `label` and `decode`, as the guide shows."
    )
