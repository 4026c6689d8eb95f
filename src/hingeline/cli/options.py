"""Arguments that several commands share."""

from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable
from pathlib import Path

from hingeline.errors import InputError


def add_data(parser: ArgumentParser, *, labels: bool = True) -> None:
    add = parser.add_argument
    kinds = "a LIBSVM file, a table, an .npz, .npy or IDX file, or a folder of images"
    add("data", type=path, metavar="DATA", help=kinds)
    if labels:
        add(
            "--labels", type=path, metavar="FILE", help="the labels of an .npy or IDX file: .npy, IDX or text"
        )
    add("-j", "--jobs", type=positive, metavar="N", help="threads to use (default: every core)")


def add_model(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=path, metavar="MODEL", help="a model file written by `hingeline train`")


def add_model_and_data(parser: ArgumentParser, *, labels: bool = True) -> None:
    add_model(parser)
    add_data(parser, labels=labels)


def add_json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the result as one JSON object")


def add_report(parser: ArgumentParser) -> None:
    parser.add_argument("--report", type=path, metavar="FILE.html", help="also write a self-contained report")


def add_features(add: Callable[..., object]) -> None:
    add(
        "--features",
        type=lambda text: [name.strip() for name in text.split(",")],
        metavar="NAME,...",
        help="for images: pixels, color, hog, words, convnet, or a pretrained network such as "
        "facebook/dinov2-small (default: chosen from the images)",
    )


def add_seed(add: Callable[..., object]) -> None:
    add("--seed", type=_seed, default=0, metavar="N", help="for every random choice (default: 0)")


def check_inputs(*paths: Path | None) -> None:
    """Report a mistyped name at once, before the other inputs are read."""
    for given in filter(None, paths):
        try:
            given.stat()
        except OSError as error:
            raise InputError(f"{given}: {error.strerror}") from error


def path(text: str) -> Path:
    if not text:  # an unset shell variable, which Path would take for the current folder
        raise ArgumentTypeError("the name is empty")
    return Path(text)


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"{text!r} is not a positive whole number")
    return int(text)


def _seed(text: str) -> int:
    if not text.isdecimal() or int(text) >= 2**32:
        raise ArgumentTypeError(f"{text!r} is not a whole number from 0 to {2**32 - 1}")
    return int(text)
