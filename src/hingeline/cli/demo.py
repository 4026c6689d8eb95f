"""Train, score and save a model of handwritten digits, with a report. Nothing is downloaded."""

import shlex
from argparse import ArgumentParser, Namespace
from itertools import count
from pathlib import Path

from hingeline.base.output import atomic_write
from hingeline.cli import options, train
from hingeline.cli.terminal import note, say
from hingeline.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "-o",
        "--output",
        type=options.path,
        default=Path("hingeline-demo"),
        metavar="FOLDER",
        help="a new folder for the data, the model and the report (default: %(default)s)",
    )


def run(args: Namespace) -> None:
    folder = _new_folder(args.output)
    data, test, model, report = (
        str(folder / name) for name in ("train.npz", "test.npz", "model.hl", "report.html")
    )
    note("Handwritten digits of 8 × 8 pixels, by E. Alpaydin and C. Kaynak, as bundled with scikit-learn.")
    _write_digits(data, test)
    arguments = [data, "--test", test, "-o", model, "--report", report]
    note(f"$ hingeline train {shlex.join(arguments)}")
    parser = ArgumentParser()
    train.add_arguments(parser)
    train.run(parser.parse_args(arguments))
    say()
    say(f"Open {report} in a browser, or try:")
    say(f"  hingeline predict {shlex.join([model, test])} --proba")
    say(f"  hingeline explain {shlex.join([model, test])}")


def _new_folder(wanted: Path) -> Path:
    """The wanted folder if it is absent or empty, else a numbered one: the demo overwrites nothing."""
    folder, numbers = wanted, count(2)
    while folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        folder = (
            wanted / f"hingeline-demo-{next(numbers)}"
            if not wanted.name
            else Path(f"{wanted}-{next(numbers)}")
        )
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"{folder}: cannot be made: {error.strerror}; choose another folder with -o"
        ) from error
    return folder


def _write_digits(data: str, test: str) -> None:
    import numpy as np
    from sklearn.datasets import load_digits

    X, y = load_digits(return_X_y=True)
    held_out = np.arange(len(y)) % 4 == 0
    for path, rows in ((data, ~held_out), (test, held_out)):
        with atomic_write(path) as file:
            np.savez_compressed(file, X=X[rows] / 16, y=y[rows])
