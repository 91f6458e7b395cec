"""Problems with a known formula, published or random, and how answers are judged."""

import dataclasses
import functools
import importlib.resources
import zlib
from collections.abc import Iterator

import numpy as np
from jaxtyping import Float

from jaxsym.expr.notations import infix
from jaxsym.expr.reals import REAL
from jaxsym.expr.sampling import Sampler, spelt_out
from jaxsym.expr.tree import Expr, number
from jaxsym.studies.regression.skeletons import NAMES, values_at

FRESH_POINTS = 1000
# The paper's rule: the mean absolute error on the fitted points.
SOLVED_ERROR = 1e-5

_OPERATORS = (
  "add:8",
  "sub:4",
  "mul:10",
  "div:5",
  "sin:2",
  "cos:2",
  "exp:2",
  "log:2",
  "sqrt:2",
  "square:3",
)
_RANGES = ((-3.0, 3.0), (0.5, 3.0), (1.0, 5.0), (0.1, 2.0))

Rows = tuple[Float[np.ndarray, "variable point"], Float[np.ndarray, " point"]]


@dataclasses.dataclass(frozen=True)
class Problem:
  """A formula over `NAMES`.

  Attributes:
    ranges: The least and greatest value of each variable, and then its steps if it is on a grid.
    count: How many points to draw, if there is no grid.
  """

  name: str
  formula: Expr
  ranges: tuple[tuple[float, ...], ...]
  count: int = 0

  def rows(self, seed: int = 0, noise: float = 0.0) -> Rows:
    """Returns the table to fit. `noise` is a share of the target's deviation."""
    random = self._random(seed, 0)
    if self.count:
      x, y = self._drawn(random, self.count)
    else:
      axes = (np.linspace(low, high, int(steps)) for low, high, steps in self.ranges)
      x = np.reshape(np.meshgrid(*axes), (len(self.ranges), -1))
      y = values_at(self.formula, x)
    return x, y + noise * y.std() * random.normal(size=len(y))

  def fresh_rows(self, seed: int = 0) -> Rows:
    return self._drawn(self._random(seed, 1), FRESH_POINTS)

  def _random(self, *seeds: int) -> np.random.Generator:
    return np.random.default_rng([*seeds, zlib.crc32(self.name.encode())])

  def _drawn(self, random: np.random.Generator, count: int) -> Rows:
    x = np.stack([random.uniform(low, high, count) for low, high, *_ in self.ranges])
    return x, values_at(self.formula, x)


@np.errstate(all="ignore")
def is_recovered(predicted: np.ndarray, truth: np.ndarray, noise: float = 0.0) -> bool:
  """Judges predictions at fresh points.

  Without noise, the median error must be under 1e-4 of the median size m, and 99% of the errors
  under 1e-3 of |y| + m. With noise, the median must be under a quarter of the noise's deviation,
  and 99% under twice that deviation plus 1% of |y|.
  """
  errors, size = np.nan_to_num(abs(predicted - truth), nan=np.inf), np.median(abs(truth))
  if noise:
    typical, each = noise * truth.std() / 4, noise * (2 * truth.std() + abs(truth))
  else:
    typical, each = 1e-4 * size, 1e-3 * (abs(truth) + size)
  return bool(np.median(errors) < typical and np.mean(errors < each) >= 0.99)


@functools.cache
def suites() -> dict[str, list[Problem]]:
  found: dict[str, list[Problem]] = {}
  for line in (
    importlib.resources.files(__package__).joinpath("suites.txt").read_text().splitlines()
  ):
    if line.startswith("["):
      problems = found.setdefault(line.strip("[]"), [])
    elif line and not line.startswith("#"):
      name, formula, spans, *count = line.split("; ")
      repeats, _, spans = spans.rpartition(" x ")
      ranges = [tuple(map(float, each.replace("..", ":").split(":"))) for each in spans.split()]
      problems.append(
        Problem(
          name, infix.read(formula, REAL), tuple(ranges * int(repeats or 1)), *map(int, count)
        )
      )
  return found


def random_problems(seed: int) -> Iterator[Problem]:
  """Yields formulas of 4 to 10 operators over 1 to 5 variables, with 100 points each.

  Unlike DeepSymNet's, they have roots, squares, functions within functions and other ranges. Each
  is defined throughout its ranges, and has no pole or flat stretch that would hide its shape.
  """
  random, made = np.random.default_rng([seed, 1]), 0
  while True:
    count, operators = random.integers(1, 6), 4 + made % 7
    sampler = Sampler(
      operators=_OPERATORS, smallest=operators, largest=operators, variables=NAMES[:count]
    )
    (formula,) = sampler.sample(random, 1)
    for at, node in enumerate(formula.nodes):
      if node.value is not None:
        formula = formula.replace(at, number(round(random.uniform(0.2, 4), 2)))
    ranges = (_RANGES[random.integers(len(_RANGES))],) * count
    problem = Problem(f"Random-{seed}-{made + 1}", spelt_out(formula, REAL), ranges, 100)
    y = np.concatenate([problem.fresh_rows(each)[1] for each in range(3)])
    if np.isfinite(y).all() and abs(y).max() < 1e6:
      low, high = np.percentile(y, [10, 90])
      if high - low > 1e-2 * max(abs(y).max(), 1e-2):
        made += 1
        yield problem
