"""An encoder-decoder's loss on a batch whose padding is cut back, inside one compiled program."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import optax
from jax import lax
from jaxtyping import Array, PyTree

from jaxsym.encoding.sequences import Sequences
from jaxsym.nn.noise import Seeds
from jaxsym.nn.seq2seq import EncoderDecoder

# A training batch is cut to the shortest of these shares of its padded length that holds it.
_SHARES = (4, 2, 1)
_SHORTEST_CUT = 16


def _at_shortest_cut(
  transform: Callable[..., Callable[..., PyTree]], model: EncoderDecoder, *batch: PyTree
) -> PyTree:
  """Applies `transform` of the loss, with the padding cut back. All cuts share one program."""
  *pair, seeds = batch
  padded = [side.tokens.shape[1] for side in pair]
  cuts = sorted(
    {tuple(min(width, max(_SHORTEST_CUT, -(-width // n))) for width in padded) for n in _SHARES}
  )

  def at(cut: tuple[int, ...]) -> PyTree:
    short = [Sequences(side.tokens[:, :n], side.lengths) for side, n in zip(pair, cut, strict=True)]
    return transform(lambda model: model.teach(*short, seeds).losses.sum())(model)

  longest = jnp.stack([side.lengths.max() for side in pair])
  too_short = (jnp.array(cuts) < longest[None]).any(axis=1).sum()
  return lax.switch(too_short, [functools.partial(at, cut) for cut in cuts])


# Each branch makes its own gradient. Otherwise each would fill all the others' residuals.
@jax.custom_vjp
def cut_loss(model: EncoderDecoder, source: Sequences, target: Sequences, seeds: Seeds) -> Array:
  return _at_shortest_cut(lambda loss: loss, model, source, target, seeds)


cut_loss.defvjp(
  functools.partial(_at_shortest_cut, jax.value_and_grad),
  lambda gradient, error: (optax.tree.scale(error, gradient), None, None, None),
)
