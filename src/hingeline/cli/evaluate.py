"""Score a model on labelled data."""

from argparse import ArgumentParser, Namespace

from hingeline.cli import options
from hingeline.cli.outputs import check_outputs
from hingeline.cli.terminal import about, print_json

_TAGS_SHOWN = 30


def add_arguments(parser: ArgumentParser) -> None:
    options.add_model_and_data(parser)
    parser.add_argument("--positive", metavar="CLASS", help="the class of interest (default: the model's)")
    options.add_min_probability(parser, "also score the rows whose prediction is at least this likely")
    options.add_report(parser)
    options.add_json(parser)


def run(args: Namespace) -> None:
    check_outputs([args.report], [args.model, args.data, args.labels])
    from hingeline.cli import scores
    from hingeline.cli.loading import model_and_examples
    from hingeline.results.evaluation import evaluate

    model, examples = model_and_examples(args, labelled=True)
    with about(args.data):
        result = evaluate(
            model, examples, args.jobs, positive=args.positive, min_probability=args.min_probability
        )
    if args.report:
        from hingeline.report import write_report

        write_report(
            args.report,
            model,
            examples,
            on_training_data=False,
            source=args.data,
            evaluation=result,
            n_jobs=args.jobs,
        )
    if args.json:
        print_json(result.to_json())
        return
    scores.print_scores("Scores", result)
    scores.print_classes(result, limit=_TAGS_SHOWN if model.fitted.is_multilabel else None)
    if not model.fitted.is_multilabel:
        scores.print_confusion(result)
