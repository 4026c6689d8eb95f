"""A figure that keeps its still parts as pixels: redrawing ticks and labels would take most of a frame."""

from collections.abc import Callable, Hashable
from typing import Any

from matplotlib.figure import Figure


class LayeredFigure(Figure):
    """Unlike blitting, this works in a notebook too, and many events between two frames cost one drawing."""

    clear_paint: Callable[[], Any] = tuple  # removes the last frame's artists
    paint: Callable[[], list[Any]] = list  # makes this frame's
    stills: Callable[[], Hashable] = tuple  # gives something else whenever a still part has changed
    behind = False  # a frame has been asked for, and not yet drawn
    _kept: tuple[Any, Any] = (None, None)

    def ask_for_frame(self) -> None:
        self.behind = True
        self.canvas.draw_idle()

    def draw(self, renderer: Any) -> None:
        self.stale_callback = None  # or, in a notebook, the artists of each frame would ask for another
        self.behind = False
        self.clear_paint()
        key = (self.bbox.bounds, self.dpi, self.stills())
        if self.canvas.is_saving() or not hasattr(renderer, "restore_region"):
            super().draw(renderer)
        elif key == self._kept[0]:
            renderer.restore_region(self._kept[1])
        else:
            super().draw(renderer)
            self._kept = key, renderer.copy_from_bbox(self.bbox)
        for artist in [*(ax for ax in self.axes if ax.get_animated()), *self.paint()]:
            artist.draw(renderer)
