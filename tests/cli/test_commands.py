"""Each command, from files to output."""

import re
from pathlib import Path

import numpy as np
import pytest
from models import identity_model
from PIL import Image

from hingeline import load
from hingeline.cli import COMMANDS, build_parser


def write_table(X, y):
    names = np.array(["=cmd", "007", "None"])[y + 1]
    lines = [f"r{row:03},{a},{b},{row % 2},{names[row]}\n" for row, (a, b, _) in enumerate(X)]
    Path("data.csv").write_text("id,a,b,code,kind\n" + "".join(lines))
    return names


def write_images(folder):
    rng = np.random.default_rng(0)
    for channel, name in enumerate(["red", "green"]):
        Path(folder, name).mkdir(parents=True)
        for number in range(6):
            pixels = rng.integers(0, 60, (8, 8, 3), dtype=np.uint8)
            pixels[..., channel] += 190
            Image.fromarray(pixels).save(Path(folder, name, f"{number}.png"))
    Path(folder, "red", "empty.png").touch()


def test_train_predict_evaluate_inspect(cli, blobs):
    trained = cli(
        "train data.svm -C 2 --loss squared_hinge --multiclass ovr -o m --test data.svm --json"
    ).json
    assert (trained["C"], trained["loss"], trained["multiclass"]) == (2, "squared_hinge", "ovr")
    assert trained["certified"]
    assert trained["tuning"] is None
    assert [int(row["prediction"]) for row in cli("predict m data.svm").rows] == blobs[1].tolist()
    assert cli("predict m data.svm -o out.csv").out == ""
    assert Path("out.csv").read_text() == cli("predict m data.svm").out
    evaluated = cli("evaluate m data.svm --json").json
    assert evaluated == trained["test"]
    assert evaluated["confusion"] == (20 * np.eye(3)).tolist()
    assert (
        "accuracy 100.00%, balanced accuracy 100.00%, majority baseline 33.33%"
        in cli("evaluate m data.svm").out
    )
    inspected = cli("inspect m --json --top 1").json
    assert inspected["gap"] == trained["gap"]
    assert [top[0][0] for top in inspected["strongest_features"].values()] == [
        f"feature {k}" for k in (1, 2, 3)
    ]
    assert re.search(r"certified.*\n0 +feature 2", cli("inspect m").out, re.S)


def test_tuning_is_the_default_and_gives_an_svm_probabilities(cli):
    trained = cli("train data.svm --loss hinge -o m --json").json
    assert trained["C"] in trained["tuning"]["Cs"]
    for row in cli("predict m data.svm --proba").rows:
        shares = {name: float(row[f"p({name})"]) for name in trained["classes"]}
        assert max(shares, key=shares.get) == row["prediction"]
        assert sum(shares.values()) == pytest.approx(1)


def test_the_same_run_gives_the_same_bytes_whatever_the_test_data(cli):
    Path("test.svm").write_text("1 1:9\n7 2:1\n")
    assert "Tuning" in cli("train data.svm -o first").out
    assert "1 new class" in cli("train data.svm -o second --test test.svm").out
    assert Path("first").read_bytes() == Path("second").read_bytes()


def test_array_files_give_the_libsvm_files_model(cli, blobs):
    X, y = blobs
    np.savez("data.npz", X=X, y=y)
    np.save("X.npy", X)
    np.savetxt("y.txt", y)
    sources = ["data.svm", "data.npz", "X.npy --labels y.txt"]
    objectives = [cli(f"train {source} -C 1 -o m --json").json["objective"] for source in sources]
    assert objectives == pytest.approx([objectives[0]] * 3)
    assert cli("evaluate m X.npy --labels y.txt --json").json["accuracy"] == 1


def test_fractional_labels_stay_apart(cli):
    Path("data.svm").write_text("+1 1:1\n1.0 1:2\n1.5 2:1\n2 3:1\n")
    cli("train data.svm -C 100 -o m")
    assert [row["prediction"] for row in cli("predict m data.svm").rows] == ["1", "1", "1.5", "2"]


def test_a_table_with_roles_and_a_report(cli, blobs):
    names = write_table(*blobs)
    trained = cli("train data.csv --target kind --role code=ignore -C 1 -o m --report report.html")
    assert "code: left out" in trained.err
    assert "=cmd" in Path("report.html").read_text()
    rows = cli("predict m data.csv").rows
    assert rows[0] == {"id": "r000", "prediction": "'=cmd"}
    assert [row["prediction"].lstrip("'") for row in rows] == names.tolist()
    assert cli("evaluate m data.csv --json --report again.html").json["accuracy"] == 1
    assert "=cmd" in Path("again.html").read_text()


def test_images_keep_their_names_and_unreadable_ones_are_marked(cli):
    write_images("photos")
    trained = cli("train photos --features color -C 1 -o m --json")
    assert "empty.png" in trained.err
    assert trained.json["train"]["rows"] == 12
    rows = cli("predict m photos").rows
    (broken,) = [row for row in rows if row["error"]]
    assert (Path(broken["file"]).name, broken["prediction"]) == ("empty.png", "")
    assert sum(row["prediction"] == Path(row["file"]).parent.name for row in rows) == 12


def test_features_can_be_reused(cli):
    write_images("photos")
    assert cli("features photos --features color -o a.npz --test photos --test-output b.npz").status == 0
    direct = cli("train photos --features color -C 1 -o m --json").json
    assert cli("features photos --model m -o c.npz").status == 0
    assert cli("train a.npz -C 1 -o n --json").json["objective"] == pytest.approx(direct["objective"])
    with np.load("a.npz") as first:
        assert [Path(name).parent.name for name in first["ids"]] == first["y"].tolist()
        for name in ("b.npz", "c.npz"):
            with np.load(name) as other:
                np.testing.assert_allclose(other["X"], first["X"], atol=1e-6)


def test_features_of_a_partly_labelled_table_stay_beside_their_labels(cli):
    Path("a.csv").write_text("x,kind\n0.5,0\n1.5,1\n2.5,0\n3.5,1\n")
    Path("b.csv").write_text("x,kind\n0.5,\n1.5,1\n2.5,0\n")
    assert cli("features a.csv --target kind -o a.npz --test b.csv --test-output b.npz").status == 0
    with np.load("a.npz") as first, np.load("b.npz") as second:
        assert (second["X"].tolist(), second["y"].tolist()) == (first["X"][1:3].tolist(), [1, 0])


def test_features_of_a_folder_of_shards(cli, blobs):
    X, y = blobs
    Path("parts").mkdir()
    np.savez("parts/0.npz", X=X[:40], y=y[:40])
    np.savez("parts/1.npz", X=X[40:], y=y[40:])
    assert cli("features parts -o all.npz").status == 0
    with np.load("all.npz") as arrays:
        assert (arrays["X"].tolist(), arrays["y"].tolist()) == (X.tolist(), y.tolist())


def test_sparse_features_can_be_reused(cli):
    Path("wide.svm").write_text("a 1:1\nb 50000:1\n")
    assert "2 rows of 50,000 features" in cli("features wide.svm -o wide.npz").out
    identity_model(("a", "b"), n_features=50000).save("m")
    assert cli("evaluate m wide.npz --json").json["accuracy"] == 1


def test_many_classes_show_the_commonest_confusions(cli):
    identity_model([f"c{k}" for k in range(20)]).save("m")
    Path("data.svm").write_text("c1 3:1\nc1 3:1\nc4 1:1\nc0 1:1\n")
    assert [line.split() for line in cli("evaluate m data.svm").out.splitlines()[-2:]] == [
        ["c1", "c2", "2"],
        ["c4", "c0", "1"],
    ]


def test_labels_cannot_drive_the_terminal(cli):
    identity_model(("[bold]x[/]", "\x1b[2J", ":smile:")).save("m")
    for command in ("inspect m", "evaluate m data.svm"):
        out = cli(command).out
        assert "\x1b" not in out
        assert all(name in out for name in ("[bold]x[/]", "\\x1b[2J", ":smile:"))


def test_demo_overwrites_nothing(cli):
    Path("hingeline-demo").mkdir()
    Path("hingeline-demo/model.hl").write_text("mine")
    assert cli("demo").status == 0
    assert Path("hingeline-demo/model.hl").read_text() == "mine"
    assert cli("evaluate hingeline-demo-2/model.hl hingeline-demo-2/test.npz --json").json["accuracy"] > 0.95
    assert load("hingeline-demo-2/model.hl").fitted.curve is not None
    assert "<svg" in Path("hingeline-demo-2/report.html").read_text()


@pytest.mark.parametrize("command", COMMANDS)
def test_every_option_is_in_the_manual(cli, command):
    manual = (Path(__file__).parents[2] / "docs" / "commands.md").read_text()
    assert command in build_parser().format_help()
    options = set(re.findall(r"--[a-z][a-z0-9-]+", cli(f"{command} --help").out))
    assert "--help" in options
    assert [option for option in options if option not in manual] == []
