"""The networks of HISS (Shi et al. 2020): a tree encoder and decoder, and a subtree selector."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float, Int, PyTree

from jaxsym.encoding.padding import bucket
from jaxsym.encoding.sequences import END, Sequences
from jaxsym.encoding.trees import Forest
from jaxsym.expr.tree import Expr
from jaxsym.nn.cells import linear
from jaxsym.nn.decoding import decode, slots_for
from jaxsym.nn.tree_seq2seq import TreeEncoderDecoder
from jaxsym.studies.simplification import symbols, templates
from jaxsym.training.chunks import chunk_program, in_chunks
from jaxsym.training.config import Config, Count
from jaxsym.training.devices import Precision

WIDTH = templates.MAX_NODES + 1

_ROWS = 128
PENDING_ANCESTORS = 4


class Sizes(Config):
  """`longest` is the most nodes that the decoder may write."""

  width: Count = 64
  embedding_width: Count = 32
  selector_width: Count = 32
  longest: Count = 11


class _Batch(NamedTuple):
  """The first of a device's seeds decides all its samples."""

  tokens: Any
  seeds: Any


class Proposer(nnx.Module):
  """Its methods that take expressions run on the host."""

  def __init__(self, sizes: Sizes, precision: Precision, rngs: nnx.Rngs) -> None:
    self.longest, self.precision = sizes.longest, precision
    self.network = TreeEncoderDecoder(
      symbols.ARITIES,
      width=sizes.width,
      embedding_width=sizes.embedding_width,
      tree_width=sizes.width,
      encoder_layers=0,
      decoder_layers=1,
      depth=PENDING_ANCESTORS,
      pointer=True,
      dropout=0,
      rngs=rngs,
    )
    self.hidden = linear(sizes.width, sizes.selector_width, rngs)
    self.selector = linear(sizes.selector_width, 1, rngs)

  def encoding(self, tokens: Int[Array, "batch node"]) -> Float[Array, "batch width"]:
    assert self.network.tree is not None
    return self.network.tree(Forest.of(tokens, symbols.ARITIES))[:, 0]

  def promise(self, encodings: Float[Array, "batch width"]) -> Float[Array, " batch"]:
    """Returns the log-odds that the decoder can shorten each tree."""
    return self.selector(jax.nn.relu(self.hidden(encodings)))[:, 0]

  def embed(self, trees: Sequence[Expr]) -> Float[np.ndarray, "tree width"]:
    order = sorted(range(len(trees)), key=lambda at: len(trees[at]))
    return self._run(_encode, (), [trees[at] for at in order])[np.argsort(order)]

  def scores(self, trees: Sequence[Expr]) -> Float[np.ndarray, " tree"]:
    return self._run(_score, (), trees)

  def outputs(self, trees: Sequence[Expr], count: int, seed: int | None = None) -> list[list[Expr]]:
    """Returns each tree's distinct outputs: a beam of `count`, or with a seed that many samples."""
    found = self._run(_decode, (count, seed is not None), trees, seed or 0).tolist()
    results = []
    for tree, rows in zip(trees, found, strict=True):
      nodes = {number: node for node, number in symbols.numbering(tree).items()}
      whole = (row[: row.index(END)] for row in dict.fromkeys(map(tuple, rows)) if row[0] != END)
      results.append([Expr(tuple(map(nodes.__getitem__, row))) for row in whole])
    return results

  def _run(
    self,
    function: Callable[..., Array],
    settings: tuple[Any, ...],
    trees: Sequence[Expr],
    seed: int = 0,
  ) -> np.ndarray:
    def stack(rows: Sequence[int]) -> _Batch:
      # The copies that fill a short chunk are left blank, which costs a Tree-LSTM nothing.
      chunk = [trees[row] for row in dict.fromkeys(rows)]
      tokens = symbols.encode(chunk, len(rows), bucket(max(WIDTH, 1 + max(map(len, chunk)))))
      return _Batch(tokens, np.add(rows, seed).astype(np.uint32))

    program = chunk_program(function, self.precision, *settings)
    return np.array(in_chunks(program, self, range(len(trees)), stack, (_ROWS,)))


def as_sequences(tokens: Int[Array, "batch node"]) -> Sequences:
  return Sequences(tokens, (tokens != END).sum(axis=-1) + 1)


def _encode(model: Proposer, batch: _Batch, count: Array) -> Array:
  return model.encoding(batch.tokens)


def _score(model: Proposer, batch: _Batch, count: Array) -> Array:
  return jax.nn.sigmoid(model.promise(_encode(model, batch, count)))


def _decode(width: int, samples: bool, model: Proposer, batch: _Batch, count: Array) -> Array:
  """An output may name only the variables and numbers that its input has."""
  tokens, ids = batch.tokens, jnp.arange(len(symbols.ARITIES))
  usable = (ids < symbols.FIRST_VARIABLE)[None] | (tokens[..., None] == ids[None, None]).any(axis=1)
  context, state = model.network.encode(as_sequences(tokens))

  def step(context: PyTree, *rest: PyTree) -> PyTree:
    logits, state = model.network.step(context[0], *rest)
    return jnp.where(context[1].repeat(width, axis=0), logits, -jnp.inf), state

  found = decode(
    step,
    (context, usable),
    state,
    max_length=model.longest + 1,
    width=width,
    key=jax.random.key(batch.seeds[0]) if samples else None,
    count=count,
    slots=slots_for(width // 4 or 1),
  )
  return jnp.where(found.ended[..., None], found.tokens, END)
