import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array
from sklearn.datasets import load_wine

from hingeline import ConvergenceWarning, InputError
from hingeline.lab import Objective, check_gradient, exact, gradient_descent, random_search, sgd

WINE = load_wine(return_X_y=True)  # unscaled


def blobs(loss="softmax", container=np.asarray, **options):
    y = np.arange(90) % 3
    X = np.random.default_rng(0).normal(size=(90, 4)) + 1.5 * np.eye(4)[y]
    return Objective(container(X), y, loss, **{"l2": 0.05, "reduction": "mean", **options})


@pytest.mark.parametrize("container", [np.asarray, csr_array])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_every_run_reports_true_values(container, fit_intercept):
    cost = blobs(container=container, fit_intercept=fit_intercept)
    searches = [random_search(cost, guesses=20, local=local) for local in (False, True)]
    for run in [*searches, gradient_descent(cost, steps=5), sgd(cost, epochs=5)]:
        assert_allclose(run.values, [cost(*cost.split(point)) for point in run.path])
        assert run.value == run.values.min() == pytest.approx(cost(run.W, run.b))
        assert (np.diff(run.seconds) > 0).all()
        assert run.b.any() == fit_intercept


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge", "softmax"])
@pytest.mark.parametrize("reduction", ["sum", "mean"])
def test_default_steps_need_no_tuning(loss, reduction):
    cost = Objective(*WINE, loss, l2=0.02 if reduction == "mean" else 3, reduction=reduction)
    lowest = exact(cost).value
    assert lowest <= gradient_descent(cost).value < 1.02 * lowest
    assert lowest <= sgd(cost, epochs=60).value < 1.1 * lowest
    assert random_search(cost, guesses=300, local=True).value < random_search(cost, guesses=300).value


def test_gradient_descent_is_the_textbook_step():
    cost = blobs()
    expected = -0.3 * cost.join(*cost.gradient(*cost.zeros()))
    assert_allclose(gradient_descent(cost, steps=1, step=0.3).path[1], expected)
    numerical = gradient_descent(cost, steps=1, step=0.3, gradient="numerical")
    assert_allclose(numerical.path[1], expected, atol=1e-9)


@pytest.mark.parametrize("container", [np.asarray, csr_array])
@pytest.mark.parametrize(("momentum", "l2"), [(0.0, 0.05), (0.8, 0.0)])
def test_sgd_on_whole_batches_is_the_textbook_step(container, momentum, l2):
    cost = blobs(container=container, l2=l2)
    point, velocity = cost.join(np.ones((3, 4)), [0.1, 0.2, 0.3]), 0
    run = sgd(cost, epochs=6, batch_size=90, step=0.3, momentum=momentum, start=cost.split(point))
    for found in run.path[1:]:
        velocity = momentum * velocity + cost.join(*blobs(l2=0).gradient(*cost.split(point)))
        W, b = cost.split(point - 0.3 * velocity)
        point = cost.join(cost.penalty.prox(W, 0.3), b)
        assert_allclose(found, point)


def test_a_long_fixed_step_run_does_not_overflow():
    cost = blobs(l2=2.0)
    run = sgd(cost, epochs=1200, batch_size=90, step=0.3)  # the decay compounds to 1e411
    assert run.values[-1] == pytest.approx(exact(cost).value)


def test_schedules_and_averaging_calm_the_noise():
    cost = blobs()
    lowest = exact(cost).value

    def error(**options):
        return sgd(cost, epochs=30, batch_size=5, step=0.5, **options).values[-10:].mean() - lowest

    noisy = error()
    for options in ({"schedule": "sqrt"}, {"schedule": "inverse"}, {"schedule": lambda t: 0.9**t}):
        assert error(**options) < noisy / 3
    assert error(averaging=True) < noisy / 3


@pytest.mark.parametrize("optimise", [random_search, lambda cost, seed: sgd(cost, epochs=2, seed=seed)])
def test_seeds_repeat(optimise):
    first, again, other = (optimise(blobs(), seed=seed).value for seed in (0, 0, 1))
    assert first == again != other


@pytest.mark.parametrize("optimise", [gradient_descent, sgd])
@pytest.mark.parametrize("loss", ["squared_hinge", "hinge"])
def test_a_diverging_run_stops_and_says_why(optimise, loss):
    with pytest.warns(ConvergenceWarning, match="the step 100 is too large"):
        run = optimise(Objective(*WINE, loss, l2=0.001), step=100)
    assert run.diverged and len(run.history) < 5 and np.isfinite(run.W).all()


def test_one_step_uphill_is_reported():
    cost = Objective([[1.2, 0.7], [-0.3, 0.5], [3.0, 2.5]], [1, -1, 1], l2=0.1)
    with pytest.warns(ConvergenceWarning, match="from 1.815 to 2.385"):
        run = gradient_descent(cost, ([0.1, 0.2], 0.3), steps=1, step=3.0)
    assert run.diverged and run.value == pytest.approx(1.815) and "diverged to 2.38" in repr(run)


def test_staying_at_the_optimum_is_no_divergence():
    cost = blobs()
    assert not gradient_descent(cost, exact(cost, tol=1e-12), steps=5, step=0.1).diverged


def test_sgd_notes_every_minibatch():
    cost = blobs(l2=0)
    run = sgd(cost, epochs=3, batch_size=1, step=0.1)
    assert len(run.trail) == 271
    assert_allclose(run.trail[::90], run.path)
    singles = [Objective(cost.X[[i]], cost.labels[[i]], "softmax", classes=range(3)) for i in range(90)]
    moves = [-0.1 * single.gradient_at(run.trail[4]) for single in singles]
    assert any(np.allclose(run.trail[5] - run.trail[4], move) for move in moves)


def bowl(x):
    return (x[0] - 1) ** 2 + 10 * (x[1] + 2) ** 2


def bowl_slopes(x):
    return np.array([2 * (x[0] - 1), 20 * (x[1] + 2)])


@pytest.mark.parametrize(
    ("function", "options"),
    [(bowl, {}), (bowl, {"gradient": bowl_slopes}), (lambda x: (bowl(x), bowl_slopes(x)), {})],
)
def test_gradient_descent_takes_a_plain_function(function, options):
    assert_allclose(gradient_descent(function, [0, 0], steps=1, step=0.01, **options).W, [0.02, -0.4])
    assert_allclose(gradient_descent(function, start=(0, 0), **options).W, [1, -2], atol=1e-6)
    with pytest.warns(ConvergenceWarning, match="too large"):
        gradient_descent(function, [0, 0], step=0.2, **options)


def test_a_plain_functions_own_gradient_is_the_one_used():
    run = gradient_descent(lambda x: (x**2, 1.0), 3.0, steps=1, step=0.5)
    assert run.W == 2.5


@pytest.mark.parametrize("scale", [1e-8, 1e8])
def test_a_plain_function_of_any_scale_needs_no_step(scale):
    assert_allclose(gradient_descent(lambda x: scale * bowl(x), [0, 0]).W, [1, -2], atol=1e-4)


def test_a_plain_function_is_refused_clearly_where_it_cannot_go():
    with pytest.raises(InputError, match="needs a first point"):
        gradient_descent(bowl)
    with pytest.raises(InputError, match="one finite number"):
        gradient_descent(bowl_slopes, [0, 0])
    for optimise in (sgd, random_search, exact):
        with pytest.raises(InputError, match="needs an Objective"):
            optimise(bowl)


def test_a_users_loss_goes_everywhere():
    class LeastSquares:
        def value(self, scores, labels):
            return ((scores - np.eye(3)[labels]) ** 2).sum(axis=1)

        def gradient(self, scores, labels):
            return 2 * (scores - np.eye(3)[labels])

    cost = blobs(LeastSquares(), fit_intercept=False, reduction="sum", l2=4)
    ridge = np.linalg.solve(cost.X.T @ cost.X + 4 * np.eye(4), cost.X.T @ np.eye(3)[cost.labels]).T
    assert check_gradient(cost).verdict == "ok"
    for run in (gradient_descent(cost), sgd(cost, epochs=60), random_search(cost, local=True)):
        assert_allclose(run.W, ridge, atol=0.01)
    with pytest.raises(InputError, match="built-in"):
        exact(cost)


@pytest.mark.parametrize("options", [{"l1": 0.03}, {"l2": 0, "l1": 0.03}, {"margin": 3, "l1": 0.03}])
def test_the_exact_run_is_the_optimum_in_textbook_units(options):
    cost = blobs("squared_hinge", **options)
    best = exact(cost)
    assert best.values[-1] == pytest.approx(best.value) and best.gap <= 1e-4
    assert best.value <= gradient_descent(cost).value < 1.01 * best.value


@pytest.mark.parametrize(
    "options",
    [{"step": 0}, {"epochs": 0}, {"batch_size": 1.5}, {"momentum": 1}, {"schedule": "x"}, {"start": [1]}],
)
def test_bad_options_are_named(options):
    with pytest.raises(InputError, match=next(iter(options))):
        sgd(blobs(), **options)
