"""List the examples that cost a model most, to find mislabelled data."""

from argparse import ArgumentParser, Namespace

from hingeline.base.wording import counted
from hingeline.cli import options
from hingeline.cli.terminal import about, note, print_json, print_table, say

_TEXT_SHOWN = 60  # characters


def add_arguments(parser: ArgumentParser) -> None:
    options.add_model_and_data(parser)
    parser.add_argument(
        "-n", "--top", type=options.positive, default=20, metavar="N", help="examples to list (default: 20)"
    )
    options.add_json(parser)


def run(args: Namespace) -> None:
    from hingeline.cli.loading import model_and_examples
    from hingeline.data.labels import label_names
    from hingeline.results.explanation import costliest
    from hingeline.results.legible import excerpt
    from hingeline.results.tag_explanation import costliest_tagged

    model, examples = model_and_examples(args, labelled=True)
    with about(args.data):
        search = costliest_tagged if model.fitted.is_multilabel else costliest
        found = search(model, examples, args.top, args.jobs)
    if found.left_out:
        note(f"{args.data}: left out {counted(found.left_out, 'row')} with no known label or unreadable")
    rows = found.rows.tolist()
    echoes = [{name: str(column[row]) for name, column in examples.echo.items()} for row in rows]
    texts = {} if examples.texts is None else {"text": [excerpt(examples, row, _TEXT_SHOWN) for row in rows]}

    if args.json:
        columns = {"row": [row + 1 for row in rows], "ids": echoes, **texts, **found.json_columns()}
        listed = [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]
        totals = {name: getattr(found, name) for name in ("data_loss", "penalty", "total", "left_out")}
        print_json({"classes": label_names(model.classes), "examples": listed, **totals})
        return

    header, lines = found.table()
    print_table(
        ["row", *examples.echo, *texts, *header[1:]],
        [
            [row + 1, *echo.values(), *text, *line[1:]]
            for row, echo, line, *text in zip(rows, echoes, lines, *texts.values(), strict=True)
        ],
        left=3 + model.fitted.is_multilabel + len(examples.echo) + len(texts),
    )
    say()
    scored = examples.X.shape[0] - found.left_out
    say(
        f"Over {counted(scored, 'row')}, counted from 1, at C = {model.fitted.settings.C:g}: {found.totals()}"
    )
