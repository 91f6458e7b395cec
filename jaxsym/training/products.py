"""`products.json`: what the stages before training made, such as a vocabulary or a grammar."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from jaxsym.files.errors import UserError
from jaxsym.files.versioned import read_versioned, write_versioned

FILE_NAME = "products.json"
FORMAT_VERSION = 1

# JSON values by name.
Products = dict[str, Any]


def read_products(folder: Path, needed: Collection[str]) -> Products:
  path = folder / FILE_NAME
  products = read_versioned(path, FORMAT_VERSION) if needed or path.exists() else {}
  if absent := [name for name in needed if name not in products]:
    raise UserError(f"{path} is damaged: it has no '{absent[0]}'.")
  return products


def write_products(folder: Path, products: Products) -> None:
  if products:
    write_versioned(folder / FILE_NAME, FORMAT_VERSION, products)
