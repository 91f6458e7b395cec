"""NeuRewriter's 19 families of rules (Chen and Tian 2019), in a form that is valid in Halide."""

import functools

from jaxsym.expr.language import Operator
from jaxsym.expr.languages import HALIDE
from jaxsym.expr.rules import Rules
from jaxsym.studies.simplification.rule_texts import rules_from

_FAMILIES = {
  "negation": """
    !#c -> fold(!#c)
    !(?a [<|<=|==|!=] ?b) -> ?b [<=|<|!=|==] ?a
    !(!(?a [&&|OR] ?b)) -> ?a [&&|OR] ?b
    !(!(!?p)) -> !?p
    -#c -> fold(-#c)
    -(-?a) -> ?a
  """,
  "boolean units": """
    #c [&&|OR] #d -> fold(#c [&&|OR] #d)
    ?p [&&|OR] #c -> [0|1] if #c [==|!=] 0
    #c [&&|OR] ?p -> [0|1] if #c [==|!=] 0
    (?a {<|<=|==|!=|&&|OR} ?b) [&&|OR] #c -> ?a {<|<=|==|!=|&&|OR} ?b if #c [!=|==] 0
    #c [&&|OR] (?a {<|<=|==|!=|&&|OR} ?b) -> ?a {<|<=|==|!=|&&|OR} ?b if #c [!=|==] 0
    (?a {<|<=|==|!=|&&|OR} ?b) [&&|OR] (?a {<|<=|==|!=|&&|OR} ?b) -> ?a {<|<=|==|!=|&&|OR} ?b
    (?p [&&|OR] ?q) [&&|OR] {?p|?q} -> ?p [&&|OR] ?q
  """,
  "complements": """
    ?p [&&|OR] !?p -> [0|1]
    !?p [&&|OR] ?p -> [0|1]
    ?a {<|<=} ?b [&&|OR] ?b {<=|<} ?a -> [0|1]
    ?a < ?b && ?b < ?a -> 0
    ?a <= ?b OR ?b <= ?a -> 1
  """,
  "bounds": """
    ?a {<|<=} #c [&&|OR] ?a {<|<=} #d -> ?a {<|<=} fold([min|max](#c, #d))
    #c {<|<=} ?a [&&|OR] #d {<|<=} ?a -> fold([max|min](#c, #d)) {<|<=} ?a
    #c [<=|<|<=|<] ?a && ?a [<=|<=|<|<] #d -> 0 if #c + [0|1|1|2] > #d
    ?a [<=|<=|<|<] #d && #c [<=|<|<=|<] ?a -> 0 if #c + [0|1|1|2] > #d
    #c [<=|<|<=|<] ?a OR ?a [<=|<=|<|<] #d -> 1 if #c + [0|1|1|2] <= #d + 1
    ?a [<=|<=|<|<] #d OR #c [<=|<|<=|<] ?a -> 1 if #c + [0|1|1|2] <= #d + 1
    ?a <= ?b && ?b <= ?a -> ?a == ?b
  """,
  "arithmetic": """
    #c [+|-|*|/|%] #d -> fold(#c [+|-|*|/|%] #d)
    ?a [*|/] 1 -> ?a
    ?a [*|/|%|%] [0|0|0|1] -> 0
    0 [*|/|%] ?a -> 0
    1*?a -> ?a
    ?a*#c*#d -> ?a*fold(#c*#d)
    ?a/#c/#d -> ?a/fold(#c*#d) if #c > 0 && #d > 0
    ?a*#c/#c -> ?a if #c != 0
    ?a*#d % #c -> 0 if #d % #c == 0
    (?a [+|-] ?b*#d) % #c -> ?a % #c if #d % #c == 0
    (?b*#d + ?a) % #c -> ?a % #c if #d % #c == 0
    (?a + #d) % #c -> (?a + fold(#d % #c)) % #c if #c > 0 && #d % #c != #d
    ?a % #c % #c -> ?a % #c
    #c*?a -> ?a*#c
  """,
  "comparisons": """
    ?a [>|>=] ?b -> ?b [<|<=] ?a
    ?a*#c [<|<=|==] ?b*#c -> ?a [<|<=|==] ?b if #c > 0
    ?a*#c < #d -> ?a < fold((#d + #c - 1)/#c) if #c > 0
    ?a*#c <= #d -> ?a <= fold(#d/#c) if #c > 0
    #d < ?a*#c -> fold(#d/#c) < ?a if #c > 0
    #d <= ?a*#c -> fold((#d + #c - 1)/#c) <= ?a if #c > 0
    ?a*#c [==|!=] #d -> [0|1] if #c > 0 && #d % #c != 0
    ?a*#c [==|!=] #d -> ?a [==|!=] fold(#d/#c) if #c > 0 && #d % #c == 0
    ?a/#c [<|<=] #d -> ?a [<|<=] fold(#d*#c + [0|#c - 1]) if #c > 0
    #d [<|<=] ?a/#c -> fold(#d*#c + [#c - 1|0]) [<|<=] ?a if #c > 0
    ?a % #c [<|<=] #d -> 1 if #c > 0 && #c - 1 [<|<=] #d
    ?a % #c [<|<=] #d -> 0 if !(0 [<|<=] #d)
    #d [<|<=] ?a % #c -> 1 if #d [<|<=] 0
    #d [<|<=] ?a % #c -> 0 if #c > 0 && !(#d [<|<=] #c - 1)
  """,
  "reassociation": """
    ?a + (?b [+|-] ?e) -> ?a + ?b [+|-] ?e
    ?a - (?b [+|-] ?e) -> ?a - ?b [-|+] ?e
    ?a [*|&&|OR] (?b [*|&&|OR] ?e) -> ?a [*|&&|OR] ?b [*|&&|OR] ?e
  """,
  "factoring": """
    ?a*?b [+|-] ?a*?e -> ?a*(?b [+|-] ?e)
    ?b*?a [+|-] ?e*?a -> (?b [+|-] ?e)*?a
    ?a*?b [+|-] ?e*?a -> ?a*(?b [+|-] ?e)
    (?p [&&|OR] ?q) [OR|&&] (?p [&&|OR] ?r) -> ?p [&&|OR] (?q [OR|&&] ?r)
    !?p [&&|OR] !?q -> !(?p [OR|&&] ?q)
    [min|max](?a {*|/} #c, ?b {*|/} #c) -> [min|max](?a, ?b) {*|/} #c if #c > 0
    [min|max](?a {+|-} ?e, ?b {+|-} ?e) -> [min|max](?a, ?b) {+|-} ?e
    [min|max](?e {+|-} ?a, ?e {+|-} ?b) -> ?e {+|-} {[min|max]|[max|min]}(?a, ?b)
    [min|max](?a + ?e, ?e + ?b) -> [min|max](?a, ?b) + ?e
    [min|max](?e + ?a, ?b + ?e) -> [min|max](?a, ?b) + ?e
  """,
  "scale removal": """
    ?a*#c + #d < ?b*#c -> ?a + fold(#d/#c) < ?b if #c > 0
    ?a*#c + #d <= ?b*#c -> ?a + fold((#d + #c - 1)/#c) <= ?b if #c > 0
    ?b*#c < ?a*#c + #d -> ?b < ?a + fold((#d + #c - 1)/#c) if #c > 0
    ?b*#c <= ?a*#c + #d -> ?b <= ?a + fold(#d/#c) if #c > 0
  """,
  "common divisor": """
    ?a*#d/#c -> ?a*fold(#d/#c) if #c > 0 && #d % #c == 0
    ?a*#d/#c -> ?a/fold(#c/#d) if #c > 0 && #d > 0 && #c % #d == 0
    ?a*#d/#c -> ?a*fold(#d/gcd(#c, #d))/fold(#c/gcd(#c, #d)) if #c > 0 && gcd(#c, #d) > 1
  """,
  "to remainder": """
    ?a - ?a/#c*#c -> ?a % #c if #c != 0
    ?a/#c*#c -> ?a - ?a % #c if #c > 0
  """,
  "absorb constant": """
    ?a/#c [+|-] #d -> (?a + fold([1|-1]*#d*#c))/#c if #c > 0
    ?a*#c + #d -> (?a + fold(#d/#c))*#c if #c > 0 && #d % #c == 0
    ?a*#c + #d -> (?a + fold(#d/#c))*#c + fold(#d % #c) if #c > 0 && #d/#c != 0
  """,
  "distribute": """
    (?a [+|-] #d)*#c -> ?a*#c [+|-] fold(#d*#c)
    (?a [+|-] ?b)*#c -> ?a*#c [+|-] ?b*#c
    (?a [+|-] #d)/#c -> ?a/#c [+|-] fold(#d/#c) if #c > 0 && #d % #c == 0
    (?a [+|-] ?b*#d)/#c -> ?a/#c [+|-] ?b*fold(#d/#c) if #c > 0 && #d % #c == 0
    (?b*#d + ?a)/#c -> ?b*fold(#d/#c) + ?a/#c if #c > 0 && #d % #c == 0
  """,
  "select": """
    select(#c, ?a, ?b) -> [?a|?b] if #c [!=|==] 0
    select(?p, ?a, ?a) -> ?a
    select(?a {<|<=} ?b, [?a, ?b|?b, ?a]) -> [min|max](?a, ?b)
    select(!?p, ?a, ?b) -> select(?p, ?b, ?a)
    select(?e <= ?f, ?a, ?b) -> select(?f < ?e, ?b, ?a)
  """,
  "merge selects": """
    select(?p, ?a, ?b) [+|-|*|<] select(?p, ?e, ?f) -> select(?p, ?a [+|-|*|<] ?e, ?b [+|-|*|<] ?f)
    min(select(?p, ?a, ?b), select(?p, ?e, ?f)) -> select(?p, min(?a, ?e), min(?b, ?f))
    max(select(?p, ?a, ?b), select(?p, ?e, ?f)) -> select(?p, max(?a, ?e), max(?b, ?f))
  """,
  "split select": """
    select(?p, ?a, ?b) [<|<=] ?e -> ?p && ?a [<|<=] ?e OR !?p && ?b [<|<=] ?e
    ?e [<|<=] select(?p, ?a, ?b) -> ?p && ?e [<|<=] ?a OR !?p && ?e [<|<=] ?b
  """,
  "min and max": """
    [min|max]([min|max](?a, ?b), {?a|?b}) -> [min|max](?a, ?b)
    [min|max]({?a|?b}, [min|max](?a, ?b)) -> [min|max](?a, ?b)
    [min|max]([max|min](?a, ?b), {?a|?b}) -> {?a|?b}
    [min|max]({?a|?b}, [max|min](?a, ?b)) -> {?a|?b}
    [min|max]([min|max](?a, #c), #d) -> [min|max](?a, fold([min|max](#c, #d)))
    [min|max]({min|max}(?a, ?b), {min|max}(?a, ?e)) -> {min|max}(?a, [min|max](?b, ?e))
    [min|max]({min|max}(?b, ?a), {min|max}(?e, ?a)) -> {min|max}([min|max](?b, ?e), ?a)
    [min|max](?a, [min|max](?b, ?e)) -> [min|max]([min|max](?a, ?b), ?e)
  """,
  "push inward": """
    min(?a, ?b) [+|*] max(?a, ?b) -> ?a [+|*] ?b
    [min|max](?a, ?b) {+|-} ?e -> [min|max](?a {+|-} ?e, ?b {+|-} ?e)
    ?e + [min|max](?a, ?b) -> [min|max](?e + ?a, ?e + ?b)
    ?e - [min|max](?a, ?b) -> [max|min](?e - ?a, ?e - ?b)
  """,
  "split min and max": """
    [min|max](?a, ?b) {<|<=} ?e -> ?a {<|<=} ?e [OR|&&] ?b {<|<=} ?e
    ?e {<|<=} [min|max](?a, ?b) -> ?e {<|<=} ?a [&&|OR] ?e {<|<=} ?b
  """,
}

FAMILIES = tuple(_FAMILIES)
UPHILL = (
  "to remainder", "absorb constant", "distribute", "split select", "push inward",
  "split min and max",
)  # fmt: skip

# These go the other way from the uphill families. They are no part of NeuRewriter.
_PULL_OUT = """
  [min|max](?a*#c + #d, ?b*#c) -> [min|max](?a + fold(#d/#c), ?b)*#c if #c > 0 && #d % #c == 0
  [min|max](?b*#c, ?a*#c + #d) -> [min|max](?b, ?a + fold(#d/#c))*#c if #c > 0 && #d % #c == 0
  [min|max](?a + ?e, {?a|?e}) -> [min|max]({?e|?a}, 0) + {?a|?e}
  select(?p, ?a [+|-|*|/] ?e, ?b [+|-|*|/] ?e) -> select(?p, ?a, ?b) [+|-|*|/] ?e
  ?a {<|<=} ?e [OR|&&] ?b {<|<=} ?e -> [min|max](?a, ?b) {<|<=} ?e
  ?e {<|<=} ?a [&&|OR] ?e {<|<=} ?b -> ?e {<|<=} [min|max](?a, ?b)
"""

_WITH_GCD = HALIDE.extended(Operator("gcd", 2, array=lambda xp, a, b: xp.gcd(a, b)))


@functools.cache
def families() -> Rules:
  """Each rule has its family's name. Of those that fit, a family uses the first."""
  return rules_from(_FAMILIES, _WITH_GCD)


@functools.cache
def pulling_out() -> Rules:
  return rules_from({"pull out": _PULL_OUT}, HALIDE)
