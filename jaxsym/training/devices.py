"""The devices at hand: sharding, precision, compiler options and the compilation cache."""

import contextlib
import functools
import importlib.metadata
import logging
import os
import platform
from collections.abc import Callable
from typing import Any, Literal

import jax
import numpy as np
import platformdirs
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import PyTree

Precision = Literal["float32", "tensorfloat32", "bfloat16"]

AXIS = "data"

_CACHE_BYTES = 2**30
_LIBRARIES = ("jaxsym", "jax", "jaxlib", "flax", "optax", "orbax-checkpoint", "numpy")

_log = logging.getLogger(__name__)


def on_cpu() -> bool:
  return jax.default_backend() == "cpu"


@functools.cache
def split() -> NamedSharding:
  """Returns the sharding that divides the leading axis among all devices of all hosts."""
  return NamedSharding(Mesh(np.array(jax.devices()), (AXIS,)), PartitionSpec(AXIS))


def whole() -> NamedSharding:
  """Returns the sharding that gives every device a full copy."""
  return NamedSharding(split().mesh, PartitionSpec())


def replicate(tree: PyTree) -> PyTree:
  return jax.device_put(tree, whole())


def scatter(batch: PyTree) -> PyTree:
  """Divides a batch, which every host has whole, repeating examples until it divides evenly."""
  examples = len(jax.tree.leaves(batch)[0])
  if spare := -examples % jax.device_count():
    rows = np.arange(examples + spare) % examples
    batch = jax.tree.map(lambda leaf: np.asarray(leaf)[rows], batch)
  return jax.device_put(batch, split())


def gather(tree: PyTree) -> PyTree:
  """Gives every host the whole of each scattered array."""
  return multihost_utils.process_allgather(tree, tiled=True)


def on_each(function: Callable[[PyTree, PyTree, jax.Array], PyTree]) -> Callable[..., PyTree]:
  """Has each device apply `function(model, batch, count)` to its share of a scattered batch.

  The result takes a mask of the real examples, which come first, in the place of their count.
  """
  return jax.shard_map(
    lambda model, batch, real: function(model, batch, real.sum()),
    mesh=split().mesh,
    in_specs=(PartitionSpec(), split().spec, split().spec),
    out_specs=split().spec,
    check_vma=False,
  )


def precision_scope(precision: Precision) -> contextlib.AbstractContextManager[Any]:
  """Sets the precision of matrix products and convolutions. Weights and states stay float32."""
  return jax.default_matmul_precision(precision)


def compiled(function: Callable[..., Any], precision: Precision, **options: Any) -> Any:
  """Returns `jax.jit(function, **options)` at a fixed precision, tuned for the device.

  JAX takes compiler options only at the outermost `jit`, so the result cannot be nested in another.
  """

  @functools.wraps(function)
  def at_precision(*arguments: Any, **keywords: Any) -> Any:
    with precision_scope(precision):
      return function(*arguments, **keywords)

  tuned = on_cpu() and precision != "bfloat16"
  return jax.jit(at_precision, compiler_options=_cpu_options() if tuned else None, **options)


@functools.cache
def _cpu_options() -> dict[str, Any]:
  # XLA's default library for float32 products uses a second core badly when they are batched.
  options = {"xla_cpu_experimental_ynn_fusion_type": ""}
  try:
    jax.jit(lambda: (), compiler_options=options).lower().compile()
  except jax.errors.JaxRuntimeError:
    return {}  # The option is experimental, and only speed depends on it.
  return options


def enable_compilation_cache() -> None:
  """Keeps compiled programs between processes, unless the user has set up JAX's cache already."""
  if jax.config.jax_compilation_cache_dir is not None:  # type: ignore[attr-defined]
    return
  if on_cpu() and jax.process_count() > 1:
    return  # Under jax 0.12, CPU hosts can deadlock when their programs come from a cache.
  folder = platformdirs.user_cache_path("jaxsym") / "compiled"
  try:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # Private, since it holds code.
    # A write that was killed leaves an entry with no time, which JAX would never replace.
    names = set(os.listdir(folder))
    for name in names:
      if name.endswith("-cache") and name.removesuffix("cache") + "atime" not in names:
        (folder / name).unlink(missing_ok=True)
  except OSError as error:
    _log.info("Compiled programs will not be kept in %s: %s.", folder, error.strerror)
    return
  jax.config.update("jax_compilation_cache_dir", str(folder))
  jax.config.update("jax_compilation_cache_max_size", _CACHE_BYTES)
  jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)


def describe_environment() -> dict[str, Any]:
  versions = {name: importlib.metadata.version(name) for name in _LIBRARIES}
  return {
    "versions": {"python": platform.python_version(), **versions},
    "devices": [device.device_kind for device in jax.devices()],
  }
