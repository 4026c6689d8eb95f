"""The extractors by name: what `--features` means, and what is chosen without it."""

from collections.abc import Sequence
from typing import Any

from hingeline.errors import InputError
from hingeline.features.images.base import Extractor, Options
from hingeline.features.images.frames import Survey, survey
from hingeline.features.naming import names_a_network, options_from, parse_entries
from hingeline.readers.images.sources import Images

_KINDS = ("pixels", "color", "hog", "words", "convnet", "backbone")
# The transformers default to the textbook descriptors; a name alone asks for what serves a classifier best.
_BEST_OPTIONS: dict[str, dict[str, Any]] = {
    "hog": {"cell": None, "interpolate": True},
    "color": {"grid": 2},
}
_FEWEST_PIXELS_FOR_WORDS = 16


def extractor_class(name: str) -> type[Extractor]:
    if name not in _KINDS:
        raise InputError(f"the model uses {name!r} features, which this Hingeline does not know: upgrade it")
    return _classes(name)[1]


def parse_features(features: str | Sequence[Any]) -> list[Options]:
    """Each entry is a transformer, or a name with options, such as `hog:cell=4:interpolate=false`."""
    return parse_entries(features, _parse)


def choose_features(seen: Survey) -> tuple[list[str], str]:
    """The strongest extractors that need no download, and the reason."""
    colour = ["color"] if seen.colour else []
    tone = "colour" if seen.colour else "grey"
    if min(seen.height, seen.width) < _FEWEST_PIXELS_FOR_WORDS:
        return ["pixels"], f"{tone} images too small for local descriptors"
    if seen.tiny:
        return ["words", *colour], f"tiny {tone} images"
    return ["words", "hog", *colour], f"{tone} photos"


def with_second_layers(options: list[Options], images: Images) -> list[Options]:
    """`words` with no options is two vocabularies for tiny images: of patches, and of words of patches."""
    widened: list[Options] = []
    for each in options:
        widened.append(each)
        if (
            type(each).__name__ == "WordsOptions"
            and set(vars(each).values()) == {None}
            and survey(images).tiny
        ):
            widened.append(_parse("words", {"descriptor": "layered"}))
    return widened


def _parse(name: str, given: dict[str, Any]) -> Options:
    kind = name.lower().replace("colour", "color")
    if kind not in _KINDS:
        if not names_a_network(name):
            raise InputError(
                f"{name!r} is not a kind of features: use pixels, color, hog, words, convnet, "
                "or a network's folder or name, such as facebook/dinov2-small"
            )
        kind, given = "backbone", {"model": name, **given}
    return options_from(_classes(kind)[0], name, _BEST_OPTIONS.get(kind, {}) | given)


def _classes(kind: str) -> tuple[Any, type[Extractor]]:
    """Its options and its extractor. Imported on demand, as some bring Numba."""
    match kind:
        case "pixels":
            from hingeline.features.images import pixels

            return pixels.PixelOptions, pixels.PixelExtractor
        case "color":
            from hingeline.features.images import color

            return color.ColorOptions, color.ColorExtractor
        case "hog":
            from hingeline.features.images import hog

            return hog.HogOptions, hog.HogExtractor
        case "words":
            from hingeline.features.images import word_learning, words

            return word_learning.WordsOptions, words.WordsExtractor
        case "convnet":
            from hingeline.features.images import convnet

            return convnet.ConvNetOptions, convnet.ConvNetExtractor
    from hingeline.features.images import backbone

    return backbone.BackboneOptions, backbone.BackboneExtractor
