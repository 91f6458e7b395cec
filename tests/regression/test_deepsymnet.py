import itertools

import jax
import numpy as np
import pytest
from flax import nnx

import jaxsym
from jaxsym.expr import parse
from jaxsym.studies.regression import scoring
from jaxsym.studies.regression.baselines import dsr, eql, language_model
from jaxsym.studies.regression.deepsymnet import layers
from jaxsym.studies.regression.deepsymnet.corpus import Corpus, depth_group
from jaxsym.studies.regression.deepsymnet.encodings import Characters, Layered, Numbered, Prefix
from jaxsym.studies.regression.skeletons import expression_of, values_at
from jaxsym.studies.regression.suites import is_recovered, random_problems, suites

CORPUS = Corpus(draws=4000)
RAW = CORPUS.replace(merge=False, balance=0)


def test_the_label_of_a_worked_example():
  label = [4, 20, 1, 0, 0, 1, 11, 2, 2, 4, 2]
  assert layers.label_of(parse("sin(x1*x2) + 2.5*(x1*x2)")) == label
  assert layers.expression_of(label) == parse("sin(x1*x2) + 1*(x1*x2)")


@pytest.mark.parametrize("text", ["x1", "sqrt(x1)", "x4 + x1", "x1*x2*x3*x1*x2*x3*x1*x2"])
def test_what_the_network_cannot_hold_has_no_label(text):
  assert layers.label_of(parse(text)) is None


@pytest.mark.parametrize(
  "label", [[], [0], [1, 0, 0], [1, 0, 0, 4], [3, 0, 0, 1, 0, 1], [16, 0, 0, 0], [16, 16, 0, 0, 0]]
)
def test_a_malformed_label_has_no_expression(label):
  assert layers.expression_of(label) is None


@pytest.mark.parametrize("encoding", [Layered(), Prefix(), Characters(), Numbered()], ids=repr)
def test_labels_are_lossless_and_the_masks_allow_them(encoding):
  expressions = RAW.classes(0).expressions[::5]
  assert len(expressions) > 200
  for each in expressions:
    read = encoding.read(encoding.write(each))
    assert [node.value or node for node in read.nodes] == [
      node.value or node for node in each.nodes
    ]
  tokens, lengths = encoding.vocabulary.encode(
    [*map(encoding.write, expressions)], encoding.longest
  )
  allowed = jax.jit(jax.vmap(jax.vmap(encoding.allowed, (None, 0)), (0, None)))(
    tokens, np.arange(encoding.longest)
  )
  taken = np.take_along_axis(np.asarray(allowed), tokens[..., None], axis=2)[..., 0]
  assert taken[np.arange(encoding.longest) < lengths[:, None]].all()


def test_whatever_the_masks_allow_is_a_label():
  encoding, random = Layered(), np.random.default_rng(0)
  written, allowed = (
    np.zeros((200, encoding.longest), int),
    jax.jit(jax.vmap(encoding.allowed, (0, None))),
  )
  # Masks of few bits get more weight, so that deep labels occur.
  weights = np.array([1, *(8.0 ** -value.bit_count() for value in range(256))])
  ended = np.zeros(200, bool)
  for position in range(encoding.longest):
    options = np.asarray(allowed(written, position))
    assert options[~ended].any(axis=1).all()
    chosen = np.where(options, np.log(weights) + random.gumbel(size=options.shape), -np.inf).argmax(
      axis=1
    )
    written[:, position] = np.where(ended, 0, chosen)
    ended |= written[:, position] == 0
  read = [encoding.read(encoding.vocabulary.decode(each)) for each in written]
  assert ended.all() and all(read)
  assert not any(
    each.root in layers.UNEQUAL and each.nodes[1:] in [(leaf, leaf) for leaf in layers.INPUTS]
    for each in read
  )


def test_numbered_labels_keep_three_digits():
  assert Numbered().read(Numbered().write(parse("x1*-1.2345 + 0.05"))) == parse("x1*-1.23 + 0.05")


def test_merging_leaves_one_of_each_function_and_balancing_evens_the_depths():
  x = np.random.default_rng(5).uniform(0.2, 2, (3, 6))
  merged, raw = CORPUS.classes(0), RAW.classes(0)
  distinct = [
    len({values_at(each, x).round(7).tobytes() for each in own.expressions})
    for own in (merged, raw)
  ]
  assert len(merged.expressions) == distinct[0] == pytest.approx(distinct[1], rel=0.03)
  assert len(raw.expressions) > 1.1 * distinct[0] and raw.shares.max() > 10 * raw.shares.min()
  np.testing.assert_allclose(np.bincount(depth_group(merged.depths), merged.shares)[3:], 0.25)


def test_samples_hold_their_formulas_values():
  samples = CORPUS.sample(CORPUS.classes(0), np.arange(50), np.random.default_rng(0))
  assert samples.usable.sum() > 30
  for x, y, _, formula in itertools.compress(zip(*samples, strict=True), samples.usable):
    np.testing.assert_allclose(values_at(expression_of(*formula), x), y, atol=1e-9)


def test_the_shipped_network_solves_a_table(cli, tmp_path):
  x = np.random.default_rng(1).uniform(-2, 2, (30, 2))
  np.savetxt(
    tmp_path / "t.csv",
    np.c_[x, 3 * x[:, 0] * np.cos(x[:, 1])],
    delimiter=",",
    header="u,v,w",
    comments="",
  )
  status, out, _ = cli("solve", "--model=deepsymnet", "--beam=64", tmp_path / "t.csv")
  assert status == 0
  np.testing.assert_allclose(
    values_at(parse(out.strip()), x.T * 2, "uv"), 6 * x[:, 0] * np.cos(2 * x[:, 1]), atol=1e-6
  )


@pytest.mark.parametrize(
  ("request_", "cause"),
  [
    ({"probes": ["gp"]}, "--splits"),
    ({"splits": ["kozza"]}, "koza"),
    ({"sizes": [7]}, "layers"),
    ({"iterations": [3]}, "baselines"),
  ],
)
def test_requests_that_cannot_be_met(request_, cause):
  with pytest.raises(jaxsym.UserError, match=cause):
    jaxsym.evaluate("deepsymnet", **request_)


def test_the_suites_are_whole_and_defined_on_their_ranges():
  sizes = {name: len(each) for name, each in suites().items()}
  assert [*sizes.values()] == [3, 12, 15, 15, 8, 14, 100, 81]
  for problem in itertools.chain(*suites().values(), itertools.islice(random_problems(0), 10)):
    assert np.isfinite(problem.rows()[1]).all() and np.isfinite(problem.fresh_rows()[1]).all(), (
      problem.name
    )


def test_recovery_needs_four_digits_almost_everywhere():
  truth = np.linspace(1, 2, 1000)
  spoilt = np.where(np.arange(1000) < 20, np.nan, truth)
  assert [is_recovered(each, truth) for each in (truth + 1e-5, truth + 1e-3, spoilt)] == [
    True,
    False,
    False,
  ]


def test_genetic_programming_finds_a_small_formula():
  x = np.random.default_rng(0).uniform(-2, 2, (2, 20))
  y = x[0] * np.sin(x[1]) + x[0] ** 2
  assert scoring.mean_error(scoring.BASELINES["gp"](x, y, 0, 5), x, y) < 1e-6


def test_eql_reads_out_the_function_that_it_computes():
  random = np.random.default_rng(0)
  weights = [
    random.choice([-0.3, 0, 0.2], shape, p=[0.1, 0.7, 0.2])
    for shape in ((2, 20), (18, 20), (18, 1))
  ]
  x = random.normal(size=(2, 9))
  expected = jax.jit(eql._forward)(weights, x.T)
  assert np.std(expected) > 1e-3
  np.testing.assert_allclose(values_at(eql.read_out(weights), x), expected, rtol=1e-4, atol=1e-6)


def test_dsr_samples_only_what_its_constraints_allow():
  prior = language_model.LanguageModel(language_model.Recurrent(width=4), nnx.Rngs(0))
  tokens = dsr.sample(dsr.Policy(2, True, prior, nnx.Rngs(0)), jax.random.key(0), 500)
  formulas = [expression_of(each, itertools.repeat(1)) for each in dsr.codes_of(np.asarray(tokens))]
  assert len(formulas) == 500 and {"sin", "1.0", "x2"} <= {
    node.name for each in formulas for node in each.nodes
  }
  for formula in formulas:
    assert dsr.SHORTEST <= len(formula) == formula.ends[0] <= dsr.LONGEST
    assert sum(node.value is not None for node in formula.nodes) <= dsr.MOST_CONSTANTS
    for part in map(formula.subtree, range(len(formula))):
      names = [node.name for node in part.nodes]
      assert not (names[0] in ("sin", "cos") and {"sin", "cos"} & {*names[1:]})
      assert {*names[:2]} != {"exp", "log"} and (len(names) == 1 or {*names[1:]} != {"1.0"})


def test_the_language_model_spells_powers_with_its_own_operators():
  spelt = [language_model.tokens_of(parse(each)) for each in ("m*c^2", "m*(c*c)", "tan(x)")]
  assert spelt == [(3, 9, 3, 9, 9)] * 2 + [None]
