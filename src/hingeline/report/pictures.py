"""Thumbnails and weight templates for the report, as PNG data URIs."""

import base64
import io
from typing import Any

import numpy as np
from PIL import Image

from hingeline.features.images.extraction import column_blocks
from hingeline.features.images.frames import array_shape
from hingeline.model import Model
from hingeline.readers.images.files import UnreadableImage
from hingeline.readers.images.sources import Images
from hingeline.results.evaluation import weights_by_class

_THUMBNAIL_SIDE = 96
_TEMPLATE_SIDE = 160
_LEAST_SHARE = 0.5


def thumbnail_uri(images: Images, row: int) -> str:
    """`images` is `Examples.images`. Empty if the file can no longer be read."""
    try:
        picture = Image.fromarray(images.pixels(row, _THUMBNAIL_SIDE))
    except UnreadableImage:
        return ""
    return _uri(picture, _THUMBNAIL_SIDE)


def template_uris(model: Model) -> dict[str, str]:
    """What each class looks for: its weights on pixels as a picture, or its positive HOG weights as edges.

    Empty unless one of those holds most of the features, since otherwise it is not what decides.
    """
    extractors = getattr(model.recipe, "extractors", ())
    n_features = model.recipe.n_features
    for extractor, block in zip(extractors, column_blocks(extractors), strict=True):
        if extractor.name in ("pixels", "hog") and extractor.n_features >= _LEAST_SHARE * n_features:
            return {
                name: _uri(_template(extractor, weights[block]), _TEMPLATE_SIDE)
                for name, weights in weights_by_class(model).items()
            }
    return {}


def _template(extractor: Any, weights: np.ndarray) -> Image.Image:
    from hingeline.features.images.drawing import hog_picture, stretched

    if extractor.name == "hog":
        return hog_picture(extractor, weights)
    return Image.fromarray(stretched(weights).reshape(array_shape(extractor.shape)))


def _uri(picture: Image.Image, side: int) -> str:
    """Small pictures grow without blurring, so that their pixels show."""
    method = Image.Resampling.NEAREST if max(picture.size) < side else Image.Resampling.LANCZOS
    size = [max(1, round(length * side / max(picture.size))) for length in picture.size]
    file = io.BytesIO()
    picture.resize((size[0], size[1]), method).save(file, "PNG")
    return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()
