"""DeepSymNet, its ablations and its rivals: `python -m experiments.regression --scale=...`.

The language model's formulas come from `jaxsym data fetch formulas`.
"""

from typing import Any

import numpy as np

import jaxsym
from experiments import harness
from experiments.harness import Page, Sweep, for_steps
from jaxsym.expr import REAL
from jaxsym.files.tabulating import markdown_table
from jaxsym.studies.regression.deepsymnet import layers
from jaxsym.studies.regression.deepsymnet.corpus import fingerprints
from jaxsym.studies.regression.skeletons import NAMES
from jaxsym.studies.regression.suites import suites

_METHOD = """\
**Accuracy** is the paper's rule: a mean absolute error under 1e-5 on the fitted points. `error`,
`nodes` and `seconds` are medians, on one core that may be shared. Every model is one run, of seed
0. A size is a number of layers, and 3 stands for 1 to 3. `operators` is the share of formulas whose
masks are in the beam, `connections` the share whose operands are right given the true masks, and
`seen` and `unseen` the accuracy on the halves whose labels training did and did not have.
[The study's page](../regression.md#findings)
discusses the figures."""

_RIVALS = ["recovered", "error", "nodes", "seconds"]
# The paper's data, labels and beam, at a size that a small network can learn in minutes.
_BASE = {
  **{
    "corpus.source": "networks",
    "corpus.weighted": False,
    "corpus.one_sided": 0,
    "corpus.balance": 1,
  },
  **{
    "corpus.draws": 4000,
    "beam": 20,
    "views": 1,
    "model.width": 64,
    "model.layers": 2,
    "model.hidden": 128,
  },
}


def _ablations(page: Page, preset: str, base: dict[str, Any]) -> list[Sweep]:
  def arm(name: str, **changes: Any) -> Sweep:
    return page.train(
      name,
      preset,
      overrides=base | {path.replace("__", "."): each for path, each in changes.items()},
    )

  one, two = arm("one_stage", model__stages=1), arm("two_stages", model__stages=2)
  page.text(f"## DSN1 and DSN2\n\nEach arm from here on takes {base['training.steps']:,} steps.")
  page.results("stages", [one, two], ["seen", "unseen", "operators", "connections"])
  page.text("## Raw, balanced and merged data")
  unmerged = [
    arm(f"balance_{each}", model__stages=1, corpus__merge=False, corpus__balance=each)
    for each in (0, 1)
  ]
  page.results("data", [*unmerged, one], ["seen", "unseen"])
  page.text("## Labels")
  others = [
    arm(each.lower(), model__stages=1, model__encoding=each)
    for each in ("Prefix", "Characters", "Numbered")
  ]
  page.results("labels", [one, *others], ["seen", "unseen", "label_length"])
  return [one, two]


def _rivals(page: Page, networks: list[Sweep], batches: int, **request: Any) -> None:
  page.text(
    "## Against the searches\n\nThe 81 tasks, on points drawn by the paper's rule."
    " The networks are the ablations' small ones."
  )
  request["splits"] = ["deepsymnet81"]
  sweeps = [page.evaluate(f"tasks_{at}", each, **request) for at, each in enumerate(networks)]
  page.results("networks", sweeps, _RIVALS)
  searches = [
    page.evaluate("gp_and_eql", networks[0], probes=["gp", "eql"], **request),
    page.evaluate("dsr", networks[0], probes=["dsr"], iterations=[batches], **request),
  ]
  page.results("searches", searches, _RIVALS)


def _nguyen(page: Page, network: Sweep) -> None:
  page.text(
    "## DSR on Nguyen 1 to 6\n\nWithout constants: first alone, and then with the language model."
  )
  request: Any = {"splits": ["nguyen"], "count": 6}
  page.results(
    "nguyen", [page.evaluate("nguyen", network, probes=["dsr_plain"], **request)], _RIVALS
  )
  prior = page.train("prior", "formula_prior")
  page.results("guided", [page.evaluate("guided", prior, iterations=[500], **request)], _RIVALS)


def _overlap(page: Page) -> None:
  """Counts the suites' formulas that have the shape of a training class."""
  experiment: Any = jaxsym.load("deepsymnet").experiment
  classes = experiment.corpus.classes(experiment.seed)
  shares = dict(zip(fingerprints(classes.skeletons, True), classes.shares, strict=True))
  rows = []
  for name, problems in suites().items():
    small = [
      each.formula
      for each in problems
      if {*REAL.variables(each.formula)} <= {*NAMES[: layers.VARIABLES]}
    ]
    shapes = [*filter(None, map(experiment.corpus.skeleton, small))]
    found = [key for key in fingerprints(shapes, True) if key in shares]
    rows.append(
      {
        "suite": name,
        "problems": len(problems),
        "in training": len(found),
        "share of samples %": f"{100 * np.sum([shares[key] for key in {*found}]):.1f}",
      }
    )
  page.text(
    "## Overlap by chance\n\nFormulas whose shape, constants aside, `deepsymnet` was trained on."
  )
  page.text(markdown_table(rows))


def _smoke(page: Page) -> None:
  small = for_steps(2, tested=2, validated=4) | {
    "corpus.draws": 3000,
    "model.width": 8,
    "model.layers": 1,
  }
  sweep = page.train("one_stage", "deepsymnet", overrides=_BASE | small)
  page.results("stages", [sweep], ["seen", "unseen", "operators", "connections"])


def _cpu(page: Page) -> None:
  networks = _ablations(page, "deepsymnet", _BASE | for_steps(3000, tested=100))
  _rivals(page, networks, 30)
  _nguyen(page, networks[0])
  _overlap(page)


def _paper(page: Page) -> None:
  networks = _ablations(page, "deepsymnet_paper", {"training.steps": 780_000})
  _rivals(page, networks, 2000)
  _nguyen(page, networks[0])


if __name__ == "__main__":
  harness.run(
    "regression", "Symbolic regression: results", _METHOD, smoke=_smoke, cpu=_cpu, paper=_paper
  )
