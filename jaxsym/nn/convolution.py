"""Same-size convolution in 1D and 2D, by the fastest method for the device and the width."""

import itertools
import math
from typing import Literal

import jax
import jax.numpy as jnp
from flax import nnx, struct
from jax import lax
from jaxtyping import Array, Bool, Float

from jaxsym.nn import winograd

Stencil = Literal["full", "cross", "point"]
Method = Literal["native", "shifts", "winograd"]
Offsets = tuple[tuple[int, ...], ...]

# Narrower layers spend more on Winograd's transforms than they save on products.
_WINOGRAD_CHANNELS = 64


def relu(values: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
  """Like `jax.nn.relu`, but its backward pass needs only one byte per value."""
  return lax.select(values <= 0, jnp.zeros_like(values), values)


def stencil_offsets(rank: int, stencil: Stencil) -> Offsets:
  """Returns the offsets in row-major order, which puts the position itself in the middle."""
  reach = {"full": rank, "cross": 1, "point": 0}[stencil]
  neighbourhood = itertools.product((-1, 0, 1), repeat=rank)
  return tuple(offset for offset in neighbourhood if sum(map(abs, offset)) <= reach)


class Conv(nnx.Module):
  """A zero-padded convolution over `(batch, *grid, channel)`, initialised as in PyTorch.

  Attributes:
    kernel: `(tap, in, out)`, with taps in row-major order of their offsets.
    bias: `(out,)`, or None.
  """

  def __init__(
    self,
    rank: int,
    inputs: int,
    outputs: int,
    *,
    stencil: Stencil = "full",
    bias: bool = False,
    gain: float = 1.0,
    rngs: nnx.Rngs,
  ) -> None:
    """Creates the layer.

    Args:
      rank: Number of grid axes.
      inputs: Channels read.
      outputs: Channels written.
      stencil: The 3-wide neighbourhood, that without its diagonals, or the position alone.
      bias: Whether to add a bias, which starts at zero.
      gain: Weights start uniform within `gain / sqrt(fan_in)` of zero.
      rngs: Source of the initial weights.
    """
    self.offsets = stencil_offsets(rank, stencil)
    bound = gain / math.sqrt(len(self.offsets) * inputs)
    shape = (len(self.offsets), inputs, outputs)
    self.kernel = nnx.Param(jax.random.uniform(rngs.params(), shape, jnp.float32, -bound, bound))
    self.bias = nnx.Param(jnp.zeros(outputs, jnp.float32)) if bias else None

  def __call__(
    self, inputs: Float[Array, "batch *grid in"], real: Bool[Array, "batch *grid"] | None = None
  ) -> Float[Array, "batch *grid out"]:
    """Convolves; positions that are not `real` read as zero, as those past the edge do."""
    return self.prepared()(inputs, real)

  def prepared(self) -> PreparedConv:
    kernel = self.kernel[...]
    rank = len(self.offsets[0])
    # XLA ignores this setting on CPUs, so the layer casts for itself.
    if jax.config.jax_default_matmul_precision == "bfloat16":  # type: ignore[attr-defined]
      kernel = kernel.astype(jnp.bfloat16)
    method = choose_method(kernel, rank)
    if method != "shifts":
      kernel = kernel.reshape(*[3] * rank, *kernel.shape[1:])
    if method == "winograd":
      kernel = winograd.transform_kernel(kernel)
    return PreparedConv(kernel, None if self.bias is None else self.bias[...], self.offsets, method)


def choose_method(kernel: Float[Array, "tap in out"], rank: int) -> Method:
  taps, inputs, _ = kernel.shape
  if taps < 3**rank:
    return "shifts"
  if jax.default_backend() != "cpu":
    return "native"
  # Inside a loop, XLA's CPU backend runs the gradient of its own convolution ten times slower.
  # Winograd's method would amplify the rounding of bfloat16 past use.
  wide = inputs >= _WINOGRAD_CHANNELS and rank <= 2 and kernel.dtype != jnp.bfloat16
  return "winograd" if wide else "shifts"


@struct.dataclass
class PreparedConv:
  """A `Conv` whose kernel is already in the form that its method needs."""

  kernel: Array
  bias: Array | None
  offsets: Offsets = struct.field(pytree_node=False)
  method: Method = struct.field(pytree_node=False)

  def __call__(
    self, inputs: Float[Array, "batch *grid in"], real: Bool[Array, "batch *grid"] | None = None
  ) -> Float[Array, "batch *grid out"]:
    values = inputs if real is None else jnp.where(real[..., None], inputs, 0)
    values = values.astype(self.kernel.dtype)
    if self.method == "winograd":
      outputs = winograd.convolve(values, self.kernel)
    elif self.method == "native":
      outputs = _convolve_natively(values, self.kernel)
    else:
      outputs = _convolve_by_shifts(values, self.kernel, self.offsets)
    outputs = outputs.astype(jnp.promote_types(inputs.dtype, jnp.float32))
    return outputs if self.bias is None else outputs + lax.broadcast(self.bias, outputs.shape[:-1])


def prepare_convolutions[Tree](tree: Tree) -> Tree:
  """Does the per-kernel work of every `Conv` in `tree`, so that a loop need not repeat it."""
  return jax.tree.map(
    lambda node: node.prepared() if isinstance(node, Conv) else node,
    tree,
    is_leaf=lambda node: isinstance(node, Conv),
  )


def _convolve_natively(inputs: Array, kernel: Array) -> Array:
  axes = "HWD"[: inputs.ndim - 2]
  layout = (f"N{axes}C", f"{axes}IO", f"N{axes}C")
  return lax.conv_general_dilated(inputs, kernel, [1] * len(axes), "SAME", dimension_numbers=layout)


def _convolve_by_shifts(inputs: Array, kernel: Array, offsets: Offsets) -> Array:
  """One matrix product, with the shifting done on whichever side has fewer channels."""
  taps, channels, outputs = kernel.shape
  if channels <= 2 * outputs or taps == 1:
    patches = jnp.concatenate([shifted(inputs, offset) for offset in offsets], axis=-1)
    return patches @ kernel.reshape(-1, outputs)
  parts = jnp.split(inputs @ kernel.swapaxes(0, 1).reshape(channels, -1), taps, axis=-1)
  first, *others = map(shifted, parts, offsets, strict=True)
  return sum(others, first)


def shifted(
  values: Float[Array, "batch *grid channel"], offset: tuple[int, ...]
) -> Float[Array, "batch *grid channel"]:
  """Gives each position the value at `offset` from it, or zero past the edge."""
  margins = [(0, 0, 0), *[(-step, step, 0) for step in offset], (0, 0, 0)]
  return lax.pad(values, jnp.zeros((), values.dtype), margins)
