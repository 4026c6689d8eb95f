import json
import os
import signal

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy import sparse
from spread import PROBLEMS, assert_as_in_memory, assert_tuned_as_in_memory, sorted_blobs

from hingeline import LinearClassifier, load
from hingeline.cli import main
from hingeline.data.cluster import ClusterRows
from hingeline.errors import InputError
from hingeline.fitting.fit import posed
from hingeline.settings import Settings

UNEVEN = ((0, 3, 100, 0, 47, 90), (2, 3))


@pytest.mark.parametrize("options", PROBLEMS, ids=lambda options: options["loss"])
def test_every_loss_on_empty_uneven_and_one_class_blocks(options, client):
    X, y = sorted_blobs()
    weights = 1 + np.arange(len(y)) % 3
    spread = da.from_array(X, UNEVEN), da.from_array(y, 50), da.from_array(weights, 70)
    assert_as_in_memory(LinearClassifier(C=0.1, tol=1e-3, **options).fit(*spread), X, y, weights)


def test_sparse_blocks_are_fitted_and_predicted(client):
    X, y = sorted_blobs(2, density=0.3)
    names = np.array(["no", "yes"])[y]
    spread = da.from_array(X, (UNEVEN[0], 5)).map_blocks(sparse.csr_array)
    clf = LinearClassifier().fit(spread, names)
    assert_as_in_memory(clf, X, names)
    lazy = [clf.predict(spread), clf.predict_proba(spread), clf.decision_function(spread)]
    expected = [clf.predict(X), clf.predict_proba(X), clf.decision_function(X)]
    clf.fit(X, 1 - y)  # what was asked for earlier must not change
    assert [(array.shape, array.dtype) for array in lazy] == [
        (array.shape, array.dtype) for array in expected
    ]
    assert np.array_equal(lazy[0].compute(), expected[0])
    for array, values in zip(lazy[1:], expected[1:], strict=True):
        np.testing.assert_allclose(array.compute(), values, atol=1e-12)


def test_blocks_of_unknown_length_stay_on_both_workers(client):
    X, y = sorted_blobs()
    spread = da.from_array(X, (30, 5))
    with posed(spread[spread[:, 0] > 0], y[X[:, 0] > 0], Settings()) as (problem, _):
        assert isinstance(problem.rows, ClusterRows)
        assert np.array_equal(problem.rows.each(lambda block: block.X), X[X[:, 0] > 0])
        processes = set(problem.rows.each(lambda block: np.array([os.getpid()])))
        assert len(processes - {os.getpid()}) == 2


def test_many_parts_add_up_alike_whether_or_not_the_workers_answer_directly(client, monkeypatch):
    monkeypatch.setattr("hingeline.data.cluster._MOST_PART_VALUES", 200)
    X, y = sorted_blobs()
    X /= 3  # so that the order of additions shows
    with posed(da.from_array(X, (10, 5)), y, Settings()) as (problem, _):
        rows = problem.rows
        assert min(map(len, rows.groups)) > 2
        (direct,) = rows.sum(lambda block: (block.X.sum(axis=0),))
        monkeypatch.setattr(client, "run", lambda *_, **__: {})
        (by_tasks,) = rows.sum(lambda block: (block.X.sum(axis=0),))
    np.testing.assert_allclose(direct, X.sum(axis=0))
    assert np.array_equal(direct, by_tasks)


def test_a_dask_frame_is_fitted_and_predicted(client):
    X, y = sorted_blobs()
    frame = dd.from_pandas(pd.DataFrame(X, columns=list("abcde")).assign(y=y), npartitions=3)
    clf = LinearClassifier().fit(frame[list("abcde")], frame["y"])
    assert clf.objective_ == pytest.approx(LinearClassifier().fit(X, y).objective_, rel=1e-4)
    assert np.array_equal(
        clf.predict(frame[list("abcde")]).compute(), clf.predict(frame[list("abcde")].compute())
    )


def test_the_tuned_estimator(client):
    assert_tuned_as_in_memory(lambda X: da.from_array(X, UNEVEN))


def test_a_nan_is_found_by_row(client):
    X, y = sorted_blobs()
    X[160, 1] = np.nan
    with pytest.raises(InputError, match="NaN in row 160, column 1"):
        LinearClassifier().fit(da.from_array(X, UNEVEN), y)


@pytest.mark.parametrize("kind", ["npy", "parquet"])
def test_workers_read_their_own_shards(kind, cluster, tmp_path, capsys, monkeypatch):
    X, y = sorted_blobs()
    monkeypatch.chdir(tmp_path)  # the workers' folder is another
    if kind == "npy":
        np.save("X.npy", X)
        np.save("y.npy", y)
    for part in range(3 * (kind == "parquet")):
        pq.write_table(pa.table({"x": X[part::3].tolist(), "y": y[part::3]}), f"{part}.parquet")
    for reader in ("data.shards.Mapped", "readers.parquet_shards._RowGroups"):
        monkeypatch.setattr(f"hingeline.{reader}.read", lambda _: pytest.fail("the client read features"))
    data = ["X.npy", "--labels", "y.npy"] if kind == "npy" else [".", "--target", "y"]
    assert (
        main(["train", *data, "-C", "1", "-o", "m.hl", "--json", "--scheduler", cluster.scheduler_address])
        == 0
    )
    held = LinearClassifier().fit(X, y)
    assert load("m.hl").fitted.objective == pytest.approx(held.objective_, rel=1e-4)
    assert json.loads(capsys.readouterr().out)["train"]["accuracy"] == np.mean(load("m.hl").predict(X) == y)


def test_a_killed_worker_changes_nothing(client):
    X, y = sorted_blobs()
    spread = da.from_array(X, UNEVEN)
    calm = LinearClassifier("hinge", C=0.1, tol=3e-3).fit(spread, y)
    victim = next(iter(client.run(os.getpid).values()))

    def kill(progress):
        if progress.iteration == calm.n_iter_ * 2 // 3:  # by now the workers hold multipliers too
            os.kill(victim, signal.SIGKILL)

    shaken = LinearClassifier("hinge", C=0.1, tol=3e-3).fit(spread, y, callback=kill)
    assert victim not in client.run(os.getpid).values()
    assert np.array_equal(shaken.coef_, calm.coef_)
    assert shaken.gap_ == calm.gap_


@pytest.mark.parametrize("streamed", [False, True])
def test_without_a_client_the_blocks_are_computed_here(streamed, request):
    if streamed:
        request.getfixturevalue("no_memory")
    X, y = sorted_blobs()
    assert_as_in_memory(LinearClassifier().fit(da.from_array(X, UNEVEN), y), X, y)
