"""How a model refers to a pretrained network, without importing PyTorch."""

from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any

from hingeline.errors import InputError


def source_of(model: Any) -> str:
    """A folder in full, so that the model works from anywhere; or else a name on the Hugging Face hub."""
    folder = Path(model).expanduser()
    return str(folder.resolve()) if folder.is_dir() else str(model)


@dataclass(frozen=True, eq=False)
class NamedNetwork:
    """The weights stay where they are. The fingerprint covers them and their preprocessing."""

    model: str
    fingerprint: str

    def load(self) -> Any:
        raise NotImplementedError

    @cached_property
    def loaded(self) -> list[Any]:
        """The network once it is loaded, so that repeated predictions load it once."""
        return []

    def network(self) -> Any:
        if not self.loaded:
            network = self.load()
            if network.fingerprint != self.fingerprint:
                raise InputError(
                    f"{self.model}: its weights or preprocessing have changed since the model was trained: "
                    "restore them, or train again"
                )
            self.loaded.append(network)
        return self.loaded[0]

    def __getstate__(self) -> dict[str, Any]:
        return {item.name: getattr(self, item.name) for item in fields(self)}
