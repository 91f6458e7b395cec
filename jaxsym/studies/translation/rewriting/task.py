"""Tasks whose pairs are expressions."""

import hashlib
import json
import logging
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, ClassVar

import pydantic

from jaxsym.expr.examples import Example
from jaxsym.expr.generation import Recipe, generate, identity
from jaxsym.expr.language import Language
from jaxsym.expr.languages import as_language
from jaxsym.expr.reading import parse_line, read_examples
from jaxsym.expr.tree import Expr
from jaxsym.files.downloads import data_folder
from jaxsym.files.errors import UserError
from jaxsym.files.pairs import MAX_TOKENS, Pair, Role, Tokens
from jaxsym.files.text import Line
from jaxsym.studies.translation.rewriting.spelling import Style, spell, unspell
from jaxsym.studies.translation.task import Corpus, Task
from jaxsym.training.config import Count

_log = logging.getLogger(__name__)


class Expressions(Task):
  """The user's own pairs of expressions, from `--data`, and the base of the built-in tasks.

  Attributes:
    has_check: Whether `is_valid` can judge an answer without the target.
    one_answer: Whether each input has one normal form, so that a target needs no check.
    checked: Whether an answer is right by `is_valid`, whichever of the beam it is, rather than by
      being first and equal to the target.
    reads: How inputs are spelt.
    writes: And outputs.
    digits: Whether an integer is a token for each digit.
    longest: The most tokens in an input, and in a target that is trained on.
  """

  has_check: ClassVar[bool] = False
  one_answer: ClassVar[bool] = False
  checked: ClassVar[bool] = False

  language: str = "real"
  reads: Style = "prefix"
  writes: Style = "prefix"
  digits: bool = True
  longest: Annotated[Count, pydantic.Field(le=MAX_TOKENS)] = 127

  def check(self) -> None:
    as_language(self.language)

  def resolved_language(self) -> Language:
    return as_language(self.language)

  def load(self) -> Corpus:
    return Corpus([], [], {})

  def read(self, path: Path, role: Role) -> list[Pair]:
    examples = read_examples(path, self.resolved_language(), role)
    if examples[0].target is None:
      raise UserError(f"{path} has inputs but no targets. Give two columns, or two files.")
    return self.pairs(map(self.adopted, examples), role)

  def adopted(self, example: Example) -> Example:
    """Puts a user's example in the form that the task's own are in."""
    return example

  def problem(self, line: Line) -> Expr:
    return parse_line(line, self.resolved_language())

  def is_valid(self, given: Expr, answer: Expr) -> bool:
    raise NotImplementedError

  def renaming(self, names: Sequence[str], known: Sequence[str]) -> dict[str, str]:
    """Lends each variable that the model has not seen the name of one that this input lacks."""
    spare = [name for name in known if name not in names]
    return dict(zip([name for name in names if name not in known], spare, strict=False))

  def pairs(self, examples: Iterable[Example], role: Role) -> list[Pair]:
    pairs = [
      Pair(self.source(given), spell(target, self.writes, self.digits))
      for given, target in examples
      if target is not None
    ]
    kept = [pair for pair in pairs if role != "train" or max(map(len, pair)) <= self.longest]
    if len(kept) < len(pairs):
      counts = f"{len(pairs) - len(kept):,} of {len(pairs):,}"
      _log.info("%s training pairs are over task.longest, and are left out.", counts)
    return kept

  def source(self, given: Expr) -> Tokens:
    return spell(given, self.reads, self.digits)

  def input_of(self, source: Tokens) -> Expr:
    given = unspell(source, self.reads, self.resolved_language())
    assert given is not None
    return given

  def answer_of(self, output: Tokens) -> Expr | None:
    return unspell(output, self.writes, self.resolved_language())


def stored(recipe: Recipe) -> dict[str, list[Example]]:
  """Returns generated splits, which are kept in the data folder for later runs."""
  digest = hashlib.sha256(json.dumps(identity(recipe)).encode()).hexdigest()[:12]
  name = f"{type(recipe.route).__name__.lower()}-{digest}"
  return generate(recipe, data_folder() / "generated" / name).splits
