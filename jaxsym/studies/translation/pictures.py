"""Attention maps."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from jaxtyping import Float

from jaxsym.files import plots
from jaxsym.files.pairs import Pair

_END = "(end)"


def draw_alignments(
  path: Path, pairs: Sequence[Pair], alignments: Sequence[Float[np.ndarray, "target source"]]
) -> None:
  """Draws a row per output token, darker under the input words that it drew on."""
  longest = max(len(side) for pair in pairs for side in pair) + 1
  with plots.gallery(path, len(pairs), max(3.5, 1.5 + longest / 7)) as (panels, inches):
    text = {"fontsize": min(9, 50 * inches / longest), "parse_math": False}
    for axes, pair, weights in zip(panels, pairs, alignments, strict=True):
      axes.imshow(plots.tint(weights.clip(0, 1)), aspect="auto", interpolation="nearest")
      rows, columns = weights.shape
      axes.set_xticks(range(columns), [*pair.source, _END][:columns], rotation=90, **text)
      axes.set_yticks(range(rows), [*pair.target, _END][:rows], **text)
