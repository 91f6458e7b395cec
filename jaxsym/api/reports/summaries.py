"""Grouping runs by the settings that differ, and averaging each group over its seeds."""

import collections
import dataclasses
import json
import statistics
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from jaxsym.api import catalogue
from jaxsym.api.reports.runs import Run, Score
from jaxsym.files.errors import UserError, unknown_name
from jaxsym.studies import Published
from jaxsym.training.records import Row


@dataclasses.dataclass(frozen=True)
class Summary:
  """All seeds of one experiment, on one test.

  Attributes:
    label: The settings that tell the experiment from the others.
    test: Empty if no seed has been scored on anything.
    seeds: Each seed's run, with its score if it has one.
  """

  label: Row
  test: Row
  seeds: list[tuple[Run, Score | None]]
  published: Published | None

  @property
  def scores(self) -> list[Score]:
    return [score for _, score in self.seeds if score is not None]

  def values(self, metric: str) -> list[float]:
    return [score.row[metric] for score in self.scores if score.row.get(metric) is not None]

  def row(self, metrics: Sequence[str]) -> Row:
    """Returns the figures unrounded. A spread is the sample standard deviation over seeds."""
    runs = [run for run, _ in self.seeds]
    failed = sum(run.state == "failed" for run in runs)
    unfinished = sum(run.state == "unfinished" for run in runs)
    counted = len(self.scores) + failed + unfinished
    row = {
      **self.label,
      **self.test,
      "seeds": len(runs),
      "failed": failed,
      "unfinished": unfinished,
      "unevaluated": len(runs) - counted,
    }
    for metric in metrics:
      values = self.values(metric)
      row[metric] = statistics.fmean(values) if values else None
      row[f"{metric}_spread"] = statistics.stdev(values) if len(values) > 1 else None
    seconds = [run.seconds for run, score in self.seeds if score and run.seconds is not None]
    published = self.published
    return row | {
      "accuracy_of_all_seeds": sum(self.values("accuracy")) / counted if counted else None,
      "published": published and published.mean,
      "published_spread": published and published.spread,
      "published_metric": published and published.metric,
      "parameters": max(run.manifest.parameters for run in runs) or None,
      "training_seconds": statistics.fmean(seconds) if seconds else None,
    }

  def seed_rows(self, metrics: Sequence[str]) -> Iterator[Row]:
    for run, score in self.seeds:
      result = {} if score is None else score.row
      state = "unevaluated" if score is None and run.state == "finished" else run.state
      yield {
        **self.label,
        **self.test,
        "seed": run.seed,
        "state": state,
        **{name: result.get(name) for name in ("step", *metrics)},
        "training_seconds": run.seconds,
      }


def summarise(runs: Sequence[Run]) -> list[Summary]:
  """Returns the groups in order of first appearance, and each group's tests from small to large."""
  names = _differing(runs)
  groups = collections.defaultdict(list)
  for run in runs:
    groups[json.dumps(run.settings, sort_keys=True)].append(run)
  summaries = []
  for members in groups.values():
    first = members[0]
    label = {name: first.settings.get(name) for name in names}
    tests = {key: score.test for run in members for key, score in run.scores.items()}
    scored_sizes = {test.get("size") for test in tests.values()}
    planned = {size for run in members for size in run.sizes or ()} - scored_sizes
    tests |= {str(size): {"size": size} for size in planned}
    for key, test in sorted((tests or {"": {}}).items(), key=lambda pair: _order(pair[1])):
      asked = [
        run
        for run in members
        if key in run.scores or run.sizes is None or test.get("size") in run.sizes
      ]
      published = catalogue.published(first.manifest.study, first.settings, test)
      summaries.append(Summary(label, test, _one_per_seed(asked, key), published))
  return summaries


def choose_metrics(summaries: Sequence[Summary], asked: Iterable[str]) -> list[str]:
  """Returns accuracy, what the papers report, and what the user asked for."""
  rows = [score.row for summary in summaries for score in summary.scores]
  known = {name for row in rows for name, value in row.items() if isinstance(value, int | float)}
  known |= {name for row in rows for name, value in row.items() if value is None}
  for name in (asked := list(asked)):
    if rows and name not in known:
      raise unknown_name("metric", name, known)
    if any(name in summary.test for summary in summaries):
      raise UserError(f"'{name}' describes the test, and is not a result.")
  published = [summary.published.metric for summary in summaries if summary.published]
  return list(dict.fromkeys(["accuracy", *published, *asked]))


def _one_per_seed(runs: Sequence[Run], key: str) -> list[tuple[Run, Score | None]]:
  """Counts a seed once however many folders hold it: by one with the score, or one still due."""
  by_seed = {
    run.seed: run
    for run in sorted(runs, key=lambda run: (key in run.scores, run.state != "finished"))
  }
  return [(run, run.scores.get(key)) for _, run in sorted(by_seed.items())]


def _differing(runs: Sequence[Run]) -> list[str]:
  """Returns the preset, and each setting that takes several values within one preset."""
  values = collections.defaultdict(set)
  for run in runs:
    for name, value in run.settings.items():
      values[run.settings["preset"], name].add(json.dumps(value))
  varied = [name for (_, name), seen in values.items() if len(seen) > 1]
  evaluated = ["checkpoint"] if any("checkpoint" in run.settings for run in runs) else []
  return list(dict.fromkeys(["preset", *varied, *evaluated]))


def _order(test: Row) -> tuple[Any, ...]:
  names = [str(test.get(name, "")) for name in ("probe", "split", "data", "items")]
  return *names, test.get("size", 0), test.get("count", 0), test.get("iterations", 0)
