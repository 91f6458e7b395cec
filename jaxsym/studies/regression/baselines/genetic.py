"""Genetic programming (Koza 1992), with the settings of DeepSymNet's comparison."""

import random

import numpy as np

from jaxsym.expr.sampling import Sampler
from jaxsym.expr.tree import Expr, number
from jaxsym.studies.regression.deepsymnet.layers import SLOTS
from jaxsym.studies.regression.fitter import Points, fit_constants
from jaxsym.studies.regression.skeletons import NAMES, expression_of, skeleton_of, values_of

GENERATIONS = 20

_POPULATION, _TOURNAMENT, _PARSIMONY, _MOST_NODES = 2000, 20, 0.001, 100
# The chances of crossover, and of subtree, hoist and point mutation. The rest are copied.
_CHANCES = (0.9, 0.01, 0.01, 0.01, 0.07)
_FITTED = 50


def evolve(x: np.ndarray, y: np.ndarray, seed: int, generations: int = GENERATIONS) -> Expr:
  """Unlike gplearn's defaults, it has DeepSymNet's operators, and fits its best trees."""
  draws, chance, points = np.random.default_rng(seed), random.Random(seed), Points.of(x, y)
  operators = tuple({"-": "sub"}.get(each.name, each.name) for each in SLOTS)
  fresh = Sampler(operators=operators, largest=12, variables=NAMES[: len(x)]).sample(
    draws, _POPULATION
  )
  fresh = [
    Expr(
      tuple(
        each if each.value is None else number(chance.uniform(-1, 1)).root for each in tree.nodes
      )
    )
    for tree in fresh
  ]

  def costs(trees: list[Expr]) -> np.ndarray:
    with np.errstate(all="ignore"):
      errors = abs(values_of([*map(skeleton_of, trees)], x) - y).mean(axis=1)
    return np.nan_to_num(errors, nan=np.inf) + _PARSIMONY * np.array([*map(len, trees)])

  def place(tree: Expr) -> int:
    return chance.choices(range(len(tree)), [9 if node.arity else 1 for node in tree.nodes])[0]

  def part(tree: Expr) -> Expr:
    return tree.subtree(place(tree))

  def child(parent: Expr, mate: Expr, way: int) -> Expr:
    at = place(parent)
    if way < 3:
      return parent.replace(at, part((mate, chance.choice(fresh), parent.subtree(at))[way]))
    alike = [node for node in chance.choice(fresh).nodes if node.arity == parent.nodes[at].arity]
    new = alike[0] if way == 3 and alike else parent.nodes[at]
    return Expr((*parent.nodes[:at], new, *parent.nodes[at + 1 :]))

  population, best = list(fresh), (np.inf, fresh[0])
  for _ in range(generations):
    scores = costs(population)
    leaders = np.argsort(scores)[:_FITTED]
    skeletons = [skeleton_of(population[at]) for at in leaders]
    fitted = fit_constants(skeletons, points, steps=10).constants
    for at, skeleton, constants in zip(leaders, skeletons, fitted, strict=True):
      population[at] = expression_of(skeleton.codes, constants)
    scores[leaders] = costs([population[at] for at in leaders])
    best = min(best, (scores.min(), population[scores.argmin()]), key=lambda each: each[0])
    entrants = draws.integers(_POPULATION, size=(2 * _POPULATION, _TOURNAMENT))
    winners = entrants[np.arange(len(entrants)), scores[entrants].argmin(axis=1)].reshape(-1, 2)
    ways = draws.choice(len(_CHANCES), _POPULATION, p=_CHANCES).tolist()
    pairs = [(population[first], population[second]) for first, second in winners]
    children = (child(*pair, way) for pair, way in zip(pairs, ways, strict=True))
    population = [
      each if len(each) <= _MOST_NODES else pair[0]
      for each, pair in zip(children, pairs, strict=True)
    ]
  return best[1]
