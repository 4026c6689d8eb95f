"""Train a model and save it. Without -C, C is tuned."""

import time
from argparse import ArgumentParser, Namespace
from typing import Any

from hingeline.cli import options
from hingeline.cli.outputs import check_outputs
from hingeline.cli.progress import progress_bar
from hingeline.cli.terminal import about, note, print_json, say
from hingeline.errors import InputError
from hingeline.settings import LOSSES, MULTICLASS_FORMS, SOLVERS, Settings

_CLASSES_SHOWN = 12


def add_arguments(parser: ArgumentParser) -> None:
    options.add_data(parser)
    add = parser.add_argument
    add("-o", "--output", type=options.path, required=True, metavar="MODEL", help="the model file to write")
    options.add_test(parser, "data to score the model on; it never affects training")
    options.add_report(parser)
    options.add_json(parser)

    add = parser.add_argument_group("the problem").add_argument
    add(
        "--loss",
        choices=LOSSES,
        default=Settings.loss,
        metavar="L",
        help=f"{', '.join(LOSSES)} (default: %(default)s)",
    )
    add("--multiclass", choices=MULTICLASS_FORMS, default=Settings.multiclass, help="default: %(default)s")
    add("-C", type=float, metavar="VALUE", help="the weight of the loss against the penalty (default: tuned)")
    add(
        "--l1-ratio",
        type=float,
        default=0.0,
        metavar="R",
        help="0 for L2 (the default), 1 for L1, or between",
    )
    add("--class-weight", choices=["balanced"], help="give every class the same total weight")
    add("--no-intercept", action="store_true", help="fit no intercept")

    add = parser.add_argument_group("solving and tuning").add_argument
    add("--tol", type=float, default=Settings.tol, help="the relative gap to certify (default: %(default)g)")
    add("--solver", choices=SOLVERS, default=Settings.solver, help="default: %(default)s")
    add("--max-iter", type=options.positive, metavar="N", help="stop after this many steps, certified or not")
    add(
        "--cv",
        type=options.positive,
        metavar="FOLDS",
        help="folds for tuning (default: 5, or one hold-out for large data)",
    )
    add("--scoring", metavar="RULE", help="what tuning maximises, such as accuracy or balanced_accuracy")

    add = parser.add_argument_group("large data").add_argument
    add("--scheduler", metavar="ADDRESS", help="a Dask cluster, whose workers read the shards themselves")
    add("--checkpoint", type=options.path, metavar="FILE", help="save progress here, and resume from it")
    options.add_recipe(parser)


def run(args: Namespace) -> None:
    started = time.perf_counter()
    settings = _settings(args)
    check_outputs(
        [args.output, args.report, args.checkpoint], [args.data, args.labels, args.test, args.test_labels]
    )
    options.check_inputs(args.data, args.labels, args.test, args.test_labels)
    from hingeline.cli import summaries
    from hingeline.cli.loading import learnt_examples, read_examples
    from hingeline.data.dask_arrays import connected
    from hingeline.results.evaluation import evaluate
    from hingeline.training import fit_model

    with connected(args.scheduler) as client:
        recipe, examples = learnt_examples(args, settings, labelled=True, client=client)
        # Read before fitting, so that a fault in it costs no training time.
        test = args.test and read_examples(recipe, args.test, args.test_labels, args, labelled=True)

        tuned = args.C is None
        with progress_bar("tuning" if tuned else "fitting", settings.tol) as bar, about(args.data):
            model = fit_model(
                recipe,
                examples,
                settings,
                tuned=tuned,
                cv=args.cv,
                scoring=args.scoring,
                callback=bar.gap,
                device=args.device,
                checkpoint=args.checkpoint,
                others=[test] if test else [],
            )
        for line, before in zip(model.recipe.describe(), recipe.describe(), strict=True):
            if line != before:
                note(f"  in the end, {line}")
        model.save(args.output)

        scores = {"train": evaluate(model, examples, args.jobs)}
        if test:
            with about(args.test):
                scores["test"] = evaluate(model, test, args.jobs)
        if args.report:
            from hingeline.report import write_report

            write_report(args.report, model, test or examples, on_training_data=not test)
    seconds = time.perf_counter() - started
    if args.json:
        scores_json: dict[str, Any] = {name: result.to_json() for name, result in scores.items()}
        print_json(
            {"model": str(args.output), "seconds": seconds, **summaries.model_json(model), **scores_json}
        )
        return
    summaries.print_fit(model)
    for name, result in scores.items():
        summaries.print_scores(name.capitalize(), result)
    written = " and ".join(str(path) for path in (args.output, args.report) if path)
    say(f"Saved        {written} after {seconds:.2f} s")
    summaries.print_classes(
        scores["test" if test else "train"], "test" if test else "training", _CLASSES_SHOWN
    )


def _settings(args: Namespace) -> Settings:
    if args.C is not None and (args.cv or args.scoring):
        raise InputError("--cv and --scoring govern tuning, which -C turns off: leave out one or the other")
    if args.test_labels and not args.test:
        raise InputError("--test-labels needs --test")
    return Settings(
        loss=args.loss,
        C=Settings.C if args.C is None else args.C,
        l1_ratio=args.l1_ratio,
        multiclass=args.multiclass,
        fit_intercept=not args.no_intercept,
        class_weight=args.class_weight,
        solver=args.solver,
        tol=args.tol,
        max_iter=args.max_iter,
        n_jobs=args.jobs,
        random_state=args.seed,
    )
