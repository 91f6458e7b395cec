"""The SCAN language and its splits (Lake and Baroni 2018; Loula et al. 2018; Keysers et al. 2020).

This is the source of data only. No learner imports it.
"""

import collections
import functools
import itertools
import re
from collections.abc import Callable, Sequence

import numpy as np

from jaxsym.files.errors import UserError, unknown_name
from jaxsym.files.pairs import Pair, Tokens, read_pairs
from jaxsym.studies.translation.data_sets import SCAN_TESTS, SCAN_TRAINING
from jaxsym.studies.translation.task import Corpus, Task
from jaxsym.training.config import Natural

_VERBS = ("look", "walk", "run", "jump")
_DIRECTIONS = ("left", "right")
_REPEATS = {"twice": 2, "thrice": 3}
_LONGEST_IN_TRAINING = 22

Split = tuple[list[Pair], list[Pair]]


def interpret(command: Sequence[str]) -> Tokens:
  """Returns the actions that a command means."""
  words = list(command)
  for at, word in enumerate(words):
    if word in ("and", "after"):
      first, second = _clause(words[:at]), _clause(words[at + 1 :])
      return first + second if word == "and" else second + first
  return _clause(words)


def _clause(words: list[str]) -> Tokens:
  phrase, times = (words[:-1], _REPEATS[words[-1]]) if {*words[-1:]} & {*_REPEATS} else (words, 1)
  actions = _phrases().get(tuple(phrase))
  if actions is None:
    raise UserError(f"'{' '.join(words)}' is not a clause of SCAN.")
  return actions * times


@functools.cache
def _phrases() -> dict[Tokens, Tokens]:
  steps: dict[str, Tokens] = {verb: (f"I_{verb.upper()}",) for verb in _VERBS}
  phrases: dict[Tokens, Tokens] = {(verb,): step for verb, step in steps.items()}
  for (verb, step), direction in itertools.product((steps | {"turn": ()}).items(), _DIRECTIONS):
    turn = (f"I_TURN_{direction.upper()}",)
    phrases[verb, direction] = turn + step
    phrases[verb, "opposite", direction] = turn + turn + step
    phrases[verb, "around", direction] = (turn + step) * 4
  return phrases


@functools.cache
def all_pairs() -> tuple[Pair, ...]:
  """Returns all 20,910 commands, with their actions."""
  clauses = [phrase + repeat for phrase in _phrases() for repeat in ((), ("twice",), ("thrice",))]
  joined = itertools.product(clauses, ("and", "after"), clauses)
  commands = [*clauses, *((*first, word, *second) for first, word, second in joined)]
  return tuple(Pair(command, interpret(command)) for command in commands)


def _parted(pairs: Sequence[Pair], *phrases: str) -> Split:
  """Returns the pairs with none of the phrases, and then the rest."""
  pattern, sides = re.compile("|".join(phrases)), ([], [])  # type: ignore[var-annotated]
  for pair in pairs:
    sides[bool(pattern.search(" ".join(pair.source)))].append(pair)
  return sides


def _drawn(pairs: Sequence[Pair], count: int, draw: int) -> list[Pair]:
  order = np.random.default_rng([count, draw]).permutation(len(pairs))
  return [pairs[at] for at in order[:count].tolist()]


def _length(draw: int) -> Split:
  short = [pair for pair in all_pairs() if len(pair.target) <= _LONGEST_IN_TRAINING]
  return short, [pair for pair in all_pairs() if len(pair.target) > _LONGEST_IN_TRAINING]


def _primitive(phrase: str, composed: int, draw: int) -> Split:
  """The bare phrase and `composed` commands that use it make up a tenth of training."""
  others, users = _parted(all_pairs(), phrase)
  bare = Pair(tuple(phrase.split()), interpret(phrase.split()))
  users.remove(bare)
  shown = [bare, *_drawn(users, composed, draw)]
  copies = round(len(others) / 9 / len(shown))
  return others + shown * copies, [pair for pair in users if pair not in shown]


def _template(template: str, draw: int) -> Split:
  kept, _ = _parted(all_pairs(), f"turn {template}")
  return _parted(kept, *(f"{verb} {template}" for verb in _VERBS))


def _filler(verbs: int, shots: int, draw: int) -> Split:
  """Trains on 'around right' with the first `verbs`, and `shots` more with 'look'."""
  phrases = [f"{verb} around right" for verb in _VERBS]
  kept, _ = _parted(all_pairs(), "turn around right")
  looking = _parted(_parted(kept, *phrases[1:])[0], phrases[0])[1]
  train = _parted(kept, *phrases[verbs:])[0] + _drawn(looking, shots, draw)
  return train, _parted(kept, phrases[-1])[1]


def _from_files(name: str, draw: int) -> Split:
  train = read_pairs(SCAN_TRAINING[name].fetched("scan"), "train")
  if name in SCAN_TESTS:
    return train, read_pairs(SCAN_TESTS[name].fetched("scan"), "test")
  seen = set(train)
  return train, [pair for pair in all_pairs() if pair not in seen]


# Each takes the number of the draw, which only the random ones use.
SPLITS: dict[str, Callable[[int], Split]] = {
  "length": _length,
  "jump": functools.partial(_primitive, "jump", 0),
  "turn_left": functools.partial(_primitive, "turn left", 0),
  **{f"jump_plus_{2**n}": functools.partial(_primitive, "jump", 2**n) for n in range(6)},
  "around_right": functools.partial(_template, "around right"),
  "opposite_right": functools.partial(_template, "opposite right"),
  "right": functools.partial(_template, "right"),
  "jump_around_right": functools.partial(_filler, 3, 0),
  **{f"filler_{verbs}": functools.partial(_filler, verbs, 0) for verbs in range(4)},
  **{f"few_shot_{2**n}": functools.partial(_filler, 0, 2**n) for n in range(11)},
  **{name: functools.partial(_from_files, name) for name in SCAN_TRAINING},
}


class Scan(Task):
  """One split of SCAN.

  Attributes:
    draw: Decides the few examples that a `jump_plus` or `few_shot` split adds.
  """

  split: str = "jump"
  draw: Natural = 0

  def check(self) -> None:
    if self.split not in SPLITS:
      raise unknown_name("split", self.split, SPLITS)

  def load(self) -> Corpus:
    train, test = SPLITS[self.split](self.draw)
    return Corpus(train, [], {self.split: test})

  def constructions(self, sources: Sequence[Tokens]) -> dict[str, list[int]]:
    """Names each clause by its form, such as 'VERB around DIRECTION twice'."""
    forms = dict.fromkeys(_VERBS, "VERB") | dict.fromkeys(_DIRECTIONS, "DIRECTION")
    users = collections.defaultdict(list)
    for index, source in enumerate(sources):
      general = " ".join(forms.get(word, word) for word in source)
      for clause in set(re.split(" and | after ", general)):
        users[clause].append(index)
    return dict(sorted(users.items()))

  def landmarks(self, train: Sequence[Pair]) -> list[Pair]:
    commands = [("run",), ("jump",), ("run", "twice"), ("jump", "twice")]
    return [Pair(command, interpret(command)) for command in commands]
