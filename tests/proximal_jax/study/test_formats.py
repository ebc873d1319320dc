from datetime import date, datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest

from proximal_jax import read_query, read_table
from proximal_jax.study import limits
from proximal_jax.study.files import column_names
from proximal_jax.study.study import build_study
from proximal_jax.study.values import is_text, numbers
from tests.tables import messy

WRITERS = {
    ".csv": lambda table, path: table.to_csv(path, index=False),
    ".tsv.gz": lambda table, path: table.to_csv(path, sep="\t"),
    ".txt": lambda table, path: table.to_csv(
        path, sep=";", decimal=",", na_rep="n/a", date_format="%d.%m.%Y"
    ),
    ".XLSX": lambda table, path: table.to_excel(path, engine="openpyxl", startrow=2, startcol=1),
    ".parquet": lambda table, path: table.set_index(table.columns[0]).to_parquet(path, index=True),
    ".dta": lambda table, path: table.to_stata(path, write_index=False, version=118),
}
every_format = pytest.mark.parametrize("suffix", WRITERS)


def saved(table, folder, suffix):
    WRITERS[suffix](table, path := folder / f"table{suffix}")
    return path


def workbook(folder, hidden=(), **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        sheet.sheet_state = "hidden" if title in hidden else "visible"
        for row in rows:
            sheet.append(row)
    book.save(folder / "book.xlsx")
    return folder / "book.xlsx"


@every_format
def test_every_format_gives_the_study_of_the_frame(tmp_path, suffix):
    table, roles = messy(60)
    table["seen"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(table.index % 45, "D")
    table.loc[3, "seen"] = pd.NaT
    roles["covariates"].append("seen")
    path = saved(table, tmp_path, suffix)
    assert sorted(column_names(path)) == sorted(table.columns)
    found, expected = (build_study(x, **roles) for x in (read_table(str(path)), table))
    for name in ("covariates", "treatment_proxies", "outcome_proxies", "treatment", "outcome"):
        np.testing.assert_allclose(getattr(found, name), getattr(expected, name), atol=1e-12)


@every_format
def test_every_format_matches_names_and_keeps_to_the_limits(tmp_path, suffix, monkeypatch):
    path = saved(pd.DataFrame({"Âge": [40, 50, 60], "daily_dose": [1, 2, 3]}), tmp_path, suffix)
    table = read_table(path, ["Daily dose", "a\u0302ge"])
    assert table.to_dict("list") == {"Daily dose": [1, 2, 3], "a\u0302ge": [40, 50, 60]}
    with pytest.raises(ValueError, match="Did you mean 'daily_dose'"):
        read_table(path, ["daily_doze"])
    with pytest.raises(ValueError, match="at least 3 rows, and the limit is 2"):
        read_table(path, most_rows=2)
    monkeypatch.setattr(limits, "MAX_CELLS", 5)
    with pytest.raises(ValueError, match="at least 6 cells"):
        read_table(path)


@every_format
def test_a_file_that_is_cut_short_absent_or_without_rows_is_named(tmp_path, suffix):
    table, _ = messy(60)
    path = saved(table.head(0), tmp_path, suffix)
    with pytest.raises(ValueError, match=r"table.* has no rows"):
        read_table(path, ["a", "y"])
    content = saved(table, tmp_path, suffix).read_bytes()
    path.write_bytes(content[: len(content) // 2])
    with pytest.raises(ValueError, match=path.name):
        read_table(path, ["a", "y"])
    with pytest.raises(FileNotFoundError):
        read_table(tmp_path / f"absent{suffix}")


@every_format
def test_a_query_file_takes_its_edges_in_any_format(tmp_path, suffix):
    edges = {"source": ["ann", "bo"], "target": ["bo", "cy"]}
    path = saved(pd.DataFrame(edges), tmp_path, suffix)
    (tmp_path / "query.toml").write_text(
        'class = "spillover"\ntreatment = "a"\noutcome = "y"\nunit = "id"\n'
        f'contrast = [0, 1]\nedges = "{path.name}"'
    )
    assert read_query(tmp_path / "query.toml")[0].edges.to_dict("list") == edges


def test_a_sheet_as_people_keep_it(tmp_path):
    rows = [
        ["Trial export"],
        [],
        [" Dose\n(mg)", 2024, "seen", "alive"],
        [1.5, "7", date(2024, 1, 31), True],
        [" "],
        ["2,25", "#N/A", datetime(2024, 2, 1, 12), None],
        ["n/a", 9, "2024-02-02", False],
    ]
    table = read_table(workbook(tmp_path, notes=[["Ask Ann"], ["Draft"]], data=rows))
    assert table.index.tolist() == [4, 6, 7]
    assert table.columns.tolist() == ["Dose (mg)", "2024", "seen", "alive"]
    np.testing.assert_array_equal(
        [numbers(column) for _, column in table.items()],
        [[1.5, 2.25, np.nan], [7, np.nan, 9], [19753, 19754.5, 19755], [1, np.nan, 0]],
    )


def test_the_sheet_is_the_one_with_the_columns_and_is_never_guessed(tmp_path):
    path = workbook(
        tmp_path,
        hidden=["old"],
        old=[["dose", "age"], [0, 0]],
        march=[["dose", "ward"], [1, "a"]],
        april=[["dose", "age"], [2, 40], [3, 50]],
    )
    assert read_table(path, ["dose", "age"]).dose.tolist() == [2, 3]
    assert read_table(path, ["dose"], sheet="march").dose.tolist() == [1]
    assert column_names(path) == ["dose", "age"]
    for names in (["dose"], None):
        with pytest.raises(ValueError, match="several sheets: 'march', 'april'"):
            read_table(path, names)
    with pytest.raises(ValueError, match="no sheet 'may'"):
        read_table(path, sheet="may")


def test_stata_labels_and_missing_codes(tmp_path):
    table = pd.DataFrame(
        {"arm": [0, 1] * 3, "died": [1, 1, 0, 0, 0, 1], "age": [41, 99, 99, 52, 63, 74]}
    ).assign(visits=[1, 2, 77, 4, 5, 6])
    labels = {"arm": {0: "drug", 1: "placebo"}, "died": {0: "well", 1: "dead"}}
    path = tmp_path / "table.dta"
    table.astype("int8").to_stata(
        path, write_index=False, value_labels=labels | {"age": {99: "Refused"}}
    )
    # pandas cannot write Stata's .a, which is the byte 102.
    path.write_bytes(path.read_bytes().replace(bytes([99, 77]), bytes([99, 102])))
    found = read_table(path)
    np.testing.assert_array_equal(found.visits, [1, 2, np.nan, 4, 5, 6])
    assert not is_text(found.age)
    with pytest.raises(ValueError, match="'age' must hold numbers, but has 'Refused' at row 2"):
        numbers(found.age)

    roles = {"treatment": "arm", "outcome": "died", "needs_proxies": False}
    with pytest.raises(ValueError, match="Say which one means treated"):
        build_study(found, **roles)
    study = build_study(found, **roles, treated="drug")
    difference = study.outcome[study.treatment].mean() - study.outcome[~study.treatment].mean()
    assert difference * study.effect_unit == pytest.approx(1 / 3 - 2 / 3)
    assert "'died': 'dead' counts as 1, and its other value as 0." in study.notes
