"""Where a pretrained network's files are. Finding them imports neither PyTorch nor transformers."""

import json
import re
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from hingeline.errors import InputError, import_extra
from hingeline.features.cache import digest, file_digest

# All that is fetched from a repository, or carried in a model: no code, no pickles, no other formats.
_WANTED = (
    *("config.json", "preprocessor_config.json", "processor_config.json"),
    *("model.safetensors", "model.safetensors.index.json", "model-*-of-*.safetensors"),
    *("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json"),
    *("vocab.txt", "vocab.json", "merges.txt", "bpe.codes", "tokenizer.model", "s*piece*.model", "spm.model"),
    *("modules.json", "sentence_bert_config.json", "config_sentence_transformers.json"),
)
_OF_A_STEP = (
    "config.json",
    "model.safetensors",
)  # in each folder that a sentence encoder's modules.json lists
_PLAIN_NAME = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*", re.ASCII)
_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?", re.ASCII)


@dataclass(frozen=True, eq=False)
class NetworkFiles:
    source: str  # a folder's full path, or a name on the hub
    folder: Path
    revision: str | None = None  # the hub's commit

    @cached_property
    def names(self) -> list[str]:
        paths = (
            path for pattern in (*_WANTED, *_of_steps(self.folder)) for path in self.folder.glob(pattern)
        )
        return sorted(filter(_is_wanted, {path.relative_to(self.folder).as_posix() for path in paths}))

    @cached_property
    def contents(self) -> bytes:
        """A digest that changes whenever the files do."""
        try:
            return digest(self.revision or [(name, file_digest(self.folder / name)) for name in self.names])
        except OSError as error:
            raise InputError(f"{error.filename}: {error.strerror}") from error

    def packed(self) -> tuple[tuple[int, ...], np.ndarray]:
        """The size of each of `names`, and their bytes end to end."""
        parts = [np.fromfile(self.folder / name, np.uint8) for name in self.names]
        return tuple(map(len, parts)), np.concatenate(parts)


def find_network(model: object, revision: str | None = None) -> NetworkFiles:
    """A folder, or else a repository on the Hugging Face hub, whose files are fetched if need be."""
    folder = Path(source := str(model)).expanduser()
    if folder.is_dir():
        if revision is not None:
            raise InputError(f"{source}: is a folder, and only a repository on the hub has revisions")
        return _with_weights(NetworkFiles(str(folder.resolve()), folder.resolve()))
    if not _HUB_NAME.fullmatch(source):
        raise InputError(f"{source}: there is no such folder, and it is not a name on the Hugging Face hub")
    return on_hub(source, revision)


def on_hub(name: str, revision: str | None) -> NetworkFiles:
    hub = import_extra("huggingface_hub", "torch")
    errors = import_extra("huggingface_hub.errors", "torch")
    try:
        fetch = partial(hub.snapshot_download, name, tqdm_class=_silent_bar())
        folder = Path(fetch(revision=revision, allow_patterns=list(_WANTED)))
        if steps := _of_steps(folder):
            fetch(revision=folder.name, allow_patterns=steps)
    except errors.GatedRepoError as error:
        raise InputError(
            f"{name}: accept its terms on the Hugging Face hub, then run  hf auth login"
        ) from error
    except errors.RevisionNotFoundError as error:
        raise InputError(f"{name}: the Hugging Face hub has no revision {revision} of it") from error
    except errors.RepositoryNotFoundError as error:
        raise InputError(f"{name}: is neither a folder nor a repository that the hub will show") from error
    except errors.LocalEntryNotFoundError as error:
        raise InputError(
            f"{name}: is not in this computer's Hugging Face cache, and the hub is out of reach or does not "
            "offer it. To predict offline, train with :carry=true after the network's name"
        ) from error
    except Exception as error:  # the hub's client raises its HTTP library's kinds too
        raise InputError(f"{name}: cannot be fetched: {first_line(error)}") from error
    return _with_weights(NetworkFiles(name, folder, folder.name))


def unpacked(source: str, names: Sequence[str], sizes: Sequence[int], content: np.ndarray) -> NetworkFiles:
    """A model's own copy, in a temporary folder that lasts as long as the result."""
    try:
        scratch = TemporaryDirectory(prefix="hingeline-", ignore_cleanup_errors=True)
        files = NetworkFiles(source, Path(scratch.name))
        weakref.finalize(files, scratch.cleanup)
        for name, part in zip(names, np.split(content, np.cumsum(sizes)[:-1]), strict=True):
            (files.folder / name).parent.mkdir(exist_ok=True)
            (files.folder / name).write_bytes(part.data)
    except OSError as error:
        raise InputError(f"{source}: cannot be unpacked into a temporary folder: {error.strerror}") from error
    return files


def require_packed(names: Sequence[str], sizes: Sequence[int], content: object) -> None:
    """A model file may be damaged, and must not choose where its bytes are written."""
    is_bytes = (
        isinstance(content, np.ndarray) and content.dtype == np.uint8 and content.shape == (sum(sizes),)
    )
    is_counted = len(names) == len(sizes) and all(type(size) is int and size >= 0 for size in sizes)
    if not (is_bytes and is_counted and all(map(_is_wanted, names))):
        raise InputError("the network that it carries is damaged")


def _silent_bar() -> type:
    """The hub would draw its bars even when there is nothing to fetch."""

    class Silent(import_extra("tqdm", "torch").tqdm):  # type: ignore[misc]
        def __init__(self, *args: Any, **options: Any) -> None:
            super().__init__(*args, **options | {"disable": True})

    return Silent


def first_line(error: BaseException) -> str:
    return next((line for line in str(error).splitlines() if line.strip()), type(error).__name__)


def _is_wanted(name: str) -> bool:
    folder, _, file = name.rpartition("/")
    patterns = _OF_A_STEP if folder else _WANTED
    return bool(_PLAIN_NAME.fullmatch(name)) and any(fnmatchcase(file, pattern) for pattern in patterns)


def _of_steps(folder: Path) -> list[str]:
    try:
        steps = json.loads((folder / "modules.json").read_bytes())
        return list(filter(_is_wanted, (f"{step['path']}/{file}" for step in steps for file in _OF_A_STEP)))
    except (OSError, ValueError, LookupError, TypeError):  # it has none, or loading will name the fault
        return []


def _with_weights(files: NetworkFiles) -> NetworkFiles:
    if not any(name.startswith("model") and name.endswith(".safetensors") for name in files.names):
        raise InputError(
            f"{files.source}: has no model.safetensors, and other formats of weights can run code"
        )
    return files
