"""What a fit returns, and its file."""

import dataclasses
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from jaxtyping import Float

from jaxsym.expr import notations
from jaxsym.expr.host import function_of
from jaxsym.expr.notations import infix
from jaxsym.expr.reals import REAL
from jaxsym.expr.tree import Expr
from jaxsym.files.errors import UserError, damaged_if_malformed
from jaxsym.files.output import local_path
from jaxsym.files.versioned import read_versioned, write_versioned
from jaxsym.studies.regression.fitting import columns
from jaxsym.studies.regression.skeletons import values_at

FORMAT_VERSION = 1
MAX_NODES = 500


class Constant(NamedTuple):
  """A fitted number.

  Attributes:
    name: That of a parameter in the user's own formula.
    error: The standard error, or None if the rows do not decide it.
  """

  name: str | None
  value: float
  error: float | None


@dataclasses.dataclass(frozen=True)
class Formula:
  """One formula, exactly as it is printed, with its errors.

  Attributes:
    rmse: The root mean square error over all rows.
    relative_error: The same as a share of the target, if errors were found to grow with it.
    held_out_rmse: That on rows that neither the search nor the choice saw, before they joined the
      last fit of the constants. None if there were too few rows to spare.
  """

  expression: Expr
  rmse: float
  relative_error: float | None
  held_out_rmse: float | None
  constants: tuple[Constant, ...]

  def __str__(self) -> str:
    return str(self.expression)

  @property
  def size(self) -> int:
    return len(self.expression)

  def sympy(self) -> Any:
    from jaxsym.expr.symbolic import to_sympy

    return to_sympy(self.expression)

  def latex(self) -> str:
    return notations.write(self.expression, "latex")

  def to_json(self) -> dict[str, Any]:
    errors = {
      name: getattr(self, name) for name in ("size", "rmse", "relative_error", "held_out_rmse")
    }
    return {
      "formula": str(self),
      **errors,
      "constants": [each._asdict() for each in self.constants],
    }


class Found(NamedTuple):
  front: tuple[Formula, ...]
  chosen: int
  exact: bool

  @classmethod
  def of(cls, formulas: Sequence[Formula], chosen: Formula, exact: bool) -> Self:
    """Keeps the chosen formula, and each that is better than all smaller ones."""

    def error(each: Formula) -> float:
      return each.rmse if each.relative_error is None else each.relative_error

    front: list[Formula] = []
    for each in sorted(formulas, key=lambda each: (each.size, error(each))):
      if each is chosen or (
        error(each) < min(map(error, front), default=np.inf) and not (exact and chosen in front)
      ):
        front.append(each)
    return cls(tuple(front), front.index(chosen), exact)


@dataclasses.dataclass(frozen=True)
class Fit:
  """The formulas found for a table.

  Attributes:
    front: The best formula of each size, the smallest first.
    chosen: The index of the one that `formula` gives.
    exact: Whether its error is only rounding.
    target: The column that the formulas give.
    columns: The column that each variable stands for, in the order of the table.
    rows: How many were used.
    notes: What was left out of the table, and why.
  """

  front: tuple[Formula, ...]
  chosen: int
  exact: bool
  target: str
  columns: Mapping[str, str]
  rows: int
  notes: tuple[str, ...] = ()

  @property
  def formula(self) -> Formula:
    return self.front[self.chosen]

  def choose(self, index: int) -> Self:
    """Returns the same fit with another formula of the front as its choice."""
    chosen = range(len(self.front))[index]
    return dataclasses.replace(self, chosen=chosen, exact=self.exact and chosen == self.chosen)

  def predict(self, table: Any) -> Float[np.ndarray, " row"]:
    """Takes a file, DataFrame or mapping, by names; or an array of the fitted columns in order.

    A row with an empty cell that the formula needs, or where it is undefined, gives NaN.
    """
    used = REAL.variables(self.formula.expression)
    x = columns.inputs(table, [*self.columns.values()], [self.columns[name] for name in used])
    values = values_at(self.formula.expression, x, used)
    return np.where(np.isfinite(values) & np.isfinite(x).all(axis=0), values, np.nan)

  def jax(self) -> Callable[[Any], Any]:
    """Returns the formula as a function of an array whose last axis holds the columns in order.

    It works in float64, since products in SI units overflow float32, and returns JAX's usual float.
    """
    import jax
    import jax.numpy as jnp

    function = function_of(self.formula.expression, [*self.columns], REAL, jnp)

    def formula(x: Any) -> Any:
      if np.shape(x)[-1:] != (len(self.columns),):
        raise UserError(
          f"The last axis must hold {', '.join(self.columns)}. The shape is {np.shape(x)}."
        )
      with jax.enable_x64(True):
        columns = jnp.moveaxis(jnp.asarray(x, jnp.float64), -1, 0)
        values = function(columns) + jnp.zeros(columns.shape[1:])
      return values.astype(jnp.result_type(float))

    return formula

  def to_json(self) -> dict[str, Any]:
    chosen = self.formula.to_json()
    return {
      "answer": chosen.pop("formula"),
      "variables": {name: column for name, column in self.columns.items() if name != column},
      **chosen,
      "latex": self.formula.latex(),
      **{
        name: getattr(self, name)
        for name in ("exact", "target", "columns", "rows", "notes", "chosen")
      },
      "front": [each.to_json() for each in self.front],
    }

  def save(self, path: str | os.PathLike[str]) -> None:
    write_versioned(local_path(path), FORMAT_VERSION, self.to_json())

  def plot(self, path: str | os.PathLike[str], table: Any) -> None:
    """Draws the formula over a table that holds the target, beside the front."""
    from jaxsym.studies.regression.fitting.pictures import draw_fit

    draw_fit(self, table, local_path(path))


def load_fit(path: str | os.PathLike[str]) -> Fit:
  """Opens what `Fit.save` or `jaxsym fit --out` wrote."""
  stored = read_versioned(local_path(path), FORMAT_VERSION)
  with damaged_if_malformed(path):
    try:
      front = tuple(
        Formula(
          infix.read(each["formula"], REAL),
          each["rmse"],
          each["relative_error"],
          each["held_out_rmse"],
          tuple(Constant(**one) for one in each["constants"]),
        )
        for each in stored["front"]
      )
    except notations.ParseError:
      raise ValueError from None
    names = {name: f"{column}" for name, column in stored["columns"].items()}
    for each in front:
      if each.size > MAX_NODES or not {*REAL.variables(each.expression)} <= {*names}:
        raise ValueError
    chosen = range(len(front)).index(stored["chosen"])
    return Fit(
      front,
      chosen,
      stored["exact"],
      stored["target"],
      names,
      stored["rows"],
      tuple(stored["notes"]),
    )
