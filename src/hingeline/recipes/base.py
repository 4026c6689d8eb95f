"""A recipe is everything between a user's raw input and the matrix that the classifier sees."""

import os
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Protocol, Self

import numpy as np

from hingeline.base.wording import counted
from hingeline.data.tags import Tags
from hingeline.errors import Caution


@dataclass
class Examples:
    """Raw input turned into features: one row of `X` for each input row, in input order."""

    X: Any  # a dense array or a CSR matrix
    y: Any = None  # an array with a label for each row, `Tags` if a row may have several, or None
    # Columns that tell the user which row is which (IDs, file names); echoed beside predictions.
    echo: dict[str, Sequence[str]] = field(default_factory=dict)
    # Rows that could not be read, with the cause. Training skips them; prediction marks them.
    unreadable: dict[int, str] = field(default_factory=dict)
    # What the user should know, one line each: "3 values of 'city' are new".
    notes: list[str] = field(default_factory=list)
    # For images: the paths or the array, so that a report can draw thumbnails.
    images: Any = None
    # The only rows that features trained with the labels (a convnet) never saw; tuning validates on them.
    held_out: np.ndarray | None = None
    # For text: each row's, so that a report can quote it.
    texts: Any = None
    # Other features that could be made from X, for tuning to choose among. None stands for X as it is.
    # The first serves when nothing is tuned.
    variants: Sequence["Variant | None"] = ()
    # Each row's weight, a code shared by rows that must stay in one fold, and its time, where there are any.
    weights: np.ndarray | None = None
    groups: np.ndarray | None = None
    times: np.ndarray | None = None

    def warn(self, fate: str = "gave no prediction for {}") -> Self:
        """Tell a Python caller what the terminal is told: all that changes the answer."""
        cautions: list[str] = [note for note in self.notes if isinstance(note, Caution)]
        for row in sorted(self.unreadable)[:1]:
            rows = fate.format(counted(len(self.unreadable), "row"))
            cautions.append(f"{rows}, such as row {row + 1}: {self.unreadable[row]}")
        for caution in cautions:
            warnings.warn(str(caution), stacklevel=3)
        return self


class Recipe(Protocol):
    """Learnt from the training data, kept in the model file, and applied unchanged to later data."""

    kind: ClassVar[str]

    @property
    def n_features(self) -> int:
        """The number of columns of `X`."""

    def apply(self, data: Any, *, labels: Path | None = None, n_jobs: int | None = None) -> Examples:
        """Features, and labels where present, of a path or of data in memory."""

    def feature_names(self, columns: Sequence[int]) -> list[str]:
        """The names of these columns of `X`."""

    def describe(self) -> list[str]:
        """Lines that tell a user what the recipe does."""

    def to_state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """JSON values and numeric arrays for the model file."""

    @classmethod
    def from_state(cls, values: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        """The inverse of `to_state`. The file may be damaged, so check what compiled code will trust."""


def read_later(
    recipe: Recipe,
    data: Any,
    labels: Any = None,
    *,
    n_jobs: int | None = None,
    device: str | None = None,
    encoding: str | None = None,
    progress: Callable[[str, int, int], None] | None = None,
) -> Examples:
    """Apply a recipe, with those of the options that its kind takes."""
    data, labels = (Path(each) if isinstance(each, str | os.PathLike) else each for each in (data, labels))
    extras: dict[str, Any] = {}
    if recipe.kind in ("image", "text", "table"):
        extras |= {"progress": progress, "device": device}
    if recipe.kind in ("text", "table"):
        extras["encoding"] = encoding
    return recipe.apply(data, labels=labels, n_jobs=n_jobs, **extras)


@dataclass(frozen=True)
class Refinement:
    """What a variant learnt: a recipe, and the way from the plain recipe's features to this one's."""

    recipe: Recipe
    steps: Sequence[Callable[[Any], Any]]

    def __call__(self, X: Any) -> Any:
        for step in self.steps:
            X = step(X)
        return X


# Learns from X and each row's position among the classes, which is −1 where the label must not be seen.
Variant = Callable[[Any, np.ndarray], Refinement]


def untuned(recipe: Recipe, examples: Examples) -> Refinement:
    """The first variant, learnt from all the rows that have a label. It never sees tags."""
    if not examples.variants or (variant := examples.variants[0]) is None:
        return Refinement(recipe, [])
    if examples.y is None or isinstance(examples.y, Tags):
        return variant(examples.X, np.full(examples.X.shape[0], -1))
    labels = np.unique(examples.y, return_inverse=True)[1]
    labels[list(examples.unreadable)] = -1
    if examples.weights is not None:
        labels[examples.weights == 0] = -1
    return variant(examples.X, labels)
