"""Times every feature, as a command and from Python: `python -m benchmarks.interfaces`.

A command is timed whole: with an empty compilation cache, a second time, and then on the large
input, whose size is new to it. Python calls are timed warm, each after a call on the same input.
"""

import itertools
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from absl import app, flags

import jaxsym
from benchmarks.harness import elsewhere
from benchmarks.mazes import maze_texts
from jaxsym.expr import Sampler
from jaxsym.files.tabulating import markdown_table

_ONLY = flags.DEFINE_list("features", None, "Which to time; by default all.")

# What a feature writes. It is removed before each use.
_NEW = "new"
_FEN = "r1bqkbnr/pppp1ppp/2n5/4p3/4P3/5N2/PPPP1PPP/RNBQKB1R w KQkq - 2 3"


class Use(NamedTuple):
  """One piece of work, as a command's arguments and as a call."""

  command: str
  call: Callable[[], object] | None


def _lines(name: str, lines: Any) -> str:
  Path(name).write_text("\n".join(map(str, lines)) + "\n")
  return name


def _solve(model: str, *inputs: Any) -> list[Use]:
  paths = [_lines(f"{model}_{at}.txt", each) for at, each in enumerate(inputs)]
  return [
    Use(f"solve --model={model} {path}", lambda path=path: jaxsym.solve(model, path))
    for path in paths
  ]


def _table(rows: int) -> list[str]:
  random = np.random.default_rng(rows)
  a, b = random.uniform(1, 3, (2, rows))
  return [
    "a,b,y",
    *(
      f"{p:.6f},{q:.6f},{r:.6f}"
      for p, q, r in zip(a, b, a * np.sin(b) + random.normal(0, 0.01, rows), strict=True)
    ),
  ]


def _points(count: int) -> list[str]:
  return [f"{x:.6f},{y:.6f}" for x, y in np.random.default_rng(count).random((count, 2))]


def _expressions(count: int, **settings: Any) -> list[Any]:
  return Sampler(**settings).sample(np.random.default_rng(count), count)


def _simplify(language: str, counts: Sequence[int]) -> Iterator[Use]:
  for count in counts:
    trees = _expressions(count, language=language, smallest=6, largest=10, variables=("x", "y"))
    path = Path(_lines(f"{language}_{count}.txt", trees))
    yield Use(
      f"simplify --language={language} --input={path}",
      lambda path=path: jaxsym.simplify_many(path, language=language),
    )


def _fit(rows: int) -> Use:
  path = _lines(f"table_{rows}.csv", _table(rows))
  return Use(f"fit {path}", lambda: jaxsym.fit(path))


def _predict(rows: int) -> Use:
  path = _lines(f"table_{rows}.csv", _table(rows))
  jaxsym.fit(_lines("few.csv", _table(20)), formula="k*a*sin(b)", out="fit.json")
  return Use(f"predict fit.json {path}", lambda: jaxsym.load_fit("fit.json").predict(path))


def _evaluate(count: int) -> Use:
  command = f"eval --model=mazes --sizes=31 --count={count}"
  return Use(command, lambda: jaxsym.evaluate("mazes", sizes=[31], count=count))


def _train(steps: int) -> Use:
  command = f"train --preset=prefix_sums --workdir={_NEW} --set=training.steps={steps}"
  return Use(
    command, lambda: jaxsym.train("prefix_sums", _NEW, overrides={"training.steps": steps})
  )


def _generate(count: int) -> Use:
  command = f"data generate bwd --out={_NEW} --count={count}"
  return Use(command, lambda: jaxsym.generate_data("bwd", _NEW, count=count))


def _audit(count: int) -> Use:
  train, test = (_lines(f"audit_{each}.txt", _expressions(each)) for each in (count, count // 10))
  return Use(f"data audit --train={train} --test={test}", lambda: jaxsym.audit_data(train, test))


def _create(seeds: int) -> Use:
  command = f"sweep create {_NEW} --preset=mazes --seeds=0-{seeds - 1}"
  return Use(command, lambda: jaxsym.create_sweep(_NEW, "mazes", seeds=range(seeds)))


def _of_sweep(command: str, call: Callable[[str], object], seeds: int) -> Use:
  """One entry is trained, and stands for them all."""
  folder = f"sweep_{seeds}"
  if not Path(folder).exists():
    jaxsym.create_sweep(
      folder, "prefix_sums", seeds=range(seeds), overrides={"training.steps": 300}
    )
    jaxsym.run_sweep(folder, index=0)
  return Use(f"{command} {folder}", lambda: call(folder))


def _bits(count: int, length: int) -> list[str]:
  return [
    "".join(map(str, row)) for row in np.random.default_rng(0).integers(2, size=(count, length))
  ]


def _commands() -> Iterator[str]:
  verbs = ("jump", "walk left", "look around right", "run opposite left twice", "turn right thrice")
  return (
    f"{first} {joint} {second}"
    for first, joint, second in itertools.cycle(itertools.product(verbs, ("and", "after"), verbs))
  )


FEATURES: dict[str, Callable[[], Sequence[Use]]] = {
  "--help": lambda: [Use("--help", None)],
  "list": lambda: [Use("list", jaxsym.list_presets)],
  "prefix_sums: 32 bits; 5,000": lambda: _solve("prefix_sums", _bits(1, 32), _bits(1, 5000)),
  "mazes: size 9; 591": lambda: _solve("mazes", maze_texts(9, 1), maze_texts(591, 1)),
  "chess: 1; 300": lambda: _solve("chess", [_FEN], [_FEN] * 300),
  "scan: 1; 10,000": lambda: _solve("scan", ["jump twice"], itertools.islice(_commands(), 10_000)),
  "integration: 1; 300": lambda: _solve(
    "integration",
    ["x*exp(x)"],
    _expressions(300, largest=4, operators=("add", "mul", "sin", "cos", "exp")),
  ),
  "convex_hull: 10 points; 5,000": lambda: _solve("convex_hull", _points(10), _points(5000)),
  "delaunay: 10 points; 500": lambda: _solve("delaunay", _points(10), _points(500)),
  "tsp: 10 points; 500": lambda: _solve("tsp", _points(10), _points(500)),
  "deepsymnet: 20 rows; 200": lambda: _solve("deepsymnet", _table(20), _table(200)),
  "simplify real: 1; 1,000": lambda: [*_simplify("real", (1, 1000))],
  "simplify halide: 1; 1,000": lambda: [*_simplify("halide", (1, 1000))],
  "fit: 20 rows; 100,000": lambda: [_fit(20), _fit(100_000)],
  "predict: 20 rows; 1,000,000": lambda: [_predict(20), _predict(10**6)],
  "eval: 10 mazes; 1,000": lambda: [_evaluate(10), _evaluate(1000)],
  "train: 300 steps; 3,000": lambda: [_train(300), _train(3000)],
  "data generate: 1,000; 30,000": lambda: [_generate(1000), _generate(30_000)],
  "data audit: 1,000; 100,000": lambda: [_audit(1000), _audit(100_000)],
  "sweep create: 5; 1,000": lambda: [_create(5), _create(1000)],
  "sweep status: 5; 1,000": lambda: [
    _of_sweep("sweep status", jaxsym.sweep_status, n) for n in (5, 1000)
  ],
  "report: 5; 1,000": lambda: [_of_sweep("report", jaxsym.report, n) for n in (5, 1000)],
}


def _timed(work: Callable[[], object]) -> float:
  shutil.rmtree(_NEW, ignore_errors=True)
  start = time.perf_counter()
  work()
  return time.perf_counter() - start


def _run(command: str, cache: str, peaks: list[int]) -> None:
  arguments = [sys.executable, "-m", "jaxsym", *command.split()]
  with tempfile.TemporaryFile("w+") as log:
    process = subprocess.Popen(
      arguments, stdout=subprocess.DEVNULL, stderr=log, env=os.environ | {"XDG_CACHE_HOME": cache}
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
      log.seek(0)
      raise RuntimeError(f"jaxsym {command} failed: {log.read()[-1000:]}")
  peaks.append(usage.ru_maxrss // 1024)


def _prepare(name: str, folder: str) -> list[str]:
  os.chdir(folder)
  return [use.command for use in FEATURES[name]()]


def _from_python(name: str, folder: str) -> list[float]:
  os.chdir(folder)
  os.environ["XDG_CACHE_HOME"] = f"{folder}/cache"
  return [[_timed(use.call) for _ in range(2)][1] for use in FEATURES[name]() if use.call]


def _row(name: str, folder: str) -> dict[str, Any]:
  os.chdir(folder)
  shutil.rmtree("cache", ignore_errors=True)
  small, *large = elsewhere(_prepare, name, folder)
  peaks: list[int] = []
  commands = [
    _timed(lambda each=each: _run(each, f"{folder}/cache", peaks))
    for each in (small, small, *large)
  ]
  times = dict(zip(("cold", "second use", "large"), commands, strict=False))
  times |= zip(("Python", "Python, large"), elsewhere(_from_python, name, folder), strict=False)
  return (
    {"small; large": name}
    | {key: f"{each:.2g}" if each < 10 else f"{each:.0f}" for key, each in times.items()}
    | {"peak MB": peaks[-1]}
  )


def main(_: Sequence[str]) -> None:
  names = [name for name in FEATURES if not _ONLY.value or name.partition(":")[0] in _ONLY.value]
  rows = []
  with tempfile.TemporaryDirectory() as folder:
    for name in names:
      rows.append(_row(name, folder))
      print(rows[-1], file=sys.stderr)
  print(markdown_table(rows))


if __name__ == "__main__":
  app.run(main)
