"""Training on generated polynomials, and testing on the authors' held-out files."""

from collections.abc import Sequence
from typing import ClassVar

from jaxsym.expr.equivalence import equivalent
from jaxsym.expr.generation import Recipe
from jaxsym.expr.tree import Expr
from jaxsym.studies.translation.rewriting.data_sets import POLYNOMIAL_PARTS, fetched
from jaxsym.studies.translation.rewriting.polynomials import Polynomial
from jaxsym.studies.translation.rewriting.spelling import Style
from jaxsym.studies.translation.rewriting.task import Expressions, stored
from jaxsym.studies.translation.task import Corpus
from jaxsym.training.config import Count


class Polynomials(Expressions):
  """No input of any of the authors' files for these sets is trained on.

  Attributes:
    count: How many pairs to generate, before those inputs are taken out.
  """

  has_check: ClassVar[bool] = True
  one_answer: ClassVar[bool] = True

  writes: Style = "infix"
  longest: int = 95
  route: Polynomial = Polynomial()
  count: Count = 700_000

  def load(self) -> Corpus:
    files = {
      name: [
        self.read(fetched(f"polynomial/{name}/{part}"), "test") for part in POLYNOMIAL_PARTS[name]
      ]
      for name in self.route.sets
    }
    held_out = {pair.source for parts in files.values() for pairs in parts for pair in pairs}
    made = stored(
      Recipe(route=self.route, count=self.count, validation=0.01, test=0, disjoint="inputs")
    )
    train, validation = (
      [pair for pair in self.pairs(made[role], role) if pair.source not in held_out]  # type: ignore[arg-type]
      for role in ("train", "validation")
    )
    return Corpus(train, validation, {name: parts[0] for name, parts in files.items()})

  def renaming(self, names: Sequence[str], known: Sequence[str]) -> dict[str, str]:
    """Keeps the alphabetical order, which is that of the answer's factors."""
    return {} if {*names} <= {*known} else dict(zip(sorted(names), sorted(known), strict=False))

  def is_valid(self, given: Expr, answer: Expr) -> bool:
    return bool(equivalent(given, answer))
