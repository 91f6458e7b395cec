"""Ways to write a formula as tokens, any of which one model can learn."""

import abc
import functools
import math
import re
from collections.abc import Sequence
from typing import ClassVar

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int

from jaxsym.encoding.sequences import END, Vocabulary
from jaxsym.expr.notations import infix
from jaxsym.expr.reals import REAL
from jaxsym.expr.tree import Expr, Node, number
from jaxsym.files.errors import UserError
from jaxsym.studies.regression.deepsymnet import layers
from jaxsym.studies.regression.deepsymnet.layers import CONSTANT, INPUTS, MAX_LAYERS, SLOTS
from jaxsym.training.config import Config

_PLACEHOLDER = "C"
_NODES = {_PLACEHOLDER if node is CONSTANT else node.name: node for node in SLOTS + INPUTS}
_LEAST_EXPONENT, _MOST_EXPONENT = -6, 0


class Encoding(Config):
  """Turns formulas into ids, without their `END`, and back.

  Attributes:
    longest: The most ids in a label, with its `END`.
    has_constants: Whether labels hold the constants' values.
  """

  vocabulary: ClassVar[Vocabulary]
  longest: ClassVar[int]
  has_constants: ClassVar[bool] = False

  @abc.abstractmethod
  def write(self, expression: Expr) -> list[str]: ...

  @abc.abstractmethod
  def read(self, tokens: Sequence[str]) -> Expr | None:
    """Returns None for a malformed label. A constant that has no value is 1."""

  def allowed(
    self, written: Int[Array, " position"], count: Int[Array, ""]
  ) -> Bool[Array, " token"]:
    """Tells which ids may follow the first `count`."""
    return jnp.ones(len(self.vocabulary), bool)

  def ids(self, expression: Expr) -> list[int]:
    return [self.vocabulary.ids[token] for token in self.write(expression)]


class Layered(Encoding):
  """DeepSymNet's labels. Masks and indices share one vocabulary. An id is one above its value."""

  vocabulary: ClassVar[Vocabulary] = Vocabulary(tuple(map(str, range(2 ** len(SLOTS)))))
  longest: ClassVar[int] = MAX_LAYERS + layers.MAX_OPERANDS + 2

  def write(self, expression: Expr) -> list[str]:
    return [*map(str, layers.label_of(expression) or ())]

  def read(self, tokens: Sequence[str]) -> Expr | None:
    return layers.expression_of([*map(int, tokens)])

  def allowed(
    self, written: Int[Array, " position"], count: Int[Array, ""]
  ) -> Bool[Array, " token"]:
    values, options = written - 1, jnp.arange(len(self.vocabulary)) - 1
    separators = (values == layers.SEPARATOR) & (jnp.arange(len(values)) < count)
    depth = jnp.where(separators.any(), separators.argmax(), count)
    masks = jnp.where(jnp.arange(MAX_LAYERS) < depth, values[:MAX_LAYERS], 0)
    used = masks[:, None] >> jnp.arange(len(SLOTS))[None] & 1
    arities = np.array([node.arity for node in SLOTS])
    ends = (used * arities[None]).ravel().cumsum()

    bits = np.arange(-1, 2 ** len(SLOTS))[:, None] >> np.arange(len(SLOTS)) & 1
    single = bits.sum(axis=1) == 1
    # Any other mask needs room for an output after it.
    fits = ends[-1] + bits @ arities + ~single <= layers.MAX_OPERANDS
    as_mask = (options > 0) & fits & (count + ~single < MAX_LAYERS)
    as_mask |= (options == layers.SEPARATOR) & (count > 0) & jnp.asarray(single)[written[count - 1]]

    done = count - depth - 1
    place = (ends <= done).sum()
    layer, slot = jnp.divmod(place, len(SLOTS))
    source = layer - 1 - options // len(SLOTS)
    exists = jnp.where(source >= 0, used[source, options % len(SLOTS)] > 0, False)
    exists |= (source == -1) & (options % len(SLOTS) < len(INPUTS))
    unequal = jnp.array([node in layers.UNEQUAL for node in SLOTS])[slot] & (
      done == ends[place] - 1
    )
    exists &= (options >= 0) & ~(unequal & (options == values[count - 1]))
    as_operand = jnp.where(done < ends[-1], exists, options == END - 1)
    return jnp.where(separators.any(), as_operand, as_mask)


class Prefix(Encoding):
  """NeSymReS's skeletons: prefix order, with a placeholder for each constant."""

  vocabulary: ClassVar[Vocabulary] = Vocabulary(tuple(_NODES))
  longest: ClassVar[int] = 32

  def write(self, expression: Expr) -> list[str]:
    return [token for node in expression.nodes for token in self._spelt(node)]

  def _spelt(self, node: Node) -> list[str]:
    return [node.name if node.value is None else _PLACEHOLDER]

  def read(self, tokens: Sequence[str]) -> Expr | None:
    return _whole([_NODES[token] for token in tokens])

  def allowed(
    self, written: Int[Array, " position"], count: Int[Array, ""]
  ) -> Bool[Array, " token"]:
    opened = _opened(self.vocabulary)
    slots = 1 + jnp.where(jnp.arange(len(written)) < count, jnp.asarray(opened)[written], 0).sum()
    return (jnp.arange(len(opened)) == END) == (slots == 0)


class Numbered(Prefix):
  """The end-to-end model's: prefix order, with each constant's sign, three digits and exponent."""

  vocabulary: ClassVar[Vocabulary] = Vocabulary(
    (
      *(name for name in _NODES if name != _PLACEHOLDER),
      *("plus", "minus"),
      *(f"N{digits}" for digits in range(100, 1000)),
      *(f"E{exponent}" for exponent in range(_LEAST_EXPONENT, _MOST_EXPONENT + 1)),
    )
  )
  longest: ClassVar[int] = 48
  has_constants: ClassVar[bool] = True

  def _spelt(self, node: Node) -> list[str]:
    if node.value is None:
      return [node.name]
    size = min(max(abs(float(node.name)), 10.0 ** (_LEAST_EXPONENT + 2)), 999)
    digits, _, exponent = f"{size:.2e}".replace(".", "").partition("e")
    return ["plus" if node.value > 0 else "minus", f"N{digits}", f"E{int(exponent) - 2}"]

  def read(self, tokens: Sequence[str]) -> Expr | None:
    def numeral(found: re.Match[str]) -> str:
      return repr(math.copysign(float(f"{found[2]}e{found[3]}"), -(found[1] == "minus")))

    words = re.sub(r"(plus|minus) N(\d+) E(-?\d)", numeral, " ".join(tokens)).split()
    if any(word[0] in "pmNE" for word in words):
      return None
    return _whole([_NODES.get(word) or number(float(word)).root for word in words])


class Characters(Encoding):
  """SymbolicGPT's skeletons: infix text, a character at a time, with no mask on decoding."""

  vocabulary: ClassVar[Vocabulary] = Vocabulary.of([*_NODES, "()"])
  longest: ClassVar[int] = 64

  def write(self, expression: Expr) -> list[str]:
    nodes = (node if node.value is None else Node(_PLACEHOLDER) for node in expression.nodes)
    return [*infix.write(Expr(tuple(nodes))).replace(" ", "")]

  def read(self, tokens: Sequence[str]) -> Expr | None:
    try:
      expression = infix.read("".join(tokens), REAL).substitute({_PLACEHOLDER: 1})
    except UserError:
      return None
    return expression if {*expression.nodes} <= {*_NODES.values()} else None


@functools.cache
def _opened(vocabulary: Vocabulary) -> Int[np.ndarray, " token"]:
  """Returns how many more slots are open after each id. A number fills one with its exponent."""
  changes = [
    _NODES[token].arity - 1 if token in _NODES else -token.startswith("E")
    for token in vocabulary.tokens
  ]
  return np.array([0, *changes])


def _whole(nodes: list[Node]) -> Expr | None:
  slots = np.cumsum([1, *(node.arity - 1 for node in nodes)])
  return Expr(tuple(nodes)) if not slots[-1] and slots[:-1].all() else None
