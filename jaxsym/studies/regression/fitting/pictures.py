"""The picture of a fit: the formula over the data, beside the front."""

import textwrap
from pathlib import Path
from typing import Any

import numpy as np

from jaxsym.expr.reals import REAL
from jaxsym.files import plots
from jaxsym.studies.regression.fitting import columns
from jaxsym.studies.regression.fitting.results import Fit
from jaxsym.studies.regression.skeletons import values_at

_MOST_DRAWN = 2000


def draw_fit(fit: Fit, given: Any, path: Path) -> None:
  plots.check_figure_path(path)
  table, formula = columns.as_table(given), fit.formula.expression
  used = REAL.variables(formula)
  chosen = columns.select(
    table, fit.target, [fit.columns[name] for name in used or fit.columns], None
  )
  step = -(-len(chosen.y) // _MOST_DRAWN)
  x, y = chosen.x[::step].T, chosen.y[::step]
  with plots.drawing(path, 9, 3.8) as figure:
    data, front = figure.subplots(1, 2)
    if len(used) == 1:
      across, label = x[0], fit.columns[used[0]]
      line = np.linspace(across.min(), across.max(), 400)
      data.plot(line, values_at(formula, line[None], used), color=plots.VERMILION, label="formula")
    else:
      across, label = values_at(formula, x, used or [*fit.columns]), "formula"
      data.axline((y[0], y[0]), slope=1, color=plots.VERMILION, label="equal")
    data.plot(across, y, "o", markersize=3.5, color=plots.BLUE, label="rows")
    data.set_xlabel(label, parse_math=False)
    data.set_ylabel(fit.target, parse_math=False)

    relative = fit.formula.relative_error is not None
    sizes = [each.size for each in fit.front]
    errors = np.array([each.relative_error if relative else each.rmse for each in fit.front])
    errors = errors.clip(1e-16 * errors.max() or 1e-16)
    front.step(sizes, errors, "o-", where="post", color=plots.BLUE, markersize=4, label="front")
    front.plot(
      sizes[fit.chosen],
      errors[fit.chosen],
      "*",
      markersize=14,
      color=plots.VERMILION,
      label="chosen",
    )
    front.set(xlabel="Nodes", ylabel="Relative error" if relative else "RMSE", yscale="log")
    front.xaxis.get_major_locator().set_params(integer=True)
    for axes in data, front:
      axes.grid(alpha=0.3)
      axes.legend(frameon=False, fontsize="small")
    figure.suptitle(
      textwrap.fill(f"{fit.target} = {formula}", 100), fontsize="medium", parse_math=False
    )
