"""A model of the formulas that people write (Kim et al. 2021), whose logits guide DSR."""

import jax.numpy as jnp
import optax
from flax import nnx
from jaxtyping import Array, Float, Int

from jaxsym.encoding.sequences import END, Sequences
from jaxsym.expr.reals import REAL
from jaxsym.expr.tree import Expr, Node
from jaxsym.nn.cells import Cell, CellState, Stack, embedding, linear
from jaxsym.nn.seq2seq import real_positions
from jaxsym.studies.regression.deepsymnet.layers import SLOTS
from jaxsym.training.config import Config, Count

# The tokens are END, DeepSymNet's operators, and this one for any variable or number.
LEAF = len(SLOTS) + 1
LONGEST = 40

_SPELLINGS = {Node("^", 2): "exp(b*log(a))", Node("sqrt", 1): "exp(1*log(a))", Node("-", 1): "1*a"}


class Recurrent(Config):
  width: Count = 256
  embedding_width: Count = 32


class LanguageModel(nnx.Module):
  def __init__(self, settings: Recurrent, rngs: nnx.Rngs) -> None:
    self.embedding = embedding(LEAF + 1, settings.embedding_width, rngs)
    self.stack = Stack("elman", settings.embedding_width, settings.width, 1, 0.0, rngs)
    self.output = linear(settings.width, LEAF + 1, rngs)

  @property
  def cell(self) -> Cell:
    return self.stack.cells[0]

  def step(
    self, state: CellState, previous: Int[Array, " row"]
  ) -> tuple[Float[Array, "row token"], CellState]:
    state = self.cell(state, self.embedding(previous))
    return self.output(state[0]), state

  def score(self, formulas: Sequences) -> tuple[Float[Array, " batch"], Int[Array, " batch"]]:
    """Returns each formula's loss, and how many of its tokens were the likeliest."""
    tokens, real = jnp.asarray(formulas.tokens), real_positions(formulas)
    previous = jnp.pad(tokens[:, :-1], ((0, 0), (1, 0)), constant_values=END)
    logits = self.output(self.stack.read(self.embedding, previous, formulas.lengths)[1])
    losses = optax.softmax_cross_entropy_with_integer_labels(logits, tokens)
    return losses.sum(axis=1, where=real), (real & (logits.argmax(axis=2) == tokens)).sum(axis=1)


def tokens_of(formula: Expr) -> tuple[int, ...] | None:
  """Spells squares, other powers and negation with the eight operators. None if it has others."""

  def spelt(node: Node, operands: list[tuple[int, ...]]) -> tuple[int, ...]:
    if node not in SLOTS and node.arity:
      return REAL.expand(_SPELLINGS[node], operands, spelt)
    return sum(operands, (SLOTS.index(node) + 1 if node.arity else LEAF,))

  if len(formula) >= LONGEST or any(
    node.arity and node not in (*SLOTS, *_SPELLINGS) for node in formula.nodes
  ):
    return None
  for at in reversed(range(len(formula))):
    if (
      formula.nodes[at].name == "^"
      and formula.nodes[formula.ends[at + 1]].value == 2
      and len(formula) < LONGEST
    ):
      formula = formula.replace(at, formula.subtree(at + 1) * formula.subtree(at + 1))
  tokens = formula.fold(spelt)
  return tokens if 1 < len(tokens) < LONGEST else None
