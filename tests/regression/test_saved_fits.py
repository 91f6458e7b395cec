from pathlib import Path

import numpy as np
import pytest

import jaxsym


def load(formula, folder):
  stored = Path(__file__).with_name("fit_format_1.json").read_text()
  (folder / "fit.json").write_text(stored.replace("mass_kg*c**2", formula))
  return jaxsym.load_fit(folder / "fit.json")


def test_a_fit_with_a_bad_formula_is_called_damaged(tmp_path):
  with pytest.raises(jaxsym.UserError, match=r"fit\.json is damaged"):
    load("c +", tmp_path)


@pytest.mark.parametrize("formula", ["sign(" * 499 + "c" + ")" * 499, "c" + " % 2" * 99], ids=len)
def test_depth_costs_nothing_even_where_a_definition_repeats_its_operand(formula, tmp_path):
  assert load(formula, tmp_path).predict(np.array([[1, 3]])).tolist() == [1]
