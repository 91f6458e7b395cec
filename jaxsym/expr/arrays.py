"""One operator on NumPy's or JAX's arrays, with undefined and overflowed results marked."""

import functools
from typing import Any

import numpy as np

from jaxsym.expr.exact import meaning
from jaxsym.expr.language import Language
from jaxsym.expr.tree import Node


def overflow_mark(dtype: np.dtype) -> int:
  """Returns the integer that stands for any value too large to hold."""
  return int(np.iinfo(dtype).min)


def apply(xp: Any, language: Language, dtype: np.dtype, node: Node, operands: list[Any]) -> Any:
  """A real that is undefined is NaN. A number comes back as a scalar."""
  if node.value is not None:
    return dtype.type(float(node.value) if language.values == "real" else int(node.value))
  operator, inner = language.operator(node), functools.partial(apply, xp, language, dtype)
  if operator.array is None:
    result = language.expand(meaning(operator.definition, node), operands, inner)
  else:
    sorts = zip(operands, operator.sorts, strict=True)
    given = [each != 0 if sort == "truth" else each for each, sort in sorts]
    result = xp.asarray(operator.array(xp, *given), dtype)
  if language.values == "real":
    # Smooth functions pass NaN on by themselves, but for 1^NaN and NaN^0.
    is_smooth = operator.slopes and node.name != "^"
    faults = [] if is_smooth else [xp.isnan(each) for each in operands]
    faults += [language.expand(operator.domain, operands, inner) == 0] if operator.domain else []
    mark: float = np.nan
  else:
    mark = overflow_mark(dtype)
    faults = [each == mark for each in operands]
    if operator.array and operator.gives == "number":
      # Floats round, but they never wrap round.
      rough = operator.array(xp, *(each.astype(np.float32) for each in given))
      faults.append(~(abs(rough) < -float(mark) / 2))
  return xp.where(functools.reduce(xp.logical_or, faults), mark, result) if faults else result
