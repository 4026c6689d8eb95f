"""A damaged model file is refused. One with odd contents and a sound checksum is refused, or works."""

import json
import random
from argparse import Namespace
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from fuzzing import ROUNDS, mutants
from released_inputs import read_input

from hingeline import InputError, load
from hingeline.cli import inspect
from hingeline.model import file as model_file

KEPT = Path(__file__).parents[1] / "data" / f"version-{model_file.FORMAT_VERSION}"
ODD_VALUES = [None, True, -1, 0, 2, 10**9, 10**30, 0.5, np.nan, "", "x", "V", [], [[]], [1, 1], {}, {"a": 1}]


@pytest.mark.parametrize("case", ["array-given-weights", "libsvm-tags-sparse-weights", "text-tags"])
def test_a_damaged_model_is_never_taken_for_another(tmp_path, case):
    path, refused = tmp_path / "model.hl", 0
    load(KEPT / case / "model.hl").save(path)
    original = path.read_bytes()
    for content in mutants(original, 2 * ROUNDS):
        path.write_bytes(content)
        try:
            model = load(path)
        except InputError:
            refused += 1
        else:
            model.save(path)
            assert path.read_bytes() == original
    assert refused > 1.5 * ROUNDS


def altered(value, place=""):
    """Copies of a JSON value, each with one part replaced or left out, and what was done."""
    yield from ((f"{place} = {odd!r}", odd) for odd in ODD_VALUES)
    if isinstance(value, dict):
        for key in value:
            yield f"{place} lacks {key}", {name: part for name, part in value.items() if name != key}
            yield from ((how, value | {key: part}) for how, part in altered(value[key], f"{place}.{key}"))
    elif isinstance(value, list) and value:
        yield from ((f"{place} {how}", part) for how, part in reshaped(value).items())
        for at in sorted({0, len(value) - 1}):
            parts = altered(value[at], f"{place}[{at}]")
            yield from ((how, [*value[:at], part, *value[at + 1 :]]) for how, part in parts)


def reshaped(items):
    return {"shortened": items[1:], "reversed": items[::-1], "with a repeat": [*items, *items[:1]]}


def odd_arrays(array):
    odd = {"empty": array[..., :0], "one number": np.ones((), array.dtype), "deeper": array[None]}
    odd |= {
        "zeros": np.zeros_like(array),
        "all bits set": np.full_like(array.view(np.uint8), 255).view(array.dtype),
    }
    with np.errstate(all="ignore"):
        odd |= {kind: array.astype(kind) for kind in ("bool", "int8", "float16", "uint64")}
    return odd | reshaped(array)


def odd_models(path):
    """What was done, the description and the tensors."""
    with safetensors.safe_open(path, "numpy") as file:
        description = json.loads(file.metadata()["hingeline"])
    del description["checksum"]
    arrays = safetensors.numpy.load(path.read_bytes())
    yield from ((how, odd, arrays) for how, odd in altered(description) if isinstance(odd, dict))
    for name, array in arrays.items():
        yield f"lacks {name}", description, {other: arrays[other] for other in arrays if other != name}
        for how, odd in odd_arrays(array).items():
            yield f"{name} {how}", description, arrays | {name: np.array(odd, order="C")}


def works(path, description, arrays, data):
    text = json.dumps(description | {"checksum": model_file._checksum(description, arrays)})
    path.write_bytes(safetensors.numpy.save(arrays, metadata={"hingeline": text}))
    try:
        model = load(path)
        for as_json in (False, True):
            inspect.run(Namespace(model=path, top=3, json=as_json))
        examples = model.read(data)
        assert examples.X.shape[1] == model.fitted.coef.shape[1]
        assert np.shape(model.decision_function(examples))[0] == np.shape(examples.X)[0]
        model.predict(examples)
    except InputError:
        return False
    return True


@pytest.mark.filterwarnings("ignore::UserWarning")  # the inputs have gaps and new values on purpose
@pytest.mark.parametrize("case", sorted(path.name for path in KEPT.iterdir() if "encoder" not in path.name))
def test_odd_contents_with_a_sound_checksum(tmp_path, case):
    data, odd = read_input(min((KEPT / case).glob("input*.*"))), list(odd_models(KEPT / case / "model.hl"))
    refused = 0
    for how, *parts in random.Random(0).sample(odd, min(len(odd), ROUNDS // 5)):
        print(how)  # shown if it fails
        refused += not works(tmp_path / "model.hl", *parts, data)
    assert refused
