"""Reading mazes from pictures: black walls, white corridors, a green start and a red goal."""

import warnings
from pathlib import Path

import numpy as np
from jaxtyping import UInt8

from jaxsym.files.errors import UserError, file_errors
from jaxsym.studies.thinking.maze_text import MAX_SIDE, Maze

MAX_PIXELS = 2**26

_WALL, _OPEN, _START, _GOAL = range(4)
_MARKERS = {_START: "start (green)", _GOAL: "goal (red)"}

Kinds = UInt8[np.ndarray, "row column"]


def read_png(path: Path) -> list[Maze]:
  from PIL import Image

  try:
    with (
      file_errors("read", path),
      warnings.catch_warnings(action="ignore"),  # Pillow's own limit is above ours.
      Image.open(path, formats=["PNG"]) as image,
    ):
      if image.width * image.height > MAX_PIXELS:
        raise Image.DecompressionBombError
      flat = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
  except Image.DecompressionBombError:
    raise UserError(f"{path} is over the limit of {MAX_PIXELS:,} pixels.") from None
  except (SyntaxError, ValueError) as error:
    raise UserError(f"{path} is damaged: {error}.") from None
  return [_maze(_kinds(np.asarray(flat)[..., :3]), str(path))]


def read_npy(path: Path) -> list[Maze]:
  """Reads easy-to-hard's `inputs.npy`: pictures of shape (3, rows, columns), from 0 to 1."""
  try:
    with file_errors("read", path), warnings.catch_warnings(action="ignore"):
      pictures = np.lib.format.open_memmap(path, mode="r")
  except UserError:
    raise
  except Exception:  # The header is Python text, and each way to break it has its own type.
    raise UserError(f"{path} is damaged, or is not an array of numbers.") from None
  if pictures.ndim not in (3, 4) or pictures.shape[-3] != 3 or pictures.dtype.kind not in "biuf":
    raise UserError(
      f"{path} holds {pictures.dtype}{list(pictures.shape)}, but mazes are [count, 3, rows,"
      " columns], as in inputs.npy."
    )
  return [
    _maze(_kinds(np.uint8(255) * lit.transpose(1, 2, 0)), f"{path}, maze {number}")
    for number, picture in enumerate(pictures if pictures.ndim == 4 else [pictures], start=1)
    for lit in [picture > picture.max(initial=0) / 2]
  ]


def _kinds(colours: np.ndarray) -> Kinds:
  red, green, blue = (colours[..., channel].astype(np.int16) for channel in range(3))
  kinds = (red + green + blue > 3 * 127).astype(np.uint8)
  kinds[green - np.maximum(red, blue) > 50] = _START
  kinds[red - np.maximum(green, blue) > 50] = _GOAL
  return kinds


def _maze(kinds: Kinds, source: str) -> Maze:
  """Finds the grid from the start and the goal, which are one block each."""
  scale, goal_scale = (_marker_side(kinds, kind, source) for kind in _MARKERS)
  if scale != goal_scale:
    raise UserError(f"{source}: the start is {scale} pixels wide, but the goal is {goal_scale}.")
  kinds = _without_border(kinds, scale)
  blocks = kinds[::scale, ::scale]
  if not np.array_equal(kinds, blocks.repeat(scale, axis=0).repeat(scale, axis=1)):
    raise UserError(
      f"{source}: the start is {scale} pixels wide, but the maze is not drawn in square blocks of"
      " that size."
    )
  if max(blocks.shape) > MAX_SIDE:
    raise UserError(f"{source}: this maze has over {MAX_SIDE} blocks per side.")
  return np.stack([blocks != _WALL, blocks == _START, blocks == _GOAL], axis=-1)


def _marker_side(kinds: Kinds, kind: int, source: str) -> int:
  if not (found := kinds == kind).any():
    raise UserError(f"{source}: cannot find the {_MARKERS[kind]}.")
  box = found[_bounds(found)]
  if not box.all() or box.shape[0] != box.shape[1]:
    raise UserError(f"{source}: cannot tell the {_MARKERS[kind]}; it must be one square block.")
  return len(box)


def _without_border(kinds: Kinds, scale: int) -> Kinds:
  """Keeps the whole blocks of the start's grid, less any white frame, or the paper's black one."""
  if (inside := _inside(kinds, _OPEN)) is not None:
    kinds = inside
  # The paper's border is a block and a half, and there is no outer wall within it.
  inside = _inside(kinds, _WALL)
  if inside is not None and (np.subtract(kinds.shape, inside.shape) == 3 * scale).all():
    return inside
  firsts = [edge.start % scale for edge in _bounds(kinds == _START)]
  spans = zip(firsts, kinds.shape, strict=True)
  return kinds[*(slice(first, side - (side - first) % scale) for first, side in spans)]


def _inside(kinds: Kinds, colour: int) -> Kinds | None:
  """Returns what lies within a frame of this colour, if there is one on all four sides."""
  bounds = _bounds(kinds != colour)
  framed = all(
    at.start > 0 and at.stop < side for at, side in zip(bounds, kinds.shape, strict=True)
  )
  return kinds[bounds] if framed else None


def _bounds(found: np.ndarray) -> tuple[slice, ...]:
  lines = (np.flatnonzero(found.any(axis=axis)) for axis in (1, 0))
  return tuple(slice(line[0], line[-1] + 1) for line in lines)
