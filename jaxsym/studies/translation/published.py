"""The figures of Lake and Baroni (2018), which are means of five runs, and of Piotrowski et al."""

from collections.abc import Mapping
from typing import Any

from jaxsym.studies import Published

_AIM_UNION = 0.83

_BEST = ("lstm", 2, 200, "none")
_JUMP = ("lstm", 1, 100, "additive")

# In percent, by network (cell, layers, width, attention), split and probe.
_FIGURES: dict[tuple[tuple[object, ...], str, str | None], float] = {
  (_BEST, "simple", None): 99.7,
  (_BEST, "simple_p1", None): 5,
  (_BEST, "simple_p2", None): 54,
  (_BEST, "simple_p4", None): 93,
  (_BEST, "length", None): 13.8,
  (_BEST, "length", "oracle_length"): 23.6,
  (_BEST, "turn_left", None): 90.0,
  (_BEST, "jump", None): 0.08,
  (("gru", 1, 50, "additive"), "length", None): 20.8,
  (("gru", 1, 50, "additive"), "length", "oracle_length"): 60.2,
  (("gru", 1, 100, "additive"), "turn_left", None): 90.3,
  (_JUMP, "jump", None): 1.2,
  (_JUMP, "jump_plus_8", None): 38.3,
  (_JUMP, "jump_plus_16", None): 77.8,
  (_JUMP, "jump_plus_32", None): 88.4,
}


def published(settings: Mapping[str, Any], row: Mapping[str, Any]) -> Published | None:
  """Returns the paper's figure for a network of the same shape on the same test."""
  if settings["data"] or "data" in row or "size" in row:
    return None
  if row.get("split") == "union_of_all" and "probe" not in row:
    return Published("accuracy", _AIM_UNION, None)
  if settings["experiment"] != "Translation":
    return None
  if settings["task"] == "Daxy":
    plain = row.get("split") == "sentences" and not settings["task.copies"]
    return Published("bleu", 0.286, None) if plain else None
  if settings["task"] != "Scan" or row.get("split") != settings["task.split"]:
    return None
  network = tuple(
    settings.get(f"model.{name}") for name in ("cell", "layers", "width", "attention")
  )
  figure = _FIGURES.get((network, row["split"], row.get("probe")))
  return None if figure is None else Published("accuracy", figure / 100, None)
