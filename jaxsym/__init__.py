"""Neural reasoning on symbols and algorithms, in JAX.

Most names are imported on first use, so that `jaxsym --help` answers at once.
"""

import importlib
from typing import TYPE_CHECKING, Any

from jaxsym.api.catalogue import experiment, list_presets, preset
from jaxsym.api.data import audit_data, fetch_data, generate_data
from jaxsym.files.errors import Diverged, Interrupted, UserError

if TYPE_CHECKING:
  from jaxsym.api.commands import Trained, evaluate, import_checkpoint, solve, train
  from jaxsym.api.estimator import SymbolicRegressor
  from jaxsym.api.fitting import Fit, fit, load_fit
  from jaxsym.api.model import Model, load
  from jaxsym.api.reports.report import Report, report
  from jaxsym.api.simplifying import Simplified, embed, simplify, simplify_many
  from jaxsym.api.sweeps.creation import create_evaluation_sweep, create_sweep
  from jaxsym.api.sweeps.folder import sweep_size, sweep_status
  from jaxsym.api.sweeps.running import run_sweep
  from jaxsym.training.hosts import connect

_ON_FIRST_USE = {
  "jaxsym.api.commands": ("Trained", "evaluate", "import_checkpoint", "solve", "train"),
  "jaxsym.api.estimator": ("SymbolicRegressor",),
  "jaxsym.api.fitting": ("Fit", "fit", "load_fit"),
  "jaxsym.api.model": ("Model", "load"),
  "jaxsym.api.reports.report": ("Report", "report"),
  "jaxsym.api.simplifying": ("Simplified", "embed", "simplify", "simplify_many"),
  "jaxsym.api.sweeps.creation": ("create_evaluation_sweep", "create_sweep"),
  "jaxsym.api.sweeps.folder": ("sweep_size", "sweep_status"),
  "jaxsym.api.sweeps.running": ("run_sweep",),
  "jaxsym.training.hosts": ("connect",),
}

__all__ = [
  "Diverged", "Fit", "Interrupted", "Model", "Report", "Simplified", "SymbolicRegressor", "Trained",
  "UserError", "audit_data", "connect", "create_evaluation_sweep", "create_sweep", "embed",
  "evaluate", "experiment", "fetch_data", "fit", "generate_data", "import_checkpoint",
  "list_presets", "load", "load_fit", "preset", "report", "run_sweep", "simplify", "simplify_many",
  "solve", "sweep_size", "sweep_status", "train",
]  # fmt: skip


def __getattr__(name: str) -> Any:
  for module, names in _ON_FIRST_USE.items():
    if name in names:
      return getattr(importlib.import_module(module), name)
  raise AttributeError(f"module 'jaxsym' has no attribute '{name}'")


def __dir__() -> list[str]:
  return __all__
