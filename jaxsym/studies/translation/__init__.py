"""Sequence to sequence: SCAN and daxy (Lake and Baroni 2018), and users' own pairs.

Nothing here imports JAX, so that listing the presets and reporting are quick.
"""

from jaxsym.studies.translation.data_sets import DATA_SETS
from jaxsym.studies.translation.published import published

__all__ = ["DATA_SETS", "FRACTIONS", "PRESETS", "published"]

FRACTIONS = ("parsed", "search_errors", "bleu")

# Each name is a function in `presets`.
PRESETS = {
  "scan": "SCAN, or your own pairs: induces a grammar in seconds, and composes",
  "scan_lstm": "SCAN with the paper's LSTM, in batches: fits in a minute, and fails to compose",
  "scan_paper": "SCAN with the paper's LSTM and recipe, one example at a time",
  "scan_roles": "SCAN with separate meaning and role embeddings: a purely neural remedy",
  "scan_transformer": "SCAN, or your own pairs, with a small Transformer",
  "daxy": "English to French with one new word, by a small attention LSTM",
  "daxy_paper": "English to French with one new word, by the paper's network and recipe",
}
