"""The twin of `jaxsym report`."""

import dataclasses
import logging
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from jaxsym.api import catalogue
from jaxsym.api.reports.figures import draw_figures
from jaxsym.api.reports.runs import find_runs
from jaxsym.api.reports.summaries import Summary, choose_metrics, summarise
from jaxsym.files import tabulating
from jaxsym.files.errors import UserError
from jaxsym.files.output import local_path, write_text
from jaxsym.training.records import Row

PathLike = str | os.PathLike[str]

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Report:
  """Results over seeds.

  Attributes:
    rows: One per experiment and test, unrounded, with accuracies as fractions.
    seed_rows: One per experiment, test and seed.
  """

  rows: list[Row]
  seed_rows: list[Row]
  _summaries: Sequence[Summary] = dataclasses.field(repr=False)
  _metrics: Sequence[str] = dataclasses.field(repr=False)

  def markdown(self) -> str:
    return tabulating.markdown_table(self._shown()) + "\n"

  def latex(self) -> str:
    """Returns a `tabular`, which needs the booktabs package."""
    return tabulating.latex_table(self._shown()) + "\n"

  def csv(self) -> str:
    return tabulating.csv_table(self.rows)

  def save(self, folder: PathLike) -> list[Path]:
    """Writes the tables and figures, in the place of any from an earlier report."""
    path = local_path(folder)
    texts = {
      path / "report.md": self.markdown(),
      path / "report.tex": self.latex(),
      path / "report.csv": self.csv(),
      path / "seeds.csv": tabulating.csv_table(self.seed_rows),
    }
    for file, text in texts.items():
      write_text(file, text)
    figures = list(draw_figures(self._summaries, path))
    _log.info("Tables and figures are in %s", path)
    return [*texts, *figures]

  def _shown(self) -> list[Row]:
    """Returns the rows as people should see them, without columns that would say nothing."""
    rows = []
    gaps = any(row["failed"] or row["unfinished"] for row in self.rows)
    test_seeds = {summary.test.get("test seed", 0) for summary in self._summaries}
    for summary, row in zip(self._summaries, self.rows, strict=True):
      test = {
        "problems" if name == "count" else name: value for name, value in summary.test.items()
      }
      if len(test_seeds) == 1:
        test.pop("test seed", None)
      missing = ", ".join(
        f"{row[state]} {state}" for state in ("failed", "unfinished", "unevaluated") if row[state]
      )
      shown = {
        **summary.label,
        **test,
        "seeds": f"{row['seeds']} ({missing})" if missing else row["seeds"],
      }
      for metric in self._metrics:
        name, scale = (f"{metric} %", 100) if metric in catalogue.fractions() else (metric, 1)
        shown[name] = _with_spread(row[metric], row[f"{metric}_spread"], scale)
        if metric == "accuracy" and gaps:
          shown["all seeds %"] = _with_spread(row["accuracy_of_all_seeds"], None, 100)
      if summary.published:
        figure = _with_spread(row["published"], row["published_spread"], 100)
        shown[f"published {summary.published.metric} %"] = figure
      seconds = row["training_seconds"]
      shown["parameters"] = row["parameters"] and f"{row['parameters']:,}"
      rows.append(shown | {"training s": None if seconds is None else f"{seconds:,.0f}"})
    empty = {name for row in rows for name in row if all(each.get(name) is None for each in rows)}
    return [{name: value for name, value in row.items() if name not in empty} for row in rows]


def report(
  paths: PathLike | Iterable[PathLike], *, metrics: Iterable[str] = (), out: PathLike | None = None
) -> Report:
  """Summarises every run at or below `paths`, by all evaluations of its best checkpoint.

  Args:
    paths: Run directories, sweeps, or folders that hold them.
    metrics: Fields of `eval --json` to average, besides accuracy and what the paper reports.
    out: A folder for the tables and figures.
  """
  runs = find_runs([paths] if isinstance(paths, str | os.PathLike) else paths)
  if not runs:
    raise UserError("Give at least one folder to report on.")
  summaries = summarise(runs)
  chosen = choose_metrics(summaries, metrics)
  rows = [summary.row(chosen) for summary in summaries]
  seed_rows = [row for summary in summaries for row in summary.seed_rows(chosen)]
  result = Report(rows, seed_rows, summaries, chosen)
  if out is not None:
    result.save(out)
  return result


def _with_spread(mean: float | None, spread: float | None, scale: int) -> str | None:
  if mean is None:
    return None
  form = ".2g" if scale == 1 and not (mean == 0 or 0.1 <= abs(mean) < 1e7) else ".2f"
  text = format(mean if scale == 1 else tabulating.percent(mean), form)
  return text if spread is None else f"{text} ± {spread * scale:{form}}"
