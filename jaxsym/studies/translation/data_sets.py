"""The files that `jaxsym data fetch` gets for this study."""

from jaxsym.files.downloads import RemoteFile


def _official(path: str, sha256: str) -> RemoteFile:
  commit = "c4b756cbc010d75c912f16c42c8f15dc6b7e6c8f"
  return RemoteFile(f"scan/official/{path}", sha256, "brendenlake/SCAN", commit, path)


def _sample(percent: int, sha256: str) -> RemoteFile:
  return _official(f"simple_split/size_variations/tasks_train_simple_p{percent}.txt", sha256)


def _mcd(side: str, number: int, sha256: str) -> RemoteFile:
  name, commit = f"tasks_{side}_mcd{number}.txt", "9da9c8af84509a66e10dfbdfefb3d1e83f3d0bea"
  return RemoteFile(f"scan/mcd/{name}", sha256, "SegwangKim/SCAN", commit, f"mcd_split/{name}")


def _daxy(name: str, sha256: str) -> RemoteFile:
  repository, commit = "jlrussin/syntactic_attention", "f8219cafb75ca435f6508a441ec402498682e542"
  return RemoteFile(f"scan/daxy/{name}.txt", sha256, repository, commit, f"data/MT/{name}")


# The training side of each split of SCAN that no rule defines. The test is all other commands,
# unless it has a file too.
SCAN_TRAINING = {
  "simple": _official(
    "simple_split/tasks_train_simple.txt",
    "941bb8a088c5f53ceff12fde902dc008933cf0c4203cc672c47b5f79d73262dd",
  ),
  "simple_p1": _sample(1, "875a486ebef42d5cb601ea26107b9e6d6abbbacd9dcd822ebbc852054cc09ae6"),
  "simple_p2": _sample(2, "3f20269e04e6700ed986f60b2f471aec64c795ccbb24e7d0e28c6932c0ddf96e"),
  "simple_p4": _sample(4, "f7ef57392e45c6eb92a92841b98d6d129ce9b6625a2b560da49f579e1a9a002d"),
  "simple_p8": _sample(8, "b65598c5c9354c6c53f5aa28b6a9af7097b5b1351d36405f3497a94de6021715"),
  "simple_p16": _sample(16, "302c01e9e5e3ed30bcaeac813be9c5cd67853a546548467030f523af86ab8821"),
  "simple_p32": _sample(32, "7324fd702a56753f041e069618dc3e0fcffe13639c0991ea45f71055eda9e5c9"),
  "simple_p64": _sample(64, "5e8427016616c21d21a9f8a6826c9dcb1dbfe5dca30ad7e0786419b8f7ec6e0c"),
  "mcd1": _mcd("train", 1, "ed923d807d0d5892b58728f57872e935029368c03fc21b6748b41b7e1e20edfe"),
  "mcd2": _mcd("train", 2, "7e771bd0f8abe0867ededffba39136ead7a73259149952af65d66c106e2b2602"),
}
SCAN_TESTS = {
  "mcd1": _mcd("test", 1, "3f447ddb0154f72ea8149d33ff18e3ccd16f639842d86936eb73d214e2b18deb"),
  "mcd2": _mcd("test", 2, "d11596d89367d6e827659a1e69abc377dd67cbf5622f7c949807b4d4120ccfed"),
}
# Russin et al.'s reconstruction of the paper's sentences, from Tatoeba.
DAXY_TRAINING = _daxy("train", "91c811fa30a0170ec626b0bb0ac4404bdf70345f083712c6908bdc46054cf1c4")
DAXY_TEST = _daxy("test", "20206bd2b8d38d4b3715c39a2b4a470cec5ddfb30426462dc7231c606ff32e8c")
DAXY_PROBES = _daxy("test.daxy", "a37633e0aff91aa9efe13cd10f37f5bdaac8404b7cb4f3781217e7a7672bb5b3")

DATA_SETS = {
  "scan": (*SCAN_TRAINING.values(), *SCAN_TESTS.values()),
  "daxy": (DAXY_TRAINING, DAXY_TEST, DAXY_PROBES),
}
