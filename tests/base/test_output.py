"""Output files: refused early, written whole, and safe to open in a spreadsheet."""

import csv
import io
import os
from pathlib import Path

import numpy as np
import pytest
from models import identity_model

from hingeline import InputError
from hingeline.base.output import atomic_write
from hingeline.cli.outputs import check_outputs
from hingeline.recipes.base import Examples
from hingeline.results import prediction_csv
from hingeline.results.csv_rows import csv_cell


@pytest.mark.parametrize("text", ["=1+1", " =A1", "+A1", "-2+3", "@SUM(A1)", "\t1", "\r=1", "-1e"])
def test_formulas_are_disarmed(text):
    assert csv_cell(text) == "'" + text


@pytest.mark.parametrize("text", ["-1", "+1", "-.5", "-1.5e-07", "-1,5", "+", "-", "a=b", "<=50K", ""])
def test_numbers_and_text_are_left_alone(text):
    assert csv_cell(text) == text


def written(model, examples, **options):
    file = io.BytesIO()
    prediction_csv.write_predictions(file, model.fitted, examples, model.score_batches(examples), **options)
    return list(csv.reader(io.StringIO(file.getvalue().decode(), newline="")))


def test_predictions_with_names_and_an_unreadable_row(monkeypatch):
    monkeypatch.setattr(prediction_csv, "_BLOCK_CELLS", 8)
    echo = {"file": ["a,b.png", "bad.png", "=c.png"]}
    examples = Examples(np.array([[1e4, 0], [0, 0], [0, 1e4]]), echo=echo, unreadable={1: "cut short"})
    assert written(identity_model(("=x", "-1")), examples, proba=True) == [
        ["file", "prediction", "p(=x)", "p(-1)", "error"],
        ["a,b.png", "'=x", "1.0", "0.0", ""],
        ["bad.png", "", "", "", "cut short"],
        ["'=c.png", "-1", "0.0", "1.0", ""],
    ]


def test_awkward_text_stays_in_its_cell():
    examples = Examples(np.eye(3), echo={"prediction": ["a\r=1", 'say "b"', "caf\udce9"]})
    assert written(identity_model(("x\ny", "é", "")), examples) == [
        ["input prediction", "prediction"],
        ["a\r=1", "x\ny"],
        ['say "b"', "é"],
        ["caf\\udce9", ""],
    ]


def test_an_input_is_recognised_under_any_name(tmp_path):
    data = tmp_path / "data"
    data.write_text("x")
    (tmp_path / "soft").symlink_to(data)
    (tmp_path / "hard").hardlink_to(data)
    for name in ("data", "soft", "hard", f"../{tmp_path.name}/data"):
        with pytest.raises(InputError, match="also an input"):
            check_outputs([tmp_path / name], [data])


def test_a_model_may_go_in_an_input_folder_but_not_over_its_images(tmp_path):
    for name in ("model.hl", "cat.JPG"):
        (tmp_path / name).touch()
    check_outputs([tmp_path / "model.hl"], [tmp_path])
    with pytest.raises(InputError, match="is an image in"):
        check_outputs([tmp_path / "cat.JPG"], [tmp_path])


@pytest.mark.parametrize("name", ["part-0.npy", "y_0.npy", "all.npz"])
def test_an_output_may_neither_replace_nor_join_the_shards(tmp_path, name):
    for shard in ("part-0.npy", "y_0.npy"):
        (tmp_path / shard).touch()
    check_outputs([tmp_path / "model.hl"], [tmp_path])
    with pytest.raises(InputError, match="a shard of"):
        check_outputs([tmp_path / name], [tmp_path])
    (tmp_path / "cat.jpg").touch()  # beside images, these are saved features and not the input
    check_outputs([tmp_path / name], [tmp_path])


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["a", "a"], "another output"),
        (["."], "is a folder"),
        (["no/a"], "does not exist"),
        (["a" * 300], "too long"),
    ],
)
def test_outputs_that_cannot_work(tmp_path, names, cause):
    with pytest.raises(InputError, match=cause):
        check_outputs([tmp_path / name for name in names])
    assert not list(tmp_path.iterdir())


def test_a_folder_that_windows_denies_is_tried_once(tmp_path, monkeypatch):
    """There `os.access` calls any folder writable, so `tempfile` takes each refusal for a name in use."""
    tried = []

    def deny(path, *_):
        tried.append(path)
        assert len(tried) == 1
        raise PermissionError(13, "Access is denied")

    monkeypatch.setattr(os, "open", deny)
    with pytest.raises(InputError, match="cannot be written: Access is denied"):
        check_outputs([tmp_path / "model.hl"])


def test_checking_leaves_nothing_behind(tmp_path):
    check_outputs([tmp_path / "model.hl"])
    assert not list(tmp_path.iterdir())


def test_replacing_keeps_links_and_permissions(tmp_path):
    target, link = tmp_path / ("n" * 255), tmp_path / "link"
    target.write_text("old")
    target.chmod(0o600)
    link.symlink_to(target)
    with atomic_write(link) as file:
        file.write(b"new")
        file.flush()
        assert target.read_text() == "old"
    assert link.is_symlink()
    assert (target.read_text(), target.stat().st_mode & 0o777) == ("new", 0o600)


def test_saving_spares_a_read_only_file(tmp_path, monkeypatch):
    (tmp_path / "m").write_text("old")
    (tmp_path / "m").chmod(0o444)
    if os.geteuid() == 0:  # root may write anything
        monkeypatch.setattr(os, "access", lambda path, _: bool(Path(path).stat().st_mode & 0o200))
    with pytest.raises(InputError, match="read-only"):
        identity_model().save(tmp_path / "m")
    assert (tmp_path / "m").read_text() == "old"


def test_a_pipe_is_written_in_place():
    reader, writer = os.pipe()
    check_outputs([Path(f"/dev/fd/{writer}")])
    with atomic_write(f"/dev/fd/{writer}") as file:
        file.write(b"through")
    os.close(writer)
    with os.fdopen(reader, "rb") as pipe:
        assert pipe.read() == b"through"
