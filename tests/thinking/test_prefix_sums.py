import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxsym import UserError
from jaxsym.files.text import split_lines
from jaxsym.studies.thinking.prefix_sums import PrefixSums

TASK = PrefixSums()


def read(text):
  return [TASK.decode(bits, bits).answer for bits in TASK.read(split_lines(text, "b.txt"))]


def parities(bits):
  return [sum(bits[: end + 1]) % 2 for end in range(len(bits))]


def test_samples_are_centred_bits_with_their_running_parity():
  example = TASK.sample(jax.random.key(0), 200)
  bits = (np.asarray(example.grids.inputs[:, 0]) + 0.5).tolist()
  assert set(bits) == {0, 1}
  assert example.targets.tolist() == parities(bits)


@given(st.text("01", min_size=1), st.sampled_from(["", " ", ",", ", ", "\t", ";"]))
def test_any_separator_reads_back(text, separator):
  assert read(separator.join(text)) == [text]
  (bits,) = TASK.read(split_lines(text, "b.txt"))
  assert TASK.label(bits).tolist() == parities([int(bit) for bit in text])


@pytest.mark.parametrize(
  "text", ["bits\n0110\n10", '"0110"\r\n"10"\r\n', "\n0110,\n\n 10 \n,\n", "[0, 1, 1, 0]\n[1, 0]"]
)
def test_files_as_people_save_them(text):
  assert read(text) == ["0110", "10"]


@pytest.mark.parametrize(
  ("text", "message"),
  [
    ("0110\n 01x0", "line 2: 'x' at column 4"),
    ("01O1", "line 1: 'O' at column 3"),
    ("0110 1010", "line 1: ' ' at column 5"),
    ("01\nbits", "line 2: 'b' at column 1"),
    ("1" * 70_000, "line 1: 70,000 bits is over the limit"),
    ("1," * 70_000, "line 1: 70,000 bits is over the limit"),
  ],
  ids=lambda value: value[:20],
)
def test_bad_strings_name_the_line_and_cause(text, message):
  with pytest.raises(UserError, match=f"b.txt, {message}"):
    read(text)
