"""S-expressions, such as `(+ x (* 2 y))`."""

import functools
import re

from jaxsym.expr.language import Language
from jaxsym.expr.notations import scanning
from jaxsym.expr.notations.infix import PRECEDENCE
from jaxsym.expr.notations.scanning import ATOM, IS_NAME, IS_NUMERAL, Piece, Tokens
from jaxsym.expr.tree import Expr, Nested, Node, flattened
from jaxsym.files.errors import UserError

_TOKEN = re.compile(r"[()]|[^\s()]+")
# With more than two operands, these group to the left.
_CHAINED = ("+", "-", "*", "&&", "||", "min", "max")


def read(text: str, language: Language) -> Expr:
  tokens = Tokens(text, _TOKEN)
  words, index, culprit = tokens.words, 0, None
  operands: list[Nested] = []
  # For each open bracket: the index of its operator, and how many operands lay before it.
  opened: list[tuple[int, int]] = []
  try:
    while opened or not operands:
      word = words[index]
      if word == "(":
        index += 1
        if not (IS_NAME(words[index]) or words[index] in (*PRECEDENCE, "**", "!")):
          raise scanning.unexpected(words[index], "an operator")
        opened.append((index, len(operands)))
      elif word == ")" and opened and len(operands) > opened[-1][1]:
        culprit, before = opened.pop()
        operands[before:], culprit = [_applied(words[culprit], operands[before:], language)], None
      elif IS_NAME(word) or IS_NUMERAL(word):
        operands.append(language.node(word))
      else:
        raise scanning.unexpected(word, "an operand" if word or not opened else "a closing bracket")
      index += 1
    if words[index]:
      raise scanning.unexpected(words[index], "the end")
    return flattened(operands[0])
  except UserError as error:
    raise tokens.error(error, index, culprit) from None


def _applied(name: str, operands: list[Nested], language: Language) -> Nested:
  if name in _CHAINED and len(operands) > 2 and Node(name, 2) in language.by_node:
    return functools.reduce(lambda left, right: (Node(name, 2), left, right), operands)
  name = "^" if name == "**" else name
  if not IS_NAME(name) and len(operands) not in {"-": (1, 2), "!": (1,)}.get(name, (2,)):
    raise UserError(f"'{name}' cannot take {len(operands)} operand{'s' * (len(operands) > 1)}")
  return (language.node(name, len(operands)), *operands)


def write(expression: Expr) -> str:
  def layout(node: Node) -> tuple[int, list[Piece]]:
    pieces = scanning.listed(f"({node.name} ", node.arity, " ", ")")
    return ATOM, pieces if node.arity else [node.name]

  return scanning.render(expression, layout)
