"""What a study supplies so that the shared trainer and commands can run it."""

import abc
import dataclasses
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple, Self

import jax
from flax import nnx
from jaxtyping import Array, Float, PRNGKeyArray, PyTree

from jaxsym.files.errors import UserError, check_names
from jaxsym.files.output import write_text
from jaxsym.files.tabulating import percent
from jaxsym.files.text import Line, read_lines
from jaxsym.training.config import Config, Count, Natural
from jaxsym.training.devices import Precision
from jaxsym.training.optimiser import Optimiser
from jaxsym.training.products import Products

_STREAMS = ("weights", "carry", "steps", "validation", "test", "probes")


def stream_key(seed: int, stream: str) -> PRNGKeyArray:
  """Returns the root key of one use of randomness; no two uses share one, whatever their seeds."""
  return jax.random.fold_in(jax.random.key(seed), _STREAMS.index(stream))


class Training(Config):
  """The trainer's settings.

  Attributes:
    microbatch_size: The most examples in one forward and backward pass on one device. Gradients
      are summed, so this changes memory, speed and rounding only. None lets the experiment choose.
    steps_per_dispatch: Steps per call to the device, and per line of metrics.
    validate_every: Steps between validations, each of which is followed by a checkpoint.
    ties: Which of equally good checkpoints is the best.
    keep: `best` keeps the best and the two latest checkpoints.
  """

  steps: Count = 1000
  batch_size: Count = 16
  microbatch_size: Count | None = None
  optimiser: Optimiser = Optimiser()
  precision: Precision = "float32"
  steps_per_dispatch: Count = 50
  validate_every: Count = 500
  ties: Literal["latest", "earliest"] = "latest"
  keep: Literal["best", "all"] = "best"


class Sample(Config):
  """How many problems to score."""

  count: Count


class Cap(Config):
  """The most problems to score, or None for all, unless `--count` says."""

  count: Count | None = None


class Loss(NamedTuple):
  """The loss of part of a batch. The trainer minimises summed `total` over summed `weight`.

  Attributes:
    total: The sum over whatever is scored, such as tokens or pixels.
    weight: How many of those there are. No gradient passes through it.
    outputs: Arrays with one leading entry per example, for `Experiment.next_carry`.
  """

  total: Float[Array, ""]
  weight: Float[Array, ""]
  outputs: PyTree = None


class EvaluationRequest(Config):
  """What to evaluate on. A field left as None takes the experiment's own choice."""

  sizes: tuple[Count, ...] | None = None
  iterations: tuple[Count, ...] | None = None
  count: Count | None = None
  splits: tuple[str, ...] | None = None
  probes: tuple[str, ...] | None = None
  data: str | None = None
  seed: Natural = 0
  beam: Count | None = None


@dataclasses.dataclass(frozen=True)
class Evaluation:
  """Results of one checkpoint. A study's subclass adds its own table and figures.

  Attributes:
    rows: One JSON object per size or split, each with `accuracy` as a fraction.
    fractions: Any other fields that tables show as percentages.
    files: Texts to save beside the rows, by file name.
  """

  rows: list[dict[str, Any]]
  fractions: tuple[str, ...] = dataclasses.field(default=(), kw_only=True)
  files: dict[str, str] = dataclasses.field(default_factory=dict, kw_only=True)

  def table(self) -> list[dict[str, Any]]:
    """Returns the rows as people should see them."""

    def shown(name: str, value: Any) -> tuple[str, Any]:
      if name in ("accuracy", *self.fractions):
        return f"{name} %", None if value is None else f"{percent(value):.2f}"
      return name, f"{value:.5g}" if isinstance(value, float) else value

    return [dict(shown(*item) for item in row.items()) for row in self.rows]

  def save_details(self, folder: Path) -> None:
    """Writes `files`, and any figures with the numbers behind them."""
    for name, text in self.files.items():
      write_text(folder / name, text)


@dataclasses.dataclass(frozen=True)
class Solution:
  """The outcome of one problem.

  Attributes:
    answer: A JSON value, or None if there is no answer.
    reason: Why there is none.
    details: Further JSON values that the study reports.
  """

  answer: Any
  reason: str | None = None
  details: dict[str, Any] = dataclasses.field(default_factory=dict)

  def to_json(self) -> dict[str, Any]:
    reason = {} if self.reason is None else {"reason": self.reason}
    return {"answer": self.answer, **reason, **self.details}


class Experiment(Config):
  """A task, a model, a loss and training settings.

  One training step is `draw`, `compute_loss` and `next_carry`, all jitted. Before each dispatch of
  many steps, `feed` runs on the host. The carry is whatever arrays the batch source keeps between
  steps; it is checkpointed with the weights. For exact resuming, these methods must depend on their
  arguments and the settings alone.

  Attributes:
    study: The built-in study that defines this class, if any.
    tests_on_its_data: Whether test problems are held out of `data`, which then must not change.
    product_names: Those of what `make_products` returns, which a stored model must then have.
    max_iterations: The most that `--iterations` may ask for. 0 refuses the option.
    data: A file or folder to train on, in the place of generated problems.
  """

  study: ClassVar[str | None] = None
  tests_on_its_data: ClassVar[bool] = False
  product_names: ClassVar[tuple[str, ...]] = ()
  max_iterations: ClassVar[int | None] = None

  training: Training = Training()
  seed: Natural = 0
  data: str | None = None

  @abc.abstractmethod
  def build_model(self, rngs: nnx.Rngs, **products: Any) -> nnx.Module:
    """Returns an untrained model, all of whose variables are `nnx.Param`."""

  def load_data(self) -> Any:
    """Reads and checks what `feed` draws from, once, before anything is written."""
    return None

  def make_products(self, data: Any) -> Products:
    """Runs the stages that need no gradient, once per run. Their results go to `build_model`.

    They are stored with the run, and a run that starts from another model takes that model's.
    """
    return {}

  def encode_data(self, data: Any, model: Any) -> Any:
    """Returns the data as `feed` wants it, by the products that the untrained `model` holds."""
    return data

  def initial_carry(self, model: Any, fed: PyTree, key: PRNGKeyArray) -> PyTree:
    """Returns the carry before the first step; `fed` is what that step will be fed."""
    return None

  def feed(self, data: Any, model: Any, carry: PyTree, steps: range) -> PyTree:
    """Returns host arrays with one leading entry per step, or None if `draw` needs none."""
    return None

  def draw(self, model: Any, carry: PyTree, fed: PyTree, key: PRNGKeyArray) -> PyTree:
    """Returns one step's batch: arrays with one leading entry per example."""
    return fed

  @abc.abstractmethod
  def compute_loss(self, model: Any, batch: PyTree, key: PRNGKeyArray) -> Loss:
    """Scores part of a batch. All parts get one key; per-example randomness belongs in `draw`."""

  def next_carry(self, carry: PyTree, outputs: PyTree) -> PyTree:
    return carry

  def examples_per_pass(self, batch: PyTree) -> int:
    """Returns the microbatch size to use when the settings give none."""
    return self.training.batch_size

  def rate_scale(self, weight_name: str) -> float:
    """Returns what multiplies the learning rate of one weight."""
    return 1.0

  @abc.abstractmethod
  def validate(self, model: Any) -> dict[str, float]:
    """Returns validation metrics. The best checkpoint is that with the highest `score`."""

  def with_beam(self, width: int) -> Self:
    """Returns a copy that decodes with a beam of this width: by default, its setting `beam`."""
    if "beam" not in dict(self.parts()):
      raise UserError(f"{type(self).__name__} models have no beam.")
    return self.override({"beam": width})

  def probe_names(self) -> Collection[str] | None:
    """Returns what `--probes` may name. None leaves the check to `evaluate`."""
    return None

  def split_names(self) -> Collection[str] | None:
    """Returns what `--splits` may name. None leaves the check to `evaluate`."""
    return None

  def check_iterations(self, count: int | None) -> None:
    if count is None or self.max_iterations is None or count <= self.max_iterations:
      return
    if not self.max_iterations:
      raise UserError(f"{type(self).__name__} models take no --iterations.")
    raise UserError(f"{count:,} iterations is over the limit of {self.max_iterations:,}.")

  def check_request(self, request: EvaluationRequest) -> None:
    """Raises a `UserError` if `evaluate` could not meet the request. An override calls this too."""
    self.check_iterations(max(request.iterations or (), default=None))
    for what, asked, known in (
      ("split", request.splits, self.split_names()),
      ("probe", request.probes, self.probe_names()),
    ):
      if asked and known is not None:
        if not known:
          raise UserError(f"This model takes no --{what}s.")
        check_names(what, asked, known)

  @abc.abstractmethod
  def evaluate(self, model: Any, request: EvaluationRequest) -> Evaluation:
    """Scores a model on test problems."""

  def read_problems(self, lines: Iterable[Line]) -> list[Any]:
    raise UserError(f"{type(self).__name__} models read no problem files.")

  def read_file(self, path: Path) -> list[Any]:
    return self.read_problems(read_lines(path))

  def problems_in(self, path: Path) -> list[Any]:
    """Returns a file's problems, of which there must be some."""
    if problems := self.read_file(path):
      return problems
    raise UserError(f"{path} holds no problems.")

  def solve(self, model: Any, problems: Sequence[Any], iterations: int | None) -> list[Solution]:
    raise UserError(f"{type(self).__name__} models solve no problems.")

  def draw_solutions(
    self, model: Any, problems: Sequence[Any], solutions: Sequence[Solution], path: Path
  ) -> None:
    raise UserError(f"{type(self).__name__} models draw no answers.")

  def animate(self, model: Any, problem: Any, solution: Solution, path: Path) -> None:
    raise UserError(f"{type(self).__name__} models make no animations.")
