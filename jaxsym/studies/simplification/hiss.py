"""Training and running HISS, which is given no rules, only a test of whether values agree."""

import dataclasses
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, PyTree

from jaxsym.encoding.sequences import END
from jaxsym.expr.equivalence import equivalent
from jaxsym.expr.languages import HALIDE
from jaxsym.expr.sampling import Sampler
from jaxsym.expr.tree import Expr, variable
from jaxsym.files.errors import UserError
from jaxsym.nn.attention import IGNORED
from jaxsym.nn.decoding import BeamWidth
from jaxsym.studies.simplification import problems, symbols, templates
from jaxsym.studies.simplification.experiment import Simplification
from jaxsym.studies.simplification.problems import Problems
from jaxsym.studies.simplification.proposer import (
  PENDING_ANCESTORS,
  WIDTH,
  Proposer,
  Sizes,
  as_sequences,
)
from jaxsym.training.config import Count, Fraction, NonNegative
from jaxsym.training.draws import fixed_sample
from jaxsym.training.experiment import Evaluation, EvaluationRequest, Loss

# Each tree, with its shortest proved form or else None.
Cache = dict[Expr, Expr | None]

_DEPTHS = (2, 3, 4)
_RANDOM_TREES = Sampler(
  language="halide",
  operators=(
    "+:2", "-:2", "*:2", "/", "%:0.3", "min:2", "max:2", "<", "<=", ">", ">=", "==", "!=", "&&:2",
    "||:2", "!", "select",
  ),
  largest=5,
  variables=("x", "y", "z"),
  integers=(0, 3),
  integer_share=0.15,
)  # fmt: skip
_DECAY, _PENALTY = 0.9, 0.1
_PROOF_SECONDS = 0.2
_MAX_NODES = 1000


class Attempts(NamedTuple):
  """Trees and outputs for each, best first. `rewards` is NaN where there is no output."""

  trees: Int[Array, "*batch node"]
  outputs: Int[Array, "*batch output node"]
  rewards: Float[Array, "*batch output"]
  selecting: Bool[Array, "*batch"]


class Hiss(Simplification):
  """Stage 1 trains the encoder and decoder on ever deeper trees. Stage 2 trains the selector too.

  Attributes:
    objective: `reinforce` is the paper's: the expected reward over a beam. `best` is the likelihood
      of the shortest equal sample, where that is shorter than the tree. `copy` is an autoencoder.
    samples: Outputs tried for each tree in training.
    pruning: Whether `best` also tries each tree with one node replaced by an operand.
    stages: The shares of training after which trees get 3 levels, then 4, and stage 2 begins.
    similarity: Weighs the squared distance between the encodings of equal trees.
    left_out: Operators that no training tree may hold.
    threshold: A subtree is tried if the selector gives it this chance.
    rounds: The most rewrites of one expression.
  """

  model: Sizes = Sizes()
  objective: Literal["reinforce", "best", "copy"] = "best"
  samples: BeamWidth = 16
  pruning: bool = True
  stages: tuple[Fraction, Fraction, Fraction] = (0.0, 0.2, 0.5)
  similarity: NonNegative = 0.1
  left_out: tuple[str, ...] = ()
  beam: BeamWidth = 8
  threshold: Fraction = 0.03
  rounds: Count = 20

  def build_model(self, rngs: nnx.Rngs, **products: Any) -> Proposer:
    return Proposer(self.model, self.training.precision, rngs)

  def feed(self, data: Problems, model: Proposer, carry: PyTree, steps: range) -> PyTree:
    random, size = np.random.default_rng([self.seed, steps[0]]), self.training.batch_size
    stage = sum(steps[0] >= share * self.training.steps for share in self.stages)
    trees = self._trees(data, _DEPTHS[: 1 + stage], len(steps) * size // 2 or 1, random)
    tried = self._tried(model, trees, int(random.integers(2**31)))
    rows = random.integers(len(trees), size=len(steps) * size)
    # Most trees cannot be shortened, and teach only the selector. So it sees even odds.
    wins = [
      at
      for at, (tree, each) in enumerate(zip(trees, tried, strict=True))
      if each and each[0][1] > _DECAY ** len(tree)
    ]
    if wins and self.objective == "best":
      chosen = slice(None, None, 2 if stage == len(self.stages) else 1)
      rows[chosen] = random.choice(wins, len(rows[chosen]))
    kept = self.samples if self.objective == "reinforce" else 1
    outputs = np.full((len(trees), kept, max(WIDTH, self.model.longest + 1)), END, np.int32)
    rewards = np.full((len(trees), kept), np.nan, np.float32)
    for at, (tree, attempts) in enumerate(zip(trees, tried, strict=True)):
      ids = symbols.numbering(tree)
      for place, (output, reward) in enumerate(attempts[:kept]):
        outputs[at, place, : len(output)], rewards[at, place] = (
          [ids[node] for node in output.nodes],
          reward,
        )
    outputs = outputs if self.objective == "copy" else outputs[..., : self.model.longest + 1]
    columns = (
      symbols.encode(trees, len(trees), WIDTH),
      outputs,
      rewards,
      np.full(len(trees), stage == len(self.stages)),
    )
    return Attempts._make(each[rows].reshape(len(steps), size, *each.shape[1:]) for each in columns)

  def _trees(
    self, data: Problems, depths: Sequence[int], count: int, random: np.random.Generator
  ) -> list[Expr]:
    """Half are cut from the training expressions, and half from random ones."""
    wholes = [data.train[at] for at in random.integers(len(data.train), size=count)]
    wholes += _RANDOM_TREES.sample(random, count + 8)
    cut = map(templates.template, wholes, random.choice(depths, len(wholes)).tolist(), strict=True)
    trees = dict.fromkeys(each.tree for each in cut if each)
    kept = [tree for tree in trees if not any(node.name in self.left_out for node in tree.nodes)]
    if not kept:
      raise UserError("Every training tree holds an operator that is left out.")
    return kept

  def _tried(self, model: Proposer, trees: list[Expr], seed: int) -> list[list[tuple[Expr, float]]]:
    """Returns each tree's outputs with their rewards, the best first."""
    if self.objective == "copy":
      return [[(tree, 1.0)] for tree in trees]
    found = model.outputs(trees, self.samples, seed if self.objective == "best" else None)
    if self.objective == "best":
      found = [self._worth_testing(*both) for both in zip(trees, found, strict=True)]
    tried = []
    for outputs, verdicts in zip(found, templates.agreeing(trees, found), strict=True):
      # The small second term prefers, of outputs that fold to one size, the one written shortest.
      rewards = [
        _DECAY ** (len(templates.folded(each)) + len(each) / 100)
        if equal
        else -_PENALTY / _DECAY ** len(each)
        for each, equal in zip(outputs, verdicts, strict=True)
      ]
      tried.append(sorted(zip(outputs, rewards, strict=True), key=lambda pair: -pair[1]))
    return tried

  def _worth_testing(self, tree: Expr, outputs: list[Expr]) -> list[Expr]:
    """Sampling alone seldom finds a long output, so the tree with a node cut out is tried too."""
    for at in range(len(tree)) if self.pruning else ():
      outputs += [tree.replace(at, operand) for operand in tree.subtree(at).operands]
    fitting = (
      each
      for each in dict.fromkeys(outputs)
      if len(each) <= self.model.longest and each.depth <= PENDING_ANCESTORS + 1
    )
    return [each for each in fitting if len(templates.folded(each)) < len(tree)]

  def compute_loss(self, model: Proposer, batch: Attempts, key: PRNGKeyArray) -> Loss:
    count, kept = batch.rewards.shape
    exists, rewards = ~jnp.isnan(batch.rewards), jnp.nan_to_num(batch.rewards)
    sources, targets = batch.trees.repeat(kept, axis=0), jax.lax.collapse(batch.outputs, 0, 2)
    taught = model.network.teach(as_sequences(sources), as_sequences(targets))
    surprises = taught.losses.sum(axis=1).reshape(count, kept)
    equal, encodings = rewards[:, 0] > 0, model.encoding(batch.trees)
    if self.objective == "reinforce":
      losses = -(jax.nn.softmax(jnp.where(exists, -surprises, IGNORED)) * rewards).sum(axis=1)
    else:
      losses = jnp.where(equal, surprises[:, 0], 0)
    distances = ((encodings - model.encoding(batch.outputs[:, 0])) ** 2).sum(axis=1)
    shorter = rewards[:, 0] > _DECAY ** (batch.trees != END).sum(axis=1)
    selection = optax.sigmoid_binary_cross_entropy(model.promise(encodings), shorter)
    losses += self.similarity * jnp.where(equal, distances, 0) + jnp.where(
      batch.selecting, selection, 0
    )
    return Loss(losses.sum(), jnp.float32(count))

  def simplified(
    self, model: Proposer, expressions: Sequence[Expr], cache: Cache | None = None
  ) -> list[Expr]:
    """Each round rewrites one subtree of each expression, by a rule that Z3 has proved."""
    cache = {} if cache is None else cache
    results = [templates.folded(each) if len(each) <= _MAX_NODES else each for each in expressions]
    running = [at for at, each in enumerate(results) if len(each) <= _MAX_NODES]
    for _ in range(self.rounds):
      cuts = {at: _cuts(results[at]) for at in running}
      self._discover(
        model,
        [*{cut.tree: None for each in cuts.values() for _, cut in each if cut.tree not in cache}],
        cache,
      )
      running = []
      for at, each in cuts.items():
        options = (
          results[at].replace(place, new.substitute(cut.parts))
          for place, cut in each
          if (new := cache[cut.tree])
        )
        best = templates.folded(min(options, key=len, default=results[at]))
        if len(best) < len(results[at]):
          results[at] = best
          running.append(at)
    return results

  def _discover(self, model: Proposer, trees: list[Expr], cache: Cache) -> None:
    if not trees:
      return
    cache |= dict.fromkeys(trees)
    chosen = [
      tree
      for tree, score in zip(trees, model.scores(trees), strict=True)
      if score >= self.threshold
    ]
    beams = zip(chosen, model.outputs(chosen, self.beam), strict=True)
    options = [
      sorted((new for new in map(templates.folded, beam) if len(new) < len(tree)), key=len)
      for tree, beam in beams
    ]
    for tree, found, verdicts in zip(
      chosen, options, templates.agreeing(chosen, options), strict=True
    ):
      likely = (new for new, agrees in zip(found, verdicts, strict=True) if agrees)
      cache[tree] = next(
        (new for new in likely if equivalent(tree, new, HALIDE, seconds=_PROOF_SECONDS)), None
      )

  def evaluate(self, model: Proposer, request: EvaluationRequest) -> Evaluation:
    """Also lists the rules that the model finds in the test expressions."""
    cache: Cache = {}
    inputs = [each.input for each in problems.read_tests(request.data or self.data).examples]
    self.simplified(model, fixed_sample(inputs, request.count or self.testing.count), cache)
    found = sorted(((old, new) for old, new in cache.items() if new), key=lambda rule: len(rule[0]))
    wildcards = {
      name: variable(f"?{chr(ord('a') + at)}") for at, name in enumerate(templates.NAMES)
    }
    rules = [" -> ".join(str(side.substitute(wildcards)) for side in rule) for rule in found]
    listing = {"rules.txt": "".join(f"{rule}\n" for rule in rules)}
    return dataclasses.replace(super().evaluate(model, request), files=listing)


def _cuts(expression: Expr) -> list[tuple[int, templates.Template]]:
  inner = (at for at, node in enumerate(expression.nodes) if node.arity)
  cut = (
    (at, templates.template(expression.subtree(at), depth)) for at in inner for depth in _DEPTHS
  )
  return [(at, each) for at, each in cut if each]
