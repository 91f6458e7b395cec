"""Where pairs come from."""

import abc
import collections
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from jaxsym.files.pairs import Pair, Role, Tokens, folder_parts, read_pairs
from jaxsym.training.config import Config

_WORDS_AS_CONSTRUCTIONS = 30


class Corpus(NamedTuple):
  """Pairs to train on, with any for validation, and each set of test pairs by its name."""

  train: list[Pair]
  validation: list[Pair]
  tests: dict[str, list[Pair]]


class Task(Config):
  """A source of pairs. `--data` takes the place of its own.

  Attributes:
    bleu: Whether evaluations also report BLEU, which needs the `bleu` extra.
  """

  bleu: bool = False

  @abc.abstractmethod
  def load(self) -> Corpus: ...

  def read(self, path: Path, role: Role) -> list[Pair]:
    return read_pairs(path, role)

  def constructions(self, sources: Sequence[Tokens]) -> dict[str, list[int]]:
    """Returns which sources use each construction. By default, those are the commonest words."""
    users = collections.defaultdict(list)
    for index, source in enumerate(sources):
      for word in dict.fromkeys(source):
        users[word].append(index)
    return dict(sorted(users.items(), key=lambda item: -len(item[1]))[:_WORDS_AS_CONSTRUCTIONS])

  def landmarks(self, train: Sequence[Pair]) -> list[Pair]:
    """Returns the pairs whose nearest neighbours are of interest."""
    return sorted(dict.fromkeys(train), key=lambda pair: len(pair.source))[:4]


class Pairs(Task):
  """The user's own pairs, from `--data`."""

  def load(self) -> Corpus:
    return Corpus([], [], {})


def read_corpus(task: Task, path: Path) -> Corpus:
  """Nothing is held out of the training pairs, since one of them may be a word's only example."""
  parts = folder_parts(path) if path.is_dir() else {}
  return Corpus(
    train=task.read(path, "train"),
    validation=task.read(path, "validation") if "validation" in parts else [],
    tests={"test": task.read(path, "test")} if "test" in parts else {},
  )
