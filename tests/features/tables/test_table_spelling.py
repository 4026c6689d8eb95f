"""A cell's value comes from the cell and the model: not from other rows, other columns or the container."""

from datetime import date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from tables_sample import as_text, dense, learn, saved, values_of

from hingeline import InputError
from hingeline.recipes.table import TableRecipe

X = [f"{value:.3f}" for value in np.random.default_rng(0).uniform(1, 9, 300)]
DAYS = [date(2024, 1, 1) + timedelta(day) for day in range(0, 360, 3)]


def table(cells, delimiter=",", **others):
    columns = {"x": cells, "z": [row % 3 for row in range(len(cells))], **others}
    rows = zip(*columns.values(), "ab" * len(cells), strict=False)
    return as_text([[*columns, "label"], *rows], delimiter=delimiter)


def commas(cells):
    return [cell.replace(".", ",") for cell in cells]


def written(pattern, days=DAYS):
    return [day.strftime(pattern) for day in days]


def since_1970(*days):
    return pytest.approx([(day - date(1970, 1, 1)).days for day in days], abs=0.01)


def from_frame(cells, **options):
    frame = pd.DataFrame({"x": cells, "label": ["ab"[row % 2] for row in range(len(cells))]})
    return TableRecipe.learn(frame, target="label", **options)


@pytest.fixture(params=["text", "typed"])
def points(request, tmp_path):
    if request.param == "text":
        return learn(tmp_path, table(X), roles={"z": "ignore"}, curves=False)[0]
    return from_frame(list(map(float, X)), curves=False)[0]


@pytest.mark.parametrize("delimiter", ",\t")
def test_one_odd_cell_is_named_and_changes_no_other(points, delimiter, tmp_path):
    examples = points.apply(saved(tmp_path, table(["1.250", "2.125", "2,5"], delimiter)))
    assert values_of(points, examples) == pytest.approx([1.25, 2.125, 2.5])
    assert "data row 3: '2,5' is not spelled like" in examples.notes[0]


@pytest.mark.parametrize("delimiter", ",\t")
def test_an_unused_column_is_no_evidence(points, delimiter, tmp_path):
    examples = points.apply(saved(tmp_path, table(X[:20], delimiter, tags=[f"{n},5" for n in range(20)])))
    assert (values_of(points, examples), examples.notes) == (pytest.approx(list(map(float, X[:20]))), [])


def test_mixed_evidence_stops_the_read(points, tmp_path):
    with pytest.raises(InputError, match=r"data row 1: '1.250' may hold.*'2,5' in data row 3"):
        points.apply(saved(tmp_path, table(["1.250", "2.125", "2,5", "3,5", "4,5"])))


@pytest.mark.parametrize("delimiter", ",\t")
def test_a_slip_in_training_gives_the_clean_files_model(delimiter, tmp_path):
    clean = learn(tmp_path, table([*X, "2.5"], delimiter))
    assert learn(tmp_path, table([*X, "2,5"], delimiter))[0] == clean[0]


def test_a_slip_does_not_settle_what_nothing_else_does(tmp_path):
    with pytest.raises(InputError, match="--decimal"):
        learn(tmp_path, table([*X, "2,5"], ";"))
    recipe, examples = learn(tmp_path, table([*X, "2,5"], ";", rate=[row / 10 for row in range(301)]))
    assert values_of(recipe, examples)[0] == pytest.approx(float(X[0]))


@pytest.mark.parametrize("delimiter", ",\t")
def test_ticked_boxes_are_no_decimals(delimiter, tmp_path):
    recipe, examples = learn(tmp_path, table(X, delimiter, boxes=["1", "2", "1,2"] * 100))
    assert values_of(recipe, examples) == pytest.approx(list(map(float, X)))
    assert recipe.columns[2].encoder.levels == ["1", "1,2", "2"]


def test_each_column_keeps_its_own_mark(tmp_path):
    text = table([*X[:9], "2.5", "3.5"], ";", price=commas([*X[:9], "2.5", "3.5"]))
    recipe, _ = learn(tmp_path, text)
    examples = recipe.apply(saved(tmp_path, "x;z;price\n1.254;1;1,254\n"))
    assert examples.X[0, 0] == examples.X[0, 2]
    assert values_of(recipe, examples) == pytest.approx([1.254])


def test_a_model_of_decimal_commas_reads_other_containers_by_their_own_rules(tmp_path):
    recipe, _ = learn(tmp_path, table(commas(X), ";"))
    frame = pd.DataFrame({"x": [3.125, 4.375], "z": 1})
    frame.to_csv(tmp_path / "t.csv", index=False)
    frame.to_excel(tmp_path / "t.xlsx", index=False)
    pq.write_table(pa.table({"x": [Decimal("3.125"), Decimal("4.375")], "z": [1, 1]}), tmp_path / "t.parquet")
    mixed = frame.assign(x=[3.125, "4,375"])
    mixed.to_excel(tmp_path / "mixed.xlsx", index=False)
    for data in (mixed, *(tmp_path / name for name in ("t.csv", "t.xlsx", "t.parquet", "mixed.xlsx"))):
        assert values_of(recipe, recipe.apply(data)) == pytest.approx([3.125, 4.375])


@pytest.mark.parametrize(("grouped", "delimiter"), [("{},{:03}", ","), ("{}.{:03}", ";")])
def test_thousands_met_in_training_stay_thousands(grouped, delimiter, tmp_path):
    cells = [grouped.format(1 + row % 9, row * 7) for row in range(50)]
    recipe, _ = learn(tmp_path, table(cells, delimiter), decimal="comma" if delimiter == ";" else None)
    for later in ",;\t":
        assert values_of(recipe, recipe.apply(saved(tmp_path, table(cells[1:2], later)))) == pytest.approx(
            [2007]
        )


def test_cells_with_both_marks_show_what_each_is(points, tmp_path):
    examples = points.apply(saved(tmp_path, table(["5,191", *(f"4,96{n}.6" for n in range(10))], ";")))
    assert values_of(points, examples)[:2] == pytest.approx([5191, 4960.6])


def test_semicolons_yield_to_the_points_of_other_columns(tmp_path):
    recipe, examples = learn(
        tmp_path, table(["1,042", *range(0, 990, 10)], ";", rate=[n / 8 for n in range(100)])
    )
    assert values_of(recipe, examples)[0] == pytest.approx(1042)


def test_a_mark_that_grouped_thousands_in_training_does_so_later(tmp_path):
    recipe, _ = learn(tmp_path, table([f"1.2{n}4,56" for n in range(10)], "\t"), curves=False)
    assert values_of(recipe, recipe.apply({"x": ["1.254"], "z": [1]})) == pytest.approx([1254])
    assert values_of(recipe, recipe.apply(saved(tmp_path, "x,z\n1.254,1\n"))) == pytest.approx(
        [1.254], abs=1e-3
    )


def test_a_single_column_has_no_delimiter_to_go_by(tmp_path):
    recipe, _ = learn(tmp_path, table([998, 1254, 70]), decimal="comma", roles={"z": "ignore"})
    for more in ("", "2,5\n"):
        assert values_of(recipe, recipe.apply(saved(tmp_path, f"x\n1.254\n{more}")))[0] == pytest.approx(1254)


@pytest.mark.parametrize(("mean", "value"), [(3000, 3286), (5, 3.286)])
def test_format_1_keeps_its_thousands(mean, value, tmp_path):
    encoder = {"parts": ["value"], "means": [mean], "scales": [2], "median": mean, "size": 1}
    encoder |= {"flags_missing": False, "unit": "", "marks": []}
    state = {"decimal": "comma", "dates": None, "sheet": None, "encoding": None}
    recipe = TableRecipe.from_state(
        state | {"columns": [{"name": "x", "role": "number", "encoder": encoder}]}, {}
    )
    assert values_of(recipe, recipe.apply(saved(tmp_path, "x,z\n3.286,1\n"))) == pytest.approx([value])


def test_a_currency_sign_on_some_amounts_changes_nothing(tmp_path):
    amounts = np.arange(2000) * 1.5
    recipe, examples = learn(
        tmp_path, table([f"{'$' * (row % 5 == 0)}{each}" for row, each in enumerate(amounts)])
    )
    assert values_of(recipe, examples) == pytest.approx(amounts, abs=0.01)


def test_cells_of_several_types_keep_their_own_values():
    recipe, _ = from_frame(DAYS)
    cells = [date(2024, 1, 1), datetime(2024, 3, 5, 18), 45356, np.datetime64("2024-01-02")]
    for chosen in ([0, 1], [1, 2], [0, 1, 2, 3]):
        expected = np.array([19723, 19787.75, 19787, 19724])[chosen]
        found = values_of(recipe, recipe.apply([{"x": cells[row]} for row in chosen]))
        assert found == pytest.approx(expected, abs=0.01)


def test_dates_keep_their_order_unless_a_file_shows_another_throughout(tmp_path):
    recipe, _ = learn(tmp_path, table(written("%m/%d/%Y")))
    examples = recipe.apply(saved(tmp_path, table(["02/11/2024", "03/10/2024"])))
    assert values_of(recipe, examples) == since_1970(date(2024, 2, 11), date(2024, 3, 10))
    with pytest.raises(InputError, match=r"'02/11/2024' has the day or the month first.*data row 3"):
        recipe.apply(saved(tmp_path, table(["02/11/2024", "03/10/2024", "13/01/2024"])))
    with pytest.raises(InputError, match="has the day or the month first"):
        recipe.apply(saved(tmp_path, table(written("%m/%d/%Y") + written("%d/%m/%Y"))))
    examples = recipe.apply(saved(tmp_path, table(written("%d/%m/%Y"))))
    assert values_of(recipe, examples) == since_1970(*DAYS)
    assert "unlike training" in examples.notes[0]


def test_one_cell_does_not_choose_the_order_of_other_rows(tmp_path):
    recipe, _ = learn(tmp_path, table(written("%Y-%m-%d")))
    with pytest.raises(InputError, match="--dates"):
        recipe.apply(saved(tmp_path, table(["02/11/2024", "13/01/2024"])))


@pytest.mark.parametrize(("first", "last"), [(1940, 1999), (1920, 1965), (1960, 2010), (2024, 2054)])
def test_years_of_two_digits_are_those_of_four(first, last, tmp_path):
    days = [date(year, 3, 20) for year in range(first, last + 1)]
    whole, expected = learn(tmp_path, table(written("%d/%m/%Y", days)))
    short = saved(tmp_path, table(written("%d/%m/%y", days)), "short.csv")
    np.testing.assert_array_equal(TableRecipe.learn(short, target="label")[1].X, expected.X)
    np.testing.assert_array_equal(whole.apply(short).X, expected.X)


def test_years_of_two_digits_that_fill_a_century_are_refused(tmp_path):
    with pytest.raises(InputError, match="either century"):
        learn(tmp_path, table(written("%d/%m/%y", [date(year, 3, 20) for year in range(1926, 2024)])))


def test_equal_durations_are_equal(tmp_path):
    spans = pd.Series(np.arange(40) ** 2 * 97 - 500).astype("timedelta64[s]")
    pd.DataFrame({"x": spans, "label": list("ab" * 20)}).to_csv(tmp_path / "t.csv", index=False)
    forms = [
        {"x": spans.astype("timedelta64[ms]")},
        {"x": [str(span.to_pytimedelta()) for span in spans]},
        tmp_path / "t.csv",
    ]
    for recipe, _ in (from_frame(spans), TableRecipe.learn(tmp_path / "t.csv", target="label")):
        for data in forms:
            assert values_of(recipe, recipe.apply(data)) == pytest.approx(
                spans.dt.seconds + 86400 * spans.dt.days, abs=0.1
            )
        with pytest.raises(InputError, match=r"'0.25' is not a number in the unit of training \(duration\)"):
            recipe.apply({"x": [0.25]})


CODES = [123456789012, 123456789013, 900000000000]
MOMENTS = pd.to_datetime(["2024-01-01 10:00", "2024-01-02 00:00", "2024-06-30 23:59"])


@pytest.mark.parametrize(
    ("trained", "later"),
    [
        (CODES, [*map(float, CODES), None]),
        (CODES, [*map(float, CODES), 0.5]),
        (MOMENTS.as_unit("s"), MOMENTS.as_unit("ns")),
        (MOMENTS.as_unit("ns"), MOMENTS.strftime("%Y-%m-%d %H:%M")),
        (["1.50", "2.25", "3.00"], [1.5, 2.25, 3]),
        (pd.to_timedelta([1, 2, 9e4], "s").as_unit("s"), pd.to_timedelta([1, 2, 9e4], "s").as_unit("us")),
    ],
)
def test_categories_match_by_value(trained, later):
    recipe, examples = from_frame(trained, roles={"x": "category"})
    np.testing.assert_array_equal(recipe.apply({"x": later}).X[:3], examples.X)


@pytest.mark.parametrize("cells", [pd.period_range("2020-01", periods=30, freq=each) for each in "MQD"])
def test_periods_are_the_same_through_parquet(cells, tmp_path):
    recipe, examples = from_frame(cells, roles={"x": "category"} if "Q" in cells.freqstr else None)
    pd.DataFrame({"x": cells}).to_parquet(tmp_path / "t.parquet")
    np.testing.assert_array_equal(recipe.apply(tmp_path / "t.parquet").X, examples.X)


def test_intervals_are_the_same_through_arrow():
    frame = pd.DataFrame({"x": pd.cut([1, 2, 9], [0, 5, 10])})
    recipe, examples = from_frame(frame["x"])
    np.testing.assert_array_equal(recipe.apply(pa.table(frame)).X, examples.X)


def test_polars_text_and_categories():
    columns = {"x": ["red", "blue", None, "red"], "kind": ["p", "q", "p", "q"], "label": list("abab")}
    frame = pl.DataFrame(columns, schema_overrides={"kind": pl.Categorical, "label": pl.Enum(["a", "b"])})
    recipe, examples = TableRecipe.learn(frame, target="label")
    expected = TableRecipe.learn(columns, target="label")
    assert (recipe, examples.y.tolist()) == (expected[0], list("abab"))
    np.testing.assert_array_equal(dense(examples.X), dense(expected[1].X))


def test_a_unit_is_judged_cell_by_cell(tmp_path):
    recipe, _ = learn(tmp_path, table([f"{value} kg" for value in range(1, 12)]))
    examples = recipe.apply(saved(tmp_path, table(["2 kg", "3", "9 lb"])))
    assert values_of(recipe, examples) == pytest.approx([2, 3, 6])
    assert "'9 lb' is not a number in the unit of training (kg)" in examples.notes[0]
