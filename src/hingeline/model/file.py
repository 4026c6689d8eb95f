"""The model file: safetensors, with one JSON description and a checksum. See docs/model-format.md."""

import json
import math
import re
import zlib
from dataclasses import fields
from pathlib import Path
from typing import Any, get_args

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from hingeline.base.output import atomic_write
from hingeline.data.tags import TagForm
from hingeline.errors import InputError
from hingeline.fitted import GIVEN, MOST_DENSE_WEIGHTS, Fitted, Progress, TuningCurve, output_count
from hingeline.model.provenance import sound_provenance
from hingeline.model.weights import Arrays, restore_weights, weights_state
from hingeline.recipes import RECIPE_OPTIONS, recipe_class
from hingeline.recipes.base import Recipe
from hingeline.settings import Settings

FORMAT_VERSION = 2
MAX_HEADER_BYTES = 100_000_000  # the limit of safetensors itself
_KEY = "hingeline"
_RECIPE = "recipe."
_OPTIONAL = ("thresholds", "calibration")
_CLASS_TYPE = re.compile(r"bool|str|bytes|object|(u?int|float)\d+|(datetime|timedelta)64\[\w+\]")
_DAMAGE = (
    SafetensorError,
    ValueError,
    TypeError,
    LookupError,
    AttributeError,
    ArithmeticError,
    RecursionError,
)


def write_model(path: Path, fitted: Fitted, recipe: Recipe) -> None:
    """Save atomically. Equal models give equal bytes."""
    values, recipe_arrays = recipe.to_state()
    description, arrays = _fitted_state(fitted)
    description |= {"version": FORMAT_VERSION, "recipe": {"kind": recipe.kind, "values": values}}
    arrays |= {_RECIPE + name: array for name, array in recipe_arrays.items()}
    arrays = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    description = json.loads(json.dumps(description, default=lambda number: number.item()))
    text = json.dumps(description | {"checksum": _checksum(description, arrays)})
    arrays = dict(sorted(arrays.items(), key=lambda item: (-item[1].itemsize, item[0])))  # keeps all aligned
    if len(header := _header(text, arrays)) > MAX_HEADER_BYTES:
        raise InputError(f"{path}: the model cannot be saved: its header is too large")
    with atomic_write(path) as file:
        file.write(len(header).to_bytes(8, "little") + header)
        for array in arrays.values():
            file.write(array.reshape(-1).view(np.uint8).data)


def _header(text: str, arrays: Arrays) -> bytes:
    """safetensors' own writer would first copy all the weights, which can be gigabytes."""
    entries: dict[str, Any] = {"__metadata__": {_KEY: text}}
    end = 0
    for name, array in arrays.items():
        kind = "BOOL" if array.dtype == bool else f"{array.dtype.kind.upper()}{8 * array.itemsize}"
        entries[name] = {
            "dtype": kind,
            "shape": array.shape,
            "data_offsets": [end, end := end + array.nbytes],
        }
    header = json.dumps(entries, separators=(",", ":")).encode()
    return header + b" " * (-len(header) % 8)


def read_model(path: Path) -> tuple[Fitted, Recipe]:
    """Load and check a model, telling a foreign, newer or damaged file apart."""
    try:
        with path.open("rb") as file:
            size = file.read(8)
            length = int.from_bytes(size, "little")
            header = file.read(length) if length <= MAX_HEADER_BYTES else b""
            if not header.startswith(b"{") or f'"{_KEY}"'.encode() not in header:
                raise InputError("not a Hingeline model file" if size else "the file is empty")
            description = _description(header)
            return _restore(description, safetensors.numpy.load(size + header + file.read()))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except _DAMAGE as error:
        raise InputError(f"{path}: the model file is damaged or cut short ({error!s:.100})") from error


def _description(header: bytes) -> dict[str, Any]:
    description = json.loads(json.loads(header)["__metadata__"][_KEY])
    if description["version"] > FORMAT_VERSION:
        raise InputError(
            f"the model has format version {description['version']}, and this Hingeline reads up to "
            f"{FORMAT_VERSION}: upgrade Hingeline"
        )
    return description


def _restore(description: dict[str, Any], arrays: Arrays) -> tuple[Fitted, Recipe]:
    _require(description.pop("checksum") == _checksum(description, arrays), "its checksum does not match")
    kind, values = description["recipe"]["kind"], description["recipe"]["values"]
    if kind not in RECIPE_OPTIONS:
        raise InputError(f"the model reads {kind!r} input, which this Hingeline does not know: upgrade it")
    floats = (array for name, array in arrays.items() if not name.startswith((_RECIPE, "coef.")))
    _require(all(array.dtype == np.float64 for array in floats), "its numbers are not float64")
    own = {name.removeprefix(_RECIPE): array for name, array in arrays.items() if name.startswith(_RECIPE)}
    fitted, recipe = _restore_fitted(description, arrays), recipe_class(kind).from_state(values, own)
    _require(recipe.n_features == fitted.coef.shape[1], "its weights do not match its recipe")
    return fitted, recipe


def _checksum(description: dict[str, Any], arrays: Arrays) -> int:
    layout = {name: [array.dtype.name, array.shape] for name, array in arrays.items()}
    checksum = zlib.crc32(json.dumps([description, layout], sort_keys=True).encode())
    for name in sorted(arrays):
        checksum = zlib.crc32(arrays[name].reshape(-1).view(np.uint8).data, checksum)
    return checksum


def _fitted_state(fitted: Fitted) -> tuple[dict[str, Any], Arrays]:
    settings = {field.name: getattr(fitted.settings, field.name) for field in fields(Settings)}
    del settings["n_jobs"]  # it belongs to the machine, not the model
    if isinstance(settings["class_weight"], dict):  # JSON keys would lose the labels' types
        settings["class_weight"] = list(settings["class_weight"].items())
    description = {
        "settings": settings,
        "classes": _classes_state(fitted.classes),
        "objective": None if fitted.is_given else fitted.objective,
        "gap": None if fitted.is_given else fitted.gap,
        "n_iter": fitted.n_iter,
        "solver": fitted.solver,
        "sharpness": fitted.sharpness,
        "scoring": fitted.curve and fitted.curve.scoring,
        "tag_form": fitted.tag_form,
        "positive": fitted.positive,
        "provenance": fitted.provenance,
    }
    history = [(point.iteration, point.objective, point.gap) for point in fitted.history]
    arrays = {"intercept": fitted.intercept, "history": np.reshape(history, (-1, 3))}
    arrays |= {name: array for name in _OPTIONAL if (array := getattr(fitted, name)) is not None}
    if fitted.curve is not None:
        arrays |= {"curve.Cs": fitted.curve.Cs, "curve.scores": fitted.curve.scores}
    floats = {name: np.asarray(array, dtype=np.float64) for name, array in arrays.items()}
    return description, floats | weights_state(fitted.coef)


def _restore_fitted(description: dict[str, Any], arrays: Arrays) -> Fitted:
    settings = description["settings"]
    if isinstance(settings["class_weight"], list):
        settings["class_weight"] = dict(settings["class_weight"])
    _require(isinstance(settings["random_state"], int | None), "its seed is not a whole number")
    classes = _restore_classes(description["classes"])
    tag_form, positive = description.get("tag_form"), description.get("positive")
    outputs = len(classes) if tag_form else output_count(len(classes))
    _require(tag_form in (None, *get_args(TagForm)) and (tag_form or len(classes) > 1), "bad form of labels")
    _require(positive is None or (type(positive) is int and 0 <= positive < 2), "bad positive class")
    thresholds, calibration = map(arrays.get, _OPTIONAL)
    if thresholds is not None:
        _require(thresholds.shape == (outputs,) and not np.isnan(thresholds).any(), "bad thresholds")
    if calibration is not None:
        is_curve = calibration.ndim == 2 and len(calibration) == 2 and calibration.size > 0
        _require(is_curve and np.isfinite(calibration).all(), "bad calibration")
    is_large = "coef" not in arrays and math.prod(arrays["coef.shape"].tolist()) > MOST_DENSE_WEIGHTS
    coef = restore_weights(arrays, outputs, may_be_sparse=bool(tag_form) and is_large)
    intercept = arrays["intercept"]
    _require(intercept.shape == (outputs,), "its weights do not match its classes")
    _require(np.isfinite(intercept).all(), "its weights are not finite")
    sharpness = description["sharpness"]
    _require(sharpness is None or 0 <= sharpness < math.inf, "its calibration is out of range")
    is_given, curve = description["solver"] == GIVEN, None
    if description["scoring"] is not None:
        curve = TuningCurve(arrays["curve.Cs"], arrays["curve.scores"], str(description["scoring"]))
        is_grid = curve.scores.ndim == 2 and curve.scores.size and curve.Cs.shape == curve.scores.shape[:1]
        _require(is_grid and np.isfinite(curve.Cs).all(), "bad tuning curve")
    return Fitted(
        settings=Settings(**settings),
        classes=classes,
        coef=coef,
        intercept=intercept,
        objective=math.nan if is_given else float(description["objective"]),
        gap=math.nan if is_given else float(description["gap"]),
        n_iter=int(description["n_iter"]),
        solver=str(description["solver"]),
        history=[
            Progress(int(step), math.nan, value, gap) for step, value, gap in arrays["history"].tolist()
        ],
        curve=curve,
        sharpness=sharpness,
        tag_form=tag_form,
        thresholds=thresholds,
        calibration=calibration,
        positive=positive,
        provenance=sound_provenance(description.get("provenance", {}), positive is not None),
    )


def _classes_state(classes: np.ndarray) -> dict[str, Any]:
    kind = classes.dtype.kind
    if kind in "mM":
        return {"type": classes.dtype.name, "values": classes.view(np.int64).tolist()}
    if kind == "S":
        return {"type": "bytes", "values": [value.decode("latin-1") for value in classes.tolist()]}
    values = [value.item() if isinstance(value, np.generic) else value for value in classes.tolist()]
    if not all(isinstance(value, bool | int | float | str) for value in values):
        raise InputError(f"labels such as {classes[0]!r} cannot be saved: use numbers, booleans or text")
    return {"type": {"U": "str", "T": "object"}.get(kind, classes.dtype.name), "values": values}


def _restore_classes(state: dict[str, Any]) -> np.ndarray:
    name, values = state["type"], state["values"]
    _require(_CLASS_TYPE.fullmatch(name), "its labels have an unknown type")
    _require(isinstance(values, list) and len(set(values)) == len(values) > 0, "its classes are not distinct")
    classes = np.array([value.encode("latin-1") for value in values] if name == "bytes" else values, name)
    _require(_classes_state(classes) == state, "its labels do not match their type")
    return classes


def _require(holds: object, otherwise: str) -> None:
    if not holds:
        raise ValueError(otherwise)
