import gzip

import numpy as np
import pytest

from proximal_jax.study.files import read_table
from proximal_jax.study.values import numbers

CLEAN = "id,dose,ward\n1,1.5,north\n2,,south\n3,-2.25,north\n"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace("1.5", '"1,5"').replace("-2.25", '"-2,25"'),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "Trial export, March\n\n" + CLEAN,
        CLEAN.replace("dose,ward", " DOSE , Ward"),
        CLEAN.replace(",,", ",NA,").replace("south\n", "south\n\n,,\n"),
        CLEAN.replace("th\n", "th,\n"),
    ],
)
@pytest.mark.parametrize("suffix", [".csv", ".csv.gz"])
def test_files_as_people_save_them_give_the_clean_table(tmp_path, text, suffix):
    path = tmp_path / f"table{suffix}"
    path.write_bytes(gzip.compress(text.encode()) if suffix.endswith("gz") else text.encode())
    table = read_table(path, ["dose", "ward"])
    np.testing.assert_array_equal(numbers(table.dose), [1.5, np.nan, -2.25])
    assert table.ward.tolist() == ["north", "south", "north"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"dose;ward\n1,500;a\n900;b\n", "'1,500' at line 2, where the mark could be"),
        (b"dose;ward\n1.500;a\n900;b\n", "'1.500' at line 2, where the mark could be"),
        (b"dose,x,ward\n1,2,a\n1,b\n", "Line 3 .* has 2 cells"),
        (b"dose;ward\n1,5;a\n1.200;b\n2,5;c\n", "'1.200' at line 3, and numbers have both"),
        (b"dose,ward\n1,a\n1,5,b\n", "Line 3 .* has 3 cells"),
        (b"dose,dose,ward\n1,2,a\n", "several columns called 'dose'"),
        (b"doses,ward\n1,a\n", "Did you mean 'doses'"),
        ("dose,ward\n1,caf\xe9\n".encode("cp1252"), "not UTF-8"),
        (b"\n", "is empty"),
    ],
)
def test_an_ambiguous_or_broken_file_names_its_cause(tmp_path, content, message):
    (tmp_path / "table.csv").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        read_table(tmp_path / "table.csv", ["dose", "ward"])


def test_a_comma_in_a_text_column_is_no_decimal_mark(tmp_path):
    (tmp_path / "table.csv").write_text(CLEAN.replace("south", '"1,2"'))
    assert read_table(tmp_path / "table.csv", ["dose", "ward"]).ward.tolist() == [
        "north",
        "1,2",
        "north",
    ]
