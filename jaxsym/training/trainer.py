"""The training loop on the host: dispatch to the devices until every run ends or a signal comes."""

import contextlib
from collections.abc import Iterator, Sequence

from tqdm import tqdm

from jaxsym.files.errors import Interrupted, UserError
from jaxsym.training import hosts
from jaxsym.training.signals import deferred_signals
from jaxsym.training.step import packed_dispatch
from jaxsym.training.trainee import Job, Trainee


def train(jobs: Sequence[Job]) -> list[UserError | None]:
  """Trains each job to its last step, from its latest checkpoint if it has one.

  Several jobs must differ in their seeds alone. They share each dispatch, under `jax.vmap`.

  Returns:
    For each job None, or what stopped it and no other: `Diverged` for a non-finite loss, gradient
    or weight, which is never saved; a `UserError` if its directory is in use, holds another
    experiment, or cannot be read or written.

  Raises:
    Interrupted: On SIGTERM or SIGINT, after saving checkpoints.
  """
  trainees = [Trainee(job) for job in jobs]
  failures: dict[Trainee, UserError] = {}

  @contextlib.contextmanager
  def isolated(trainee: Trainee) -> Iterator[None]:
    try:
      yield
    except UserError as error:
      failures[trainee] = error

  def unfinished() -> list[Trainee]:
    return [each for each in trainees if each not in failures and each.progress.step < steps]

  steps = jobs[0].experiment.training.steps
  dispatch = packed_dispatch([trainee.stepper for trainee in trainees])
  with contextlib.ExitStack() as stack:
    signals = stack.enter_context(deferred_signals())
    for trainee in trainees:
      with isolated(trainee):
        trainee.open(stack)
    bar = tqdm(
      total=steps,
      initial=min(trainee.progress.step for trainee in trainees),
      desc="Training",
      unit="step",
      mininterval=0.5,
      disable=not (unfinished() and hosts.is_leader()),
    )
    with bar:
      while not (signal := hosts.highest(max(signals, default=0))) and (active := unfinished()):
        results = dispatch([trainee.next_dispatch() for trainee in active])
        for trainee, result in zip(active, results, strict=True):
          with isolated(trainee):
            trainee.accept(*result)
        bar.set_postfix(active[0].shown, refresh=False)
        bar.update(min(trainee.progress.step for trainee in active) - bar.n)
    if signal:
      for trainee in unfinished():
        trainee.save()
      step = min(trainee.progress.step for trainee in unfinished() or trainees)
      message = f"Stopped at step {step}, which is saved. The same command resumes."
      raise Interrupted(message, signal)
  return [failures.get(trainee) for trainee in trainees]
