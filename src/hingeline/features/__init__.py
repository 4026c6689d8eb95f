"""scikit-learn transformers from images and tables to features."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hingeline.features.tables.transformer import TableFeatures
    from hingeline.features.transformers import (
        HOG,
        Backbone,
        BagOfWords,
        ColorHistogram,
        ConvNet,
        Pixels,
        to_model,
    )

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


def __getattr__(name: str) -> Any:
    """Imported on first use, since prediction needs this package but not scikit-learn."""
    if name not in __all__:
        raise AttributeError(f"module 'hingeline.features' has no attribute {name!r}")
    home = "tables.transformer" if name == "TableFeatures" else "transformers"
    return getattr(import_module(f"{__name__}.{home}"), name)


def __dir__() -> list[str]:
    return __all__
