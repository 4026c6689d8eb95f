"""The playground's controls, and what the mouse and the keys do."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from hingeline.errors import InputError
from hingeline.lab.play.board import PENALTIES, SAMPLES, Board, Choices
from hingeline.lab.play.screen import require_screen
from hingeline.lab.plots.axes import pyplot
from hingeline.settings import LOSSES

_GRIP = 12  # how near a press must be to what it takes hold of, in typographic points
_INCHES, _DPI = (12, 6.75), 85  # 1,020 pixels wide, which a notebook's cell or an old projector can show
_SMALLEST = 0.3  # matplotlib stops shrinking a font at one point, and it would then grow back too large
_FRAME_MS = 50
_HELP = (
    "Drag an example, the weights or b.  Double-click adds an example; right-click changes its class.  "
    "Space runs; the right arrow steps."
)


class Playground:
    """Gradient descent on points in a plane, as a matplotlib figure. `playground` also puts it on screen."""

    def __init__(
        self,
        X: Any = None,
        y: Any = None,
        *,
        loss: str = "hinge",
        penalty: str = "l2",
        strength: float = 0.1,
        step: float = 0.1,
    ) -> None:
        if (X is None) != (y is None):
            raise InputError("give the playground both X and y, or neither")
        self._samples = {name: (points, list(labels)) for name, (points, labels) in SAMPLES.items()}
        if X is not None:
            self._samples = {"yours": (X, y), **self._samples}
        self.board = Board(*next(iter(self._samples.values())), Choices(loss, penalty, strength), step)
        self.running = False
        self._held: tuple[Any, int] | None = None  # the panel, and which of its handles

        plt = pyplot()
        from hingeline.lab.play.layers import LayeredFigure
        from hingeline.lab.play.panels import Panels

        with plt.rc_context({"toolbar": "None"}):  # zooming would fight with dragging
            self.figure = plt.figure(figsize=_INCHES, dpi=_DPI, layout="none", FigureClass=LayeredFigure)
        self.figure.playground = self  # matplotlib holds callbacks weakly
        self.figure.text(0.035, 0.015, _HELP, color="dimgrey")
        self.panels = Panels(self.figure)
        self.controls = self._add_controls()
        self.figure.stills, self.figure.clear_paint = self._stills, self.panels.clear
        self.figure.paint = lambda: self.panels.draw(self.board)
        self._listen(self.figure.canvas)
        self.panels.frame_examples(self.board)
        self._refresh()

    def __repr__(self) -> str:
        return "<playground>"

    def _add_controls(self) -> dict[str, Any]:
        from matplotlib.widgets import Button, RadioButtons, Slider

        board, controls = self.board, dict[str, Any]()

        def radio(name: str, left: float, options: Any, chosen: str, act: Callable[[str], Any]) -> None:
            ax = self.figure.add_axes((left, 0.06, 0.12, 0.14), frame_on=False)
            ax.set_title(name, loc="left", x=0.1, size=11, weight="bold", pad=0)
            controls[name] = RadioButtons(
                ax, options, options.index(chosen), activecolor="black", useblit=False
            )
            controls[name].on_clicked(self._then_refresh(act))

        def slider(name: str, bottom: float, value: float, act: Callable[[float], Any]) -> None:
            """Its scale is logarithmic, and it snaps to two digits."""
            ax, power = self.figure.add_axes((0.47, bottom, 0.22, 0.04), animated=True), math.log10(value)
            bar = controls[name] = Slider(
                ax, name, min(power, -3), max(power, 1), valinit=power, initcolor="none"
            )
            bar.valtext.set_text(f"{value:g}")

            def slid(power: float) -> None:
                value = float(f"{10**power:.2g}")
                bar.valtext.set_text(f"{value:g}")
                act(value)

            bar.on_changed(self._then_refresh(slid))

        radio("points", 0.03, list(self._samples), next(iter(self._samples)), self._lay_out)
        radio("loss", 0.16, LOSSES, board.choices.loss, lambda name: board.choose(loss=name))
        radio("penalty", 0.3, PENALTIES, board.choices.penalty, lambda name: board.choose(penalty=name))
        slider("strength", 0.185, board.choices.strength, lambda value: board.choose(strength=value))
        slider("step size", 0.135, board.step, lambda value: setattr(board, "step", value))
        buttons = {"Step": self._step, "Run": self._run_or_pause, "Solve": self._solve, "Reset": self._reset}
        for place, (name, act) in enumerate(buttons.items()):
            ax = self.figure.add_axes((0.415 + 0.08 * place, 0.06, 0.072, 0.055))
            controls[name] = Button(ax, name, useblit=False)
            controls[name].on_clicked(self._then_refresh(lambda _, act=act: act()))
        return controls

    def _listen(self, canvas: Any) -> None:
        canvas.manager.set_window_title("Hingeline playground")
        canvas.toolbar_visible = canvas.header_visible = canvas.footer_visible = False  # in a notebook
        canvas.mpl_disconnect(canvas.manager.key_press_handler_id)  # its keys would make the axes logarithmic
        canvas.mpl_connect("button_press_event", self._press)
        canvas.mpl_connect("motion_notify_event", self._drag)
        canvas.mpl_connect("button_release_event", self._release)
        canvas.mpl_connect("key_press_event", self._key)
        canvas.mpl_connect("resize_event", self._resize)
        canvas.mpl_connect("close_event", lambda _: self._set_running(False))
        self.timer = canvas.new_timer(interval=_FRAME_MS)
        self.timer.add_callback(self._tick)

    def _then_refresh(self, act: Callable[..., Any]) -> Callable[[Any], None]:
        def respond(value: Any) -> None:
            act(value)
            self._refresh()

        return respond

    def _refresh(self) -> None:
        if self._held is None:
            self.panels.frame_weights(self.board)
        self.panels.frame_progress(self.board)
        self.figure.ask_for_frame()

    def _stills(self) -> tuple[Any, ...]:
        """The panels' limits, what is chosen, and which button is lit."""
        limits = [ax.viewLim.bounds for ax in self.panels.axes]
        looks = [
            (getattr(it, "value_selected", None), it.ax.get_facecolor()) for it in self.controls.values()
        ]
        return *limits, *looks, self.running

    def _lay_out(self, name: str) -> None:
        self.board.lay_out(*self._samples[name])
        self.panels.frame_examples(self.board)

    def _step(self) -> None:
        self._set_running(False)
        self.board.take_step()

    def _run_or_pause(self) -> None:
        self._set_running(not self.running)

    def _solve(self) -> None:
        if (optimum := self.board.optimum) is not None:
            self._set_running(False)
            self.board.start_at(optimum)

    def _reset(self) -> None:
        self._set_running(False)
        self.board.reset()

    def _set_running(self, running: bool) -> None:
        self.running = running
        self.controls["Run"].label.set_text("Pause" if running else "Run")
        (self.timer.start if running else self.timer.stop)()

    def _tick(self) -> None:
        """The descent goes on under a dragged example, but does not pull the weights out of the hand."""
        if self.figure.behind:  # every step is seen, and frames never queue up ahead of a click
            self.figure.ask_for_frame()  # a browser drops a request that comes while it is busy
        elif self._held is None or self._held[0] is self.panels.examples:
            if not self.board.take_step():
                self._set_running(False)
            self._refresh()

    def _resize(self, _: Any) -> None:
        self.panels.scale_lettering(max(min(self.figure.get_size_inches() / _INCHES), _SMALLEST))

    def _key(self, event: Any) -> None:
        if act := {" ": self._run_or_pause, "right": self._step}.get(event.key):
            act()
            self._refresh()

    def _press(self, event: Any) -> None:
        ax, panels = event.inaxes, self.panels
        if ax not in (panels.examples, panels.weights, panels.intercepts):
            return
        handles = self.board.cost.X if ax is panels.examples else panels.handles(ax, self.board.point)
        distances = np.linalg.norm(ax.transData.transform(handles) - (event.x, event.y), axis=1)
        nearest, near = int(distances.argmin()), distances.min() <= _GRIP * self.figure.dpi / 72
        if near and event.button == 1:
            self._held = ax, nearest
        elif ax is panels.examples and near and event.button == 3:
            self.board.relabel(nearest)
        elif ax is panels.examples and event.dblclick and event.button == 1:
            self.board.add_example(np.array([event.xdata, event.ydata]))
        self._refresh()

    def _drag(self, event: Any) -> None:
        if self._held is None:
            return
        ax, row = self._held
        place = ax.transData.inverted().transform((event.x, event.y))
        place = np.clip(place, *np.transpose([ax.get_xlim(), ax.get_ylim()]))  # a hand may leave the panel
        if ax is self.panels.examples:
            self.board.move_example(row, place)
        elif ax is self.panels.weights:
            self.board.move_weights(row, place)
        else:
            self.board.move_intercept(row, place[1])
        self._refresh()

    def _release(self, _: Any) -> None:
        if self._held is not None:
            self._held = None
            self._refresh()


def playground(X: Any = None, y: Any = None, **options: Any) -> Playground:
    """Open a `Playground`, in a window or in a notebook that has run `%matplotlib widget`."""
    require_screen()
    opened = Playground(X, y, **options)
    pyplot().show()
    return opened
