"""Real expressions that `jaxsym data fetch` gets."""

from jaxsym.files.downloads import RemoteFile

_CAVIAR = "caviar-trs/caviar", "968f4b1267b6c9a7183a6f722c77b16d9274d385"
_HALIDE = "halide/Halide", "29196bc88a715e4aff5aa16ab6068491dbab0128"
_WIKIPEDIA = "LeonelFNR/Probability-Tree-and-BMS", "e07c59dc9a2fd454eda7bfa400e5a5916aa42f7f"


def _file(folder: str, source: tuple[str, str], path: str, sha256: str) -> RemoteFile:
  return RemoteFile(f"simplify/{folder}/{path.rpartition('/')[2]}", sha256, *source, path)


# CC BY-SA 4.0.
WIKIPEDIA = _file(
  "formulas/wikipedia_cc_by_sa",
  _WIKIPEDIA,
  "Process-Formulas/data/named_equations.wiki.parsed",
  "b4bc9681ed2af5bf0baab2c5defa7dffb8be5880a8208655faf649b803a4cd17",
)
# Each input, with what Halide's own simplifier made of it.
HALIDE_OUTPUTS = _file(
  "caviar",
  _CAVIAR,
  "data/prefix/local_laplacian_prefix.csv",
  "a3b49cd5626e993be3ae4ce684eeeaf70b433dea26a3ebb44d64236d7214b146",
)

DATA_SETS = {
  "formulas": (WIKIPEDIA,),
  "halide": (
    HALIDE_OUTPUTS,
    _file(
      "caviar",
      _CAVIAR,
      "data/infix/lasteval.csv",
      "d2b03a70167880c785800b6e3c691af9ba36680a83e512236022bf30afcabf3f",
    ),
    _file(
      "halide",
      _HALIDE,
      "apps/super_simplify/failed_proofs.txt",
      "b94fc538faafe1f418e6751ecb92741212f68272de878e78ba76db92477b3cd3",
    ),
    _file(
      "halide",
      _HALIDE,
      "apps/super_simplify/data/google_exprs.txt",
      "0ea8a435c9e9300846439faff53af4b94b47ef20ddf7a9090340d73b8451a417",
    ),
    _file(
      "halide",
      _HALIDE,
      "apps/super_simplify/data/gpu_non_monotonic.txt",
      "a06ca992a2a26ecc80517e0abfd75a79337ed8577e142aad5e67b13bd3bac1dd",
    ),
    _file(
      "halide",
      _HALIDE,
      "apps/super_simplify/data/karima_gpu.txt",
      "173a8dc3c27b81aae8bf155bfb91921ca41064d10270e61b1e87f58003fac61c",
    ),
    _file(
      "halide",
      _HALIDE,
      "apps/super_simplify/data/three_op_sequences_with_constants.txt",
      "2aa5331607be5724577012de15903fc12508ee43a86d42ecb53bfc5ed31ca2eb",
    ),
  ),
}
