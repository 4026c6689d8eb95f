"""A Dask frame that was merged, shuffled or sorted has no fixed order, but its rows keep their labels."""

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from sklearn.model_selection import LeaveOneGroupOut

from hingeline import InputError, LinearClassifier, LinearClassifierCV, train
from hingeline.data.dask_arrays import paired
from hingeline.fitting.fit import posed
from hingeline.results.evaluation import evaluate
from hingeline.settings import Settings

N_ROWS, NAMES = 600, ["a", "b"]
RANDOM = np.random.default_rng(0)
TABLE = pd.DataFrame(RANDOM.standard_normal((N_ROWS, 2)), columns=NAMES).assign(
    key=RANDOM.permutation(N_ROWS),
    group=RANDOM.integers(3, size=N_ROWS),
    y=lambda table: np.where(table.a + 0.3 * RANDOM.standard_normal(N_ROWS) > 0, "yes", "no"),
    weight=lambda table: np.exp(table.b),
)
IN_MEMORY = LinearClassifier().fit(TABLE[NAMES], TABLE.y, TABLE.weight)


def merged():
    features = dd.from_pandas(TABLE[["key", *NAMES]], npartitions=5)
    return features.merge(dd.from_pandas(TABLE.drop(columns=NAMES)[::-1], npartitions=4), on="key")


def shuffled():
    return dd.from_pandas(TABLE, npartitions=5).shuffle("group")  # two partitions are left empty


def sorted_with_ties():
    return dd.from_pandas(TABLE.assign(tied=TABLE.key % 10), npartitions=5).set_index("tied")


@pytest.fixture(params=["memory", "no_memory", "client"])
def back_end(request):
    if request.param != "memory":
        request.getfixturevalue(request.param)


@pytest.mark.usefixtures("back_end")
@pytest.mark.parametrize("reordered", [merged, shuffled, sorted_with_ties])
def test_a_reordered_frame_gives_the_fit_and_the_score_in_memory(reordered):
    frame = reordered()
    clf = LinearClassifier().fit(frame[NAMES], frame.y, frame.weight)
    assert clf.objective_ == pytest.approx(IN_MEMORY.objective_, rel=1e-4)
    expected = clf.score(TABLE[NAMES], TABLE.y, TABLE.weight)
    assert clf.score(frame[NAMES], frame.y, frame.weight) == pytest.approx(expected)


@pytest.mark.usefixtures("back_end")
@pytest.mark.parametrize("reordered", [merged, shuffled])
def test_arrays_from_a_reordered_frame_give_the_fit_in_memory(reordered):
    frame = reordered()
    X = frame[NAMES].to_dask_array(lengths=True).rechunk(250)
    y, weights = ((frame.y == "yes").astype(int), frame.weight)
    y, weights = (column.to_dask_array(lengths=True).rechunk(250) for column in (y, weights))
    clf = LinearClassifier().fit(X, y, weights)
    assert clf.objective_ == pytest.approx(IN_MEMORY.objective_, rel=1e-4)
    assert clf.score(frame[NAMES].values, y=(frame.y == "yes").astype(int)) > 0.85


@pytest.mark.usefixtures("back_end")
def test_groups_stay_with_their_rows():
    frame, tuned = merged(), LinearClassifierCV(Cs=[1], cv=LeaveOneGroupOut(), scoring="neg_log_loss")
    expected = tuned.fit(TABLE[NAMES], TABLE.y, groups=TABLE.group).scores_
    found = tuned.fit(frame[NAMES], frame.y, groups=frame.group).scores_
    np.testing.assert_allclose(found, expected, atol=0.005)


@pytest.mark.usefixtures("back_end")
def test_train_pairs_dask_arrays_with_their_labels():
    frame = merged()
    expected = train(TABLE[NAMES].to_numpy(), labels=TABLE.y, C=1).fitted.objective
    model = train(frame[NAMES].values, labels=frame.y, C=1)
    assert model.fitted.objective == pytest.approx(expected, rel=1e-4)
    assert evaluate(model, model.read(frame[NAMES], labels=frame.y)).accuracy > 0.85


def test_partial_fit_pairs_the_rows_too():
    frame = merged()
    clf = LinearClassifier().partial_fit(frame[NAMES], frame.y, classes=["no", "yes"])
    assert clf.score(TABLE[NAMES], TABLE.y) > 0.85


def test_columns_of_another_frame_are_paired_by_position():
    labels = dd.from_pandas(TABLE.y.set_axis(TABLE.index + 7), npartitions=2)
    clf = LinearClassifier().fit(dd.from_pandas(TABLE[NAMES], npartitions=3), labels, TABLE.weight)
    assert clf.objective_ == pytest.approx(IN_MEMORY.objective_, rel=1e-4)


def test_an_order_that_cannot_be_recovered_is_refused():
    frame = merged()
    for X, y in [(frame[NAMES], frame.y.compute()), (frame[NAMES].compute(), frame.y)]:
        with pytest.raises(InputError, match="may be in different orders"):
            LinearClassifier().fit(X, y)


@pytest.mark.parametrize("method", ["disk", "tasks", "p2p"])
def test_arrays_from_different_shuffles_are_refused(method, client):
    frame = dd.from_pandas(TABLE, npartitions=5)
    first, second = (frame.shuffle("key", npartitions=count, shuffle_method=method) for count in (3, 4))
    X, y = (part.to_dask_array(lengths=True).rechunk(200) for part in (first[NAMES], second.group))
    with pytest.raises(InputError, match="may be in different orders"):
        LinearClassifier().fit(X, y)


def test_lazy_predictions_on_a_cluster_are_in_the_order_of_the_frame(client):
    frame = merged()
    found = IN_MEMORY.predict_proba(frame[NAMES])[:, 1].compute()
    np.testing.assert_allclose(found, IN_MEMORY.predict_proba(frame.compute()[NAMES])[:, 1])


def test_lazy_predictions_stay_with_their_rows():
    frame = merged()
    found = frame.assign(
        label=IN_MEMORY.predict(frame[NAMES]), score=IN_MEMORY.decision_function(frame[NAMES])
    ).compute()
    assert found.label.tolist() == IN_MEMORY.predict(found[NAMES]).tolist()
    np.testing.assert_allclose(found.score, IN_MEMORY.decision_function(found[NAMES]))


def test_probabilities_of_a_frame_with_no_fixed_order_are_a_frame():
    frame = merged()
    found = frame.assign(chance=IN_MEMORY.predict_proba(frame[NAMES])[1]).compute()
    np.testing.assert_allclose(found.chance, IN_MEMORY.predict_proba(found[NAMES])[:, 1])


def reordered_at_every_computation():
    rows = da.from_array(np.arange(N_ROWS)[:, None] * np.ones(3), (100, 3))
    return rows.map_blocks(lambda block: np.random.default_rng().permutation(block), meta=rows._meta)


@pytest.mark.usefixtures("back_end")
def test_every_pass_sees_the_rows_that_gave_the_labels():
    rows = reordered_at_every_computation()
    with posed(rows[:, :2], rows[:, 2] % 2, Settings(), rows[:, 2] + 1) as (problem, _):
        for _ in range(2):
            assert problem.rows.each(lambda block: block.X[:, 0] + 1 == block.weights).all()


def test_a_lost_block_that_comes_back_changed_stops_the_fit(client):
    rows = reordered_at_every_computation()
    with posed(rows[:, :2], rows[:, 2] % 2, Settings()) as (problem, _):
        holder = client.who_has(problem.rows.stored[0])[problem.rows.stored[0].key][0]
        client.restart_workers([holder])
        with pytest.raises(InputError, match="came out differently"):
            problem.rows.sum(lambda block: (block.weights.sum(),))


def test_data_larger_than_memory_is_computed_once_and_kept_on_disk(no_memory):
    visits = []
    rows = da.from_array(TABLE[NAMES].to_numpy(), (100, 2))
    rows = rows.map_blocks(lambda block: visits.append(len(block)) or block, meta=rows._meta)
    with dask.config.set(scheduler="synchronous"):
        X, y = paired(rows, rows[:, 0] > 0)
    assert sum(visits) == N_ROWS
    assert not any(matrix.flags.writeable for matrix in X.read())  # mapped from scratch
    np.testing.assert_array_equal(np.concatenate(list(X.read()))[:, 0] > 0, y)


def test_an_xarray_of_dask_blocks_is_read_lazily():
    X, y = (xr.DataArray(values.to_numpy()).chunk(200) for values in (TABLE[NAMES], TABLE.group))
    clf = LinearClassifier().fit(X, y)
    np.testing.assert_array_equal(clf.predict(X).compute(), clf.predict(X.to_numpy()))
    assert clf.objective_ == pytest.approx(LinearClassifier().fit(X.values, y.values).objective_, rel=1e-4)
