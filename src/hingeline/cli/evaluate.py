"""Score a model on labelled data."""

from argparse import ArgumentParser, Namespace

from hingeline.cli import options
from hingeline.cli.outputs import check_outputs
from hingeline.cli.terminal import about, print_json


def add_arguments(parser: ArgumentParser) -> None:
    options.add_model_and_data(parser)
    options.add_report(parser)
    options.add_json(parser)


def run(args: Namespace) -> None:
    check_outputs([args.report], [args.model, args.data, args.labels])
    from hingeline.cli import summaries
    from hingeline.cli.loading import model_and_examples
    from hingeline.results.evaluation import evaluate

    model, examples = model_and_examples(args, labelled=True)
    with about(args.data):
        result = evaluate(model, examples, args.jobs)
    if args.report:
        from hingeline.report import write_report

        write_report(args.report, model, examples, on_training_data=False)
    if args.json:
        print_json(result.to_json())
        return
    summaries.print_scores("Scores", result)
    summaries.print_classes(result)
    summaries.print_confusion(result)
