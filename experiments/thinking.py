"""Deep Thinking (Bansal et al. 2022): `python -m experiments.thinking --scale=smoke|cpu|paper`."""

from typing import Any

from experiments import harness, thinking_arms
from jaxsym import UserError
from jaxsym.studies.thinking.probes import PROBES

_METHOD = """\
A problem counts only if every position is right. **Accuracy** is scored where the network halts by
itself, without labels; a problem that has not halted is wrong. **Last** is scored at the last
iteration. **Peak** is the best iteration in hindsight, which is what Bansal et al. (2022) report,
for their own network and without the runs that failed to fit. Here every seed is counted. Figures
are means ± sample standard deviations over seeds, for the checkpoint chosen on validation problems.
Training time includes compiling and validation. In the plots, the band spans the worst seed to the
best. [The study's page](../thinking.md#findings) says what the figures show."""

_SMOKE = {
  "training.steps": 2,
  "validation.size": 5,
  "validation.count": 2,
  "testing.sizes": [5],
  "testing.count": 2,
}
_CURVES = ["accuracy_by_iteration"]


def _study(
  page: harness.Page, heading: str, preset: str, further: list[dict[str, Any]], **options: Any
) -> harness.Sweep:
  """Trains a preset, then gives its best checkpoints each further test."""
  sweep = page.train(preset, preset, **options)
  tests = [page.evaluate(f"{preset}_{at}", sweep, **test) for at, test in enumerate(further)]
  page.text(f"## {heading}")
  page.results(preset, [sweep, *tests], ["mean_halt"], _CURVES if further else ())
  return sweep


def _comparison(
  page: harness.Page, heading: str, name: str, arms: list[str], **options: Any
) -> harness.Sweep:
  sweep = page.train(name, arms, **options)
  page.text(f"## {heading}")
  page.text("The arms are defined in `experiments/thinking_arms.py`.")
  page.results(name, [sweep], ["last", "peak"], _CURVES)
  return sweep


def _probes(page: harness.Page, heading: str, name: str, sweep: harness.Sweep, size: int) -> None:
  probed = page.evaluate(name, sweep, sizes=[size], count=50, probes=PROBES)
  page.text(f"## {heading}")
  page.results(name, [probed], ["last", "mean_recovery", "final_change"])
  page.evaluation_figures(name, probed, "probe_*.png")


def smoke(page: harness.Page) -> None:
  larger, small = [{"sizes": [7], "count": 2}], _SMOKE | {"training.batch_size": 2}
  _study(page, "A convolutional LSTM", "search_lstm", larger, overrides=small)
  _comparison(page, "Cells", "search", ["search_lipschitz"], overrides=small)


def cpu(page: harness.Page) -> None:
  giants = [{"sizes": [201], "count": 100}, {"sizes": [801], "count": 10}]
  options: dict[str, Any] = {"seeds": range(3), "overrides": {"testing.count": 500}}
  mazes = _study(page, "Mazes, trained on size 9", "mazes", giants, **options)
  splits = ["anywhere", "kruskal", "loops"]
  others = page.evaluate("splits", mazes, sizes=[9, 59, 201], count=100, splits=splits)
  page.text("## Other kinds of maze")
  page.results("splits", [others], ["settled"])

  options = {"seeds": range(5), "overrides": {"testing.count": 1000}}
  long = [{"sizes": [4096], "count": 20}]
  bits = _study(page, "Prefix sums, trained on 32 bits", "prefix_sums", long, **options)
  _chess(page, "chess", seeds=[0])

  arms, seeds = thinking_arms.SHALLOW_PREFIX_ABLATION, range(3)
  _comparison(page, "Ablation: prefix sums, 12 iterations", "bits", arms, seeds=seeds)
  arms = thinking_arms.PREFIX_ABLATION
  ablation = _comparison(page, "Ablation: prefix sums, 30 iterations", "bits30", arms, seeds=seeds)
  _comparison(page, "Ablation: mazes", "maze", thinking_arms.MAZE_ABLATION, seeds=seeds)
  _comparison(page, "Cells and recipes for mazes", "search", thinking_arms.MAZE_SEARCH)

  _probes(page, "Probes: our prefix-sum model", "probed_bits", bits, 48)
  _probes(page, "Probes: our maze model", "probed_mazes", mazes, 13)
  probed = page.evaluate("probed_ablation", ablation, sizes=[48], count=20, probes=PROBES[:5])
  page.text("## Probes: the prefix-sum ablation at 30 iterations")
  page.results("probed_ablation", [probed], ["last", "final_change"])


def paper(page: harness.Page) -> None:
  if harness.DATA.value is None:
    raise UserError("This scale needs --data: the whole Lichess file, or the easy-to-hard data.")

  def arms(alpha: float) -> dict[str, Any]:
    return {
      "seeds": range(5),
      "grid": {"model.cell.recall": [True, False], "loss.alpha": [alpha, 0]},
    }

  giants = [{"sizes": [201], "count": 100, "iterations": [10_000]}]
  _study(page, "Prefix sums, trained on 32 bits", "prefix_sums_paper", [], **arms(1))
  _study(page, "Mazes, trained on size 9", "mazes_paper", giants, **arms(0.01))
  baseline = {"model.cell": "FeedForward", "loss.alpha": 0}
  slower = {"training.steps": 160_000, "training.optimiser.learning_rate": 1e-4}
  slower |= {"training.optimiser.schedule.drops": [175]}
  page.text("## The feed-forward baseline")
  sweeps = [
    page.train(f"{preset}_feed_forward", preset, seeds=range(5), overrides=baseline | changes)
    for preset, changes in (("prefix_sums_paper", {}), ("mazes_paper", slower))
  ]
  page.results("feed_forward", sweeps, [])
  _chess(page, "chess_paper", data=harness.DATA.value, **arms(0.5))


def _chess(page: harness.Page, preset: str, **options: Any) -> None:
  sweep = page.train(preset, preset, **options)
  page.text("## Chess, tested on puzzles rated above those of training")
  page.results(preset, [sweep], ["peak", "random_move"])


if __name__ == "__main__":
  harness.run("thinking", "Deep Thinking: results", _METHOD, smoke=smoke, cpu=cpu, paper=paper)
