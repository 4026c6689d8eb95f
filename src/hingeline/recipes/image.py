"""Images to features: which extractors, at what size, and how arrays spell their pixels."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from hingeline.base.arguments import require_choice
from hingeline.base.threads import team
from hingeline.base.wording import quoted
from hingeline.data.label_lists import Separator, stored_separator
from hingeline.data.labels import label_names
from hingeline.data.tags import Tags
from hingeline.errors import InputError
from hingeline.features.images.base import Extractor, require_array
from hingeline.features.images.catalogue import (
    choose_features,
    extractor_class,
    parse_features,
    with_second_layers,
)
from hingeline.features.images.extraction import Known, column_blocks, extract, is_worth_caching
from hingeline.features.images.flattening import Flattening
from hingeline.features.images.frames import survey
from hingeline.features.images.identity import identified, marks
from hingeline.features.images.mirrors import mirrors_help, trial_rows
from hingeline.features.job import Job, ProgressReport
from hingeline.readers.images.arrays import ArrayStyle
from hingeline.readers.images.sources import Images
from hingeline.recipes.base import Examples
from hingeline.recipes.image_labels import Labelling, labelled_images
from hingeline.settings import Settings

MIRROR_CHOICES = ("auto", "yes", "no")
_BALANCING_ROWS = 500


@dataclass(frozen=True, eq=False)
class ImageRecipe:
    """Each extractor's features, times its scale, side by side."""

    kind: ClassVar[str] = "image"

    extractors: tuple[Extractor, ...]
    scales: tuple[float, ...]
    style: ArrayStyle
    chosen_for: str | None = None  # the reason, if the extractors were chosen automatically
    mirror: bool = False  # whether features are averaged with those of the mirror image
    labelling: Labelling = Labelling()  # noqa: RUF009 (it is a tuple)
    seen: np.ndarray | None = None  # a mark of each training image
    flattening: Flattening | None = None  # the last step, after the scales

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
        target: str | int | None = None,
        label_separator: Separator = None,
        weights: str | int | None = None,
        groups: str | int | None = None,
        time: str | int | None = None,
        mirror: str | bool | None = None,
    ) -> tuple[Self, Examples]:
        """`data` is a folder, an archive, an array or a file of one, or a list of paths or arrays."""
        settings = settings or Settings()
        job = Job(settings.n_jobs if n_jobs is None else n_jobs, device, progress, settings)
        options = None if features is None else parse_features(features)
        labelling = Labelling(target, label_separator, weights)
        images, labelling = labelled_images(data, labels, labelling, groups=groups, time=time, bgr=bgr)
        _require_labels(images, needs_labels)
        reason = None
        if options is None:
            names, reason = choose_features(survey(images))
            options = parse_features(names)
        options = with_second_layers(options, images)
        mirror = _mirror_choice(mirror, options, needs_labels)
        if mirror == "yes":  # a network that learns here should meet the mirror images too
            options = [replace(each, flip=True) if hasattr(each, "flip") else each for each in options]  # type: ignore[type-var]
        if is_worth_caching(options, images):
            images = identified(images, job.n_jobs)
        extractors = tuple(option.learn(images, job) for option in options)
        held_out = _unseen_rows(options, images)
        is_mirrored, known = mirror == "yes", None
        if mirror == "auto":
            is_mirrored, known = _mirror_trial(extractors, images, held_out, job)
        examples = _examples(extractors, images, job, is_mirrored, known)
        examples.held_out = held_out
        scales = _balancing_scales(extractors, examples.X, _readable(examples))
        seen = None if images.identities is None else np.unique(marks(images))
        recipe = cls(extractors, scales, images.style, reason, is_mirrored, labelling, seen)
        recipe._scale(examples.X)
        if any(extractor.name == "words" for extractor in extractors):
            with team(job.n_jobs) as threads:
                recipe = replace(
                    recipe, flattening=Flattening.learn(examples.X, _readable(examples), threads)
                )
        return recipe, recipe._flattened(examples, job.n_jobs)

    def apply(
        self,
        data: Any,
        *,
        labels: Any = None,
        n_jobs: int | None = None,
        device: str | None = None,
        progress: ProgressReport | None = None,
    ) -> Examples:
        images, _ = labelled_images(data, labels, self.labelling, is_later=True, trained=self.style)
        examples = _examples(self.extractors, images, Job(n_jobs, device, progress), self.mirror)
        self._scale(examples.X)
        return self._flattened(examples, n_jobs)

    def on_extractors(self, weights: np.ndarray) -> np.ndarray:
        """The weights on the extractors' own features that give the same score."""
        weights = weights if self.flattening is None else self.flattening(weights)
        return weights * np.repeat(self.scales, [extractor.n_features for extractor in self.extractors])

    def has_seen(self, examples: Examples, n_jobs: int | None = None) -> np.ndarray:
        """Which rows hold an image that training had, under any name or label."""
        if self.seen is None:
            return np.zeros(len(examples.X), bool)
        return np.isin(marks(identified(examples.images, n_jobs)), self.seen)

    def advice(self) -> str | None:
        """What to try next, if the user named no features for photos."""
        if self.chosen_for is None or not self.chosen_for.endswith(("photos", "tiny colour images")):
            return None
        return (
            "on photos, a pretrained network usually makes a quarter of the mistakes, or fewer: "
            'try --features facebook/dinov2-small, after  pip install ".[torch]"'
        )

    @property
    def target(self) -> str | int | None:
        return self.labelling.target

    @property
    def label_separator(self) -> Separator:
        return self.labelling.separator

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
            counts = Counter(extractor.name for extractor in self.extractors)
            names = ",".join(name + f"×{count}" * (count > 1) for name, count in counts.items())
            lines.insert(0, f"features {names} were chosen for {self.chosen_for}")
        if self.mirror:
            lines.append("each image is averaged with its mirror image")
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
        values = {"extractors": entries, "arrays": asdict(self.style), "chosen_for": self.chosen_for}
        values |= {
            "mirror": self.mirror,
            "target": self.labelling.target,
            "label_separator": self.labelling.separator,
            "weights": self.labelling.weights,
        }
        if self.flattening is not None:
            arrays["flattening"] = self.flattening.directions
        return values, arrays if self.seen is None else arrays | {"seen": self.seen}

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
        style, mirror = ArrayStyle(**values["arrays"]), bool(values.get("mirror"))
        labelling = Labelling(values.get("target"), stored_separator(values), values.get("weights"))
        recipe = cls(
            tuple(extractors), scales, style, values["chosen_for"], mirror, labelling, arrays.get("seen")
        )
        if (directions := arrays.get("flattening")) is None:
            return recipe
        require_array("the flattening", directions, (len(directions), recipe.n_features))
        return replace(recipe, flattening=Flattening(directions))

    def _flattened(self, examples: Examples, n_jobs: int | None) -> Examples:
        if self.flattening is not None:
            with team(n_jobs) as threads:
                self.flattening.apply(examples.X, threads)
        return examples

    def _scale(self, X: np.ndarray) -> None:
        for block, scale in zip(column_blocks(self.extractors), self.scales, strict=True):
            if scale != 1:
                X[:, block] *= np.float32(scale)


def _require_labels(images: Images, is_needed: bool) -> None:
    """Before any feature is extracted."""
    advice = "make a folder for each class, or give a table of file names and labels with --labels"
    if 0 < len(images.unlabelled) < len(images):
        raise InputError(f"{images.unlabelled[0]}: is in no class folder: move it into one, or away")
    if is_needed and images.labels is None:
        raise InputError(f"{images.name(0)}: has no label: {advice}")
    if (
        is_needed
        and images.has_files
        and not isinstance(images.labels, Tags)
        and len(set(names := label_names(images.labels))) == 1
    ):
        raise InputError(f"{images.name(0)}: all the images are of one class, {quoted(names[0])}: {advice}")


def _mirror_choice(mirror: str | bool | None, options: Sequence[Any], has_labels: bool) -> str:
    """A pretrained network has met mirror images already, and a second pass through it is slow."""
    if mirror is None and any(getattr(each, "mirror", False) for each in options):
        mirror = True
    if mirror is None:
        return "auto" if has_labels and not any(hasattr(each, "carry") for each in options) else "no"
    choice = ("no", "yes")[mirror] if isinstance(mirror, bool) else mirror
    require_choice("mirror", choice, MIRROR_CHOICES)
    if choice == "auto" and not has_labels:
        raise InputError("mirror can be auto only in training, where held-out labels judge it")
    return choice


def _mirror_trial(
    extractors: Sequence[Extractor], images: Images, unseen: np.ndarray | None, job: Job
) -> tuple[bool, Known | None]:
    """Whether mirrors help a sample of the rows whose labels the features have not seen, and its features."""
    usable = np.arange(len(images)) if unseen is None else unseen
    rows, Y = trial_rows(images.labels, usable, job.settings.random_state)
    if len(rows) < 2:
        return False, None
    some = images.take(rows)
    (plain, bad), (mirrored, also_bad) = (extract(extractors, each, job) for each in (some, some.mirrored()))
    rows, Y, plain, mirrored = (np.delete(each, [*bad, *also_bad], 0) for each in (rows, Y, plain, mirrored))
    if len(rows) < 2:
        return False, None
    scales = _balancing_scales(extractors, plain, np.arange(len(rows)))
    by_column = np.repeat(np.array(scales, np.float32), [each.n_features for each in extractors])
    helps = mirrors_help(plain * by_column, mirrored * by_column, Y)
    return helps, Known(rows, (plain + mirrored) / 2 if helps else plain)


def _examples(
    extractors: Sequence[Extractor], images: Images, job: Job, mirror: bool, known: Known | None = None
) -> Examples:
    X, unreadable = extract(extractors, images, job, mirror=mirror, known=known)
    echo: dict[str, Sequence[str]] = {}
    if images.has_files:
        echo["file"] = [images.name(row) for row in range(len(images))]
    examples = Examples(X, images.labels, echo, unreadable, list(images.notes), images)
    examples.weights, examples.groups, examples.times = map(
        images.sampling.get, ("weights", "groups", "time")
    )
    return examples


def _readable(examples: Examples) -> np.ndarray:
    return np.delete(np.arange(len(examples.X)), list(examples.unreadable))


def _balancing_scales(
    extractors: Sequence[Extractor], X: np.ndarray, readable: np.ndarray
) -> tuple[float, ...]:
    """One C must suit every block, so each gets its share of the variance. A lone block is left as it is."""
    if len(extractors) == 1:
        return (1.0,)
    rows = readable[:: max(1, len(readable) // _BALANCING_ROWS)]
    variances = [float(X[rows, block].var(axis=0).sum()) for block in column_blocks(extractors)]
    shares = [extractor.share for extractor in extractors]
    largest = max(variances) / max(shares)
    return tuple(
        (share * largest / variance) ** 0.5 if variance > 1e-6 * largest else 1.0
        for share, variance in zip(shares, variances, strict=True)
    )


def _unseen_rows(options: Sequence[Any], images: Images) -> np.ndarray | None:
    """The rows that extractors which learn from the labels set aside."""
    supervised = [option for option in options if hasattr(option, "held_out_rows")]
    return supervised[0].held_out_rows(images.labels) if supervised else None
