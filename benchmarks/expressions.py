"""Times the expression layer beside its peers: `python -m benchmarks.expressions`.

`halide` needs `jaxsym data fetch halide`.
"""

import collections
import contextlib
import functools
import itertools
import re
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from absl import flags

from benchmarks.harness import Job, print_tables, race, speed_ups
from jaxsym import expr
from jaxsym.expr.data_sets import DATA_SETS, HALIDE_OUTPUTS
from jaxsym.expr.reading import notation_of, parse_preferring, read_rows

FLAGS = flags.FLAGS

Row = dict[str, Any]

BATCH, STEPS = 128, 4
EXPRESSIONS, POINTS = 10_000, 100
_NUMPY_NAMES = {"+": "add", "-": "subtract", "*": "multiply", "/": "divide"}


def _trees() -> tuple[list[int], list[list[list[int]]]]:
  """Returns the symbols' arities, and batches of Halide trees of about 25 nodes."""
  operators = ["+:10", "-:6", "*:5", "/:4", "min:4", "max:3", "<", "select"]
  sampler = expr.Sampler(language="halide", operators=operators, largest=23, variables=[*"uvwxyz"])
  trees = sampler.sample(np.random.default_rng(0), BATCH * STEPS)
  nodes = dict.fromkeys(node for tree in trees for node in tree.nodes)
  ids = {node: number for number, node in enumerate(nodes, start=1)}
  rows = [[ids[node] for node in tree.nodes] for tree in trees]
  return [0, *(node.arity for node in nodes)], [rows[at::STEPS] for at in range(STEPS)]


def jaxsym_step(width: int) -> Job:
  """From padded symbols to updated weights. Linking and ordering the nodes are timed."""
  import jax
  import optax
  from flax import nnx

  from jaxsym.encoding.padding import stack_padded
  from jaxsym.encoding.trees import Forest
  from jaxsym.nn.tree_lstm import TreeLstm
  from jaxsym.training import devices

  arities, batches = _trees()
  shape = BATCH, max(len(tree) for batch in batches for tree in batch)
  padded = [stack_padded([np.int32(tree) for tree in batch], shape) for batch in batches]
  model, optimiser = TreeLstm(len(arities), 3, width, nnx.Rngs(0)), optax.adam(1e-3)
  state = model, optimiser.init(model)

  def step(state: Any, symbols: jax.Array) -> Any:
    gradient = jax.grad(lambda m: ((m(Forest.of(symbols, arities))[:, 0] - 0.5) ** 2).mean())(
      state[0]
    )
    updates, moments = optimiser.update(gradient, state[1])
    return optax.apply_updates(state[0], updates), moments

  compiled = devices.compiled(step, "float32", donate_argnums=0)

  def run() -> None:
    nonlocal state
    state = jax.block_until_ready(functools.reduce(compiled, padded, state))

  return Job(run, lambda: None, STEPS)


def torch_step(width: int, levels: bool, threads: int | None) -> Job:
  """The levels are planned beforehand, untimed. Either way there is one update for each batch."""
  import torch

  from benchmarks.torch_trees import TreeLstm

  torch.set_flush_denormal(True)
  torch.set_num_threads(threads or torch.get_num_threads())
  arities, batches = _trees()
  model = TreeLstm(arities, width).to("cuda" if torch.cuda.is_available() else "cpu")
  optimiser = torch.optim.Adam(model.parameters(), 1e-3, fused=True)
  work = [model.plan(batch) for batch in batches] if levels else batches[:1]

  def run() -> float:
    for batch in work:
      optimiser.zero_grad()
      roots = [model.by_level(batch)] if levels else (model.recursively(tree)[0] for tree in batch)
      for root in roots:
        (loss := ((root - 0.5) ** 2).mean()).backward()
      optimiser.step()
    return loss.item()

  return Job(run, lambda: None, len(work))


def trees() -> Iterator[Row]:
  for width in map(int, FLAGS.widths):
    arms = {"jaxsym": functools.partial(jaxsym_step, width)}
    arms["PyTorch, by level"] = functools.partial(torch_step, width, True, None)
    if width <= 128:  # Wider, one thread is slower, and a tree at a time takes minutes.
      arms["PyTorch, by level, one thread"] = functools.partial(torch_step, width, True, 1)
      arms["PyTorch, a tree at a time"] = functools.partial(torch_step, width, False, 1)
    yield from speed_ups(f"Tree-LSTM step of {BATCH}, width {width}", race(arms, FLAGS.rounds))


def _fresh(work: Callable[[list[expr.Expr], dict[str, np.ndarray]], object], rounds: int) -> Job:
  """Gives each run other expressions than the last. Neither arm keeps anything of them."""
  random, sampler = np.random.default_rng(0), expr.Sampler(smallest=15, variables=("x", "y"))
  points = {name: random.uniform(0, 2, POINTS).astype(np.float32) for name in "xy"}
  batches = [sampler.sample(random, EXPRESSIONS) for _ in range(rounds + 1)]
  waiting = itertools.cycle(batches)
  return Job(lambda: work(next(waiting), points), lambda: None)


def _meanings(points: dict[str, np.ndarray]) -> dict[expr.Node, Any]:
  """One NumPy call for each operator, with no test of domains."""
  meanings: dict[expr.Node, Any] = {expr.Node(name): values for name, values in points.items()}
  meanings |= {expr.Node(str(n)): np.full(POINTS, n, np.float32) for n in range(6)}
  for node in expr.REAL.by_node:
    name = _NUMPY_NAMES.get(node.name) or re.sub("^a(?=sin|cos|tan)", "arc", node.name)
    meanings[node] = getattr(np, name, None)
  # NumPy's own powers are several times slower than products.
  meanings[expr.Node("cube", 1)] = lambda a: a * a * a
  meanings[expr.Node("pow4", 1)] = lambda a: np.square(a * a)
  meanings[expr.Node("pow5", 1)] = lambda a: np.square(a * a) * a
  return meanings


@np.errstate(all="ignore")
def _walk(trees: list[expr.Expr], points: dict[str, np.ndarray]) -> np.ndarray:
  meanings = _meanings(points)

  def value(nodes: Iterator[expr.Node]) -> np.ndarray:
    node = next(nodes)
    if node.arity == 2:
      return meanings[node](value(nodes), value(nodes))
    return meanings[node](value(nodes)) if node.arity else meanings[node]

  return np.stack([value(iter(tree.nodes)) for tree in trees])


def _evaluate(trees: list[expr.Expr], points: dict[str, np.ndarray]) -> np.ndarray:
  return expr.evaluate(trees, points)


def evaluator() -> Iterator[Row]:
  works = {"jaxsym": _evaluate, "NumPy tree walk": _walk}
  arms = {name: functools.partial(_fresh, work, FLAGS.rounds) for name, work in works.items()}
  yield from speed_ups(f"{EXPRESSIONS:,} expressions at {POINTS} points", race(arms, FLAGS.rounds))


def _sampling() -> Job:
  random, sampler = np.random.default_rng(0), expr.Sampler(smallest=15)
  return Job(lambda: sampler.sample(random, 100_000), lambda: None)


def sampler() -> Iterator[Row]:
  seconds = race({"jaxsym": _sampling}, FLAGS.rounds)["jaxsym"].median
  yield {"work": "Sampling 15-operator trees", "result": f"{100_000 / seconds:,.0f} a second"}


def halide() -> Iterator[Row]:
  for file in DATA_SETS["halide"]:
    rows = read_rows(file.fetched("halide"), expr.HALIDE, "test")
    notation, causes = (
      notation_of([row[0] for row in rows], expr.HALIDE),
      collections.Counter[str](),
    )
    for row in rows:
      try:
        parse_preferring(row[0].text, expr.HALIDE, notation)
        causes["parsed"] += 1
      except expr.ParseError as error:
        causes[re.sub(r",? such as.*|\. .*|the halide language has ", "", error.cause)] += 1
    yield {"work": file.name, "result": "; ".join(f"{n:,} {cause}" for cause, n in causes.items())}
  rows = read_rows(HALIDE_OUTPUTS.fetched("halide"), expr.HALIDE, "test")
  pairs, outcomes = {row[0].text: row[1].text for row in rows}, collections.Counter[str]()
  start = time.perf_counter()
  for pair in pairs.items():
    with contextlib.suppress(expr.ParseError):
      outcomes[expr.equivalent(*pair, expr.HALIDE).outcome] += 1
  yield {
    "work": f"Halide's outputs for {len(pairs):,} distinct inputs",
    "seconds": f"{time.perf_counter() - start:.1f}",
    "result": "; ".join(f"{outcomes[name]:,} {name}" for name in ("proved", "refuted", "unknown")),
  }


WORK = {"trees": trees, "evaluator": evaluator, "sampler": sampler, "halide": halide}


if __name__ == "__main__":
  flags.DEFINE_list("widths", ["32", "128", "512"], "Those of the Tree-LSTM.")
  flags.DEFINE_integer("rounds", 5, "Timed runs per arm; the median is reported.")
  print_tables(WORK)
