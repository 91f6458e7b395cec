import jax
import jax.numpy as jnp
import mpmath
import numpy as np
import pytest

from jaxsym import UserError, expr
from jaxsym.expr import HALIDE, REAL, Sampler, evaluation, host, parse
from tests.expr.strategies import integer_oracle, real_oracle


def sample(language, count, **settings):
  names = [
    each.name if each.arity != 1 or each.name != "-" else "neg" for each in language.operators
  ]
  sampler = Sampler(
    language=language.name,
    operators=[name for name in names if name != "pi"],
    variables=("x", "y"),
    integers=(-2, 3),
    **settings,
  )
  return sampler.sample(np.random.default_rng(0), count)


@pytest.fixture(params=["cpu", "gpu"], ids=["host", "device"])
def route(request, monkeypatch):
  """Reals go to the device only where there is an accelerator."""
  monkeypatch.setattr(jax, "default_backend", lambda: request.param)
  return request.param


def test_reals_agree_with_mpmath_undefined_values_included(route):
  trees = sample(REAL, 600, smallest=0, largest=3)
  points = {"x": [0.375, -1.625, 2.25, 0], "y": [0.8125, 0.4375, -0.6875, 1]}
  values = expr.evaluate(trees, points, dtype=np.float64)
  assert values.dtype == np.float64 and jnp.zeros(1).dtype == np.float32
  outcomes = []
  for tree, row in zip(trees, values, strict=True):
    if any(node.name in ("gamma", "factorial") for node in tree.nodes[1:]):
      continue  # JAX's is inexact at whole numbers, where a floor or a test would jump.
    for at, value in enumerate(row):
      point = {name: each[at] for name, each in points.items()}
      try:
        with mpmath.workprec(53):
          rounded = real_oracle(tree, point)
        with mpmath.workdps(50):
          wanted = real_oracle(tree, point)
      except OverflowError:
        continue
      if (rounded is None) != (wanted is None) or (wanted and abs(rounded - wanted) > 1e-10):
        continue  # Rounding decides the result here, as in floor(sqrt(2)^2).
      outcomes.append(wanted is None)
      assert value == pytest.approx(
        float(wanted or 0) if wanted is not None else np.nan, 1e-7, 1e-7, True
      ), (tree, point)
  assert len(outcomes) > 2100 and 100 < sum(outcomes) < 1000


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_integers_are_exact_or_masked(dtype):
  trees = [*sample(HALIDE, 300, largest=8), parse("x*x*x*x*0 + 99999999999999999999999", HALIDE)]
  points = {"x": [7, -7, 0, 2**30, -(2**31) + 1, 46341], "y": [-2, 2, 0, 2**30 + 1, -1, 46341]}
  values = expr.evaluate(trees, points, HALIDE, dtype)
  assert not values.mask[:-1, :3].any() and values.mask[:-1].any() and values.mask[-1].all()
  for tree, row in zip(trees, values.tolist(), strict=True):
    for at, value in enumerate(row):
      point = {name: each[at] for name, each in points.items()}
      wanted = integer_oracle(tree, point)
      assert value in (None, wanted) and expr.value_at(tree, point, HALIDE) == wanted


def test_gradients_equal_those_of_plain_jax_both_ways():
  texts = ["2*sin(3*x) + x*y/5", "x", "7", "log(x - 1)*4", "(x - 2)^3"]
  programs = expr.encode([parse(text) for text in texts], ["x", "y"])
  points = jnp.array([[0.5, 1], [1.5, -2], [3, 0.25]])

  def ours(constants, points):
    return jnp.nan_to_num(expr.run(programs.replace(constants=constants), points))

  def plain(c, points):
    x, y = points.T
    log = jnp.where(x > 1, jnp.log(jnp.where(x > 1, x - c[4], 1)) * c[5], 0)
    return jnp.stack(
      [c[0] * jnp.sin(c[1] * x) + x * y / c[2], x, c[3] + 0 * x, log, (x - c[6]) ** 3]
    )

  assert programs.constants[:8].tolist() == [2, 3, 5, 7, 1, 4, 2, 3]
  wanted = jax.jacobian(plain, (0, 1))(programs.constants, points)
  for mode in jax.jacfwd, jax.jacrev:
    by_constant, by_point = jax.jit(mode(ours, (0, 1)))(programs.constants, points)
    np.testing.assert_allclose(by_constant[..., :7], wanted[0][..., :7], rtol=1e-5, atol=1e-6)
    np.testing.assert_allclose(by_point, wanted[1], rtol=1e-5, atol=1e-6)


def test_fresh_batches_share_a_program_and_any_size_works(route, monkeypatch):
  monkeypatch.setattr(host, "_VALUES", 2**16)
  monkeypatch.setattr(host, "_MOST_POINTS", 16)
  monkeypatch.setattr(evaluation, "_ACCELERATOR_VALUES", 2**16)
  monkeypatch.setattr(evaluation, "_MAX_POINTS", 16)
  sampler, x = Sampler(operators=["add", "sub"], smallest=10, largest=10), np.arange(40)
  before = evaluation._compiled._cache_size()
  for seed in range(3):
    trees = sampler.sample(np.random.default_rng(seed), 700)
    wanted = [eval(str(tree), {"x": x}) + 0 * x for tree in trees]
    np.testing.assert_array_equal(expr.evaluate(trees, {"x": x}), wanted)
  assert evaluation._compiled._cache_size() == before + (route == "gpu")
  assert expr.evaluate(["+".join("x" * 5000)], {"x": 2}).tolist() == [[10_000]]


@pytest.mark.parametrize(
  ("arguments", "cause"),
  [
    ((["x + z"], {"x": [1]}), "variable 'z'"),
    ((["sinn(x)"], {"x": [1]}), "Did you mean 'sin"),
    ((["x"], {"x": [1, 2], "y": [1, 2, 3]}), "as many values"),
    ((["x"], {"x": [0.5]}, "halide"), "int64"),
    ((["x"], {"x": [2**40]}, "halide", np.int32), "fit in int32"),
    ((["x"], {"x": [1]}, "terms"), "no values"),
  ],
)
def test_bad_requests_are_refused(arguments, cause):
  with pytest.raises(UserError, match=cause):
    expr.evaluate(*arguments)
