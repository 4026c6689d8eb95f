"""Columns of weights, groups and times."""

import pytest
from tables_sample import learn, saved

from hingeline.errors import InputError
from hingeline.recipes.table import TableRecipe

TEXT = "x,w,shop,day,label\n1.5,2,A1x,2024-01-03,a\n2.5,0.5,b2x,2024-01-01,b\n4,1,a1X,2024-01-02,a\n3,,,,\n"
NAMED = {"weights": "w", "groups": "shop", "time": "day"}


def test_they_are_read_and_are_not_features(tmp_path):
    recipe, examples = learn(tmp_path, TEXT, **NAMED)
    assert examples.weights.tolist() == [2, 0.5, 1, 0]
    assert examples.groups[:3].tolist() == [0, 1, 0]
    assert (examples.times[:3] - examples.times[1]).tolist() == [2, 0, 1]
    recipe = TableRecipe.from_state(*recipe.to_state())
    assert recipe.apply(saved(tmp_path, "x\n1\n")).weights is None
    assert recipe.apply(saved(tmp_path, "label,w,x\na,3,1\n")).weights.tolist() == [3]
    unweighted = recipe.apply(saved(tmp_path, "label,w,x\na,-3,1\n"))
    assert unweighted.weights is None
    assert "all rows count alike" in unweighted.notes[-1]


def test_a_role_keeps_the_time_as_a_feature(tmp_path):
    recipe, examples = learn(tmp_path, TEXT, time="day", roles={"day": "date"})
    assert examples.times is not None
    with pytest.raises(InputError, match=r"lacks.*'day'"):
        recipe.apply(saved(tmp_path, "x,w,shop\n1,1,b2x\n"))


@pytest.mark.parametrize(
    ("good", "bad", "message"),
    [
        ("0.5", "-1", "'w', data row 2: '-1' is not a weight"),
        ("0.5", "heavy", "'w', data row 2: 'heavy' is not a weight"),
        ("b2x", "", "'shop', data row 2: '' is empty"),
        ("2024-01-01", "", "'day', data row 2: '' is not a time"),
    ],
)
def test_bad_cells_are_named(tmp_path, good, bad, message):
    with pytest.raises(InputError, match=message):
        learn(tmp_path, TEXT.replace(good, bad), **NAMED)
