import json

import jax
import numpy as np
import pytest
from flax import nnx
from PIL import Image

import jaxsym
from jaxsym.studies.thinking.cells import Cell
from jaxsym.studies.thinking.inference import Inference
from jaxsym.studies.thinking.probes import PROBES
from jaxsym.training.experiment import EvaluationRequest
from tests.helpers import rows, thorough


@pytest.mark.parametrize(("model", "size"), [("prefix_sums", 24), thorough("mazes", 7)])
def test_every_probe_has_its_row_and_figure(model, size, cli, tmp_path):
  flags = [f"--model={model}", f"--sizes={size}", "--count=3", f"--out={tmp_path}", "--json"]
  results = rows(cli("eval", *flags, f"--probes={','.join(PROBES)}")[1])
  assert tuple(dict.fromkeys(row["probe"] for row in results)) == PROBES
  easier = [row["size"] for row in results if row["probe"] == "hard_to_easy"]
  assert easier == {"mazes": [3, 5, 7], "prefix_sums": [7, 15, 23, 31]}[model]
  assert {path.stem for path in tmp_path.glob("*/probe_*.png")} == {f"probe_{n}" for n in PROBES}


def test_a_sweep_of_probes_reports_the_sizes_that_a_probe_chose(tmp_path):
  jaxsym.create_evaluation_sweep(tmp_path, "mazes", sizes=[7], count=3, probes=["hard_to_easy"])
  jaxsym.run_sweep(tmp_path)
  assert [(row["size"], row["seeds"]) for row in jaxsym.report(tmp_path).rows] == [
    (3, 1),
    (5, 1),
    (7, 1),
  ]


def test_recovery_from_a_flip_takes_as_long_as_the_rest_of_the_string(tmp_path):
  jaxsym.evaluate("prefix_sums", sizes=[100], count=30, probes=["flip"], out=tmp_path)
  (curve,) = json.loads(next(tmp_path.glob("*/curves.json")).read_text()).values()
  # One iteration carries a signal one position.
  rest = 100 - np.array(curve["place"])
  assert len(rest) == 30 and (curve["recovery"] >= rest).all()
  assert np.corrcoef(rest, curve["recovery"])[0, 1] > 0.95


class Halving(Cell):
  """Without recall: its state is its input, halved at each iteration."""

  def layers(self, rank, channels, rngs):
    return {}

  def start(self, layers, grids):
    return grids.inputs

  def step(self, layers, state, grids):
    return state / 2


def test_probes_of_a_cell_whose_behaviour_is_known(monkeypatch):
  starts, run = [], Inference.run

  def recording(self, examples, *arguments, state, **options):
    starts.append((np.ravel(examples.grids.inputs), np.ravel(state)))
    return run(self, examples, *arguments, state=state, **options)

  monkeypatch.setattr(Inference, "run", recording)
  experiment = jaxsym.experiment("prefix_sums", {"model.cell": Halving(width=1)})
  network = jax.tree.map(lambda _: np.float32([[[0, 1]]]), experiment.build_model(nnx.Rngs(0)))
  request = EvaluationRequest(sizes=[1], count=40, iterations=[4], probes=PROBES[:5])
  *_, flip, change = experiment.evaluate(network, request).curves
  assert change.row(())["last"] == 1 and flip.row(())["last"] == 0
  bits = starts[0][0]
  noisy, zeroed, swapped, flipped, _ = (state for _, state in starts)
  assert 0.7 < np.std(noisy - bits / 2) < 1.3 and not zeroed.any()
  np.testing.assert_array_equal(swapped, np.roll(bits, -1) / 2**50)
  np.testing.assert_array_equal(flipped, -bits / 2**4)
  np.testing.assert_allclose(change.series["change"], [1 / 4, 1 / 8, 1 / 16, 1 / 32])


def test_a_feed_forward_network_is_disturbed_halfway():
  small = {"model.cell": "FeedForward", "model.cell.depth": 6, "loss.iterations": 6}
  experiment = jaxsym.experiment("prefix_sums_paper", small | {"model.cell.width": 4})
  request = EvaluationRequest(sizes=[4], count=2, probes=["swap"])
  (row,) = experiment.evaluate(experiment.build_model(nnx.Rngs(0)), request).rows
  assert row["iterations"] == row["mean_halt"] == 3


def test_an_animation_ends_on_the_answer(tmp_path):
  jaxsym.solve("mazes", ["S.G\n#.#\n#.#\n#.#"], animation=tmp_path / "thinking.gif")
  with Image.open(tmp_path / "thinking.gif") as film:
    assert film.n_frames > 10
    film.seek(film.n_frames - 1)
    red = [film.convert("RGB").getpixel((film.width // 2, 100 + 150 * row))[0] for row in range(4)]
  assert red[0] < 60 and min(red[1:]) > 200
