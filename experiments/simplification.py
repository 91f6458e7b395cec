"""NeuRewriter, HISS and their baselines: `python -m experiments.simplification --scale=...`.

The files come from `jaxsym data fetch halide hiss`.
"""

from typing import Any

import numpy as np
from flax import nnx

import jaxsym
from experiments import harness
from experiments.harness import Page, Sweep, for_steps
from jaxsym.expr.identities import identities
from jaxsym.expr.languages import HALIDE
from jaxsym.expr.sampling import Sampler
from jaxsym.expr.scrambling import scramble
from jaxsym.files.output import write_text
from jaxsym.files.tabulating import markdown_table
from jaxsym.studies.simplification.data_sets import SHALLOW_PAIRS

_METHOD = """\
The test is the distinct inputs of Caviar's `local_laplacian_prefix.csv`, less one that is outside
the language, or a fixed sample of them. **Accuracy** is the hit rate: the share that got shorter.
`recorded` is Halide's own output, from that file. Times are for each expression, on one core that
may be shared. `mcmc` and `mcts` search for as long as the model took, and then prove what they
found. Every model is one run, of seed 0, and its checkpoint was chosen on validation expressions.
[The study's page](../simplification.md#findings) discusses the figures."""

_METRICS = ["nodes_removed", "characters_removed", "milliseconds"]
_PAIRS = 500


def _run_of(sweep: Sweep) -> Any:
  return jaxsym.sweep_status(sweep)[0].workdir


def _neurewriter(page: Page, preset: str, brief: int) -> Sweep:
  sweep = page.train(preset, preset)
  everything = page.evaluate(
    "rules", sweep, probes=["model", "recorded", "greedy", "beam_1", "beam_10"]
  )
  slow = ["model", "recorded", "beam_10", "beam_100", "z3_simplify", "z3_context", "sympy"]
  page.text("## NeuRewriter and the baselines")
  page.results(
    "neurewriter", [everything, page.evaluate("slow", sweep, probes=slow, count=100)], _METRICS
  )

  page.text(f"## Ablations\n\nEach takes {brief:,} steps.")
  changes = [
    {},
    {"uphill": False},
    {"method": "reinforce"},
    {"model.lookahead": False},
    {"largest": 15},
  ]
  arms = [
    page.train(f"ablation_{at}", preset, overrides=for_steps(brief) | each)
    for at, each in enumerate(changes)
  ]
  page.results("ablations", arms, _METRICS)
  page.text("Trained on short expressions or on all, and tested on inputs up to each size.")
  bands = [page.evaluate(f"bands_{at}", arms[at], sizes=[15, 40, 256]) for at in (0, 4)]
  page.results("lengths", bands, _METRICS[:1])
  return sweep


def _hiss(page: Page, preset: str) -> Sweep:
  sweep, rivals = page.train(preset, preset), ["model", "recorded", "mcmc", "mcts"]
  shallow = {
    "data": SHALLOW_PAIRS.fetched("hiss"),
    "count": 1000,
    "probes": ["model", "mcmc", "mcts"],
  }
  page.text("## HISS\n\nThe shallow trees are its authors', which have three levels of operators.")
  tests = [
    page.evaluate("hiss_halide", sweep, probes=rivals),
    page.evaluate("hiss_shallow", sweep, **shallow),
  ]
  page.results("hiss", tests, _METRICS)
  return sweep


def _retrieval(network: Any) -> str:
  """Returns how often a scrambled expression's nearest original is its own."""
  random = np.random.default_rng(0)
  sampler = Sampler(language="halide", smallest=2, largest=5, variables=[*"xyz"], integers=(0, 3))
  originals = [*dict.fromkeys(sampler.sample(random, 2 * _PAIRS))][:_PAIRS]
  scrambled = [scramble(each, identities(HALIDE), 2, random) for each in originals]
  queries, keys = network.embed(scrambled), network.embed(originals)
  nearest = (queries @ (keys / np.linalg.norm(keys, axis=1, keepdims=True)).T).argmax(axis=1)
  return f"{100 * np.mean(nearest == np.arange(_PAIRS)):.1f}"


def _features(page: Page, preset: str, trained: Sweep, brief: int) -> None:
  small = {"testing.count": 500, "validation.count": 50}
  copying = page.train(
    "autoencoder",
    preset,
    overrides=for_steps(brief, objective="copy", similarity=0, tested=1, validated=1),
  )
  lacking = page.train("no_max", preset, overrides=for_steps(2 * brief, left_out=["max"], **small))
  if not all(
    each and jaxsym.sweep_status(each)[0].state == "finished"
    for each in (trained, copying, lacking)
  ):
    return
  networks = {
    "Untrained": jaxsym.experiment(preset).build_model(nnx.Rngs(0)),
    f"Autoencoder, {brief:,} steps": jaxsym.load(_run_of(copying)).network,
    "HISS": jaxsym.load(_run_of(trained)).network,
  }
  page.text(
    f"## The encoder's vectors\n\nEach of {_PAIRS} random expressions is scrambled by two rules. It"
    " is found if its own original has the nearest vector, by cosine."
  )
  page.text(markdown_table([{"encoder": k, "found %": _retrieval(v)} for k, v in networks.items()]))
  short = for_steps(brief // 2, stages=[0, 0, 0], **small)
  tuned = page.train("tuned", preset, overrides=short, init_from=_run_of(lacking))
  page.text("A model that never saw `max`; that model trained on with it; and one from scratch.")
  page.results(
    "tuning", [lacking, tuned, page.train("scratch", preset, overrides=short)], _METRICS[:1]
  )


def smoke(page: Page) -> None:
  write_text(data := page.folder / "expressions.txt", "x + 1 + 2\nmin(x, x + 1)*1\n")
  small = for_steps(2, **{"model.width": 4, "training.batch_size": 2})
  page.results(
    "neurewriter", [page.train("neurewriter", "neurewriter", overrides=small, data=data)], _METRICS
  )


def cpu(page: Page) -> None:
  _neurewriter(page, "neurewriter", 600)
  _features(page, "hiss", _hiss(page, "hiss"), 1000)


def paper(page: Page) -> None:
  _neurewriter(page, "neurewriter_paper", 20_000)
  _features(page, "hiss_paper", _hiss(page, "hiss_paper"), 20_000)


if __name__ == "__main__":
  harness.run("simplification", "Simplifiers: results", _METHOD, smoke=smoke, cpu=cpu, paper=paper)
