"""Reading a model and data for a command, and telling the user what was noticed on the way."""

from argparse import Namespace
from pathlib import Path

from hingeline.cli.terminal import note
from hingeline.errors import InputError
from hingeline.model import Model, load
from hingeline.recipes.base import Examples
from hingeline.text import counted

_UNREADABLE_SHOWN = 10


def model_and_examples(args: Namespace, *, labelled: bool = False) -> tuple[Model, Examples]:
    model = load(args.model)
    examples = model.read(args.data, labels=args.labels, n_jobs=args.jobs)
    if labelled and examples.y is None:
        raise InputError(f"{args.data}: has no labels; for an .npy or IDX file, give them with --labels")
    tell_notes(args.data, examples)
    return model, examples


def tell_notes(path: Path, examples: Examples) -> None:
    for line in examples.notes:
        note(f"{path}: {line}")
    if examples.unreadable:
        note(f"{path}: {counted(len(examples.unreadable), 'row')} could not be read")
    for cause in list(examples.unreadable.values())[:_UNREADABLE_SHOWN]:
        note(f"  {cause}")
