"""scikit-learn's face on the extractors of text. Each takes its parameters from its options dataclass."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from hingeline.errors import InputError
from hingeline.features.job import Job
from hingeline.features.text.joined import TextFeatures
from hingeline.features.text.ngrams import NgramOptions
from hingeline.features.text.sentences import SentenceOptions
from hingeline.readers.text import require_path
from hingeline.readers.text.sources import open_texts
from hingeline.readers.text.texts import Texts
from hingeline.recipes.base import Examples, untuned
from hingeline.recipes.text import TextRecipe, text_variants


@dataclass(eq=False, repr=False)
class TextTransformer(TransformerMixin, BaseEstimator):
    """Takes a list, array or column of strings. Gives float32 rows."""

    _: KW_ONLY
    n_jobs: int | None = None

    def fit(self, X: Any, y: Any = None) -> Self:
        self._learn(_texts(X), y)
        return self

    def transform(self, X: Any) -> Any:
        check_is_fitted(self)
        return self.features_.matrix(_texts(X), self._job())

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        features = self._learn(texts := _texts(X), y)
        return self.features_.matrix(texts, self._job()) if features is None else features

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        (extractor,) = self.features_.extractors
        return np.array(
            [extractor.feature_name(column) for column in range(extractor.n_features)], dtype=object
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.one_d_array = tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def _learn(self, texts: Texts, y: Any) -> Any:
        """Gives the texts' features, if learning took them."""
        features = TextFeatures.learn([self], texts, 1, self._job()) if len(texts) else TextFeatures(())
        if not features.n_features:
            raise InputError("no word is in enough of the texts to learn from")
        variants = text_variants([self], [texts], 1, {0: features}, lambda new: TextRecipe(new[0]))
        if not variants or variants[0] is None:
            self.features_ = features
            return None
        if y is not None and np.shape(y) != (len(texts),):
            raise InputError(f"there are {len(texts):,} texts, but the labels are shaped {np.shape(y)}")
        examples = Examples(features.matrix(texts, self._job()), y, variants=variants)
        refinement: Any = untuned(TextRecipe(features), examples)
        self.features_ = refinement.recipe.features
        return refinement(examples.X)

    def _job(self) -> Job:
        return Job(self.n_jobs, getattr(self, "device", None))


def _texts(X: Any) -> Texts:
    if isinstance(X, str):
        require_path(X)
    corpus = open_texts(X)
    if corpus.unreadable:  # a transformer can neither drop a row nor mark it
        raise InputError(next(iter(corpus.unreadable.values())))
    Examples(None, notes=corpus.notes).warn()
    return corpus.texts


@dataclass(eq=False, repr=False)
class Ngrams(NgramOptions, TextTransformer):
    """Which words, runs of words and pieces of words a text has, as a sparse matrix.

    Parameters
    ----------
    words, characters : (fewest, most) in a term, or None for no such terms; "auto" is (3, 4) for short texts
    punctuation : whether each mark is a word
    weighting : "idf", "steep_idf", or with labels "ratio" or "root_ratio"; only `train` tunes "auto"
    counts : whether a term that occurs n times counts 1 + log(n) times, and not once
    min_rows, max_terms : a term must be in so many texts, and among so many of the commonest
    """


@dataclass(eq=False, repr=False)
class SentenceEncoder(SentenceOptions, TextTransformer):
    """The vectors of a pretrained sentence encoder: a Hugging Face name or a local folder."""

    device: str | None = None
