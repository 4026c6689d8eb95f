"""Several labels a row, from raw input to every command's output."""

from pathlib import Path

import numpy as np
import pytest

from hingeline import train

rng = np.random.default_rng(0)
NAMES = np.array(["bread", "fish", "rice"])
Y = rng.random((200, 3)) < 0.4
X = 3 * Y + rng.uniform(size=Y.shape)
LISTS = [NAMES[row].tolist() for row in Y]


def test_a_table_of_tags_through_the_commands(cli):
    lines = [f"{a},{b},{c},{row % 20},{'|'.join(LISTS[row])}\n" for row, (a, b, c) in enumerate(X)]
    Path("t.csv").write_text("a,b,c,cook,tags\n" + "".join(lines))
    trained = cli("train t.csv --target tags --label-separator | --groups cook -o m.hl --json").json
    assert (trained["loss"], trained["multilabel"], trained["train"]["micro_f1"]) == (
        "squared_hinge",
        True,
        1,
    )
    rows = cli("predict m.hl t.csv --top 1").rows
    assert [row["prediction"] for row in rows] == ["|".join(tags) for tags in LISTS]
    assert all(row["top_1"] in tags for row, tags in zip(rows, LISTS, strict=True) if tags)
    assert "precision at 1" in cli("evaluate m.hl t.csv").out
    assert "3 labels" in cli("inspect m.hl").out

    Path("odd.csv").write_text("a,b,c,tags\n0.5,0.5,3.5,rice\n3.5,0.5,0.5,bread|fish\n")
    worst = cli("explain m.hl odd.csv --json").json["examples"][0]
    assert (worst["row"], worst["costliest_label"], worst["predicted"]) == (2, "fish", ["bread"])
    assert cli("features t.csv --model m.hl -o f.npz").status == 0
    with np.load("f.npz") as saved:
        assert (saved["y"].tolist(), saved["classes"].tolist()) == (Y.tolist(), NAMES.tolist())


@pytest.mark.parametrize("n_tags", [1, 2, 3])
def test_each_tag_has_its_own_score_however_few(n_tags):
    lists = [NAMES[:n_tags][row[:n_tags]].tolist() for row in Y]
    model = train(X, labels=lists, C=1)
    assert model.predict(X) == lists
    assert model.decision_function(X).shape == model.top(X).scores.shape == (200, n_tags)


def test_a_number_is_every_tags_probability():
    noisy = X + 2 * rng.normal(size=X.shape)
    model = train(noisy, labels=Y, threshold=0.7, time=np.arange(200))
    assert model.predict(noisy).tolist() == (model.predict_proba(noisy) > 0.7).tolist()


def test_tags_keep_their_columns_in_the_features_of_later_data(cli):
    Path("t.csv").write_text(
        "a,tags\n" + "".join(f"{x[0]},{'|'.join(t)}\n" for x, t in zip(X, LISTS, strict=True))
    )
    Path("later.csv").write_text("a,tags\n0.5,rice\n3.5,apple|fish\n")
    cli("features t.csv --target tags --label-separator | -o t.npz --test later.csv --test-output later.npz")
    with np.load("later.npz") as saved:
        assert saved["classes"].tolist() == [*NAMES, "apple"]
        assert saved["y"].tolist() == [[0, 0, 1, 0], [0, 1, 0, 1]]


def test_a_probability_threshold_drops_the_held_out_f1_of_other_thresholds():
    assert "held_out" in train(X, labels=LISTS).fitted.provenance
    assert "held_out" not in train(X, labels=LISTS, threshold=0.9).fitted.provenance
