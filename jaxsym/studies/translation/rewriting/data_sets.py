"""The files of Piotrowski et al. (2019). `checksums.txt` lists them."""

from pathlib import Path

from jaxsym.files.downloads import RemoteFile

_REPOSITORY = "BartoszPiotrowski/rewriting-with-NNs", "a71e6aa7a9cfbba5e9f4c7037a92625cc0a78a39"
_LISTED = (
  line.split() for line in Path(__file__).with_name("checksums.txt").read_text().splitlines()
)
_FILES = {
  name: RemoteFile(f"simplify/piotrowski/{name}", sha256, *_REPOSITORY, f"data/{name}")
  for sha256, name in _LISTED
}
_FOLDERS = {"aim": "AIM", "polynomials": "polynomial"}

DATA_SETS = {
  data_set: tuple(file for name, file in _FILES.items() if name.startswith(folder))
  for data_set, folder in _FOLDERS.items()
}
AIM_SETS = tuple(dict.fromkeys(name.split("/")[1] for name in _FILES if name.startswith("AIM")))
# Each set's held-out parts. The first is its test.
POLYNOMIAL_PARTS = {f"poly{n}": ("test", "valid") if n <= 2 else ("valid",) for n in range(1, 7)}


def fetched(stem: str) -> Path:
  """Checks a `.before` and an `.after` file, and returns the first."""
  data_set = next(name for name, folder in _FOLDERS.items() if stem.startswith(folder))
  _FILES[f"{stem}.after"].fetched(data_set)
  return _FILES[f"{stem}.before"].fetched(data_set)
