"""Answering users' expressions. Where a task has a check, no answer is given that fails it."""

import contextlib
import functools
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from jaxsym.expr import normal
from jaxsym.expr.exact import Inconclusive, Undefined
from jaxsym.expr.normal import Form
from jaxsym.expr.notations import infix
from jaxsym.expr.tree import Expr, variable
from jaxsym.files.errors import UserError
from jaxsym.files.pairs import Tokens
from jaxsym.files.text import Line
from jaxsym.studies.translation.rewriting import checks
from jaxsym.studies.translation.rewriting.calculus import Checked, Integration
from jaxsym.studies.translation.rewriting.integrals import without_constant
from jaxsym.studies.translation.rewriting.scoring import lent_names
from jaxsym.studies.translation.rewriting.spelling import arity_of
from jaxsym.studies.translation.rewriting.task import Expressions
from jaxsym.studies.translation.translator import Translator
from jaxsym.training.experiment import Solution

_PROOF_SECONDS = 0.5


class Problem(NamedTuple):
  given: Expr
  line: Line


class Posed(NamedTuple):
  """A problem in the model's own names, the ways to put it, and the user's names."""

  given: Expr
  sources: list[Tokens]
  names: dict[str, Expr]


def posed(model: Translator, task: Expressions, problem: Problem) -> Posed:
  """Raises a `UserError` if the model cannot read the problem."""
  given, line = problem
  if len(given) > 4 * task.longest:
    raise line.error(f"the input has {len(given):,} nodes, and this model reads {task.longest}")
  lent = lent_names(model, task, task.resolved_language().variables(given))
  given = given.substitute({theirs: variable(ours) for theirs, ours in lent.items()})
  try:
    ways = _phrased(task, normal.form_of(given)) if isinstance(task, Checked) else [given]
  except Undefined:
    raise line.error("a constant part of this has no real value") from None
  except Inconclusive, UserError:
    raise line.error("a number in this is too large") from None
  sources = [task.source(way) for way in ways]
  if not (readable := [source for source in sources if not model.fault(source)]):
    for token in model.sources.unknown(sources[0])[:1]:
      name = token.rpartition("/")[0] if arity_of(token) else token
      cause = "function or operator" if arity_of(token) else "name or number"
      spare = "" if arity_of(token) or not name[0].isalpha() else ", and has no other to lend it"
      raise line.error(f"the model does not know the {cause} '{name}'{spare}")
    raise line.error(f"the input has {len(sources[0])} tokens, and this model reads {task.longest}")
  return Posed(given, readable, {ours: variable(theirs) for theirs, ours in lent.items()})


def solve(
  model: Translator, task: Expressions, beam: int, problems: Sequence[Problem]
) -> list[Solution]:
  ready = [posed(model, task, problem) for problem in problems]
  answers = _answers(model, task, beam, ready)
  if isinstance(task, Integration):
    failed = [at for at, answer in enumerate(answers) if answer is None]
    again = _by_linearity(model, task, beam, [ready[at].given for at in failed])
    for at, answer in zip(failed, again, strict=True):
      answers[at] = answer
  return [_solution(task, beam, *both) for both in zip(ready, answers, strict=True)]


def _phrased(task: Checked, form: Form) -> list[Expr]:
  return list(dict.fromkeys(map(normal.expression_of, task.phrasings(form))))


def _answers(
  model: Translator, task: Expressions, beam: int, problems: Sequence[Posed]
) -> list[Expr | None]:
  """Of the outputs that pass, takes that which is defined most widely, and then the likeliest."""
  sources = [source for problem in problems for source in problem.sources]
  beams, answers = iter(model.candidates(sources, beam, beam if task.checked else 1)), []
  for problem in problems:
    outputs = [output for _ in problem.sources for output in next(beams) if output.complete]
    outputs.sort(key=lambda output: -(output.score or 0))
    options = [*filter(None, dict.fromkeys(task.answer_of(each.tokens) for each in outputs))]
    if isinstance(task, Checked):
      verdicts = {option: task.verdict(problem.given, option) for option in options}
      options = [option for option in options if checks.passes(verdicts[option])]
      options.sort(key=lambda option: (-verdicts[option].agreed, len(option)))
      options = [normal.expression_of(normal.form_of(option)) for option in options[:1]]
    valid = (each for each in options if not task.has_check or task.is_valid(problem.given, each))
    answers.append(next(valid, None))
  return answers


def _by_linearity(
  model: Translator, task: Integration, beam: int, integrands: Sequence[Expr]
) -> list[Expr | None]:
  """Has the network integrate each term apart, without its constant factor."""
  sums = [[_terms(form), _terms(normal.expanded(form))] for form in map(normal.form_of, integrands)]
  asked = {}
  for part in {part: None for ways in sums for terms in ways for _, part in terms}:
    sources = [task.source(way) for way in _phrased(task, normal.form_of(part))]
    asked[part] = Posed(part, [source for source in sources if not model.fault(source)], {})
  found = dict(zip(asked, _answers(model, task, beam, [*asked.values()]), strict=True))
  answers: list[Expr | None] = [None] * len(integrands)
  for at, ways in enumerate(sums):
    for terms in ways:
      if answers[at] is None and all(found[part] for _, part in terms):
        with contextlib.suppress(ArithmeticError, UserError):
          parts = (
            normal.multiply(scale, normal.form_of(found[part] or part)) for scale, part in terms
          )
          total = normal.expression_of(without_constant(functools.reduce(normal.add, parts, {})))
          answers[at] = total if task.is_valid(integrands[at], total) else None
  return answers


def _terms(form: Form) -> list[tuple[Form, Expr]]:
  """Returns each term's constant factor, and the rest of it."""
  return [
    (
      normal.term([each for each in monomial if not each[0].variables], Fraction(scale)),
      normal.expression_of(normal.term([each for each in monomial if each[0].variables], 1)),
    )
    for monomial, scale in form.items()
  ]


def _solution(task: Expressions, beam: int, problem: Posed, answer: Expr | None) -> Solution:
  if answer is None:
    if task.checked:
      return Solution(None, f"found none: no output in a beam of {beam} passed the check")
    fault = "failed the check" if task.has_check else "was no expression"
    return Solution(None, f"found none: the model's output {fault}")
  details = {}
  if isinstance(task, Checked):
    verdict = task.verdict(problem.given, answer, _PROOF_SECONDS)
    if not checks.passes(verdict):
      return Solution(None, "found none: the one output that agreed at the points was refuted")
    details["check"] = "proved" if verdict else f"agrees at {verdict.agreed} points"
  return Solution(infix.write(answer.substitute(problem.names)), details=details)
