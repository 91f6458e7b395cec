"""The Ptr-Net in PyTorch. In training, both LSTMs are single calls of the fused layer."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.torch_translation import beam_search, renamed


class PointerNetwork(nn.Module):
  """For batches whose instances have one size."""

  def __init__(self, inputs: int, width: int) -> None:
    super().__init__()
    self.embed = nn.Linear(3, inputs)
    self.encoder, self.decoder = (nn.LSTM(inputs, width, batch_first=True) for _ in range(2))
    self.from_key, self.from_query = nn.Linear(width, width), nn.Linear(width, width)
    self.direction = nn.Parameter(torch.zeros(width))

  def load(self, weights: Mapping[str, Any]) -> None:
    self.load_state_dict(renamed(weights))

  def encode(self, points: Tensor) -> tuple[Tensor, Tensor, tuple[Tensor, Tensor]]:
    items = functional.pad(12**0.5 * (points - 0.5), (0, 1, 1, 0))
    items[:, 0, 2] = 2
    embedded = self.embed(items)
    encoded, state = self.encoder(embedded)
    return embedded, self.from_key(encoded), state

  def loss(self, points: Tensor, tokens: Tensor, stepwise: bool = False) -> Tensor:
    """`stepwise` scores one position at a time, so that less must fit in the cache."""
    lengths = (tokens != 0).sum(1) + 1
    tokens = tokens[:, : int(lengths.max())]
    embedded, keys, state = self.encode(points)
    rows = torch.arange(len(points), device=points.device)[:, None]
    queries = self.from_query(
      self.decoder(embedded[rows, functional.pad(tokens, (1, -1))], state)[0]
    )
    parts = queries.split(1, 1) if stepwise else [queries]
    logits = torch.cat([self._scores(keys, part) for part in parts], 1)
    padding = torch.arange(tokens.shape[1], device=tokens.device) >= lengths[:, None]
    wanted = tokens.masked_fill(padding, -100).flatten()
    return functional.cross_entropy(logits.flatten(0, 1), wanted, reduction="sum") / len(points)

  @torch.inference_mode()
  def search(self, points: Tensor, width: int, max_length: int) -> Tensor:
    def step(memory: list[Tensor], state: list[Tensor], previous: Tensor) -> Any:
      embedded, keys = memory
      rows = torch.arange(len(keys), device=keys.device)[:, None]
      inputs = embedded[rows, previous.view(len(keys), -1)].flatten(0, 1)
      state = list(torch.lstm_cell(inputs, state, *self.decoder.all_weights[0]))
      queries = self.from_query(state[0]).view(len(keys), width, -1)
      return self._scores(keys, queries).flatten(0, 1), state

    embedded, keys, state = self.encode(points)
    return beam_search(step, [embedded, keys], [part[0] for part in state], width, max_length)

  def _scores(self, keys: Tensor, queries: Tensor) -> Tensor:
    return (keys[:, None] + queries[:, :, None]).tanh_() @ self.direction
