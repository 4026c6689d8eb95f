import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from hingeline import load

KILLED_WHILE_REFITTING = """
import os, sys
from hingeline import cli
from hingeline.fitting import checkpoint
checkpoint._TIME_PER_WRITE = 0
watch = checkpoint.Checkpoint.watch
checkpoint.Checkpoint.watch = lambda *arguments: (watch(*arguments), os.kill(os.getpid(), 9))
cli.main(sys.argv[1:])
"""


@pytest.fixture
def shards(blobs):
    X, y = blobs
    Path("shards").mkdir()
    for part, rows in enumerate(np.split(np.arange(60), [11, 40])):
        np.savez(f"shards/{part}.npz", X=X[rows], y=y[rows])
    return X, y


def test_every_command_streams_shards_in_order(cli, shards, monkeypatch):
    monkeypatch.setenv("HINGELINE_MEMORY_MB", "0")
    monkeypatch.setattr("hingeline.model.predicting._BATCH_SCORES", 21)
    assert cli("train shards -o m.hl --report r.html --json").json["train"]["accuracy"] == 1
    rows = cli("predict m.hl shards --proba").rows
    assert [int(row["prediction"]) for row in rows] == shards[1].tolist()
    assert [float(row["p(0)"]) for row in rows] == pytest.approx(load("m.hl").predict_proba(shards[0])[:, 1])
    assert cli("evaluate m.hl shards --json").json["rows"] == 60
    assert cli("explain m.hl shards").status == 0
    assert "too large for one file" in cli("features shards -o all.npz").err


def test_shards_that_fit_in_memory_can_be_joined(cli, shards):
    assert cli("features shards -o all.npz").status == 0
    with np.load("all.npz") as joined:
        assert np.array_equal(joined["X"], shards[0])


def test_a_fault_in_a_late_shard_is_named_and_leaves_no_output(cli, shards):
    cli("train shards -C 1 -o m.hl")
    np.savez("shards/3.npz", X=[[0, 0, 0], [0, np.nan, 0]], y=[0, 1])
    assert (
        f"error: {Path('shards/3.npz').absolute()}: X[1] holds NaN" in cli("predict m.hl shards -o p.csv").err
    )
    assert not Path("p.csv").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="uses SIGKILL")
def test_tuning_carries_on_after_a_kill(cli, monkeypatch):
    whole = cli("train data.svm -o whole.hl --json").json
    line = "train data.svm -o m.hl --checkpoint m.ckpt"
    killed = subprocess.run(
        [sys.executable, "-c", KILLED_WHILE_REFITTING, *line.split()], capture_output=True
    )
    assert killed.returncode == -9
    monkeypatch.setattr(
        "hingeline.tuning.fold_fits.FoldFits.move_to", lambda *_: pytest.fail("a trial was repeated")
    )
    resumed = cli(f"{line} --json").json
    assert (resumed["C"], resumed["objective"]) == pytest.approx((whole["C"], whole["objective"]))
    assert not Path("m.ckpt").exists()


def test_an_absent_scheduler_is_one_line(cli, shards, monkeypatch):
    monkeypatch.setattr("hingeline.data.dask_arrays._CONNECT_SECONDS", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # ours, and not listening
        outcome = cli(f"train shards -o m.hl --scheduler 127.0.0.1:{closed.getsockname()[1]}")
    assert (outcome.status, outcome.err.count("\n")) == (1, 1)
    assert "no Dask scheduler answers" in outcome.err
