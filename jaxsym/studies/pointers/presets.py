"""Presets of the pointer study. docs/pointers.md has their results."""

from jaxsym.studies.pointers.experiment import Tests
from jaxsym.studies.pointers.frame_experiment import FramePointing
from jaxsym.studies.pointers.frames import Frames
from jaxsym.studies.pointers.hulls import ConvexHull
from jaxsym.studies.pointers.recurrent import Lstms
from jaxsym.studies.pointers.sequence_experiment import SequencePointing
from jaxsym.studies.pointers.task import Task
from jaxsym.studies.pointers.tours import Tours
from jaxsym.studies.pointers.triangulations import Delaunay
from jaxsym.training.experiment import Training
from jaxsym.training.optimiser import Constant, Exponential, Optimiser


def _precisely(steps: int) -> Training:
  optimiser = Optimiser(learning_rate=3e-2, clip=1, schedule=Exponential(end=1e-3))
  return Training(steps=steps, batch_size=256, optimiser=optimiser, validate_every=steps // 4)


def convex_hull() -> FramePointing:
  """Sees only the direction of each point from the last corner."""
  return FramePointing(
    task=ConvexHull(arcs=0.1),
    model=Frames(width=0),
    training=_precisely(4000),
    pool=5000,
    validation=Tests(sizes=(500,), count=200),
    testing=Tests(sizes=(5, 10, 50)),
  )


def delaunay() -> FramePointing:
  """Sees only the directions of each point from the two ends of an edge."""
  return FramePointing(
    task=Delaunay(arcs=0.1),
    model=Frames(width=0),
    training=_precisely(16_000),
    validation=Tests(sizes=(50,), count=500),
    testing=Tests(sizes=(5, 10, 50)),
  )


def tsp() -> FramePointing:
  """Sees the nearest unvisited cities, and learns from near-optimal tours of 50."""
  optimiser = Optimiser(learning_rate=3e-3, clip=1, weight_decay=0.02)
  return FramePointing(
    task=Tours(smallest=50),
    model=Frames(width=48, bearings=False, view=14, layers=3),
    training=Training(steps=30_000, batch_size=128, optimiser=optimiser, validate_every=6000),
    pool=30_000,
    beam=4,
    starts=8,
    validation=Tests(sizes=(50,), count=200),
    testing=Tests(sizes=(50,), count=100),
  )


def _paper(task: Task, sizes: tuple[int, ...], constrained: bool = False) -> SequencePointing:
  """The paper gives no epochs or beam width: these are 20 and 8.

  Departures: SGD has momentum 0.9 and a tenth of the rate; weights start as in PyTorch; points
  are centred and pass through a linear layer; instances are shuffled and mirrored afresh.
  """
  optimiser = Optimiser(method="sgd", learning_rate=0.1, clip=2, schedule=Constant())
  return SequencePointing(
    task=task,
    model=Lstms(width=256),
    training=Training(steps=156_250, batch_size=128, optimiser=optimiser, validate_every=5000),
    pool=1_000_000,
    beam=8,
    constrained=constrained,
    validation=Tests(sizes=(task.largest,), count=500),
    testing=Tests(sizes=sizes),
  )


def convex_hull_paper() -> SequencePointing:
  """The Ptr-Net on hulls of 5 to 50 points; `_paper` lists the departures."""
  return _paper(ConvexHull(), (5, 10, 50, 100, 200, 500))


def delaunay_paper() -> SequencePointing:
  """The Ptr-Net on triangulations of 5 points; `_paper` lists the departures."""
  return _paper(Delaunay(largest=5), (5,))


def tsp_paper() -> SequencePointing:
  """The Ptr-Net on optimal tours of 10 cities, which also all run counter-clockwise."""
  return _paper(Tours(smallest=10, largest=10), (10,), constrained=True)
