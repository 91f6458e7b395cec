"""Random numbers from one seed per example, so that no division of a batch changes them.

They are hashes of the seed and a place. Unlike `jax.random`, a hash fuses into the layer that uses
it, and is cheap enough to compute again in the backward pass.
"""

import math

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray, UInt32

# None stands for no noise, as in evaluation.
Seeds = UInt32[Array, " batch"] | None


def draw_seeds(key: PRNGKeyArray, count: int) -> UInt32[Array, " count"]:
  return jax.random.bits(key, (count,), jnp.uint32)


def branch(seeds: Seeds, *labels: int | Int[Array, ""]) -> Seeds:
  """Returns unrelated seeds for each list of labels, such as a layer and a position."""
  for label in labels:
    if seeds is not None:
      seeds = _hash(_hash(seeds) + jnp.asarray(label).astype(jnp.uint32))
  return seeds


def uniform(seeds: UInt32[Array, " batch"], *shape: int) -> Float[Array, "batch *shape"]:
  """Returns numbers strictly between 0 and 1."""
  places = jnp.arange(math.prod(shape), dtype=jnp.uint32) * jnp.uint32(0x9E3779B9)
  bits = _hash(seeds[:, None] + places[None]).reshape(len(seeds), *shape)
  return ((bits >> 9).astype(jnp.int32) + 0.5) / 2**23


def normal(seeds: UInt32[Array, " batch"], *shape: int) -> Float[Array, "batch *shape"]:
  return math.sqrt(2) * jax.lax.erf_inv(2 * uniform(seeds, *shape) - 1)


def dropout(
  values: Float[Array, "batch *shape"], rate: float, seeds: Seeds
) -> Float[Array, "batch *shape"]:
  if seeds is None or rate == 0:
    return values
  return jnp.where(uniform(seeds, *values.shape[1:]) < rate, 0, values * (1 / (1 - rate)))


def _hash(bits: UInt32[Array, "*shape"]) -> UInt32[Array, "*shape"]:
  """The finalising mix of MurmurHash3."""
  bits = (bits ^ (bits >> 16)) * jnp.uint32(0x85EBCA6B)
  bits = (bits ^ (bits >> 13)) * jnp.uint32(0xC2B2AE35)
  return bits ^ (bits >> 16)
