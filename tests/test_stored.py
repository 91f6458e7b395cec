"""What users stored must open in every later release. Never regenerate the files in `stored`."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import jaxsym
from tests.helpers import losses


@pytest.fixture(params=sorted((Path(__file__).parent / "stored").iterdir()), ids=lambda p: p.name)
def sweep(request, tmp_path):
  """A sweep of two seeds, of which only the first has run."""
  return shutil.copytree(request.param, tmp_path / "sweep")


def test_a_stored_run_reports_evaluates_and_resumes(sweep):
  run = sweep / "runs" / "000"
  (stored,) = jaxsym.report(run).seed_rows
  model, expected = jaxsym.load(run), losses(run)
  assert model.evaluate().rows[0]["accuracy"] == stored["accuracy"]
  shutil.rmtree(run / "checkpoints" / "4")
  jaxsym.train(model.experiment, run)
  np.testing.assert_allclose(losses(run), expected, rtol=1e-4)


def test_a_stored_sweep_goes_on(sweep):
  assert [status.state for status in jaxsym.sweep_status(sweep)] == ["finished", "waiting"]
  assert [status.state for status in jaxsym.run_sweep(sweep)] == ["finished"] * 2


@pytest.mark.parametrize("stored", sorted(Path(__file__).parent.glob("stored_data/*/")))
def test_a_stored_data_set_is_written_again_from_its_shards(stored, tmp_path):
  folder = shutil.copytree(stored, tmp_path / "data")
  (folder / "train.tsv").unlink()
  jaxsym.generate_data("scrambled", folder, count=6, test=0.3, validation=0)
  assert (folder / "train.tsv").read_text() == (stored / "train.tsv").read_text()


def test_the_counts_of_format_1_keep_their_values(tmp_path):
  jaxsym.load("hiss").export(tmp_path / "old")
  stored = json.loads((path := tmp_path / "old/config.json").read_text())
  del stored["experiment"]["validation"], stored["experiment"]["testing"]
  stored["experiment"] |= {"validation_count": 3, "test_count": 7}
  path.write_text(json.dumps(stored | {"format_version": 1}))
  experiment = jaxsym.load(path.parent).experiment
  assert (experiment.validation.count, experiment.testing.count) == (3, 7)
