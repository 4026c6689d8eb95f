"""Write the features of images, texts, a table or any other data to an .npz file, for reuse."""

from argparse import ArgumentParser, Namespace

from hingeline.base.output import atomic_write
from hingeline.base.wording import counted
from hingeline.cli import options
from hingeline.cli.outputs import check_outputs
from hingeline.cli.terminal import say
from hingeline.errors import InputError
from hingeline.settings import Settings


def add_arguments(parser: ArgumentParser) -> None:
    options.add_data(parser)
    add = parser.add_argument
    add("-o", "--output", type=options.path, required=True, metavar="FILE.npz", help="gets arrays X and y")
    add("--model", type=options.path, help="use this model's recipe instead of learning one from DATA")
    options.add_test(parser, "more data, to be turned into the same features")
    add("--test-output", type=options.path, metavar="FILE.npz", help="where the features of --test go")
    options.add_recipe(parser)


def run(args: Namespace) -> None:
    if args.model and (
        unused := [name for name in options.recipe_options(args) if name not in ("labels", "encoding")]
    ):
        raise InputError(f"--model brings its own recipe, so {unused[0]!r} does not apply")
    if bool(args.test) != bool(args.test_output):
        raise InputError("--test and --test-output go together")
    inputs = [args.data, args.labels, args.model, args.test, args.test_labels]
    check_outputs([args.output, args.test_output], inputs)
    options.check_inputs(*inputs)
    from hingeline.cli.loading import learnt_examples, read_examples
    from hingeline.data.tags import Tags
    from hingeline.model import load
    from hingeline.recipes.base import untuned
    from hingeline.results.feature_file import write_features

    if args.model:
        model = load(args.model)
        recipe, tags = model.recipe, model.classes if model.fitted.is_multilabel else None
        examples = read_examples(recipe, args.data, args.labels, args)
    else:
        settings = Settings(n_jobs=args.jobs, random_state=args.seed)
        recipe, examples = learnt_examples(args, settings, labelled=False)
        refinement = untuned(recipe, examples)
        recipe, examples.X = refinement.recipe, refinement(examples.X)
        tags = examples.y.classes if isinstance(examples.y, Tags) else None
    outputs = {args.output: examples}
    if args.test:
        outputs[args.test_output] = read_examples(recipe, args.test, args.test_labels, args)
    for path, written in outputs.items():
        with atomic_write(path) as file:
            n_rows = write_features(file, written, tags)
        say(f"Saved {path}: {counted(n_rows, 'row')} of {counted(written.X.shape[1], 'feature')}")
