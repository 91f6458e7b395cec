"""Which piece the residues of the pairs support best."""

import collections
import functools
from collections.abc import Callable
from typing import NamedTuple

from jaxsym.studies.translation.grammar.parsing import Parser
from jaxsym.studies.translation.grammar.residues import residue
from jaxsym.studies.translation.grammar.rules import Rule, pieces

# A piece must fit this share of the pairs that have its words. Less is coincidence.
LEAST_SHARE = 0.1

_SURE_OF_A_WORD = 0.8


class Leaning(NamedTuple):
  """What one search prefers.

  Attributes:
    trust: A piece that fits this share of the residues with its source comes before any piece
      that drops a word. Such a piece fits anywhere, so it would hide what the word does.
    operators: Words that no rule may begin or end with.
  """

  trust: float
  operators: frozenset[str] = frozenset()

  def allows(self, rule: Rule) -> bool:
    return self.operators.isdisjoint((rule.source[0], rule.source[-1]))


class Evidence:
  def __init__(self, leaning: Leaning) -> None:
    self._leaning = leaning
    self._residues: dict[Rule, Rule | None] = {}
    self._counts: collections.Counter[Rule] = collections.Counter()
    self._sources: collections.Counter[str] = collections.Counter()
    self._shared: dict[Rule, tuple[frozenset[str], frozenset[str]]] = {}
    # The pairs that could have shown a piece, by each symbol of their sources and targets.
    self._by_word: dict[str, set[Rule]] = collections.defaultdict(set)
    self._by_token: dict[str, set[Rule]] = collections.defaultdict(set)

  def update(self, pair: Rule, parser: Parser) -> bool:
    """Takes in a pair under new rules, and tells whether they derive it."""
    derived = parser.derives(pair)
    old, new = self._residues.get(pair), None if derived else residue(parser, pair)
    self._residues[pair] = new
    for index, side in zip((self._by_word, self._by_token), pair, strict=True):
      for symbol in {"", *side}:
        (index[symbol].add if derived or new else index[symbol].discard)(pair)
    for form, change in ((old, -1), (new, 1)):
      if form and old != new:
        self._count(pieces(form), change)
    return derived

  def best(self, taken: set[Rule]) -> Rule | None:
    with_words, with_tokens = _pairs_with(self._by_word), _pairs_with(self._by_token)

    @functools.cache
    def owned(words: frozenset[str], tokens: frozenset[str]) -> float:
      seen = with_tokens(tokens)
      return max(len(seen & self._by_word[word]) for word in words or [""]) / len(seen)

    merits = {}
    for piece, (words, tokens) in self._shared.items():
      count = self._counts[piece]
      if (share := count / len(with_words(words))) >= LEAST_SHARE and piece not in taken:
        # A token that is mostly seen without any of the words is not theirs.
        ownership = owned(words, tokens) if tokens else 1
        rank = self._rank(piece, ownership * count / self._sources[piece.source])
        # Of two that fit equally often, the better explains more of the target with less.
        merits[piece] = rank, count * share * ownership * len(piece.target), -len(piece.source)
    return max(merits, key=merits.__getitem__, default=None)

  def _rank(self, piece: Rule, precision: float) -> float:
    if precision >= _SURE_OF_A_WORD and len(piece.source) == 1:
      return 3 + precision
    if piece.drops_its_words:
      return 1
    return 2 if precision >= self._leaning.trust else 0

  def _count(self, found: tuple[Rule, ...], change: int) -> None:
    for source in {piece.source for piece in found}:
      self._sources[source] += change
    for piece in found:
      self._counts[piece] += change
      if self._counts[piece] < 2:
        self._shared.pop(piece, None)
      elif piece not in self._shared and self._leaning.allows(piece):
        self._shared[piece] = piece.words, piece.tokens


def _pairs_with(index: dict[str, set[Rule]]) -> Callable[[frozenset[str]], set[Rule]]:
  return functools.cache(lambda each: set.intersection(*(index[one] for one in each or [""])))
