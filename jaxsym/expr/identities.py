"""The built-in rules. Each keeps the domain as well as the value, so it may also run backwards."""

import functools

from jaxsym.expr.language import Language
from jaxsym.expr.rules import Rules, parse_rules
from jaxsym.files.errors import UserError

_RING = """
add zero: ?a + 0 -> ?a
subtract zero: ?a - 0 -> ?a
times one: ?a*1 -> ?a
over one: ?a/1 -> ?a
swap sum: ?a + ?b -> ?b + ?a
swap product: ?a*?b -> ?b*?a
regroup sum: ?a + (?b + ?c) <-> ?a + ?b + ?c
regroup difference: ?a - (?b + ?c) <-> ?a - ?b - ?c
regroup product: ?a*(?b*?c) <-> ?a*?b*?c
factor sum: ?a*?c + ?b*?c -> (?a + ?b)*?c
factor difference: ?a*?c - ?b*?c -> (?a - ?b)*?c
double: ?a + ?a -> 2*?a
fold sum: #a + #b -> fold(#a + #b)
fold product: #a*#b -> fold(#a*#b)
cancel scale: ?a*#c/#c -> ?a if #c != 0
"""

_REAL = """
cancel number: ?a + #c - #c -> ?a
negate twice: -(-?a) -> ?a
add negated: ?a + -?b -> ?a - ?b
square: ?a*?a -> ?a^2
join fractions: ?a/?c + ?b/?c -> (?a + ?b)/?c
scale fraction: ?a*(?b/?c) -> ?a*?b/?c
log of exp: log(exp(?a)) -> ?a
join exps: exp(?a)*exp(?b) -> exp(?a + ?b)
tangent: sin(?a)/cos(?a) -> tan(?a)
pythagoras: ?a*(sin(#c)^2 + cos(#c)^2) -> ?a
even cosine: cos(-?a) -> cos(?a)
sine of a sum: sin(?a)*cos(?b) + cos(?a)*sin(?b) -> sin(?a + ?b)
difference of squares: (?a + ?b)*(?a - ?b) -> ?a^2 - ?b^2
"""

_HALIDE = """
cancel term: ?a + ?b - ?b -> ?a
cancel comparison: ?a + ?c < ?b + ?c -> ?a < ?b
negate comparison: !(?a < ?b) -> ?b <= ?a
swap min: min(?a, ?b) -> min(?b, ?a)
swap max: max(?a, ?b) -> max(?b, ?a)
lower: min(?a, ?a + #c) -> ?a if #c >= 0
higher: max(?a, ?a - #c) -> ?a if #c >= 0
absorb: max(?a, min(?a, ?b)) -> ?a
shift min: min(?a + ?c, ?b + ?c) -> min(?a, ?b) + ?c
shift max: max(?a + ?c, ?b + ?c) -> max(?a, ?b) + ?c
select either: select(?p, ?a, ?a) -> ?a
select min: select(?a < ?b, ?a, ?b) -> min(?a, ?b)
remainder: ?a - ?a/#c*#c -> ?a % #c if #c != 0
"""

# The equations of Piotrowski et al. (2019), by the number of their data set.
_AIM = """
1: o(?x, e) -> ?x
2: o(?x, b(?x, ?y)) -> ?y
3: o(s(?x, ?y), ?y) -> ?x
4: b(?x, o(?x, ?y)) -> ?y
5: b(s(?x, ?y), ?x) -> ?y
6: o(?x, t(?y, ?x)) -> o(?y, ?x)
7: t(s(?x, ?y), ?y) -> b(?y, ?x)
8: t(?x, b(?x, ?y)) <-> b(b(?x, ?y), ?y)
9: s(?y, b(?x, ?y)) -> ?x
10: k(k(?x, ?y), ?z) -> k(?x, k(?y, ?z))
11: k(?x, k(?y, ?z)) -> k(?y, k(?x, ?z))
12: k(?x, k(?y, ?z)) -> k(?x, k(?z, ?y))
"""

_TEXTS = {"real": _RING + _REAL, "halide": _RING + _HALIDE, "aim": _AIM}


@functools.cache
def identities(language: Language) -> Rules:
  if language.name not in _TEXTS:
    raise UserError(f"The {language.name} language has no rules of its own. Give a file of them.")
  return parse_rules(_TEXTS[language.name], language)
