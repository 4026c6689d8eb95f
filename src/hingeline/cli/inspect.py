"""Show a model's recipe, its certificate, each column's effect and each class's strongest features."""

from argparse import ArgumentParser, Namespace

from hingeline.cli import options
from hingeline.cli.terminal import print_json, print_table, say, say_titled


def add_arguments(parser: ArgumentParser) -> None:
    options.add_model(parser)
    parser.add_argument(
        "--top", type=options.positive, default=5, metavar="N", help="features a class (default: %(default)s)"
    )
    options.add_json(parser)


def run(args: Namespace) -> None:
    from hingeline.cli import summaries
    from hingeline.model import load
    from hingeline.results.evaluation import strongest_features
    from hingeline.results.legible import legible

    model = load(args.model)
    strongest = strongest_features(legible(model), args.top)
    if is_table := model.recipe.kind == "table":
        from hingeline.cli.effects import effects_json, print_effects
    if args.json:
        effects = effects_json(model) if is_table else {}
        print_json({**summaries.model_json(model), **effects, "strongest_features": strongest})
        return
    say_titled("Data", [summaries.data_line(model.fitted)])
    say_titled("Recipe", model.recipe.describe())
    summaries.print_fit(model)
    say()
    if is_table and print_effects(model, args.top):
        return
    rows = []
    for name, features in strongest.items():
        cells = [(feature, f"{weight:.4g}") for feature, weight in features] or [("(none)", "")]
        rows += [("" if rank else name, *cell) for rank, cell in enumerate(cells)]
    print_table(
        ["label" if model.fitted.is_multilabel else "class", "strongest features", "weight"], rows, left=2
    )
