"""The prefix tokens of Lample and Charton (2020), such as `add x INT- 1 2`.

An integer is a sign and a token per digit. What they have no token for is written `name/arity`
where its name alone would not do, and a decimal as itself.
"""

import functools
import re

from jaxsym.expr.language import Language
from jaxsym.expr.notations import scanning
from jaxsym.expr.notations.infix import PRECEDENCE
from jaxsym.expr.notations.scanning import IS_NAME, IS_NUMERAL, Tokens
from jaxsym.expr.tree import Expr, Node, sized
from jaxsym.files.errors import UserError

_TOKEN = re.compile(r"\S+")
_WITH_ARITY = re.compile(r"(.+)/([0-9]{1,6})").fullmatch
_SIGNS = ("INT+", "INT-")
_DIGITS = frozenset("0123456789")

THEIR_NAMES = {
  **{"add": Node("+", 2), "sub": Node("-", 2), "mul": Node("*", 2), "div": Node("/", 2)},
  **{"pow": Node("^", 2), "neg": Node("-", 1), "ln": Node("log", 1)},
  **{"pow2": Node("square", 1), "pow3": Node("cube", 1)},
}
_TOKENS = {node: token for token, node in THEIR_NAMES.items()}
# Euler's number, which is read but never written.
_EULER = "E"


def read(text: str, language: Language) -> Expr:
  tokens = Tokens(text, _TOKEN)
  words, index, missing = tokens.words, 0, 1
  theirs, own = _tables(language)
  nodes: list[Node] = []
  try:
    while missing:
      word, last = words[index], index
      if word in _SIGNS:
        while words[last + 1] in _DIGITS:
          last += 1
        if last == index:
          raise UserError(f"{word} must be followed by its digits, one to a token")
        node = language.node(word[-1].strip("+") + "".join(words[index + 1 : last + 1]))
      elif word == _EULER and Node("exp", 1) in language.by_node:
        nodes.append(Node("exp", 1))
        node = Node("1")
      elif known := theirs.get(word) or own.get(word):
        node = known
      elif IS_NAME(word) or IS_NUMERAL(word):
        node = language.node(word)
      elif (match := _WITH_ARITY(word)) and _may_have(match[1], int(match[2])):
        node = language.node(match[1], int(match[2]))
      else:
        raise scanning.unexpected(word, "an operand")
      nodes.append(node)
      index, missing = last + 1, missing + node.arity - 1
    if words[index]:
      raise scanning.unexpected(words[index], "the end")
    return sized(nodes)
  except UserError as error:
    raise tokens.error(error, index) from None


def tokens_of(expression: Expr, language: Language) -> list[str]:
  theirs, own = _tables(language)
  tokens: list[str] = []
  for node in expression.nodes:
    if isinstance(node.value, int):
      tokens += [_SIGNS[node.value < 0], *node.name.removeprefix("-")]
    elif theirs.get(_TOKENS.get(node, "")) is node:
      tokens.append(_TOKENS[node])
    elif node.name not in (*theirs, _EULER) and own.get(node.name, Node(node.name)) is node:
      tokens.append(node.name)
    else:
      tokens.append(f"{node.name}/{node.arity}")
  return tokens


def write(expression: Expr, language: Language) -> str:
  return " ".join(tokens_of(expression, language))


@functools.cache
def _tables(language: Language) -> tuple[dict[str, Node], dict[str, Node]]:
  """Returns the nodes that their tokens name, and those that the language's own names do."""
  theirs = {token: node for token, node in THEIR_NAMES.items() if node in language.by_node}
  return theirs, {node.name: node for node in reversed(language.by_node)}


def _may_have(name: str, arity: int) -> bool:
  is_sign = name in PRECEDENCE if arity == 2 else arity == 1 and name in ("-", "!")
  return is_sign or bool(IS_NAME(name))
