"""Rules, and the smaller rules that can be cut out of one.

Each side is a string with one character per symbol, so that searching and replacing run at the
speed of Python's string methods. The low characters are slots, and the others are tokens.
"""

import functools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from jaxsym.encoding.sequences import Vocabulary

MAX_SLOTS = 4

_FIRST_TOKEN = 256
_SLOT = re.compile(f"[\\x00-\\x{_FIRST_TOKEN - 1:x}]")
# The largest piece: symbols in its source, and tokens in a row in its target.
_PIECE_SYMBOLS = 7
_PIECE_TOKENS = 10
# One word may say more.
_WORD_TOKENS = 32

# Tokens, and slots as numbers from 1.
Symbols = Sequence[str | int]


class Rule(NamedTuple):
  """Each slot stands once in the source, in order from 0, and once or more in the target."""

  source: str
  target: str

  @property
  def size(self) -> int:
    return len(self.source) + len(self.target)

  @property
  def words(self) -> frozenset[str]:
    return frozenset(_SLOT.sub("", self.source))

  @property
  def tokens(self) -> frozenset[str]:
    return frozenset(_SLOT.sub("", self.target))

  @property
  def slots(self) -> int:
    return len(slots_in(self.source))

  @property
  def drops_its_words(self) -> bool:
    """Tells whether the output is just that of the one slot, as for brackets."""
    return self.target == "\0"


def slots_in(side: str) -> list[str]:
  return _SLOT.findall(side)


def count_tokens(side: str) -> int:
  return len(side) - len(slots_in(side))


def segments(source: str) -> list[str]:
  """Returns the words before, between and after the slots."""
  return _SLOT.split(source)


def numbered(source: str, target: str) -> Rule:
  numbers = {ord(slot): number for number, slot in enumerate(slots_in(source))}
  return Rule(source.translate(numbers), target.translate(numbers))


def written(symbols: Symbols, vocabulary: Vocabulary) -> str:
  ids = vocabulary.ids
  return "".join([chr(s - 1 if isinstance(s, int) else _FIRST_TOKEN + ids[s]) for s in symbols])


def spelt(side: str, vocabulary: Vocabulary) -> list[str | int]:
  codes, tokens = map(ord, side), vocabulary.tokens
  return [code + 1 if code < _FIRST_TOKEN else tokens[code - _FIRST_TOKEN - 1] for code in codes]


@functools.lru_cache(maxsize=4096)
def pieces(rule: Rule) -> tuple[Rule, ...]:
  """Returns each rule that could be an inner step of this one, or the whole of it.

  A piece's source is a stretch of the rule's that stands there once. Copies of its target cover
  every use of its slots.
  """
  found: dict[Rule, None] = {}
  short, long = (_token_runs(rule.target, most) for most in (_PIECE_TOKENS, _WORD_TOKENS))
  for start in range(len(rule.source)):
    for stop in range(start + 1, min(start + _PIECE_SYMBOLS, len(rule.source)) + 1):
      source = rule.source[start:stop]
      slots = slots_in(source)
      if not slots and rule.source.count(source) == 1:
        found |= dict.fromkeys(Rule(source, target) for target in (short if source[1:] else long))
      elif slots and len(source) > 1 and len(slots) <= MAX_SLOTS:
        found |= dict.fromkeys(numbered(source, each) for each in _covers(rule.target, {*slots}))
  return tuple(found | ({rule: None} if rule.slots <= MAX_SLOTS and rule.source != "\0" else {}))


def _token_runs(target: str, most: int) -> list[str]:
  runs = (
    run[start:stop]
    for run in dict.fromkeys(segments(target))
    for start in range(len(run))
    for stop in range(start + 1, min(start + most, len(run)) + 1)
  )
  return list(dict.fromkeys(runs))


def _covers(target: str, slots: set[str]) -> Iterator[str]:
  first = min(map(target.find, slots))
  before = segments(target[:first])[-1][-_PIECE_TOKENS:]
  for stop in range(first + 1, len(target) + 1):
    if _SLOT.match(target, stop - 1) and target[stop - 1] not in slots:
      return
    for start in range(first - len(before), first + 1):
      if slots.isdisjoint(target.replace(target[start:stop], "")):
        yield target[start:stop]
