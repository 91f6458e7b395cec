"""`jaxsym.fit` as a scikit-learn estimator."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import loky
import numpy as np
from jaxtyping import Float
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from jaxsym.api import fitting
from jaxsym.files.errors import UserError
from jaxsym.studies.regression.fitting.columns import Selection


class SymbolicRegressor(RegressorMixin, BaseEstimator):
  """Finds a formula for y. Its parameters are those of `jaxsym.fit`, with scikit-learn's names.

  Attributes:
    result_: The `Fit`, with the front, errors and constants. It can be saved and drawn.
    formula_: The chosen formula, as text.
  """

  def __init__(
    self,
    *,
    formula: str | None = None,
    start: Mapping[str, float] | None = None,
    operators: Sequence[str] | None = None,
    seconds: float | None = None,
    effort: int = fitting.EFFORT,
    model: str | None = fitting.MODEL,
    n_jobs: int | None = -1,
    random_state: Any = 0,
  ) -> None:
    self.formula, self.operators, self.seconds, self.effort = formula, operators, seconds, effort
    self.start, self.model, self.n_jobs, self.random_state = start, model, n_jobs, random_state

  def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
    target = str(getattr(y, "name", None) or "y")
    x, y = validate_data(self, X, y, y_numeric=True, dtype=np.float64)
    weights = (
      np.ones(len(y))
      if sample_weight is None
      else check_array(sample_weight, ensure_2d=False, dtype=float)
    )
    if weights.shape != y.shape:
      raise ValueError(f"sample_weight must have the shape {y.shape}, not {weights.shape}.")
    if not weights.any():
      raise ValueError("Every sample weight is zero.")
    names = getattr(self, "feature_names_in_", [f"x{at + 1}" for at in range(x.shape[1])])
    chosen = Selection(x, y.astype(float), weights, tuple(names), target)
    options = self.get_params()
    seed, jobs = options.pop("random_state"), options.pop("n_jobs")
    if not isinstance(seed, int | np.integer):
      seed = check_random_state(seed).randint(2**31)
    workers = max(1, loky.cpu_count() + 1 + jobs) if jobs and jobs < 0 else jobs or 1
    try:
      self.result_ = fitting.fit_selection(chosen, seed=int(seed), workers=workers, **options)
    except UserError as error:
      raise ValueError(str(error)) from None
    self.formula_ = str(self.result_.formula)
    return self

  def predict(self, X: Any) -> Float[np.ndarray, " row"]:
    """A DataFrame's columns may come in any order."""
    check_is_fitted(self)
    names = [*getattr(self, "feature_names_in_", ())]
    if names and {*names} == {*getattr(X, "columns", ())}:
      X = X[names]
    return self.result_.predict(validate_data(self, X, reset=False, dtype=np.float64))

  def sympy(self) -> Any:
    check_is_fitted(self)
    return self.result_.formula.sympy()

  def latex(self) -> str:
    check_is_fitted(self)
    return self.result_.formula.latex()

  def jax(self) -> Callable[[Any], Any]:
    check_is_fitted(self)
    return self.result_.jax()
