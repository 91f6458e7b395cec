"""Expressions: languages, notations, sampling, evaluation, rules and equivalence.

Names are imported on first use. Only the batched evaluator needs JAX, and only conversion SymPy.
"""

import importlib
from typing import Any

_ON_FIRST_USE = {
  "tree": ("Expr", "Node", "call", "number", "variable"),
  "language": ("Language", "Operator"),
  "languages": ("AIM", "HALIDE", "REAL", "TERMS"),
  "notations": ("ParseError", "parse", "write"),
  "symbolic": ("from_sympy", "to_sympy"),
  "exact": ("value_at",),
  "programs": ("Programs", "encode"),
  "evaluation": ("evaluate", "run"),
  "equivalence": ("Verdict", "equivalent"),
  "rules": ("Rule", "Rules", "match", "parse_rules", "read_rules"),
  "sampling": ("Sampler", "count_trees"),
}

__all__ = sorted(name for names in _ON_FIRST_USE.values() for name in names)


def __getattr__(name: str) -> Any:
  for module, names in _ON_FIRST_USE.items():
    if name in names:
      return getattr(importlib.import_module(f"{__name__}.{module}"), name)
  raise AttributeError(f"module '{__name__}' has no attribute '{name}'")


def __dir__() -> list[str]:
  return __all__
