"""Prefix sums modulo two: the running parity of a bit string. 1101 gives 1001."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Bool, Float, PRNGKeyArray

from jaxsym.files import plots
from jaxsym.files.errors import UserError
from jaxsym.files.tensors import read_tensor
from jaxsym.files.text import Line, skip_title
from jaxsym.studies.thinking.grids import Examples, Grids, Values
from jaxsym.studies.thinking.task import Task
from jaxsym.training.experiment import Solution

MAX_BITS = 2**16

Bits = Bool[np.ndarray, " position"]

# What spreadsheets and programs put around a string, and between single bits.
_FRAME = " \t\xa0,;\"'[]"
_SEPARATED = re.compile(r"[01](?:[ \t]*+[,;]?[ \t]*+(?<![01])[01])++")


class PrefixSums(Task):
  """Fair coin flips, read by the network as -0.5 and 0.5."""

  def check_size(self, size: int) -> None:
    if size > MAX_BITS:
      raise UserError(f"A string may have at most {MAX_BITS:,} bits, not {size:,}.")

  def sample(self, key: PRNGKeyArray, size: int) -> Examples:
    bits = jax.random.bernoulli(key, shape=(size,))
    return Examples(self.encode(bits), jnp.cumsum(bits) % 2 == 1)

  def iteration_limit(self, shape: Sequence[int]) -> int:
    return 100 + 5 * shape[0] // 4

  def read(self, lines: Iterable[Line]) -> list[Bits]:
    problems: list[Bits] = []
    for line in lines:
      if line.text.strip(_FRAME) and (problems or not skip_title(line, "01")):
        problems.append(_parse(line))
    return problems

  def read_file(self, path: Path) -> list[Bits]:
    if path.suffix.lower() != ".pth":
      return super().read_file(path)
    strings = read_tensor(path, None, None)
    self.check_size(strings.shape[1])
    if not strings.size or not np.isin(strings, (0, 1)).all():
      raise UserError(f"{path} must hold strings of 0 and 1.")
    return list(strings == 1)

  def files_by_size(self, folder: Path, training: bool) -> dict[int, Path]:
    paths = [*folder.glob("*_data.pth"), *folder.glob("prefix_sums_data/*_data.pth")]
    sizes = (path.name.removesuffix("_data.pth") for path in paths)
    return {int(size): path for size, path in zip(sizes, paths, strict=True) if size.isdecimal()}

  def encode(self, problem: Bool[Values, " position"]) -> Grids:
    return Grids(problem[:, None].astype(np.float32) - 0.5, np.ones(problem.shape, bool))

  def label(self, problem: Bits) -> Bits:
    return np.logical_xor.accumulate(problem)

  def decode(self, problem: Bits, marks: Bits) -> Solution:
    return Solution((marks.astype(np.uint8) + ord("0")).tobytes().decode())

  def draw(self, problems: Sequence[Bits], solutions: Sequence[Solution], path: Path) -> None:
    with plots.drawing(path, 8, 0.9 * len(problems) + 0.3) as figure:
      panels = figure.subplots(len(problems), squeeze=False).flat
      for axes, bits, solution in zip(panels, problems, solutions, strict=True):
        rows = {"bits": bits}
        if solution.answer is not None:
          rows["answer"] = np.array(list(solution.answer)) == "1"
        axes.imshow(list(rows.values()), cmap="gray_r", vmin=0, vmax=1, aspect="auto")
        axes.set_yticks(range(len(rows)), list(rows))

  def frame(
    self, problem: Bits, probability: Float[np.ndarray, " position"]
  ) -> Float[np.ndarray, "row column 3"]:
    bits = np.broadcast_to(~problem[:, None], (len(problem), 3))
    return np.stack([bits, plots.tint(probability)]).repeat(max(1, len(problem) // 24), axis=0)


def _parse(line: Line) -> Bits:
  text = line.text.strip(_FRAME)
  if (bits := text.count("0") + text.count("1")) > MAX_BITS:
    raise line.error(f"{bits:,} bits is over the limit of {MAX_BITS:,}")
  if _SEPARATED.fullmatch(text):
    text = re.sub("[^01]", "", text)
  if stray := re.search("[^01]", text):
    column = line.text.index(text) + stray.start() + 1
    raise line.error(f"{stray.group()!r} at column {column} is not 0 or 1")
  return np.frombuffer(text.encode(), np.uint8) == ord("1")
