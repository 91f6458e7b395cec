"""Sequence models through the commands, on pairs of the tests' own."""

import json
import shutil

import numpy as np
import pytest

import jaxsym
from jaxsym import UserError
from jaxsym.files.pairs import Pair
from jaxsym.studies.translation import evaluation
from jaxsym.studies.translation.scan import all_pairs
from jaxsym.studies.translation.task import Pairs
from tests.helpers import rows

THREE = "IN: hop OUT: H\nIN: skip OUT: S\nIN: hop again OUT: H H\n"
SMALL = {"training.steps": 60, "training.batch_size": 4, "model.width": 8, "max_length": 5}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
  folder = tmp_path_factory.mktemp("three")
  (folder / "pairs.txt").write_text(THREE)
  rate = {"training.optimiser.learning_rate": 0.05, "training.optimiser.schedule.warmup_steps": 0}
  trained = jaxsym.train("scan", folder / "run", data=folder / "pairs.txt", overrides=SMALL | rate)
  assert trained.evaluation.rows[0]["split"] == "training"
  return folder / "run"


def test_three_pairs_train_and_the_rules_are_shown(run, cli, tmp_path, caplog):
  (tmp_path / "in.txt").write_text("Skip again\n\nIN: hop again again OUT: ignored\nagain hop\n")
  plot = f"--plot={tmp_path / 'maps.png'}"
  status, output, _ = cli("solve", f"--model={run}", tmp_path / "in.txt", "--json", plot)
  assert "line 4: no rules fit" in caplog.text
  new, nested, unparsed = rows(output)
  assert status == 0 and (tmp_path / "maps.png").stat().st_size
  assert new == {"answer": "S S", "rules": ["[1] again -> [1] [1]", "skip -> S"]}
  assert nested["answer"] == "H H H H" and unparsed["rules"] == []
  assert "[1] again -> [1] [1]\n" in next(run.glob("evaluations/*/rules.txt")).read_text()


@pytest.mark.parametrize(
  ("text", "message"),
  [
    ("hop\nhop leap", "line 2: the model has never seen the word 'leap'"),
    ("hop\tHOP", "line 1: the tab may part two words, or a pair"),
    ("hop " * 65, "line 1: the input has 65 words, over this model's limit of 64"),
    ("hop " * 513, "line 1: the input has 513 tokens, over the limit of 512"),
  ],
)
def test_solve_refuses_what_it_cannot_read(run, cli, tmp_path, text, message):
  (tmp_path / "in.txt").write_text(text)
  status, output, errors = cli("solve", f"--model={run}", tmp_path / "in.txt")
  assert (status, output) == (2, "") and message in errors


def test_an_output_at_the_limit_is_marked(run):
  model = jaxsym.load(run)
  model.network.network.decoder.output.bias[...] += np.array([-100, 100, 0], np.float32)
  by_rule, by_network = model.solve(["hop" + " again" * 60, "again"])
  assert by_rule.answer is None and "length limit" in by_rule.reason
  assert by_network.answer is None and set(by_network.details["partial"].split()) == {"H"}


def test_eval_counts_every_pair_and_keeps_the_mistakes(run, tmp_path):
  (tmp_path / "test.txt").write_text("skip again\tS S\nhop leap\tH\nskip\tH\nHOP\th\n")
  (row,) = jaxsym.load(run).evaluate(data=tmp_path / "test.txt", out=tmp_path).rows
  assert (row["count"], row["accuracy"], row["unscorable"]) == (4, 0.5, 1)
  mistakes = rows(next(tmp_path.glob("step-*/mistakes.jsonl")).read_text())
  assert [mistake["input"] for mistake in mistakes] == ["hop leap", "skip"]


def test_the_probes_of_a_network(run):
  staged = jaxsym.load(run).network
  parts = (staged.network, staged.sources, staged.targets, staged.max_length, staged.precision)
  model = evaluation.Translator(*parts)
  known = [Pair(("hop",), ("H",)), Pair(("hop", "again"), ("H", "H")), Pair(("skip",), ("S",))]
  pairs = [*known, Pair(("hop", "again"), ("H",)), Pair(("hop",), ("S", "S"))]
  test = evaluation.Test(model, Pairs(bleu=True), 1, pairs, lambda: known)
  assert [(row["size"], row["accuracy"]) for row in test.output_length()] == [(1, 2 / 3), (2, 0.5)]
  assert next(test.oracle_length())["accuracy"] == 0.8
  assert next(test.search_errors())["search_errors"] == 0
  by_word = {row["split"]: row["accuracy"] for row in test.constructions()}
  assert by_word == {"hop": 0.5, "again": 0.5, "skip": 1}
  hop, *others = model.summarise([pair.source for pair in known])
  cosines = [hop @ other / np.linalg.norm(hop) / np.linalg.norm(other) for other in others]
  np.testing.assert_allclose(next(test.neighbours())["cosine"], max(cosines), rtol=1e-5)
  said = model.translate([pair.source for pair in known], beam=3)
  np.testing.assert_allclose([each.score for each in said], model.score(known), atol=1e-5)


def test_bleu_is_whole_only_for_right_answers():
  model, pairs = jaxsym.load("scan").network, list(all_pairs()[200:205])
  longer = [Pair(source, target * 2) for source, target in pairs]
  tests = (evaluation.Test(model, Pairs(bleu=True), 1, each, list) for each in (pairs, longer))
  # Outputs of half the length that match throughout lose only the brevity penalty.
  np.testing.assert_allclose([next(test.overall())["bleu"] for test in tests], [1, np.exp(-1)])


def test_products_travel_with_the_weights(run, tmp_path):
  jaxsym.load(run).export(tmp_path / "model")
  assert jaxsym.solve(tmp_path / "model", ["skip again"])[0].answer == "S S"

  # Were the vocabulary made afresh, 'leap' would silently take the weights of another word.
  (tmp_path / "other.txt").write_text(THREE.replace("skip", "leap"))
  with pytest.raises(UserError, match="has never seen 'leap'"):
    jaxsym.train(
      "scan", tmp_path / "a", data=tmp_path / "other.txt", overrides=SMALL, init_from=run
    )
  with pytest.raises(UserError, match="cannot start from a GrammarTranslation model"):
    jaxsym.train("prefix_sums", tmp_path / "b", init_from=run)

  (tmp_path / "model" / "products.json").unlink()
  with pytest.raises(UserError, match=r"products\.json: No such file"):
    jaxsym.load(tmp_path / "model")


def test_a_resumed_run_keeps_the_rules_that_it_stored(run, tmp_path, monkeypatch):
  shutil.copytree(run, tmp_path, dirs_exist_ok=True)
  experiment = jaxsym.load(run).experiment
  monkeypatch.setattr(type(experiment), "make_products", None)
  resumed = jaxsym.train(experiment, tmp_path).model
  assert resumed.products["rules"] == json.loads((run / "products.json").read_text())["rules"]


@pytest.mark.parametrize("content", ["{", '{"format_version": 1}'])
def test_damaged_products_stop_a_run_before_it_resumes(run, content, tmp_path, monkeypatch):
  shutil.copytree(run, tmp_path, dirs_exist_ok=True)
  (tmp_path / "products.json").write_text(content)
  experiment = jaxsym.load(run).experiment
  monkeypatch.setattr(type(experiment), "make_products", None)
  with pytest.raises(UserError, match=r"products\.json is damaged"):
    jaxsym.train(experiment, tmp_path)


def test_a_sweep_leaves_the_stages_to_its_runs(run, tmp_path, monkeypatch):
  monkeypatch.setattr(type(jaxsym.load(run).experiment), "make_products", None)
  assert jaxsym.create_sweep(tmp_path, "scan", data=run.parent / "pairs.txt") == 1
  assert jaxsym.report(tmp_path).rows[0]["parameters"] is None


def test_only_models_that_decode_take_a_beam(run, tmp_path):
  assert jaxsym.load(run).evaluate(beam=2, out=tmp_path).rows[0]["beam"] == 2
  with pytest.raises(UserError, match="have no beam"):
    jaxsym.solve("prefix_sums", ["1"], beam=2)
