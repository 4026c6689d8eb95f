"""The entries of a saved model's provenance that summaries and reports can rely on. See docs/api.md."""

import math
from typing import Any

_NAME, _SHARE = str | None, int | float | None
_MEASURES = ("accuracy", "precision", "recall", "f1", "roc_auc", "average_precision")
_FORMS: dict[str, Any] = {
    "data": _NAME,
    "target": _NAME,
    "rows": int,
    "positive": _NAME,
    "weights": {"source": _NAME},
    "validation": {"kind": str, "source": _NAME},
    "threshold": {"goal": str},
    "held_out": {"micro_f1": _SHARE},
}
_TWO_CLASS_FORMS = _FORMS | {
    "threshold": {"goal": str, "probability": int | float},
    "held_out": {"rows": int, "positive_rows": int} | dict.fromkeys(_MEASURES, _SHARE),
}


def sound_provenance(record: dict[str, Any], has_positive: bool) -> dict[str, Any]:
    """Prediction uses none of it, so an entry in another form is left out, and the model still loads."""
    forms = _TWO_CLASS_FORMS if has_positive else _FORMS
    return {key: value for key, value in record.items() if _fits(value, forms.get(key, object))}


def _fits(value: Any, form: Any) -> bool:
    if isinstance(form, dict):
        is_whole = isinstance(value, dict) and value.keys() >= form.keys()
        return is_whole and all(_fits(part, form.get(key, object)) for key, part in value.items())
    return isinstance(value, form) and not (isinstance(value, float) and not math.isfinite(value))
