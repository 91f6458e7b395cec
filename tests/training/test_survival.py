"""Signals, rival jobs, damaged files and full disks, mostly against real processes."""

import resource
import shutil
import signal
import subprocess

import pytest

import jaxsym
from jaxsym import UserError
from jaxsym.training.run_directory import RunDirectory
from tests.helpers import final_state, wait_for


@pytest.fixture(scope="module")
def unbroken(train_line, tmp_path_factory):
  workdir = tmp_path_factory.mktemp("unbroken")
  train_line(workdir)
  return workdir


@pytest.fixture
def start(spawn, line_plugin, tmp_path):
  flags = ["--preset=line", f"--plugin={line_plugin}", f"--workdir={tmp_path}", "--set=pause=0.1"]
  return lambda **options: spawn("train", *flags, **options)


def test_kill_9_even_mid_save_resumes_bit_for_bit(start, train_line, unbroken, tmp_path):
  for moment in ("metrics.jsonl", "checkpoints/[18]*.incomplete", "checkpoints/160"):
    process = start()
    wait_for(process, tmp_path, moment, interval=0.001)
    process.kill()
    assert process.wait() == -signal.SIGKILL
  with (tmp_path / "metrics.jsonl").open("a") as file:
    file.write('{"step": 13')
  train_line(tmp_path, pause=0.1)
  assert final_state(tmp_path) == final_state(unbroken)
  assert all(path.name.isdecimal() for path in (tmp_path / "checkpoints").iterdir())


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_saves_and_a_rival_is_refused(number, start, train_line, unbroken, tmp_path):
  process = start()
  wait_for(process, tmp_path, "metrics.jsonl")
  process.send_signal(signal.SIGSTOP)
  with pytest.raises(UserError, match="Another job is training"):
    train_line(tmp_path, pause=0.1)
  process.send_signal(number)
  process.send_signal(signal.SIGCONT)
  _, errors = process.communicate()
  assert process.returncode == 128 + number and "Traceback" not in errors
  step = RunDirectory(tmp_path).checkpoints.steps()[-1]
  assert f"Stopped at step {step}, which is saved" in errors
  train_line(tmp_path, pause=0.1)
  assert final_state(tmp_path) == final_state(unbroken)


@pytest.mark.parametrize("damage", ["flip", "truncate", "delete"])
def test_a_damaged_checkpoint_is_named_and_can_be_left_behind(
  damage, train_line, unbroken, tmp_path
):
  shutil.copytree(unbroken, tmp_path, dirs_exist_ok=True)
  latest = tmp_path / "checkpoints" / "200"
  for path in (latest / "weights").rglob("d/*"):
    content = path.read_bytes()
    path.write_bytes(bytes(byte ^ 1 for byte in content) if damage == "flip" else content[:5])
    if damage == "delete":
      path.unlink()
  for attempt in (lambda: jaxsym.load(tmp_path, "latest"), lambda: train_line(tmp_path)):
    with pytest.raises(UserError, match=r"checkpoints/200 is damaged.*160"):
      attempt()
  shutil.rmtree(latest)
  train_line(tmp_path)
  assert final_state(tmp_path) == final_state(unbroken)


def test_a_run_goes_on_without_its_best_checkpoint(train_line, tmp_path):
  best = train_line(tmp_path, best_slope=0).model.step
  shutil.rmtree(tmp_path / "checkpoints" / str(best))
  assert best < train_line(tmp_path, best_slope=0).model.step == 200


def test_a_checkpoint_that_a_bucket_renamed_halfway_is_dropped(train_line, unbroken, tmp_path):
  shutil.copytree(unbroken, tmp_path, dirs_exist_ok=True)
  shutil.rmtree(tmp_path / "checkpoints" / "200" / "optimiser")
  (tmp_path / "checkpoints" / "200.incomplete").touch()
  assert jaxsym.load(tmp_path, "latest").step == 160
  train_line(tmp_path)
  assert final_state(tmp_path) == final_state(unbroken)


def complaints(errors):
  # JAX warns for itself if its compilation cache does not fit either.
  return sum("File too large" in line and "compilation" not in line for line in errors.splitlines())


def test_a_full_disk_gives_one_message_and_the_run_resumes(start, train_line, unbroken, tmp_path):
  process = start()
  wait_for(process, tmp_path, "checkpoints/40")
  # The kernel then fails writes as it does on a full disk, with another error number.
  resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (100, 100))
  _, errors = process.communicate()
  assert process.returncode == 2
  assert complaints(errors) == 1 and "Traceback" not in errors
  train_line(tmp_path, pause=0.1)
  assert final_state(tmp_path) == final_state(unbroken)


def test_a_checkpoint_that_does_not_fit_gives_one_message(
  spawn, line_plugin, tmp_path, tmp_path_factory, monkeypatch
):
  # The limit can tear an entry of the compilation cache, after which other tests could add none.
  monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
  flags = ["--preset=line", f"--plugin={line_plugin}", f"--workdir={tmp_path}", "--set=pause=0.1"]
  process = spawn("train", *flags, "--set=training.batch_size=20000")
  wait_for(process, tmp_path, "metrics.jsonl")
  resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (20_000, 20_000))
  _, errors = process.communicate()
  assert process.returncode == 2 and "Traceback" not in errors
  assert "Cannot save the checkpoint" in errors.splitlines()[-1]
  assert complaints(errors) == 1


def test_a_torn_entry_does_not_stop_the_compilation_cache(spawn, tmp_path, monkeypatch):
  monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
  # Programs that compile at once are not kept.
  monkeypatch.setenv("JAX_DISABLE_MOST_OPTIMIZATIONS", "0")
  (cache := tmp_path / "jaxsym" / "compiled").mkdir(parents=True)
  (torn := cache / "jit_step-0123-cache").write_bytes(b"cut sh")
  _, errors = spawn("solve", "--model=prefix_sums", "-", stdin=subprocess.PIPE).communicate("11")
  assert "Warning" not in errors and any(cache.glob("*-atime")) and not torn.exists()
