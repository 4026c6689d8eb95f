"""scikit-learn transformers from images and tables to features."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hingeline.estimators.pipelines import to_model
    from hingeline.estimators.table_features import TableFeatures
    from hingeline.features.transformers import HOG, Backbone, BagOfWords, ColorHistogram, ConvNet, Pixels

__all__ = [
    "HOG",
    "Backbone",
    "BagOfWords",
    "ColorHistogram",
    "ConvNet",
    "Pixels",
    "TableFeatures",
    "to_model",
]
_OTHER_HOMES = {"TableFeatures": "estimators.table_features", "to_model": "estimators.pipelines"}


def __getattr__(name: str) -> Any:
    """Imported on first use, since prediction needs this package but not scikit-learn."""
    if name not in __all__:
        raise AttributeError(f"module 'hingeline.features' has no attribute {name!r}")
    return getattr(import_module(f"hingeline.{_OTHER_HOMES.get(name, 'features.transformers')}"), name)


def __dir__() -> list[str]:
    return __all__
