"""What DeepSymNet learns from: classes of formulas, and samples of them with fresh points."""

import collections
import functools
from collections.abc import Iterable, Sequence
from typing import Annotated, Literal, NamedTuple

import numpy as np
import pydantic
from jaxtyping import Bool, Float, Int

from jaxsym.expr.sampling import Sampler
from jaxsym.expr.tree import Expr
from jaxsym.studies.regression import sums
from jaxsym.studies.regression.deepsymnet import layers
from jaxsym.studies.regression.skeletons import NAMES, NUMBER, Skeleton, skeleton_of, values_of
from jaxsym.training.config import Config, Count, Fraction

POINTS = 20
REACH = 2.0
MAX_CONSTANTS = 10
MAX_NODES = 21

# A sample keeps the first points, of this many, at which its formula is defined and moderate.
_TRIED_POINTS = 48
_LARGEST, _LEAST_VARIANCE = 1e4, 1e-5
_SLOTS_PER_NETWORK = 20
_TREES = Sampler(
  operators=("mul:10", "add:7", "div:4", "sin:3", "cos:3", "exp:2", "log:1"),
  largest=8,
  variables=NAMES[: layers.VARIABLES],
  integers=(1, 1),
  integer_share=0.15,
)


class Classes(NamedTuple):
  """Formulas, whose constants are all 1, with each one's share of the samples."""

  expressions: list[Expr]
  skeletons: list[Skeleton]
  depths: Int[np.ndarray, " member"]
  shares: Float[np.ndarray, " member"]


class Samples(NamedTuple):
  """Attributes:
  usable: Whether a sample has enough points and varies over them.
  """

  x: Float[np.ndarray, "sample variable point"]
  y: Float[np.ndarray, "sample point"]
  usable: Bool[np.ndarray, " sample"]
  formulas: list[Skeleton]


class Corpus(Config):
  """How formulas are drawn, merged and weighed.

  Attributes:
    source: `networks` are wired uniformly, as in the paper. `trees` are uniform in shape, and
      favour products.
    draws: About how many formulas to draw.
    merge: Whether formulas with equal values count as one, which has the shortest's label.
    balance: At 1, all classes of a depth group are equally likely, and so are the groups. At 0,
      each is as likely as it was to be drawn.
    weighted: Whether every term of a label has a weight of its own, and the whole an offset. In the
      paper, only edges from the constant input have one.
    one_sided: The share of samples whose points are all positive.
  """

  source: Literal["networks", "trees"] = "networks"
  draws: Annotated[Count, pydantic.Field(ge=500)] = 200_000
  merge: bool = True
  balance: Fraction = 1.0
  weighted: bool = False
  one_sided: Fraction = 0.0

  def skeleton(self, expression: Expr) -> Skeleton | sums.Sum | None:
    """Returns what the fitter gets for a label's formula, if that has few enough constants."""
    try:
      found = (
        sums.with_offset(sums.sum_of(expression)) if self.weighted else skeleton_of(expression)
      )
    except sums.UNBUILDABLE:
      return None
    return found if len(found.constants) <= MAX_CONSTANTS else None

  def classes(self, seed: int) -> Classes:
    return _classes(self, seed)

  def sample(
    self, classes: Classes, members: Int[np.ndarray, " sample"], random: np.random.Generator
  ) -> Samples:
    formulas = [self._with_constants(classes.skeletons[each].codes, random) for each in members]
    x = random.uniform(-REACH, REACH, (len(members), layers.VARIABLES, _TRIED_POINTS))
    least = random.uniform(0, REACH / 2, (len(members), 1, 1))
    positive = random.random((len(members), 1, 1)) < self.one_sided
    x = np.where(positive, least + abs(x) * (1 - least / REACH), x)
    y = values_of(formulas, x)
    moderate = abs(y) < _LARGEST
    kept = np.argsort(~moderate, axis=1, kind="stable")[:, :POINTS]
    y = np.take_along_axis(np.where(moderate, y, 0), kept, axis=1)
    usable = (moderate.sum(axis=1) >= POINTS) & (y.var(axis=1) > _LEAST_VARIANCE)
    return Samples(np.take_along_axis(x, kept[:, None], axis=2), y, usable, formulas)

  def _with_constants(self, codes: str, random: np.random.Generator) -> Skeleton:
    values, chances = random.uniform(-REACH, REACH, (2, codes.count(NUMBER)))
    values += 0.5 * (abs(values) < 0.01)
    # Most weights in real formulas are 1 or -1.
    plain = self.weighted & (chances < 0)
    return Skeleton(codes, np.where(plain, np.where(values < -1, -1.0, 1.0), values))


def depth_group(depths: Int[np.ndarray, " member"]) -> Int[np.ndarray, " member"]:
  return np.maximum(depths, 3)


def fingerprints(skeletons: Sequence[Skeleton], up_to_scale: bool) -> list[bytes | None]:
  """Formulas with equal values, when every constant is 1, get the same. A constant gets None."""
  x = np.random.default_rng(0).uniform(0.2, REACH, (layers.VARIABLES, 10))
  ones = [Skeleton(each.codes, [1.0] * len(each.constants)) for each in skeletons]
  y = np.vstack([values_of(ones[at : at + 4096], x) for at in range(0, len(ones), 4096)])
  with np.errstate(all="ignore"):
    varies = y.var(axis=1) > _LEAST_VARIANCE
    y = (y - y[:, :1]) / (y[:, 1:2] - y[:, :1]) if up_to_scale else y
    rounded = y.round(4) + 0.0
  return [row.tobytes() if kept else None for row, kept in zip(rounded, varies, strict=True)]


def _drawn(corpus: Corpus, random: np.random.Generator) -> Iterable[Expr]:
  if corpus.source == "networks":
    return layers.wired_at_random(random, corpus.draws // _SLOTS_PER_NETWORK)
  return _TREES.sample(random, corpus.draws)


@functools.lru_cache(maxsize=4)
def _classes(corpus: Corpus, seed: int) -> Classes:
  counts = collections.Counter(_drawn(corpus, np.random.default_rng([seed, 0])))
  found = []
  for expression in counts:
    if len(expression) <= MAX_NODES and layers.is_allowed(expression):
      label, whole = layers.label_of(expression), corpus.skeleton(expression)
      if label and whole:
        depth = label.index(layers.SEPARATOR)
        rank = len(label) - depth, depth, sum(label[:depth]), label
        found.append((rank, expression, Skeleton(whole.codes, whole.constants)))
  found.sort(key=lambda entry: entry[0])

  members: dict[bytes | int, list[int]] = {}
  for index, key in enumerate(fingerprints([entry[2] for entry in found], corpus.weighted)):
    if key is not None:
      members.setdefault(key if corpus.merge else index, []).append(index)
  ranks, expressions, skeletons = zip(*(found[each[0]] for each in members.values()), strict=True)
  drawn = np.array([sum(counts[found[at][1]] for at in each) for each in members.values()])
  depths = np.array([rank[1] for rank in ranks])
  shares = drawn ** (1 - corpus.balance)
  if corpus.balance == 1:
    shares = shares / np.bincount(depth_group(depths))[depth_group(depths)]
  return Classes([*expressions], [*skeletons], depths, shares / shares.sum())
