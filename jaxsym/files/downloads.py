"""Other people's data files: pinned by commit and SHA-256, and kept in a cache folder."""

import dataclasses
import os
import urllib.parse
from pathlib import Path

import platformdirs

from jaxsym.files.digests import file_digest
from jaxsym.files.errors import UserError, file_errors
from jaxsym.files.output import local_path

GITHUB = "https://raw.githubusercontent.com"


def data_folder() -> Path:
  chosen = os.environ.get("JAXSYM_DATA")
  return local_path(chosen) if chosen else platformdirs.user_cache_path("jaxsym") / "data"


@dataclasses.dataclass(frozen=True)
class RemoteFile:
  """One file in a GitHub repository.

  Attributes:
    name: Its place below the data folder.
    path: Its place in the repository.
  """

  name: str
  sha256: str
  repository: str
  commit: str
  path: str

  def url(self, mirror: str = GITHUB) -> str:
    return f"{mirror.rstrip('/')}/{self.repository}/{self.commit}/{urllib.parse.quote(self.path)}"

  def located(self, data_set: str) -> Path:
    """Returns the file, unchecked. It never downloads."""
    if not (path := data_folder() / self.name).exists():
      raise UserError(f"{path} is missing. Run `jaxsym data fetch {data_set}`.")
    return path

  def fetched(self, data_set: str) -> Path:
    """Returns the checked file. It never downloads."""
    return self._checked(self.located(data_set))

  def fetch(self, mirror: str = GITHUB) -> Path:
    """Downloads the file unless the right one is there already. A wrong one is never replaced."""
    target = data_folder() / self.name
    with file_errors("write", target):
      if target.exists():
        return self._checked(target)
      import pooch  # Here, since reading a file that is present should not wait for it.
      import requests

      try:
        pooch.get_logger().disabled = True
        pooch.retrieve(self.url(mirror), f"sha256:{self.sha256}", target.name, target.parent)
      except requests.RequestException as error:
        status = error.response is not None and f"HTTP {error.response.status_code}"
        cause = status or "no connection"
        raise UserError(f"Put {self.url()} at {target} ({cause}).") from error
      except ValueError as error:
        raise UserError(
          f"Put {self.url()} at {target} (the download had a wrong SHA-256)."
        ) from error
    return target

  def _checked(self, path: Path) -> Path:
    if file_digest(path) != self.sha256:
      raise UserError(f"{path} is not the pinned file: its SHA-256 differs. Move it away.")
    return path
