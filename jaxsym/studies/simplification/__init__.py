"""Simplifiers: NeuRewriter (Chen and Tian 2019), HISS (Shi et al. 2020), and `jaxsym simplify`.

Nothing here imports JAX, so that listing the presets and reporting are quick.
"""

from collections.abc import Mapping
from typing import Any

from jaxsym.files.downloads import RemoteFile

# The pairs that HISS's authors list for trees of three levels.
SHALLOW_PAIRS = RemoteFile(
  "simplify/hiss/Halide_var3_d3.json",
  "23af43f42c7c144079fba9c88d7b7b0608fe6d1c02529810e8380eccf36eb09e",
  "shihui2010/symbolic_simplifier",
  "06248f1d1ba638cf3517d67e785a0f26f79653bd",
  "Data/RL_Data/Halide_var3_d3.json",
)

DATA_SETS = {"hiss": (SHALLOW_PAIRS,)}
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
