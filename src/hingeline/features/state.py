"""A dataclass whose fields go into a model file as they are."""

from dataclasses import fields
from typing import Any, Self

import numpy as np

from hingeline.features.cache import State


class Stored:
    """Its fields are all that it knows: JSON values, tuples of them, and arrays."""

    def to_state(self: Any) -> State:
        state = {item.name: getattr(self, item.name) for item in fields(self)}
        arrays = {name: value for name, value in state.items() if isinstance(value, np.ndarray)}
        return {name: _plain(value) for name, value in state.items() if name not in arrays}, arrays

    @classmethod
    def from_state(cls, values: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        values = {name: tuple(value) if isinstance(value, list) else value for name, value in values.items()}
        return cls(**values, **arrays)


def _plain(value: Any) -> Any:
    """A grid search passes NumPy numbers, which JSON refuses."""
    if isinstance(value, tuple):
        return [_plain(item) for item in value]
    return value.item() if isinstance(value, np.generic) else value
