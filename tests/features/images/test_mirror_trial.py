"""The rows on which mirrors are tried keep their features, which must be those of prediction."""

import numpy as np
import pytest
from pictures_sample import striped_set, write_folder

from hingeline.features.cache import feature_cache
from hingeline.recipes.image import ImageRecipe


@pytest.mark.parametrize("is_cached", [False, True])
@pytest.mark.parametrize("helps", [False, True])
def test_tried_rows_and_the_others_get_the_same_features(tmp_path, monkeypatch, helps, is_cached):
    monkeypatch.setenv("HINGELINE_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("HINGELINE_CACHE_MB", raising=False)
    monkeypatch.setattr("hingeline.features.images.mirrors._TRIAL_ROWS", 1)
    monkeypatch.setattr("hingeline.recipes.image.mirrors_help", lambda *_: helps)
    folder = write_folder(tmp_path / "photos", *striped_set(14, (16, 20)), ".bmp")
    for broken in sorted((folder / "down").iterdir())[:5]:
        broken.write_bytes(b"BM")
    with feature_cache(is_cached):
        recipe, examples = ImageRecipe.learn(folder, features="hog,pixels", needs_labels=True)
    assert recipe.mirror == helps and len(examples.unreadable) == 5
    np.testing.assert_allclose(examples.X, recipe.apply(folder).X, atol=1e-6)
