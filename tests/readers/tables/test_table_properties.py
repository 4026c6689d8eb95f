"""Seeded random tables: good ones come back cell for cell, and damaged ones never crash."""

import json
import random

import numpy as np
import openpyxl
import pandas as pd
import pytest
from fuzzing import ROUNDS, mutants
from tables_sample import HEADER, as_text, dense, sample_rows, saved

from hingeline import InputError
from hingeline.readers.tables import read_table
from hingeline.recipes.table import TableRecipe

PIECES = ["a", "é", "字", "1", "007", "2.5", "1,5", " ", ",", ";", "\t", "|", '"', "'", "\n", "\r\n", "-",
          "1e999", "1e-320", "2024-01-31", "1/2/24", "\0", "%", "NA", "Total", "label", "\\"]  # fmt: skip


def random_cell(rng):
    return "".join(rng.choices(PIECES, k=rng.choice([0, 1, 1, 1, 2, 4])))


def test_cells_survive_any_dialect(tmp_path):
    rng = random.Random(0)
    for _ in range(ROUNDS):
        header = ["x", *"abcd"[: rng.randint(1, 4)], "label"]
        rows = [
            [str(row), *(f"<{random_cell(rng)}>" for _ in header[1:])]
            for row in range(rng.choice([1, 5, 120]))
        ]
        text = as_text([header, *rows], delimiter=rng.choice(",;\t|"), lineterminator="\r\n")
        table = read_table(saved(tmp_path, text.encode(rng.choice(["utf-8-sig", "utf-16"]))), ["label"])
        assert [list(row) for row in zip(*(column.texts() for column in table.columns), strict=True)] == rows


def check_result_or_refusal(path):
    try:
        recipe, examples = TableRecipe.learn(path, target="label")
    except InputError as error:
        assert str(path) in str(error) and "\n" not in str(error)
        return False
    assert np.isfinite(dense(examples.X)).all()
    assert examples.X.shape == (len(examples.y), len(recipe.feature_names(range(recipe.n_features))))
    values, arrays = recipe.to_state()
    loaded = TableRecipe.from_state(json.loads(json.dumps(values, allow_nan=False)), arrays)
    # A model predicts a first row that training took for units, unless it looks like them.
    later = dense(loaded.apply(path).X)
    n_extra = len(later) - len(examples.y)
    assert n_extra == 0 or (n_extra == 1 and "row of units" in "".join(examples.notes))
    np.testing.assert_array_equal(later[n_extra:], dense(examples.X))
    return True


def test_odd_cells_give_features_or_a_message(tmp_path):
    rng = random.Random(1)
    trained = 0
    for _ in range(ROUNDS):
        pools = [[random_cell(rng) for _ in range(rng.choice([1, 2, 9]))] for _ in range(2)] + [
            ["a", "b", ""]
        ]
        rows = [[rng.choice(pool) for pool in pools] for _ in range(rng.randint(1, 25))]
        trained += check_result_or_refusal(saved(tmp_path, [["x", "y", "label"], *rows]))
    assert trained > ROUNDS / 3


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_damaged_files_give_features_or_a_message(suffix, tmp_path):
    path = tmp_path / f"table.{suffix}"
    frame = pd.DataFrame(sample_rows(12), columns=HEADER)
    {"csv": frame.to_csv, "xlsx": frame.to_excel, "parquet": frame.to_parquet}[suffix](path, index=False)
    whole = path.read_bytes()
    assert check_result_or_refusal(path)
    for damaged in mutants(whole, ROUNDS, [piece.encode() for piece in PIECES]):
        path.write_bytes(damaged)
        check_result_or_refusal(path)


def test_a_stray_cell_far_to_the_right_adds_one_column(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "t.xlsx"
    for row in (["x", "empty", "label"], [1, None, "a"], [2, None, "b"]):
        book.active.append(row)
    book.active["XFD3"] = "note"
    book.save(path)
    cells = {column.name: column.texts() for column in read_table(path).columns}
    assert cells == {"x": ["1", "2"], "empty": ["", ""], "label": ["a", "b"], "column 4": ["", "note"]}
