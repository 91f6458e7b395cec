"""Fitting the parameters of a formula that the user supplies."""

from collections.abc import Mapping, Sequence

import numpy as np

from jaxsym.expr.reals import REAL
from jaxsym.expr.tree import Expr, Node, call, number, variable
from jaxsym.files.errors import UserError, check_names
from jaxsym.studies.regression.fitter import Points, fit_constants, standard_errors
from jaxsym.studies.regression.fitting import noise
from jaxsym.studies.regression.fitting.results import Constant, Formula, Found
from jaxsym.studies.regression.fitting.rows import Rows
from jaxsym.studies.regression.fitting.snapping import Estimate, rounded
from jaxsym.studies.regression.fitting.streams import searching
from jaxsym.studies.regression.skeletons import NAMES, Skeleton, skeleton_of

MAX_NODES = 200
_STARTS, _START_ROWS, _MANY_ROWS = 1000, 200, 20_000


def fit_given(
  formula: Expr, rows: Rows, names: Sequence[str], seed: int, guesses: Mapping[str, float]
) -> Found:
  """Every name that is not one of `names` is a parameter. The fit is by least squares."""
  if len(formula) > MAX_NODES:
    raise UserError(f"A formula to fit may have {MAX_NODES} nodes, not {len(formula):,}.")
  for node in formula.nodes:
    if node.arity:
      REAL.operator(node)
  parameters = [name for name in REAL.variables(formula) if name not in names]
  if not {*names} & {*REAL.variables(formula)}:
    raise UserError(f"The formula uses none of the columns {', '.join(names)}.")
  check_names("parameter", guesses, parameters)
  if len(parameters) > len(rows.training.y):
    raise UserError(
      f"The formula has {len(parameters)} parameters, for only {len(rows.training.y)} rows."
    )
  numbers = [
    node
    for node in formula.nodes
    if node.value is not None or (not node.arity and node.name in parameters)
  ]
  # All uses of a parameter follow its first.
  leaders = np.array(
    [numbers.index(node) if node.value is None else at for at, node in enumerate(numbers)], int
  )
  free = np.array(
    [node.value is None and leaders[at] == at for at, node in enumerate(numbers)], bool
  )
  renamed = dict.fromkeys(parameters, number(1)) | dict(
    zip(names, map(variable, NAMES), strict=False)
  )
  codes, ones = skeleton_of(formula.substitute(renamed))

  def best(starts: np.ndarray, table: Points, steps: int) -> tuple[np.ndarray, float, np.ndarray]:
    trials = [Skeleton(codes, np.where(free, each, ones)[leaders]) for each in starts]
    found = fit_constants(
      trials, Points.of(*table), steps=steps, free=[free] * len(trials), leaders=leaders
    )
    # Of equal fits, the first start's is the plainest.
    at = (found.losses <= found.losses.min() * (1 + 1e-6) + 1e-24).argmax()
    if found.losses[at] == np.inf:
      raise UserError(
        "The formula is undefined on some rows, for every value of its parameters that was tried."
      )
    return (
      found.constants[at, : len(free)],
      found.losses[at],
      found.curvatures[at, : len(free), : len(free)],
    )

  def filled(constants: np.ndarray) -> Expr:
    values = {name: float(constants[numbers.index(Node(name))]) for name in parameters}
    return formula.substitute(values).fold(_with_plain_signs)

  with searching():
    sample = rows.training.first(_START_ROWS)
    starts = _starts(sample, len(free), np.random.default_rng(seed))
    for name, value in guesses.items():
      starts[:, numbers.index(Node(name))] = value
    trained = best(best(starts, sample, 40)[0][None], rows.training.first(_MANY_ROWS), 200)[0]
    steps = 200 if len(rows.whole.y) <= _MANY_ROWS else 4
    constants, loss, curvature = best(trained[None], rows.whole, steps)
    errors = standard_errors(curvature, free, loss, len(rows.whole.y))
    whole = Points.of(*rows.whole.first(_MANY_ROWS))
    estimate = Estimate(Skeleton(codes, ones), constants, free[leaders])
    constants = rounded([estimate], whole, noise.exact_loss(whole))[0].constants
    fitted = [
      Constant(name, value, error if error < np.inf else None)
      for name, value, error in zip(
        parameters, constants[free].tolist(), errors[free].tolist(), strict=True
      )
    ]
    held_out = rows.held_out_error(filled(trained), names)
    result = Formula(
      filled(constants), *rows.errors(filled(constants), names, None), held_out, tuple(fitted)
    )
  return Found((result,), 0, bool(loss <= noise.exact_loss(Points.of(*rows.whole))))


def _with_plain_signs(node: Node, operands: list[Expr]) -> Expr:
  """Writes a + -2*b as a - 2*b."""
  nodes = operands[-1].nodes if node.name in ("+", "-") else ()
  at = next((at for at, each in enumerate(nodes) if each.name not in ("*", "/")), None)
  if at is None or (value := nodes[at].value) is None or (node.arity == 2 and value >= 0):
    return call(node.name, *operands) if operands else Expr((node,))
  name = nodes[at].name
  negated = operands[-1].replace(at, Expr((Node(name[1:] if name[0] == "-" else f"-{name}"),)))
  return (
    negated if node.arity == 1 else call("-" if node.name == "+" else "+", operands[0], negated)
  )


def _starts(table: Points, count: int, random: np.random.Generator) -> np.ndarray:
  """Each is near 1, a column's size or spread, or a reciprocal; or where y peaks or dips.

  The first are all 1.
  """
  columns = np.vstack([table.x, table.y])
  sizes = np.concatenate([abs(columns).mean(axis=1), columns.std(axis=1), table.x.std(axis=1) / 20])
  sizes = np.concatenate([sizes[sizes > 0], 1 / sizes[sizes > 0], [1.0] * (1 + len(sizes))])
  shape = _STARTS, count
  spread = np.exp(random.normal(size=shape) * random.choice([0.02, 1.0], shape))
  starts = random.choice(sizes, shape) * spread * random.choice([1, 1, 1, -1], shape)
  landmarks = table.x[
    :, [table.y.argmax(), table.y.argmin(), np.argsort(table.y)[len(table.y) // 2]]
  ]
  starts = np.where(random.random(shape) < 0.2, random.choice(landmarks.ravel(), shape), starts)
  starts[0] = 1
  return starts
