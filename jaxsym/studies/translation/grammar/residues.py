"""What is left of a pair once the spans that can be derived are replaced by slots."""

import math

from jaxsym.studies.translation.grammar.parsing import Alignment, Parser
from jaxsym.studies.translation.grammar.rules import Rule, count_tokens, numbered, slots_in

# A span's start and stop, and its outputs that lie within the target.
_Chunk = tuple[int, int, list[str]]

_SPLITS = 6


def residue(parser: Parser, pair: Rule) -> Rule | None:
  """Returns None if two spans claim one output, as where a word occurs twice.

  Long spans go first. One is split again if that explains more of the target. The pair may have
  slots already.
  """
  alignment, size = Alignment(parser, pair.target), len(pair.source)
  chunks = [
    (start, start + length, [*outputs])
    for length in range(size, 0, -1)
    for start in range(size - length + 1)
    if (outputs := alignment.outputs(pair.source[start : start + length]))
  ]
  form, taken = _replaced(pair, chunks)
  for _ in range(_SPLITS):
    long = [chunk for chunk in taken if chunk[1] - chunk[0] > 1]
    if not long or not _unexplained(form):
      break
    trials = [[other for other in chunks if other != chunk] for chunk in long]
    chunks = min(trials, key=lambda trial: _unexplained(_replaced(pair, trial)[0]))
    finer, taken = _replaced(pair, chunks)
    form = min(form, finer, key=_unexplained)
  return form


def _unexplained(form: Rule | None) -> float:
  return math.inf if form is None else count_tokens(form.target)


def _replaced(pair: Rule, chunks: list[_Chunk]) -> tuple[Rule | None, list[_Chunk]]:
  source, target, free = [*pair.source], pair.target, [True] * len(pair.source)
  taken: list[_Chunk] = []
  for chunk in chunks:
    start, stop, outputs = chunk
    if all(free[start:stop]):
      output = max(outputs, key=lambda each: (target.count(each) * len(each), len(each)))
      if output in target:
        slot = chr(len(slots_in(pair.source)) + len(taken))
        target = target.replace(output, slot)
        source[start:stop] = [slot] + [""] * (stop - start - 1)
        free[start:stop] = [False] * (stop - start)
        taken.append(chunk)
  starved = any(all(free[start:stop]) for start, stop, _ in chunks)
  return None if starved else numbered("".join(source), target), taken
