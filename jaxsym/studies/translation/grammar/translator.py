"""Translating by the best parse, and by the network where there is none."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from flax import nnx
from jaxtyping import Float

from jaxsym.files.pairs import MAX_TOKENS, Pair, Tokens
from jaxsym.files.progress import passing_bar
from jaxsym.studies.translation.grammar.parsing import Parser
from jaxsym.studies.translation.grammar.rules import Rule, Symbols, segments, spelt, written
from jaxsym.studies.translation.grammar.scorer import ROOT, Scorer, place_of
from jaxsym.studies.translation.translator import Output, Translator

MAX_WORDS = 64
MAX_OUTPUT = 8 * MAX_TOKENS

# Sources that share a chart. It bounds the memory.
_SOURCES_PER_CHART = 2000
_ENCLOSING_SHADE = 0.3


class Derivation(NamedTuple):
  """`output` stops one token past `MAX_OUTPUT`, since each rule could double it."""

  score: float
  rule: int
  span: str
  output: str
  children: tuple[Derivation, ...]


class GrammarTranslator(Translator):
  def __init__(self, *parts: Any, rules: Sequence[Sequence[Symbols]], rngs: nnx.Rngs) -> None:
    super().__init__(*parts)
    self.rules = tuple(self.written(*rule) for rule in rules)
    self.scorer = Scorer(self.rules, rngs)
    self.max_words = MAX_WORDS if rules else MAX_TOKENS

  def written(self, source: Symbols, target: Symbols) -> Rule:
    return Rule(written(source, self.sources), written(target, self.targets))

  def listing(self) -> list[str]:
    """Returns the rules as text, such as `[1] twice -> [1] [1]`."""
    sides = ((spelt(s, self.sources), spelt(t, self.targets)) for s, t in self.rules)
    return [show_rule(*rule) for rule in sides]

  def translate(
    self, sources: Sequence[Tokens], beam: int = 1, lengths: Sequence[int] | None = None
  ) -> list[Output]:
    """`beam` and `lengths` bear on the network only."""
    listing, outputs = self.listing(), {}
    for at, best in enumerate(self._derivations(sources)):
      if best is not None:
        tokens = tuple(map(str, spelt(best.output[:MAX_OUTPUT], self.targets)))
        used = [listing[rule] for rule in _rules_used(best)]
        outputs[at] = Output(tokens, len(best.output) <= MAX_OUTPUT, details={"rules": used})
    if rest := [at for at in range(len(sources)) if at not in outputs]:
      forced = None if lengths is None else [lengths[at] for at in rest]
      guesses = super().translate([sources[at] for at in rest], beam, forced)
      for at, guess in zip(rest, guesses, strict=True):
        outputs[at] = Output(guess.tokens, guess.complete, guess.score, {"rules": []})
    return [outputs[at] for at in range(len(sources))]

  def alignments(self, pairs: Sequence[Pair]) -> list[Float[np.ndarray, "target source"] | None]:
    """For a parse, marks the words of the rule that wrote each token, and faintly those above."""
    found = self._derivations([pair.source for pair in pairs])
    rest = [pair for pair, best in zip(pairs, found, strict=True) if best is None]
    attended = iter(super().alignments(rest) if rest else ())
    return [next(attended) if best is None else self._alignment(best) for best in found]

  def _derivations(self, sources: Sequence[Tokens]) -> list[Derivation | None]:
    if not self.rules:
      return [None] * len(sources)
    table, found = np.asarray(_table(self.scorer)), []
    with passing_bar("Parsing", len(sources)) as bar:
      for at, source in enumerate(sources):
        if at % _SOURCES_PER_CHART == 0:
          best = _viterbi(Parser(self.rules), table)
        found.append(best(ROOT, written(source, self.sources)))
        bar.update()
    return found

  def _alignment(self, derivation: Derivation) -> Float[np.ndarray, "target source"]:
    rule = self.rules[derivation.rule]
    own, blocks, start = np.zeros(len(derivation.span)), [], 0
    for at, words in enumerate(segments(rule.source)):
      own[start : start + len(words)] = 1
      start += len(words)
      for child in derivation.children[at : at + 1]:
        margins = (start, len(own) - start - len(child.span))
        blocks.append(np.pad(self._alignment(child), ((0, 0), margins)))
        start += len(child.span)
    rows = [
      blocks[code] + _ENCLOSING_SHADE * own if code < len(blocks) else own[None]
      for code in map(ord, rule.target)
    ]
    return np.concatenate(rows)[:MAX_OUTPUT]


def show_rule(source: Symbols, target: Symbols) -> str:
  return " ".join(f"[{s}]" if isinstance(s, int) else s for s in (*source, "->", *target))


_table = jax.jit(Scorer.table)


def _viterbi(parser: Parser, table: np.ndarray) -> Callable[[int, str], Derivation | None]:
  """Returns a function that gives the best derivation of a span in a place."""
  row = functools.cache(lambda place: table[place].tolist())

  @functools.cache
  def best(place: int, span: str) -> Any:
    scores = row(place)
    if not (options := scored_edges(span)):
      return None
    inner, rule, children = max(options, key=lambda option: option[0] + scores[option[1]])
    output = parser.rules[rule].target.translate([child.output for child in children])
    return Derivation(inner + scores[rule], rule, span, output[: MAX_OUTPUT + 1], children)

  @functools.cache
  def scored_edges(span: str) -> list[tuple[float, int, tuple[Derivation, ...]]]:
    options = []
    for rule, spans in parser.edges(span):
      children = tuple(best(place_of(rule, slot), each) for slot, each in enumerate(spans))
      options.append((sum(child.score for child in children), rule, children))
    return options

  return best


def _rules_used(derivation: Derivation) -> list[int]:
  return [derivation.rule, *(rule for child in derivation.children for rule in _rules_used(child))]
