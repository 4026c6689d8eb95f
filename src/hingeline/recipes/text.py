"""Texts to features: n-grams, sentence encoders, or both."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from hingeline.base.wording import counted
from hingeline.data.label_lists import later_separator, stored_separator
from hingeline.data.labels import list_fault
from hingeline.data.shards import Shards
from hingeline.data.tags import Tags
from hingeline.errors import Caution, InputError
from hingeline.features.job import Job, ProgressReport
from hingeline.features.text.catalogue import parse_features
from hingeline.features.text.joined import TextFeatures
from hingeline.fitted import output_count
from hingeline.objective.losses.forms import MOST_PACKED
from hingeline.readers import is_surely_libsvm
from hingeline.readers.text import LABELLING
from hingeline.readers.text.corpus import BLANK, Corpus
from hingeline.readers.text.sources import open_texts
from hingeline.readers.text.texts import Texts
from hingeline.recipes.base import Examples, Recipe, Refinement, Variant
from hingeline.settings import Settings


@dataclass(frozen=True, eq=False)
class TextRecipe:
    kind: ClassVar[str] = "text"

    features: TextFeatures
    label_separator: list[str] | None = None  # None unless the labels were tags

    @classmethod
    def learn(
        cls,
        data: Any,
        *,
        labels: Any = None,
        label_separator: str | None = None,
        features: str | Sequence[Any] | None = None,
        encoding: str | None = None,
        settings: Settings | None = None,
        device: str | None = None,
        progress: ProgressReport | None = None,
        n_jobs: int | None = None,
        needs_labels: bool = False,
    ) -> tuple[Self, Examples]:
        """`data` is a folder, a file with one text a line, or a list of strings."""
        job, options = Job(n_jobs, device, progress, settings or Settings()), parse_features(features)
        corpus = open_texts(data, labels, encoding, label_separator)
        source = f"{data}: " if isinstance(data, Path) else ""
        if corpus.labels is not None:
            corpus = _labelled_part(corpus, source)
            is_named = not isinstance(corpus.labels, Tags) and corpus.labels.dtype.kind == "U"
            if is_named and (fault := list_fault(dict.fromkeys(corpus.labels.tolist()))):
                raise InputError(f"{source}{fault}")
        elif needs_labels:
            raise InputError(f"{source}the texts have no labels: {LABELLING}")
        n_outputs = 1 if corpus.labels is None else text_outputs(corpus.labels)
        separator = later_separator(corpus.labels, label_separator)
        recipe = cls(TextFeatures.learn(options, corpus.texts, n_outputs, job), separator)
        if not recipe.n_features:
            raise InputError(f"{source}no word is in enough of the texts to learn from")
        examples = text_examples(recipe.features, corpus, job, for_fit=True)
        if isinstance(examples.X, Shards):
            examples.X = examples.X.settled()
        examples.variants = text_variants(
            options, [corpus.texts], n_outputs, {0: recipe.features}, lambda new: cls(new[0], separator)
        )
        return recipe, examples

    @property
    def n_features(self) -> int:
        return self.features.n_features

    @property
    def sole_text(self) -> TextFeatures:
        return self.features

    def takes_lines(self, head: bytes) -> bool:
        """Whether it reads a file that opens so as one text a line."""
        return not is_surely_libsvm(head)

    def apply(
        self,
        data: Any,
        *,
        labels: Any = None,
        n_jobs: int | None = None,
        device: str | None = None,
        progress: ProgressReport | None = None,
        encoding: str | None = None,
    ) -> Examples:
        corpus = open_texts(data, labels, encoding, self.label_separator)
        return text_examples(self.features, corpus, Job(n_jobs, device, progress))

    def feature_names(self, columns: Sequence[int]) -> list[str]:
        return [self.features.feature_name(int(column)) for column in columns]

    def readable(self) -> np.ndarray:
        return self.features.readable()

    def describe(self) -> list[str]:
        return [f"{each.name}: {each.describe()}" for each in self.features.extractors]

    def to_state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        values, arrays = self.features.to_state()
        return values | {"label_separator": self.label_separator}, arrays

    @classmethod
    def from_state(cls, values: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        return cls(TextFeatures.from_state(values, arrays), stored_separator(values))


def text_outputs(y: Any) -> int:
    """How many scores are fitted at once. One means two classes, which no model of tags has."""
    if isinstance(y, Tags):
        return min(max(3, len(y.classes)), MOST_PACKED)
    return output_count(max(2, len(set(y.tolist()))))


def text_examples(features: TextFeatures, corpus: Corpus, job: Job, *, for_fit: bool = False) -> Examples:
    X = features.rows(corpus.texts, job, for_fit=for_fit)
    return Examples(X, corpus.labels, corpus.echo, corpus.unreadable, corpus.notes, texts=corpus.texts)


def _labelled_part(corpus: Corpus, source: str) -> Corpus:
    """Rows that cannot be trained on go before the terms are counted, so that they change nothing."""
    labels, notes = corpus.labels, corpus.notes
    is_tags = isinstance(labels, Tags)
    has_label = (
        labels.lengths > 0 if is_tags else np.array([each is not None for each in labels.tolist()], bool)
    )
    if rows := [row for row in np.flatnonzero(~has_label).tolist() if corpus.texts[row].strip()]:
        bare = f"{counted(len(rows), 'text')} with no label, such as {corpus.place(rows[0])}"
        notes.append(f"kept {bare}" if is_tags else Caution(f"left out {bare}"))
    kept = has_label.copy()
    kept[rows] = is_tags
    corpus.unreadable = {row: cause for row, cause in corpus.unreadable.items() if cause != BLANK}
    kept[list(corpus.unreadable)] = False
    for cause in list(corpus.unreadable.values())[:1]:
        if not kept.any():
            raise InputError(cause)
        notes.append(Caution(f"left out {counted(len(corpus.unreadable), 'file')}, such as {cause}"))
    if not (kept & has_label).any():
        raise InputError(f"{source}there are no texts with labels")
    if kept.all():
        return corpus
    rows = np.flatnonzero(kept).tolist()
    echo = {name: [values[row] for row in rows] for name, values in corpus.echo.items()}
    places: dict[str, Sequence[str]] = {**echo} or {"input row": [str(row + 1) for row in rows]}
    labels = labels[kept] if is_tags else np.array(labels[kept].tolist())
    return Corpus(corpus.texts.only(kept), labels, places, notes=notes)


def text_variants(
    options: Sequence[Any],
    columns: Sequence[Texts],
    n_outputs: int,
    placed: dict[int, TextFeatures],
    rebuilt: Callable[[dict[int, TextFeatures]], Recipe],
) -> list[Variant | None]:
    """One for each weighting of the n-grams. `placed` has each text's features, by their first column."""
    has_ngrams = any(each.name == "ngrams" for features in placed.values() for each in features.extractors)
    names = [
        name
        for each in options
        if hasattr(each, "weightings")
        for name in each.weightings(columns, n_outputs)
    ]
    if not has_ngrams or names == ["idf"]:
        return []
    return [None if name == "idf" else partial(_reweighted, name, placed, rebuilt) for name in names]


def _reweighted(
    weighting: str,
    placed: dict[int, TextFeatures],
    rebuilt: Callable[[dict[int, TextFeatures]], Recipe],
    X: Any,
    labels: np.ndarray,
) -> Refinement:
    from hingeline.features.text.reweighting import Reweighting

    steps, changed = [], dict(placed)
    for first, features in placed.items():
        for place, old in enumerate(features.extractors):
            if old.name == "ngrams":
                steps.append(
                    Reweighting.learn(old, first + features.first_columns[place], weighting, X, labels)
                )
                changed[first] = features.with_extractor(place, steps[-1].new)
    return Refinement(rebuilt(changed), steps)
