import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose

from hingeline import InputError, lab

X, y = np.random.default_rng(0).normal(size=(30, 2)), np.arange(30) % 3


@pytest.fixture(autouse=True)
def off_screen():
    matplotlib.use("agg")
    yield
    plt.close("all")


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
