"""Reading a corpus of real formulas."""

import logging
import os
import re

from jaxsym.expr.language import Language
from jaxsym.expr.notations import infix
from jaxsym.expr.reading import read_examples
from jaxsym.expr.tree import Expr, call
from jaxsym.files.errors import UserError
from jaxsym.files.text import read_lines

# The Wikipedia file of Guimerà et al. (2020) gives each formula as LaTeX, as SymPy's constructors,
# and in two printed forms.
_WIKIPEDIA_FIELDS = " ||| "
_SYMBOL = re.compile(r"Symbol\('([^']*)'\)")

_log = logging.getLogger(__name__)


def read_formulas(path: str | os.PathLike[str], language: Language) -> list[Expr]:
  """Reads the Wikipedia file, or the inputs of any file of expressions."""
  rows = [line.text.split(_WIKIPEDIA_FIELDS) for line in read_lines(path) if line.text.strip()]
  if not any(len(row) == 4 for row in rows[:2]):
    return [example.input for example in read_examples(path, language)]
  formulas = [each for row in rows if len(row) == 4 and (each := _formula(row, language))]
  if len(formulas) < len(rows):
    _log.info("%s: %d lines hold no real formula.", path, len(rows) - len(formulas))
  return formulas


def _formula(row: list[str], language: Language) -> Expr | None:
  """The printed form holds names such as `V_(90)`, which only the constructors tell from calls."""
  names: dict[str, str] = {}
  for name in _SYMBOL.findall(row[1]):
    plain = re.sub(r"[\W_]+", "_", name).strip("_")
    plain = plain if plain.isidentifier() else f"v{plain}"
    while plain in names.values() and name not in names:
      plain += "_"
    names.setdefault(name, plain)
  odd = sorted((re.escape(name) for name in names if names[name] != name), key=len, reverse=True)
  text = re.sub(rf"(?<!\w)(?:{'|'.join(odd)})", lambda m: names[m[0]], row[3]) if odd else row[3]
  try:
    formula = infix.read(text, language)
  except UserError:
    return None
  formula = formula if "E" in names else formula.substitute({"E": call("exp", 1)})
  known = all(not node.arity or node in language.by_node for node in formula.nodes)
  return formula if known and {*language.variables(formula)} <= {*names.values()} else None
