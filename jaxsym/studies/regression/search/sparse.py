"""Picking a few of many columns, so that their weighted sum comes near a target."""

from collections.abc import Iterator

import numpy as np
from jaxtyping import Float

Columns = Float[np.ndarray, "column point"]

# What is left of a column that the others all but span is rounding.
_LEAST_REMAINDER = 1e-13


def orthonormal(columns: Float[np.ndarray, "*batch column point"]) -> np.ndarray:
  """Returns a basis of the same span. A column that adds nothing gives a row near zero."""
  units = _units(columns)
  products = units @ units.swapaxes(-1, -2) + 1e-11 * np.eye(units.shape[-2])
  return np.linalg.inv(np.linalg.cholesky(products)) @ units


def _units(columns: np.ndarray) -> np.ndarray:
  norms = np.sqrt(np.einsum("...p,...p->...", columns, columns))
  usable = np.isfinite(norms) & (norms > 0)
  units = columns * np.where(usable, 1 / norms, 0)[..., None]
  units[~usable] = 0
  return units


def _without(base: Columns, columns: Columns, target: np.ndarray) -> tuple[Columns, np.ndarray]:
  """Scales the columns to unit length, and takes what `base` spans out of them and the target."""
  basis, units = np.linalg.qr(base.T)[0].T, _units(columns)
  units -= units @ basis.T @ basis
  return units, target - basis @ target @ basis


def choices(
  columns: Columns, costs: np.ndarray, base: Columns, target: np.ndarray, depth: int, width: int
) -> Iterator[tuple[int, ...]]:
  """Yields promising sets of up to `depth` columns, to go with all of `base`."""
  units, left = _without(base, columns, target)
  yield ()
  if left @ left > 1e-26 * (target @ target):
    yield from _exact_pairs(units, costs, left)
    yield from _beam(units, costs, left, min(depth, len(target) - len(base) - 2), width)


def exact_choice(
  columns: Columns, costs: np.ndarray, base: Columns, target: np.ndarray, depth: int, width: int
) -> Iterator[tuple[int, ...]]:
  """Picks far too many columns. If they span the target, it yields those that it needs."""
  units, left = _without(base, columns, target)
  if not left.any():
    return
  if len(units) < len(target) - len(base) - 2:
    chosen = np.flatnonzero(units.any(axis=1))
  else:
    *_, last = (), *_beam(units, costs / 4, left, min(depth, len(target) * 2 // 3), width)
    chosen = np.array(last, int)
  for _ in range(2):
    shares = weights_of(units[chosen], left) / np.linalg.norm(left)
    chosen = chosen[abs(shares) * np.linalg.norm(units[chosen], axis=1) > 1e-5]
  yield tuple(chosen.tolist())


def _exact_pairs(
  units: Columns, costs: np.ndarray, target: np.ndarray
) -> Iterator[tuple[int, ...]]:
  """Two columns span the target if, without it, they are parallel. Sorting finds such pairs."""
  direction = target / np.linalg.norm(target)
  probes = np.random.default_rng(0).normal(size=(len(target), 3))
  along, (first, second, third) = (
    units @ direction,
    (units @ (probes - np.outer(direction, direction @ probes))).T,
  )
  order = np.argsort(second / first)
  ratios = np.stack([second, third, along])[:, order] / first[order]
  gaps = abs(np.diff(ratios)) / (1 + abs(ratios[:, 1:]))
  apart = gaps[:2].max(axis=0)
  # Columns that are parallel themselves explain nothing.
  found = np.flatnonzero(
    (gaps[2] > 1e3 * apart + 1e-5) & (apart < 1e-5) & (abs(first[order]) > 1e-7)[1:]
  )
  ranks = (
    np.log10(apart[found] / gaps[2, found] + 1e-10)
    + (costs[order[found]] + costs[order[found + 1]]) / 2
  )
  for at in found[np.argsort(ranks)[:3]]:
    yield int(order[at]), int(order[at + 1])


def _beam(
  units: Columns, costs: np.ndarray, target: np.ndarray, depth: int, width: int
) -> Iterator[tuple[int, ...]]:
  """Orthogonal least squares, keeping several sets at each size."""
  sets: list[tuple[int, ...]] = [()]
  bases, residuals = np.zeros((1, 0, len(target))), target[None]
  remainders, handicaps = np.einsum("cp,cp->c", units, units)[None], 1.25**costs
  spent = np.ones(1)
  for _ in range(depth):
    gains = (residuals @ units.T) ** 2 / remainders
    gains[~(remainders > _LEAST_REMAINDER)] = 0
    losses = np.einsum("sp,sp->s", residuals, residuals)[:, None]
    scores = ((abs(losses - gains) + 1e-14 * losses) * handicaps * spent[:, None]).ravel()
    count = min(3 * width, len(scores) - 1)
    best = np.argpartition(scores, count)[:count]
    grown: dict[float, tuple[int, int]] = {}
    for at in best[np.argsort(scores[best])].tolist():
      if gains.flat[at] > 0:
        # Sets with one span have one loss.
        grown.setdefault(round(float(np.log(scores[at] + 1e-300)), 5), divmod(at, len(units)))
    if not grown or losses.min() < 1e-24 * (target @ target):
      return
    parents, added = map(list, zip(*[*grown.values()][:width], strict=True))
    sets = [(*sets[parent], new) for parent, new in zip(parents, added, strict=True)]
    yield from sets
    bases, new = bases[parents], units[added]
    new = _units(new - np.einsum("sb,sbp->sp", np.einsum("sbp,sp->sb", bases, new), bases))
    bases = np.concatenate([bases, new[:, None]], axis=1)
    residuals = residuals[parents] - new * np.einsum("sp,sp->s", new, residuals[parents])[:, None]
    remainders, spent = (
      remainders[parents] - (new @ units.T) ** 2,
      spent[parents] * handicaps[added],
    )


def weights_of(columns: Columns, target: np.ndarray) -> Float[np.ndarray, " column"]:
  norms = np.linalg.norm(columns, axis=1) + 1e-300
  return np.linalg.lstsq((columns / norms[:, None]).T, target, rcond=1e-13)[0] / norms
