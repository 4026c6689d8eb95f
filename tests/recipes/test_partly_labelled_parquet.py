"""A folder of Parquet files of which only some have the labels."""

import numpy as np
import pandas as pd
import pytest

from hingeline import InputError, train


@pytest.mark.parametrize("unlabelled", ["a", "b"])
def test_it_is_predicted_but_not_trained_on(unlabelled, tmp_path):
    X = np.random.default_rng(0).normal(size=(40, 3))
    frame = pd.DataFrame({"vector": list(X), "y": X[:, 0] > 0})
    for name in "ab":
        frame.drop(columns=["y"] * (name == unlabelled)).to_parquet(tmp_path / f"{name}.parquet")
    model = train(frame, target="y", C=1)
    assert model.predict(tmp_path).tolist() == 2 * model.predict(frame).tolist()
    assert f"{unlabelled}.parquet: lacks the column 'y'" in model.read(tmp_path).notes[0]
    if unlabelled == "b":  # the first file tells which columns there are
        with pytest.raises(InputError, match="which other files have"):
            train(tmp_path, target="y", C=1)
