"""Examples in a data set, and the looser forms in which two of them may be the same."""

import hashlib
from collections.abc import Hashable
from typing import NamedTuple

from jaxsym.expr.language import Language
from jaxsym.expr.tree import Expr


class Example(NamedTuple):
  input: Expr
  target: Expr | None = None


def pattern(expression: Expr, language: Language, masked: bool = True, renamed: bool = True) -> str:
  """Returns a text that expressions share if they differ only in their numbers or their names."""
  names: dict[Hashable, str] = {}
  parts, operators = [], language.by_node
  for node in expression.nodes:
    if node.arity:
      parts.append(f"{node.name}/{node.arity}")
    elif node.value is not None:
      parts.append("#" if masked else node.name)
    elif renamed and node not in operators:
      parts.append(names.setdefault(node, f"?{len(names)}"))
    else:
      parts.append(node.name)
  return " ".join(parts)


def place_of(key: str) -> float:
  """Returns a number from 0 to 1 that depends on the text alone, and so can decide its split."""
  return int.from_bytes(hashlib.blake2b(key.encode(), digest_size=4).digest()) / 2**32
