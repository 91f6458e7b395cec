import pytest

from jaxsym import UserError
from jaxsym.files.pairs import read_pairs
from jaxsym.studies.translation.task import Pairs, read_corpus

PAIRS = [(("go", "on"), ("G",)), (("go",), ("G", "H")), (("on",), ("H",))]


@pytest.mark.parametrize(
  "text",
  [
    "IN: go on OUT: G\nIN: go OUT: G H\nIN: on OUT: H",
    "\ufeffIN: go on\tOUT: G\r\n\r\n  in: go out: G  H \r\nIN:on OUT:H\r\n\r\n",
    "My pairs, 2nd try\nIN: go on OUT: G\nIN: go OUT: G H\nIN: on OUT: H",
    "go on\tG\ngo\tG H\t\n\t\non\tH\n",
    "Some pairs\nSource\tTarget\ngo on\tG\ngo\tG H\non\tH\n",
    'input,output\n"go on",G\n,\ngo, G H\non,H\n',
    "go on;G\ngo;G H\non;H\n",
    "My pairs,\ntarget_text,input_text\nG,go on,\nG H,go\nH,on",
    'IN: go on,OUT: G,\n"IN: go","OUT: G H"\nIN: on;OUT: H',
    '"go on"\t"G"\n"go"\t"G H"\non\tH',
  ],
)
def test_a_file_reads_the_same_however_it_was_saved(text, tmp_path):
  (tmp_path / "pairs").write_bytes(text.encode())
  assert read_pairs(tmp_path / "pairs", "train") == PAIRS


@pytest.mark.parametrize(
  ("text", "message"),
  [
    ("IN: a OUT: A\nIN: b B\nIN: c OUT: C", "line 2: expected 'IN: ... OUT: ...'"),
    ("IN: b B\nIN: a OUT: A\nIN: c OUT: C", "line 1: expected 'IN: ... OUT: ...'"),
    ("a A\na\tA\nb\tB", "line 1: expected two columns parted by a tab"),
    ("a\tA\nb\tB\nc\tC\tD", "line 3: expected two columns"),
    ("IN: a OUT:", "line 1: the output is empty"),
    ("a\t" + "A " * 513, "line 1: the output has 513 tokens, over the limit of 512"),
    ("a b\nc d", "give their folder"),
    ("\nsource\ttarget", "holds no pairs"),
  ],
)
def test_a_bad_file_names_its_line_and_cause(text, message, tmp_path):
  (tmp_path / "pairs").write_text(text)
  with pytest.raises(UserError, match=message):
    read_pairs(tmp_path / "pairs", "train")


def test_a_folder_pairs_up_aligned_files_and_gives_each_part_its_role(tmp_path):
  files = {"train.src": "go on\n\ngo\non\n\n", "train.tgt": "G\n\nG H\nH", "README": "Pairs."}
  for name, text in (files | {"my-test.tsv": "on go\tH G"}).items():
    (tmp_path / name).write_text(text)
  assert read_corpus(Pairs(), tmp_path) == (PAIRS, [], {"test": [(("on", "go"), ("H", "G"))]})

  (tmp_path / "train.tgt").write_text("G\nG H\nH")
  with pytest.raises(UserError, match=r"train.src has 4 lines, but .*train.tgt has 3"):
    read_corpus(Pairs(), tmp_path)
  (tmp_path / "train.tgt").rename(tmp_path / "train.fr")
  with pytest.raises(UserError, match="two whose names say which is which"):
    read_corpus(Pairs(), tmp_path)


def test_punctuation_that_is_a_token_stays_one(tmp_path):
  wanted = [(("a",), ("A",)), (("f", "a", ",", "b", ";"), ("A", ",")), (("a", ",", "b"), ('"',))]
  for text, count in (
    ('IN: a OUT: A\nIN: f a , b ; OUT: A ,\nIN: a , b OUT: "', 3),
    ("a\tA\nf a , b ;\tA ,", 2),
  ):
    (tmp_path / "pairs").write_text(text)
    assert read_pairs(tmp_path / "pairs", "train") == wanted[:count]
  (tmp_path / "pairs").write_text("a , b;A\u2028B\nb , a;B A")
  assert read_pairs(tmp_path / "pairs", "train")[0] == (("a", ",", "b"), ("A", "B"))
