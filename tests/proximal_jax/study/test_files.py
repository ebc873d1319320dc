import gzip

import numpy as np
import pytest

from proximal_jax.study.files import column_names, read_table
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
        CLEAN.replace("id,", '"patient\nnumber",').replace("-", "\u2212"),
        "Trial;;\n;;\n" + CLEAN.replace(",", ";").replace(".", ",").replace(";;", ";n.a.;"),
        CLEAN.replace("south\n", "south\n \n").replace("\n1,", '\n"1\n\nb",'),
    ],
)
@pytest.mark.parametrize("suffix", [".csv", ".csv.gz"])
def test_files_as_people_save_them_give_the_clean_table(tmp_path, text, suffix):
    path = tmp_path / f"table{suffix}"
    path.write_bytes(gzip.compress(text.encode()) if suffix.endswith("gz") else text.encode())
    table = read_table(path, ["dose", "ward"])
    np.testing.assert_array_equal(numbers(table.dose), [1.5, np.nan, -2.25])
    assert table.ward.tolist() == ["north", "south", "north"]
    assert [name.lower() for name in column_names(path)[1:]] == ["dose", "ward"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"dose;ward\n1,500;a\n900;b\n", "'1,500' at line 2, where the mark could be"),
        (b"dose;ward\n1.500;a\n900;b\n", "'1.500' at line 2, where the mark could be"),
        (b"dose,x,ward\n1,2,a\n1,b\n", "Line 3 .* has 2 cells"),
        (b"dose;ward\n1,5;a\n1.200;b\n2,5;c\n", "'1.200' at line 3, and numbers have both"),
        (b"dose,ward\n1,a\n1,5,b\n", "Line 3 .* has 3 cells"),
        (b'dose,ward,note\n1,a,"\n2,b,x\n3,c,"\n4,d,y\n', "marks join lines 2 to 4"),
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


@pytest.mark.parametrize("cell", ["10\u00b3", "12.5\u00b9"])
def test_a_power_or_a_footnote_is_no_digit(tmp_path, cell):
    (tmp_path / "table.csv").write_text(CLEAN.replace(",,", f",{cell},"), "utf-8")
    with pytest.raises(ValueError, match=f"has '{cell}' at line 3"):
        numbers(read_table(tmp_path / "table.csv").dose)


def test_a_comma_in_a_text_column_is_no_decimal_mark(tmp_path):
    (tmp_path / "table.csv").write_text(CLEAN.replace("south", '"1,2"'))
    assert read_table(tmp_path / "table.csv", ["dose", "ward"]).ward.tolist() == [
        "north",
        "1,2",
        "north",
    ]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("weight, kg;height, cm\n70,5;180,5\n", ["weight, kg", "height, cm"]),
        ("Survey\nSource: ward, 2024\nid,2023,2024\n1,2,3\n4,,\n5,6,7\n", ["id", "2023", "2024"]),
        (",name,town\nr1,ann,york\nr2,bo,hull\n", ["name", "town"]),
    ],
)
def test_the_header_is_found_without_any_wanted_name(tmp_path, text, names):
    (tmp_path / "table.csv").write_text(text)
    assert column_names(tmp_path / "table.csv") == names


@pytest.mark.parametrize("cells", ["1,234.5;2,000", "1.234,5;2.000", "1 234,5;2\u00a0000"])
def test_thousands_are_read_where_the_column_proves_them(tmp_path, cells):
    (tmp_path / "table.csv").write_text("pay;x\n" + cells.replace(";", ";a\n") + ";b\n", "utf-8")
    assert read_table(tmp_path / "table.csv").pay.tolist() == [1234.5, 2000]


def test_blank_rows_keep_line_numbers_and_long_identifiers(tmp_path):
    (tmp_path / "table.csv").write_text(f"id,x\n\n{2**60},1\n,\n{2**60 + 1},2\n")
    assert read_table(tmp_path / "table.csv").id.to_dict() == {3: 2**60, 5: 2**60 + 1}


def test_another_columns_commas_do_not_settle_thousands_between_commas(tmp_path):
    (path := tmp_path / "t.csv").write_text('codes,pay\n"1,2","1,200"\n"3,4","2,500"\n')
    with pytest.raises(ValueError, match="decimals or for thousands"):
        read_table(path, ["codes", "pay"])
