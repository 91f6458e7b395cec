"""The N-ary Tree-LSTM in PyTorch: one tree at a time, and a batch level by level."""

import collections
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn


class Plan(NamedTuple):
  """Each level's symbols and operands, from the leaves up, and the roots' rows.

  Rows count the symbols as leaves first, and then the nodes of each level. Row 0 is absent.
  """

  levels: list[tuple[Tensor, Tensor]]
  roots: Tensor


class TreeLstm(nn.Module):
  def __init__(self, arities: Sequence[int], width: int) -> None:
    super().__init__()
    self.arities, self.arity, self.width = arities, max(arities), width
    self.from_operands = nn.Linear(self.arity * width, (3 + self.arity) * width)
    self.from_symbol = nn.Embedding(len(arities), (3 + self.arity) * width)

  def in_flax_order(self, field: str) -> list[Tensor]:
    parameters = self.from_operands.bias, self.from_operands.weight, self.from_symbol.weight
    bias, weight, table = (getattr(each, field) for each in parameters)
    return [bias, weight.T, table]

  def load(self, *arrays: np.ndarray) -> Self:
    for tensor, array in zip(self.in_flax_order("data"), arrays, strict=True):
      tensor.copy_(torch.from_numpy(array))
    return self

  def cell(self, gates: Tensor, memories: Tensor | None) -> tuple[Tensor, Tensor]:
    write, content, show, keeps = gates.split([self.width] * 3 + [self.arity * self.width], -1)
    memory = write.sigmoid() * content.tanh()
    if memories is not None:
      memory = memory + (keeps.sigmoid().view_as(memories) * memories).sum(-2)
    return show.sigmoid() * memory.tanh(), memory

  def recursively(self, tree: Sequence[int]) -> list[Tensor]:
    """Returns the hidden vector of each node of one tree, in prefix order."""
    found: list[Tensor] = []
    zero, table = self.from_operands.bias.new_zeros(self.width), self.from_symbol.weight

    def visit() -> tuple[Tensor, Tensor]:
      position, symbol = len(found), tree[len(found)]
      found.append(zero)
      if operands := [visit() for _ in range(self.arities[symbol])]:
        hidden, memories = zip(
          *operands, *[(zero, zero)] * (self.arity - len(operands)), strict=True
        )
        state = self.cell(
          table[symbol] + self.from_operands(torch.cat(hidden)), torch.stack(memories)
        )
      else:
        state = self.cell(table[symbol] + self.from_operands.bias, None)
      found[position] = state[0]
      return state

    visit()
    return found

  def plan(self, trees: Sequence[Sequence[int]]) -> Plan:
    """Levels go by height, which makes them as few and as wide as can be."""
    levels, roots = collections.defaultdict(list), []
    for tree in trees:
      stack: list[tuple[int, int]] = []
      for symbol in reversed(tree):
        operands = [stack.pop() for _ in range(self.arities[symbol])]
        height = 1 + max((each[0] for each in operands), default=-1)
        stack.append((height, len(levels[height]) if height else symbol))
        levels[height].append((symbol, operands + [(0, 0)] * (self.arity - len(operands))))
      roots += stack
    sizes = [len(self.arities), *(len(levels[height]) for height in range(1, len(levels)))]
    starts, device = np.cumsum([0, *sizes]), self.from_symbol.weight.device

    def rows(places: object) -> Tensor:
      places = np.array(places)
      return torch.from_numpy(starts[places[..., 0]] + places[..., 1]).to(device)

    parts = (zip(*levels[height], strict=True) for height in range(1, len(levels)))
    return Plan(
      [(torch.tensor(s, device=device), rows(places)) for s, places in parts], rows(roots)
    )

  def by_level(self, plan: Plan) -> Tensor:
    """Returns each root's hidden vector. Leaves cost one row for each symbol."""
    leaves = torch.cat(self.cell(self.from_symbol.weight[1:] + self.from_operands.bias, None), 1)
    table = nn.functional.pad(leaves, (0, 0, 1, 0))
    for symbols, operands in plan.levels:
      states = table.index_select(0, operands.flatten()).view(*operands.shape, -1)
      hidden, memories = states.chunk(2, -1)
      gates = self.from_symbol(symbols) + self.from_operands(hidden.flatten(1))
      table = torch.cat([table, torch.cat(self.cell(gates, memories), 1)])
    return table[plan.roots, : self.width]
