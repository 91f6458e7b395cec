import collections
import json
import time

import numpy as np
import pytest
from scipy import stats

import jaxsym
from jaxsym.expr import REAL, Sampler, count_trees, equivalent, parse
from jaxsym.expr.examples import Example
from jaxsym.expr.formulas import read_formulas
from jaxsym.expr.reading import read_examples
from jaxsym.expr.routes import Labelled, Slow


def test_the_counts_are_the_papers():
  assert [count_trees(n) for n in range(7)] == [1, 2, 6, 22, 90, 394, 1806]
  assert [count_trees(n, (1, 0, 1)) for n in range(6)] == [1, 1, 2, 5, 14, 42]
  assert [count_trees(n, (11, 15, 4)) for n in range(3)] == [11, 649, 66847]


@pytest.mark.parametrize(
  ("language", "operators", "size", "shapes"),
  [("real", ["add", "sin"], 4, 90), ("real", ["mul"], 5, 42), ("halide", ["select"], 4, 55)],
)
def test_shapes_are_uniform(language, operators, size, shapes):
  sampler = Sampler(
    language=language, operators=operators, smallest=size, largest=size, integer_share=0
  )
  counts = collections.Counter(sampler.sample(np.random.default_rng(0), 30_000))
  assert len(counts) == shapes and stats.chisquare([*counts.values()]).pvalue > 0.01


def test_labels_follow_their_weights_within_each_arity():
  trees = Sampler(operators=["add:3", "mul", "sin:0.5", "cos:0"]).sample(
    np.random.default_rng(0), 5000
  )
  counts = collections.Counter(node.name for tree in trees for node in tree.nodes)
  assert counts["+"] / counts["*"] == pytest.approx(3, 0.06) and not counts["cos"]
  assert counts["x"] / counts["4"] == pytest.approx(15, 0.1)


def contents(folder):
  return {path.name: path.read_text() for path in folder.glob("*.tsv")}


def test_generating_is_seeded_parallel_resumable_and_free_of_leaks(tmp_path, cli):
  def generate(name, *flags):
    settings = ["--set=sampler.largest=5", "--set=sampler.variables=x,y", "--test=0.2", "--json"]
    return cli("data", "generate", "sampled", f"--out={tmp_path / name}", *settings, *flags)

  status, out, _ = generate("whole", "--count=4000", "--workers=2")
  report = json.loads(out)
  assert status == 0 and report["train"] + report["validation"] + report["test"] == 4000
  assert sum(row["inputs"] for row in report["balance"]) == pytest.approx(1)
  generate("grown", "--count=100")
  kept = (tmp_path / "grown/shards/0.json").stat().st_mtime_ns
  generate("grown", "--count=4000", "--workers=1")
  assert (tmp_path / "grown/shards/0.json").stat().st_mtime_ns == kept
  assert contents(tmp_path / "grown") == contents(tmp_path / "whole")
  assert len(set("".join(contents(tmp_path / "whole").values()).splitlines())) == 4000
  assert jaxsym.audit_data(tmp_path / "whole", tmp_path / "whole").masked_and_renamed == 0

  generate("whole", "--count=4000", "--disjoint=inputs")
  leaky = jaxsym.audit_data(tmp_path / "whole", tmp_path / "whole")
  assert leaky.exact == 0 and leaky.masked_and_renamed > 0.1
  assert "other settings" in generate("whole", "--seed=1")[2]
  assert "holds other files" in generate(".")[2]


@pytest.mark.parametrize("notation", ["infix", "sexpr", "prefix"])
def test_scrambled_files_read_back(tmp_path, notation):
  made = jaxsym.generate_data(
    "scrambled", tmp_path, count=50, notation=notation, overrides={"sampler.language": "halide"}
  )
  assert read_examples(tmp_path, "halide") == made.splits["train"]


def test_a_hung_label_costs_one_example(tmp_path):
  class Hangs(Slow):
    shard_size = 4

    def draw(self, random):
      return [Example(parse(f"x + {n}")) for n in range(4)]

    def label(self, example):
      time.sleep(600 * (example.input == parse("x + 1")))
      return Example(example.input, example.input / (example.input != parse("x + 2") or None))

  made = jaxsym.generate_data(
    Hangs(seconds=0.5), tmp_path, count=2, workers=1, test=0, validation=0
  )
  assert [str(each.input) for each in made.splits["train"]] == ["x + 0", "x + 3"]
  assert made.tally == {"drawn": 4, "dropped": 1, "timed_out": 1}


def test_sympy_labels():
  example = Labelled(function="integrate").label(Example(parse("x*cos(x)")))
  assert equivalent(example.target, "x*sin(x) + cos(x)")


def test_the_wikipedia_format(tmp_path):
  rows = [
    ("Mul(Symbol('V_(90)'), Symbol('E'))", "V_(90)*E"),
    ("Mul(E, Symbol('psi_+'))", "E*psi_+"),
    ("Mul(I, Symbol('x'))", "I*x"),
  ]
  (path := tmp_path / "wiki").write_text("".join(f"1 # x ||| {a} ||| x ||| {b}\n" for a, b in rows))
  assert [*map(str, read_formulas(path, REAL))] == ["V_90*E", "exp(1)*psi"]


def test_each_overlap_is_counted_apart(tmp_path, cli):
  (tmp_path / "a").write_text("x + 1\tp\nx*y + 2\tq\nsin(x)/x\tr\n")
  (tmp_path / "b").write_text(
    "(+ x 1)\tz\n(+ x -75)\tz\n(+ (* y x) 2)\tq\n(+ (* a b) 3)\tq\n(/ (sin x) y)\tr\n"
  )
  out = cli("data", "audit", f"--train={tmp_path}/a", f"--test={tmp_path}/b", "--json")[1]
  assert json.loads(out) == {
    **{"train": 3, "test": 5, "exact": 0.2, "constants_masked": 0.4, "variables_renamed": 0.4},
    **{"masked_and_renamed": 0.8, "targets": 0.6, "unparsed": 0},
  }


def test_text_that_is_no_expression_is_audited_word_by_word(tmp_path):
  (tmp_path / "a").write_text("IN: jump twice OUT: JUMP JUMP\nIN: walk 2 left OUT: L W W\n")
  (tmp_path / "b").write_text("IN: jump twice OUT: JUMP JUMP\nIN: walk 3 left OUT: L W W W\n")
  found = jaxsym.audit_data(tmp_path / "a", tmp_path / "b")
  assert (found.exact, found.constants_masked, found.targets, found.unparsed) == (0.5, 1, 0.5, 4)


@pytest.mark.parametrize(
  "text",
  [
    "min(x, 1)\tx + 2\ny\t3\n",
    "\ufeffMy examples\r\n\r\nInput;Target\r\nMIN(x, 1);x + 2\r\n;\r\ny;3\r\n",
    'target,input\nx + 2,"min(x, 1)"\n3,y\n',
    "min(x, 1),x + 2\ny,3",
    ',lhs,rhs,note\n0,"min(x, 1)",x + 2,\n1,y,3,easy\n',
    "index,start_expression,halide_result,halide_time\n1,( min x 1 ),( + x 2 ),5\n2,y,3,7\n",
    "2|min x INT+ 1\tadd x INT+ 2\n1|y\tINT+ 3\n",
    '[["min", "(", "x", ",", "1", ")"], ["x", "+", "2"]]\n[["y"], ["3"]]\n',
  ],
)
def test_files_as_people_save_them(tmp_path, text):
  (path := tmp_path / "examples").write_bytes(text.encode())
  assert read_examples(path) == [(parse("min(x, 1)"), parse("x + 2")), (parse("y"), parse("3"))]


@pytest.mark.parametrize(
  ("text", "cause"),
  [
    ("x + 1\nx +* 2\n", "line 2, column 4"),
    ("2 x + 1\nx + 2\n", "line 1, column 3"),
    ("x\ty\nx + 1\n", "line 2: it has 1 column"),
    ("1,5*x\n", "decimal mark"),
    ("source,problem\nbook,x\n", "may head the input"),
    ("\n\n", "holds no expressions"),
    ("3|", "line 1, column 1: an operand is missing"),
    ("1|\n\ty", "line 1"),
  ],
)
def test_a_bad_file_is_refused(tmp_path, text, cause):
  (tmp_path / "a").write_text(text)
  with pytest.raises(jaxsym.UserError, match=cause):
    read_examples(tmp_path / "a")
