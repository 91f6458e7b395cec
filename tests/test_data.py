"""Fetching data, from a server on loopback."""

import functools
import hashlib
import http.server
import socket
import threading

import pytest

from jaxsym.api import catalogue
from jaxsym.files.downloads import RemoteFile

CONTENT = b"fen,moves\n"
FILES = tuple(
  RemoteFile(
    f"toy/{name}", hashlib.sha256(CONTENT).hexdigest(), "owner/repo", "c0ffee", f"a b/{name}"
  )
  for name in ("one.csv", "two.csv")
)


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
  monkeypatch.setattr(catalogue, "data_sets", lambda: {"toy": FILES})
  monkeypatch.setenv("JAXSYM_DATA", str(tmp_path / "cache"))
  monkeypatch.setenv("no_proxy", "127.0.0.1")
  return tmp_path / "cache" / "toy"


@pytest.fixture
def served(tmp_path):
  folder = tmp_path / "owner" / "repo" / "c0ffee" / "a b"
  folder.mkdir(parents=True)
  for name in ("one.csv", "two.csv"):
    (folder / name).write_bytes(CONTENT)
  handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
  with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield folder, f"--mirror=http://127.0.0.1:{server.server_port}"
    server.shutdown()


def test_files_are_fetched_once(cli, served, cache):
  folder, mirror = served
  status, output, _ = cli("data", "fetch", mirror)
  assert status == 0 and output.splitlines() == [str(cache / "one.csv"), str(cache / "two.csv")]
  assert (cache / "two.csv").read_bytes() == CONTENT
  (folder / "one.csv").unlink()
  assert cli("data", "fetch", "toy", mirror)[:2] == (0, output)


def test_a_wrong_file_is_not_kept_and_the_users_own_is_not_replaced(cli, served, cache):
  folder, mirror = served
  (folder / "one.csv").write_bytes(b"tampered")
  status, _, errors = cli("data", "fetch", mirror)
  assert status == 2 and "wrong SHA-256" in errors
  assert [path.name for path in cache.iterdir()] == ["two.csv"]
  (cache / "one.csv").write_bytes(b"mine")
  assert "is not the pinned file" in cli("data", "fetch", mirror)[2]
  assert (cache / "one.csv").read_bytes() == b"mine"


def test_offline_it_says_which_file_to_put_where(cli, cache):
  with socket.socket() as deaf:
    deaf.bind(("127.0.0.1", 0))
    status, _, errors = cli("data", "fetch", f"--mirror=http://127.0.0.1:{deaf.getsockname()[1]}")
  assert status == 2
  for name in ("one.csv", "two.csv"):
    assert f"/owner/repo/c0ffee/a%20b/{name} at {cache / name} (no connection)" in errors
