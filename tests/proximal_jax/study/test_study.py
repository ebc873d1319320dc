import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from proximal_jax.study import limits
from proximal_jax.study.study import build_study
from tests.tables import confounded, messy

ARRAYS = ("covariates", "treatment_proxies", "outcome_proxies", "treatment", "outcome")


def assert_same(found, expected):
    for name in ARRAYS:
        np.testing.assert_allclose(getattr(found, name), getattr(expected, name), atol=1e-9)


@given(st.integers(0, 10**6), st.booleans())
def test_the_canonical_form_undoes_any_presentation(seed, all_binary):
    rng = np.random.default_rng(seed)
    table, roles, _ = confounded(60, 3, seed=seed)
    if all_binary:  # Balanced flags have no skew to go by, and many tied rows.
        table, roles, _ = confounded(400, 3, seed=seed)
        table = (table.rank(method="first") > 200).astype(int)
    scales = pd.Series(
        rng.choice([-1, 1], table.shape[1]) * 10 ** rng.uniform(-3, 3, table.shape[1]),
        table.columns,
    )
    changed = ((table + rng.normal(size=table.shape[1])) * scales).sample(frac=1, random_state=seed)
    changed["a"] = table["a"].map({0: "yes", 1: "no"})
    shuffled = {
        role: list(rng.permutation(x)) if isinstance(x, list) else x for role, x in roles.items()
    }
    found, expected = build_study(changed, **shuffled), build_study(table, **roles)
    assert_same(found, expected)
    assert found.effect_unit == pytest.approx(-scales["y"] * expected.effect_unit)


@pytest.mark.parametrize(
    "convert",
    [
        lambda table: table.convert_dtypes(),
        lambda table: table.astype({"ward": "category", "a": bool}),
        lambda table: table.astype(object),
        lambda table: table.astype(str),
        lambda table: table.rename(columns=lambda name: f"\ufeff {name}\u00a0"),
        lambda table: table.assign(x0=table.x0.astype(object).fillna("Missing")),
        lambda table: pl.DataFrame({name: x.tolist() for name, x in table.items()}).fill_nan(None),
        lambda table: table.assign(
            ward=table.ward.map({"north": " Z", "south": "b", "east": "Y "})
        ),
    ],
)
def test_containers_and_spellings_agree(convert):
    table, roles = messy()
    assert_same(build_study(convert(table), **roles), build_study(table, **roles))


def test_arrays_agree_with_frames():
    table, roles = messy()
    study = build_study(None, **{role: table[names].to_numpy() for role, names in roles.items()})
    assert_same(study, build_study(table, **roles))
    np.testing.assert_allclose(
        study.read_queries(table[roles["covariates"]].to_numpy()),
        build_study(table, **roles).read_queries(table),
    )


def test_text_and_missing_values_equal_columns_made_by_hand():
    table, roles = messy()
    by_hand = pd.get_dummies(table, columns=["ward"]).assign(
        x0=table.x0.fillna(table.x0.mean()), gap=table.x0.isna()
    )
    covariates = ["x0", "gap", "flag", "ward_north", "ward_south", "ward_east"]
    assert_same(
        build_study(by_hand, **roles | {"covariates": covariates}), build_study(table, **roles)
    )


@pytest.mark.parametrize("useless", [3.0, np.nan, "same", None, lambda table: 1 - table.flag])
def test_a_useless_column_is_named_and_changes_nothing(useless):
    table, roles = messy()
    study = build_study(
        table.assign(useless=useless), **roles | {"covariates": [*roles["covariates"], "useless"]}
    )
    assert_same(study, build_study(table, **roles))
    assert any("'useless'" in note for note in study.notes)


def with_cell(name, value):
    return lambda table: table.assign(
        **{name: table[name].astype(object).mask(table.index == 7, value)}
    )


@pytest.mark.parametrize(
    ("change", "other_roles", "message"),
    [
        (with_cell("x0", "twelve"), {}, "'x0' must hold numbers, but has 'twelve' at row 7"),
        (with_cell("w0", np.inf), {}, "'w0' has an infinite value"),
        (with_cell("y", None), {}, r"'y' \(outcome\) has 1 missing"),
        (with_cell("z1", None), {}, r"'z1' \(treatment_proxies\) has 1 missing"),
        (with_cell("a", 2), {}, "must have two values, but has 3.* rarest is '2' at row 7"),
        (lambda t: t.assign(a=t.a + 1), {}, "Say which one means treated"),
        (lambda t: t, {"treated": "drug"}, "treated='drug' is not a value of 'a'"),
        (lambda t: t.assign(a=1), {}, "'a' has only one value"),
        (lambda t: t.assign(ward=[f"id{i}" for i in t.index]), {}, "identifier"),
        (lambda t: t.assign(flag=t.index), {}, r"'flag' \(covariates\) .* like an identifier"),
        (lambda t: t.assign(w0=t.index * 7 % 1009), {}, r"'w0' .* like an identifier"),
        (lambda t: t.assign(caseID=t.index**3), {"covariates": "caseID"}, "like an identifier"),
        (
            lambda t: t.assign(x0=t.y.astype(object).where(t.index % 5 == 0, "not tested")),
            {},
            "'x0' must hold numbers, but has 'not tested' at row 1",
        ),
        (
            lambda t: t.assign(x0=[f"{i % 12 + 1}/{i // 25 + 1}/2024" for i in t.index]),
            {},
            "'1/1/2024' at row 0, but the day and the month could be either way round",
        ),
        (
            lambda t: t.assign(x0=[f"{1800 + i}-01-31" if i else "soon" for i in t.index]),
            {},
            "holds dates, but has 'soon' at row 0",
        ),
        (lambda t: t.assign(flag=t.a), {}, r"'flag' \(covariates\) repeats 'a'"),
        (lambda t: t, {"covariates": ["z0"]}, "'z0' is given as treatment_proxies and covariates"),
        (lambda t: t, {"covariates": ["Wards"]}, "Did you mean 'ward'"),
        (lambda t: t, {"modifiers": ["z0"]}, "'z0' is not among the covariates"),
        (lambda t: t, {"outcome_proxies": []}, "outcome_proxies needs at least one column"),
        (
            lambda t: t.assign(flag=[f"{i % 9}%" for i in t.index]),
            {},
            "must hold numbers, but has '0%'",
        ),
        (lambda t: t, {"modifiers": [True, False]}, "not a mask"),
        (lambda t: t, {"treatment": np.arange(300) % 2}, "as column names, not as values"),
        (lambda t: t.head(0), {}, "no rows"),
        (lambda t: None, {}, "pass the table first"),
    ],
)
def test_bad_input_names_its_cause(change, other_roles, message):
    table, roles = messy()
    with pytest.raises(ValueError, match=message):
        build_study(change(table), **roles | other_roles)


def test_an_unseen_level_is_reported_by_name():
    table, roles = messy()
    with pytest.raises(ValueError, match="'ward' has the level 'west'"):
        build_study(table, **roles).read_queries(table.assign(ward="west"))


def test_a_table_past_the_limits_is_refused():
    table, roles, _ = confounded(60, limits.MAX_COLUMNS)
    with pytest.raises(ValueError, match="the limit is 500"):
        build_study(table, **roles)


def test_declared_categories_are_taken_literally_in_pandas_and_polars():
    table, roles = messy()
    odd = table.assign(ward=table.ward.map({"north": "NA", "south": "1", "east": "na"}))
    frame = pl.DataFrame({name: x.tolist() for name, x in odd.items()}).cast(
        {"ward": pl.Categorical}
    )
    for declared in (odd.astype({"ward": "category"}), frame):
        assert_same(build_study(declared, **roles), build_study(table, **roles))


def test_plus_and_minus_are_labels():
    table, roles = messy()
    signs = table.assign(a=table.a.map({0: "-", 1: "+"}))
    assert_same(build_study(signs, **roles, treated="+"), build_study(table, **roles))


def test_arrays_keep_their_masks_and_their_column_order():
    table, roles, _ = confounded()
    arrays = {
        role: table[names] if role != "covariates" else table[names].to_numpy()
        for role, names in roles.items()
    }
    x = arrays["covariates"]
    masked, blank = np.ma.masked_greater(x, 1), np.where(x > 1, np.nan, x)
    assert_same(*(build_study(None, **arrays | {"covariates": c}) for c in (masked, blank)))
    forwards, backwards = (build_study(None, **arrays, modifiers=m) for m in ([0, 1], [1, 0]))
    np.testing.assert_array_equal(forwards.read_queries(x), backwards.read_queries(x))
    with pytest.raises(ValueError, match="same index in different orders"):
        build_study(None, **arrays | {"outcome": table.y[::-1]})


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ({"x0": [1, 2], "x1": [0]}, "'x1' has 1 rows|'x0' has 2 rows"),
        ({"x0": [np.nan], "x1": [0]}, "had none in the fitted"),
        (pd.Series([1.0], name="x0"), "no column 'x1'"),
    ],
)
def test_a_query_that_could_be_misread_is_refused(rows, message):
    table, roles, _ = confounded()
    with pytest.raises(ValueError, match=message):
        build_study(table, **roles).read_queries(rows)


def test_measurements_that_never_repeat_are_no_identifier():
    table, roles = messy()
    pay = np.random.default_rng(0).choice(100_000, len(table), replace=False)
    days = pd.date_range("2024-01-01", periods=len(table))
    for column in (pay, days, table.index / len(table)):
        assert not any(
            "'flag'" in note for note in build_study(table.assign(flag=column), **roles).notes
        )


@pytest.mark.parametrize("name", ["year", "time_index", "ClassRank", "Age (days)", "t"])
def test_a_time_or_a_rank_is_no_identifier(name):
    table, roles = messy()
    table[name] = table["day_id"] = table["triage"] = table.index + 1700
    build_study(table, **roles | {"covariates": [name]})
    for other in ("day_id", "triage"):
        with pytest.raises(ValueError, match="like an identifier"):
            build_study(table, **roles | {"covariates": [other]})


def test_bands_are_categories():
    table, roles = messy()
    table["band"] = ["<18", "18-65", ">65"] * 100
    build_study(table, **roles | {"covariates": ["band"]})


def test_a_column_that_could_be_meant_another_way_gets_a_note():
    table, roles = messy()
    table = table.assign(site_id=table.index % 9, stage=["none", "none", "none", "1", "2"] * 60)
    notes = build_study(table, **roles | {"covariates": ["site_id", "stage"]}).notes
    assert [note[:30] for note in notes] == [
        "'site_id' was read as a quanti",
        "'stage' has more words than nu",
    ]


@pytest.mark.parametrize(
    "form", ["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y"]
)
def test_dates_with_one_reading_are_days_and_are_shown_as_dates(form):
    table, roles = messy()
    days = pd.date_range("2024-01-01", periods=len(table))
    study = build_study(table.assign(flag=days.strftime(form)), **roles)
    [feature] = (x for x in study.features["covariates"] if x.column == "flag")
    assert feature.centre == 19_723 + 149.5
    kind = study.read_queries.coding.columns["flag"]
    assert (kind.shown(19_723), kind.shown(feature.centre)) == ("2024-01-01", "2024-05-29 12:00:00")


def test_a_treatment_of_two_dates_is_named_by_them():
    table, roles = messy()
    waves = table.assign(a=pd.to_datetime(table.a.map({0: "2023-03-01", 1: "2024-03-01"})))
    with pytest.raises(ValueError, match="has the values '2023-03-01', '2024-03-01'"):
        build_study(waves, **roles)
    assert build_study(waves, **roles, treated="2024-03-01").n_treated == table.a.sum()
