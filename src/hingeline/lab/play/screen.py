"""Can matplotlib show a figure that answers the mouse? If not, say what is missing."""

import os
import sys

from hingeline.errors import InputError, MissingExtraError
from hingeline.lab.plots.axes import pyplot


def require_screen() -> None:
    plt = pyplot()
    from matplotlib.backends import BackendFilter, backend_registry

    try:
        backend = plt.get_backend().lower()
        plt.close(plt.figure())  # a backend that was asked for by name is loaded only now
    except (ImportError, RuntimeError) as error:
        raise MissingExtraError(f"matplotlib cannot open a window: {error}") from error
    if "inline" in backend:
        raise MissingExtraError(
            "this notebook shows still pictures: run  %pip install ipympl , restart Jupyter, "
            "and put  %matplotlib widget  above the playground"
        )
    if backend not in backend_registry.list_builtin(BackendFilter.NON_INTERACTIVE):
        return
    if sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        raise InputError(
            "the playground needs a screen, and DISPLAY is not set: use a desktop or  ssh -X , "
            "or call lab.playground() in a notebook"
        )
    raise MissingExtraError(
        f"matplotlib's {backend} backend has no window: unset MPLBACKEND and check the display, "
        "or give it a toolkit with  pip install PySide6"
    )
