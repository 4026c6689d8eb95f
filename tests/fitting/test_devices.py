import array_api_strict as strict
import numpy as np
import pytest
import torch
from spread import PROBLEMS, assert_as_in_memory, assert_tuned_as_in_memory, sorted_blobs

from hingeline import LinearClassifier, train
from hingeline.errors import InputError
from hingeline.fitting.fit import posed
from hingeline.settings import Settings
from hingeline.solvers.probe import Probe

LIBRARIES = pytest.mark.parametrize("convert", [torch.asarray, strict.asarray], ids=["torch", "strict"])


@pytest.fixture(autouse=True)
def one_thread():
    """PyTorch's threads spin, which makes tiny operations crawl on a busy computer."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


@pytest.fixture(autouse=True)
def assignment_by_index(monkeypatch):
    """The one thing used beyond the standard. NumPy, PyTorch and CuPy all have it."""
    kind = type(strict.zeros(1))
    standard = kind.__setitem__

    def assign(self, key, value):
        if isinstance(key, tuple) and all(isinstance(part, kind) for part in key):
            value = np.from_dlpack(value) if isinstance(value, kind) else value
            np.from_dlpack(self)[tuple(map(np.from_dlpack, key))] = value
        else:
            standard(self, key, value)

    monkeypatch.setattr(kind, "__setitem__", assign)


@LIBRARIES
@pytest.mark.parametrize("options", PROBLEMS, ids=lambda options: options["loss"])
def test_every_loss_is_fitted_where_the_array_lives(convert, options):
    X, y = sorted_blobs()
    weights = 1.0 + np.arange(len(y)) % 3
    clf = LinearClassifier(C=0.1, **options).fit(convert(X.astype("f4")), convert(y), convert(weights))
    assert_as_in_memory(clf, X, y, weights)
    np.testing.assert_allclose(clf.decision_function(convert(X)), clf.decision_function(X), atol=1e-12)
    assert clf.score(convert(X), convert(y), convert(weights)) == clf.score(X, y, weights)


@LIBRARIES
def test_the_tuned_estimator(convert):
    assert_tuned_as_in_memory(convert)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.uint8])
def test_narrow_types_are_certified_in_float64_even_under_autocast(dtype):
    X, y = sorted_blobs(2)
    tensor = torch.asarray(X + 9).to(dtype).requires_grad_(dtype.is_floating_point)
    with torch.autocast("cpu"):
        clf = LinearClassifier().fit(tensor, y)
    exact = tensor.detach().double().numpy()
    assert_as_in_memory(clf, exact, y)
    assert np.array_equal(clf.predict(tensor), clf.predict(exact))


@pytest.mark.parametrize("loss", ["softmax", "hinge", "squared_hinge"])
def test_a_pass_never_waits_for_a_value(loss):
    """A tensor on the meta device has no values, so asking for one, which would wait on a GPU, raises."""
    X, y = sorted_blobs()
    with posed(torch.asarray(X), y, Settings(loss=loss)) as (problem, _):
        block = problem.rows.blocks[0]
    block = type(block)(*(field.to("meta") for field in block[:3]))
    probe = Probe(problem.loss, np.ones((5, 3), "f4"), np.ones(3, "f4"), float(loss == "hinge"))
    assert all(total.is_meta for total in probe.sums(block))


def test_files_are_sent_to_the_device(tmp_path):
    X, y = sorted_blobs()
    X[:100] = X[:100].astype("f2")
    np.savez(tmp_path / "0.npz", X=X[:100].astype("f2"), y=y[:100])
    np.savez(tmp_path / "1.npz", X=X[100:], y=y[100:])
    fitted = train(tmp_path, C=1, device="cpu:0", tol=1e-8).fitted
    assert fitted.objective == pytest.approx(LinearClassifier(tol=1e-8).fit(X, y).objective_, rel=1e-8)


def test_what_cannot_work_is_refused(tmp_path):
    X, y = sorted_blobs()
    with pytest.raises(InputError, match="device 'abacus' cannot be used"):
        train(X, labels=y, C=1, device="abacus")
    with pytest.raises(InputError, match="sparse tensor"):
        LinearClassifier().fit(torch.asarray(X).to_sparse(), y)
    X[7, 2] = np.nan
    with pytest.raises(InputError, match="NaN in row 7, column 2"):
        LinearClassifier().fit(torch.asarray(X), y)
