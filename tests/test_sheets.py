import datetime
import logging
import subprocess
import sys
import zipfile

import numpy as np
import openpyxl
import pytest

from jaxsym import UserError
from jaxsym.files import sheets
from jaxsym.files.sheets import parse_table, read_table
from jaxsym.files.text import split_lines

VALUES = [[0.5, -2], [10, 1e-20], [3, 6.02e23]]
BODY = "0.5,-2\n10,1e-20\n3,6.02e23\n"
SPACED = BODY.replace(",", "  ")
NAN = np.nan


def parse(text):
  return parse_table(split_lines(text, "f"))


@pytest.mark.parametrize(
  ("text", "names"),
  [
    (BODY, ("x1", "x2")),
    ("N,E\n" + BODY, ("N", "E")),
    ("Na,rain_%\n" + BODY, ("Na", "rain_%")),
    ("t,2019\n" + BODY, ("t", "2019")),
    ("m,m\n" + BODY, ("m", "m (column 2)")),
    ("Trial 4\nOperator,Ann\n\n,\na,b\n" + BODY, ("a", "b")),
    ("Trial of May,\n" + BODY, ("x1", "x2")),
    ("a,T\n-,-\n" + BODY, ("a", "T")),
    ("Operator,Ann\nV,I\n" + BODY, ("V", "I")),
    ("a,T\nAU,days\n" + BODY, ("a", "T")),
    ("a,T\n[furlong],1\n" + BODY, ("a", "T")),
    ('"mass,\ndry","the ""b"""\n' + BODY, ("mass, dry", 'the "b"')),
    ("# Made in May\n# a b\n" + SPACED + "# The end", ("a", "b")),
    ("# Made in May\n" + SPACED, ("x1", "x2")),
    ("Planet data\naxis period\n---- ----\n" + SPACED, ("axis", "period")),
    ("dry mass   top speed\n" + SPACED, ("dry mass", "top speed")),
    ("mass (kg) t [s]\n" + SPACED, ("mass (kg)", "t [s]")),
    ("a b\n0,5 -2\n10 1e-20\n3 6,02e23", ("a", "b")),
    ("sep=;\na;b;\n0,5;\u22122;\n10;1E\u221220;\n3;6,02D+23;", ("a", "b")),
    (',a,b\n,"0,5",-2\n,10,1e-20\n,3,"6,02e23"', ("a", "b")),
    ("a,\tb\n" + BODY.replace(",", ",\t"), ("a", "b")),
  ],
)
def test_every_form_gives_the_same_table(text, names):
  table = parse(text)
  assert (table.names, table.values.tolist()) == (names, VALUES)
  assert (table.text, table.unnamed, table.has_header) == ({}, (), names[0] != "x1")


@pytest.mark.parametrize(
  ("text", "values", "found"),
  [
    ("a,b\nNA,n/a\n#N/A,1\n2,\ninf,1e999", [[NAN, NAN], [NAN, 1], [2, NAN], [NAN, NAN]], {}),
    ("a,b\nlost,2\n3,4\n5,6", [[NAN, 2], [3, 4], [5, 6]], {"a": (2, "lost")}),
    ("a,b\nlost,lost\n3,4", [[NAN, NAN], [3, 4]], {"a": (2, "lost"), "b": (2, "lost")}),
    ("1.2x,2\n3,4\n5,6", [[NAN, 2], [3, 4], [5, 6]], {"x1": (1, "1.2x")}),
    (
      "2024-01-31 09:00,2\n2024-02-01 09:00,4",
      [[NAN, 2], [NAN, 4]],
      {"x1": (1, "2024-01-31 09:00")},
    ),
    ("d,v\nMay 3 2020,5\nMay 4 2020,6", [[NAN, 5], [NAN, 6]], {"d": (2, "May 3 2020")}),
    ("a,b,c\nell,rod,\n1,2,3", [[NAN] * 3, [1, 2, 3]], {"a": (2, "ell"), "b": (2, "rod")}),
    ("id,b\n1_2,2\nu;v,4", [[NAN, 2], [NAN, 4]], {"id": (2, "1_2")}),
    ("a;b\n1,234;0,5\n1.234,5;1 000", [[1.234, 0.5], [1234.5, 1000]], {}),
    ('a,b\n"1,234.5",1.234\n"1,234,567",2', [[1234.5, 1.234], [1234567, 2]], {}),
  ],
)
def test_no_row_is_lost_to_an_odd_cell(text, values, found):
  table = parse(text)
  np.testing.assert_array_equal(table.values, values)
  assert table.text == found


@pytest.mark.parametrize(
  "text",
  [
    ",a,b\n0,5,6\n1,7,8",
    ",0,1\n0,5,6\n1,7,8",
    "Unnamed: 0,a,b\n0,5,6\n1,7,8",
    '"a" "b"\n"1" 5 6\n"2" 7 8',
    "   a  b\n0  5  6\n1  7  8",
  ],
)
def test_an_index_is_marked(text):
  table = parse(text)
  assert (table.unnamed, table.values[:, 1:].tolist()) == (table.names[:1], [[5, 6], [7, 8]])


@pytest.mark.parametrize(
  ("text", "message"),
  [
    ("# Nothing\n", "f is empty"),
    ("a,b", "line 1: found no rows of numbers"),
    ("a,b\n1,2\n3,4,5\n6,7\n8,9", "line 3: expected 2 columns"),
    ("a,b\n1,2\n3,4\n6,7,8", "line 4: expected 2 columns"),
    ("a,b\n1,2\n3,4\nSource: NASA", "line 4: expected 2 columns"),
    ("a,b\n1\n3,4\n6,7", "line 2: expected 2 columns"),
    ("a b c\n1 2 3\n4 5 6\n7 8", "line 4: expected 3 columns"),
    ("a,b\n1,5,2,5\n3,5,4,5", "line 1: there are 2 headings, but line 2 has 4"),
    ("a;b\n950;1\n1,234;2", "line 3: the comma in '1,234' may mark decimals or thousands"),
    ("a;b\n1.234;0,5", "the point in '1.234' may mark decimals or thousands, as line 2 has '0,5'"),
    ('a,b\n1,"x\n2,y', "line 2: a quotation mark is not closed"),
    ("1," * 2001, "over 2,000 columns"),
    (("1," * 2001 + "\n") * 5 + "1", "line 1: there are over 2,000 columns"),
  ],
  ids=lambda value: value[:40],
)
def test_a_bad_table_names_its_line_and_cause(text, message):
  with pytest.raises(UserError, match=message):
    parse(text)


def test_what_is_skipped_is_logged(caplog):
  with caplog.at_level(logging.INFO, "jaxsym"):
    table = parse("Planets\na,T\nAU,days\n# Checked\n" + BODY)
  assert table.lines.tolist() == [5, 6, 7]
  assert all(each in caplog.text for each in ("1: read as a title", "3: read as units", "with #"))
  assert parse("a;b\n1.234;5").values.tolist() == [[1.234, 5]]
  assert "line 2: read the point in '1.234' as a decimal point" in caplog.text


@pytest.mark.parametrize("seed", range(150))
def test_a_random_table_in_a_random_dialect_reads_back_exactly(seed, tmp_path, monkeypatch):
  monkeypatch.setattr(sheets, "_CELLS_AT_ONCE", 50)
  rng = np.random.default_rng(seed)

  def pick(*options):
    return options[rng.integers(len(options))]

  shape = pick(4, 9, 300), pick(2, 3, 6)
  values = rng.normal(size=shape) * 10.0 ** rng.integers(-25, 25, shape)
  values[:, 1:][rng.random(shape)[:, 1:] < 0.1] = NAN
  values[-2:] = np.nan_to_num(values[-2:])
  separator, quote, minus = pick(",", ", ", ";", "\t", "   "), pick("", '"'), pick("-", "\u2212")
  mark = pick(".", ",") if quote or "," not in separator else "."
  missing = pick("NA", "nan", "n/a", "NA" if separator == "   " else "")
  names = rng.permutation(["N", "E", "rain_%", "mass (kg)", "top speed", "λ"])[: shape[1]].tolist()
  header, end = pick(True, False), pick("", separator)
  rows = [names] * header + [
    [repr(x).replace(".", mark).replace("-", minus).replace("nan", missing) for x in row]
    for row in values.tolist()
  ]
  lines, numbers = pick([], ["Results"], ["# Note", "Measured on the roof in May 2020", ""]), []
  for row in rows:
    lines += [separator.join(quote + cell + quote for cell in row) + end]
    numbers.append(len(lines))
    lines += pick([], [], [], [""], ["# 1 2"])
  path = tmp_path / "table.csv"
  path.write_bytes(pick("\n", "\r\n", "\r").join(lines).encode(pick("utf-8", "utf-8-sig")))
  table = read_table(path)
  np.testing.assert_array_equal(table.values, values)
  assert (table.has_header, table.lines.tolist(), table.text) == (header, numbers[header:], {})
  assert not header or list(table.names) == names


def test_a_workbook_keeps_its_row_numbers(tmp_path):
  book = openpyxl.Workbook()
  sheet = book.create_sheet("Data")
  for row in [[], [None, "Trial"], [None, "day", "a", "b"]]:
    sheet.append(row)
  for row in VALUES:
    sheet.append([None, datetime.date(2024, 1, 31), *row])
  book.save(tmp_path / "a.xlsx")
  table = read_table(tmp_path / "a.xlsx")
  assert (table.names, table.values[:, 1:].tolist()) == (("day", "a", "b"), VALUES)
  assert (table.lines.tolist(), table.text) == ([4, 5, 6], {"day": (4, "2024-01-31")})
  sheet["XFD1000000"] = 1
  book.save(tmp_path / "a.xlsx")
  with pytest.raises(UserError, match="over 50,000,000 cells"):
    read_table(tmp_path / "a.xlsx")
  streamed = openpyxl.Workbook(write_only=True)  # It leaves out the size.
  sheet = streamed.create_sheet()
  for row in [[1] * 16_000, *[[1]] * 7000]:
    sheet.append(row)
  streamed.save(tmp_path / "a.xlsx")
  with pytest.raises(UserError, match="over 50,000,000 cells"):
    read_table(tmp_path / "a.xlsx")


def test_unreadable_and_oversized_files_are_refused(tmp_path, monkeypatch):
  monkeypatch.setattr(sheets, "MAX_BYTES", 200_000)
  with zipfile.ZipFile(tmp_path / "packed.xlsx", "w", zipfile.ZIP_DEFLATED) as zipped:
    zipped.writestr("xl/sharedStrings.xml", " " * 200_001)
  for name, content, message in [
    ("packed.xlsx", None, "over 200,000 bytes"),
    ("absent.csv", None, "Cannot read"),
    ("large.csv", b"1,2\n" * 50_001, "over 200,000 bytes"),
    ("long.csv", b"1" * 150_000, "line 1: a line must have under"),
    ("latin.csv", b"\xb5,b\n1,2", "not UTF-8"),
    ("text.xlsx", b"1,2", "not an Excel workbook"),
    ("old.xls", b"1,2", "Save it as .xlsx or CSV"),
  ]:
    if content:
      (tmp_path / name).write_bytes(content)
    with pytest.raises(UserError, match=message):
      read_table(tmp_path / name)


def test_standard_input_is_read_without_jax():
  code = "import sys; from jaxsym.files.sheets import read_table as read; table = read('-')\n"
  code += "print(table.source, table.values.shape, 'jax' in sys.modules)"
  output = subprocess.check_output([sys.executable, "-c", code], input=BODY, text=True)
  assert output == "standard input (3, 2) False\n"


@pytest.mark.parametrize("separator", [",", "\t", " ", ";"])
def test_rows_far_down_are_read_as_those_at_the_top(separator, monkeypatch):
  monkeypatch.setattr(sheets, "_CELLS_AT_ONCE", 20)
  plain = [f"{row}{separator}{row / 16}" for row in range(400)]
  odd = [f"1{separator}NA", f'2{separator}"3"', f"3{separator}1_0", f"4{separator}inf"]
  table = parse("\n".join(plain + [line for each in odd for line in (each, *plain[:30])]))
  np.testing.assert_array_equal(table.values[:400], np.arange(400)[:, None] / [1, 16])
  np.testing.assert_array_equal(table.values[400::31, 1], [NAN, 3, NAN, NAN])
  assert table.text == {"x2": (463, "1_0")} and table.lines.tolist() == [*range(1, 525)]
  with pytest.raises(UserError, match="line 401"):
    parse("\n".join([*plain, separator.join("123")]))


def test_a_point_far_down_that_may_mark_thousands_is_refused(monkeypatch):
  monkeypatch.setattr(sheets, "_CELLS_AT_ONCE", 20)
  whole = ["1\t2"] * 300
  with pytest.raises(UserError, match="line 301"):
    parse("\n".join([*whole, "1\t1.234", *whole, "1\t2,5"]))


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("cells", [("1.000", '"2,5"'), ("1.234", '"2,5"'), ("5.0", "1.234")])
def test_reading_in_bulk_changes_no_outcome(separator, cells, monkeypatch, caplog):
  monkeypatch.setattr(sheets, "_CELLS_AT_ONCE", 20)
  text = "".join(f"1{separator}{last}\n" for cell in cells for last in [*["2"] * 250, cell])

  def outcome():
    caplog.clear()
    try:
      return parse(text).values.tolist(), caplog.messages
    except UserError as error:
      return str(error)

  in_bulk = outcome()
  monkeypatch.setattr(sheets, "_plain_numbers", lambda *_: None)
  assert in_bulk == outcome()
