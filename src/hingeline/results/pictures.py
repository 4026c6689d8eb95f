"""What a model of images looks at, as Pillow images. A class is given by its position in `model.classes`."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from hingeline.base.threads import team
from hingeline.base.wording import plain
from hingeline.data.labels import label_names
from hingeline.errors import InputError
from hingeline.features.images.drawing import hog_picture, stretched
from hingeline.features.images.extraction import column_blocks, least_shape
from hingeline.features.images.frames import array_shape
from hingeline.features.images.heat import score_map, tinted
from hingeline.model import Model
from hingeline.readers.images.files import UnreadableImage
from hingeline.readers.images.sources import Images
from hingeline.recipes.base import Examples
from hingeline.results.held_out import scorer_of
from hingeline.results.scored import scored_rows, tags_of

MOST_ON_A_SHEET = 100
_PHOTO_SIDE = 224
_PATCH_SIDE = 56
_AVERAGED_ROWS, _SEARCHED_PHOTOS = 500, 12
_CAPTION, _GAP, _ACROSS = 22, 8, 2  # a sheet's measures: pixels, pixels and photos


class Word(NamedTuple):
    """A visual word that speaks for a class, and the places in its photos where it speaks loudest."""

    number: int
    score: float  # what it adds to their mean score, beyond the average photo's
    patches: list[Image.Image]


def photo(images: Images, row: int, side: int = _PHOTO_SIDE) -> Image.Image:
    """`images` is `Examples.images`. The longer side is `side`. Raises `UnreadableImage`."""
    return _fitted(Image.fromarray(images.pixels(row, side)).convert("RGB"), side)


def score_grid(model: Model, images: Images, row: int, place: int) -> np.ndarray | None:
    """A grid over the picture that adds up to `class_weights @ features`, or None if they have no places."""
    recipe: Any = model.recipe
    with team(1):  # for products this small, BLAS's threads only wait for one another
        return score_map(
            recipe.extractors, _pixels(recipe, images, row), _unscaled(model, place), recipe.mirror
        )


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
    model: Model, examples: Examples, place: int, count: int = 6, n_patches: int = 4
) -> list[Word]:
    """Those that lift the class's photos furthest above the average photo. Empty if there are no words."""
    words, block = next((pair for pair in _extractors(model) if pair[0].name == "words"), (None, None))
    rows = scored_rows(examples)
    tags = tags_of(examples, rows).among(model.classes)
    members = rows[tags.rows[tags.indices == place]]
    if words is None or not len(members):
        return []

    own, every = (examples.X[_some(each, _AVERAGED_ROWS), block].mean(axis=0) for each in (members, rows))
    lifts = words.by_word(class_weights(model, place)[block] * (own - every))
    weights = _unscaled(model, place)[block]
    photos = [
        _pixels(model.recipe, examples.images, row) for row in _some(members, _SEARCHED_PHOTOS).tolist()
    ]
    with team(1):
        votes = [words.word_votes(pixels, weights) for pixels in photos]

    strongest: list[Word] = []
    for word in np.argsort(-lifts).tolist():
        if len(strongest) == count or lifts[word] <= 0:
            break
        if patches := _patches(word, photos, votes, n_patches):
            strongest.append(Word(word, float(lifts[word]), patches))
    return strongest


def template(model: Model, place: int, side: int = _PHOTO_SIDE) -> Image.Image | None:
    """The class's weights on pixels, or the edges that its HOG weights favour. None if it has neither."""
    for extractor, block in _extractors(model):
        if extractor.name == "hog":
            return _fitted(hog_picture(extractor, _unscaled(model, place)[block], side), side)
        if extractor.name == "pixels":
            weights = stretched(_unscaled(model, place)[block])
            return _fitted(Image.fromarray(weights.reshape(array_shape(extractor.shape))), side)
    return None


def class_weights(model: Model, place: int) -> np.ndarray:
    """What raises this class above the others."""
    if model.fitted.is_multilabel:
        return model.fitted.weights_of([place])[0]
    coef = model.fitted.coef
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


def _extractors(model: Model) -> list[tuple[Any, slice]]:
    """Each with its columns. There are none unless the model reads images."""
    extractors = getattr(model.recipe, "extractors", ())
    return list(zip(extractors, column_blocks(extractors), strict=True))


def _pixels(recipe: Any, images: Images, row: int) -> np.ndarray:
    """As the features were made from them."""
    return images.pixels(row, least_shape(recipe.extractors))


def _unscaled(model: Model, place: int) -> np.ndarray:
    """The weights on the extractors' own features."""
    recipe: Any = model.recipe
    return recipe.on_extractors(class_weights(model, place))


def _some(rows: np.ndarray, count: int) -> np.ndarray:
    return rows[:: -(-len(rows) // count)]


def _patches(word: int, photos: list[np.ndarray], votes: list[Any], count: int) -> list[Image.Image]:
    """One from each of the photos in which the word speaks loudest for the class."""
    amounts = [np.where(each.words == word, each.amounts, 0) for each in votes]
    totals = np.array([each.sum() for each in amounts])
    loudest = [at for at in np.argsort(-totals, kind="stable")[:count] if totals[at] > 0]
    return [_patch(photos[at], votes[at].boxes[amounts[at].argmax()]) for at in loudest]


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
