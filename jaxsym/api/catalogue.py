"""Presets and trained models by name, from the studies and from plugins."""

import dataclasses
import hashlib
import importlib
import importlib.util
import inspect
import os
import sys
import traceback
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from jaxsym.expr import data_sets as expression_data_sets
from jaxsym.files.downloads import RemoteFile
from jaxsym.files.errors import UserError, unknown_name
from jaxsym.studies import Published, pointers, regression, simplification, thinking, translation

if TYPE_CHECKING:
  from jaxsym.expr.routes import Route
  from jaxsym.training.experiment import Experiment

Plugins = Iterable[str | os.PathLike[str]]

_STUDIES: dict[str, ModuleType] = {
  "thinking": thinking,
  "translation": translation,
  "pointers": pointers,
  "simplification": simplification,
  "regression": regression,
}
_user_presets: dict[str, Callable[[], "Experiment"]] = {}


@dataclasses.dataclass(frozen=True)
class PresetInfo:
  """One line of `jaxsym list`.

  Attributes:
    trained: Whether a trained model ships under this name.
  """

  name: str
  study: str
  trained: bool
  summary: str


def preset[Builder: Callable[[], "Experiment"]](builder: Builder) -> Builder:
  """Registers a function that returns an experiment, under the function's name."""
  name = builder.__name__
  taken = _user_presets.get(name)
  if _study_of(name) or (taken and taken.__module__ != builder.__module__):
    raise UserError(f"There is already a preset named '{name}'. Rename yours.")
  _user_presets[name] = builder
  return builder


def list_presets(plugins: Plugins = ()) -> list[PresetInfo]:
  """Returns every preset: the twin of `jaxsym list`."""
  load_plugins(plugins)
  trained = trained_models()
  built_in = [
    PresetInfo(name, study, name in trained, summary)
    for study, package in _STUDIES.items()
    for name, summary in package.PRESETS.items()
  ]
  return built_in + [
    PresetInfo(name, "plugin", False, (inspect.getdoc(builder) or "").partition("\n")[0])
    for name, builder in _user_presets.items()
  ]


def experiment(name: str, overrides: Mapping[str, Any] | None = None) -> "Experiment":
  """Returns a preset's settings, with any overrides by dotted path."""
  from jaxsym.training.config import convert
  from jaxsym.training.experiment import Experiment

  if study := _study_of(name):
    builder = getattr(load_study(study), name)
  elif name in _user_presets:
    builder = _user_presets[name]
  else:
    raise unknown_name("preset", name, [info.name for info in list_presets()])
  return convert(builder(), Experiment, f"The result of the preset {name}").override(
    overrides or {}
  )


def trained_models() -> dict[str, Path]:
  return {
    folder.name: folder
    for package in _STUDIES.values()
    for folder in Path(package.__path__[0]).glob("trained/*")
  }


def data_sets() -> dict[str, tuple[RemoteFile, ...]]:
  packages = [*_STUDIES.values(), expression_data_sets]
  return {name: files for package in packages for name, files in package.DATA_SETS.items()}


def route(name: str) -> "Route":
  """Returns the default settings of a way to generate data: any concrete `Route`, by its name."""
  from jaxsym.expr.routes import Route
  from jaxsym.training.config import kinds

  for module in translation.ROUTE_MODULES:
    importlib.import_module(module)
  known = {kind.__name__.lower(): kind for kind in kinds(Route)}  # type: ignore[type-abstract]
  if name.lower() not in known:
    raise unknown_name("route", name, known)
  return known[name.lower()]()


def fractions() -> set[str]:
  """Returns the fields of results that are fractions, which tables show as percentages."""
  return {"accuracy"}.union(*(package.FRACTIONS for package in _STUDIES.values()))


def published(
  study: str | None, settings: Mapping[str, Any], test: Mapping[str, Any]
) -> Published | None:
  """Returns the paper's figure for an experiment's result on one test, if there is one."""
  return _STUDIES[study].published(settings, test) if study in _STUDIES else None


def load_study(name: str) -> ModuleType:
  """Defines a built-in study's classes, and returns its presets. No other name is imported."""
  if name not in _STUDIES:
    raise UserError(f"This release has no study named '{name}'. Upgrade jaxsym.")
  return importlib.import_module(f"{_STUDIES[name].__name__}.presets")


def _study_of(name: str) -> str | None:
  return next((study for study, package in _STUDIES.items() if name in package.PRESETS), None)


def load_plugins(plugins: Plugins) -> None:
  """Imports each Python file or module, once."""
  for plugin in map(str, [plugins] if isinstance(plugins, str | os.PathLike) else plugins):
    is_file = plugin.endswith(".py") or os.sep in plugin
    if is_file and not (plugin.endswith(".py") and os.path.isfile(plugin)):
      raise UserError(f"The plugin {plugin} is not an existing .py file.")
    try:
      if is_file:
        _import_file(Path(plugin).resolve())
      else:
        importlib.import_module(plugin)
    except Exception as error:  # A plugin is the user's code, so any failure is theirs to mend.
      frames = traceback.extract_tb(error.__traceback__)
      lines = [frame.lineno for frame in frames if frame.filename == os.path.realpath(plugin)]
      place = f", line {lines[-1]}" if lines else ""
      raise UserError(f"Plugin {plugin}{place}: {type(error).__name__}: {error}") from error


def is_file_plugin(module: ModuleType) -> bool:
  return module.__name__ == _module_name(Path(module.__file__ or ""))


def _module_name(path: Path) -> str:
  """Names a file by its path, so that it shadows no module and two files may share a name."""
  return f"{path.stem.replace('.', '_')}_{hashlib.sha256(bytes(path)).hexdigest()[:8]}"


def _import_file(path: Path) -> None:
  name = _module_name(path)
  imported = sys.modules.get(path.stem)
  if name in sys.modules or getattr(imported, "__file__", None) == str(path):
    return
  if str(path.parent) not in sys.path:
    sys.path.append(str(path.parent))  # For the files beside it. Last, so that they shadow nothing.
  spec = importlib.util.spec_from_file_location(name, path)
  assert spec and spec.loader
  sys.modules[name] = module = importlib.util.module_from_spec(spec)
  try:
    spec.loader.exec_module(module)
  except BaseException:
    del sys.modules[name]
    raise
