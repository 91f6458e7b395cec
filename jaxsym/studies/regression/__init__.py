"""Symbolic regression: DeepSymNet (Wu et al. 2023), its rivals, and the search behind `jaxsym fit`.

Nothing here imports JAX, so that listing the presets and reporting are quick.
"""

from collections.abc import Mapping
from typing import Any

from jaxsym.files.downloads import RemoteFile
from jaxsym.studies import Published

DATA_SETS: dict[str, tuple[RemoteFile, ...]] = {}
FRACTIONS = ("recovered", "seen", "unseen", "operators", "connections")

# Each name is a function in `presets`.
PRESETS = {
  "deepsymnet": "Symbolic regression: reads 20 points, and writes a layered network",
  "deepsymnet_paper": "The same at the paper's size, in two stages, on its data",
  "formula_prior": "A language model of Wikipedia's formulas, to guide DSR",
}

# Of the 81 tasks, by the number of stages.
_SOLVED = {1: 36, 2: 37}


def published(settings: Mapping[str, Any], row: Mapping[str, Any]) -> Published | None:
  if row.get("split") != "deepsymnet81" or row.get("probe", "model") != "model":
    return None
  return Published("accuracy", _SOLVED[settings["model.stages"]] / 81, None)
