"""Times the shipped maze model, from text to checked path: `python -m benchmarks.mazes`."""

import dataclasses
import functools
import time
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from absl import app, flags

from benchmarks import thinking
from benchmarks.harness import Job, elsewhere, race
from jaxsym.files.tabulating import text_table

_ROUNDS = flags.DEFINE_integer("rounds", 3, "Timed runs per arm; the median is reported.")

# Where the authors' released model first solves every maze of size 59.
PEER_ITERATIONS = 726
# The size and count of mazes; and whether to solve them again without skipping, which is slow.
_SETS = [(59, 100, True), (201, 5, True), (801, 10, False)]


def maze_texts(size: int, count: int) -> list[str]:
  import jax

  from jaxsym.studies.thinking.maze_generation import random_maze

  keys = jax.random.split(jax.random.key(0), count)
  planes = np.asarray(jax.jit(jax.vmap(lambda key: random_maze(key, size)[0]))(keys))
  symbols = np.array(list("#.SG"))[planes @ [1, 1, 2]]
  return ["\n".join(map("".join, maze)) for maze in symbols]


def jaxsym_solve(count: int) -> Job:
  import jaxsym

  model, texts = jaxsym.load("mazes"), maze_texts(59, count)

  def run() -> None:
    assert all(solution.answer for solution in model.solve(texts))

  return Job(run, lambda: None, repeats=count)


def against_the_papers_network() -> Iterator[dict[str, str]]:
  """The peer's weights are random, which costs the same, and it reads its answer only once."""
  case = elsewhere(thinking.make_case, "mazes", None, (59, 1))
  arms: dict[str, Any] = {
    "jaxsym, 100 mazes in a call": functools.partial(jaxsym_solve, 100),
    "jaxsym, one maze": functools.partial(jaxsym_solve, 1),
    "PyTorch": functools.partial(thinking.torch_answer, case, PEER_ITERATIONS),
  }
  results = race(arms, _ROUNDS.value)
  for name, result in results.items():
    yield {
      "size 59": name,
      "seconds per maze": f"{result.median:.3f}",
      "speed-up": f"{results['PyTorch'].median / result.median:,.0f}x",
    }


def skipping() -> Iterator[dict[str, Any]]:
  import jaxsym

  model = jaxsym.load("mazes")
  dense = model.experiment.override({"halting.skip_below": None})
  for size, count, compare in _SETS:
    texts, row, answers = maze_texts(size, count), {"size": size, "mazes": count}, []
    arms = {"s per maze": model, "without skipping": dataclasses.replace(model, experiment=dense)}
    for name, arm in list(arms.items())[: 1 + compare]:
      arm.solve(texts, iterations=2)  # Compiles.
      start = time.perf_counter()
      answers.append([solution.answer for solution in arm.solve(texts)])
      row[name] = f"{(time.perf_counter() - start) / count:.3f}"
    same = sum(a == b for a, b in zip(*answers, strict=True)) if compare else None
    yield row | {"solved": sum(map(bool, answers[0])), "same answers": same}


def main(_: Sequence[str]) -> None:
  for rows in (against_the_papers_network, skipping):
    print(text_table(list(rows())), end="\n\n")


if __name__ == "__main__":
  app.run(main)
