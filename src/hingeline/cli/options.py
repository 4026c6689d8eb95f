"""Arguments that several commands share."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from contextlib import suppress
from pathlib import Path
from typing import Any

from hingeline.errors import InputError
from hingeline.features.tables import DATE_ORDERS, DECIMAL_MARKS, ROLES


def add_data(parser: ArgumentParser, *, labels: bool = True) -> None:
    add = parser.add_argument
    kinds = "a table; text, LIBSVM, NumPy or IDX; a folder of images, texts or shards; a zip or tar; or -"
    add("data", type=path, metavar="DATA", help=kinds)
    if labels:
        add(
            "--labels",
            type=path,
            metavar="FILE",
            help="a table of photos' file names and labels; or, for an array or lines, .npy, IDX or text",
        )
        add(
            "--no-cache",
            action="store_true",
            help="neither reuse nor keep the features of images and encoders",
        )
    add("-j", "--jobs", type=positive, metavar="N", help="threads to use (default: every core)")
    add("--device", metavar="NAME", help="a PyTorch device, such as cuda, for networks and for fitting")
    add("--encoding", metavar="NAME", help="such as cp1252 (default: detected in a table, UTF-8 for texts)")


def add_model(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=path, metavar="MODEL", help="a model file written by `hingeline train`")


def add_model_and_data(parser: ArgumentParser, *, labels: bool = True) -> None:
    add_model(parser)
    add_data(parser, labels=labels)


def add_json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the result as one JSON object")


def add_report(parser: ArgumentParser) -> None:
    parser.add_argument("--report", type=path, metavar="FILE.html", help="also write a self-contained report")


def add_min_probability(parser: ArgumentParser, purpose: str) -> None:
    parser.add_argument("--min-probability", type=_probability, metavar="P", help=purpose)


def add_test(parser: ArgumentParser, purpose: str) -> None:
    parser.add_argument("--test", type=path, metavar="DATA", help=purpose)
    parser.add_argument("--test-labels", type=path, metavar="FILE", help="as --labels, for --test")


def add_recipe(parser: ArgumentParser) -> None:
    """How raw input becomes features. The model file keeps all of it."""
    parser.add_argument(
        "--seed", type=_seed, default=0, metavar="N", help="for all random choices (default: 0)"
    )
    parser.add_argument(
        "--label-separator", metavar="TEXT", help="a row may have several labels, with this between them"
    )
    add = parser.add_argument_group("tables").add_argument
    add("--target", metavar="COLUMN", help="the column of labels: a name, a position from 1, or 'last'")
    roles = f"override a column's role with {', '.join(ROLES)}; may be repeated"
    add("--role", dest="roles", type=_role, action="append", metavar="COLUMN=ROLE", help=roles)
    add(
        "--straight",
        dest="curves",
        action="store_const",
        const=False,
        help="a line for each number, no curve",
    )
    add("--sheet", metavar="NAME", help="the sheet of a workbook")
    add("--decimal", choices=DECIMAL_MARKS, help="the decimal mark, where the file leaves it in doubt")
    add(
        "--dates",
        choices=DATE_ORDERS,
        help="the order of day and month, where the file leaves it in doubt",
    )
    add = parser.add_argument_group("images and text").add_argument
    add(
        "--features",
        type=lambda text: [name.strip() for name in text.split(",")],
        metavar="NAME,...",
        help="for images: pixels, color, hog, words, convnet, or a network such as facebook/dinov2-small; "
        "for text: ngrams, or an encoder such as sentence-transformers/all-MiniLM-L6-v2; options follow "
        "colons, as in hog:cell=4 or ngrams:words=1-3 (default: chosen from the data)",
    )
    mirror = (
        "average each image with its mirror image (default: auto, if held-out images gain; no for networks)"
    )
    add("--mirror", choices=("auto", "yes", "no"), help=mirror)
    add("--bgr", action="store_true", default=None, help="image arrays are in OpenCV's channel order")


def recipe_options(args: Namespace) -> dict[str, Any]:
    """The keywords for `learn_recipe` that the user gave."""
    from hingeline.recipes import RECIPE_OPTIONS

    given = {name: getattr(args, name, None) for names in RECIPE_OPTIONS.values() for name in names}
    given["roles"] = args.roles and dict(args.roles)
    return {name: value for name, value in given.items() if value is not None}


def check_inputs(*paths: Path | None) -> None:
    """Report a mistyped name at once, before the other inputs are read."""
    from hingeline.readers.files import archive_of

    if paths.count(Path("-")) > 1:
        raise InputError("standard input (-) can be only one of the inputs")
    for given in (each for each in paths if each is not None and each != Path("-")):
        try:
            (archive_of(given) or given).stat()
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


def _probability(text: str) -> float:
    with suppress(ValueError):
        if 0 <= float(text) <= 1:
            return float(text)
    raise ArgumentTypeError(f"{text!r} is not a probability from 0 to 1")


def _seed(text: str) -> int:
    if not text.isdecimal() or int(text) >= 2**32:
        raise ArgumentTypeError(f"{text!r} is not a whole number from 0 to {2**32 - 1}")
    return int(text)


def _role(text: str) -> tuple[str, str]:
    column, equals, role = text.rpartition("=")
    if not equals or role not in ROLES:
        raise ArgumentTypeError(f"{text!r} is not COLUMN=ROLE, with ROLE one of {', '.join(ROLES)}")
    return column, role
