"""`config.json`: the resolved experiment and its provenance. Reading it needs no JAX."""

import dataclasses
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from jaxsym.files.digests import file_digest
from jaxsym.files.errors import UserError, damaged_if_malformed
from jaxsym.files.versioned import read_versioned, write_versioned
from jaxsym.training.config import UnknownKind
from jaxsym.training.sources import module_sources, user_classes, user_sources

if TYPE_CHECKING:
  from jaxsym.training.experiment import Experiment

FILE_NAME = "config.json"
FORMAT_VERSION = 2
_RENAMED = {"validation_count": ("validation", "Sample"), "test_count": ("testing", "Cap")}


@dataclasses.dataclass(frozen=True)
class Manifest:
  """What was trained.

  Attributes:
    preset: The name of the preset that the settings began as, if any.
    study: The built-in study that must be loaded to rebuild the experiment, if any.
    experiment: Its settings, as JSON.
    parameters: How many weights the model has; 0 in a sweep's entry, whose run counts them.
    inputs: SHA-256 of the training file (`data`) and the starting weights (`init_from`), if used.
    plugins: The file that defined each class from outside jaxsym. It is shown, never loaded.
    sources: SHA-256 of those files, and of the user's other files that they import.
    environment: Library versions and devices at the start of training.
  """

  preset: str | None
  study: str | None
  experiment: dict[str, Any]
  parameters: int
  inputs: dict[str, str]
  plugins: dict[str, str]
  sources: dict[str, str]
  environment: dict[str, Any]

  @classmethod
  def of(
    cls,
    experiment: "Experiment",
    preset: str | None,
    parameters: int,
    initial_checksum: str | None,
    environment: dict[str, Any],
  ) -> Self:
    inputs = {} if initial_checksum is None else {"init_from": initial_checksum}
    if experiment.data is not None:
      inputs["data"] = file_digest(experiment.data)
    plugins = {
      kind.__name__: next((source.name for source in module_sources(module)), module.__name__)
      for kind, module in user_classes(experiment).items()
    }
    return cls(
      preset=preset,
      study=experiment.study,
      experiment=experiment.to_json(),
      parameters=parameters,
      inputs=inputs,
      plugins=plugins,
      sources={name: source.digest for name, source in user_sources(experiment).items()},
      environment=environment,
    )

  @classmethod
  def read(cls, folder: Path) -> Self:
    with damaged_if_malformed(folder / FILE_NAME):
      return cls.from_json(read_versioned(folder / FILE_NAME, FORMAT_VERSION))

  @classmethod
  def from_json(cls, stored: dict[str, Any]) -> Self:
    """Takes any format version. In the first, two studies had their own names for two counts."""
    settings = dict(stored["experiment"])
    for old, (new, kind) in _RENAMED.items():
      if stored["study"] in ("translation", "simplification") and old in settings:
        settings[new] = {"kind": kind, "count": settings.pop(old)}
    return dataclasses.replace(cls(**stored), experiment=settings)

  def write(self, folder: Path) -> None:
    write_versioned(folder / FILE_NAME, FORMAT_VERSION, dataclasses.asdict(self))

  def settings(self) -> dict[str, Any]:
    """Returns each setting by the path that `--set` takes."""
    return dict(_flatten(self.experiment, ""))

  def changed_sources(self, experiment: "Experiment") -> list[str]:
    """Returns the files whose loaded code is not that which was recorded."""
    loaded = {name: source.digest for name, source in user_sources(experiment).items()}
    # By content, since a plugin that was only renamed or moved computes the same.
    return [name for name, digest in loaded.items() if digest not in self.sources.values()] + [
      name for name in self.sources if name not in loaded and len(loaded) < len(self.sources)
    ]

  def rebuild(self, folder: Path) -> "Experiment":
    """Returns the experiment, whose study and plugins must be loaded already."""
    from jaxsym.training.experiment import Experiment

    try:
      with damaged_if_malformed(folder / FILE_NAME):
        return Experiment.from_json(self.experiment)
    except UnknownKind as error:
      source = self.plugins.get(error.kind, "a plugin")
      raise UserError(
        f"{folder} needs '{error.kind}' from {source}. Pass that file or module with --plugin."
      ) from None
    except UserError as error:
      raise UserError(f"Cannot open {folder}: {error}") from None


def _flatten(stored: Mapping[str, Any], path: str) -> Iterator[tuple[str, Any]]:
  yield path or "experiment", stored["kind"]
  for name, value in stored.items():
    inner = f"{path}.{name}" if path else name
    if isinstance(value, dict) and "kind" in value:
      yield from _flatten(value, inner)
    elif name != "kind":
      yield inner, value
