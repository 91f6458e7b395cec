"""The accuracies of Vinyals et al. (2015)."""

from collections.abc import Mapping
from typing import Any

from jaxsym.studies import Published

# In percent, by task, the paper's model, and size. Its Ptr-Net for hulls saw 5 to 50 points.
_FIGURES = {
  ("ConvexHull", "pointer"): {5: 92.0, 10: 87.0, 50: 69.6, 100: 50.3, 200: 22.1, 500: 1.3},
  ("ConvexHull", "attention"): {50: 38.9},
  ("ConvexHull", "plain"): {5: 87.7, 10: 29.9, 50: 1.9},
  ("Delaunay", "pointer"): {5: 80.7, 10: 22.6, 50: 0},
}


def published(settings: Mapping[str, Any], row: Mapping[str, Any]) -> Published | None:
  """Returns the paper's figure for its own model or, for any other model, its Ptr-Net's."""
  figures = _FIGURES.get((settings["task"], settings.get("model.output", "pointer")), {})
  if "data" in row or "probe" in row or row.get("size") not in figures:
    return None
  return Published("accuracy", figures[row["size"]] / 100, None)
