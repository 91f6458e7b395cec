import numpy as np
import pytest

from jaxsym import UserError
from jaxsym.files.text import split_lines
from jaxsym.studies.pointers.instances import Instance
from jaxsym.studies.pointers.reading import parse_instances, read_instances

POINTS = [[0, 0.5], [10, -2], [3, 4]]
TSPLIB = "NAME: t\nTYPE: TSP\nDIMENSION: 3\nEDGE_WEIGHT_TYPE: EUC_2D\n"
TSPLIB += "NODE_COORD_SECTION\n1 0 .5\n2 10 -2\n3 3 4\n"


def parse(text):
  return parse_instances(split_lines(text, "f"))


@pytest.mark.parametrize(
  "text",
  [
    "0 0.5 10 -2 3 4 output 1 2 3 1 ",
    "Three points\n\n0 .5 1e1 -2 +3 4 OUTPUT 1 2 3",
    "0,0.5,10,-2,3,4",
    "0\t0.5\t10\t-2\t3\t4\toutput\t1\t2\t3",
    "0 0.5\n10 -2\n\n3 4",
    "x,y\n0,0.5\n10,-2\n,\n3,4",
    'Survey of May\n"name";"Y";"X"\na;0,5;0\nb;-2;10\nc;4;3',
    "east\tnorth\n0\t0.5\n10\t-2\n3\t4",
    ",x,y\n0,0,0.5\n1,10,-2\n2,3,4",
    "# x y\n0 0.5\n10 -2\n3 4",
    "# A survey\n# y x\n#9 9\n0.5 0\n# Moved:\n# 7 7\n-2 10\n4 3",
    "x;y\n0;0,5\n10;\N{MINUS SIGN}2\n#9;9\n3;4",
    'road_section,x,y,note\n"Paris, FR",0,0.5,\nb,10,-2,far\nc,3,4',
    "x\ty\n1\t0\t0,5\n2\t10\t-2\n3\t3\t4",
    "(0; 0,5)\n(10; -2)\n(3,0; 4,0)",
    "0,0 0,5\n10,0 -2,0\n3,0 4,0",
    '"0","0,5"\n10,-2\n3,4',
    "[\n[0, 0.5]\n[10, -2]\n[3, 4]\n]",
    TSPLIB + "\x1e\nEOF",
    "name : t\nTYPE: TSP (x)\nCOMMENT: a: b\nEDGE_WEIGHT_TYPE : euc_2d\nNODE_COORD_SECTION:\n"
    "  2  1.0e+01 -2\n 1 0 0.5\n3\t3\t4",
  ],
)
def test_every_form_gives_the_same_points(text):
  (instance,) = parse(text)
  assert instance.points.tolist() == POINTS


@pytest.mark.parametrize(
  ("text", "message"),
  [
    ("0 0 1 1 2 2\n0 0 1 1 2", "line 2: there are 5 coordinates"),
    ("0 0 1 nan 2 2", "line 1: a coordinate is nan"),
    ("nan 0\n1 1\n2 0", "line 1: a coordinate is nan"),
    ("0 0 1 1 2 2 output 0 1 2", "the index '0' is not one of 1 to 3"),
    ("x,y\n1,2\n3,four", "line 3: 'four' is not a number"),
    ("1,2\n3,4,5\n6,7", "line 2: expected 2 columns"),
    ("1 0 0\n2 1 1\n3 1 0", "needs headings that include x and y"),
    ("id,lon,lat,a,b,c\n1,2,3,4,5,6", "a table of 6 columns needs headings"),
    ("0,0;4,0;2,1;4,4;0,4;3,3", "commas may part numbers or mark decimals"),
    ("0,1 0,2 0,9 0,3 0,5 0,8", "commas may part numbers or mark decimals"),
    ("1,200\t950\n3\t4\n5\t1", "may mark decimals or thousands"),
    ("1.200;0,5\n3;4\n5;1", "the point in '1.200' may mark decimals or thousands"),
    ("NA,NA\n1,2\n3,4", "line 1: 'NA' is not a number"),
    ("x,y\nmissing,2\n3,4", "line 2: 'missing' is not a number"),
    ("0 0 " * 5001, "over the limit of 5,000 points"),
    ("0 0\n" * 6000 + '"', "over the limit of 5,000 points"),
    (TSPLIB + "".join(f"{n} 0 0\n" for n in range(4, 6000)), "line 5006: .* 5,000 points"),
    (TSPLIB.replace("EUC_2D", "GEO"), "line 4: GEO is not a straight distance"),
    (TSPLIB.replace("EUC_2D", "EXPLICIT"), "EXPLICIT is not"),
    (TSPLIB.replace(": TSP", ": CVRP"), "the type is CVRP"),
    (TSPLIB.replace("3 3 4\n", ""), "DIMENSION is 3, but 2 cities"),
    (TSPLIB.replace("3 3 4", "2 3 4"), "line 8: expected a new city"),
  ],
  ids=lambda value: value[:40],
)
def test_a_bad_file_names_its_line_and_cause(text, message):
  with pytest.raises(UserError, match=message):
    parse(text)


def test_lengths_are_rounded_edge_by_edge_as_tsplib_does():
  points = np.array([[0, 0], [2.5, 0], [2.5, 6.2]])  # Edges of 2.5, 6.2 and 6.685.
  lengths = [Instance(points, metric=m).length(np.arange(3)) for m in ("EUC_2D", "CEIL_2D", "ATT")]
  assert lengths == [3 + 6 + 7, 3 + 7 + 7, 1 + 2 + 3]


def test_an_archive_gives_points_and_optima(tmp_path):
  np.savez(tmp_path / "a.npz", coords=[POINTS], length=[7])
  (instance,) = read_instances(tmp_path / "a.npz")
  assert (instance.points.tolist(), instance.optimum) == (POINTS, 7)
  np.savez(tmp_path / "a.npz", coords=POINTS)
  with pytest.raises(UserError, match="must hold finite `coords`"):
    read_instances(tmp_path / "a.npz")


def test_a_broken_archive_is_refused(tmp_path):
  np.savez(path := tmp_path / "a.npz", coords=[POINTS])
  data = bytearray(path.read_bytes())
  data[data.index(b"PK\1\2") + 10] = 99  # No such method of compression.
  path.write_bytes(data)
  with pytest.raises(UserError, match="must hold finite `coords`"):
    read_instances(path)
