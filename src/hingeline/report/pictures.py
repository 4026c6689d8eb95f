"""Photos, heat maps, visual words and weight templates, as data URIs."""

import base64
import io
from contextlib import suppress
from typing import NamedTuple

from PIL import Image

from hingeline.base.threads import team
from hingeline.readers.images.files import UnreadableImage
from hingeline.report.evidence import Evidence
from hingeline.results.held_out import scorer_of
from hingeline.results.pictures import heat_maps, photo, strongest_words, template
from hingeline.results.scored import scored_rows, tags_of

_SIDE, _TEMPLATE_SIDE = 160, 224
_WORDS, _PATCHES = 3, 3
_QUALITY = 85


class ClassPictures(NamedTuple):
    example: list[str]  # a photo and its heat map
    template: str | None
    words: list[list[str]]  # each one's patches


def photo_and_maps(evidence: Evidence, row: int, places: list[int]) -> list[str]:
    """Empty if the file can no longer be read, and without maps if the features have no places."""
    images = evidence.examples.images
    try:
        maps = heat_maps(scorer_of(evidence.judge, row), images, row, places, _SIDE)
        return [_uri(picture) for picture in (photo(images, row, _SIDE), *maps)]
    except UnreadableImage:
        return []


def class_pictures(evidence: Evidence, places: list[int]) -> list[ClassPictures]:
    model, examples = evidence.model, evidence.examples
    rows = scored_rows(examples)
    tags = tags_of(examples, rows).among(model.classes)

    def of_class(place: int) -> ClassPictures:
        example, words = [], []
        if len(members := rows[tags.rows[tags.indices == place]]) and examples.images is not None:
            example = photo_and_maps(evidence, int(members[0]), [place])
            with suppress(UnreadableImage):
                words = strongest_words(model, examples, place, _WORDS, _PATCHES)
        weights = template(model, place, _TEMPLATE_SIDE)
        return ClassPictures(
            example if len(example) > 1 else [],
            None if weights is None else _uri(weights),
            [[_uri(patch) for patch in word.patches] for word in words],
        )

    with team(evidence.n_jobs) as threads:
        return threads.map(of_class, places)


def _uri(picture: Image.Image) -> str:
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=_QUALITY, optimize=True)
    return "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()
