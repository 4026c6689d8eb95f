"""Linear classifiers trained to the proven optimum."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hingeline.errors import ConvergenceWarning, InputError
    from hingeline.estimators.classifier import LinearClassifier
    from hingeline.estimators.cv import LinearClassifierCV
    from hingeline.estimators.path import path
    from hingeline.model import Model, load
    from hingeline.training import train

__version__ = "0.2.0"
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


def __getattr__(name: str) -> Any:
    """Imported on first use: scikit-learn alone takes longer to load than a small fit takes to run."""
    match name:
        case "ConvergenceWarning" | "InputError":
            import hingeline.errors

            return getattr(hingeline.errors, name)
        case "LinearClassifier":
            import hingeline.estimators.classifier

            return getattr(hingeline.estimators.classifier, name)
        case "LinearClassifierCV":
            import hingeline.estimators.cv

            return getattr(hingeline.estimators.cv, name)
        case "path":
            import hingeline.estimators.path

            return getattr(hingeline.estimators.path, name)
        case "Model" | "load":
            import hingeline.model

            return getattr(hingeline.model, name)
        case "train":
            import hingeline.training

            return getattr(hingeline.training, name)
    raise AttributeError(f"module 'hingeline' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
