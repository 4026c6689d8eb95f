"""Write a CSV with a prediction for each row, text or image, in input order."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

from hingeline.base.output import atomic_write
from hingeline.cli import options
from hingeline.cli.outputs import check_outputs
from hingeline.cli.terminal import about, note


def add_arguments(parser: ArgumentParser) -> None:
    options.add_model_and_data(parser, labels=False)
    parser.add_argument(
        "-o", "--output", type=options.path, metavar="FILE.csv", help="default: standard output"
    )
    parser.add_argument("--proba", action="store_true", help="add a column of probabilities for each class")
    parser.add_argument(
        "--top",
        type=options.positive,
        default=0,
        metavar="K",
        help="add the K best labels, with their scores",
    )
    parser.add_argument(
        "--reasons", type=options.positive, metavar="N", help="add the N columns or words that counted most"
    )
    options.add_min_probability(parser, "give no answer that is less likely than this")


def run(args: Namespace) -> None:
    check_outputs([args.output], [args.model, args.data])
    from hingeline.cli.loading import examples_in_parts
    from hingeline.fitted import CLASS_WEIGHTED_NOTE
    from hingeline.model import load
    from hingeline.objective.decisions import require_probabilities
    from hingeline.results.prediction_csv import tag_separator

    model = load(args.model)
    if args.proba or args.min_probability is not None:
        with about(args.model):
            require_probabilities(model.fitted)
        if model.fitted.probabilities == "class-weighted":
            note(f"the probabilities are {CLASS_WEIGHTED_NOTE}")
    shown = {"proba": args.proba, "top": args.top, "min_probability": args.min_probability}
    if model.fitted.is_multilabel:
        readable = getattr(model.recipe, "label_separator", None) or [","]
        shown["separator"] = tag_separator(model.classes, readable)
        if shown["separator"] not in readable:
            note(f"a row's labels are joined by {shown['separator']!r}, as some hold {readable[0]!r}")
    with nullcontext(sys.stdout.buffer) if args.output is None else atomic_write(args.output) as file:
        write = partial(_write, model, args, shown | {"for_terminal": file.isatty()})
        if _is_delimited_table(model.recipe, args.data):
            from hingeline.cli.long_tables import predict_delimited

            predict_delimited(model, args, file, write)
            return
        for place, examples in enumerate(examples_in_parts(model.recipe, args)):
            write(file, examples, None, not place)
            file.flush()  # the writer of a pipe may be waiting for this answer


def _is_delimited_table(recipe: Any, data: Path) -> bool:
    """A model of one text may be given lines, or a folder of texts."""
    from hingeline.readers import kind_by_name
    from hingeline.readers.tables import is_delimited

    return (
        recipe.kind == "table"
        and is_delimited(data)
        and (not recipe.sole_text or kind_by_name(data) == "table")
    )


def _write(
    model: Any,
    args: Namespace,
    shown: dict[str, Any],
    file: BinaryIO,
    examples: Any,
    scores: Any,
    header: bool,
) -> None:
    from hingeline.results.prediction_csv import write_predictions

    extras = None
    if args.reasons:
        from hingeline.model.reasons import reasons_for

        with about(args.data):
            reasons = reasons_for(model.fitted, model.recipe, examples, args.reasons)
        extras = reasons.as_columns(model.fitted.is_multilabel)
    batches = _scores(model, examples, args) if scores is None else [scores]
    write_predictions(file, model.fitted, examples, batches, **shown, extras=extras, header=header)


def _scores(model: Any, examples: Any, args: Namespace) -> Iterator[Any]:
    with about(args.data):
        yield from model.score_batches(examples, args.jobs)
