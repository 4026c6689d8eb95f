import signal
import subprocess
import sys

import numpy as np
import pytest
from oracle import blobs
from spread import PROBLEMS, assert_as_in_memory, sorted_blobs

from hingeline import LinearClassifier
from hingeline.data import rows as rows_module
from hingeline.data.halves import widened
from hingeline.data.scratch import Scratch
from hingeline.errors import InputError
from hingeline.fitting.fit import posed
from hingeline.settings import Settings
from hingeline.tuning import tune


def mapped(X, folder):
    np.save(folder / "X.npy", X)
    return np.load(folder / "X.npy", mmap_mode="r")


@pytest.mark.parametrize("options", PROBLEMS, ids=lambda options: options["loss"])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_mapped_file_gives_the_optimum(options, n_classes, no_memory, tmp_path):
    X, y = sorted_blobs(n_classes)
    weights = np.arange(len(y)) // 70  # whole blocks have no weight
    y = np.roll(y, 50)
    clf = LinearClassifier(**options).fit(mapped(X.astype("f4"), tmp_path), y, weights)
    assert_as_in_memory(clf, X, y, weights)
    assert not list(no_memory.iterdir())


@pytest.mark.parametrize(("dtype", "order"), [("f2", "C"), ("u1", "C"), ("f8", "F"), ("?", "C")])
def test_any_type_and_order_is_streamed_without_a_copy(dtype, order, no_memory, tmp_path):
    X, y = sorted_blobs()
    X = np.asarray((X + 9 if dtype != "?" else X > 0), dtype, order)
    file = mapped(X, tmp_path)
    with posed(file, y, Settings()) as (problem, _):
        assert problem.whole is None
        assert len(problem.rows.blocks) > 2
        assert all(np.shares_memory(block.X, file) for block in problem.rows.blocks)
    assert_as_in_memory(LinearClassifier().fit(file, y), X, y)


def test_every_float16_is_widened_as_numpy_does():
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16).reshape(256, -1)
    ours, theirs = widened(halves), halves.astype(np.float32)
    assert np.array_equal(ours, theirs, equal_nan=True)
    assert np.array_equal(np.signbit(ours), np.signbit(theirs))


def test_streamed_fits_are_repeatable_and_tune_as_in_memory(no_memory, tmp_path):
    X, y = sorted_blobs()
    first, second = (tune(mapped(X, tmp_path), y, Settings(), Cs=[1e-4, 1.0], cv=2) for _ in range(2))
    assert np.array_equal(first.coef, second.coef)
    held = tune(X, y, Settings(), Cs=[1e-4, 1.0], cv=2)
    assert first.settings.C == held.settings.C
    assert first.objective == pytest.approx(held.objective, rel=1e-4)


def test_a_nan_is_found_by_row(no_memory, tmp_path):
    X, y = sorted_blobs()
    X[203, 4] = np.nan
    with pytest.raises(InputError, match="NaN in row 203, column 4"):
        LinearClassifier().fit(mapped(X, tmp_path), y)


def test_notes_on_many_classes_go_to_disk_and_leave_the_old_rows_alone(monkeypatch):
    monkeypatch.setattr(rows_module, "MOST_HELD_SCORES", 1000)
    monkeypatch.setattr(rows_module, "BLOCK_SCORES", 500)
    X, y = blobs(200, 3, 8)
    with posed(X, y, Settings()) as (problem, _):
        noted, (count,) = problem.rows.update(lambda b: (b._replace(anchor=2 * b.X), (len(b.X),)))
        assert count == 200
        assert np.array_equal(noted.each(lambda block: block.anchor), 2 * X)
        assert len(noted.blocks) >= 4
        assert not any(block.anchor.flags.writeable for block in noted.blocks)
        assert all(block.anchor is None for block in problem.rows.blocks)
    assert_as_in_memory(LinearClassifier("hinge", solver="newton").fit(X, y), X, y)


def test_scratch_gives_back_what_was_put():
    arrays = [np.arange(6.0).reshape(2, 3).T, np.zeros((0, 4), "f4"), np.arange(9, dtype="u1")[::2]]
    with Scratch() as scratch:
        readers = [scratch.put(array) for array in arrays]
    for read, array in zip(readers, arrays, strict=True):
        assert np.array_equal(read(), array)
        assert read().dtype == array.dtype
        assert read().flags.aligned


SPILL = "import numpy; from hingeline.data.scratch import Scratch; s = Scratch(); s.put(numpy.ones(9999))"


@pytest.mark.skipif(sys.platform != "linux", reason="uses POSIX signals and limits")
def test_scratch_leaves_nothing_after_a_kill_and_reports_a_full_disk(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    killed = subprocess.run(
        [sys.executable, "-c", f"{SPILL}; import os; os.kill(os.getpid(), 9)"], check=False
    )
    assert killed.returncode == -signal.SIGKILL
    assert not list(tmp_path.iterdir())
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (999, 999))"
    full = subprocess.run(
        [sys.executable, "-c", f"{limit}; {SPILL}"], capture_output=True, text=True, check=False
    )
    assert f"InputError: {tmp_path}: cannot hold the scratch data" in full.stderr
