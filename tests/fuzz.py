"""Feeds every parser damaged input: `python -m tests.fuzz --seconds=600 [--parsers=infix,rules]`.

A finding is an exception other than `UserError`, a warning, a broken oracle, or a second spent on
one input. The shortest input of each is saved, and the same seed gives the same inputs.
"""

import argparse
import io
import json
import logging
import random
import re
import signal
import tempfile
import time
import traceback
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

import jaxsym
from jaxsym.expr import parse, parse_rules, read_rules, write
from jaxsym.expr.reading import read_examples
from jaxsym.files.pairs import read_pairs
from jaxsym.files.sheets import read_table
from jaxsym.studies.pointers.reading import read_instances
from jaxsym.studies.thinking.chess import Chess
from jaxsym.studies.thinking.mazes import Mazes
from jaxsym.studies.thinking.prefix_sums import PrefixSums

PIECES = [
  *(each.encode() for each in " \t\n\r\0\f,;:|\"'()[]{}#?.-+*/^=<!_019eEx\xa0\x85²٣İ\u2212\u2028"),
  *b"\xff -1 1e999 1e-999 99999999999999999999 nan inf none null true [] {} 1,234 E pi".split(),
]


def mutated(rng, seeds):
  data = rng.choice(seeds)
  for _ in range(rng.choice([1, 1, 2, 3, 8])):
    parts = re.findall(rng.choice([rb"(?s).", rb"(?s)[\w.]+|.", rb".*\n|.+"]), data) or [b""]
    at, other = rng.randrange(len(parts)), re.findall(rb"(?s)\w+|.", rng.choice(seeds))
    new = rng.choice([b"", rng.randbytes(1), *map(rng.choice, [PIECES, PIECES, other, parts])])
    if rng.random() < 0.003:  # A long run shows up work that is quadratic.
      parts[at] += new * (50_000 // (len(new) or 1))
      return b"".join(parts)
    parts[at : at + rng.choice([0, 1, 1, 1, 3, 99])] = [new]
    data = b"".join(parts)
  return data


def notation(name, path):
  text = path.read_text(errors="replace")
  language = ["real", "halide", "terms"][len(text) % 3]
  tree = parse(text, language, name if len(text) % 2 else None)
  for each in "infix", "prefix", "sexpr":
    written = write(tree, each, language)
    try:
      assert parse(written, language, each) == tree
    except jaxsym.UserError as error:
      raise AssertionError(written) from error
  write(tree, "latex", language)


def rules(path):
  for rule in read_rules(path)[:9]:
    assert str(*parse_rules(str(rule))) == str(rule)


def points(path):
  assert all(np.isfinite(each.points).all() for each in read_instances(path))


def table(path):
  read = read_table(path)
  assert read.values.shape == (len(read.lines), len({*read.names}))


def overrides(path):
  """Gives a line without a path to any setting, since few damaged paths get as far as a value."""
  rng = random.Random(text := path.read_text(errors="replace"))
  paths = [*dict((preset := rng.choice(PRESETS)).parts())]
  changes = [line.rpartition("=") for line in text.split("\n")]
  settings = preset.override({name or rng.choice(paths): value for name, _, value in changes})
  assert type(settings).from_json(settings.to_json()) == settings


def fit(path):
  loaded = jaxsym.load_fit(path)
  assert loaded.predict(np.ones((2, len(loaded.columns)))).shape == (2,)
  loaded.save(path)


def formula(path):
  stored = json.loads(FIT)
  stored["front"][-1]["formula"] = path.read_text(errors="replace")
  (beside := path.with_suffix(".json")).write_text(json.dumps(stored))
  try:
    fit(beside)
  finally:
    beside.unlink()


def saved(save, *arguments, **options):
  save(file := io.BytesIO(), *arguments, **options)
  return file.getvalue()


def drawn(path):
  """Makes each byte a block, since few changes to a PNG's own bytes get past its checksums."""
  rows = path.read_bytes().split(b"\n")[:99]
  blocks = np.array([[*row[:99].ljust(99)] for row in rows])[:, : len(rows[0]) + 1]
  colours = np.stack([~np.isin(blocks, [*dark]) for dark in (b"#S", b"#G", b"#SG")], axis=-1)
  Image.fromarray(np.uint8(255 * colours)).save(path)
  Mazes().read_file(path)


PRESETS = [jaxsym.experiment(preset.name) for preset in jaxsym.list_presets()]
VALUES = [
  "0",
  "1\n2",
  "0.5",
  "2147483647",
  "[1, 2]",
  "none",
  "true",
  "halide",
  "sin:2 add",
  "Tours",
]
MAZES = ["Maze one\n#####\n#S..#\n#.#G#\n#####\n\nS G\n # ", "#,S\n.,G", "SS##\nSS##\n..GG\n..GG"]
PIXELS = np.uint8([[[0, 1, 0], [1, 1, 1]], [[0, 0, 0], [1, 0, 0]]])
FIT = (Path(__file__).parent / "regression/fit_format_1.json").read_bytes()
FEN = "r3k2r/1P6/8/3pP3/8/8/8/R3K2R w KQkq d6 0 9"
CITIES = "NAME: t\nTYPE: TSP\nDIMENSION: 2\nEDGE_WEIGHT_TYPE : EUC_2D\nNODE_COORD_SECTION\n"
TABLES = ['Run 1\n"a, b",x,y\n,m,s\n"c\nd",1.5,2\ne,NA,3e4', "sep=;\nx;y\n1,5;2\n1.234,5;4"]
TABLES += ["# x y\n1 2\n3 4\n5 6", "x\ty\n1\t0\t0,5\n2\t1\t-2", ",0,1\n0,1,2\n1,3,4"]

# Each parser's reader and seeds. A name's suffix is that of its file.
PARSERS = {
  "infix": (partial(notation, "infix"), ["-x^2 + sin(.5e3*y')/-2", "max(a % 3, !b) <= 1 || c"]),
  "prefix": (partial(notation, "prefix"), ["add x mul INT- 1 2 pow E 0.5", "f/2 neg x </2 y pi"]),
  "sexpr": (partial(notation, "sexpr"), ["(+ x (* 2 y -1.5) (- z))", "(min (! a) (<= b 3))"]),
  "rules": (rules, ["My rules\nu: ?a + 0 <-> ?a # So.\n#a*#b -> fold(#a*#b) if #a > 0"]),
  "expressions": (read_examples, [
    'Some sums\nid,input,target\n1,"min(x, 1)",x + 2\n2,y,3', "3|add x y\tmul x y\n# So.\n1|x\ty",
    '[["x", "+", "1"], ["x"]]', "IN: x + 1 OUT: x", "x;1;\n(+ x 1);2;",
  ]),
  "pairs": (partial(read_pairs, role="train"), [
    'My pairs\nIN: go on OUT: G\n"IN: a","OUT: B"\nIN: b;OUT: C;', 'source\ttarget\n"a b"\t"C"',
    'out,in\n"a, b",C\nd,E,',
  ]),
  "bits": (PrefixSums().read_file, ['My bits\n0110\n[1, 0, 1]\n"1;0"']),
  "mazes": (Mazes().read_file, MAZES),
  "drawn.png": (drawn, MAZES),
  "bytes.png": (Mazes().read_file, [saved(Image.fromarray(255 * PIXELS).save, "PNG")]),
  "mazes.npy": (Mazes().read_file, [saved(np.save, np.float32([PIXELS.T]))]),
  "chess": (Chess().read_file, [FEN, f'Id,FEN,Moves,Rating\na,"{FEN}",b7a8q e8e7,1500,x y']),
  "points": (points, ["Two\n0 .5 1e1 -2 3 4 output 1 2 3 1", "(0; 0,5)\n(1; 2)", *TABLES]),
  "points.npz": (points, [saved(np.savez, coords=np.ones((1, 3, 2)), length=[7])]),
  "tsplib": (points, [CITIES + "1 0 .5\n2 1e1 -2\nEOF"]),
  "tables": (table, TABLES),
  "overrides": (overrides, [*VALUES, "task.size=8\ntask=Mazes"]),
  "fits": (fit, [FIT]),
  "formulas": (formula, ["c**-2/log(9^9 - mass_kg)", "max(c < 1, 2 % 0) + gamma(floor(1e9))"]),
}  # fmt: skip


class Slow(BaseException):
  """No `Exception`, so that a parser cannot take it for damage."""


def interrupt(*_):
  raise Slow


def fuzz(name, seconds, seed, folder):
  read, seeds = PARSERS[name]
  seeds = [each.encode() if isinstance(each, str) else each for each in seeds]
  rng, path, found, count, accepted = random.Random(seed), folder / name, {}, 0, 0
  start = time.process_time()
  while time.process_time() < start + seconds:
    path.unlink(missing_ok=True)  # Overwriting would wait for the disk.
    path.write_bytes(data := mutated(rng, seeds) if count else seeds[0])
    try:
      signal.setitimer(signal.ITIMER_VIRTUAL, 1 if count else 0)  # The first pays for imports.
      read(path)
      accepted += 1
    except jaxsym.UserError:
      pass
    except (Exception, Slow) as error:
      frames = traceback.extract_tb(error.__traceback__)
      frame = [each for each in frames if "jaxsym" in each.filename or each is frames[0]][-1]
      place = f"{type(error).__name__} at {Path(frame.filename).name}:{frame.lineno}"
      found[place] = min(found.get(place, data), data, key=len)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    count += 1
  print(f"{name}: {count:,} inputs, {accepted:,} accepted, {time.process_time() - start:.0f} s")
  for number, (place, data) in enumerate(found.items()):
    (kept := folder / f"{number}-{name}").write_bytes(data)
    print(f"  {place}: {kept} {data[:120]!r}")
  return len(found)


if __name__ == "__main__":
  flags = argparse.ArgumentParser(description=__doc__)
  flags.add_argument("--seconds", type=float, default=600, help="of CPU time, for each parser")
  flags.add_argument("--parsers", default=",".join(PARSERS))
  flags.add_argument("--seed", type=int, default=0)
  given, folder = flags.parse_args(), Path(tempfile.mkdtemp(prefix="fuzz-"))
  logging.disable()
  warnings.simplefilter("error")
  signal.signal(signal.SIGVTALRM, interrupt)
  names = given.parsers.split(",")
  raise SystemExit(sum(fuzz(name, given.seconds, given.seed, folder) for name in names) > 0)
