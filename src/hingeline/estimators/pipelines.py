"""A fitted scikit-learn pipeline as one model, which can be saved and predicts without scikit-learn."""

from typing import Any

from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.utils.validation import check_is_fitted

from hingeline.errors import InputError
from hingeline.estimators.base import LinearBase
from hingeline.estimators.image_features import ImageTransformer
from hingeline.estimators.table_features import TableFeatures
from hingeline.features.text.joined import TextFeatures
from hingeline.model import Model
from hingeline.recipes.image import ImageRecipe
from hingeline.recipes.text import TextRecipe

_OTHER_STEP = "a model file holds Hingeline's transformers and a classifier, and no other step"


def to_model(pipeline: Pipeline) -> Model:
    """For a Hingeline classifier after `TableFeatures`, or after transformers of images or of text."""
    steps = [step for _, step in pipeline.steps if step not in (None, "passthrough")]
    if len(steps) != 2:
        raise InputError(_OTHER_STEP)
    features, classifier = steps
    if not isinstance(classifier, LinearBase):
        raise InputError(f"the last step must be a Hingeline classifier, not {type(classifier).__name__}")
    if isinstance(features, TableFeatures):
        check_is_fitted(features)
        return classifier.as_model(features.recipe_)
    parts = [("", features)]
    if isinstance(features, FeatureUnion):
        parts = [(name, part) for name, part in features.transformer_list if part != "drop"]
    weights = getattr(features, "transformer_weights", None) or {}
    scales = tuple(float(weights.get(name, 1.0)) for name, _ in parts)
    transformers = [part for _, part in parts]
    if all(isinstance(part, ImageTransformer) for part in transformers):
        return classifier.as_model(_image_recipe(transformers, scales))
    return classifier.as_model(_text_recipe(transformers, scales))


def _image_recipe(parts: list[Any], scales: tuple[float, ...]) -> ImageRecipe:
    for part in parts:
        check_is_fitted(part)
    if len({(part.style_, part.mirror) for part in parts}) > 1:
        raise InputError("the transformers of one model must agree on bgr and mirror")
    return ImageRecipe(
        tuple(part.extractor_ for part in parts), scales, parts[0].style_, mirror=parts[0].mirror
    )


def _text_recipe(parts: list[Any], scales: tuple[float, ...]) -> TextRecipe:
    from hingeline.estimators.text_features import TextTransformer

    for part in parts:
        if not isinstance(part, TextTransformer):
            raise InputError(_OTHER_STEP)
        check_is_fitted(part)
    if set(scales) != {1.0}:
        raise InputError("a model file holds no transformer_weights for text: leave them out")
    return TextRecipe(TextFeatures(tuple(part.features_.extractors[0] for part in parts)))
