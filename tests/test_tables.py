import numpy as np
import pytest

from vadjax.core.errors import InputError
from vadjax.tables import read_table

ROWS = [[1, 2.5, -3], [4, 5, 600]]
NAMES = ("frame", "x_min", "score")


def read_numbers(path, columns):
    table = read_table(path)
    return table.numbers(table.positions(columns))


def read_fields(path):
    return read_table(path).fields_ending_in_text(6)


def saved(tmp_path, content):
    path = tmp_path / "table.txt"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@pytest.mark.parametrize(
    "content",
    [
        "1,2.5,-3\n4,5,600\n",
        "1,2.5,-3\r\n4,5,600",
        "1,2.5,-3\r4,5,6e2\r",
        "\ufeff1,2.5,-3\n4,5,600\n",
        "frame,x_min,score\n1,2.5,-3\n4,5,600\n",
        "Camera 3, north gate\n\nFrame,X min,Score\n1,2.5,-3\n4,5,600\n",
        "Caméra\n1,2.5,-3\n4,5,600\n".encode("cp1252"),
        "# frame x_min score\n1 2.5 -3\n# a remark\n4 5 600\n",
        "\n1,2.5,-3\n\n,,\n  \n4,5,600\n\n",
        "1;2.5;-3\n4;5;600\n",
        ",Report\n1,2.5,-3\n4,5,600\n",
        "sep=;\n1;2,5;-3\n4;5;600\n",
        "1,0;2,5;-3,0\n4,0;5,0;600,0\n",
        "1\t2,5\t-3\n4\t5\t600\n",
        "  1   2.5  -3\n  4   5   600\n",
        "1, 2.5, -3\n4, 5, 600\n",
        '"1","2.5","-3"\n"4","5","600"\n',
        "1,2.5,-3,\n4,5,600,\n",
        "1,2.5,-3,9,car\n4,5,600,9,bus\n",
        ",frame,x_min,score\n0,1,2.5,-3\n1,4,5,600\n",
        "frame,x_min,score\n1,2.5,-3\nframe,x_min,score\n4,5,600\n",
    ],
)
@pytest.mark.parametrize("columns", [3, NAMES])
def test_ordinary_files_read_like_clean_ones(tmp_path, content, columns):
    assert read_numbers(saved(tmp_path, content), columns).tolist() == ROWS


def test_a_header_may_reorder_the_columns(tmp_path):
    path = saved(tmp_path, "score,frame,x_min\n# a remark\n-3,1,2.5\n600,4,5\n")
    assert read_numbers(path, NAMES).tolist() == ROWS


@pytest.mark.parametrize(
    ("content", "rows"),
    [("", 0), ("\r\n", 0), ("frame,x_min,score\n", 0), ("frame x_min score", 0), ("1,2,3", 1)],
)
def test_short_tables_keep_their_shape(tmp_path, content, rows):
    assert read_numbers(saved(tmp_path, content), 3).shape == (rows, 3)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1,2,3\n\n4,x,6\n", "line 3: 'x' is not a number"),
        ("x,2,3\n4,5,6\n", "line 1: 'x' is not a number"),
        ("1,2,3\n#N/A,5,6\n", "line 2: '#N/A' is not a number"),
        ("1,2,3\n4,,6\n", "line 2: '' is not a number"),
        ("1,2,3\n4,5\n", "line 2: 2 columns, but 3"),
        ("1,2\n4,5\n", "line 1: 2 columns, but 3"),
        ("1,2,3\n4,5,5,6\n", "line 2: 4 columns, but line 1 has 3"),
        ("1,2,3\n4,nan,6\n", "line 2: a value is NaN"),
        ("1\t2\t3\n1,234\t5\t6\n", "line 2: the comma in 1,234 is ambiguous"),
        ("1,2,3\n".encode("utf-16"), "not UTF-8"),
        ("Sorry, no table, no rows\n", "not a table"),
        ("score,frame,left\n1,2,3\n", "it needs frame, x_min, score"),
    ],
)
def test_faults_name_the_file_and_line(tmp_path, content, message):
    with pytest.raises(InputError, match=f"table.txt.*{message}"):
        read_numbers(saved(tmp_path, content), NAMES)


def test_a_missing_file_is_an_input_error(tmp_path):
    with pytest.raises(InputError, match="cannot be read"):
        read_numbers(tmp_path / "absent.txt", 3)


@pytest.mark.parametrize("mask", ["12;3;4;5;6;7;8;a\\`0", ";;O1;", "0"])
@pytest.mark.parametrize("separator", [" ", ",", ";", "\t"])
@pytest.mark.parametrize("quote", ["", '"'])
def test_a_mask_keeps_its_semicolons(tmp_path, mask, separator, quote):
    fields = ["1", "2001", "2", "360", "640", mask]
    line = separator.join(f"{quote}{field}{quote}" for field in fields)
    assert read_fields(saved(tmp_path, f"\ufeff{line}\r\n\r\n{line}\r\n")) == [fields, fields]


@pytest.mark.parametrize("separator", [",", ";", "\t", " "])
def test_random_numbers_come_back_exactly(tmp_path, separator):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(50, 6)) * 10.0 ** rng.integers(-8, 8, (50, 6))
    np.savetxt(tmp_path / "table.txt", values, "%.17g", separator)
    np.testing.assert_array_equal(read_numbers(tmp_path / "table.txt", 5), values[:, :5])


def test_a_point_for_thousands_is_not_read_as_a_decimal_one(tmp_path):
    with pytest.raises(InputError, match=r"line 2: the point in 1\.100 is ambiguous"):
        read_numbers(saved(tmp_path, "1;10,5\n2;1.100\n"), 2)
    assert read_numbers(saved(tmp_path, '1;"10.5"\n2;1.100\n'), 2)[1, 1] == 1.1


def test_a_bad_cell_in_a_first_row_of_two_is_named(tmp_path):
    with pytest.raises(InputError, match="line 2: 'n/a' is not a number"):
        read_numbers(saved(tmp_path, "clip,onset\n1,n/a\n2,300\n"), 2)


def test_a_table_pasted_with_its_code_fence_is_read(tmp_path):
    assert read_numbers(saved(tmp_path, "```csv\n1,2,3\n```\n"), 3).tolist() == [[1, 2, 3]]
