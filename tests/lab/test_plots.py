import numpy as np
import pytest
from numpy.testing import assert_allclose

from hingeline import ConvergenceWarning, InputError, lab
from hingeline.lab.plots.landscape import heights_on_plane

X, y = np.random.default_rng(0).normal(size=(30, 2)), np.arange(30) % 3


def test_loss_curves_are_the_losses():
    curves = {line.get_label(): line.get_data() for line in lab.plot_losses().lines}
    scores, costs = curves["squared_hinge"]
    assert_allclose(costs, np.maximum(0, 1 - scores) ** 2)


def test_lines_are_drawn_where_the_score_is_0_or_a_margin_from_it():
    ax = lab.plot_boundary(lab.Objective(X, y == 0, margin=0.5), [1, 2], 0.3)
    lines = [drawn for drawn in ax.collections if getattr(drawn, "filled", True) is False]
    scores = np.vstack([drawn.get_paths()[0].vertices for drawn in lines]) @ [1, 2] + 0.3
    assert set(scores.round(6)) == {-0.5, 0, 0.5}


def test_class_names_are_not_read_as_formulas():
    cost = lab.Objective(X, np.array([r"$\bad$", "_b", "c"])[y])
    ax = lab.plot_boundary(cost, *cost.zeros())
    ax.figure.canvas.draw()
    assert [text.get_text() for text in ax.get_legend().get_texts()] == cost.classes.tolist()
    figure = lab.plot_templates(np.ones((3, 12)), (2, 2, 3), cost.classes)
    figure.canvas.draw()
    assert [ax.get_title() for ax in figure.axes] == cost.classes.tolist()


def test_runs_are_drawn_against_the_optimum():
    cost = lab.Objective(X, y, "softmax", l2=1)
    descent, best = lab.gradient_descent(cost, steps=2), lab.exact(cost)
    distances = lab.plot_convergence([descent, best]).lines[0].get_ydata()
    assert_allclose(distances, descent.values[1:] / best.value - 1)
    path, star = lab.plot_landscape(cost, [descent, best]).lines
    assert len(path.get_xdata()) == 3 and star.get_xydata().tolist() == [[0, 0]]
    with pytest.raises(InputError, match="needs the optimum"):
        lab.plot_convergence([descent])


def legend_of(ax):
    ax.figure.canvas.draw()
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_a_run_stands_for_its_weights():
    cost = lab.Objective(X, y == 0, l2=1)
    run = lab.gradient_descent(cost, steps=3)
    assert cost(run) == run.value and lab.check_gradient(cost, run)
    assert_allclose(cost.gradient(run)[0], cost.gradient(run.W, run.b)[0])
    by_run, by_weights = lab.plot_boundary(cost, run), lab.plot_boundary(cost, run.W, run.b)
    assert_allclose(*(ax.collections[0].get_paths()[0].vertices for ax in (by_run, by_weights)))


def test_step_sizes_are_compared_by_name():
    cost = lab.Objective(X, y, "squared_hinge", l2=0.1, reduction="mean")
    with pytest.warns(ConvergenceWarning):
        runs = [lab.gradient_descent(cost, steps=20, step=step) for step in (0.01, 0.1, 5)]
    ax = lab.plot_history([*runs, lab.exact(cost)])
    names = [f"gradient descent, step {step}" for step in ("0.01", "0.1", "5 (diverged)")]
    assert legend_of(ax) == [*names, "optimum"]
    assert_allclose(ax.lines[1].get_xydata(), list(enumerate(runs[1].values)))
    assert ax.get_ylim()[1] < 2 * runs[0].values[0] < runs[2].values[-1]
    assert legend_of(lab.plot_history({"_low": runs[0], r"$\good$": runs[1]})) == ["_low", r"$\good$"]
    assert legend_of(lab.plot_history(lab.gradient_descent(cost, steps=1, name="mine"))) == ["mine"]


def test_the_landscape_shows_each_minibatch():
    cost = lab.Objective(X, y == 0, "softmax", reduction="mean", fit_intercept=False)
    run = lab.sgd(cost, start=([3, 3], 0), epochs=2, batch_size=3, step=0.1)
    assert len(lab.plot_landscape(cost, run).lines[0].get_xdata()) == 21


def test_the_landscapes_heights_are_the_objective():
    cost = lab.Objective(X, y, "hinge", l2=0.3, l1=0.2)
    origin, *plane = np.random.default_rng(1).normal(size=(3, 3, 3))
    across, up = np.array([0.0, 1.5]), np.array([-2.0, 0.5])
    expected = [cost.value_at(origin + a * plane[0] + u * plane[1]) for a, u in zip(across, up, strict=True)]
    assert_allclose(heights_on_plane(cost, origin, np.array(plane), across, up), expected)


@pytest.mark.parametrize("start", [3.0, [3.0, 1.0], [3.0, 1.0, 2.0]])
def test_a_plain_function_has_a_landscape(start):
    def bowl(x):
        return np.sum(x**2)

    run = lab.gradient_descent(bowl, start, steps=4, step=0.25)
    across = lab.plot_landscape(bowl, run).lines[-1].get_xdata()
    assert_allclose(np.diff(across)[1:] / np.diff(across)[:-1], 0.5)
