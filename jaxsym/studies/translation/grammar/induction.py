"""Inducing rules from pairs, bottom up.

The piece that most residues agree on becomes the next rule. Then rules are dropped, or swapped for
simpler ones, wherever the pairs can still be derived.
"""

import collections
import functools
import itertools
import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

from jaxsym.studies.translation.grammar.evidence import LEAST_SHARE, Evidence, Leaning
from jaxsym.studies.translation.grammar.parsing import Alignment, Edge, Parser
from jaxsym.studies.translation.grammar.residues import residue
from jaxsym.studies.translation.grammar.rules import Rule, count_tokens, pieces

MAX_RULES = 1000

# Pairs that join the search in each round, the shortest first.
_PAIRS_PER_ROUND = 300
_USUAL_WORDS = 11
_PAIRS_COMPARED = 600
_ROUNDS = 6
_RELEARNINGS = 6
_EXCEPTIONS = 200
_FEW_PAIRS = 20
_ATTEMPTS = 100
_TRUSTS = (0.85, 0.6, 0.0)
# Bits for each symbol of a rule, against those spent in choosing among derivations.
_SYMBOL_BITS = 8


def induce(pairs: Sequence[Rule]) -> list[Rule]:
  """Returns rules for distinct pairs, which come shortest first; none, if none predict them."""
  rules, sample = _search(pairs, frozenset(), None), pairs[:: 1 + len(pairs) // _PAIRS_COMPARED]
  # A word that is never first or last may be an operator, although it has an output of its own.
  # As part of a larger rule, it can have its own precedence.
  inner = {rule.source for rule in rules if len(rule.source) == 1}
  inner -= {pair.source[end] for pair in pairs for end in (0, -1)}
  if inner and not all(rule.words for rule in rules):
    rules = _briefest([rules, _search(pairs, frozenset(inner), rules)], sample)
  if _hopeless(rules, sample):
    return []
  return rules + Parser(rules).underivable(pairs)[:_EXCEPTIONS]


def _hopeless(rules: list[Rule], pairs: Sequence[Rule]) -> bool:
  """Tells whether the rules leave over half of what a target says to chance."""
  per_token = math.log2(1 + len({token for pair in pairs for token in pair.target}))
  spelt_out = [per_token * len(pair.target) for pair in pairs]
  left = sum(map(min, _choice_bits(rules, pairs), spelt_out, strict=True))
  return len(pairs) > _FEW_PAIRS and left > sum(spelt_out) / 2


def _search(
  pairs: Sequence[Rule], operators: frozenset[str], rival: list[Rule] | None
) -> list[Rule]:
  """Studies more pairs in each round. It gives up once it falls far behind the rival."""
  rules: list[Rule] = []
  studied: list[Rule] = []
  missed, leanings = list(pairs), [Leaning(trust, operators) for trust in _TRUSTS]
  for _ in range(_ROUNDS):
    seen, before = set(studied), rules
    studied += _affordable([pair for pair in missed if pair not in seen])
    options = []
    for leaning in leanings:
      options.append(_simplified(_grown(rules, studied, leaning), studied, leaning))
      if rival is not None and _bits(options[0], studied) > 2 * _bits(rival, studied):
        return rival
      if not Parser(options[-1]).underivable(studied):
        break
    rules = _briefest(options, studied)
    if _hopeless(rules, studied):
      break
    rules = _relearnt(rules, studied, leanings[0])
    missed = Parser(rules).underivable(pairs)
    if not missed or rules == before:
      break
  if missed:
    rules = _simplified(_with_rare_words(rules, missed, pairs), [*studied, *missed], leanings[0])
  return rules


def _affordable(pairs: Sequence[Rule]) -> list[Rule]:
  """Returns the first few. They are fewer if long, since parsing takes the cube of the length."""
  spent = itertools.accumulate(max(len(pair.source), _USUAL_WORDS) ** 3 for pair in pairs)
  count = sum(total <= _PAIRS_PER_ROUND * _USUAL_WORDS**3 for total in spent)
  return list(pairs[: max(count, 2 * _FEW_PAIRS)])


def _grown(rules: list[Rule], pairs: Sequence[Rule], leaning: Leaning) -> list[Rule]:
  """Adds pieces for as long as any is shared by pairs that cannot yet be derived."""
  rules, evidence = list(rules), Evidence(leaning)
  waiting = affected = list(pairs)
  while len(rules) < MAX_RULES:
    parser = Parser(rules)
    derived = {pair for pair in affected if evidence.update(pair, parser)}
    if (piece := evidence.best({*rules})) is None:
      break
    rules.append(piece)
    waiting = [pair for pair in waiting if pair not in derived]
    affected = list(_able_to_use([piece], waiting))
  return rules


def _relearnt(rules: list[Rule], pairs: Sequence[Rule], leaning: Leaning) -> list[Rule]:
  """Forgets each word that has several rules, and learns it again now that the rest are known."""
  groups = collections.defaultdict(list)
  for rule in rules:
    for word in sorted(rule.words) or [""]:
      groups[word].append(rule)
  doubtful = dict.fromkeys(tuple(group) for group in groups.values() if len(group) > 1)
  for group in sorted(doubtful, key=len, reverse=True)[:_RELEARNINGS]:
    if set(group) <= set(rules):
      regrown = _grown([rule for rule in rules if rule not in group], pairs, leaning)
      if set(regrown) != set(rules):
        rules = _briefest([rules, _simplified(regrown, pairs, leaning)], pairs)
  return rules


def _with_rare_words(
  rules: list[Rule], missed: Sequence[Rule], pairs: Sequence[Rule]
) -> list[Rule]:
  """Learns from single pairs, each by the simplest piece of rare words that derives it."""

  @functools.cache
  def rare(words: frozenset[str]) -> bool:
    return sum(words.issubset(pair.source) for pair in pairs) * LEAST_SHARE <= 1

  parser = Parser(rules)
  for pair in _affordable(missed):
    if len(parser.rules) < MAX_RULES and not parser.derives(pair):
      new = pair.words.difference(*(rule.words for rule in parser.rules))
      fitting = [piece for piece in pieces(residue(parser, pair) or pair) if new <= piece.words]
      # Known words are rare in any new combination, so they must be rare one by one.
      fitting = [p for p in fitting if new or all(map(rare, [*map(frozenset, p.words or [""])]))]
      trials = (Parser([*parser.rules, p]) for p in sorted(fitting, key=_simplicity)[:_ATTEMPTS])
      parser = next((trial for trial in trials if trial.derives(pair)), parser)
  return list(parser.rules)


def _simplified(rules: list[Rule], pairs: Sequence[Rule], leaning: Leaning) -> list[Rule]:
  """Drops and simplifies rules, the largest first, while all derivable pairs stay so."""
  pairs = list(filter(Parser(rules).derives, pairs))
  while True:
    before = rules
    for rule in sorted(rules, key=_simplicity, reverse=True):
      for leaving, entering in _simplifications(rule, rules, leaning) if rule in rules else ():
        trial = [each for each in rules if each not in leaving] + entering
        if all(map(Parser(trial).derives, _able_to_use(leaving, pairs))):
          # A rule that is not needed may still be worth keeping, if the others are ambiguous.
          rules = _briefest([trial, rules], _affordable([*_able_to_use(leaving, pairs)]))
          if rules is trial:
            break
    if rules == before:
      return rules


def _simplifications(
  rule: Rule, rules: list[Rule], leaning: Leaning
) -> Iterator[tuple[list[Rule], list[Rule]]]:
  """Yields rules to take out, and rules to put in their place."""
  yield [rule], []
  for closing in rules if rule.drops_its_words and rule.source[-1] == "\0" else ():
    if closing.drops_its_words and closing.source[0] == "\0":  # They may be a pair of brackets.
      yield [rule, closing], [Rule(rule.source + closing.source[1:], "\0")]
  for joiner in rules if rule.drops_its_words else ():
    if not joiner.words:  # The words may mark this one use of it.
      yield [rule], [Rule(rule.source.replace("\0", joiner.source), joiner.target)]
  form = residue(Parser([each for each in rules if each != rule]), rule)
  options = dict.fromkeys([*pieces(rule), *(pieces(form) if form else ())])
  simpler = [piece for piece in options if _simplicity(piece) < _simplicity(rule)]
  for piece in sorted(simpler, key=_simplicity)[:_ATTEMPTS]:
    if piece.words and not piece.drops_its_words and leaning.allows(piece):
      # It must replace every rule for its words, or it would only add a second reading.
      yield [each for each in rules if piece.words <= each.words], [piece]


def _briefest(options: list[list[Rule]], pairs: Sequence[Rule]) -> list[Rule]:
  return min(options, key=lambda rules: _bits(rules, pairs)) if options[1:] else options[0]


def _bits(rules: list[Rule], pairs: Sequence[Rule]) -> float:
  """Returns the length of a description of the rules, and of each target given its source."""
  choices = zip(_choice_bits(rules, pairs), pairs, strict=True)
  bits = sum(_SYMBOL_BITS * pair.size if math.isinf(cost) else cost for cost, pair in choices)
  return bits + _SYMBOL_BITS * sum(rule.size for rule in rules)


def _choice_bits(rules: list[Rule], pairs: Sequence[Rule]) -> Iterator[float]:
  """Yields what it takes to pick a right derivation of each pair, were all equally likely."""
  parser = Parser(rules)
  every = _counter(parser.edges)
  for pair in pairs:
    right = _counter(Alignment(parser, pair.target).edges)(pair)
    yield math.log2(every(pair.source) / right) if right else math.inf


def _counter(edges_of: Callable[[Any], Sequence[Edge[Any]]]) -> Callable[[Hashable], int]:
  @functools.cache
  def derivations(node: Hashable) -> int:
    return sum(math.prod(map(derivations, edge.children)) for edge in edges_of(node))

  return derivations


def _able_to_use(rules: Sequence[Rule], pairs: Sequence[Rule]) -> Iterator[Rule]:
  needs = {rule.words for rule in rules}
  return (pair for pair in pairs if any(words.issubset(pair.source) for words in needs))


def _simplicity(rule: Rule) -> tuple[int, int]:
  return count_tokens(rule.source + rule.target), rule.size
