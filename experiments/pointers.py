"""Pointer networks (Vinyals et al. 2015): `python -m experiments.pointers --scale=smoke|cpu|paper`.

The files come from `jaxsym data fetch pointers tsplib`. `--data` names a NumPy archive of 50-city
instances with optimal lengths, such as that of Bresson and Laurent (2021).
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from experiments import harness
from jaxsym.files.downloads import data_folder

_METHOD = """\
Instances are uniform in the unit square unless a file is named. **Accuracy** is the share with the
true polygon, the true triangles, or a tour as short as the reference. **Area** is that of the
answer over the true hull's, and is left out, as the paper's FAIL, when over 1% are **not simple**
polygons. **Coverage** is the share of the true triangles found. A **gap** is to the reference tour
of the same instance: the file's, or an optimal one up to 20 cities, or else that of the labelling
search. **Published** is Vinyals et al.'s (2015). Every model is one run, of seed 0, and its
checkpoint was chosen on validation instances. [The study's page](../pointers.md#findings) discusses
the figures."""

_HULL, _TRIANGLES, _TOUR = ["area", "not_simple"], ["coverage"], ["length", "gap"]


def _sized(smallest: int, largest: int, tested: Sequence[int], **more: Any) -> dict[str, Any]:
  sizes = {"task.smallest": smallest, "task.largest": largest, "validation.sizes": [largest]}
  return sizes | {"testing.sizes": list(tested)} | more


def _brief(steps: int, pool: int = 100_000) -> dict[str, Any]:
  """The paper's networks at half their width, with a recipe that needs minutes."""
  optimiser = {"method": "adamw", "learning_rate": 6e-3, "clip": 1, "schedule": "Cosine"}
  optimiser["weight_decay"] = 0.02
  training = {"steps": steps, "batch_size": 64, "validate_every": max(1, steps // 5)}
  training |= {f"optimiser.{name}": value for name, value in optimiser.items()}
  return {"model.width": 128, "pool": pool} | {f"training.{k}": v for k, v in training.items()}


def _file(name: str) -> str:
  return str(data_folder() / "pointers" / name)


def _example(size: int) -> list[str]:
  return [" ".join(map(str, np.random.default_rng(0).random(2 * size)))]


def _frames(page: harness.Page) -> None:
  for preset, heading, metrics, large in (
    ("convex_hull", "Convex hulls", _HULL, [500, 2000]),
    ("delaunay", "Delaunay triangulations", _TRIANGLES, [500]),
  ):
    sweep = page.train(preset, preset)
    page.text(f"## {heading}, by the frame pointer")
    larger = page.evaluate(f"{preset}_large", sweep, sizes=large, count=200)
    page.results(preset, [sweep, larger], [*metrics, "invalid"])
    page.solved(preset, sweep, _example(100))

  page.text("## Triangulations without angles among the inputs, by a hidden layer")
  blind = {"model.bearings": False, "model.width": 16}
  page.results("no_bearings", [page.train("no_bearings", "delaunay", overrides=blind)], _TRIANGLES)

  tsp, files = page.train("tsp", "tsp"), {"tsplib": {"data": _file("tsplib")}}
  if harness.DATA.value:
    files["tsp50"] = {"data": harness.DATA.value, "count": 1000}
  else:
    page.text("No `--data` was given, so the 50-city test set is left out.")
  tests = [
    page.evaluate(f"tsp_{name}_{len(probes)}", tsp, probes=probes or None, **request)
    for name, request in files.items()
    for probes in ([], ["greedy", "baselines"])
  ]
  tests.append(page.evaluate("tsp_wide", tsp, beam=16, **files["tsplib"]))
  page.text("## Tours, by the frame pointer and by the classical baselines")
  page.results("tsp", [tsp, *tests], _TOUR)
  page.solved("tsp", tsp, _example(100))


def _section(
  page: harness.Page, heading: str, name: str, preset: str, metrics: list[str], **options: Any
) -> None:
  """Trains one of the paper's networks. `tests` are further evaluations of it."""
  tests = options.pop("tests", ())
  sweep = page.train(name, preset, **options)
  further = [page.evaluate(f"{name}_{at}", sweep, **test) for at, test in enumerate(tests)]
  page.text(f"## {heading}")
  page.results(name, [sweep, *further], [*metrics, "invalid"])


def _papers_networks(page: harness.Page, settings: dict[str, dict[str, Any]]) -> None:
  hulls = [{"probes": ["constrained"]}, {"data": _file("convex_hull_5_test.txt"), "count": 1000}]
  hulls.append({"sizes": [50], "count": 1000})
  tours = [{"probes": ["unconstrained", "baselines"]}]
  exact = {"data": _file("tsp_10_test_exact.txt"), "count": 1000}
  orders = {"task.ordered": [True, False]}
  outputs = {"model.output": ["pointer", "attention", "plain"]}
  for name, heading, preset, metrics, options in (
    ("hull", "Ptr-Net: hulls of mixed sizes", "convex_hull", _HULL, {"tests": hulls}),
    ("three", "The three networks: hulls of one size", "convex_hull", _HULL, {"grid": outputs}),
    ("triangles", "Ptr-Net: triangulations", "delaunay", _TRIANGLES, {}),
    ("ordered", "Ptr-Net: what unordered triangles cost", "delaunay", _TRIANGLES, {"grid": orders}),
    ("optimal", "Ptr-Net: taught by optimal tours", "tsp", _TOUR, {"tests": [*tours, exact]}),
    ("taught", "Ptr-Net: taught by greedy edges", "tsp", _TOUR, {"tests": tours}),
  ):
    _section(page, heading, name, f"{preset}_paper", metrics, overrides=settings[name], **options)


def smoke(page: harness.Page) -> None:
  small = _sized(4, 4, [4], **_brief(2, pool=4)) | {"model.width": 4, "beam": 1}
  small |= {"validation.count": 2, "testing.count": 2}
  _section(page, "Ptr-Net", "smoke", "tsp_paper", _TOUR, overrides=small)


def cpu(page: harness.Page) -> None:
  _frames(page)
  page.text(
    "# The paper's networks\n\nHere they are 128 wide, and train with AdamW for a few minutes;"
    " `experiments/pointers.py` has the settings."
  )
  teacher = {"task.teacher": "greedy_edges"}
  settings = {
    "hull": _sized(5, 10, [5, 10, 20], **_brief(30_000)),
    "three": _sized(20, 20, [20], **_brief(5000)),
    "triangles": _sized(5, 5, [5], **_brief(100_000)),
    "ordered": _sized(5, 5, [5], **_brief(10_000)),
    "optimal": _sized(10, 10, [10], **_brief(8000)),
    "taught": _sized(10, 10, [10], **_brief(8000)) | teacher,
  }
  _papers_networks(page, settings)


def paper(page: harness.Page) -> None:
  settings = {
    "hull": {},
    "three": _sized(50, 50, [50]),
    "triangles": _sized(50, 50, [50]),
    "ordered": _sized(10, 10, [10]),
    "optimal": _sized(5, 20, [5, 10, 20, 25, 30, 40, 50], pool=200_000),
    "taught": _sized(50, 50, [50]) | {"task.teacher": "greedy_edges"},
  }
  _papers_networks(page, settings)


if __name__ == "__main__":
  harness.run("pointers", "Pointer networks: results", _METHOD, smoke=smoke, cpu=cpu, paper=paper)
