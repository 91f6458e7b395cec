"""Long lines, over which a pattern that backtracks would take minutes."""

import contextlib
import time
from functools import partial

import pytest

from jaxsym import UserError
from jaxsym.expr import read_rules
from jaxsym.expr.reading import read_examples
from jaxsym.files.pairs import read_pairs
from jaxsym.files.sheets import read_table
from jaxsym.studies.pointers.reading import read_instances


@pytest.mark.parametrize(
  ("read", "before", "repeated", "after"),
  [
    (read_examples, "add x ", "2", "y"),
    (read_rules, "", " ", "?a"),
    (partial(read_pairs, role="train"), "IN: a,OUT: b", " ", "c"),
    (partial(read_pairs, role="train"), "IN: a,OUT: b", ",", "c"),
    (read_instances, "", "5", "x\n1 2"),
    (read_instances, "NAME: a", " ", "b"),
    (read_table, "a b", " ", "(m) c\n1 2 3\n4 5 6"),
  ],
)
def test_time_grows_no_faster_than_a_line(read, before, repeated, after, tmp_path):
  (tmp_path / "a").write_text(before + repeated * 130_000 + after)
  start = time.process_time()
  with contextlib.suppress(UserError):
    read(tmp_path / "a")
  assert time.process_time() - start < 5


@pytest.mark.parametrize("read", [read_instances, partial(read_pairs, role="train")])
def test_a_whole_file_on_one_line_is_refused_unsplit(read, tmp_path):
  (tmp_path / "a").write_text("1 " * 2**20)
  with pytest.raises(UserError, match="line 1: this line has over 1,048,576 characters"):
    read(tmp_path / "a")
