"""scikit-learn's face on the extractors. Each class takes its parameters from its options dataclass."""

from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from hingeline.base.arguments import require_choice
from hingeline.errors import InputError
from hingeline.features.images.backbone import BackboneOptions
from hingeline.features.images.color import ColorOptions
from hingeline.features.images.convnet import ConvNetOptions
from hingeline.features.images.extraction import extract
from hingeline.features.images.hog import HogOptions
from hingeline.features.images.pixels import PixelOptions
from hingeline.features.images.word_learning import WordsOptions
from hingeline.features.job import Job
from hingeline.readers.images.sources import Images, open_images

if TYPE_CHECKING:
    from PIL.Image import Image


@dataclass(eq=False, repr=False)
class ImageTransformer(TransformerMixin, BaseEstimator):
    """Takes an array of images, a list of arrays or paths of any sizes, or a folder. Gives float32 rows."""

    _: KW_ONLY
    bgr: bool = False
    mirror: bool = False  # average each image's features with its mirror image's
    n_jobs: int | None = None

    def fit(self, X: Any, y: Any = None) -> Self:
        self._learn(open_images(X, y, bgr=self.bgr))
        return self

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self._extract(open_images(X, trained=self.style_))

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        images = open_images(X, y, bgr=self.bgr)
        self._learn(images)
        return self._extract(images)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        names = map(self.extractor_.feature_name, range(self.extractor_.n_features))
        return np.array([f"{self.extractor_.name} {name}" for name in names], dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def _learn(self, images: Images) -> None:
        require_choice("mirror", self.mirror, (True, False))
        self.extractor_, self.style_ = self.learn(images, self._job()), images.style

    def _extract(self, images: Images) -> np.ndarray:
        X, unreadable = extract([self.extractor_], images, self._job(), mirror=self.mirror)
        if unreadable:  # a transformer can neither drop a row nor mark it
            raise InputError(f"{unreadable[min(unreadable)]} ({len(unreadable):,} unreadable in all)")
        return X

    def _job(self) -> Job:
        return Job(self.n_jobs, getattr(self, "device", None), cache=None)


@dataclass(eq=False, repr=False)
class Pixels(PixelOptions, ImageTransformer):
    """Pixels from 0 to 1. `size` is a side or (height, width); by default photos shrink to about 32×32."""


@dataclass(eq=False, repr=False)
class ColorHistogram(ColorOptions, ImageTransformer):
    """Square roots of a "hue", "hsv" or "rgb" histogram, for each cell of a `grid` × `grid` division."""


@dataclass(eq=False, repr=False)
class HOG(HogOptions, ImageTransformer):
    """Histograms of oriented gradients.

    With `interpolate=False` this is scikit-image's L2-Hys descriptor. With `True`, each vote is shared
    between neighbouring orientations and cells. `cell=None` fits 6 to 8 cells a side to the image.
    """

    def picture(self, image: Any) -> "Image":
        """The descriptor of one image, drawn as a star of edges in each cell."""
        from hingeline.features.images.drawing import hog_picture

        descriptor = self.transform([image])[0]
        return hog_picture(self.extractor_, descriptor)


@dataclass(eq=False, repr=False)
class BagOfWords(WordsOptions, ImageTransformer):
    """Local descriptors ("patches" or "sift"), coded ("hard", "triangle" or "vlad") by k-means words."""

    def picture(self) -> "Image":
        """The vocabulary, a tile for each word."""
        from hingeline.features.images.drawing import vocabulary_picture

        check_is_fitted(self)
        return vocabulary_picture(self.extractor_)


@dataclass(eq=False, repr=False)
class Backbone(BackboneOptions, ImageTransformer):
    """The pooled output of a pretrained network: a Hugging Face name or a local folder."""

    device: str | None = None


@dataclass(eq=False, repr=False)
class ConvNet(ConvNetOptions, ImageTransformer):
    """The last hidden layer of a small network, which `fit(X, y)` trains with any of Hingeline's losses."""

    device: str | None = None

    def picture(self) -> "Image":
        """The first layer's filters, a tile for each."""
        from hingeline.features.images.drawing import filters_picture

        check_is_fitted(self)
        return filters_picture(self.extractor_)
