"""Images to features: which extractors, at what size, and how arrays spell their pixels."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from hingeline.errors import InputError
from hingeline.features.images.base import Extractor
from hingeline.features.images.catalogue import choose_features, extractor_class, parse_features
from hingeline.features.images.extraction import column_blocks, extract
from hingeline.features.images.frames import survey
from hingeline.features.job import Job, ProgressReport
from hingeline.readers.images.arrays import ArrayStyle
from hingeline.readers.images.sources import Images, open_images
from hingeline.recipes.base import Examples
from hingeline.settings import Settings

_BALANCING_ROWS = 500


@dataclass(frozen=True, eq=False)
class ImageRecipe:
    """Each extractor's features, times its scale, side by side."""

    kind: ClassVar[str] = "image"

    extractors: tuple[Extractor, ...]
    scales: tuple[float, ...]
    style: ArrayStyle
    chosen_for: str | None = None  # the reason, if the extractors were chosen automatically

    @classmethod
    def learn(
        cls,
        data: Any,
        *,
        labels: Any = None,
        features: str | Sequence[Any] | None = None,
        settings: Settings | None = None,
        device: str | None = None,
        progress: ProgressReport | None = None,
        n_jobs: int | None = None,
        bgr: bool = False,
        needs_labels: bool = False,
    ) -> tuple[Self, Examples]:
        """`data` is a folder, an IDX, .npy or .npz file, an array, or a list of paths or arrays."""
        settings = settings or Settings()
        job = Job(settings.n_jobs if n_jobs is None else n_jobs, device, progress, settings)
        options = None if features is None else parse_features(features)
        images = open_images(data, labels, bgr=bgr)
        if 0 < len(images.unlabelled) < len(images):
            raise InputError(f"{images.unlabelled[0]}: is in no class folder: move it into one, or away")
        if needs_labels and images.labels is None:
            raise InputError(f"{images.name(0)}: has no label: make a folder for each class, or give labels")
        reason = None
        if options is None:
            names, reason = choose_features(survey(images))
            options = parse_features(names)
        extractors = tuple(option.learn(images, job) for option in options)
        examples = _examples(extractors, images, job)
        recipe = cls(extractors, _balancing_scales(extractors, examples), images.style, reason)
        return recipe, replace(recipe._scaled(examples), held_out=_unseen_rows(options, images))

    def apply(
        self,
        data: Any,
        *,
        labels: Any = None,
        n_jobs: int | None = None,
        device: str | None = None,
        progress: ProgressReport | None = None,
    ) -> Examples:
        images = open_images(data, labels, trained=self.style)
        return self._scaled(_examples(self.extractors, images, Job(n_jobs, device, progress)))

    @property
    def n_features(self) -> int:
        return sum(extractor.n_features for extractor in self.extractors)

    def feature_names(self, columns: Sequence[int]) -> list[str]:
        starts = [block.start for block in column_blocks(self.extractors)]
        names = []
        for column in map(int, columns):
            owner = bisect_right(starts, column) - 1
            extractor = self.extractors[owner]
            names.append(f"{extractor.name} {extractor.feature_name(column - starts[owner])}")
        return names

    def describe(self) -> list[str]:
        lines = [f"{each.name}: {each.describe()} ({each.n_features:,} features)" for each in self.extractors]
        if self.chosen_for is not None:
            names = ",".join(extractor.name for extractor in self.extractors)
            lines.insert(0, f"features {names} were chosen for {self.chosen_for}")
        if self.style != ArrayStyle():
            order = ", in BGR order" if self.style.bgr else ""
            lines.append(f"arrays hold pixels from {self.style.black:g} to {self.style.white:g}{order}")
        return lines

    def to_state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        entries = []
        arrays: dict[str, np.ndarray] = {}
        for index, (extractor, scale) in enumerate(zip(self.extractors, self.scales, strict=True)):
            values, own = extractor.to_state()
            entries.append({"name": extractor.name, "scale": scale, "values": values})
            arrays |= {f"{index}.{name}": array for name, array in own.items()}
        return {"extractors": entries, "arrays": asdict(self.style), "chosen_for": self.chosen_for}, arrays

    @classmethod
    def from_state(cls, values: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        extractors = []
        for index, entry in enumerate(values["extractors"]):
            prefix = f"{index}."
            own = {name.removeprefix(prefix): arrays[name] for name in arrays if name.startswith(prefix)}
            extractors.append(extractor_class(entry["name"]).from_state(entry["values"], own))
        scales = tuple(float(entry["scale"]) for entry in values["extractors"])
        if not extractors or not np.isfinite(scales).all():
            raise InputError("its image recipe is damaged")
        return cls(tuple(extractors), scales, ArrayStyle(**values["arrays"]), values["chosen_for"])

    def _scaled(self, examples: Examples) -> Examples:
        for block, scale in zip(column_blocks(self.extractors), self.scales, strict=True):
            if scale != 1:
                examples.X[:, block] *= np.float32(scale)
        return examples


def _examples(extractors: Sequence[Extractor], images: Images, job: Job) -> Examples:
    X, unreadable = extract(extractors, images, job)
    echo: dict[str, Sequence[str]] = {}
    if images.has_files:
        echo["file"] = [images.name(row) for row in range(len(images))]
    return Examples(X, images.labels, echo, unreadable, list(images.notes), images)


def _balancing_scales(extractors: Sequence[Extractor], examples: Examples) -> tuple[float, ...]:
    """One C must suit every block, so each gets its share of the variance. A lone block is left as it is."""
    if len(extractors) == 1:
        return (1.0,)
    readable = np.delete(np.arange(len(examples.X)), list(examples.unreadable))
    rows = readable[:: max(1, len(readable) // _BALANCING_ROWS)]
    variances = [float(examples.X[rows, block].var(axis=0).sum()) for block in column_blocks(extractors)]
    largest = max(variances) / max(extractor.share for extractor in extractors)
    return tuple(
        (extractor.share * largest / variance) ** 0.5 if variance > 1e-6 * largest else 1.0
        for extractor, variance in zip(extractors, variances, strict=True)
    )


def _unseen_rows(options: Sequence[Any], images: Images) -> np.ndarray | None:
    """The rows that extractors which learn from the labels set aside."""
    supervised = [option for option in options if hasattr(option, "held_out_rows")]
    return supervised[0].held_out_rows(images.labels) if supervised else None
