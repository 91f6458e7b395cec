"""What the tests of every preset need to know about the learned simplifiers."""

import jax

from jaxsym.encoding.trees import Forest
from jaxsym.expr import parse
from jaxsym.studies.simplification import rewriter, symbols
from jaxsym.studies.simplification.hiss import Hiss
from jaxsym.training.chunks import chunk_program

TEXTS = ["x + 1 + 2", "min(x, x + 1)*1", "(x + y)*2 - y*2", "x/2 + 3 < x/2", "y - y", "x*0"]


def shrink(experiment, folder):
  (folder / "expressions.txt").write_text("\n".join(TEXTS * 2))
  small = {"data": str(folder / "expressions.txt"), "model.width": 4}
  if isinstance(experiment, Hiss):
    small |= {"samples": 2, "model.longest": 3, "threshold": 0, "beam": 2}
  return experiment.override(small)


def forget_programs():
  chunk_program.cache_clear()
  rewriter._program.cache_clear()


def outputs_with_and_without_padding(experiment, model):
  encoder = model.network.tree if isinstance(experiment, Hiss) else model.encoder

  def vectors(count, width):
    tokens = symbols.encode([parse(text, "halide") for text in TEXTS[:count]], count, width)
    return jax.jit(lambda each: each(Forest.of(tokens, symbols.ARITIES))[0, :5])(encoder)

  return vectors(1, 5), vectors(3, 12)
