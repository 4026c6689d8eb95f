import shutil

import numpy as np
import pytest
from spread import PROBLEMS, sorted_blobs

from hingeline import LinearClassifier
from hingeline.errors import ConvergenceWarning, InputError

X, y = sorted_blobs()


def interrupt(clf, iteration, then=lambda: None):
    def stop(progress):
        if progress.iteration == iteration:
            then()
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        clf.fit(X, y, callback=stop)


@pytest.mark.parametrize("options", PROBLEMS, ids=lambda options: options["loss"])
@pytest.mark.parametrize("solver", ["newton", "dual"])
def test_a_fit_carries_on_from_where_it_was_interrupted(options, solver, tmp_path):
    options = options | {"solver": "coordinate" if solver == "dual" and "l1_ratio" in options else solver}
    whole = LinearClassifier(**options).fit(X, y)
    clf = LinearClassifier(**options, checkpoint=tmp_path / "fit.ckpt")
    interrupt(clf, whole.n_iter_ - 1)
    clf.fit(X, y)
    assert clf.history_[0].objective == pytest.approx(whole.history_[-2].objective, rel=1e-2)
    assert clf.gap_ <= clf.tol
    assert clf.objective_ == pytest.approx(whole.objective_, rel=1e-4)
    assert not list(tmp_path.iterdir())


def test_what_a_kill_would_leave_is_enough(tmp_path, monkeypatch):
    monkeypatch.setattr("hingeline.fitting.checkpoint._TIME_PER_WRITE", 0)
    interrupt(
        LinearClassifier(checkpoint=tmp_path / "a"), 3, lambda: shutil.copy(tmp_path / "a", tmp_path / "b")
    )
    resumed = LinearClassifier(checkpoint=tmp_path / "b", n_jobs=1).fit(X, y)
    assert resumed.history_[0].objective == pytest.approx(LinearClassifier().fit(X, y).history_[2].objective)


def test_an_uncertified_fit_keeps_its_checkpoint(tmp_path):
    with pytest.warns(ConvergenceWarning):
        short = LinearClassifier(max_iter=2, checkpoint=tmp_path / "a").fit(X, y)
    resumed = LinearClassifier(checkpoint=tmp_path / "a").fit(X, y)
    assert resumed.history_[0].objective == pytest.approx(short.objective_)


@pytest.mark.parametrize(
    ("data", "labels", "C"), [(X + 1, y, 1), (X, np.roll(y, 1), 1), (X[:, :3], y, 1), (X, y, 2)]
)
def test_the_checkpoint_of_another_fit_is_left_alone(data, labels, C, tmp_path):
    interrupt(LinearClassifier(checkpoint=tmp_path / "a"), 2)
    saved = (tmp_path / "a").read_bytes()
    with pytest.raises(InputError, match="other data or settings"):
        LinearClassifier(C=C, checkpoint=tmp_path / "a").fit(data, labels)
    assert (tmp_path / "a").read_bytes() == saved


def test_another_file_is_never_overwritten(tmp_path):
    LinearClassifier().fit(X, y).save(tmp_path / "model.hl")
    (tmp_path / "notes").write_text("my notes")
    for path in tmp_path.iterdir():
        saved = path.read_bytes()
        with pytest.raises(InputError, match="is not a checkpoint"):
            LinearClassifier(checkpoint=path).fit(X, y)
        assert path.read_bytes() == saved
    with pytest.raises(InputError, match="its folder does not exist"):
        LinearClassifier(checkpoint=tmp_path / "absent" / "a").fit(X, y)
