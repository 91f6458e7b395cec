"""The built-in languages, by name."""

from jaxsym.expr.halide import HALIDE
from jaxsym.expr.language import Language, Operator
from jaxsym.expr.reals import REAL
from jaxsym.files.errors import unknown_name

TERMS = Language("terms", None, open=True)

# Loop theory: product, two divisions, inner mappings, commutator, associator and the unit.
_AIM_ARITIES = {"o": 2, "b": 2, "s": 2, "t": 2, "k": 2, "l": 3, "r": 3, "a": 3, "e": 0}
AIM = Language("aim", None, tuple(Operator(*each) for each in _AIM_ARITIES.items()))

LANGUAGES = {language.name: language for language in (REAL, HALIDE, TERMS, AIM)}


def as_language(language: Language | str) -> Language:
  if isinstance(language, Language):
    return language
  if language.lower() not in LANGUAGES:
    raise unknown_name("language", language, LANGUAGES)
  return LANGUAGES[language.lower()]
