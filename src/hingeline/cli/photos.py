"""What the commands do for photos alone: a parent folder's parts, and heat maps."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from hingeline.base.output import atomic_write
from hingeline.cli.terminal import note
from hingeline.errors import InputError


def use_splits(args: Namespace) -> None:
    """Point `args` at the parts of DATA, if it has any. What the user named stays."""
    from hingeline.readers.splits import find_splits

    given = {"train": args.labels, "validation": args.validation_labels, "test": args.test_labels}
    splits = find_splits(args.data, [role for role, labels in given.items() if labels])
    args.data, args.test = splits.train, args.test or splits.test
    if not (args.validation or args.cv or args.groups or args.time):
        args.validation = splits.validation
    for line in splits.notes:
        note(line)
    for part in (splits.validation, splits.test):
        if part not in (None, args.validation, args.test):
            note(f"{part}: is not used, as the options take its place")


def require_heat_maps(model: Any, path: Path) -> None:
    """Before any image is read."""
    if model.recipe.kind != "image":
        raise InputError("--heat-maps needs a model of images")
    if path.suffix.lower() != ".png":
        raise InputError(f"{path}: heat maps are written as a .png file")


def write_heat_maps(path: Path, model: Any, examples: Any, found: Any) -> None:
    """For each row that `explain` lists: its label and its prediction, or the tag that costs it most."""
    from hingeline.data.labels import class_indices
    from hingeline.results.pictures import MOST_ON_A_SHEET, heat_sheet

    columns = [found.blamed] if model.fitted.is_multilabel else [found.labels, found.predicted]
    places = zip(*(class_indices(model.classes, column).tolist() for column in columns), strict=True)
    sheet = heat_sheet(model, examples.images, list(zip(found.rows.tolist(), places, strict=True)))
    with atomic_write(path) as file:
        sheet.save(file, "PNG")
    first = f" of the first {MOST_ON_A_SHEET}" if len(found.rows) > MOST_ON_A_SHEET else ""
    note(f"{path}: heat maps{first}; red speaks for the class, and blue against it")
