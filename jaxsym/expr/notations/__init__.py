"""Expressions as text. Reading never runs any of it."""

import re
from typing import Literal

from jaxsym.expr.language import Language
from jaxsym.expr.languages import as_language
from jaxsym.expr.notations import infix, latex, prefix, sexpr
from jaxsym.expr.notations.scanning import ParseError
from jaxsym.expr.tree import Expr, Operand, as_operand
from jaxsym.files.errors import unknown_name

Notation = Literal["infix", "sexpr", "prefix"]

READERS = {"infix": infix.read, "sexpr": sexpr.read, "prefix": prefix.read}

# What may be the operator of an S-expression.
_HEAD = re.compile(r"\s*\(\s*([^\s()]+)\s").match


def parse(text: str, language: Language | str = "real", notation: Notation | None = None) -> Expr:
  """Reads an expression, by default in whichever notation it is in."""
  language = as_language(language)
  if notation is None:
    return recognise(text, language)[0]
  if notation not in READERS:
    raise unknown_name("notation", notation, READERS)
  return READERS[notation](text, language)  # type: ignore[operator]


def recognise(text: str, language: Language) -> tuple[Expr, Notation]:
  """Also returns the notation. Of several failures, that of the longest reading is raised."""
  readings: dict[Expr, Notation] = {}
  errors, head = [], (match := _HEAD(text)) and match[1]
  # As infix, `(sqrt -1)` would subtract from a variable. Only `(- a -1)` is in real doubt.
  order: list[Notation] = ["infix", "sexpr", "prefix"]
  if head != "-" and any(each.name == head and each.arity for each in language.operators):
    order = ["sexpr", "infix"]
  for notation in order:
    try:
      readings.setdefault(parse(text, language, notation), notation)
    except ParseError as error:
      errors.append(error)
    if readings and (head != "-" or notation == "sexpr"):
      break
  if len(readings) > 1:
    raise ParseError("this is both infix and an S-expression, which differ. Name one", text, 0)
  if not readings:
    # `(let v = ...` reads further as an S-expression, but is none.
    errors = errors[:1] if "not supported" in errors[0].cause else errors
    raise max(errors, key=lambda error: error.reach)
  return next(iter(readings.items()))


def write(
  expression: Expr | str,
  notation: Notation | Literal["latex"] = "infix",
  language: Language | str = "real",
) -> str:
  if isinstance(expression, str):
    expression = parse(expression, language)
  if notation in ("prefix", "latex"):
    return (prefix if notation == "prefix" else latex).write(expression, as_language(language))
  if notation not in READERS:
    raise unknown_name("notation", notation, [*READERS, "latex"])
  return infix.write(expression) if notation == "infix" else sexpr.write(expression)


def as_expression(given: Operand | str, language: Language) -> Expr:
  if isinstance(given, str):
    return parse(given, language)
  expression = as_operand(given)
  for node in set(expression.nodes):
    language.node(node.name, node.arity)  # Refuses what the language lacks.
  return expression
