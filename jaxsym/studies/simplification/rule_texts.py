"""Writing like rules once.

A line with `[a|b]` stands for one rule with each choice, and all the brackets of a line choose
together. `{a|b}` is a second, independent choice. `OR` is `||`.
"""

import itertools
import re
from collections.abc import Mapping

from jaxsym.expr.language import Language
from jaxsym.expr.rules import Rules, parse_rules


def rules_from(groups: Mapping[str, str], language: Language) -> Rules:
  """Each rule takes the name of its group."""
  lines = [
    f"{name}: {rule.replace('OR', '||')}"
    for name, text in groups.items()
    for line in text.strip().splitlines()
    for chosen in _choices(line, r"\[(.*?)]")
    for rule in _choices(chosen, r"\{(.*?)}")
  ]
  return parse_rules("\n".join(lines), language)


def _choices(line: str, bracket: str) -> list[str]:
  parts = re.split(bracket, line)
  options = zip(*(part.split("|") for part in parts[1::2]), strict=True)
  texts = (itertools.zip_longest(parts[::2], chosen, fillvalue="") for chosen in options)
  return ["".join(itertools.chain(*text)) for text in texts] or [line]
