"""A Deep Thinking experiment: joins a task, a network and a loss to the shared trainer."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

import jax
import numpy as np
from flax import nnx
from jaxtyping import PRNGKeyArray, PyTree

from jaxsym.files.errors import UserError
from jaxsym.files.text import Line
from jaxsym.studies.thinking import probes, problem_sets, solving
from jaxsym.studies.thinking.evaluation import Curve, trace_curve
from jaxsym.studies.thinking.exits import Halting
from jaxsym.studies.thinking.grids import Examples, stack_examples
from jaxsym.studies.thinking.inference import Inference, examples_per_device
from jaxsym.studies.thinking.losses import Objective, Persistent
from jaxsym.studies.thinking.network import Network, Thinker
from jaxsym.studies.thinking.prefix_sums import PrefixSums
from jaxsym.studies.thinking.problem_sets import ProblemSet
from jaxsym.studies.thinking.results import Extrapolation
from jaxsym.studies.thinking.task import Task
from jaxsym.training.config import Config, Count
from jaxsym.training.draws import drawn_rows
from jaxsym.training.experiment import EvaluationRequest, Experiment, Loss, Solution, stream_key


class Validation(Config):
  """How checkpoints are compared. Its problems are drawn apart from training and test ones.

  Attributes:
    iterations: None takes the task's limit for this size.
    score: Self-halting `accuracy`, or that at the `last` iteration.
  """

  size: Count = 64
  count: Count = 100
  iterations: Count | None = None
  score: Literal["accuracy", "last"] = "accuracy"


class Testing(Config):
  """What `eval`, and the end of `train`, run by default."""

  sizes: tuple[Count, ...] = (32, 128, 512)
  count: Count = 100


class Thinking(Experiment):
  """Trains a recurrent network on small problems, then lets it think longer on large ones.

  Attributes:
    throttle: Whether the recurrent layers learn `loss.iterations` times slower than the rest.
  """

  study = "thinking"
  max_iterations = 10**7

  task: Task = PrefixSums()
  model: Network = Network()
  loss: Objective = Persistent()
  throttle: bool = False
  halting: Halting = Halting()
  validation: Validation = Validation()
  testing: Testing = Testing()

  def check(self) -> None:
    if not self.testing.sizes:
      raise UserError("testing.sizes needs at least one size.")
    tested = [("testing.sizes", size) for size in self.testing.sizes]
    for path, size in [("validation.size", self.validation.size), *tested]:
      try:
        self.task.check_size(size)
      except UserError as error:
        raise UserError(f"{path}: {error}") from None
    depth = self.model.cell.fixed_depth()
    if depth is not None and (depth != self.loss.iterations or isinstance(self.loss, Persistent)):
      raise UserError(
        f"A feed-forward network of depth {depth} needs loss=Progressive and"
        f" loss.iterations={depth}."
      )

  def build_model(self, rngs: nnx.Rngs, **products: Any) -> Thinker:
    return Thinker(self.model, self.task.rank, self.task.channels, rngs)

  def load_data(self) -> Examples | None:
    if self.data is None:
      return None
    path = Path(self.data)
    files = self._files_by_size(path, training=True, sizes=[self.task.size])
    path, singles = files.get(self.task.size, path), []
    problems = self.problems_in(path)
    if self._serves_both(Path(self.data), path):
      problems = problems[: _training_part(problems)]
    for number, problem in enumerate(problems, start=1):
      if (target := self.task.label(problem)) is None:
        raise UserError(f"Problem {number} of {path} has no answer to train on.")
      singles.append(Examples(self.task.encode(problem), target))
    shapes = {single.targets.shape for single in singles}
    if len(shapes) > 1 and not self.model.cell.ignores_padding:
      raise UserError(f"{self.data} mixes sizes, which needs a cell that ignores padding.")
    return stack_examples(singles, (len(singles), *np.max(list(shapes), axis=0)))

  def feed(self, data: Examples | None, model: Thinker, carry: PyTree, steps: range) -> PyTree:
    if data is None:
      return None
    rows = drawn_rows(len(data.targets), self.training.batch_size, self.seed, steps)
    return jax.tree.map(lambda leaf: leaf[rows], data)

  def initial_carry(self, model: Thinker, fed: Examples | None, key: PRNGKeyArray) -> PyTree:
    return self.loss.initial_carry(model, self._fresh(fed, key))

  def draw(self, model: Thinker, carry: PyTree, fed: Examples | None, key: PRNGKeyArray) -> PyTree:
    fresh_key, loss_key = jax.random.split(key)
    return self.loss.draw(carry, self._fresh(fed, fresh_key), loss_key)

  def _fresh(self, fed: Examples | None, key: PRNGKeyArray) -> Examples:
    if fed is not None:
      return fed
    keys = jax.random.split(key, self.training.batch_size)
    return jax.vmap(lambda key: self.task.sample_for_training(key, self.task.size))(keys)

  def compute_loss(self, model: Thinker, batch: PyTree, key: PRNGKeyArray) -> Loss:
    return self.loss(model, batch, key)

  def next_carry(self, carry: PyTree, outputs: PyTree) -> PyTree:
    return outputs

  def examples_per_pass(self, batch: PyTree) -> int:
    inputs = jax.tree.leaves(batch)[0]
    return examples_per_device(self.model.cell, inputs.shape[1:-1])

  def rate_scale(self, weight_name: str) -> float:
    group, layer, *_ = weight_name.split(".")
    recurrent = group == "shared" and layer != "projection" and not self.model.cell.fixed_depth()
    return 1 / self.loss.iterations if self.throttle and recurrent else 1.0

  def validate(self, model: Thinker) -> dict[str, float]:
    inference, settings = self.inference(model), self.validation
    figures = self.curve(inference, self.validation_set(inference), settings.iterations).row(())
    return {"score": figures[settings.score]} | {
      name: figures[name] for name in ("accuracy", "last", "peak", "settled")
    }

  def validation_set(self, inference: Inference) -> ProblemSet:
    key, settings = stream_key(0, "validation"), self.validation
    sample = self.task.sample_for_training
    return problem_sets.generated(sample, inference, key, settings.size, settings.count)

  def probe_names(self) -> tuple[str, ...]:
    return probes.PROBES

  def split_names(self) -> tuple[str, ...]:
    return self.task.splits

  def check_request(self, request: EvaluationRequest) -> None:
    super().check_request(request)
    for size in request.sizes or ():
      self.task.check_size(size)
    if request.data is not None:
      if request.splits or "hard_to_easy" in (request.probes or ()):
        raise UserError("--splits and hard_to_easy generate problems, so cannot go with --data.")
      if not self._files_by_size(Path(request.data), False, request.sizes) and request.sizes:
        raise UserError(f"--sizes cannot choose among the problems in {request.data}.")
    if "hard_to_easy" in (request.probes or ()) and not self._easier_sizes():
      raise UserError("hard_to_easy needs problems smaller than those of training; there are none.")

  def evaluate(self, model: Thinker, request: EvaluationRequest) -> Extrapolation:
    inference, stops = self.inference(model), request.iterations or ()
    curves = self.curves(inference, request, max(stops, default=None))
    return Extrapolation([curve.row(stops) for curve in curves], curves)

  def curves(
    self, inference: Inference, request: EvaluationRequest, iterations: int | None
  ) -> list[Curve]:
    if not request.probes:
      return [
        self.curve(inference, each, iterations) for each in self.test_sets(inference, request)
      ]
    curves, key = [], stream_key(request.seed, "probes")
    for name in dict.fromkeys(request.probes):
      asked = request.replace(sizes=self._easier_sizes()) if name == "hard_to_easy" else request
      for problems in self.test_sets(inference, asked):
        limit = solving.iteration_limit(self.task, self.model.cell, problems.shape, iterations)
        curves.append(probes.probe(name, self.task, inference, problems, limit, key))
    return curves

  def curve(self, inference: Inference, problems: ProblemSet, iterations: int | None) -> Curve:
    limit = solving.iteration_limit(self.task, self.model.cell, problems.shape, iterations)
    return trace_curve(inference, problems, limit)

  def test_sets(self, inference: Inference, request: EvaluationRequest) -> Iterator[ProblemSet]:
    if request.data is not None:
      files = self._files_by_size(Path(request.data), training=False, sizes=request.sizes)
      for size, path in files.items() or [(0, Path(request.data))]:
        fields = {"data": request.data} | ({"size": size} if size else {})
        problems = self.problems_in(path)
        if self._serves_both(Path(request.data), path):
          problems = problems[_training_part(problems) :]
        listed = problem_sets.listed(self.task, inference, problems[: request.count], fields)
        if not listed.shape:
          raise UserError(f"{path} holds no problem that has an answer.")
        yield listed
      return
    key, count = stream_key(request.seed, "test"), request.count or self.testing.count
    for split in dict.fromkeys(request.splits or [""]):
      for size in dict.fromkeys(request.sizes or self.testing.sizes):
        if split:
          rngs = (np.random.default_rng([request.seed, size, index]) for index in range(count))
          problems = [self.task.generate(split, rng, size) for rng in rngs]
          yield problem_sets.listed(self.task, inference, problems, {"split": split, "size": size})
        else:
          yield problem_sets.generated(self.task.sample, inference, key, size, count)

  def _easier_sizes(self) -> tuple[int, ...]:
    """Returns up to four valid sizes, spread below that of training."""
    sizes = []
    for size in range(2, self.task.size):
      with contextlib.suppress(UserError):
        self.task.check_size(size)
        sizes.append(size)
    return tuple(sizes[::-1][:: -(-len(sizes) // 4) or 1][::-1])

  def _files_by_size(
    self, path: Path, training: bool, sizes: Sequence[int] | None
  ) -> dict[int, Path]:
    """Returns nothing unless `path` is a folder with a file per size."""
    files = self.task.files_by_size(path, training) if path.is_dir() else {}
    if files and (absent := [size for size in sizes or () if size not in files]):
      raise UserError(f"{path} has no size {absent[0]}; it has {sorted(files)}.")
    return {size: files[size] for size in sorted(files) if not sizes or size in sizes}

  def _serves_both(self, data: Path, file: Path) -> bool:
    """Tells whether a folder has this one file for both training and testing at our size."""
    found = (self._files_by_size(data, training, None) for training in (True, False))
    return all(files.get(self.task.size) == file for files in found)

  def read_problems(self, lines: Iterable[Line]) -> list[Any]:
    return self.task.read(lines)

  def read_file(self, path: Path) -> list[Any]:
    return self.task.read_file(path)

  def solve(
    self, model: Thinker, problems: Sequence[Any], iterations: int | None
  ) -> list[Solution]:
    return solving.solve(self.task, self.inference(model), problems, iterations)

  def draw_solutions(
    self, model: Thinker, problems: Sequence[Any], solutions: Sequence[Solution], path: Path
  ) -> None:
    self.task.draw(problems, solutions, path)

  def animate(self, model: Thinker, problem: Any, solution: Solution, path: Path) -> None:
    solving.animate(self.task, self.inference(model), problem, solution, path)

  def inference(self, model: Thinker) -> Inference:
    return Inference(model, self.halting, self.training.precision, self.task.picks)


def _training_part(problems: Sequence[Any]) -> int:
  return max(1, len(problems) * 4 // 5)
