"""The layered network of Wu et al. (2023), and its labels.

A layer holds one slot for each operator, and then a copy of the layer before. The first holds
x1, x2, x3 and a constant. A label is a bit mask of the slots in use in each layer, a zero, and then
the operands of those slots, as indices into the layer before.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from jaxsym.expr.tree import Expr, Node

SLOTS = (
  *(Node(name, 2) for name in "+-*/"),
  *(Node(name, 1) for name in ("sin", "cos", "exp", "log")),
)
CONSTANT = Node("1")
INPUTS = (Node("x1"), Node("x2"), Node("x3"), CONSTANT)
VARIABLES = len(INPUTS) - 1
MAX_LAYERS, MAX_OPERANDS = 6, 24
SEPARATOR = 0
# Equal operands would make these constant.
UNEQUAL = (SLOTS[1], SLOTS[3])

_Nodes = tuple[Node, ...]


def label_of(expression: Expr) -> list[int] | None:
  """Returns None if the network cannot hold it. Equal subtrees, numbers aside, share a slot."""
  operands: dict[_Nodes, list[_Nodes]] = {}

  def visit(node: Node, parts: list[_Nodes]) -> _Nodes:
    whole = sum(parts, (CONSTANT if node.value is not None else node,))
    if parts:
      operands[whole] = parts
    return whole

  expression.fold(visit)
  known = all(node in SLOTS + INPUTS or node.value is not None for node in expression.nodes)
  if not known or not 0 < sum(map(len, operands.values())) <= MAX_OPERANDS:
    return None
  # Where two want one slot, that with the longer way to the output goes first.
  remaining = dict.fromkeys(operands, 0)
  for whole in reversed(operands):
    for part in operands[whole]:
      remaining[part] = max(remaining.get(part, 0), remaining[whole] + 1)
  waiting = sorted(operands, key=lambda whole: -remaining[whole])
  places: dict[_Nodes, int] = {(node,): index for index, node in enumerate(INPUTS)}
  masks, indices = [], []
  while waiting:
    layer: dict[int, _Nodes] = {}
    for whole in waiting:
      if all(part in places for part in operands[whole]):
        layer.setdefault(SLOTS.index(whole[0]), whole)
    masks.append(sum(1 << slot for slot in layer))
    indices += [places[part] for slot in sorted(layer) for part in operands[layer[slot]]]
    places = {whole: place + len(SLOTS) for whole, place in places.items()}
    places |= {whole: slot for slot, whole in layer.items()}
    waiting = [whole for whole in waiting if whole not in places]
  return [*masks, SEPARATOR, *indices] if len(masks) <= MAX_LAYERS else None


def expression_of(label: Sequence[int]) -> Expr | None:
  """Returns None if the label is malformed. Every constant is 1."""
  if SEPARATOR not in label[1:]:
    return None
  depth = label.index(SEPARATOR)
  indices = list(reversed(label[depth + 1 :]))
  layer: list[_Nodes | None] = [(node,) for node in INPUTS]
  for mask in label[:depth]:
    new: list[_Nodes | None] = [None] * len(SLOTS)
    for slot, node in enumerate(SLOTS):
      if mask >> slot & 1:
        whole: _Nodes = (node,)
        for _ in range(node.arity):
          if not indices or (index := indices.pop()) >= len(layer) or not (part := layer[index]):
            return None
          whole += part
        new[slot] = whole
    layer = new + layer
  outputs = [each for each in layer[: len(SLOTS)] if each]
  return Expr(outputs[0]) if depth and len(outputs) == 1 and not indices else None


def is_allowed(expression: Expr) -> bool:
  """The paper forbids functions within functions, and operators that give a constant."""

  def check(node: Node, parts: list[tuple[_Nodes, bool] | None]) -> tuple[_Nodes, bool] | None:
    sound = [part for part in parts if part]
    if len(sound) < len(parts) or (parts and _is_forbidden(node, sound)):
      return None
    return _joined(node, sound)

  return expression.fold(check) is not None


def _is_forbidden(node: Node, parts: Sequence[tuple[_Nodes, bool]]) -> bool:
  """Each part is its nodes, and whether it holds a function."""
  first, last = parts[0], parts[-1]
  if node.arity == 1:
    return first[1] or first[0] == (CONSTANT,)
  return first[0] == last[0] and (node in UNEQUAL or first[0] == (CONSTANT,))


def _joined(node: Node, parts: Sequence[tuple[_Nodes, bool]]) -> tuple[_Nodes, bool]:
  nodes = sum([part[0] for part in parts], (node,))
  return nodes, node.arity == 1 or any(part[1] for part in parts)


def wired_at_random(random: np.random.Generator, networks: int) -> Iterator[Expr]:
  """Wires every slot of each network uniformly, and yields what each allowed slot computes."""
  widths = len(INPUTS) + len(SLOTS) * np.arange(MAX_LAYERS)
  wirings = random.integers(widths[:, None, None], size=(networks, MAX_LAYERS, len(SLOTS), 2))
  for wiring in wirings:
    layer: list[tuple[_Nodes, bool] | None] = [((node,), False) for node in INPUTS]
    for choices in wiring.tolist():
      new: list[tuple[_Nodes, bool] | None] = []
      for node, indices in zip(SLOTS, choices, strict=True):
        parts = [part for index in indices[: node.arity] if (part := layer[index])]
        sound = len(parts) == node.arity and not _is_forbidden(node, parts)
        new.append(_joined(node, parts) if sound else None)
      yield from (Expr(each[0]) for each in new if each)
      layer = new + layer
