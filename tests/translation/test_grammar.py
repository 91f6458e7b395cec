import itertools
import math
import random

import jax
import numpy as np
import optax
import pytest
from flax import nnx
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

import jaxsym
from jaxsym.studies.translation.grammar.induction import induce
from jaxsym.studies.translation.grammar.parsing import Parser
from jaxsym.studies.translation.grammar.rules import Rule
from jaxsym.studies.translation.grammar.scorer import ROOT, Scorer, forests_of, inside, place_of
from jaxsym.studies.translation.grammar.translator import _viterbi
from jaxsym.studies.translation.task import Corpus
from tests.helpers import thorough
from tests.translation import languages

A, B, C = "\u0101", "\u0102", "\u0103"
RULES = [
  Rule(A, A), Rule(B, B), Rule(A + B, C), Rule("\0\1", "\1\0"), Rule(f"\0{C}", "\0\0"),
  Rule(f"\0{C}\1", f"\0{C}\1"), Rule(f"{B}\0{A}{C}\1", "\1\0"),
]  # fmt: skip


def derivations(span, place, table):
  """Yields each output with its score, by trying every rule on every way to cut the span."""
  for index, rule in enumerate(RULES):
    for cuts in itertools.combinations(range(1, len(span)), len(rule.source) - 1):
      parts = [span[a:b] for a, b in itertools.pairwise((0, *cuts, len(span)))]
      if all(
        symbol < " " or symbol == part for symbol, part in zip(rule.source, parts, strict=True)
      ):
        inner = [part for symbol, part in zip(rule.source, parts, strict=True) if symbol < " "]
        options = [derivations(part, place_of(index, n), table) for n, part in enumerate(inner)]
        for chosen in itertools.product(*options):
          output = "".join(chosen[ord(s)][0] if s < " " else s for s in rule.target)
          yield output, table[place, index] + sum(score for _, score in chosen)


@pytest.fixture(scope="module")
def table():
  return np.random.default_rng(0).normal(size=(place_of(len(RULES), 0), len(RULES)))


@given(st.text([A, B, C], min_size=1, max_size=6))
def test_the_best_parse_is_that_of_exhaustive_search(table, source):
  found, best = list(derivations(source, ROOT, table)), _viterbi(Parser(RULES), table)(ROOT, source)
  assert (best is None) == (not found)
  if found:
    assert math.isclose(best.score, max(score for _, score in found))
    assert best.output in {output for output, score in found if math.isclose(score, best.score)}
    assert all(Parser(RULES).derives(Rule(source, output)) for output, _ in found)
    assert not Parser(RULES).derives(Rule(source, best.output + "\u0104"))


def test_the_inside_sums_are_those_of_exhaustive_search():
  scorer = jax.tree.map(
    lambda leaf: leaf + np.cos(np.arange(leaf.size)).reshape(leaf.shape), Scorer(RULES, nnx.Rngs(0))
  )
  table, sources = np.array(jax.jit(Scorer.table)(scorer)), [A, A + B + C, B + A + A + C + A + B]
  found = [list(derivations(source, ROOT, table)) for source in sources]
  pairs = [Rule(source, each[-1][0]) for source, each in zip(sources, found, strict=True)]
  right, every = (jax.jit(inside)(scorer, side) for side in forests_of(Parser(RULES), pairs))
  for at, each in enumerate(found):
    np.testing.assert_allclose(every[at], special.logsumexp([s for _, s in each]), atol=1e-4)
    wanted = special.logsumexp([s for output, s in each if output == pairs[at].target])
    np.testing.assert_allclose(right[at], wanted, atol=1e-4)


@pytest.mark.parametrize("language", [thorough(languages.commands), languages.arithmetic])
def test_it_composes_in_a_language_that_is_not_scan(language):
  (train, test), experiment = language(), jaxsym.experiment("scan", {"model.width": 2})
  products = experiment.make_products(Corpus(train, [], {}))
  model = jax.jit(lambda: experiment.build_model(nnx.Rngs(0), **products))()
  forests, adam = experiment.encode_data(Corpus(train, [], {}), model).forests, optax.adam(0.1)

  def step(_, loop):
    changes, state = adam.update(jax.grad(lambda scorer: scorer.loss(*forests))(loop[0]), loop[1])
    return optax.apply_updates(loop[0], changes), state

  def accuracy():
    outputs = model.translate([pair.source for pair in test])
    return np.mean([said.tokens == pair.target for said, pair in zip(outputs, test, strict=True)])

  assert len(model.rules) < 15 and accuracy() < 0.9
  model.scorer = jax.lax.fori_loop(0, 40, step, (model.scorer, adam.init(model.scorer)))[0]
  assert accuracy() == 1


def test_pairs_that_follow_no_rules_get_none():
  chance, letters = random.Random(0), [chr(300 + n) for n in range(8)]
  pairs = {Rule(*("".join(chance.sample(letters, 3)) for _ in "st")): None for _ in range(60)}
  assert induce(list(pairs)) == []
