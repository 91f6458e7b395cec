"""Rewriting and calculus: `python -m experiments.rewriting --scale=smoke|cpu|paper`.

The files of Piotrowski et al. (2019) come from `jaxsym data fetch aim polynomials`.
"""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jaxsym
from experiments import harness
from experiments.harness import Page, Sweep, for_steps
from jaxsym.expr.audit import audit
from jaxsym.expr.languages import AIM
from jaxsym.expr.reading import read_examples
from jaxsym.files.tabulating import markdown_table
from jaxsym.studies.translation.rewriting.aim import baselines
from jaxsym.studies.translation.rewriting.data_sets import AIM_SETS, fetched
from jaxsym.training.records import Records

_METHOD = """\
For rewriting, **accuracy** is exact match with the target, and **valid** the share of outputs that
are right by the check: for AIM, one equation used once. For calculus, **accuracy** is the share
with some output in the beam that passes the check, **first** the share whose likeliest output does,
and **exact** the share whose likeliest output is the target. Every model is one run, of seed 0, and
its checkpoint was chosen on validation pairs. [The study's page](../rewriting.md#findings)
discusses the figures."""

_SEQUENCE = {"model.tree_width": 0, "model.encoder_layers": 2}
_ENCODINGS = {
  "Bracketed infix": _SEQUENCE
  | {"task.reads": "bracketed", "task.writes": "infix", "model.pointer": False},
  "Prefix": _SEQUENCE | {"model.pointer": False},
  "Prefix, pointer": _SEQUENCE,
  "Tree-LSTM": {"model.pointer": False},
  "Tree-LSTM, pointer": {},
}
_CHECKED = ["first", "exact"]


def _percentages(row: Mapping[str, Any]) -> dict[str, Any]:
  return {k: f"{100 * v:.1f}" if isinstance(v, float) else v for k, v in row.items()}


def _last_metrics(sweep: Sweep) -> dict[str, Any]:
  metrics = Records(Path(jaxsym.sweep_status(sweep)[0].workdir)).metrics() if sweep else []
  return metrics[-1] if metrics else {}


def _encodings(page: Page, steps: int) -> None:
  tasks = {
    "aim": {"task.longest": 159},
    "polynomials": {"task.route.sets": ["poly4"], "task.count": 50_000},
  }
  rows = []
  for number, (name, encoding) in enumerate(_ENCODINGS.items()):
    rows.append({"encoding": name})
    for preset, task in tasks.items():
      settings = for_steps(steps, tested=1, **task) | {"training.batch_size": 32} | encoding
      last = _last_metrics(page.train(f"{preset}_encoding_{number}", preset, overrides=settings))
      rows[-1] |= {f"{preset} %": last.get("validation_score")}
      rows[-1] |= {f"{preset} seconds": round(last.get("seconds", 0))}
  page.text(
    f"## Does the encoding matter?\n\nEach network is 128 wide, has two encoder layers, of which a"
    f" Tree-LSTM is the first if there is one, and takes {steps:,} steps of 32. Figures are exact"
    " match on validation pairs, of the AIM union and of generated poly4, and the time to"
    " train."
  )
  page.text(markdown_table([*map(_percentages, rows)]))


def _aim_sets(page: Page) -> None:
  rows = []
  for name in AIM_SETS:
    train, test = (read_examples(fetched(f"AIM/{name}/{part}"), AIM) for part in ("train", "test"))
    (overlap,) = audit(*([*zip(*each, strict=True)] for each in (train, test)), language=AIM)
    shown = ("train", "test", "exact", "variables_renamed", "targets")
    rows.append({"set": name} | {k: getattr(overlap, k) for k in shown} | baselines(train, test))
  page.text(
    "## AIM without a network\n\nThe percentage of test items that training holds, then the"
    " accuracy of three ways to choose among the valid rewrites. Terms have no numbers to mask."
  )
  page.text(markdown_table([*map(_percentages, rows)]))


def _audited(page: Page, presets: Mapping[str, Mapping[str, Any]]) -> None:
  rows = []
  for preset, settings in presets.items():
    experiment = jaxsym.experiment(preset, settings)
    task, corpus = experiment.task, experiment.load_data()

    def columns(pairs: Sequence[Any], task: Any = task) -> list[list[Any]]:
      return [[task.input_of(p.source) for p in pairs], [task.answer_of(p.target) for p in pairs]]

    train = columns(corpus.train)
    overlaps = audit(train, *map(columns, corpus.tests.values()), language=task.resolved_language())
    rows += [
      {"set": n} | dataclasses.asdict(o) for n, o in zip(corpus.tests, overlaps, strict=True)
    ]
  page.text(
    markdown_table([_percentages({k: row[k] for k in row if k != "unparsed"}) for row in rows])
  )


def _transfer(
  page: Page, counts: Mapping[str, int], steps: int, tested: int, **settings: Any
) -> None:
  """The sets are split as the paper's are, with only equal inputs kept apart."""
  rows, folders = [], {route: page.folder / "data" / route for route in counts}
  for route, folder in folders.items():
    share = min(0.2, 2000 / counts[route])
    recipe = {"count": counts[route], "test": share, "validation": share / 4, "disjoint": "inputs"}
    jaxsym.generate_data(route, folder, overrides=settings.get(route), **recipe)
    overlap = dataclasses.asdict(jaxsym.audit_data(folder, folder))
    rows.append({"set": route} | {name: overlap[name] for name in overlap if name != "unparsed"})
  page.text(
    "## Leakage and transfer between the generators\n\nThese sets are split as the paper's are:"
    " only equal inputs are kept apart. First, the percentage of test items that training holds."
  )
  page.text(markdown_table([*map(_percentages, rows)]))
  integrals = {route: folder for route, folder in folders.items() if not route.startswith("ode")}
  brief = for_steps(steps, tested=tested, validated=20)
  page.text(
    f"Each model takes {steps:,} steps on one set, and is tested on the start of each test."
  )
  leaks = []
  for route, folder in integrals.items():
    sweep = page.train(f"from_{route}", "integration", overrides=brief, data=folder)
    leaks.append(page.evaluate(f"leak_{route}", sweep, probes=["leakage"], count=tested))
    tests = [
      page.evaluate(f"{route}_on_{name}", sweep, data=other, count=tested)
      for name, other in integrals.items()
    ]
    page.text(f"Trained on `{route}`:")
    page.results(f"from_{route}", tests, _CHECKED)
  page.text("Each on a random sample of its own test, apart by whether training has the pattern.")
  page.results("calculus_leakage", leaks, [])


def _main_rows(page: Page, presets: Sequence[str], heading: str, metrics: Sequence[str]) -> None:
  sweeps = [page.train(preset, preset) for preset in presets]
  page.text(heading)
  page.results(presets[0], sweeps, metrics)


def smoke(page: Page) -> None:
  small = for_steps(2, validated=4, tested=8, beam=2)
  small |= {
    "task.count": 300,
    "task.by_parts": 0,
    "task.longest": 15,
    "task.held_out": 0.1,
    "model.width": 8,
  }
  page.results("integration", [page.train("integration", "integration", overrides=small)], _CHECKED)


def cpu(page: Page) -> None:
  aim, ode = page.train("aim", "aim"), page.train("ode", "ode")
  page.text("## The AIM union")
  page.results("aim", [aim, page.train("aim_paper", "aim_paper")], ["valid"])
  page.text("`aim`, apart by whether training has the input under some renaming of its variables.")
  page.results("aim_leakage", [page.evaluate("aim_leakage", aim, probes=["leakage"])], [])
  page.text("## AIM, one rule at a time\n\nThe paper's network on four sets, after 1,000 steps.")
  grid = {"task.rules": ["abstrused2u", "abstrused6u", "abstrused11u", "instused6u"]}
  single = page.train("single", "aim_paper", grid=grid, overrides=for_steps(1000, validated=1))
  page.results("single", [single], ["valid"])
  _aim_sets(page)
  _encodings(page, 1500)

  page.text("## Calculus, with no test input's pattern in training")
  page.results("calculus", [page.train("integration", "integration"), ode], _CHECKED)
  counts = {"bwd": 40_000, "fwd": 400, "ibp": 10_000, "ode1": 3000, "ode2": 500}
  # SymPy is slow, so its integrands are few and small.
  _transfer(page, counts, 1000, 200, fwd={"sampler.largest": 3, "seconds": 0.5})

  page.text("## Polynomials, on the authors' held-out files")
  page.text("The paper's network takes only 1,500 steps here. Times are on a core that was shared.")
  polynomials = page.train("polynomials", "polynomials")
  brief = for_steps(1500, tested=1000, **{"task.count": 50_000})
  brief = page.train("polynomials_paper", "polynomials_paper", overrides=brief)
  page.results("polynomials", [polynomials, brief], ["valid"])
  page.text("`polynomials`, apart by whether its training has the input's pattern.")
  leakage = page.evaluate("polynomial_leakage", polynomials, probes=["leakage"], count=2000)
  page.results("polynomial_leakage", [leakage], [])
  page.text("## What the presets' training data holds of their tests, in percent")
  _audited(page, {"polynomials": {}, "integration": {}, "ode": {}})


def paper(page: Page) -> None:
  _main_rows(page, ["aim_paper", "polynomials_paper"], "## Rewriting", ["valid"])
  grid = {"task.rules": [name for name in AIM_SETS if name != "union_of_all"]}
  page.results("single", [page.train("single", "aim_paper", grid=grid)], ["valid"])
  _main_rows(page, ["integration_paper", "ode_paper"], "## Calculus", _CHECKED)
  _encodings(page, 30_000)
  _transfer(page, {"bwd": 500_000, "fwd": 50_000, "ibp": 300_000}, 50_000, 2000)


if __name__ == "__main__":
  harness.run(
    "rewriting", "Rewriting and calculus: results", _METHOD, smoke=smoke, cpu=cpu, paper=paper
  )
