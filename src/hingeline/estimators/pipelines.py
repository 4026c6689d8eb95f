"""A fitted scikit-learn pipeline as one model, which can be saved and predicts without scikit-learn."""

from typing import Any

from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.utils.validation import check_is_fitted

from hingeline.errors import InputError
from hingeline.estimators.base import LinearBase
from hingeline.estimators.image_features import ImageTransformer
from hingeline.estimators.table_features import TableFeatures
from hingeline.model import Model
from hingeline.recipes.image import ImageRecipe

_OTHER_STEP = "a model file holds Hingeline's transformers and a classifier, and no other step"


def to_model(pipeline: Pipeline) -> Model:
    """For a Hingeline classifier after `TableFeatures`, an image transformer, or a union of the latter."""
    steps = [step for _, step in pipeline.steps if step not in (None, "passthrough")]
    if len(steps) != 2:
        raise InputError(_OTHER_STEP)
    features, classifier = steps
    if not isinstance(classifier, LinearBase):
        raise InputError(f"the last step must be a Hingeline classifier, not {type(classifier).__name__}")
    if isinstance(features, TableFeatures):
        check_is_fitted(features)
        return classifier.as_model(features.recipe_)
    return classifier.as_model(_image_recipe(features))


def _image_recipe(features: Any) -> ImageRecipe:
    parts = [("", features)]
    if isinstance(features, FeatureUnion):
        parts = [(name, part) for name, part in features.transformer_list if part != "drop"]
    for _, part in parts:
        if not isinstance(part, ImageTransformer):
            raise InputError(_OTHER_STEP)
        check_is_fitted(part)
    if len({part.style_ for _, part in parts}) > 1:
        raise InputError("the transformers of one model must agree on bgr")
    weights = getattr(features, "transformer_weights", None) or {}
    scales = tuple(float(weights.get(name, 1.0)) for name, _ in parts)
    return ImageRecipe(tuple(part.extractor_ for _, part in parts), scales, parts[0][1].style_)
