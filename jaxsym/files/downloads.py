"""Other people's data files: pinned by commit and SHA-256, and kept in a cache folder."""

import dataclasses
import os
import urllib.parse
from pathlib import Path

import platformdirs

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

  def fetched(self, data_set: str) -> Path:
    """Returns the checked file. It never downloads."""
    if not (data_folder() / self.name).exists():
      raise UserError(
        f"{data_folder() / self.name} is missing. Run `jaxsym data fetch {data_set}`."
      )
    return self.fetch()

  def fetch(self, mirror: str = GITHUB) -> Path:
    """Downloads the file unless the right one is there already. A wrong one is never replaced."""
    import pooch
    import requests

    target = data_folder() / self.name
    with file_errors("write", target):
      if target.exists():
        if pooch.file_hash(str(target)) != self.sha256:
          raise UserError(f"{target} is not the pinned file: its SHA-256 differs. Move it away.")
        return target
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
