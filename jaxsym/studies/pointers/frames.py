"""The pointer that sees the open points in the frame of the current edge.

No input depends on where the instance lies, how it is turned or how large it is, so what the
network learns on small instances holds on large ones.
"""

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Bool, Float, Int

from jaxsym.nn.cells import linear
from jaxsym.nn.transformer import Block
from jaxsym.studies.pointers.walks import Sight
from jaxsym.training.config import Config, Count, Natural

_HEAD_WIDTH = 16
_TINY = 1e-20
_DIRECTION_INPUTS, _BEARING_INPUTS, _DISTANCE_INPUTS = 4, 2, 10


class Frames(Config):
  """The settings of a `FramePointer`.

  Attributes:
    width: That of the hidden layers. With none, a score is linear in the inputs.
    bearings: Whether directions come as angles too, besides unit vectors.
    view: If set, it sees only this many nearest points, and sees distances too.
    layers: Attention layers among the points in view. With none, each point is scored alone.
  """

  width: Natural = 32
  bearings: bool = True
  view: Count | None = None
  layers: Natural = 0


class FramePointer(nnx.Module):
  def __init__(self, settings: Frames, rngs: nnx.Rngs) -> None:
    self.bearings, self.view, width = settings.bearings, settings.view, settings.width
    inputs = (
      _DIRECTION_INPUTS + _BEARING_INPUTS * self.bearings + _DISTANCE_INPUTS * bool(self.view)
    )
    self.linear = not width
    if width:
      heads = next(n for n in range(max(1, width // _HEAD_WIDTH), 0, -1) if width % n == 0)
      self.embed = linear(inputs, width, rngs)
      blocks = [Block(width, heads, 2 * width, 0, False, rngs) for _ in range(settings.layers)]
      self.blocks = nnx.List(blocks)
      # How fast each head's attention fades with distance, as a logarithm.
      self.fading = nnx.Param(jnp.tile(jnp.linspace(0.0, 2.0, heads), (max(1, len(blocks)), 1)))
      self.gate, self.output = (
        linear(width if blocks else inputs, width, rngs),
        linear(width, 1, rngs),
      )
    self.direct = linear(inputs, 1, rngs)
    # Near ties need huge logits, which a logarithm reaches in few steps.
    self.sharpness = nnx.Param(jnp.zeros(()))

  def __call__(
    self, points: Float[Array, "batch point 2"], sight: Sight
  ) -> Float[Array, "batch point"]:
    """Returns each open point's logit, and minus infinity for the others. Passing scores zero."""
    if self.view is None:
      seen = _in_frame(points, sight)
      logits = self._score(self._directions(*seen), seen[0], sight.open)
      return jnp.where(sight.open, logits, -jnp.inf)
    nearest, seen, visible, extras = _neighbourhood(points, sight, self.view)
    inputs = jnp.concatenate([self._directions(*seen), extras], axis=-1)
    logits = jnp.where(visible, self._score(inputs, _squashed(seen[0]), visible), -jnp.inf)
    rows, unseen = jnp.arange(len(points))[:, None], jnp.full(sight.open.shape, -jnp.inf)
    return unseen.at[rows, nearest].set(logits[:, : nearest.shape[1]])

  def _directions(self, *offsets: Float[Array, "batch item 2"]) -> Float[Array, "batch item input"]:
    parts = [each / _length(each) for each in offsets]
    if self.bearings:
      parts += [jnp.arctan2(each[..., 1:], each[..., :1]) for each in offsets]
    return jnp.concatenate(parts, axis=-1)

  def _score(
    self,
    inputs: Float[Array, "batch item input"],
    places: Float[Array, "batch item 2"],
    visible: Bool[Array, "batch item"],
  ) -> Float[Array, "batch item"]:
    if self.linear:
      return self.direct(inputs)[..., 0] * jnp.exp(self.sharpness[...])
    vectors = self.embed(inputs)
    for block, fading in zip(self.blocks, self.fading[...], strict=False):
      x, y = (side[:, None, :, None] - side[:, None, None] for side in jnp.moveaxis(places, -1, 0))
      bias = -jnp.exp(fading)[None, :, None, None] * jnp.sqrt(x**2 + y**2)
      vectors = block(vectors, visible[:, None], bias=bias)[0]
    hidden = vectors * jnp.tanh(self.gate(vectors if self.blocks else inputs))
    return (self.output(hidden) + self.direct(inputs))[..., 0] * jnp.exp(self.sharpness[...])


def _in_frame(points: Float[Array, "batch item 2"], sight: Sight) -> tuple[Array, Array]:
  """Returns the offsets from the head and from the tail, with the edge along the x axis."""
  edge = (sight.head - sight.tail)[:, None]
  edge = jnp.where((edge == 0).all(axis=-1, keepdims=True), jnp.array([[[1.0, 0.0]]]), edge)
  cos, sin = jnp.moveaxis(edge / _length(edge), -1, 0)

  def turned(origin: Array) -> Array:
    x, y = jnp.moveaxis(points - origin[:, None], -1, 0)
    along, across = x * cos + y * sin, y * cos - x * sin
    # Rounding must not decide whether straight behind is a bearing of pi or of minus pi.
    return jnp.stack([along, jnp.where(jnp.abs(across) < -1e-6 * along, 0, across)], axis=-1)

  return turned(sight.head), turned(sight.tail)


def _neighbourhood(
  points: Float[Array, "batch point 2"], sight: Sight, view: int
) -> tuple[Int[Array, "batch near"], tuple[Array, Array], Bool[Array, "batch item"], Array]:
  """Returns the nearest open points; then the offsets, visibility and distances of what is seen.

  That is those points, the tail, and the centre of the other open points. The unit of distance is
  that of the farthest point in view.
  """
  away = jnp.where(sight.open, _length(points - sight.head[:, None])[..., 0], jnp.inf)
  negated, nearest = jax.lax.top_k(-away, min(view, points.shape[1]))
  real = jnp.isfinite(negated)
  unit = jnp.where(real, -negated, _TINY).max(axis=1)[:, None, None]
  others = sight.open & (away > unit[:, 0])
  count = others.sum(axis=1)[:, None, None]
  centre = jnp.where(others[..., None], points, 0).sum(axis=1, keepdims=True) / count.clip(1)
  near = jnp.take_along_axis(points, nearest[..., None], axis=1)
  items = jnp.concatenate([near, sight.tail[:, None], centre], axis=1)
  visible = jnp.concatenate([real, jnp.ones_like(real[:, :1]), count[:, 0] > 0], axis=1)
  from_head, from_tail = (
    jnp.where(visible[..., None], each / unit, 0) for each in _in_frame(items, sight)
  )

  # The two nearest open points to each tell how stranded it would be, if passed by.
  x, y = (items[..., axis, None] - points[:, None, :, axis] for axis in range(2))
  squares = jnp.where(sight.open[:, None] & (x**2 + y**2 > 0), x**2 + y**2, 4)
  first = squares.min(axis=-1, keepdims=True)
  second = jnp.where(squares > first, squares, 4).min(axis=-1, keepdims=True)
  kind = jnp.arange(items.shape[1])[None, :, None] - nearest.shape[1]
  extras = [
    2 * _squashed(from_head),
    2 * _length(_squashed(from_head)),
    _length(_squashed(from_tail)),
    *(3 * jnp.minimum(jnp.sqrt(square) / unit, 1) for square in (first, second)),
    kind == 0,
    kind == 1,
    jnp.minimum(count / view, 2),
    real.sum(axis=1)[:, None, None] / view,
  ]
  extras = [jnp.broadcast_to(each, (*visible.shape, each.shape[-1])) for each in extras]
  return nearest, (from_head, from_tail), visible, jnp.concatenate(extras, axis=-1, dtype=float)


def _length(offsets: Float[Array, "*shape 2"]) -> Float[Array, "*shape 1"]:
  return jnp.sqrt(jnp.square(offsets[..., :1]) + jnp.square(offsets[..., 1:]) + _TINY)


def _squashed(offsets: Float[Array, "*shape 2"]) -> Float[Array, "*shape 2"]:
  """Leaves what is in view as it is, and draws all else within twice that distance."""
  length = _length(offsets)
  return offsets * jnp.where(length > 1, (2 - 1 / length) / length, 1)
