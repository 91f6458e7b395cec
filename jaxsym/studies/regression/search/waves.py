"""Finding frequencies, which the fitter can refine but cannot find from far away."""

import contextlib
import math
from collections.abc import Iterator, Sequence

import numpy as np

from jaxsym.studies.regression import sums
from jaxsym.studies.regression.fitter import Points
from jaxsym.studies.regression.search.direct import product_terms
from jaxsym.studies.regression.search.places import multiplied
from jaxsym.studies.regression.skeletons import values_of
from jaxsym.studies.regression.sums import Sum, Term

_MOST_ARGUMENTS, _PEAKS = 20, 3
# The scan's step, in turns over an argument's whole range.
_STEP = 0.25


def with_waves(formulas: Sequence[Sum], points: Points) -> Iterator[Sum]:
  """Adds to each formula the highest peaks of its residual's periodogram.

  A wave's argument is a monomial, and its envelope is 1 or a variable.
  """
  x, y, weights = points
  arguments = product_terms(x, (), _MOST_ARGUMENTS)
  spans, lowest = np.ptp(arguments.values, axis=1), arguments.values.min(axis=1)
  envelopes = np.vstack([np.ones_like(y), x])
  norms = np.square(envelopes * weights).sum(axis=1)
  probes = (y - values_of(formulas, x))[:, None] * (
    envelopes * weights**2 / np.sqrt(norms)[:, None]
  )
  probes = np.nan_to_num(probes.reshape(-1, len(y)).astype(np.float32))
  found = []
  for at in np.flatnonzero(spans > 0).tolist():
    # On an even grid, any higher frequency has the values of a lower one.
    turns = np.arange(1, len(np.unique(arguments.values[at])) / 2, _STEP)
    angles = np.outer(
      *(
        each.astype(np.float32)
        for each in (math.tau * turns, (arguments.values[at] - lowest[at]) / spans[at])
      )
    )
    if len(turns):
      spectrum = (np.sin(angles) @ probes.T + 1j * (np.cos(angles) @ probes.T)).reshape(
        len(turns), len(formulas), -1
      )
      for number, own in enumerate(spectrum.swapaxes(0, 1)):
        peak, envelope = np.unravel_index(abs(own).argmax(), own.shape)
        found.append(
          (
            number,
            -abs(own[peak, envelope]),
            at,
            envelope,
            math.tau * turns[peak] / spans[at],
            np.angle(own[peak, envelope]),
          )
        )
  for number, formula in enumerate(formulas):
    for _, height, at, envelope, frequency, phase in sorted(
      each for each in found if each[0] == number
    )[:_PEAKS]:
      with contextlib.suppress(*sums.UNBUILDABLE):
        angle = sums.total(
          [arguments.term(at, frequency), Term(float(phase - frequency * lowest[at]))]
        )
        size = Term(float(-2 * height / math.sqrt(norms[envelope])))
        wave = multiplied(
          size,
          sums.applied("sin", angle),
          *(sums.variable(int(envelope) - 1).terms if envelope else ()),
        )
        yield sums.total([*formula.terms, wave])
