"""SCAN (Lake and Baroni 2018): `python -m experiments.translation --scale=smoke|cpu|paper`."""

from collections.abc import Iterable, Sequence
from typing import Any

from experiments import harness

_METHOD = """\
An output counts only if every token is right, and decoding is greedy. Figures are means ± sample
standard deviations over seeds; **published** is Lake and Baroni's (2018) mean of five, for a
network of the same shape. No test pair chooses a checkpoint. Training time includes induction,
compiling and validation. [The study's page](../translation.md#findings) discusses them."""

_MAIN = ("simple", "turn_left", "length", "jump")
_COMPOSING = (*_MAIN, "around_right", "mcd1", "mcd2", "simple_p1")
_SIZES = [f"simple_p{2**power}" for power in range(7)]
_COMPOSED = [f"jump_plus_{2**power}" for power in range(6)]
_COMMANDS = ["jump around left after walk twice", "run opposite right thrice and turn left"]


def _attending(cell: str, width: int, dropout: float) -> dict[str, Any]:
  shape = {"cell": cell, "layers": 1, "width": width, "attention": "additive", "dropout": dropout}
  return {f"model.{name}": value for name, value in shape.items()}


# The network that the paper found best for each split.
_SPECIALISTS = {
  "length": _attending("gru", 50, 0.5),
  "turn_left": _attending("gru", 100, 0.1),
  "jump": _attending("lstm", 100, 0.1),
}


def _on(
  page: harness.Page, name: str, preset: str, splits: Sequence[str], **options: Any
) -> harness.Sweep:
  return page.train(name, preset, grid={"task.split": splits} | options.pop("grid", {}), **options)


def _reproduction(
  page: harness.Page, preset: str, seeds: Iterable[int], few: Iterable[int]
) -> None:
  """The paper's experiments 1 to 3. The main table has `seeds`, and the others `few`."""
  main = {split: _on(page, split, preset, [split], seeds=seeds) for split in _MAIN}
  page.text("## The paper's overall best network")
  page.results("main", [*main.values()], [])

  page.text("## Less data")
  page.results("sizes", [_on(page, "sizes", preset, _SIZES, seeds=few)], [])

  best = {
    split: _on(page, f"best_{split}", preset, [split], seeds=few, overrides=network)
    for split, network in _SPECIALISTS.items()
  }
  page.text("## The paper's best network for each split")
  page.results("best", [*best.values()], [])
  page.solved("attention", best["turn_left"], _COMMANDS)

  probes = ["output_length", "oracle_length", "search_errors"]
  lengths = [
    page.evaluate(f"{name}_probes", sweep, probes=probes)
    for name, sweep in (("length", main["length"]), ("best_length", best["length"]))
  ]
  page.text("## Length: by the number of actions, with the true length given, and search errors")
  page.results("length", lengths, ["search_errors"], ["accuracy_by_size"])

  page.text("## Turn left: by construction")
  errors = page.evaluate("constructions", main["turn_left"], probes=["constructions"])
  page.results("constructions", [errors], [])

  page.text("## Jump: the cosine of the nearest training command's encoder state")
  near = page.evaluate("neighbours", main["jump"], probes=["neighbours"])
  page.results("neighbours", [near], ["cosine"])

  page.text("## Jump, with composed examples")
  composed = _on(page, "composed", preset, _COMPOSED, seeds=few, overrides=_SPECIALISTS["jump"])
  page.results("composed", [composed], [])


def _daxy(page: harness.Page, preset: str, seeds: Iterable[int]) -> None:
  page.text("## Daxy")
  sweep = page.train("daxy", preset, grid={"task.copies": [0, 1000]}, seeds=seeds)
  page.results("daxy", [sweep], ["bleu", "unscorable"])


def _grammar(page: harness.Page, splits: Sequence[str], **options: Any) -> None:
  page.text("## The grammar learner")
  sweep = _on(page, "grammar", "scan", splits, **options)
  page.results("grammar", [sweep], ["parsed"])
  page.solved("parse", sweep, _COMMANDS)


def smoke(page: harness.Page) -> None:
  _grammar(page, ["turn_left"], overrides={"training.steps": 2, "studied": 50})


def cpu(page: harness.Page) -> None:
  _reproduction(page, "scan_lstm", seeds=range(3), few=[0])
  page.text("## The Elman cell, with and without attention")
  cells = {"model.attention": ["none", "additive", "multiplicative"]}
  small = _attending("elman", 100, 0.1) | {"training.optimiser.learning_rate": 3e-3}
  del small["model.attention"]
  page.results(
    "elman", [_on(page, "elman", "scan_lstm", ["simple"], grid=cells, overrides=small)], []
  )
  _daxy(page, "daxy", [0])
  page.text("## Other networks")
  others = [
    _on(page, "roles", "scan_roles", [*_MAIN, "around_right"]),
    _on(page, "transformer", "scan_transformer", ["simple", "length", "jump"]),
  ]
  page.results("others", others, [])
  _grammar(page, _COMPOSING, seeds=range(3))


def paper(page: harness.Page) -> None:
  _reproduction(page, "scan_paper", seeds=range(5), few=range(5))
  _daxy(page, "daxy_paper", range(5))
  grid = {
    "model.cell": ["elman", "gru", "lstm"],
    "model.attention": ["none", "additive"],
    "model.layers": [1, 2],
    "model.width": [25, 50, 100, 200, 400],
    "model.dropout": [0, 0.1, 0.5],
  }
  page.text("## The grid of 180 networks")
  page.results("grid", [_on(page, "grid", "scan_paper", _MAIN, grid=grid, seeds=range(5))], [])


if __name__ == "__main__":
  harness.run("translation", "SCAN and daxy: results", _METHOD, smoke=smoke, cpu=cpu, paper=paper)
