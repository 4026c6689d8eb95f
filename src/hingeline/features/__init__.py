"""scikit-learn transformers from images, text and tables to features."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hingeline.estimators.image_features import HOG, Backbone, BagOfWords, ColorHistogram, ConvNet, Pixels
    from hingeline.estimators.pipelines import to_model
    from hingeline.estimators.table_features import TableFeatures
    from hingeline.estimators.text_features import Ngrams, SentenceEncoder

__all__ = [
    "HOG",
    "Backbone",
    "BagOfWords",
    "ColorHistogram",
    "ConvNet",
    "Ngrams",
    "Pixels",
    "SentenceEncoder",
    "TableFeatures",
    "to_model",
]


def __getattr__(name: str) -> Any:
    """Imported on first use, since prediction needs this package but not scikit-learn."""
    if name not in __all__:
        raise AttributeError(f"module 'hingeline.features' has no attribute {name!r}")
    if name in ("Ngrams", "SentenceEncoder"):  # these bring Numba
        from hingeline.estimators import text_features

        return getattr(text_features, name)
    from hingeline.estimators import image_features, pipelines, table_features

    return getattr({"TableFeatures": table_features, "to_model": pipelines}.get(name, image_features), name)


def __dir__() -> list[str]:
    return __all__
