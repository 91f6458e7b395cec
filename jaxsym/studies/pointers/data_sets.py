"""The files that `jaxsym data fetch` gets for this study, and TSPLIB's optimal lengths."""

from jaxsym.files.downloads import RemoteFile

# By name: the points' fingerprint, the optimal length (Reinelt 1991) and the file's SHA-256.
_TSPLIB = {
  "berlin52": (
    "9416a5c12e8d",
    7542,
    "8496a5838133e3c3eb25a9fa8893b1ac302593fc8dc325350643a0cabd8abadc",
  ),
  "bier127": (
    "9f10e18fb730",
    118282,
    "a4c944ca4b32fc9facd00ab664e47ebc37853f4349b971e5094cea4215ff71da",
  ),
  "ch130": (
    "0de8287a13be",
    6110,
    "b9304715dff0085925598a51f36c24b7cf390cb991bd8262f061dd7497bd8742",
  ),
  "d198": (
    "aad34e60a2b9",
    15780,
    "d4383f7a91eabb83f8b1be9b4b7bf98bf15f8c87851ad99e6aa6719046d414df",
  ),
  "eil101": (
    "9c1018cd2525",
    629,
    "537eb4836839ec6e4ff02fb9ca6833fa083a398b5fbb076b05954f0cbb7053c4",
  ),
  "eil51": (
    "8301d1e1bd0b",
    426,
    "66c05ad077ffd64d5778e358bbd16be049f8c8ae880cbd24f034487331d1ccce",
  ),
  "kroA100": (
    "2ac6fefdc549",
    21282,
    "e103100c1cf31dfc06be95a9d04011b5a8753bb65a3339594ca34404e574bdf5",
  ),
  "kroA150": (
    "46fd62632e90",
    26524,
    "acfeddc0cf4dd78ae69dd0c379b52b4031a4a8daa61a0cab3f46c1e3e2a616ba",
  ),
  "kroA200": (
    "64b99d61f987",
    29368,
    "fd1f7640e823286826796bfccd103787c25f0b52e7275fae7eabf286303c0cbe",
  ),
  "kroC100": (
    "2e6912fbac46",
    20749,
    "aef750b8051e011df3b0fae21f4d71273cf129bcf7f2a9b697c2406bcaec68d2",
  ),
  "pr76": (
    "9c0bf709927c",
    108159,
    "5746518c9358041835e887663ad6c8b65432ff4b21eabf69e46417b4324ddcec",
  ),
  "rat99": (
    "4e92a523d5fb",
    1211,
    "f880e9afe0b655b5b0deae0b8835a5b48622172e28a1c1fc9bf70100cb97b46a",
  ),
  "rd100": (
    "33df6b3975fa",
    7910,
    "6f62863c4f5d9fe1d7226077923716b8d0ba76d58bae7eb65fdaff127c5cdf5c",
  ),
  "st70": ("52003c9feb14", 675, "60c09e8886609bf22d6dc699fe7d7aa1924207d084578aad1a377ec65cf15b1b"),
  "u159": (
    "4a451844a3d5",
    42080,
    "1659117da1c9b76e2d63a2a622a3991660a1df655c03f31bb9b2e95f5c7e0365",
  ),
}
_TSPLIB_COMMIT = "775541365dc3f7f3cd6faa8d0e206036d2c45e0e"

# Only scoring reads these.
OPTIMA = {points: length for points, length, _ in _TSPLIB.values()}

DATA_SETS = {
  "pointers": (
    RemoteFile(
      name="pointers/convex_hull_5_test.txt",
      sha256="0e5ba4d58c21f035a18c72403ffc1ef0a4525e8b407369bcb5f4b564561df99e",
      repository="JoseVillagranE/Pointer-Networks",
      commit="1b57f8e4f654f08b83e299807820e76efa7f1f3a",
      path="data/convex_hull_5_test.txt",
    ),
    RemoteFile(
      name="pointers/tsp200_test_concorde.txt",
      sha256="62c8ca9974798768df647d9f0b4e88004e9fd74a0d867fa5e0afe115cafe722f",
      repository="Spider-scnu/TSP",
      commit="729c52e92693f077ad9761aa3803327758c7d435",
      path="MCTS-CPUver/tsp-200-500-1000/tsp200_test_concorde.txt",
    ),
    RemoteFile(
      name="pointers/tsp_10_test_exact.txt",
      sha256="31ce95d4227e24a23d2d81972cf002b9c18cc2ac11c9f7fbd9da80d6e7b76be8",
      repository="jaykim1409/ptrnetwork",
      commit="4022039b36c4be2c1ac6311d9b1abc7496042fc0",
      path="data/tsp_10_test_exact.txt",
    ),
  ),
  "tsplib": tuple(
    RemoteFile(
      f"pointers/tsplib/{name}.tsp", sha256, "mastqe/tsplib", _TSPLIB_COMMIT, f"{name}.tsp"
    )
    for name, (_, _, sha256) in _TSPLIB.items()
  ),
}
