"""`predict` on a long CSV file, in memory that does not grow with its rows."""

import io
import shutil
from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace
from tempfile import TemporaryFile
from typing import Any, BinaryIO

from hingeline.cli.options import check_inputs
from hingeline.cli.progress import progress_bar
from hingeline.cli.terminal import note
from hingeline.features.blocks import Unjoined
from hingeline.features.job import Job
from hingeline.model import Model
from hingeline.readers.tables import ReadOptions
from hingeline.readers.tables.parts import long_file, temporary_space
from hingeline.recipes.base import Examples
from hingeline.recipes.table_stream import TableStream

# Takes a file, examples, their scores if they are known, and whether to write the header.
Writer = Callable[[BinaryIO, Examples, Any, bool], None]


def predict_delimited(model: Model, args: Namespace, file: BinaryIO, write: Writer) -> None:
    """The predictions wait in a temporary file, as a fault in the last row must leave no output either."""
    recipe: Any = model.recipe
    options = replace(recipe.options, encoding=args.encoding or recipe.options.encoding, by_model=True)
    job = Job(args.jobs, args.device)

    def work(examples: Examples, is_first: bool) -> bytes:
        scores = None
        if isinstance(X := examples.X, Unjoined):
            scores = None if args.reasons else X.scores(model.fitted.coef, model.fitted.intercept)
            examples.X = X.joined() if scores is None else X
        write(lines := io.BytesIO(), examples, scores, is_first)
        return lines.getvalue()

    check_inputs(args.data)
    with long_file(args.data, recipe.wanted, options) as parts:
        if isinstance(parts, ReadOptions):
            with progress_bar(f"reading {args.data.name}") as bar:
                examples = recipe.read(args.data, parts, replace(job, progress=bar.stage), labelled=False)
            _tell(args, examples.notes)
            file.write(work(examples, True))
            return
        with TemporaryFile() as waiting:
            with progress_bar(f"reading {args.data.name}"), temporary_space():
                notes = TableStream(recipe, parts, work, job).write(waiting)
                waiting.seek(0)
            _tell(args, notes)
            shutil.copyfileobj(waiting, file)


def _tell(args: Namespace, notes: list[str]) -> None:
    for line in notes:
        note(f"{args.data}: {line}")
