"""`products.json`: what the stages before training made, such as a vocabulary or a grammar."""

from pathlib import Path
from typing import Any

from jaxsym.files.versioned import read_versioned, write_versioned

FILE_NAME = "products.json"
FORMAT_VERSION = 1

# JSON values by name.
Products = dict[str, Any]


def read_products(folder: Path) -> Products:
  path = folder / FILE_NAME
  return read_versioned(path, FORMAT_VERSION) if path.exists() else {}


def write_products(folder: Path, products: Products) -> None:
  if products:
    write_versioned(folder / FILE_NAME, FORMAT_VERSION, products)
