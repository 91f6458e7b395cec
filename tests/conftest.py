import atexit
import gc
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

from jaxsym.files.garbage import collect_seldom

collect_seldom()
atexit.unregister(gc.freeze)  # With it, PyTorch lists all its objects as leaked.

# Keeps the tests, and the commands they start, out of the user's compilation cache.
_CACHE = tempfile.TemporaryDirectory()
os.environ["XDG_CACHE_HOME"] = os.environ.setdefault("JAXSYM_TEST_CACHE", _CACHE.name)

# Tests spend their time in compiling tiny programs, which these halve.
os.environ.setdefault("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")
os.environ.setdefault("JAX_TRACEBACK_IN_LOCATIONS_LIMIT", "0")

# The workers, and the commands they start, share any GPU.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


def pytest_configure():
  import jax

  # Tests call layers outside `devices.compiled`, where a GPU would round products to TF32.
  jax.config.update("jax_default_matmul_precision", "float32")


@pytest.fixture
def cli(capsys):
  """Runs a command in this process, and returns its status, stdout and stderr."""
  from jaxsym.cli.main import main

  def run(*arguments):
    capsys.readouterr()
    status = main([str(argument) for argument in arguments])
    return status, *capsys.readouterr()

  return run


@pytest.fixture
def spawn():
  """Starts a command in a new process, which is killed if the test leaves it running.

  It runs on this process's device, unless given a number of simulated CPU `devices`.
  """
  processes = []

  def start(*arguments, devices=None, **options):
    command = [sys.executable, "-m", "jaxsym", *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    simulated = {"JAX_NUM_CPU_DEVICES": str(devices), "JAX_PLATFORMS": "cpu"} if devices else {}
    environment = os.environ | simulated
    processes.append(subprocess.Popen(command, env=environment, **pipes, **options))
    return processes[-1]

  yield start
  for process in processes:
    process.kill()
    process.wait()


@pytest.fixture(scope="session")
def line_plugin():
  return str(Path(__file__).parent / "plugins" / "line.py")


@pytest.fixture(scope="session")
def train_line(line_plugin):
  """Trains the plugin's tiny experiment. Settings are keywords, with `__` for each dot."""
  import jaxsym

  def train(workdir, init_from=None, **settings):
    overrides = {name.replace("__", "."): value for name, value in settings.items()}
    return jaxsym.train(
      "line", workdir, overrides=overrides, init_from=init_from, plugins=line_plugin
    )

  return train
