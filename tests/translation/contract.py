"""What the tests of every preset need to know about sequence models."""

import jax

from jaxsym.studies.translation.networks import Recurrent, Transformer
from jaxsym.studies.translation.rewriting.experiment import Rewriting
from jaxsym.training.chunks import chunk_program

PAIRS = "a\tA\nb\tB\na x\tA A\nb x\tB B\na y b\tB A\nb y a x\tA A B\n"
EXPRESSIONS = "o(x, y)\tx\no(y, o(x, e))\to(y, x)\ne\te\n"


def shrink(experiment, folder):
  (folder / "pairs.txt").write_text(EXPRESSIONS if isinstance(experiment, Rewriting) else PAIRS)
  small = {"data": str(folder / "pairs.txt"), "model.width": 4, "max_length": 4}
  if isinstance(experiment.model, Recurrent | Transformer):
    small["model.layers"] = 1
  return experiment.override(small)


forget_programs = chunk_program.cache_clear


def outputs_with_and_without_padding(experiment, model):
  sides = ["bya", "a", "axxyb"], ["AB", "AAAAB", "B"]
  if isinstance(experiment, Rewriting):
    sides = [[text.split() for text in ("o/2 x y", "x", "o/2 o/2 x e y")]] * 2

  def losses(count, width):
    source = model.sources.encode(sides[0][:count], width)
    target = model.targets.encode(sides[1][:count], width)
    return jax.jit(lambda network: network.teach(source, target).losses[0, :3])(model.network)

  return losses(1, None), losses(3, 7)
