"""Reading a model and data for a command, and telling the user what was noticed on the way."""

from argparse import Namespace
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from hingeline.base.wording import counted
from hingeline.cli.options import check_inputs, recipe_options
from hingeline.cli.progress import progress_bar
from hingeline.cli.terminal import note
from hingeline.errors import InputError
from hingeline.model import Model, load
from hingeline.readers import head_of
from hingeline.readers.files import is_standard_input
from hingeline.recipes.base import Examples, Recipe, read_later
from hingeline.settings import Settings

_UNREADABLE_SHOWN = 10
_LABEL_HINTS = {
    "matrix": "; give them with --labels (or --test-labels)",
    "image": "; images need a folder for each class, or a file of labels: --labels (or --test-labels)",
    "parquet": ", as the target column is absent",
    "table": ", as the target column is absent",
    "text": "; texts need a folder for each class, a __label__ on each line, or --labels (or --test-labels)",
}


def model_and_examples(args: Namespace, *, labelled: bool = False) -> tuple[Model, Examples]:
    model = load(args.model)
    return model, read_examples(model.recipe, args.data, args.labels, args, labelled=labelled)


def learnt_examples(
    args: Namespace, settings: Settings, *, labelled: bool, client: Any = None
) -> tuple[Recipe, Examples]:
    """Learn a recipe from the command's DATA, and say what was chosen."""
    from hingeline.training import learn_recipe

    with progress_bar(f"reading {args.data.name}") as bar, _cache(args):
        recipe, examples = learn_recipe(
            args.data,
            settings,
            labelled=labelled,
            progress=bar.stage,
            client=client,
            device=args.device,
            **recipe_options(args),
        )
    note(f"{args.data}: {counted(examples.X.shape[0], 'row')}")
    for line in recipe.describe():
        note(f"  {line}")
    _tell_notes(args.data, examples)
    return recipe, examples


def read_examples(
    recipe: Recipe, data: Path, labels: Path | None, args: Namespace, *, labelled: bool = False
) -> Examples:
    check_inputs(data, labels)
    with progress_bar(f"reading {data.name}") as bar, _cache(args):
        reading = {"n_jobs": args.jobs, "device": args.device, "encoding": args.encoding}
        examples = read_later(recipe, data, labels, progress=bar.stage, **reading)
    if labelled and examples.y is None:
        raise InputError(f"{data}: has no labels to compare with{_LABEL_HINTS.get(recipe.kind, '')}")
    _tell_notes(data, examples)
    return examples


def examples_in_parts(recipe: Recipe, args: Namespace) -> Iterable[Examples]:
    """Lines of text from standard input as they arrive, and any other DATA whole."""
    takes_lines = getattr(recipe, "takes_lines", None)
    if takes_lines and is_standard_input(args.data) and (head := head_of(args.data)) and takes_lines(head):
        return _arriving(recipe, args)
    return [read_examples(recipe, args.data, None, args)]


def _arriving(recipe: Any, args: Namespace) -> Iterator[Examples]:
    from hingeline.features.job import Job
    from hingeline.readers.text.lines import arriving_lines
    from hingeline.recipes.text import text_examples

    for corpus in arriving_lines(args.data, args.encoding):
        examples = text_examples(recipe.sole_text, corpus, Job(args.jobs, args.device))
        _tell_notes(args.data, examples)
        yield examples


def _cache(args: Namespace) -> AbstractContextManager[None]:
    """`predict` has no switch, and leaves no trace of its input on disk."""
    if getattr(args, "no_cache", True):
        return nullcontext()
    from hingeline.features.cache import feature_cache

    return feature_cache()


def _tell_notes(path: Path, examples: Examples) -> None:
    for line in examples.notes:
        note(f"{path}: {line}")
    if examples.unreadable:
        note(f"{path}: {counted(len(examples.unreadable), 'row')} could not be read")
    for cause in list(examples.unreadable.values())[:_UNREADABLE_SHOWN]:
        note(f"  {cause}")
