"""The files that `jaxsym data fetch` gets for this study."""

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
