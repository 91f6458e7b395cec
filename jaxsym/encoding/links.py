"""Finding each node's operands in trees that are laid out in prefix order."""

from typing import Any

import numpy as np

# Stands where a node has no such operand, and for the depth of padding.
ABSENT = -1


def link(arities: Any, most: int) -> tuple[list[Any], Any]:
  """Returns every node's first operand, second and so on, and its depth.

  `arities` is a NumPy or JAX array of whole trees laid end to end.
  """
  xp, span = arities.__array_namespace__(), len(arities) + 1
  positions, bits = xp.arange(span), span.bit_length()
  # A subtree ends at the next position where one slot fewer is open than at its root. Each key
  # holds a count of open slots above a position, which is quicker to sort than to sort by.
  keys = xp.sort(xp.cumulative_sum(arities - 1, include_initial=True) << bits | positions)
  roots = keys & (1 << bits) - 1
  found = roots[xp.searchsorted(keys, keys - (1 << bits))]
  closing: Any
  if xp is np:
    ends, closing = np.empty_like(found), np.bincount(found[1:], minlength=span)
    ends[roots] = found
  else:
    ends, closing = found.at[roots].set(found), xp.bincount(found[1:], length=span)
  operands, following = [], positions[1:]
  for index in range(most):
    following = ends[following] if index else following
    operands.append(xp.where(index < arities, following, ABSENT))
  return operands, (positions - closing.cumsum())[:-1]
