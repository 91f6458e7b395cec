"""Expressions as a model's tokens."""

import functools
import re
from typing import Literal

from jaxsym.expr.language import Language
from jaxsym.expr.notations import infix, scanning
from jaxsym.expr.tree import Expr, Node
from jaxsym.files.errors import UserError
from jaxsym.files.pairs import Tokens

# `bracketed` is infix with every inner operation in brackets. A prefix token is `name/arity`.
Style = Literal["infix", "bracketed", "prefix"]

# Marks a sign or digit that more digits follow. In a tree, the rest is its one operand.
_MORE = "_"
_IS_PART = re.compile(rf"[-0-9]{_MORE}").fullmatch
NUMBER_TOKENS = (*"0123456789", *(each + _MORE for each in "-0123456789"))


def spell(expression: Expr, style: Style, digits: bool) -> Tokens:
  """With `digits`, an integer is a token for each digit."""
  if style == "prefix":
    return tuple([token for node in expression.nodes for token in _tokens(node, digits)])
  return tuple(scanning.render(expression, _LAYOUTS[style, digits], (" ( ", " ) ")).split())


def unspell(tokens: Tokens, style: Style, language: Language) -> Expr | None:
  """Returns None if the tokens are no expression."""
  words = [""]
  for token in tokens:
    words[-1] += token[:-1] if _IS_PART(token) else token
    words += [""] * (not _IS_PART(token))
  try:
    if words.pop():
      return None
    if style != "prefix":
      return infix.read(" ".join(words), language)
    missing, nodes = 1, []
    for word in words:
      arity = arity_of(word)
      nodes.append(Node(word.rpartition("/")[0] if arity else word, arity))
      if not missing or (nodes[-1].value is None and re.match(r"-?[0-9]|-.", nodes[-1].name)):
        return None
      missing += arity - 1
    return None if missing else Expr(tuple(nodes))
  except UserError:
    return None


def arity_of(token: str) -> int:
  name, _, arity = token.rpartition("/")
  return int(arity) if name else int(bool(_IS_PART(token)))


@functools.lru_cache(maxsize=2**12)
def _tokens(node: Node, digits: bool) -> Tokens:
  if digits and isinstance(node.value, int):
    return (*(each + _MORE for each in node.name[:-1]), node.name[-1])
  return (f"{node.name}/{node.arity}" if node.arity else node.name,)


@functools.lru_cache(maxsize=2**12)
def _layout(bracketed: bool, digits: bool, node: Node) -> tuple[int, list[scanning.Piece]]:
  precedence, pieces = infix.layout(node, node.name)
  if not node.arity:
    return precedence, [f" {' '.join(_tokens(node, digits))} "]
  least = scanning.ATOM if bracketed and precedence < scanning.ATOM else 0
  spaced = (f" {p.replace('(', ' (')} " if isinstance(p, str) else max(p, least) for p in pieces)
  return precedence, list(spaced)


_LAYOUTS = {
  (style, digits): functools.partial(_layout, style == "bracketed", digits)
  for style in ("infix", "bracketed")
  for digits in (False, True)
}
