"""The playground is driven through its canvas, with the events that a mouse and a keyboard would send."""

import io
import os
import re
import subprocess
import sys

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.backend_bases import KeyEvent, MouseEvent, ResizeEvent
from numpy.testing import assert_allclose, assert_array_equal

from hingeline import InputError, lab
from hingeline.errors import MissingExtraError


class Person:
    def __init__(self, *data, **options):
        self.playground = lab.Playground(*data, **options)
        self.board, self.panels = self.playground.board, self.playground.panels
        self.canvas, self.frames_due = self.playground.figure.canvas, 1
        self.canvas.draw_idle = self.ask_for_frame  # as a window does, draw once for many events

    def ask_for_frame(self):
        self.frames_due += 1

    def mouse(self, kind, pixel, button=1, **more):
        self.canvas.callbacks.process(kind, MouseEvent(kind, self.canvas, *pixel, button, **more))

    def click(self, pixel, **how):
        self.mouse("button_press_event", pixel, **how)
        self.mouse("button_release_event", pixel, **how)

    def drag(self, ax, start, end, let_go=True):
        start, end = ax.transData.transform([start, end])
        self.mouse("button_press_event", start)
        self.mouse("motion_notify_event", (start + end) / 2)
        self.mouse("motion_notify_event", end)
        if let_go:
            self.mouse("button_release_event", end)

    def press(self, name):
        self.click(self.playground.controls[name].ax.transAxes.transform((0.5, 0.5)))

    def choose(self, name, option):
        label = next(text for text in self.playground.controls[name].labels if text.get_text() == option)
        self.click(label.get_window_extent().corners().mean(axis=0))

    def slide(self, name, value):
        self.click(self.playground.controls[name].ax.transData.transform((np.log10(value), 0.5)))

    def type(self, key):
        self.canvas.callbacks.process("key_press_event", KeyEvent("key_press_event", self.canvas, key))

    def wait(self, frames, drawn=True):
        """The frames are taken as drawn, which saves drawing them."""
        for _ in range(frames):
            self.playground.figure.behind = not drawn
            for callback, *_ in self.playground.timer.callbacks if self.playground.running else ():
                callback()

    def look(self):
        if self.frames_due:
            self.canvas.draw()
            self.frames_due = 0
        return self.panels.headline.get_text()


def test_dragging_updates_the_costs_the_gradient_and_the_optimum():
    me = Person([[1.2, 0.7], [-0.3, 0.5], [3.0, 2.5]], [1, -1, 1])
    before = me.look()
    me.drag(me.panels.weights, me.board.point[0, :2], (0.1, 0.2))
    me.drag(me.panels.intercepts, (0, 0), (0, 0.3))
    me.drag(me.panels.examples, (3.0, 2.5), (2.0, 1.0), let_go=False)
    assert_allclose(me.board.point, [[0.1, 0.2, 0.3]], atol=0.02)
    assert_allclose(me.board.cost.X[2], (2.0, 1.0), atol=0.02)

    X, y, (w1, w2, b) = me.board.cost.X, np.array([1, -1, 1]), me.board.point[0]
    costs = 1 - y * (X @ (w1, w2) + b)
    total, best = (
        costs.mean() + 0.1 * (w1**2 + w2**2),
        lab.exact(lab.Objective(X, y, l2=0.1, reduction="mean")),
    )
    assert me.look() != before
    assert f"= {total:.3f}" in me.look() and f"{best.value:.3f}: {total - best.value:.3f} lower" in me.look()
    assert f"{np.linalg.norm([*(best.W[0] - (w1, w2)), best.b[0] - b]):.3f} away" in me.look()
    assert [text.get_text() for text in me.panels.examples.texts] == [f"{cost:.2f}" for cost in costs]
    gradient = [*(-y @ X / 3 + (0.2 * w1, 0.2 * w2)), -1 / 3]
    assert me.panels.numbers.get_text().splitlines()[2].split()[1:] == [f"{g:.3f}" for g in gradient]
    (boundary,) = [c for c in me.panels.examples.collections if getattr(c, "colors", "") == "black"] or [None]
    assert boundary is None  # these weights put the whole picture in one class
    me.mouse("button_release_event", (0, 0))
    me.press("Solve")
    assert "0.000 lower, and 0.000 away" in me.look()
    (boundary,) = [c for c in me.panels.examples.collections if getattr(c, "colors", "") == "black"]
    assert_allclose(boundary.get_paths()[0].vertices @ best.W[0] + best.b, 0, atol=1e-6)


@pytest.mark.parametrize("points", ["overlapping", "three classes"])
def test_steps_are_gradient_descents_and_a_run_reaches_the_optimum(points):
    me = Person()
    me.choose("points", points)
    me.choose("loss", "softmax")
    me.slide("step size", 1.0)
    me.slide("strength", 0.03)
    assert me.board.step == pytest.approx(1, rel=0.1)
    assert me.board.cost.loss_name == "softmax" and me.board.cost.penalty.l2 == pytest.approx(0.06, rel=0.1)
    me.drag(me.panels.intercepts, (0, 0), (0, 0.8))
    expected = lab.gradient_descent(
        me.board.cost, me.board.cost.split(me.board.point), steps=2, step=me.board.step
    )
    me.press("Step")
    me.type("right")
    assert_allclose(me.board.path, expected.path)
    me.press("Run")
    me.wait(150)
    me.wait(5, drawn=False)
    assert "0.000 lower, and 0.000 away" in me.look()
    me.type(" ")
    me.wait(3)
    assert len(me.board.path) == 153
    me.press("Reset")
    assert len(me.board.path) == 1 and "0.000 away" not in me.look()


def test_penalties_and_divergence():
    me = Person(loss="squared_hinge", step=10)
    me.choose("penalty", "l1")
    assert (me.board.cost.penalty.l1, me.board.cost.penalty.l2) == (0.1, 0)
    me.choose("penalty", "none")
    me.press("Solve")
    assert "no single optimum" in me.look()
    me.choose("penalty", "l2")
    me.choose("points", "overlapping")
    me.press("Run")
    me.wait(100)
    assert "diverged" in me.look() and not me.playground.running


def test_examples_are_added_and_relabelled_but_no_class_is_emptied():
    me = Person([[0, 0], [2, 2]], [r"$\bad$", "b"])
    pixel = me.panels.examples.transData.transform
    me.click(pixel((0, 0)), button=3)
    me.click(pixel((1.5, 1.0)), dblclick=True)
    assert me.board.cost.labels.tolist() == [0, 1, 1]
    me.click(pixel((2, 2)), button=3)
    assert me.board.cost.labels.tolist() == [0, 0, 1]
    me.drag(me.panels.examples, (0, 0), (0, -50))
    assert me.board.cost.X[0, 1] == me.panels.examples.get_ylim()[0] and "optimum" in me.look()


def test_lettering_grows_with_the_window():
    me = Person()
    size = me.panels.headline.get_fontsize()
    me.playground.figure.set_size_inches(24, 20)
    me.canvas.callbacks.process("resize_event", ResizeEvent("resize_event", me.canvas))
    assert me.panels.headline.get_fontsize() == 2 * size


def test_a_frame_on_kept_pixels_is_the_frame_drawn_whole():
    me = Person()
    for act in (lambda: me.press("Step"), lambda: me.choose("loss", "softmax")):
        me.look()
        act()
        me.look()
        shown, whole = np.array(me.canvas.buffer_rgba()), io.BytesIO()
        me.playground.figure.savefig(whole, format="rgba")
        assert_array_equal(shown.ravel(), np.frombuffer(whole.getvalue(), np.uint8))


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ((np.eye(3), [0, 1, 1]), {}, "not 3 columns"),
        ((np.zeros((300, 2)), np.arange(300) % 2), {}, "300 rows"),
        ((np.eye(2),), {}, "both X and y"),
        ((), {"penalty": "ridge"}, "penalty must be"),
        ((), {"step": 0}, "step must be"),
    ],
)
def test_bad_input_is_named_before_a_window_opens(data, options, message):
    with pytest.raises(InputError, match=message):
        lab.Playground(*data, **options)
    assert not plt.get_fignums()


def test_what_is_missing_is_named(monkeypatch):
    monkeypatch.setattr(sys, "platform", "linux")
    monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)
    monkeypatch.setenv("DISPLAY", "")
    with pytest.raises(InputError, match="needs a screen"):
        lab.playground()
    monkeypatch.setattr(sys, "platform", "darwin")
    with pytest.raises(MissingExtraError, match="pip install PySide6"):
        lab.playground()
    monkeypatch.setattr(plt, "get_backend", lambda: "module://matplotlib_inline.backend_inline")
    with pytest.raises(MissingExtraError, match="%matplotlib widget"):
        lab.playground()
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(MissingExtraError, match=r"\[plot\]"):
        lab.playground()


def test_the_command_ends_in_one_line_where_no_window_can_open():
    command = [sys.executable, "-m", "hingeline", "playground", "--loss", "softmax"]
    ended = subprocess.run(command, env={**os.environ, "MPLBACKEND": "agg"}, capture_output=True, text=True)
    assert ended.returncode == 1
    assert re.match("hingeline: error: .*(needs a screen|has no window)", ended.stderr.splitlines()[-1])
