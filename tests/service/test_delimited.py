import math

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from service.problems import ProblemError
from service.readers import delimited

CLEAN = "x,café,n\n1.5,Zoë,1\n-2,José,\n"
CLEAN_COLUMNS = {"x": [1.5, -2], "café": ["Zoë", "José"], "n": [1, None]}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("files") / "upload"

    def read(content):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return delimited.read_delimited(path, None)

    return read


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_SIZE", 256)


def one_column(cells):
    return "x,other\n" + "".join(f"{cell},1\n" for cell in cells)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        *(CLEAN.replace(",", delimiter) for delimiter in (";", "\t", "|", " , ")),
        *(CLEAN.replace("\n", ending) for ending in ("\r\n", "\r", ",\n", "\n\n", "\n  \n")),
        *(CLEAN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "cp1252")),
        "\n\n" + CLEAN.rstrip("\n"),
        '\ufeff"x","café","n"\n"1.5","Zoë","1"\n"-2","José",""\n',
    ],
)
def test_ways_of_saving_give_the_same_table(read, content):
    assert read(content).arrow.to_pydict() == CLEAN_COLUMNS


@pytest.mark.parametrize(
    ("cells", "kind", "values"),
    [
        (["1", "NA", ".", "", "+2", "-3"], pa.int64(), [1, None, None, None, 2, -3]),
        (["1", "NaN", ".a", "#N/A", " NA "], pa.int64(), [1, None, None, None, None]),
        (["1", "2.0", "1e3", "0.5", "-inf"], pa.float64(), [1, 2, 1000, 0.5, -math.inf]),
        (["9007199254740993", "9007199254740992", ""], pa.int64(), [2**53 + 1, 2**53, None]),
        (["1" + "0" * 20, "1" + "0" * 19 + "1"], pa.string(), ["1" + "0" * 20, "1" + "0" * 19 + "1"]),
        (["007", "7", "0"], pa.string(), ["007", "7", "0"]),
        (["0x1F", "31"], pa.string(), ["0x1F", "31"]),
        (["TRUE", "false", ""], pa.bool_(), [True, False, None]),
        (["null", "2020-01-31", '"a,\n""b"""'], pa.string(), ["null", "2020-01-31", 'a,\n"b"']),
    ],
)
def test_a_column_takes_the_type_of_all_its_values(read, cells, kind, values):
    column = read(one_column(cells)).arrow["x"]
    assert (column.type, column.to_pylist()) == (kind, values)


@pytest.mark.parametrize(
    ("last", "values"),
    [("15.35", [15, 15.35]), ("015", ["+15", "015"]), ("Zoë", ["+15", "Zoë"]), ("N/A", [15, None])],
)
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_the_last_cell_of_a_long_file_counts(read, small_blocks, last, values, encoding):
    column = read(one_column(["+15"] * 1000 + [last]).encode(encoding)).arrow["x"]
    assert column.to_pylist() == [values[0]] * 1000 + [values[1]]


@pytest.mark.parametrize("word", ["€", "±", "µg/m²", "Zoë"])
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_one_symbol_among_numbers_is_decoded_rightly(read, word, encoding):
    assert read((f"{word},x\n" + "+15,1\n" * 30).encode(encoding)).arrow.column_names == [word, "x"]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.floats(allow_nan=False), min_size=1))
def test_floats_come_back_exactly(read, values):
    column = read(one_column(map(repr, values))).arrow["x"]
    assert [value.hex() for value in column.to_pylist()] == [value.hex() for value in values]


@settings(derandomize=True, deadline=None, max_examples=500)
@given(st.binary(max_size=60) | st.text('ab01.,;"\n\r é-', max_size=40))
def test_any_file_is_read_or_refused_with_a_reason(read, content):
    try:
        assert read(content).describe().n_rows > 0
    except ProblemError as error:
        assert error.problem.status == 422


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("x,y\n1,1\n2,1\nten,1\n", "row 3 holds 'ten'"),
        ('x,y\n12,1\n"1,234",1\n', "row 2 holds '1,234'"),
        ("x;y\n1,5;1\n2,25;1\n", "row 1 holds '1,5'"),
        ("x,y\n7,1\n007,1\n", "row 2 holds '007'"),
    ],
)
def test_numbers_never_become_text_silently(read, content, words):
    (warning,) = read(content).describe().warnings
    assert (warning.code, warning.column) == ("numbers_read_as_text", "x")
    assert words in warning.message


def test_rows_of_empty_cells_are_kept_and_pointed_out(read):
    description = read("a,b\n1,2\n,\nNA,NA\n").describe()
    (warning,) = description.warnings
    assert (description.n_rows, warning.code) == (3, "empty_rows")
    assert "2, the first being row 2" in warning.message


def test_row_names_get_a_name(read):
    assert read('"","x"\n"a",1\n').arrow.to_pydict() == {"row_name": ["a"], "x": [1]}


@pytest.mark.parametrize(
    ("content", "code", "words"),
    [
        (" \n\n", "empty_data", "empty"),
        ("a,b\n", "empty_data", "no rows"),
        ("a,b", "empty_data", "no rows"),
        ("a,b, a\n1,2,3\n", "invalid_header", "2 columns 'a'"),
        ("a,,c\n1,2,3\n", "invalid_header", "Column 2"),
        ("1,2.5\n3,4\n", "invalid_header", "only numbers"),
        ("a,b\n1,2\n\n3,4,5\n", "ragged_rows", "Line 4 has 3 cells"),
        ("Wages\na;b\n1;2\n3;4\n", "ragged_rows", "header on line 1 has 1"),
        ('a,b\n1,"open\n2,x\n3,y\n', "malformed_csv", "line 2"),
        (bytes(range(256)), "unreadable_text", "binary"),
        (b"a,b\n\0\0,1\n", "unreadable_text", "binary"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(read, content, code, words):
    with pytest.raises(ProblemError) as refusal:
        read(content)
    assert refusal.value.problem.code == code
    assert words in refusal.value.problem.detail
