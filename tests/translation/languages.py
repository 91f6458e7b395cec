"""Small made-up languages. Each function returns training pairs, and test pairs unlike them."""

import itertools
import random

from jaxsym.files.pairs import Pair


def _pairs(texts):
  return [Pair(tuple(source.split()), tuple(target.split())) for source, target in texts]


def commands():
  """Modifiers come first. Training shows 'zup' only alone, and never 'five' with 'ring'."""
  verbs = {"dax": "D ", "wif": "W GO ", "lug": "L ", "zup": "Z "}
  phrases = dict(verbs)
  for (verb, step), (way, turn) in itertools.product(verbs.items(), [("up", "U "), ("dn", "N ")]):
    phrases |= {f"{way} {verb}": step + turn, f"ring {way} {verb}": (turn + step) * 3}
  clauses = phrases | {
    f"{word} {phrase}": actions * times
    for phrase, actions in phrases.items()
    for word, times in (("two", 2), ("five", 5))
  }
  joined = {}
  for (a, first), (b, second) in itertools.product(clauses.items(), repeat=2):
    joined |= {f"{a} ere {b}": second + first, f"{a} then {b}": f"{first} WAIT {second}"}
  texts = [*clauses.items(), *random.Random(0).sample(sorted(joined.items()), 500)]
  new = [(s, t) for s, t in texts if (s != "zup" and "zup" in s) or "five ring" in s]
  return _pairs(text for text in texts if text not in new), _pairs(new)


def arithmetic():
  """Infix to postfix, with brackets and two levels of precedence. The tests nest deeper."""
  chance = random.Random(0)

  def expression(depth):
    if depth == 0 or chance.random() < 0.2:
      name = chance.choice("abcdef")
      return name, name.upper(), 3
    operator, level = chance.choice([("+", 1), ("-", 1), ("*", 2)])
    (a, first, left), (b, second, right) = expression(depth - 1), expression(depth - 1)
    a, b = a if left >= level else f"( {a} )", b if right > level else f"( {b} )"
    return f"{a} {operator} {b}", f"{first} {second} {operator}", level

  return [
    _pairs(expression(depth)[:2] for _ in range(count)) for depth, count in ((2, 300), (4, 30))
  ]
