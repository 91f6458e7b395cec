"""The plot writer. Matplotlib is imported on first use, since that takes half a second."""

import contextlib
import math
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from jaxtyping import Float

from jaxsym.files.errors import UserError
from jaxsym.files.output import replacing

if TYPE_CHECKING:
  from matplotlib.figure import Figure

# Okabe and Ito's palette, which stays distinct under colour blindness.
BLUE, VERMILION, GREEN, ORANGE = "#0072B2", "#D55E00", "#009E73", "#E69F00"
_COLOURS = (BLUE, VERMILION, GREEN, ORANGE, "#CC79A7", "#56B4E9", "#000000")
_DASHES = ("-", "--", ":", "-.")
_FORMATS = (".png", ".pdf", ".svg")


class Line(NamedTuple):
  """One line of fractions.

  Attributes:
    label: Its entry in the legend. Lines with one label look the same in every panel.
    band: The lower and upper edges of a shaded band.
  """

  label: str
  x: Any
  y: Any
  band: tuple[Any, Any] | None = None


# The lines of each panel, by its title.
Panels = dict[str, list[Line]]


def check_figure_path(path: Path, formats: Sequence[str] = _FORMATS) -> None:
  if path.suffix.lower() not in formats:
    raise UserError(f"Cannot draw {path}: its name must end in {' or '.join(formats)}.")


@contextlib.contextmanager
def drawing(path: Path, width: float, height: float) -> Iterator["Figure"]:
  """Yields a figure of the given inches, then saves it. Needs no display."""
  from matplotlib.figure import Figure

  figure = Figure(figsize=(width, height), layout="constrained")
  yield figure
  with replacing(path) as file:
    figure.savefig(file, format=path.suffix[1:].lower(), dpi=150)


@contextlib.contextmanager
def gallery(path: Path, count: int, inches: float) -> Iterator[tuple[list[Any], float]]:
  """Yields the axes of `count` square pictures, and their side, which shrinks if they are many."""
  columns = math.ceil(math.sqrt(count))
  rows, inches = math.ceil(count / columns), min(inches, 40 / columns)
  with drawing(path, inches * columns, (inches + 0.3) * rows) as figure:
    places = range(1, count + 1)
    yield [figure.add_subplot(rows, columns, at, xticks=[], yticks=[]) for at in places], inches


def draw_accuracy(path: Path, panels: Panels, x_label: str, *, markers: bool = False) -> None:
  """Draws fractions as percentages, over a logarithmic axis. Colour is never the only cue.

  Args:
    path: Where to save the figure.
    panels: What to draw.
    x_label: What the horizontal axis counts.
    markers: Whether to mark each point, and label its x value.
  """
  labels = list(dict.fromkeys(line.label for lines in panels.values() for line in lines))
  columns = len(panels) if len(panels) <= 3 else 2 if len(panels) == 4 else 3
  rows, width = math.ceil(len(panels) / columns), max(6, 3.3 * columns)
  entries = [textwrap.fill(label, int(13 * width)) for label in labels]
  per_row = max(1, int(13 * width) // (max(map(len, labels)) + 8))
  legend_lines = math.ceil(sum(entry.count("\n") + 1 for entry in entries) / per_row)
  with drawing(path, width, 2.9 * rows + 0.2 * legend_lines + 0.2) as figure:
    handles = {}
    for number, (title, lines) in enumerate(panels.items(), start=1):
      axes = figure.add_subplot(rows, columns, number)
      for line in lines if markers else map(_corners, lines):
        style = _style(labels.index(line.label), markers)
        (handles[line.label],) = axes.plot(line.x, np.multiply(line.y, 100), **style)
        if line.band is not None:
          low, high = np.multiply(line.band, 100)
          axes.fill_between(line.x, low, high, color=style["color"], alpha=0.15, linewidth=0)
      axes.set_title(title, fontsize="medium", parse_math=False)
      axes.set(xlabel=x_label, ylabel="Exact answers (%)", ylim=(-5, 105), xscale="log")
      axes.xaxis.set_major_formatter("{x:g}")
      axes.xaxis.set_minor_formatter("")
      if markers:
        axes.set_xticks(sorted({x for line in lines for x in line.x}))
        axes.minorticks_off()
      axes.grid(alpha=0.3)
    legend = figure.legend(
      [handles[label] for label in labels],
      entries,
      loc="outside lower center",
      ncols=per_row,
      frameon=False,
      fontsize="small",
      handlelength=3,
    )
    for text in legend.get_texts():
      text.set_parse_math(False)


def _corners(line: Line) -> Line:
  """Drops the points inside level stretches, of which a long run has hundreds of thousands."""
  series = np.array([line.y, *(line.band or ())])
  steps = (series[:, 1:] != series[:, :-1]).any(axis=0)
  kept = np.append(True, steps) | np.append(steps, True)
  y, *band = series[:, kept]
  return Line(line.label, np.asarray(line.x)[kept], y, (band[0], band[1]) if band else None)


def draw_values(
  path: Path, lines: Sequence[Line], x_label: str, y_label: str, *, scatter: bool = False
) -> None:
  """Draws points over linear axes, or else lines over logarithmic ones."""
  with drawing(path, 6, 3.6) as figure:
    axes = figure.add_subplot()
    for index, line in enumerate(lines):
      style = _style(index, scatter)
      if scatter:
        style.update(linestyle="", markersize=4)
      axes.plot(line.x, line.y, label=line.label, **style)
    logarithmic = not scatter and any((np.asarray(line.y) > 0).any() for line in lines)
    scale = "log" if logarithmic else "linear"
    axes.set(xlabel=x_label, ylabel=y_label, xscale=scale, yscale=scale)
    axes.grid(alpha=0.3)
    legend = figure.legend(loc="outside lower center", ncols=3, frameon=False, fontsize="small")
    for text in legend.get_texts():
      text.set_parse_math(False)


def tint(
  strength: Float[np.ndarray, "*shape"], colour: str = BLUE
) -> Float[np.ndarray, "*shape 3"]:
  """Shades from white, at 0, to a colour, at 1."""
  return 1 - strength[..., None] * (1 - np.array([*bytes.fromhex(colour[1:])]) / 255)


def write_animation(path: Path, frames: Mapping[str, Float[np.ndarray, "row column 3"]]) -> None:
  """Writes a GIF, each frame enlarged and under its caption. The last frame is held."""
  from PIL import Image, ImageDraw, ImageOps

  images = []
  for caption, colours in frames.items():
    image = Image.fromarray((255 * colours).astype(np.uint8))
    width = image.width * max(1, 600 // max(image.size)) if image.width < 2000 else 2000
    size = (width, max(1, image.height * width // image.width))
    images.append(ImageOps.expand(image.resize(size, Image.Resampling.NEAREST), 24, "white"))
    ImageDraw.Draw(images[-1]).text((24, 2), caption, "black", font_size=16)
  milliseconds = [100] * (len(images) - 1) + [2000]
  with replacing(path) as file:
    images[0].save(
      file, "GIF", save_all=True, append_images=images[1:], duration=milliseconds, loop=0
    )


def _style(index: int, markers: bool) -> dict[str, Any]:
  return {
    "color": _COLOURS[index % len(_COLOURS)],
    "linestyle": _DASHES[index % len(_DASHES)],
    "marker": "osv^D"[index % 5] if markers else "",
    "markerfacecolor": "none",  # So that equal points all show.
    "markersize": 7,
  }
