"""Writing LaTeX. A name is only ever text in it."""

import re
import string

from jaxsym.expr.language import Language
from jaxsym.expr.notations import infix, scanning
from jaxsym.expr.notations.scanning import ATOM, Piece
from jaxsym.expr.tree import Expr, Node

_IS_GREEK = re.compile(
  "alpha|beta|epsilon|zeta|eta|iota|kappa|mu|nu|rho|tau|chi|[Gg]amma|[Dd]elta|[Tt]heta|[Ll]ambda"
  "|[Xx]i|[Pp]i|[Ss]igma|[Uu]psilon|[Pp]hi|[Pp]si|[Oo]mega"
).fullmatch
_IS_BUILT_IN = re.compile("exp|log|(sin|cos|tan|cot)h?|sec|csc|min|max").fullmatch
_SIGNS = {
  **{"*": r"\cdot", "%": r"\bmod", "<=": r"\le", ">=": r"\ge", "==": "=", "!=": r"\ne"},
  **{"&&": r"\land", "||": r"\lor"},
}
_ESCAPES = str.maketrans(
  {each: f"\\{each}" for each in "_$#%&{}"} | {"\\": r"\backslash ", "^": r"\wedge ", "~": r"\sim "}
)


def write(expression: Expr, language: Language) -> str:
  def layout(node: Node) -> tuple[int, list[Piece]]:
    operator = language.by_node.get(node)
    if operator and operator.latex:
      template: list[Piece] = []
      for text, field, *_ in string.Formatter().parse(operator.latex):
        template += [text, 0] if field else [text]
      return ATOM, template
    precedence, pieces = infix.layout(node, f" {_SIGNS.get(node.name, node.name)} ")
    if node.value is not None:
      digits, _, exponent = node.name.lower().partition("e")
      scaled = rf"{digits} \cdot 10^{{{int(exponent or 0)}}}"
      return (infix.PRODUCT, [scaled]) if exponent else (precedence, pieces)
    if not node.arity:
      return ATOM, [_variable(node.name)]
    if node is Node("^", 2):
      return infix.POWER, ["{", ATOM, "}^{", 0, "}"]
    if node is Node("/", 2) and language.values == "real":
      return infix.POWER, [r"\frac{", 0, "}{", 0, "}"]
    if node is Node("!", 1):
      return precedence, [r"\lnot ", infix.POWER]
    if precedence < ATOM:
      return precedence, pieces
    name = node.name.translate(_ESCAPES)
    name = f"\\{name}" if _IS_BUILT_IN(name) else rf"\operatorname{{{name}}}"
    return ATOM, scanning.listed(rf"{name}\left(", node.arity, ", ", r"\right)")

  return scanning.render(expression, layout, (r"\left(", r"\right)"))


def _variable(name: str) -> str:
  if match := re.fullmatch(r"([A-Za-z]+)(?:_([A-Za-z0-9]+)|([0-9]+))", name):
    return f"{_word(match[1])}_{{{_word(match[2] or match[3])}}}"
  return _word(name)


def _word(word: str) -> str:
  if _IS_GREEK(word):
    return f"\\{word}"
  return (
    word if re.fullmatch("[A-Za-z]'*|[0-9]+", word) else rf"\mathrm{{{word.translate(_ESCAPES)}}}"
  )
