"""Rewriting a term of loop theory by one equation, once."""

import collections
from collections.abc import Hashable, Iterator, Sequence
from typing import ClassVar

from jaxsym.expr.examples import Example
from jaxsym.expr.identities import identities
from jaxsym.expr.languages import AIM
from jaxsym.expr.rules import Rewrite
from jaxsym.expr.tree import Expr
from jaxsym.files.errors import unknown_name
from jaxsym.studies.translation.rewriting.data_sets import AIM_SETS, fetched
from jaxsym.studies.translation.rewriting.task import Expressions
from jaxsym.studies.translation.task import Corpus


class Aim(Expressions):
  """One of the authors' sets. An answer is strictly valid if one equation, used once, gives it.

  Attributes:
    rules: `union_of_all`, `abstrused1u` to `abstrused12u`, or `instused1u` to `instused8u`.
  """

  has_check: ClassVar[bool] = True

  language: str = "aim"
  longest: int = 159
  rules: str = "union_of_all"

  def check(self) -> None:
    if self.rules not in AIM_SETS:
      raise unknown_name("set of rules", self.rules, AIM_SETS)

  def load(self) -> Corpus:
    train, valid, test = (
      fetched(f"AIM/{self.rules}/{part}") for part in ("train", "valid", "test")
    )
    tests = {self.rules: self.read(test, "test")}
    return Corpus(self.read(train, "train"), self.read(valid, "validation"), tests)

  def is_valid(self, given: Expr, answer: Expr) -> bool:
    return any(rewrite.result == answer for rewrite in identities(AIM).rewrites(given))


def baselines(train: Sequence[Example], test: Sequence[Example]) -> dict[str, float]:
  """Returns the accuracy of three ways to choose among the valid rewrites, with no network."""
  offered, taken = collections.Counter[Hashable](), collections.Counter[Hashable]()
  for given, target in train:
    options = [*identities(AIM).rewrites(given)]
    for option in options:
      for key in _keys(option, options, given):
        offered[key] += 1
        taken[key] += option.result == target

  def rate(keys: Iterator[Hashable]) -> float:
    """Each finer key's counts refine the estimate of the last."""
    estimate = 0.5
    for key in keys:
      estimate = (taken[key] + estimate) / (offered[key] + 1)
    return estimate

  right = dict.fromkeys(("random", "leftmost_outermost", "counts"), 0.0)
  for given, target in test:
    if options := [*identities(AIM).rewrites(given)]:
      results = {option.result for option in options}
      right["random"] += (target in results) / len(results)
      right["leftmost_outermost"] += options[0].result == target
      rates = [rate(_keys(option, options, given)) for option in options]
      right["counts"] += options[rates.index(max(rates))].result == target
  return {name: count / len(test) for name, count in right.items()}


def _keys(option: Rewrite, options: Sequence[Rewrite], given: Expr) -> Iterator[Hashable]:
  rivals = frozenset(other.rule.name for other in options if other is not option)
  yield option.rule.name
  yield option.rule.name, rivals
  yield option.rule.name, rivals, given.subtree(option.position)
