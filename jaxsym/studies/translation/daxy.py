"""English to French, with a new adjective that training shows in one sentence only."""

from jaxsym.files.pairs import Pair, Tokens, read_pairs
from jaxsym.studies.translation.data_sets import DAXY_PROBES, DAXY_TEST, DAXY_TRAINING
from jaxsym.studies.translation.task import Corpus, Task
from jaxsym.training.config import Natural

_LESSON = Pair(("i", "am", "daxy", "."), ("je", "suis", "daxiste", "."))
_FAMILIAR = {"daxy": "tired", "daxiste": "fatigue"}


class Daxy(Task):
  """Tests on ordinary sentences, on eight with 'daxy', and on those eight with 'tired'.

  Attributes:
    copies: How often training holds 'i am daxy'.
  """

  bleu: bool = True
  copies: Natural = 1000

  def load(self) -> Corpus:
    train = read_pairs(DAXY_TRAINING.fetched("daxy"), "train") + [_LESSON] * self.copies
    probes = read_pairs(DAXY_PROBES.fetched("daxy"), "test")
    # The file of ordinary sentences holds the probes too.
    tests = {
      "sentences": [p for p in read_pairs(DAXY_TEST.fetched("daxy"), "test") if p not in probes]
    }
    tests["tired"] = [Pair(*map(_with_tired, pair)) for pair in probes]
    return Corpus(train, [], tests | ({"daxy": probes} if self.copies else {}))


def _with_tired(tokens: Tokens) -> Tokens:
  return tuple(_FAMILIAR.get(token, token) for token in tokens)
