"""What a model of images looks at, as Pillow images. A class is given by its position in `model.classes`."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from hingeline.base.wording import plain
from hingeline.data.labels import label_names
from hingeline.errors import InputError
from hingeline.features.images.drawing import hog_picture, stretched
from hingeline.features.images.extraction import column_blocks
from hingeline.features.images.frames import array_shape
from hingeline.features.images.heat import score_map, tinted
from hingeline.model import Model
from hingeline.readers.images.files import UnreadableImage
from hingeline.readers.images.sources import Images
from hingeline.results.held_out import scorer_of

MOST_ON_A_SHEET = 100
_PHOTO_SIDE = 224
_PATCH_SIDE = 56
_CAPTION, _GAP, _ACROSS = 22, 8, 2  # a sheet's measures: pixels, pixels and photos


class Word(NamedTuple):
    """A visual word that speaks for a class, and the places in its photos where it speaks loudest."""

    number: int
    score: float  # its mean part of those photos' scores
    patches: list[Image.Image]


def photo(images: Images, row: int, side: int = _PHOTO_SIDE) -> Image.Image:
    """`images` is `Examples.images`. The longer side is `side`. Raises `UnreadableImage`."""
    return _fitted(Image.fromarray(images.pixels(row, side)).convert("RGB"), side)


def score_grid(model: Model, images: Images, row: int, place: int) -> np.ndarray | None:
    """A grid over the picture that adds up to `class_weights @ features`, or None if they have no places."""
    recipe: Any = model.recipe
    return score_map(recipe.extractors, _pixels(recipe, images, row), _unscaled(model, place), recipe.mirror)


def heat_maps(
    model: Model, images: Images, row: int, places: Sequence[int], side: int = _PHOTO_SIDE
) -> list[Image.Image]:
    """The photo for each class: red where it speaks for the class and blue where against, on one scale.

    Empty if the features have no places, as with a vision transformer's class token.
    """
    grids = [grid for place in places if (grid := score_grid(model, images, row, place)) is not None]
    strongest = max((float(np.abs(grid).max()) for grid in grids), default=0.0)
    return [tinted(photo(images, row, side), grid, strongest) for grid in grids]


def strongest_words(
    model: Model, images: Images, rows: Sequence[int], place: int, count: int = 6, n_patches: int = 4
) -> list[Word]:
    """Among these rows, which should be a dozen or so of the class. Empty if the model has no words."""
    recipe: Any = model.recipe
    blocks = zip(recipe.extractors, column_blocks(recipe.extractors), strict=True)
    for words, block in (pair for pair in blocks if pair[0].name == "words" and len(rows)):
        weights = _unscaled(model, place)[block]
        found = [words.word_votes(_pixels(recipe, images, row), weights) for row in rows]
        totals = np.array([np.bincount(each.words, each.amounts, 2 * len(words.words)) for each in found])
        strongest = []
        for word in np.argsort(-totals.sum(axis=0))[:count].tolist():
            patches = []
            for at in (at for at in np.argsort(-totals[:, word])[:n_patches] if totals[at, word] > 0):
                loudest = np.where(found[at].words == word, found[at].amounts, -np.inf).argmax()
                patches.append(_patch(_pixels(recipe, images, rows[at]), found[at].boxes[loudest]))
            strongest.append(Word(word, float(totals[:, word].mean()), patches))
        return [word for word in strongest if word.score > 0]
    return []


def template(model: Model, place: int, side: int = _PHOTO_SIDE) -> Image.Image | None:
    """The class's weights on pixels, or the edges that its HOG weights favour. None if it has neither."""
    extractors = getattr(model.recipe, "extractors", ())
    for extractor, block in zip(extractors, column_blocks(extractors), strict=True):
        if extractor.name == "hog":
            return _fitted(hog_picture(extractor, class_weights(model, place)[block], side), side)
        if extractor.name == "pixels":
            weights = stretched(class_weights(model, place)[block])
            return _fitted(Image.fromarray(weights.reshape(array_shape(extractor.shape))), side)
    return None


def class_weights(model: Model, place: int) -> np.ndarray:
    """What raises this class above the others."""
    coef = model.fitted.coef
    if not isinstance(coef, np.ndarray):
        return coef[[place]].toarray()[0]
    if model.fitted.is_multilabel:
        return coef[place]
    return coef[0] * (2 * place - 1) if len(coef) == 1 else coef[place] - coef.mean(axis=0)


def heat_sheet(model: Model, images: Images, asked: Sequence[tuple[int, Sequence[int]]]) -> Image.Image:
    """Each row's photo, followed by its heat map for each of up to two classes."""
    asked, names = asked[:MOST_ON_A_SHEET], label_names(model.classes)
    width, height = _PHOTO_SIDE + _GAP, _PHOTO_SIDE + _CAPTION + _GAP
    size = _ACROSS * (3 * width + 2 * _GAP), _GAP + height * max(1, -(-len(asked) // _ACROSS))
    sheet, font = Image.new("RGB", size, "white"), ImageFont.load_default(14)
    for number, (row, places) in enumerate(asked):
        try:
            maps = heat_maps(scorer_of(model, row), images, row, places := list(dict.fromkeys(places)))
        except UnreadableImage as error:
            raise InputError(f"{images.name(row)}: {error}") from error
        if not maps:
            raise InputError(
                "this network's features belong to no place in a picture, so it has no heat maps"
            )
        captions = [f"row {row + 1}", *(f"for {plain(names[place])}" for place in places)]
        for column, (picture, caption) in enumerate(zip([photo(images, row), *maps], captions, strict=True)):
            tile = Image.new("RGB", (_PHOTO_SIDE, _PHOTO_SIDE + _CAPTION), "white")
            ImageDraw.Draw(tile).text((0, 3), caption[:80], "black", font)
            tile.paste(picture, (0, _CAPTION))
            down, across = divmod(number, _ACROSS)
            sheet.paste(tile, (_GAP + across * size[0] // _ACROSS + column * width, _GAP + down * height))
    return sheet


def _pixels(recipe: Any, images: Images, row: int) -> np.ndarray:
    """As the features were made from them."""
    return images.pixels(row, max(extractor.least_side for extractor in recipe.extractors))


def _unscaled(model: Model, place: int) -> np.ndarray:
    """The weights on the extractors' own features."""
    recipe: Any = model.recipe
    widths = [extractor.n_features for extractor in recipe.extractors]
    return class_weights(model, place) * np.repeat(recipe.scales, widths)


def _patch(pixels: np.ndarray, box: np.ndarray) -> Image.Image:
    top, left, bottom, right = np.concatenate([box[:2], box[:2] + box[2:]]).clip(0, 1) * np.tile(
        pixels.shape[:2], 2
    )
    method = Image.Resampling.NEAREST if bottom - top < 10 else Image.Resampling.LANCZOS
    return (
        Image.fromarray(pixels).convert("RGB").resize((_PATCH_SIDE,) * 2, method, (left, top, right, bottom))
    )


def _fitted(picture: Image.Image, side: int) -> Image.Image:
    """Small pictures grow without blurring, so that their pixels show."""
    method = Image.Resampling.NEAREST if 2 * max(picture.size) <= side else Image.Resampling.LANCZOS
    width, height = (max(1, round(length * side / max(picture.size))) for length in picture.size)
    return picture.resize((width, height), method)
