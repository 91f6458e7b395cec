"""The SkyPilot tasks' run blocks, under bash. `make test-skypilot` checks their schema."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

import jaxsym
from tests.helpers import thorough

LAUNCH = Path(__file__).parents[2] / "launch"


@pytest.mark.parametrize("device", ["gpu", thorough("tpu")])
def test_a_run_block_refuses_a_cpu_and_otherwise_runs_its_rank(device, line_plugin, tmp_path):
  task = yaml.safe_load((LAUNCH / f"skypilot_{device}.yaml").read_text())
  sweep = tmp_path / "my bucket" / task["envs"]["SWEEP"]
  jaxsym.create_sweep(sweep, "line", seeds=[0, 1], plugins=line_plugin)
  (tmp_path / "jaxsym").symlink_to(sys.prefix)  # What the setup block installs.
  environment = os.environ | task["envs"] | {"MOUNT": str(sweep.parent), "HOME": str(tmp_path)}
  environment |= {"SKYPILOT_JOB_RANK": "1", "JAX_PLATFORMS": "cpu"}

  def run(block):
    result = subprocess.run(["bash", "-c", block], env=environment, capture_output=True, text=True)
    return result, [status.state for status in jaxsym.sweep_status(sweep)]

  subprocess.run(["bash", "-n", "-c", task["setup"]], check=True)
  refused, states = run(task["run"])
  assert refused.returncode == 2 and f"needs a {device.upper()}" in refused.stderr
  assert states == ["waiting", "waiting"]
  assert run(task["run"].replace(f"--device={device}", "--device=cpu"))[1] == [
    "waiting",
    "finished",
  ]
