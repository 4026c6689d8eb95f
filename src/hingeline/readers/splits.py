"""A parent folder, or an archive, that holds `train/` beside `val/` or `test/`."""

from collections.abc import Container
from pathlib import Path
from typing import Any, NamedTuple

from hingeline.errors import InputError
from hingeline.readers.files import archive_of
from hingeline.readers.folders import SPLIT_ROLES, folder_entries


class Splits(NamedTuple):
    """The parts that have labels, and a line for each folder that is not used."""

    train: Any
    validation: Path | None = None
    test: Path | None = None
    notes: tuple[str, ...] = ()


def find_splits(data: Any, with_labels: Container[str] = ()) -> Splits:
    """Any other data is all `train`. A part needs class folders, unless it is one of those `with_labels`."""
    if not isinstance(data, str | Path):
        return Splits(data)
    if (archive := archive_of(Path(data))) is not None:
        from hingeline.readers.archives import open_archive

        opened = open_archive(archive)
        if opened.is_file(str(Path(data))):
            return Splits(data)
        entries = opened.entries
    elif Path(data).is_dir():
        entries = folder_entries
    else:
        return Splits(data)

    def inside(folder: Path) -> list[Path]:
        return [Path(path) for path in entries(str(folder))[1]]

    folders = inside(Path(data))
    while len(folders) == 1 and not folders[0].is_symlink():  # an unpacked archive often adds one
        folders = inside(folders[0])
    roles = {folder: role for folder in folders if (role := SPLIT_ROLES.get(folder.name.lower()))}
    if len(roles) < 2 or "train" not in roles.values():
        return Splits(data)
    parts = {role: folder for folder, role in roles.items()}
    classes = {role: {inner.name for inner in inside(folder)} for role, folder in parts.items()}
    labelled = {role for role in parts if role != "train" and classes[role] & classes["train"]}
    # A class may be called train, too.
    if not labelled and not (len(roles) == len(folders) and ("train" in with_labels or classes["train"])):
        return Splits(data)
    for folder, role in roles.items():
        if parts[role] != folder:
            raise InputError(f"{folder} and {parts[role].name} could both be the {role} part: name the parts")
    used = {role: parts[role] for role in parts if role in labelled or role in with_labels}
    notes = tuple(
        f"{folder}: is not used, as it has neither the training classes' folders nor --{roles[folder]}-labels"
        if folder in roles
        else f"{folder}: is not used, as it lies beside {parts['train'].name}"
        for folder in folders
        if folder != parts["train"] and folder not in used.values()
    )
    return Splits(parts["train"], used.get("validation"), used.get("test"), notes)
