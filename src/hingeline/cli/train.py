"""Train a model and save it. Without -C, C is tuned."""

import time
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from typing import Any

from hingeline.cli import options, photos
from hingeline.cli.outputs import check_outputs
from hingeline.cli.progress import progress_bar
from hingeline.cli.terminal import about, note, print_json, say
from hingeline.errors import InputError
from hingeline.settings import LOSSES, MULTICLASS_FORMS, SOLVERS, Settings

_CLASSES_SHOWN = 12
_CHOICES = ("cv", "scoring", "positive", "threshold", "max_columns")
_SOURCES = ("data", "weights", "groups", "time", "validation")


def add_arguments(parser: ArgumentParser) -> None:
    options.add_data(parser)
    add = parser.add_argument
    add("-o", "--output", type=options.path, required=True, metavar="MODEL", help="the model file to write")
    options.add_test(parser, "data to score the model on; it never affects training")
    options.add_report(parser)
    options.add_json(parser)

    add = parser.add_argument_group("the problem").add_argument
    losses = f"{', '.join(LOSSES)} (default: {Settings.loss}, or squared_hinge for tags)"
    add("--loss", choices=LOSSES, metavar="L", help=losses)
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
    add("--weights", metavar="COLUMN", help="a table's column with each row's weight")
    add("--max-columns", type=options.positive, metavar="K", help="use at most K of a table's columns")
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
    add("--scoring", metavar="RULE", help="what tuning maximises, such as accuracy, roc_auc or f1")

    validation = parser.add_argument_group("which rows are held out (default: random ones)")
    add = validation.add_mutually_exclusive_group().add_argument
    add("--groups", metavar="COLUMN", help="rows that share a value, such as a customer, stay in one fold")
    add("--time", metavar="COLUMN", help="validate on the rows with the latest dates or numbers")
    add("--validation", type=options.path, metavar="DATA", help="validate on this, and never learn from it")
    validation.add_argument(
        "--validation-labels", type=options.path, metavar="FILE", help="as --labels, for --validation"
    )

    add = parser.add_argument_group("deciding between two classes").add_argument
    add("--positive", metavar="CLASS", help="the class of interest (default: the rarer)")
    add(
        "--threshold",
        metavar="GOAL",
        help="when to predict it: f1, precision=P or recall=R, met on held-out rows; or a probability",
    )

    add = parser.add_argument_group("large data").add_argument
    add("--scheduler", metavar="ADDRESS", help="a Dask cluster, whose workers read the shards themselves")
    add("--checkpoint", type=options.path, metavar="FILE", help="save progress here, and resume from it")
    options.add_recipe(parser)


def run(args: Namespace) -> None:
    started = time.perf_counter()
    photos.use_splits(args)
    settings = _settings(args)
    inputs = [args.data, args.labels, args.test, args.test_labels, args.validation, args.validation_labels]
    check_outputs([args.output, args.report, args.checkpoint], inputs)
    options.check_inputs(*inputs)
    from hingeline.cli import scores, summaries
    from hingeline.cli.loading import learnt_examples, read_examples
    from hingeline.data.dask_arrays import connected
    from hingeline.recipes.changes import changes
    from hingeline.results.evaluation import evaluate
    from hingeline.training import Plan, default_loss, fit_model

    plan = Plan.of(tuned=args.C is None, **{name: getattr(args, name) for name in _CHOICES + _SOURCES})
    with connected(args.scheduler) as client:
        recipe, examples = learnt_examples(args, settings, labelled=True, client=client)
        # Read before fitting, so that a fault in them costs no training time.
        later = {
            name: read_examples(recipe, path, getattr(args, f"{name}_labels"), args, labelled=True)
            for name in ("validation", "test")
            if (path := getattr(args, name))
        }
        test = later.get("test")
        with progress_bar("tuning" if plan.tuned else "fitting", settings.tol) as bar, about(args.data):
            model = fit_model(
                recipe,
                examples,
                replace(settings, loss=args.loss or default_loss(examples)),
                plan,
                validation=later.get("validation"),
                others=[test] if test else [],
                callback=bar.gap,
                device=args.device,
                checkpoint=args.checkpoint,
            )
        for line in changes(recipe, model.recipe):
            note(f"  in the end, {line}")
        model.save(args.output)

        results = {"train": evaluate(model, examples, args.jobs)}
        for name, each in later.items():
            with about(getattr(args, name)):
                results[name] = evaluate(model, each, args.jobs)
        last = list(results)[-1]  # the data that flatters the model least
        if args.report:
            from hingeline.readers.files import is_pipe
            from hingeline.report import write_report

            if last == "train" and hasattr(model.recipe, "restore_cells") and not is_pipe(args.data):
                model.recipe.restore_cells(examples, args.data)
            write_report(
                args.report,
                model,
                later.get(last, examples),
                on_training_data=last == "train",
                source=getattr(args, last, args.data),
                evaluation=results[last],
                n_jobs=args.jobs,
            )
    seconds = time.perf_counter() - started
    if args.json:
        scores_json: dict[str, Any] = {name: result.to_json() for name, result in results.items()}
        print_json(
            {"model": str(args.output), "seconds": seconds, **summaries.model_json(model), **scores_json}
        )
        return
    summaries.print_fit(model)
    for name, result in results.items():
        scores.print_scores(name.capitalize(), result)
    written = " and ".join(str(path) for path in (args.output, args.report) if path)
    say(f"Saved        {written} after {seconds:.2f} s")
    scores.print_classes(results[last], "training" if last == "train" else last, _CLASSES_SHOWN)
    if hasattr(model.recipe, "advice") and (advice := model.recipe.advice()):
        note(f"hint: {advice}")


def _settings(args: Namespace) -> Settings:
    holds_out = args.groups or args.time or args.validation or args.threshold
    if args.C is not None and (args.cv or args.scoring) and not holds_out:
        raise InputError("--cv and --scoring govern tuning, which -C turns off: leave out one or the other")
    for name in ("test", "validation"):
        if getattr(args, f"{name}_labels") and not getattr(args, name):
            raise InputError(f"--{name}-labels needs --{name}")
    return Settings(
        loss=args.loss or Settings.loss,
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
