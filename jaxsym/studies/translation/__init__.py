"""Sequence to sequence: SCAN and daxy (Lake and Baroni 2018), and users' own pairs.

Nothing here imports JAX, so that listing the presets and reporting are quick.
"""

from jaxsym.studies.translation import data_sets
from jaxsym.studies.translation.published import published
from jaxsym.studies.translation.rewriting import data_sets as rewriting_data_sets

__all__ = ["DATA_SETS", "FRACTIONS", "PRESETS", "published"]

DATA_SETS = data_sets.DATA_SETS | rewriting_data_sets.DATA_SETS
FRACTIONS = ("parsed", "search_errors", "bleu", "valid", "exact", "first")
# Importing these defines the study's ways to generate data.
ROUTE_MODULES = tuple(f"{__name__}.rewriting.{name}" for name in ("polynomials", "equations"))

# Each name is a function in `presets`.
PRESETS = {
  "scan": "SCAN, or your own pairs: induces a grammar in seconds, and composes",
  "scan_lstm": "SCAN with the paper's LSTM, in batches: fits in a minute, and fails to compose",
  "scan_paper": "SCAN with the paper's LSTM and recipe, one example at a time",
  "scan_roles": "SCAN with separate meaning and role embeddings: a purely neural remedy",
  "scan_transformer": "SCAN, or your own pairs, with a small Transformer",
  "daxy": "English to French with one new word, by a small attention LSTM",
  "daxy_paper": "English to French with one new word, by the paper's network and recipe",
  "rewriting": "Your own pairs of expressions, with a Tree-LSTM and a decoder that points",
  "aim": "One rewriting step in loop theory, with a Tree-LSTM and a decoder that points",
  "aim_paper": "One rewriting step in loop theory, with the paper's attention LSTM",
  "polynomials": "Expanding polynomials: one Tree-LSTM model for all six sets",
  "polynomials_paper": "Expanding polynomials, with the paper's attention LSTM",
  "integration": "Integrals of up to 6 operators, checked by differentiation",
  "integration_paper": "Integrals of up to 15 operators, with the paper's Transformer",
  "ode": "Small first-order differential equations, checked by substitution",
  "ode_paper": "First-order differential equations, with the paper's Transformer",
}
