"""From a folder to a model file, and back to predictions."""

import shutil
import subprocess
import sys

import numpy as np
import pytest
from pictures_sample import striped_set, write_folder
from sklearn.pipeline import FeatureUnion, make_pipeline
from sklearn.preprocessing import StandardScaler

from hingeline import InputError, LinearClassifier, load
from hingeline.features import HOG, ColorHistogram, to_model
from hingeline.recipes.image import ImageRecipe
from hingeline.results.evaluation import evaluate
from hingeline.training import train

IMAGES, LABELS = striped_set()
NEW_IMAGES, NEW_LABELS = striped_set(3, seed=1)


@pytest.fixture
def folder(tmp_path):
    return write_folder(tmp_path / "train", IMAGES, LABELS)


@pytest.mark.parametrize(
    "features", ["hog:cell=4,color:space=hue", "words:n_words=20:pyramid=1+2,pixels:size=8x6"]
)
def test_the_file_holds_the_whole_recipe(folder, tmp_path, features):
    model = train(folder, features=features, C=10)
    model.save(tmp_path / "model.hl")
    loaded = load(tmp_path / "model.hl")
    np.testing.assert_array_equal(loaded.decision_function(NEW_IMAGES), model.decision_function(NEW_IMAGES))
    for data in (NEW_IMAGES / 255, write_folder(tmp_path / "new", NEW_IMAGES, NEW_LABELS, ".jpg")):
        assert loaded.predict(data).tolist() == NEW_LABELS.tolist()


def test_folders_and_array_files_give_the_same_features(folder, tmp_path):
    np.savez(tmp_path / "images.npz", X=IMAGES, y=LABELS)
    recipe, from_folder = ImageRecipe.learn(folder, features="hog,color")
    for from_file in (
        ImageRecipe.learn(tmp_path / "images.npz", features="hog,color")[1],
        recipe.apply(folder),
    ):
        np.testing.assert_array_equal(from_folder.X, from_file.X)
        np.testing.assert_array_equal(from_folder.y, from_file.y)


@pytest.mark.parametrize(
    ("images", "chosen"),
    [
        (IMAGES[:, :8, :8], "pixels"),
        (IMAGES[:3, ..., 0], "words×2"),
        (striped_set(1, (70, 70))[0], "words,hog,color"),
    ],
)
def test_the_automatic_choice_is_told(images, chosen):
    assert ImageRecipe.learn(images)[0].describe()[0].startswith(f"features {chosen} were chosen for")


def test_bad_files_are_named_and_keep_their_rows(folder):
    (folder / "across/001.png").write_bytes(b"")
    (folder / "down/009.png").write_bytes((folder / "down/009.png").read_bytes()[:500])
    with pytest.warns(UserWarning, match=r"left 2 rows out of training.*001\.png"):
        model = train(folder, features="hog", C=1)
    examples = model.read(folder)
    assert list(examples.unreadable) == [1, 9]
    assert examples.echo["file"][1].endswith("001.png") and "empty" in examples.unreadable[1]
    with pytest.warns(UserWarning, match="no prediction for 2 rows"):
        predicted = model.predict(folder)
    assert np.flatnonzero(predicted.mask).tolist() == [1, 9] and (predicted == LABELS).all()
    with pytest.raises(InputError, match=r"001\.png"):
        HOG().fit_transform(folder)


def test_test_classes_are_matched_by_name(folder):
    model = train(folder, features="hog", C=1)
    shutil.rmtree(folder / "across")
    (folder / "down").rename(folder / "zigzag")
    result = evaluate(model, model.read(folder))
    assert result.new_classes == {"zigzag": 8} and result.confusion[2, 2] == 8


def test_an_image_in_no_class_folder_stops_training(folder):
    (folder / "down/009.png").rename(folder / "009.png")
    with pytest.raises(InputError, match=r"009\.png: is in no class folder"):
        train(folder, features="hog", C=1)


@pytest.mark.parametrize(
    ("features", "message"), [("hgo", "not a kind"), ("hog:cells=4", "no option 'cells'")]
)
def test_misspelt_features(features, message):
    with pytest.raises(InputError, match=message):
        ImageRecipe.learn(IMAGES, features=features)


def test_a_pipeline_becomes_one_model_that_predicts_without_scikit_learn(folder, tmp_path):
    union = FeatureUnion([("hog", HOG()), ("color", ColorHistogram())], transformer_weights={"color": 3})
    pipeline = make_pipeline(union, LinearClassifier()).fit(IMAGES, LABELS)
    to_model(pipeline).save(tmp_path / "model.hl")
    scores = load(tmp_path / "model.hl").decision_function(NEW_IMAGES)
    np.testing.assert_allclose(scores, pipeline.decision_function(NEW_IMAGES), atol=1e-5)
    script = (
        "import sys, hingeline as h; print(h.load('model.hl').predict('train')[0], 'sklearn' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path).split() == [
        b"across",
        b"False",
    ]
    with pytest.raises(InputError, match="no other step"):
        to_model(make_pipeline(HOG(), StandardScaler(), LinearClassifier()))


@pytest.mark.parametrize(
    ("index", "name", "value"),
    [(0, "cell", 0), (0, "shape", [32, 32, 2]), (0, "block", 9), (1, "bins", -1), (2, "descriptor", "sift")],
)
def test_a_damaged_recipe_never_reaches_compiled_code(index, name, value):
    values, arrays = ImageRecipe.learn(IMAGES[:2], features="hog,color,words:n_words=3")[0].to_state()
    values["extractors"][index]["values"][name] = value
    with pytest.raises(InputError):
        ImageRecipe.from_state(values, arrays)


def test_a_folder_without_classes_is_refused_before_any_work(folder):
    with pytest.raises(InputError, match="a folder for each class"):
        ImageRecipe.learn(folder / "down", needs_labels=True, progress=pytest.fail)
