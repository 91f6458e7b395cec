"""Simplifiers: NeuRewriter (Chen and Tian 2019), HISS (Shi et al. 2020), and `jaxsym simplify`.

Nothing here imports JAX, so that listing the presets and reporting are quick.
"""

from collections.abc import Mapping
from typing import Any

from jaxsym.studies.simplification.data_sets import DATA_SETS

__all__ = ["DATA_SETS", "FRACTIONS", "PRESETS", "published"]

FRACTIONS: tuple[str, ...] = ()

# Each name is a function in `presets`.
PRESETS = {
  "neurewriter": "Halide expressions: learns where to rewrite, and by which family of rules",
  "neurewriter_paper": "The same at the paper's width, with no look at each family's gain",
  "hiss": "Halide expressions: is given no rules, and discovers its own",
  "hiss_paper": "The same at the paper's sizes, with its policy gradient",
}


def published(settings: Mapping[str, Any], row: Mapping[str, Any]) -> None:
  """The papers' own test sets could not be had, so no figure of theirs compares."""
