"""The recurrent encoder-decoder in PyTorch, with each saving that it allows.

Sequences that are teacher-forced without attention go through the fused layer in one call. The
others go step by step. A batch is padded only to its own longest sequence, and the beam search
drops each source as soon as it is done.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from jaxsym.encoding.sequences import END
from jaxsym.studies.translation.networks import Recurrent

_LAYERS = {"elman": nn.RNN, "gru": nn.GRU, "lstm": nn.LSTM}
_CELLS = {"elman": torch.rnn_tanh_cell, "gru": torch.gru_cell, "lstm": torch.lstm_cell}

# Each layer's tensors, and then the context if there is one.
State = list[Tensor]


class EncoderDecoder(nn.Module):
  def __init__(self, sources: int, targets: int, settings: Recurrent) -> None:
    super().__init__()
    self.settings, width = settings, settings.width
    self.attends = settings.attention != "none"
    between = settings.dropout if settings.layers > 1 else 0
    options = {"num_layers": settings.layers, "dropout": between, "batch_first": True}
    self.source_embedding = nn.Embedding(sources, width)
    self.target_embedding = nn.Embedding(targets, width)
    self.encoder = _LAYERS[settings.cell](width, width, **options)
    self.decoder = _LAYERS[settings.cell](width * (1 + self.attends), width, **options)
    self.output = nn.Linear(width * (1 + self.attends), targets)
    if self.attends:
      self.from_key = nn.Linear(width, width)
    if settings.attention == "additive":
      self.from_query = nn.Linear(width, width)
      self.direction = nn.Parameter(torch.empty(width).uniform_(-1, 1) * width**-0.5)

  def load(self, weights: Mapping[str, np.ndarray]) -> None:
    self.load_state_dict(renamed(weights))

  def encode(self, source: Tensor, lengths: Tensor) -> tuple[list[Tensor], State]:
    inputs = self._dropout(self.source_embedding(source))
    if int(lengths.min()) == source.shape[1]:
      encoded, last = self.encoder(inputs)
    else:
      packed = nn.utils.rnn.pack_padded_sequence(inputs, lengths.cpu(), True, False)
      encoded, last = self.encoder(packed)
      encoded = nn.utils.rnn.pad_packed_sequence(encoded, True, total_length=source.shape[1])[0]
    parts = last if isinstance(last, tuple) else (last,)
    state = [part[layer] for layer in range(self.settings.layers) for part in parts]
    if not self.attends:
      return [], state
    padding = torch.arange(source.shape[1], device=source.device) >= lengths[:, None]
    memory = [self.from_key(encoded), encoded, torch.where(padding, -1e30, 0)[:, None]]
    return memory, [*state, self._context(memory, parts[0][-1])]

  def step(self, memory: list[Tensor], state: State, previous: Tensor) -> tuple[Tensor, State]:
    inputs = self._dropout(self.target_embedding(previous))
    if self.attends:
      inputs = torch.cat([inputs, state[-1]], 1)
    following: State = []
    for layer, weights in enumerate(self.decoder.all_weights):
      inputs = self._dropout(inputs) if layer else inputs
      if self.settings.cell == "lstm":
        following += torch.lstm_cell(inputs, state[2 * layer : 2 * layer + 2], *weights)
        inputs = following[-2]
      else:
        following.append(inputs := _CELLS[self.settings.cell](inputs, state[layer], *weights))
    if self.attends:
      following.append(self._context(memory, inputs))
      inputs = torch.cat([inputs, following[-1]], 1)
    return self.output(inputs), following

  def loss(
    self, source: Tensor, source_lengths: Tensor, target: Tensor, lengths: Tensor, forced: Tensor
  ) -> Tensor:
    """Returns the mean, over sequences, of the summed negative log-probabilities."""
    source, target = source[:, : int(source_lengths.max())], target[:, : int(lengths.max())]
    memory, state = self.encode(source, source_lengths)
    if not self.attends and self.settings.cell == "lstm" and bool(forced.all()):
      inputs = self.target_embedding(functional.pad(target[:, :-1], (1, 0), value=END))
      start = (torch.stack(state[0::2]), torch.stack(state[1::2]))
      logits = self.output(self.decoder(self._dropout(inputs), start)[0])
    else:
      previous, steps = torch.full_like(lengths, END), []
      for wanted in target.T:
        scores, state = self.step(memory, state, previous)
        steps.append(scores)
        previous = torch.where(forced, wanted, scores.argmax(1))
      logits = torch.stack(steps, 1)
    padding = torch.arange(target.shape[1], device=target.device) >= lengths[:, None]
    wanted = target.masked_fill(padding, -100).flatten()
    return functional.cross_entropy(logits.flatten(0, 1), wanted, reduction="sum") / len(target)

  @torch.inference_mode()
  def search(self, source: Tensor, lengths: Tensor, width: int, max_length: int) -> Tensor:
    """Returns the best hypothesis of each source, padded with `END`."""
    memory, state = self.encode(source[:, : int(lengths.max())], lengths)
    return beam_search(self.step, memory, state, width, max_length)

  def _context(self, memory: list[Tensor], query: Tensor) -> Tensor:
    keys, values, mask = memory
    if self.settings.attention == "additive":
      shifts = self.from_query(query).view(len(keys), -1, 1, keys.shape[2])
      scores = torch.tanh(keys[:, None] + shifts) @ self.direction
    else:
      scores = query.view(len(keys), -1, keys.shape[2]) @ keys.mT * keys.shape[2] ** -0.5
    return ((scores + mask).softmax(2) @ values).flatten(0, 1)

  def _dropout(self, values: Tensor) -> Tensor:
    return functional.dropout(values, self.settings.dropout, self.training)


def beam_search(
  step: Callable[..., tuple[Tensor, State]],
  memory: list[Tensor],
  state: State,
  width: int,
  max_length: int,
) -> Tensor:
  count, device = len(state[0]), state[0].device
  state = [part.repeat_interleave(width, 0) for part in state]
  results = torch.full((count, max_length), END, device=device)
  active = torch.arange(count, device=device)
  tokens = torch.full((count * width, 1), END, device=device)
  scores = torch.full((count, width), -torch.inf, device=device)
  scores[:, 0] = 0
  for position in range(max_length):
    logits, state = step(memory, state, tokens[:, -1])
    gains = logits.log_softmax(1)
    if position:
      only_end = torch.where(torch.arange(gains.shape[1], device=device) == END, 0, -torch.inf)
      gains = torch.where(tokens[:, -1:] == END, only_end, gains)
    scores, best = (scores.view(-1, 1) + gains).view(len(active), -1).topk(width)
    rows = best // gains.shape[1] + width * torch.arange(len(active), device=best.device)[:, None]
    chosen = best % gains.shape[1]
    done = (chosen[:, 0] == END) | (position + 1 == max_length)
    if done.any():
      finished = torch.cat([tokens[rows[done, 0], 1:], chosen[done, :1]], 1)
      results[active[done], : position + 1] = finished
      active, scores, rows, chosen, *memory = (
        each[~done] for each in (active, scores, rows, chosen, *memory)
      )
      if not len(active):
        break
    tokens = torch.cat([tokens[rows.flatten()], chosen.view(-1, 1)], 1)
    state = [part.index_select(0, rows.flatten()) for part in state]
  return results


def renamed(weights: Mapping[str, Any]) -> dict[str, Tensor]:
  """Returns a jaxsym network's weights, or their gradients, under PyTorch's names."""
  found = {}
  for name, array in weights.items():
    *path, leaf = name.removeprefix("network.").split(".")
    kind = "bias" if leaf == "bias" else "weight"
    if "cells" in path:
      key = f"{path[0]}.{kind}_{path[-1].removeprefix('from_')[0]}h_l{path[-2]}"
    else:
      key = leaf if leaf == "direction" else f"{path[-1]}.{kind}"
    found[key] = torch.tensor(np.array(array.T if leaf == "kernel" else array))
  return found
