"""Scoring a model's expressions: by the target, by a check, and apart on what is new."""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from jaxsym.expr.examples import pattern
from jaxsym.expr.tree import Node
from jaxsym.files.pairs import Pair, Tokens
from jaxsym.files.progress import passing_bar
from jaxsym.studies.translation.evaluation import Test, accuracy_row
from jaxsym.studies.translation.rewriting.spelling import arity_of
from jaxsym.studies.translation.rewriting.task import Expressions
from jaxsym.studies.translation.translator import Output, Translator
from jaxsym.training.records import Row


def lent_names(model: Translator, task: Expressions, names: Sequence[str]) -> dict[str, str]:
  """Returns the names by which the model is to know these variables, where they differ."""
  known = _variables(model.sources.tokens, task)
  return task.renaming(names, sorted(known, key=lambda name: (len(name), name)))


def _variables(tokens: Tokens, task: Expressions) -> list[str]:
  """In infix, a function is told by the bracket after it, or by the language."""
  language = task.resolved_language()
  functions = {each.name for each in language.operators}
  functions |= {token for token, after in itertools.pairwise(tokens) if after == "("}
  names = (t for t in dict.fromkeys(tokens) if t[0].isalpha() and not arity_of(t))
  return [name for name in names if name not in functions and language.is_variable(Node(name))]


# Each of a model's tests asks for the same ones.
@functools.lru_cache(maxsize=2)
def _training_patterns(
  task: Expressions, training: Callable[[], Sequence[Pair]], renamed: bool
) -> set[str]:
  language = task.resolved_language()
  return {pattern(task.input_of(pair.source), language, True, renamed) for pair in training()}


class ExpressionTest(Test):
  """An output that is no expression is wrong. No check takes any part in decoding."""

  PROBES = (*Test.PROBES, "leakage")

  def __init__(
    self,
    model: Translator,
    task: Expressions,
    beam: int,
    pairs: Sequence[Pair],
    training: Callable[[], Sequence[Pair]],
  ) -> None:
    def renamed(pair: Pair) -> Pair:
      if not model.sources.unknown(pair.source):
        return pair
      lent = lent_names(model, task, _variables(pair.source, task))
      return Pair(*(tuple(lent.get(token, token) for token in side) for side in pair))

    super().__init__(model, task, beam, [*map(renamed, pairs)], training)
    self._expressions, self._given = task, pairs

  @functools.cached_property
  def _beams(self) -> list[list[Output]]:
    keep = self._beam if self._expressions.checked else 1
    return self._model.candidates(self._known, self._beam, keep)

  @functools.cached_property
  def _outputs(self) -> list[Output]:
    return [beam[0] for beam in self._beams]

  @functools.cached_property
  def _ranks(self) -> np.ndarray:
    """The place in its beam of each first valid output, or infinity."""
    ranks = np.full(len(self._pairs), np.inf)
    with passing_bar("Checking", len(ranks)) as bar:
      for at in np.flatnonzero(self._readable).tolist():
        valid = (rank for rank, each in enumerate(self._beams[at]) if self._is_valid(at, each))
        ranks[at] = next(valid, np.inf)
        bar.update()
    return ranks

  @functools.cached_property
  def _right(self) -> np.ndarray:
    return self._ranks < np.inf if self._expressions.checked else self._matches(self._outputs)

  def overall(self) -> Iterator[Row]:
    task = self._expressions
    for row in super().overall():
      if task.checked:
        row["exact"] = float(self._matches(self._outputs).mean())
        row["first"] = float((self._ranks == 0).mean())
      elif task.has_check:
        row["valid"] = float((self._ranks == 0).mean())
      yield row | {"malformed": sum(task.answer_of(each.tokens) is None for each in self._outputs)}

  def leakage(self) -> Iterator[Row]:
    """Accuracy apart on inputs that training lacks once numbers, and then names too, are masked."""
    task = self._expressions
    test = [task.input_of(pair.source) for pair in self._given]
    for name, renamed in ("constants masked", False), ("masked and renamed", True):
      patterns = _training_patterns(task, self._training, renamed)
      known = np.array(
        [pattern(each, task.resolved_language(), True, renamed) in patterns for each in test]
      )
      for label, chosen in ("seen", known), ("new", ~known):
        if chosen.any():
          yield {"items": f"{label}, {name}", **accuracy_row(self._right[chosen])}

  def _is_valid(self, at: int, output: Output) -> bool:
    task = self._expressions
    if task.one_answer and output.tokens == self._pairs[at].target:
      return output.complete
    answer = task.answer_of(output.tokens) if output.complete else None
    return answer is not None and task.is_valid(task.input_of(self._pairs[at].source), answer)
