import hashlib

import pytest

from jaxsym import UserError
from jaxsym.studies.translation.scan import SPLITS, Scan, all_pairs, interpret


def digest(pairs):
  lines = sorted(f"IN: {' '.join(s)} OUT: {' '.join(t)}\n".encode() for s, t in pairs)
  return hashlib.sha256(b"".join(lines)).hexdigest()


def test_the_commands_are_those_of_the_official_file():
  assert digest(all_pairs()) == "6be4b39bc8bf3a20be810b6991250d0493e608560609db6765dd679e1ed1c98e"


# The start of the SHA-256 of each official file's sorted lines.
@pytest.mark.parametrize(
  ("split", "digests"),
  [
    ("jump", ["0683daacfdce23cf", "522454c6280eab95"]),
    ("turn_left", ["e0c26b51b6bba265", "14dd6316d16204d2"]),
    ("length", ["7ffb97f45029871c", "3297fd0b676c391f"]),
    ("around_right", ["f2b91818e1216d5c", "8e1297eb61d98ff6"]),
  ],
)
def test_a_split_equals_its_official_files(split, digests):
  assert [digest(side)[:16] for side in SPLITS[split](0)] == digests


def test_the_other_splits_have_the_official_sizes_and_do_not_leak():
  sizes = {"opposite_right": (15_225, 4476), "right": (15_225, 4476)}
  sizes |= {"jump_around_right": (18_528, 1173), "filler_3": (18_528, 1173)}
  sizes |= {f"few_shot_{2**n}": (15_225 + 2**n, 1173) for n in range(11)}
  sizes |= {f"filler_{n}": (lines, 1173) for n, lines in enumerate((15_225, 16_290, 17_391))}
  lines = (14_671, 14_670, 14_668, 14_670, 14_665, 14_655)
  sizes |= {f"jump_plus_{2**n}": (count, 7706 - 2**n) for n, count in enumerate(lines)}
  for split, wanted in sizes.items():
    train, test = SPLITS[split](0)
    assert (len(train), len(test)) == wanted and set(train).isdisjoint(test), split
  assert SPLITS["jump_plus_2"](0) != SPLITS["jump_plus_2"](1)


@pytest.mark.parametrize("command", ["turn", "walk twice twice", "walk and", "run and run and run"])
def test_the_interpreter_refuses_what_is_not_scan(command):
  with pytest.raises(UserError, match="is not a clause of SCAN"):
    interpret(command.split())


def test_a_split_from_files_says_how_to_get_them(tmp_path, monkeypatch):
  monkeypatch.setenv("JAXSYM_DATA", str(tmp_path))
  with pytest.raises(UserError, match="Run `jaxsym data fetch scan`"):
    Scan(split="mcd1").load()
