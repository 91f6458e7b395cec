"""What every paper's script shares: its flags, running its sweeps, and writing its results page."""

import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from absl import app, flags, logging

import jaxsym
from jaxsym.files.garbage import collect_seldom
from jaxsym.files.output import replacing, write_text
from jaxsym.training.manifest import Manifest

_ROOT = Path(__file__).parent.parent

# A sweep's folder; None if it waits for another sweep, and so does not exist yet.
Sweep = Path | None

SCALE = flags.DEFINE_enum("scale", "cpu", ["smoke", "cpu", "paper"], "How much to run.")
DATA = flags.DEFINE_string("data", None, "The full data set, for a study at paper scale.")
_WORKDIR = flags.DEFINE_string("workdir", "runs/experiments", "Where the sweeps go.")
_OUT = flags.DEFINE_string("out", None, "Where the page goes; by default docs/results.")
_WORKERS = flags.DEFINE_integer("workers", 1, "Entries to run at once.")
_RUN = flags.DEFINE_bool("run", True, "With --norun, leave the sweeps to a cluster.")


class Page:
  """One paper's results at the chosen scale, with the per-seed figures behind each table."""

  def __init__(self, name: str, title: str) -> None:
    self._name = name if SCALE.value == "cpu" else f"{name}_{SCALE.value}"
    self.folder = Path(_WORKDIR.value) / f"{name}_{SCALE.value}"
    default = self.folder if SCALE.value == "smoke" else _ROOT / "docs" / "results"
    self._out = Path(_OUT.value or default)
    command = f"python -m experiments.{name} --scale={SCALE.value}"
    self._parts = [f"# {title}", f"Written by `{command}`, which replaces any edit."]
    self._files: dict[str, Path] = {}
    self._pending: list[Path] = []
    self._left_out: dict[Sweep, int] = {}

  def train(self, name: str, presets: str | list[str], **options: Any) -> Sweep:
    """Creates and runs a sweep; `options` are those of `jaxsym.create_sweep`."""
    jaxsym.create_sweep(self.folder / name, presets, **options)
    return self._run(self.folder / name)

  def evaluate(self, name: str, sweep: Sweep, **request: Any) -> Sweep:
    """Scores a sweep's best checkpoints by another sweep, once it has no entry left to finish."""
    statuses = jaxsym.sweep_status(sweep) if sweep else []
    runs = [status.workdir for status in statuses if status.state == "finished"]
    if not runs or not _has_ended(statuses):
      return None
    jaxsym.create_evaluation_sweep(self.folder / name, runs, step="best", **request)
    self._left_out[self.folder / name] = len(statuses) - len(runs)
    return self._run(self.folder / name)

  def text(self, paragraph: str) -> None:
    self._parts.append(paragraph)

  def results(
    self, name: str, sweeps: Sequence[Sweep], metrics: Sequence[str], figures: Sequence[str] = ()
  ) -> None:
    """Adds a table, a link to its per-seed figures, and the named report figures."""
    if not any(sweeps) or self._pending:
      return
    report = jaxsym.report(filter(None, sweeps), metrics=metrics)
    saved = {path.name: path for path in report.save(self.folder / "reports" / name)}
    self._parts.append(report.markdown().rstrip())
    if failed := max(self._left_out.get(sweep, 0) for sweep in sweeps):
      self._parts.append(f"Training failed for {failed} more, which had no model to test.")
    self._parts.append(f"[Each seed]({self._copy(saved['seeds.csv'], name)}).")
    self._show(name, [path for figure in figures if (path := saved.get(f"{figure}.png"))])

  def evaluation_figures(self, name: str, sweep: Sweep, pattern: str) -> None:
    """Adds figures that the first entry of an evaluation sweep drew."""
    self._show(name, sorted(sweep.glob(f"runs/000/evaluations/*/{pattern}")) if sweep else [])

  def solved(self, name: str, sweep: Sweep, problems: Sequence[str], entry: int = 0) -> None:
    """Adds a picture of one entry's answers."""
    if sweep and not self._pending:
      path = self.folder / "reports" / name / "answers.png"
      jaxsym.solve(jaxsym.sweep_status(sweep)[entry].workdir, problems, plot=path)
      self._show(name, [path])

  def _show(self, name: str, figures: Sequence[Path]) -> None:
    for path in figures:
      self._parts.append(f"![{path.stem.replace('_', ' ').capitalize()}]({self._copy(path, name)})")

  def write(self) -> None:
    """Writes the page and its files or, if any sweep has entries still to run, names those."""
    if self._pending:
      print("Run these sweeps, then repeat this command:", *self._pending, sep="\n")
      return
    for relative, path in self._files.items():
      with replacing(self._out / relative) as file:
        file.write(path.read_bytes())
    environments = [Manifest.read(path.parent).environment for path in self._runs()]
    used = sorted({_describe(environment) for environment in environments})
    self._parts += [f"Trained on {'; '.join(used)}."] if used else []
    write_text(self._out / f"{self._name}.md", "\n\n".join(self._parts) + "\n")
    print(self._out / f"{self._name}.md")

  def _runs(self) -> list[Path]:
    return list(self.folder.glob("*/runs/*/config.json"))

  def _run(self, sweep: Path) -> Path:
    print(f"Sweep {sweep}", file=sys.stderr)
    if _RUN.value:
      jaxsym.run_sweep(sweep, workers=_WORKERS.value)
    if not _has_ended(jaxsym.sweep_status(sweep)):
      self._pending.append(sweep)
    return sweep

  def _copy(self, path: Path, prefix: str) -> str:
    relative = f"{self._name}/{prefix}_{path.name}"
    self._files[relative] = path
    return relative


def _has_ended(statuses: Sequence[Any]) -> bool:
  return all(status.state in ("finished", "failed") for status in statuses)


def _describe(environment: Mapping[str, Any]) -> str:
  devices, versions = environment["devices"], environment["versions"]
  return f"{len(devices)} x {devices[0]}, with jax {versions['jax']}"


def for_steps(
  steps: int, tested: int | None = None, validated: int | None = None, **more: Any
) -> dict[str, Any]:
  """Returns the overrides of a run that validates once, at its end."""
  counts = {"testing.count": tested, "validation.count": validated}
  given = {path: count for path, count in counts.items() if count}
  return {"training.steps": steps, "training.validate_every": steps} | given | more


def run(name: str, title: str, method: str, **scales: Callable[[Page], None]) -> None:
  """Has the chosen scale's function fill a page that opens with `method`, and writes it."""
  collect_seldom()
  # This process only plans, so it must leave the accelerator to the workers.
  import jax

  jax.config.update("jax_platforms", "cpu")

  def main(_: Sequence[str]) -> None:
    logging.set_verbosity(logging.WARNING)  # Orbax says a great deal.
    try:
      page = Page(name, title)
      page.text(method)
      scales[SCALE.value](page)
      page.write()
    except (jaxsym.UserError, jaxsym.Interrupted) as error:
      raise SystemExit(f"{error}") from None

  for flag in flags.FLAGS.get_flags_for_module(__name__):  # So that `--help` lists them.
    flags.FLAGS.register_key_flag_for_module(sys.argv[0], flag)
  app.run(main)
