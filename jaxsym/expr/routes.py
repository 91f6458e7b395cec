"""The ways to make a data set."""

import abc
import os
from typing import ClassVar, Literal

import numpy as np

from jaxsym.expr.data_sets import WIKIPEDIA
from jaxsym.expr.examples import Example
from jaxsym.expr.formulas import read_formulas
from jaxsym.expr.identities import identities
from jaxsym.expr.language import Language
from jaxsym.expr.languages import REAL
from jaxsym.expr.rules import read_rules
from jaxsym.expr.sampling import Sampler, spelt_out
from jaxsym.expr.scrambling import scramble
from jaxsym.expr.tree import Expr, variable
from jaxsym.files.errors import UserError
from jaxsym.training.config import Config, Count, Positive


class Route(Config):
  """Makes examples a shard at a time, in worker processes.

  Attributes:
    shard_size: How many candidates a shard draws.
    shards: How many shards there are, if they run out.
  """

  shard_size: ClassVar[int] = 2000
  shards: ClassVar[int | None] = None

  def language(self) -> Language:
    return REAL

  def files(self) -> list[str | os.PathLike[str]]:
    """Returns the files that it reads, which must not change while a data set is unfinished."""
    return []

  @abc.abstractmethod
  def draw(self, random: np.random.Generator) -> list[Example]:
    """Returns one shard's examples. They must depend on the settings and `random` alone."""


class Sampled(Route):
  """Random expressions, without targets."""

  sampler: Sampler = Sampler()

  def language(self) -> Language:
    return self.sampler.resolved_language()

  def draw(self, random: np.random.Generator) -> list[Example]:
    return [Example(each) for each in self._expressions(random)]

  def _expressions(self, random: np.random.Generator) -> list[Expr]:
    language = self.language()
    return [spelt_out(each, language) for each in self.sampler.sample(random, self.shard_size)]


class Scrambled(Sampled):
  """The target is a random expression, and the input is what rules, run backwards, make of it.

  Attributes:
    rules: A file of them; by default the language's own.
    formulas: A file of targets to use in the place of random ones.
    steps: The most rules to undo.
  """

  shard_size: ClassVar[int] = 500

  sampler: Sampler = Sampler(largest=6)
  rules: str | None = None
  formulas: str | None = None
  steps: Count = 5

  def files(self) -> list[str | os.PathLike[str]]:
    return [path for path in (self.rules, self.formulas) if path]

  def draw(self, random: np.random.Generator) -> list[Example]:
    language = self.language()
    rules = read_rules(self.rules, language) if self.rules else identities(language)
    if self.formulas:
      formulas = read_formulas(self.formulas, language)
      targets = [formulas[at] for at in random.integers(len(formulas), size=self.shard_size)]
    else:
      targets = self._expressions(random)
    steps = random.integers(1, self.steps + 1, len(targets)).tolist()
    inputs = [scramble(each, rules, n, random) for each, n in zip(targets, steps, strict=True)]
    return [Example(*both) for both in zip(inputs, targets, strict=True) if both[0] != both[1]]


class Slow(Sampled):
  """Each candidate then gets its target in a worker, which is killed if it takes too long.

  Attributes:
    seconds: The limit for each.
  """

  shard_size: ClassVar[int] = 64

  seconds: Positive = 2

  @abc.abstractmethod
  def label(self, example: Example) -> Example | None:
    """Returns None, or raises, to drop the candidate."""


class Labelled(Slow):
  """The target is what SymPy makes of a random expression. Calculus is by the first variable."""

  sampler: Sampler = Sampler(largest=6)
  function: Literal["simplify", "expand", "factor", "diff", "integrate"] = "simplify"

  def check(self) -> None:
    if self.language().values != "real":
      raise UserError("SymPy labels real expressions only.")

  def label(self, example: Example) -> Example | None:
    import sympy

    from jaxsym.expr.symbolic import from_sympy, to_sympy

    language, names = self.language(), self.sampler.variables
    symbols = {name: sympy.Symbol(name, real=True) for name in names}
    operands = [example.input, *map(variable, names[: self.function in ("diff", "integrate")])]
    result = getattr(sympy, self.function)(
      *(to_sympy(each, language, symbols) for each in operands)
    )
    return Example(example.input, from_sympy(result, language))


class Corpus(Route):
  """Real formulas, without targets.

  Attributes:
    formulas: A file of them; by default Wikipedia's, from `jaxsym data fetch formulas`.
    smallest: The fewest operators in one that is kept.
  """

  shards: ClassVar[int | None] = 1

  formulas: str | None = None
  smallest: int = 1

  def files(self) -> list[str | os.PathLike[str]]:
    return [self.formulas or WIKIPEDIA.fetched("formulas")]

  def draw(self, random: np.random.Generator) -> list[Example]:
    formulas = read_formulas(self.files()[0], REAL)
    shuffled = (formulas[at] for at in random.permutation(len(formulas)))
    return [Example(each) for each in shuffled if each.operator_count >= self.smallest]
