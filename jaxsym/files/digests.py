"""Telling files apart by their content."""

import hashlib
import os
from pathlib import Path

from jaxsym.files.errors import file_errors


def file_digest(path: str | os.PathLike[str]) -> str:
  """Returns the SHA-256 of a file, or of the names and digests of all files below a folder."""
  if (folder := Path(path)).is_dir():
    files = sorted(file for file in folder.rglob("*") if file.is_file())
    listing = "".join(f"{file_digest(file)} {file.relative_to(folder)}\n" for file in files)
    return hashlib.sha256(listing.encode()).hexdigest()
  with file_errors("read", path), open(path, "rb") as file:
    return hashlib.file_digest(file, "sha256").hexdigest()
