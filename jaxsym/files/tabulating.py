"""The table writer. Rows may differ in their keys, and users' text stays text in every format."""

import csv
import io
import re
from collections.abc import Callable, Mapping, Sequence

Rows = Sequence[Mapping[str, object]]

_LATEX = {
  **{character: f"\\{character}" for character in "&%$#_{}"},
  **{character: f"{{{character}}}" for character in "[]*"},  # Else options of the `\\` before.
  "\\": r"\textbackslash{}",
  "~": r"\textasciitilde{}",
  "^": r"\textasciicircum{}",
  "<": r"\textless{}",
  ">": r"\textgreater{}",
  "|": r"\textbar{}",
  "±": r"$\pm$",
}
# An underscore inside a word is plain text in Markdown.
_MARKDOWN = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])")


def percent(fraction: float) -> float:
  """Returns a percentage that shows as 100, to two places, only if the score is perfect."""
  return min(100 * fraction, 99.99) if fraction < 1 else 100 * fraction


def text_table(rows: Rows, align: str = "right") -> str:
  """Lays out a table for a terminal, keeping each cell's text as it is."""
  return _lay_out(rows, "github", str, align)


def markdown_table(rows: Rows) -> str:
  return _lay_out(rows, "github", lambda text: _MARKDOWN.sub(r"\\\g<0>", text), "right")


def latex_table(rows: Rows) -> str:
  table = _lay_out(rows, "latex_raw", lambda text: text.translate(str.maketrans(_LATEX)), "right")
  for rule in ("toprule", "midrule", "bottomrule"):
    table = table.replace("\\hline", f"\\{rule}", 1)
  return table


def csv_table(rows: Rows) -> str:
  """Writes numbers in full. Text that a spreadsheet would run gets a leading apostrophe."""

  def cell(value: object) -> object:
    runs = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if runs else value

  columns, output = _columns(rows), io.StringIO()
  writer = csv.writer(output, lineterminator="\n")
  writer.writerow(map(cell, columns))
  writer.writerows([cell(row.get(name)) for name in columns] for row in rows)
  return output.getvalue()


def _lay_out(rows: Rows, style: str, escape: Callable[[str], str], align: str) -> str:
  from tabulate import tabulate  # Here, so that `--help` does not wait for it.

  def cell(value: object) -> str:
    return "-" if value is None else escape(" ".join(str(value).split()))

  columns = _columns(rows)
  cells = [[cell(row.get(name)) for name in columns] for row in rows]
  return tabulate(cells, [*map(cell, columns)], style, disable_numparse=True, stralign=align)


def _columns(rows: Rows) -> list[str]:
  """Merges the rows' keys, putting a new one just before the next that its row shares."""
  columns: list[str] = []
  for row in rows:
    place = len(columns)
    for name in reversed(list(row)):
      if name not in columns:
        columns.insert(place, name)
      place = columns.index(name)
  return columns
