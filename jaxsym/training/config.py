"""Typed, frozen settings that check themselves, turn into JSON, and take `path=value` overrides."""

import abc
import dataclasses
import functools
import inspect
import typing
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Self

import pydantic

from jaxsym.files.errors import UserError, unknown_name

Count = Annotated[int, pydantic.Field(gt=0, lt=2**31)]
Natural = Annotated[int, pydantic.Field(ge=0, lt=2**31)]
Positive = Annotated[float, pydantic.Field(gt=0, allow_inf_nan=False)]
NonNegative = Annotated[float, pydantic.Field(ge=0, allow_inf_nan=False)]
Fraction = Annotated[float, pydantic.Field(ge=0, le=1)]
DropoutRate = Annotated[float, pydantic.Field(ge=0, lt=1)]


_defined: dict[tuple[str, str], type[Config]] = {}


class UnknownKind(UserError):
  """Stored settings name a class that no imported code defines."""

  def __init__(self, kind: str) -> None:
    super().__init__(f"No loaded code defines '{kind}'.")
    self.kind = kind


@typing.dataclass_transform(kw_only_default=True, frozen_default=True)
class Config(abc.ABC):
  """Base of all settings. Each subclass becomes a frozen dataclass, with no decorator.

  Fields are converted to their annotated types and checked on construction. A field annotated with
  a `Config` class takes any subclass, which is stored, and chosen in an override, by its name.
  """

  def __init_subclass__(cls) -> None:
    dataclasses.dataclass(frozen=True, kw_only=True)(cls)
    _defined[cls.__module__, cls.__qualname__] = cls

  def __post_init__(self) -> None:
    for name, annotation in _fields(type(self)).items():
      label = f"{type(self).__name__}.{name}"
      object.__setattr__(self, name, convert(getattr(self, name), annotation, label))
    self.check()

  def check(self) -> None:
    """Raises a `UserError` if fields that are each valid do not fit together."""

  def replace(self, **changes: Any) -> Self:
    return dataclasses.replace(self, **changes)  # type: ignore[type-var]

  def override(self, changes: Mapping[str, Any]) -> Self:
    """Returns a copy with each dotted path set to its value, which may be given as text.

    The changes are checked together, so their order does not matter.
    """
    return _override(self, convert(changes, dict[str, Any], "overrides"), prefix="", paths=[])

  def parts(self, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yields the dotted path and value of every field, at any depth."""
    for name in _fields(type(self)):
      value = getattr(self, name)
      yield prefix + name, value
      if isinstance(value, Config):
        yield from value.parts(f"{prefix}{name}.")

  def to_json(self) -> dict[str, Any]:
    stored: dict[str, Any] = {"kind": type(self).__name__}
    for name, annotation in _fields(type(self)).items():
      value = getattr(self, name)
      nested = isinstance(value, Config)
      stored[name] = (
        value.to_json() if nested else _adapter(annotation).dump_python(value, mode="json")
      )
    return stored

  @classmethod
  def from_json(cls, stored: Mapping[str, Any]) -> Self:
    """Rebuilds settings from classes that are already defined; it imports nothing."""
    values = dict(stored)
    kind = _find_kind(cls, values.pop("kind"))
    for name, annotation in _fields(kind).items():
      if _is_config(annotation) and name in values:
        values[name] = annotation.from_json(values[name])
    return kind(**values)


def convert(value: Any, annotation: Any, label: str) -> Any:
  """Returns `value` as the annotated type, or raises a `UserError` that begins with `label`."""
  if _is_config(annotation):
    if not isinstance(value, annotation):
      raise UserError(f"{label} must be a {annotation.__name__}, not {value!r}.")
    return value
  try:
    return _adapter(annotation).validate_python(value)
  except pydantic.ValidationError as error:
    causes = dict.fromkeys(each["msg"] for each in error.errors()[:2])  # A union has several.
    raise UserError(f"{label} cannot be {value!r}. {'. Or: '.join(causes)}.") from None


@functools.cache
def _fields(kind: Any) -> dict[str, Any]:
  annotations = typing.get_type_hints(kind, include_extras=True)
  fields = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()
  return {field.name: annotations[field.name] for field in fields}


@functools.cache
def _adapter(annotation: Any) -> pydantic.TypeAdapter[Any]:
  return pydantic.TypeAdapter(annotation)


def _is_config(annotation: Any) -> bool:
  return inspect.isclass(annotation) and issubclass(annotation, Config)


def kinds[Kind: Config](base: type[Kind]) -> list[type[Kind]]:
  return [
    kind for kind in _defined.values() if issubclass(kind, base) and not inspect.isabstract(kind)
  ]


def _find_kind[Kind: Config](base: type[Kind], name: str) -> type[Kind]:
  matches = [kind for kind in kinds(base) if kind.__name__ == name]
  if not matches:
    raise UnknownKind(name)
  if len(matches) > 1:
    modules = " and ".join(kind.__module__ for kind in matches)
    raise UserError(f"{modules} each define a {base.__name__} named '{name}'. Rename one.")
  return matches[0]


def _override[Kind: Config](
  config: Kind, changes: Mapping[str, Any], prefix: str, paths: list[str]
) -> Kind:
  fields = _fields(type(config))
  paths = [path for path in paths if not path.startswith(prefix)]
  paths += [path for path, _ in config.parts(prefix)]
  direct: dict[str, Any] = {}
  nested: dict[str, dict[str, Any]] = {}
  for path, value in changes.items():
    name, dot, rest = path.partition(".")
    if name not in fields or (dot and not _is_config(fields[name])):
      # A right name under the wrong parent is nearer than any respelling.
      moved = [known for known in paths if known.split(".")[-1] == path.split(".")[-1]]
      raise unknown_name("setting", prefix + path, moved or paths)
    if dot:
      nested.setdefault(name, {})[rest] = value
    elif isinstance(value, str) and _is_config(fields[name]):
      direct[name] = _recast(getattr(config, name), fields[name], value)
    else:
      direct[name] = convert(_parse(value, fields[name]), fields[name], prefix + name)
  for name, inner in nested.items():
    part = direct.get(name, getattr(config, name))
    direct[name] = _override(part, inner, f"{prefix}{name}.", paths)
  return config.replace(**direct)


def _recast[Kind: Config](current: Config, base: type[Kind], name: str) -> Kind:
  """Makes the named kind, with the fields that it shares with `current` and that had been set."""
  try:
    kind = _find_kind(base, name)
  except UnknownKind:
    raise unknown_name(base.__name__.lower(), name, [k.__name__ for k in kinds(base)]) from None
  values = {field: getattr(current, field) for field in _fields(type(current))}
  chosen = {field for field in values if values[field] != getattr(type(current), field, None)}
  return kind(**{field: values[field] for field in chosen & _fields(kind).keys()})


def _parse(value: Any, annotation: Any) -> Any:
  """Reads the forms that pydantic does not: lists and none as text, and a list of one."""
  options = (annotation, *typing.get_args(annotation))
  takes_list = any(typing.get_origin(option) is tuple for option in options)
  if not isinstance(value, str):
    return [value] if takes_list and isinstance(value, int | float) else value
  if value.lower() in ("none", "null") and type(None) in options:
    return None
  if takes_list:
    return value.strip("[]()").replace(",", " ").split()
  return value
