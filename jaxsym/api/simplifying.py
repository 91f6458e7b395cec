"""The twin of `jaxsym simplify`, and vectors for expressions."""

import dataclasses
import functools
import logging
import math
import os
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from jaxsym.expr.equivalence import equivalent
from jaxsym.expr.language import Language
from jaxsym.expr.languages import HALIDE, REAL, as_language
from jaxsym.expr.notations import Notation, as_expression, infix, recognise, write
from jaxsym.expr.reading import rows_of
from jaxsym.expr.tree import Expr, call, variable
from jaxsym.files.errors import UserError, unknown_name
from jaxsym.files.text import read_lines
from jaxsym.studies.simplification.descent import Cost, Goal, Step
from jaxsym.studies.simplification.simplifier import simplify_all

# SymPy's assumptions, as conditions on a variable `a`.
_ASSUMPTIONS = {
  **{"positive": "a > 0", "negative": "a < 0", "nonnegative": "a >= 0", "nonpositive": "a <= 0"},
  **{"nonzero": "a != 0", "integer": "floor(a) == a && ceil(a) == a"},
}

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Simplified:
  """The outcome for one input.

  Attributes:
    answer: In the input's own form, or None if that could not be read.
    reason: Why there is none.
    nodes: The counts before and after.
    steps: If asked for, each step's reason and the expression after it.
  """

  answer: Any
  reason: str | None = None
  nodes: tuple[int, int] | None = None
  steps: tuple[tuple[str, Any], ...] | None = None


class _Given(NamedTuple):
  """`form` turns an expression into what the user gave: text in one notation, or SymPy."""

  original: Any
  expression: Expr
  assume: Expr | None
  form: Any


def simplify(expression: Any, language: Language | str = "real", **options: Any) -> Any:
  """Returns an equal expression that is no longer, as text, SymPy or an `Expr`, like the input.

  A real one is equal wherever the input is defined. `options` are those of `simplify_many`.
  """
  if isinstance(expression, list | tuple | os.PathLike):
    raise UserError("Give one expression. `simplify_many` takes a list or a file.")
  (result,) = simplify_many([expression], language, **options)
  if result.reason:
    raise UserError(result.reason)
  return result.answer


def simplify_many(
  expressions: Iterable[Any] | os.PathLike[str],
  language: Language | str = "real",
  *,
  assume: Any = None,
  cost: Cost = "size",
  seconds: float = 5,
  steps: bool = False,
  model: str | os.PathLike[str] | None = "neurewriter",
  workers: int | None = None,
) -> list[Simplified]:
  """Simplifies a list, or the file at a `Path`. A bad input gets a reason, and costs no other.

  Args:
    expressions: Texts, SymPy expressions or `Expr`s.
    language: `real` or `halide`.
    assume: A condition such as `x > 0`, or a list. SymPy's symbols bring their own as well.
    cost: `size` counts nodes. `depth` comes first if chosen, but the result is never larger.
    seconds: The limit for each input, after which the best so far is returned.
    steps: Whether to prove and return every step, rather than prove the result alone.
    model: The NeuRewriter that helps on Halide: a run, a shipped model, or None for none.
    workers: The most cores to use, for 200 reals or more.
  """
  language = as_language(language)
  if language not in (REAL, HALIDE):
    raise UserError(f"Only the real and halide languages can be simplified, not {language.name}.")
  if cost not in ("size", "depth"):
    raise unknown_name("cost", cost, ("size", "depth"))
  if not (isinstance(seconds, int | float) and 0 < seconds < math.inf):
    raise UserError(f"The time limit must be a positive number of seconds, not {seconds!r}.")
  if not (workers is None or (isinstance(workers, int) and workers > 0)):
    raise UserError(f"The workers must be a positive whole number, not {workers!r}.")
  if isinstance(expressions, str):
    raise UserError("Give a list of expressions, or a file as a `pathlib.Path`.")
  premise = _premise(assume, language)
  if isinstance(expressions, os.PathLike):
    lines = [row[0] for row in rows_of(read_lines(expressions), language, ragged=True)]
    items = [(line.text, f"{line.source}, line {line.number}, ") for line in lines]
  else:
    items = [(each, "") for each in expressions]
  read: list[_Given | Simplified] = []
  for item, place in items:
    try:
      read.append(_read(item, language, premise))
    except UserError as error:
      read.append(Simplified(None, f"{place}{error}"))
  good = [each for each in read if isinstance(each, _Given)]
  if premise and good:
    present = language.variables(*(each.expression for each in good))
    if not {*present} & {*(named := language.variables(premise))}:
      _log.warning("The assumptions are about %s, which no input holds.", ", ".join(named))
  goals = [Goal(language, each.assume, cost, steps) for each in good]
  policy = (
    _model(model, "NeuRewriter") if language is HALIDE and model is not None and good else None
  )
  found = iter(simplify_all([each.expression for each in good], goals, seconds, policy, workers))
  return [
    _outcome(each, next(found), steps, language) if isinstance(each, _Given) else each
    for each in read
  ]


def _premise(assume: Any, language: Language) -> Expr | None:
  conditions = []
  for each in () if assume is None else assume if isinstance(assume, list | tuple) else [assume]:
    try:
      condition = _read(each, language, None).expression
    except UserError as error:
      raise UserError(f"In the assumption, {error}") from None
    operator = language.by_node.get(condition.root)
    if not operator or operator.gives != "truth":
      raise UserError(f"The assumption '{each}' is no condition, such as x > 0.")
    conditions.append(condition)
  return _possible(conditions, language)


def _possible(conditions: list[Expr], language: Language) -> Expr | None:
  if not conditions:
    return None
  premise = functools.reduce(functools.partial(call, "&&"), conditions)
  if equivalent(premise, 0, language):
    raise UserError(f"The assumptions are never true together: {premise}.")
  return premise


def _read(item: Any, language: Language, premise: Expr | None) -> _Given:
  if isinstance(item, Expr):
    return _Given(item, as_expression(item, language), premise, lambda expression: expression)
  if isinstance(item, str):
    expression, notation = recognise(item, language)
    called = {node.name for node in expression.nodes if node.arity and node not in language.by_node}
    if both := called and called.intersection(language.variables(expression)):
      raise UserError(f"{min(both)} is both a variable and a function. A product needs its '*'.")
    power = "^" if "^" in item else "**"
    return _Given(
      item.strip(), expression, premise, functools.partial(_text, notation, power, language)
    )
  # Here, so that text does not wait for SymPy.
  from sympy.core.function import AppliedUndef

  from jaxsym.expr.symbolic import from_sympy, to_sympy

  expression = from_sympy(item, language)
  symbols, conditions = (
    {symbol.name: symbol for symbol in item.free_symbols},
    [premise] * bool(premise),
  )
  for name, symbol in sorted(symbols.items()):
    if symbol.is_real is False or not symbol.is_commutative:
      raise UserError(f"The symbol {name} is not real.")
    if language is HALIDE and symbol.is_integer is False:
      raise UserError(f"The symbol {name} is not an integer.")
    stated = (text for word, text in _ASSUMPTIONS.items() if getattr(symbol, f"is_{word}"))
    usable = (text for text in stated if language is REAL or "floor" not in text)
    conditions += [language.formula(text).substitute({"a": variable(name)}) for text in usable]

  functions = {each.name: each.func for each in item.atoms(AppliedUndef)}
  form = functools.partial(to_sympy, language=language, symbols=symbols, functions=functions)
  return _Given(item, expression, _possible([*filter(None, conditions)], language), form)


def _text(notation: Notation, power: str, language: Language, expression: Expr) -> str:
  return (
    infix.write(expression, power) if notation == "infix" else write(expression, notation, language)
  )


def _outcome(given: _Given, steps: list[Step], shown: bool, language: Language) -> Simplified:
  before = len(given.expression)
  try:
    answer = given.form(steps[-1].result) if steps else given.original
    # SymPy multiplies some products out as it builds them, so what counts is what it made.
    after = len(
      steps[-1].result
      if steps and isinstance(answer, str)
      else _read(answer, language, None).expression
    )
    if after > before or (not isinstance(answer, str) and answer == given.original):
      answer, after, steps = given.original, before, []
    derivation = tuple((step.reason, given.form(step.result)) for step in steps) if shown else None
  except UserError as error:
    return Simplified(None, str(error))
  return Simplified(answer, None, (before, after), derivation)


def embed(
  expressions: Iterable[Expr | str], model: str | os.PathLike[str] = "hiss"
) -> Float[np.ndarray, "expression width"]:
  """Returns a vector for each Halide expression, from the encoder of a HISS model."""
  if isinstance(expressions, str | Expr):
    raise UserError("Give a list of expressions, even of one.")
  trees = [_read(each, HALIDE, None).expression for each in expressions]
  if not trees:
    raise UserError("There are no expressions to embed.")
  return _model(model, "Hiss").network.embed(trees)


def _model(name: str | os.PathLike[str], kind: str) -> Any:
  from jaxsym.api.model import load_helper  # Here, so that reals do not wait for JAX.

  return load_helper(name, kind)
