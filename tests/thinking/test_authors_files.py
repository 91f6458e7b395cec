"""Checkpoints and data folders in the authors' formats, built here from their description."""

import jax
import numpy as np
import pytest
import torch
from PIL import Image
from torch import nn

import jaxsym
from jaxsym.files.digests import file_digest
from jaxsym.studies.thinking.grids import Grids
from jaxsym.studies.thinking.mazes import Mazes

WIDTH, DEPTH = 6, 3


class Unit(nn.Module):
  def __init__(self, conv):
    super().__init__()
    self.conv1, self.conv2 = conv(WIDTH, WIDTH), conv(WIDTH, WIDTH)

  def forward(self, state):
    return (state + self.conv2(self.conv1(state).relu())).relu()


class Theirs(nn.Module):
  """Its modules nest so that their names are those of the authors' checkpoints."""

  def __init__(self, rank, channels, recall, feed_forward):
    super().__init__()
    self.recall = recall

    def conv(inputs, outputs):
      return (nn.Conv1d, nn.Conv2d)[rank - 1](inputs, outputs, 3, padding=1, bias=False)

    def units():
      return nn.Sequential(Unit(conv), Unit(conv))

    self.projection = nn.Sequential(conv(channels, WIDTH), nn.ReLU())
    a, b = (WIDTH, WIDTH // 2) if rank == 1 else (32, 8)
    self.head = nn.Sequential(conv(WIDTH, a), nn.ReLU(), conv(a, b), nn.ReLU(), conv(b, 2))
    first = [conv(WIDTH + channels, WIDTH)] if recall else []
    if feed_forward:
      self.feedforward_layers = nn.ModuleList(nn.Sequential(units()) for _ in range(DEPTH))
      self.recall_layer = first[0] if recall else nn.Identity()
      self.steps = [nn.Sequential(self.recall_layer, layer) for layer in self.feedforward_layers]
    else:
      self.recur_block = nn.Sequential(*first, *[nn.ReLU()] * (recall and rank == 1), units())
      self.steps = [self.recur_block] * DEPTH

  def forward(self, inputs):
    state = self.projection(inputs)
    for step in self.steps:
      state = step(torch.cat([state, inputs], 1) if self.recall else state)
    return self.head(state)


def save(path, tensors):
  torch.save({"net": tensors, "epoch": 3, "optimizer": {"state": {}}}, path)
  return path


@pytest.mark.parametrize(
  ("rank", "channels", "recall", "feed_forward", "prefix"),
  [
    (1, 1, True, False, "module."),
    (1, 1, True, True, ""),
    (2, 3, True, False, ""),
    (2, 3, False, True, "module."),
    (2, 12, False, False, ""),
  ],
)
def test_imported_logits_match_pytorch(rank, channels, recall, feed_forward, prefix, cli, tmp_path):
  torch.manual_seed(0)
  theirs = Theirs(rank, channels, recall, feed_forward)
  path = save(tmp_path / "model_best.pth", theirs.state_dict(prefix=prefix))
  assert cli("import", path, f"--workdir={tmp_path / 'run'}")[0] == 0
  inputs = torch.randn(2, channels, *(7, 9)[:rank])
  grids = Grids(inputs.movedim(1, -1).numpy(), np.ones((2, *inputs.shape[2:]), bool))
  ours = jax.jit(lambda network: network(grids, DEPTH))(jaxsym.load(tmp_path / "run").network)
  expected = theirs(inputs).movedim(1, -1).numpy(force=True)
  np.testing.assert_allclose(ours, expected, atol=1e-5 * np.abs(expected).max())


@pytest.mark.parametrize(
  ("changes", "message"),
  [
    ({"head.2.weight": torch.zeros(9, 32, 3, 3)}, r"head.2.weight is \[9, 32, 3, 3\], but must"),
    ({"head.2.weight": None}, "head.2.weight is absent"),
    ({"head.0.bias": torch.zeros(32)}, "head.0.bias is no part"),
    ({"projection.0.weight": print}, "more than tensors"),
  ],
)
def test_a_checkpoint_of_another_shape_names_the_tensor(changes, message, tmp_path):
  path = save(tmp_path / "m.pth", {**Theirs(2, 3, True, False).state_dict(), **changes})
  with pytest.raises(jaxsym.UserError, match=message):
    jaxsym.import_checkpoint(path, tmp_path / "run")
  assert not (tmp_path / "run").exists()


def test_an_import_replaces_no_other_model(tmp_path):
  first, second = (save(tmp_path / name, Theirs(1, 1, True, False).state_dict()) for name in "ab")
  jaxsym.import_checkpoint(first, tmp_path / "run")
  with pytest.raises(jaxsym.UserError, match="another experiment"):
    jaxsym.import_checkpoint(second, tmp_path / "run")


def pictures(size, count):
  keys = jax.random.split(jax.random.key(size), count)
  examples = jax.vmap(lambda key: Mazes(rendering="pixels").sample(key, size))(keys)
  return np.asarray(examples.grids.inputs, float).transpose(0, 3, 1, 2), examples.targets


@pytest.mark.thorough
def test_easy_to_hard_folders_train_and_evaluate(tmp_path):
  data = tmp_path / "data"
  for part, size in (("train", 9), ("test", 9), ("test", 11)):
    (folder := data / f"maze_data_{part}_{size}").mkdir(parents=True)
    inputs, solutions = pictures(size, 4)
    np.save(folder / "inputs.npy", inputs)
    task = Mazes(rendering="pixels")
    np.testing.assert_array_equal([task.label(maze) for maze in task.read_file(folder)], solutions)
  (data / "prefix_sums_data").mkdir()
  for size in (32, 40):
    bits = np.random.default_rng(0).integers(2, size=(4, size))
    torch.save(torch.tensor(bits).float(), data / "prefix_sums_data" / f"{size}_data.pth")

  for name, sizes in (("mazes", [9, 11]), ("prefix_sums", [32, 40])):
    (evaluation,) = jaxsym.evaluate(name, data=data)
    scores = [(row["size"], row["count"], row["accuracy"]) for row in evaluation.rows]
    # The strings of the training length serve training too, all but their last fifth.
    assert scores == [(size, 1 if size == 32 else 4, 1) for size in sizes]
  assert len(jaxsym.experiment("prefix_sums", {"data": str(data)}).load_data().targets) == 3
  with pytest.raises(jaxsym.UserError, match=r"no size 13; it has \[9, 11\]"):
    jaxsym.evaluate("mazes", data=data, sizes=[13])

  small = {"training.steps": 2, "validation.size": 3, "validation.count": 1, "testing.sizes": [3]}
  trained = jaxsym.train("mazes", tmp_path / "run", data=data, overrides=small).model
  jaxsym.create_sweep(tmp_path / "sweep", "mazes", data=data, overrides=small)
  (copy,) = (tmp_path / "sweep").glob("data/*/data")
  assert file_digest(copy) == trained.manifest.inputs["data"]


MAZE = "S.#..\n#.#.#\n#...G"
WALLED = "\n".join(["#" * 7, *(f"#{row}#" for row in MAZE.split()), "#" * 7])
COLOURS = {"#": (0, 0, 0), ".": (255, 255, 255), "S": (20, 200, 60), "G": (220, 30, 30)}


def png(path, text, scale, border=0, colour=(0, 0, 0, 255), mode="RGBA"):
  blocks = np.array([[(*COLOURS[symbol], 255) for symbol in row] for row in text.split()], np.uint8)
  maze = Image.fromarray(blocks.repeat(scale, axis=0).repeat(scale, axis=1))
  image = Image.new("RGBA", (maze.width + 2 * border, maze.height + 2 * border), colour)
  image.paste(maze, (border, border))
  (image if mode == "RGBA" else image.convert("RGB").convert(mode)).save(path, "PNG")
  return path


@pytest.mark.parametrize(
  ("text", "options"),
  [
    (MAZE, {"scale": 1}),
    (MAZE, {"scale": 2, "border": 3, "mode": "RGB"}),
    (MAZE, {"scale": 7, "border": 14, "colour": (0, 0, 0, 0)}),
    (WALLED, {"scale": 5, "mode": "RGB"}),
    (WALLED, {"scale": 5, "border": 3}),
    (WALLED, {"scale": 4, "border": 9, "colour": "white"}),
  ],
)
def test_a_picture_solves_like_its_text(text, options, tmp_path):
  (ours,) = jaxsym.solve("mazes", png(tmp_path / "maze.PNG", text, **options))
  assert ours.answer and [ours] == jaxsym.solve("mazes", [text])


@pytest.mark.parametrize(
  ("text", "message"),
  [
    (MAZE.replace("S", "."), r"cannot find the start \(green\)"),
    (MAZE.replace("#..", "#G.", 1), r"cannot tell the goal \(red\)"),
  ],
)
def test_a_picture_without_one_start_and_one_goal_is_refused(text, message, tmp_path):
  with pytest.raises(jaxsym.UserError, match=message):
    jaxsym.solve("mazes", png(tmp_path / "maze.png", text, 3))
