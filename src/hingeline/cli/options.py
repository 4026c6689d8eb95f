"""Arguments that several commands share."""

from argparse import ArgumentParser, ArgumentTypeError
from pathlib import Path


def add_data(parser: ArgumentParser) -> None:
    parser.add_argument(
        "data",
        type=Path,
        metavar="DATA",
        help="a LIBSVM file, a table, an .npz, .npy or IDX file, or a folder of images",
    )
    parser.add_argument(
        "--labels",
        type=Path,
        metavar="FILE",
        help="the labels of an .npy or IDX file: .npy, IDX or one a line",
    )
    parser.add_argument(
        "-j", "--jobs", type=positive, metavar="N", help="threads to use (default: every core)"
    )


def add_model(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help="a model file written by `hingeline train`")


def add_model_and_data(parser: ArgumentParser) -> None:
    add_model(parser)
    add_data(parser)


def add_json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the result as one JSON object")


def add_report(parser: ArgumentParser) -> None:
    parser.add_argument("--report", type=Path, metavar="FILE.html", help="also write a self-contained report")


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"{text!r} is not a positive whole number")
    return int(text)


def comma_separated(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]
