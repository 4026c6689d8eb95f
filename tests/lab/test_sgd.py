import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from hingeline import ConvergenceWarning, LinearClassifier
from hingeline.lab import Objective, exact, sgd
from hingeline.objective.losses import make_loss
from hingeline.objective.penalty import Penalty
from hingeline.settings import LOSSES
from hingeline.solvers.sgd.minibatch import Sgd

CONTAINERS = [np.asarray, sparse.csr_array]


def sample(n_rows=400, n_classes=3):
    """Twenty columns that are mostly zeros. The last ten say nothing of the class."""
    random = np.random.default_rng(0)
    X = random.uniform(0.5, 2, (n_rows, 20)) * (random.random((n_rows, 20)) < 0.25)
    scores = X[:, :10] @ random.normal(size=(10, n_classes)) + random.normal(size=(n_rows, n_classes))
    return X, scores.argmax(axis=1)


def fresh(n_features=20, **options):
    return Sgd(make_loss("softmax", "joint", 3), Penalty(), n_features, **options)


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("penalty", [{"l2": 2}, {"l1": 6}, {"l2": 1, "l1": 3}], ids=["l2", "l1", "both"])
def test_it_nears_the_optimum(container, loss, penalty):
    X, y = sample()
    cost = Objective(container(X), y, loss, **penalty)
    assert sgd(cost, epochs=20, batch_size=20).values[-1] < 1.03 * exact(cost, tol=1e-3).value


@pytest.mark.parametrize("container", CONTAINERS)
def test_l1_gives_exact_zeros(container):
    X, y = sample()
    cost = Objective(container(X), y, "softmax", l1=12, multiclass="ovr")
    wanted, found = exact(cost).W == 0, sgd(cost, epochs=20).W == 0
    assert wanted.sum() > 30 and np.mean(wanted == found) > 0.9


@pytest.mark.parametrize("container", CONTAINERS)
def test_years_timestamps_and_constants_need_no_scaling(container):
    X, y = sample(n_classes=2)
    random = np.random.default_rng(1)
    year, stamp = 2000 + 3 * y + random.normal(size=400), 1.7e9 + 1e6 * (y + random.normal(size=400))
    cost = Objective(container(np.column_stack([X, year, stamp, np.full(400, 1e6)])), y, "softmax", l2=0.5)
    run = sgd(cost, epochs=30)
    assert run.values[-1] < 1.05 * exact(cost).value
    assert abs(run.W[0, -1]) < 1e-15


@pytest.mark.parametrize("container", CONTAINERS)
def test_rows_of_no_weight_are_absent(container):
    X, y = sample()
    X[300:] *= 1e6
    masked, cut = fresh(), fresh()
    masked.epoch(container(X), y, (np.arange(400) < 300) * 2.0)
    cut.epoch(container(X[:300]), y[:300], np.full(300, 2.0))
    assert_allclose(masked.coef, cut.coef, atol=0.02)


def test_a_pickled_run_carries_on_the_same():
    X, y = sample()
    run = fresh(momentum=0.5)
    run.epoch(sparse.csr_array(X), y, np.ones(400))
    copy = pickle.loads(pickle.dumps(run))
    for each in (run, copy):
        each.epoch(X, y, np.ones(400), new_rows=False)
    assert_array_equal(run.coef, copy.coef)


@pytest.mark.parametrize("momentum", [0.0, 0.5])
def test_a_sparse_step_leaves_other_columns_alone(momentum):
    X, y = sample(16)
    wide = sparse.csr_array(sparse.hstack([sparse.csr_array(X), sparse.csr_array((16, 20_000))]))
    run = Sgd(make_loss("softmax", "joint", 50), Penalty(1, 0.1), wide.shape[1], momentum=momentum)
    run.epoch(wide, y, np.ones(16))
    tracemalloc.start()
    run.epoch(wide, y, np.ones(16), new_rows=False)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < run.coef.nbytes / 20
    assert run.coef[:, :20].any() and not run.coef[:, 20:].any()


def test_the_estimator_runs_the_same_code():
    X, y = sample()
    with pytest.warns(ConvergenceWarning):
        model = LinearClassifier(solver="sgd", C=0.5, max_iter=3).fit(X, y)
    assert_allclose(model.coef_, sgd(Objective(X, y, "softmax", l2=1), epochs=3).path[-1][:, :-1], atol=1e-5)


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("size", [1, 50])
def test_a_stream_nears_the_fit_of_all_its_rows(container, size):
    X, y = sample(1000)
    X[:, 0] += 2000
    model = LinearClassifier(C=0.05)
    for start in range(0, 1000, size):
        model.partial_fit(container(X[start : start + size]), y[start : start + size], classes=[0, 1, 2])
    cost = Objective(X, y, "softmax", l2=10)
    assert cost(model.coef_, model.intercept_) < 1.04 * exact(cost).value


@pytest.mark.parametrize("container", CONTAINERS)
def test_a_small_batch_does_not_undo_a_fit(container):
    X, y = sample()
    model = LinearClassifier().fit(container(X), y)
    before = model.predict(X)
    model.partial_fit(container(X[:5]), y[:5])
    assert np.mean(model.predict(X) == before) > 0.9


def topics(n_rows, n_classes=30):
    """Short texts: each row has a few of its class's own words among many common ones."""
    random = np.random.default_rng(0)
    y = random.integers(n_classes, size=n_rows)
    words = (
        np.hstack([random.zipf(1.3, (n_rows, 12)), 50 * y[:, None] + random.zipf(1.3, (n_rows, 3))]) % 1500
    )
    X = np.zeros((n_rows, 1500))
    np.put_along_axis(X, words, 0.25, axis=1)
    return X, y


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("loss", LOSSES)
def test_small_batches_after_a_fit_lose_no_accuracy(container, loss):
    X, y = topics(2400)
    model = LinearClassifier(loss, tol=1e-2).fit(sparse.csr_array(X[:1000]), y[:1000])
    X_test = sparse.csr_array(X[1200:])
    before = model.score(X_test, y[1200:])
    for batch in np.split(np.arange(1000, 1200), [1, 2, 5, 10, 20, 50, 100]):
        model.partial_fit(container(X[batch]), y[batch])
        assert model.score(X_test, y[1200:]) > before - 0.01


@pytest.mark.parametrize("container", CONTAINERS)
def test_a_long_stream_outweighs_a_small_fit(container):
    X, y = sample(3000)
    model = LinearClassifier().fit(X[:30], y[:30])
    for batch in np.split(np.arange(30, 3000), 30):
        model.partial_fit(container(X[batch]), y[batch])
    cost = Objective(X, y, "softmax", l2=0.5)
    assert cost(model.coef_, model.intercept_) < 1.04 * exact(cost).value
