"""Infix notation, with Python's precedence for arithmetic and C's for logic."""

import re

from jaxsym.expr.language import Language
from jaxsym.expr.notations import scanning
from jaxsym.expr.notations.scanning import ATOM, IS_NAME, IS_NUMERAL, IS_WILDCARD, Piece, Tokens
from jaxsym.expr.tree import NUMERAL, Expr, Nested, Node, check_size, flattened
from jaxsym.files.errors import UserError

COMPARISON, PRODUCT, UNARY, POWER = 3, 5, 6, 7
PRECEDENCE = {
  "||": 1,
  "&&": 2,
  **dict.fromkeys(("<", "<=", ">", ">=", "==", "!="), COMPARISON),
  **dict.fromkeys("+-", 4),
  **dict.fromkeys("*/%", PRODUCT),
  "^": POWER,
}

_TOKEN = re.compile(rf"{NUMERAL}|{scanning.NAME}|{scanning.WILDCARD}|{scanning.SIGN}")
_IS_TYPE = re.compile(r"(u?int|float)\d+(x\d+)?").fullmatch


def read(text: str, language: Language, wildcards: bool = False) -> Expr:
  tokens = Tokens(text, _TOKEN)
  words = tokens.words
  operands: list[Nested] = []
  # Operators that await operands, by precedence. An open bracket has 0, the index of its first
  # word, and how many operands lay before it.
  waiting: list[tuple[int, Node] | tuple[int, int, int]] = []
  index, culprit, wants_operand, least_nodes = 0, None, True, 1

  def reduce(precedence: int) -> None:
    while waiting and waiting[-1][0] >= precedence:
      node: Node = waiting.pop()[1]  # type: ignore[assignment]
      if precedence == COMPARISON == PRECEDENCE.get(node.name):
        raise UserError("comparisons do not chain. Join them with &&, or add brackets")
      operands[-node.arity :] = [(node, *operands[-node.arity :])]

  try:
    while True:
      word = words[index]
      if wants_operand:
        following = words[index + 1] if word else ""
        if word == "(":
          if _IS_TYPE(following) and words[index + 2] == ")":
            raise UserError(f"casts, such as '({following})', are not supported")
          waiting.append((0, index, len(operands)))
        elif word == "-" and IS_NUMERAL(following) and words[index + 2] not in ("^", "**"):
          operands.append(language.node(f"-{following}"))
          index, wants_operand = index + 1, False
        elif word in ("-", "!"):
          waiting.append((UNARY, language.node(word, 1)))
        elif (is_name := IS_NAME(word)) and following == "(":
          waiting.append((0, index, len(operands)))
          index += 1
        elif word == "let" and IS_NAME(following):
          raise UserError("'let' is not supported. Write its value in the place of its name")
        elif is_name or IS_NUMERAL(word) or (wildcards and IS_WILDCARD(word)):
          operands.append(language.node(word))
          wants_operand = False
        elif word != "+":
          raise scanning.unexpected(word, "an operand")
      elif precedence := PRECEDENCE.get(word := "^" if word == "**" else word):
        check_size(least_nodes := least_nodes + 2)
        reduce(precedence + (precedence == POWER))
        waiting.append((precedence, language.node(word, 2)))
        wants_operand = True
      elif word in (",", ")", ""):
        reduce(1)
        if not waiting:
          if not word:
            return flattened(operands[0])
          raise scanning.unexpected(word, "an operator")
        _, opening, before = waiting[-1]  # type: ignore[misc]
        if not word:
          culprit = opening + (words[opening] != "(")
          raise UserError("this bracket is never closed")
        if word == ",":
          if words[opening] == "(":
            raise scanning.unexpected(word, "an operator")
          wants_operand = True
        else:
          waiting.pop()
          if words[opening] != "(":
            culprit = opening
            function = language.node(words[opening], len(operands) - before)
            operands[before:], culprit = [(function, *operands[before:])], None
      else:
        raise _misplaced(word, words[index - 1])
      index += 1
  except UserError as error:
    raise tokens.error(error, index, culprit) from None


def _misplaced(word: str, previous: str) -> UserError:
  if word == "[":
    return UserError(f"loads, such as '{previous[:40]}[...]', are not supported")
  if word == "f" and "." in previous:
    return UserError(f"float constants, such as '{previous[:40]}f', are not supported")
  if word == "=":
    return UserError("'=' is no operator. Give one side alone, or compare with '=='")
  hint = ". A product needs its '*'" if word == "(" or IS_NAME(word) else ""
  return UserError(f"{scanning.unexpected(word, 'an operator')}{hint}")


def write(expression: Expr, power: str = "**") -> str:
  """Writes the fewest brackets that keep the tree."""

  def spelt(node: Node) -> tuple[int, list[Piece]]:
    tight = {"*": "*", "/": "/", "^": power}
    return layout(node, tight.get(node.name, f" {node.name} "))

  # Without brackets, a negated number would read back as a negative one.
  nodes, minus = expression.nodes, Node("-", 1)
  if minus in nodes:
    marked = (
      Node(f"({node.name})") if before is minus and node.value is not None else node
      for before, node in zip((None, *nodes), nodes, strict=False)
    )
    expression = Expr(tuple(marked))
  return scanning.render(expression, spelt)


def layout(node: Node, sign: str) -> tuple[int, list[Piece]]:
  """Returns a node's precedence and pieces, with `sign` between two operands."""
  if not node.arity:
    return UNARY if node.name.startswith("-") else ATOM, [node.name]
  if node.arity == 1 and node.name in ("-", "!"):
    return UNARY, [node.name, POWER]
  if node.arity != 2 or not (precedence := PRECEDENCE.get(node.name)):
    return ATOM, scanning.listed(f"{node.name}(", node.arity, ", ", ")")
  if precedence == POWER:
    return POWER, [ATOM, sign, POWER]
  return precedence, [precedence + (precedence == COMPARISON), sign, precedence + 1]
