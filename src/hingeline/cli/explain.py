"""List the examples that cost a model most, to find mislabelled data."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace

from hingeline.base.wording import counted
from hingeline.cli import options, photos
from hingeline.cli.outputs import check_outputs
from hingeline.cli.terminal import about, note, print_json, print_table, say

_TEXT_SHOWN = 60  # characters


def add_arguments(parser: ArgumentParser) -> None:
    options.add_model_and_data(parser)
    parser.add_argument(
        "-n", "--top", type=options.positive, default=20, metavar="N", help="examples to list (default: 20)"
    )
    looked = "for images: also draw where in each listed photo its scores come from"
    parser.add_argument("--heat-maps", type=options.path, metavar="FILE.png", help=looked)
    options.add_json(parser)


def run(args: Namespace) -> None:
    from hingeline.cli.loading import read_examples
    from hingeline.data.labels import label_names
    from hingeline.model import load
    from hingeline.results.explanation import costliest
    from hingeline.results.held_out import are_training_texts, fair_judge
    from hingeline.results.legible import excerpt
    from hingeline.results.tag_explanation import costliest_tagged

    check_outputs([args.heat_maps], [args.model, args.data, args.labels])
    model = load(args.model)
    if args.heat_maps:
        photos.require_heat_maps(model, args.heat_maps)
    examples = read_examples(model.recipe, args.data, args.labels, args, labelled=True)
    with about(args.data):
        search = costliest_tagged if model.fitted.is_multilabel else costliest
        found = search(model, examples, args.top, args.jobs)
        has_seen_all = are_training_texts(model, examples, args.data.absolute().name, found.total)
        judge, caveats = fair_judge(model, examples, args.jobs, has_seen_all=has_seen_all)
        if judge is not model:  # the totals stay the model's own objective
            found = replace(search(judge, examples, args.top, args.jobs), data_loss=found.data_loss)
    for line in caveats:
        note(f"{args.data}: {line}")
    if args.heat_maps:
        photos.write_heat_maps(args.heat_maps, judge, examples, found)
    if found.left_out:
        note(f"{args.data}: left out {counted(found.left_out, 'row')} with no known label or unreadable")
    rows = found.rows.tolist()
    echoes = [{name: str(column[row]) for name, column in examples.echo.items()} for row in rows]
    texts = {} if examples.texts is None else {"text": [excerpt(examples, row, _TEXT_SHOWN) for row in rows]}

    if args.json:
        columns = {"row": [row + 1 for row in rows], "ids": echoes, **texts, **found.json_columns()}
        listed = [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]
        totals = {name: getattr(found, name) for name in ("data_loss", "penalty", "total", "left_out")}
        print_json(
            {
                "classes": label_names(model.classes),
                "examples": listed,
                **totals,
                "held_out": judge is not model,
            }
        )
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
    at = "taking C as 1" if model.fitted.is_given else f"at C = {model.fitted.settings.C:g}"
    say(f"Over {counted(scored, 'row')}, counted from 1, {at}: {found.totals()}")
