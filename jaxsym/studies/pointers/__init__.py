"""Pointer networks (Vinyals et al. 2015): convex hulls, Delaunay triangulations and tours.

Nothing here imports JAX, so that listing the presets and reporting are quick.
"""

from jaxsym.studies.pointers.data_sets import DATA_SETS
from jaxsym.studies.pointers.published import published

__all__ = ["DATA_SETS", "FRACTIONS", "PRESETS", "published"]

FRACTIONS = ("invalid", "area", "not_simple", "coverage", "gap")

# Each name is a function in `presets`.
PRESETS = {
  "convex_hull": "Convex hulls: trains on up to 50 points in seconds, then solves thousands",
  "convex_hull_paper": "Convex hulls with the paper's Ptr-Net and recipe, for an accelerator",
  "delaunay": "Delaunay triangulations: trains on up to 50 points in minutes",
  "delaunay_paper": "Triangulations with the paper's Ptr-Net and recipe, for an accelerator",
  "tsp": "Short tours: trains on 50 cities, then plans for hundreds",
  "tsp_paper": "Short tours with the paper's Ptr-Net and recipe, for an accelerator",
}
