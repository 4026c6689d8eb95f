"""Linear classifiers trained to the proven optimum."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hingeline.errors import ConvergenceWarning, InputError
    from hingeline.estimators.classifier import LinearClassifier
    from hingeline.estimators.cv import LinearClassifierCV
    from hingeline.estimators.path import path
    from hingeline.model import Model, load
    from hingeline.training import train

__version__ = "0.1.0"
__all__ = [
    "ConvergenceWarning",
    "InputError",
    "LinearClassifier",
    "LinearClassifierCV",
    "Model",
    "load",
    "path",
    "train",
]

# Imported on first use: scikit-learn alone takes longer to load than a small fit takes to run.
_HOMES = {
    "ConvergenceWarning": "errors",
    "InputError": "errors",
    "LinearClassifier": "estimators.classifier",
    "LinearClassifierCV": "estimators.cv",
    "Model": "model",
    "load": "model",
    "path": "estimators.path",
    "train": "training",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'hingeline' has no attribute {name!r}")
    return getattr(import_module(f"hingeline.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
