"""How a model refers to a pretrained network, or carries it, without importing PyTorch."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, field, fields
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any, Self

import numpy as np

from hingeline.base.arguments import require_choice
from hingeline.errors import InputError, import_extra
from hingeline.features.cache import State, versions
from hingeline.features.job import PRECISIONS, Job
from hingeline.features.model_folder import model_folder
from hingeline.features.network_files import NetworkFiles, find_network, on_hub, require_packed, unpacked

_LIBRARIES = ("torch", "transformers", "tokenizers", "timm", "pillow")


def _require_libraries() -> None:
    """Before anything is fetched, and without importing them."""
    for name in ("torch", "transformers"):
        if find_spec(name) is None:
            import_extra(name, "torch")


@dataclass(eq=False, repr=False)
class NetworkOptions:
    """What a user chooses of any pretrained network."""

    model: str
    precision: str = "float32"
    revision: str | None = None
    carry: bool = False


@dataclass(frozen=True, eq=False)
class NamedNetwork:
    """The fingerprint covers the weights and their preprocessing, wherever they are found."""

    model: str
    fingerprint: str
    precision: str
    _: KW_ONLY
    revision: str | None = None
    # The network's own files, if the model carries them.
    file_names: tuple[str, ...] = ()
    file_sizes: tuple[int, ...] = ()
    file_bytes: np.ndarray | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        require_choice("precision", self.precision, PRECISIONS)
        if self.file_bytes is not None or self.file_names:
            require_packed(self.file_names, self.file_sizes, self.file_bytes)
        self._held["near"] = model_folder.get()

    @staticmethod
    def load(files: NetworkFiles) -> Any:
        raise NotImplementedError

    @classmethod
    def learn(cls, options: Any, job: Job, measure: Callable[[Any], dict[str, int]]) -> Self:
        """`measure(network)` gives the subclass's fields. If the cache knows them, nothing is loaded yet."""
        require_choice("precision", options.precision, PRECISIONS)
        require_choice("carry", options.carry, (True, False))
        _require_libraries()
        files = find_network(options.model, None if options.revision is None else str(options.revision))
        held: dict[str, Any] = {"files": files}

        def measured() -> State:
            network = held["network"] = cls.load(files)
            return {"fingerprint": network.fingerprint, **measure(network)}, {}

        subject = cls.__name__, versions(*_LIBRARIES)
        values, _ = job.cache.remembered((*subject, files.contents), measured) if job.cache else measured()
        if options.carry:
            sizes, content = files.packed()
            values |= {"file_names": tuple(files.names), "file_sizes": sizes, "file_bytes": content}
        named = cls(files.source, precision=options.precision, revision=files.revision, **values)
        named._held.update(held)
        return named

    @cached_property
    def _held(self) -> dict[str, Any]:
        """Its files and its network once they are found, so that repeated predictions load it once."""
        return {}

    def network(self) -> Any:
        if "network" not in self._held:
            for files in self._candidates():
                if (network := self.load(files)).fingerprint == self.fingerprint:
                    self._held.update(files=files, network=network)
                    break
            else:
                raise InputError(
                    f"{self.model}: its weights or preprocessing have changed since the model was trained: "
                    "restore them, or train again"
                )
        return self._held["network"]

    def cache_subject(self, job: Job) -> tuple[Any, ...]:
        """All that its output depends on, besides the input."""
        if "files" not in self._held:
            self._held["files"] = next(self._candidates())
        place = self._held["files"].contents, self.fingerprint, job.device or "cpu"
        return type(self).__name__, *place, self.precision, versions(*_LIBRARIES)

    @property
    def origin(self) -> str:
        revision = f", revision {self.revision[:12]}" if self.revision else ""
        carried = (
            ""
            if self.file_bytes is None
            else f", carried in the model ({len(self.file_bytes) / 1e6:,.0f} MB)"
        )
        return f"weights {self.fingerprint[:12]}{revision}{carried}"

    def _candidates(self) -> Iterator[NetworkFiles]:
        """At least one, or an error."""
        _require_libraries()
        if "files" in self._held:
            yield self._held["files"]
        if self.file_bytes is not None:
            yield unpacked(self.model, self.file_names, self.file_sizes, self.file_bytes)
            return
        path = (PureWindowsPath if "\\" in self.model else PurePosixPath)(self.model)
        if self.revision is None and (path.is_absolute() or Path(self.model).is_dir()):
            if not (folders := self._folders(path.parts[path.is_absolute() :])):
                raise InputError(
                    f"{self.model}: the network's folder is gone: put it back, or beside the model. "
                    "A model trained with :carry=true after the folder's name needs no folder"
                )
            yield from (NetworkFiles(str(folder), folder) for folder in folders)
            return
        yield (files := on_hub(self.model, self.revision))
        if self.revision is None:  # format 1 kept none, but an older download may be the one
            with suppress(OSError):
                older = (each for each in files.folder.parent.iterdir() if each != files.folder)
                yield from (NetworkFiles(self.model, folder, folder.name) for folder in older)

    def _folders(self, parts: tuple[str, ...]) -> list[Path]:
        """Where it was, and where it would be had it moved with the model or the working folder."""
        near = self._held.get("near")
        starts = [near, *near.parents[:2], Path.cwd()] if near else [Path.cwd()]
        moved = [start.joinpath(*parts[cut:]) for cut in range(len(parts)) for start in starts]
        return [
            each for each in dict.fromkeys([Path(self.model), *moved]) if (each / "config.json").is_file()
        ]

    def __getstate__(self) -> dict[str, Any]:
        return {item.name: getattr(self, item.name) for item in fields(self)}
