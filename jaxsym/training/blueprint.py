"""Splitting a model, once, into its structure and its weights."""

import functools
from typing import Any

import jax
from flax import nnx
from jaxtyping import PyTree

from jaxsym.training.experiment import Experiment
from jaxsym.training.products import Products


class Blueprint:
  """A model without its weights, which travel as nested dictionaries of arrays.

  Attributes:
    build: Makes an untrained model from `nnx.Rngs`.
    shapes: The shape and type of each weight.
    parameters: How many numbers they hold.
  """

  def __init__(self, experiment: Experiment, products: Products | None = None) -> None:
    self.build: Any = functools.partial(experiment.build_model, **(products or {}))
    self._graph, state = nnx.split(nnx.eval_shape(lambda: self.build(nnx.Rngs(0))))
    self.shapes = nnx.to_pure_dict(state)
    self.parameters = sum(leaf.size for leaf in jax.tree.leaves(self.shapes))

  def model(self, weights: PyTree) -> Any:
    return nnx.merge(self._graph, weights)


def weights_of(model: nnx.Module) -> PyTree:
  return nnx.to_pure_dict(nnx.state(model))
