"""Finding every derivation of a source, and those that give a wanted target."""

import collections
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from jaxsym.studies.translation.grammar.rules import Rule, segments


class Edge[Node](NamedTuple):
  """One way to derive a node: a rule's place in the grammar, and what fills its slots."""

  rule: int
  children: tuple[Node, ...]


class Parser:
  """A chart that is keyed by the words of a span, so that all sentences share it."""

  def __init__(self, rules: Sequence[Rule]) -> None:
    self.rules = rules
    self._chart: dict[str, list[Edge[str]]] = {}
    self._literal = collections.defaultdict(list)
    self._by_word = collections.defaultdict(list)
    for index, rule in enumerate(rules):
      parts = segments(rule.source)
      if len(parts) == 1:
        self._literal[rule.source].append(index)
      else:
        self._by_word["".join(parts)[:1]].append((index, parts))

  def edges(self, span: str) -> list[Edge[str]]:
    """Returns each way to derive the span; none if it does not parse."""
    if (found := self._chart.get(span)) is None:
      self._chart[span] = found = [Edge(index, ()) for index in self._literal.get(span, ())]
      for word in ("", *dict.fromkeys(span)):
        for index, parts in self._by_word.get(word, ()):
          if span.startswith(parts[0]) and span.endswith(parts[-1]):
            inner = span[len(parts[0]) : len(span) - len(parts[-1])]
            found += [Edge(index, children) for children in self._fillings(inner, parts[1:-1])]
    return found

  def _fillings(self, span: str, separators: list[str]) -> Iterator[tuple[str, ...]]:
    if not separators:
      if span and self.edges(span):
        yield (span,)
      return
    at, width = 0, len(separators[0])
    while 0 < (at := span.find(separators[0], at + 1)) < len(span) - width:
      if self.edges(span[:at]):
        yield from (
          (span[:at], *rest) for rest in self._fillings(span[at + width :], separators[1:])
        )

  def derives(self, pair: Rule) -> bool:
    return pair.target in Alignment(self, pair.target).outputs(pair.source)

  def underivable(self, pairs: Sequence[Rule]) -> list[Rule]:
    return [pair for pair in pairs if not self.derives(pair)]


class Alignment:
  """The derivations whose outputs lie within one target. Their nodes are (span, output) pairs."""

  def __init__(self, parser: Parser, target: str) -> None:
    self._parser, self._target = parser, target
    self._chart: dict[str, dict[str, list[Edge[tuple[str, str]]]]] = {}

  def outputs(self, span: str) -> dict[str, list[Edge[tuple[str, str]]]]:
    if (found := self._chart.get(span)) is None:
      self._chart[span] = found = {}
      for index, children in self._parser.edges(span):
        pattern = self._parser.rules[index].target
        for parts in itertools.product(*map(self.outputs, children)):
          # Slots are the characters from 0, so a tuple serves as the table.
          if (output := pattern.translate(parts)) in self._target:
            edge = Edge(index, tuple(zip(children, parts, strict=True)))
            found.setdefault(output, []).append(edge)
    return found

  def edges(self, node: Sequence[str]) -> list[Edge[tuple[str, str]]]:
    return self.outputs(node[0]).get(node[1], [])
