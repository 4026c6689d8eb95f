"""Labels that stand in a table beside the photos' names."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from pictures_sample import striped_set, write_folder
from PIL import Image

from hingeline import InputError, load, train
from hingeline.cli import main
from hingeline.recipes.image import ImageRecipe
from hingeline.training.plan import Plan
from hingeline.training.rows import attach

IMAGES, LABELS = striped_set(4, (12, 16))
ORDER = np.random.default_rng(0).permutation(12).tolist()


@pytest.fixture(autouse=True)
def photos(tmp_path, monkeypatch):
    """0.png to 11.png, whose order by letter is not their order by number."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "photos").mkdir()
    for row, image in enumerate(IMAGES):
        Image.fromarray(image).save(f"photos/{row}.png")


def table(header, line, rows=ORDER, name="labels.csv"):
    lines = [line.format(row=row, label=LABELS[row], place=place) for place, row in enumerate(rows)]
    with open(name, "w", encoding="utf-8") as file:  # noqa: PTH123
        file.write("\n".join([header, *lines] if header else lines) + "\n")
    return name


def learnt(labels, data="photos", **options):
    return ImageRecipe.learn(data, labels=labels, features="pixels", **options)[1]


def rows_of(examples):
    """Which image each row of features is."""
    return [int(np.abs(IMAGES.reshape(12, -1) / 255 - x).sum(axis=1).argmin()) for x in examples.X]


@pytest.mark.parametrize(
    ("header", "line", "target"),
    [
        ("file,label", "{row}.png,{label}", None),
        ("label;id", "{label};{row}", None),
        ("id,label", "{row:04},{label}", None),
        ("id,label", "{row}.0,{label}", None),
        ("", "{row}.png,{label}", None),
        ("", "{row},{label}", None),
        ("file,label", "{row}.JPG,{label}", None),
        ("file,label", "./photos/{row}.png,{label}", None),
        ("file,label", "C:\\Users\\me\\shots\\{row}.png,{label}", None),
        (",id,label", "{place},{row},{label}", None),
        ("n,file,label,site", "{place},{row}.png,{label},x", "label"),
    ],
)
def test_every_photo_meets_its_own_label(header, line, target):
    examples = learnt(table(header, line), target=target)
    assert sorted(rows_of(examples)) == list(range(12)) and not examples.notes
    assert examples.y.tolist() == LABELS[rows_of(examples)].tolist()


def test_a_list_a_dict_a_frame_and_a_table_in_the_archive():
    names = [f"{row}.png" for row in ORDER]
    table("file,label", "{row}.png,{label}", name="photos/labels.csv")
    shutil.make_archive("photos", "zip", "photos")
    for data, labels in (
        ("photos", table("", "{row}.png {label}", name="list.txt")),
        ("photos", dict(zip(names, LABELS[ORDER], strict=True))),
        ("photos", pd.DataFrame({"file": names, "kind": LABELS[ORDER]})),
        ("photos.zip", "photos.zip/labels.csv"),
    ):
        examples = learnt(labels, data)
        assert examples.y.tolist() == LABELS[rows_of(examples)].tolist() and len(examples.y) == 12


def test_missing_files_and_labels_are_named_and_counted():
    shutil.move("photos/3.png", "3.png")
    with pytest.warns(UserWarning) as warned:
        train("photos", labels=table("file,label", "{row}.png,{label}", range(10)), features="pixels", C=1)
    assert [str(each.message) for each in warned] == [
        "labels.csv lists 1 file that cannot be found: 3.png",
        "left out 2 photos with no label: photos/10.png, photos/11.png",
    ]


@pytest.mark.parametrize(
    ("header", "line", "options", "message"),
    [
        ("file,label", "x{row}.png,{label}", {}, "no column names the photos"),
        ("file,label,site", "{row}.png,{label},x", {}, "give the label column with --target"),
        ("n,id,label", "{place},{row},{label}", {"target": "label"}, "could both name the photos"),
        ("file,label", "{row}.png,{label}\n{row}.png,other", {}, "has another label further up"),
    ],
)
def test_a_doubtful_table_is_refused(header, line, options, message):
    with pytest.raises(InputError, match=message):
        learnt(table(header, line), **options)


def test_a_name_that_fits_two_photos_is_refused():
    Image.fromarray(IMAGES[0]).save("photos/5.jpg")
    with pytest.raises(InputError, match="fits several photos"):
        learnt(table("id,label", "{row},{label}"))


@pytest.mark.parametrize(("listed", "found"), [("train", "test"), ("data/train_images", "val2017")])
def test_a_training_photos_label_is_not_given_to_its_namesake_in_test(listed, found):
    shutil.move("photos", found)
    with pytest.raises(InputError, match="no column names the photos"):
        learnt(table("file,label", listed + "/{row}.png,{label}"), found)


def test_numbers_that_are_all_out_by_one_are_refused():
    shutil.move("photos/0.png", "photos/12.png")
    with pytest.raises(InputError, match="count from 0, and the photos from 1"):
        learnt(table(",label", "{row},{label}", range(12)))


def test_an_array_for_the_tables_rows_follows_them_to_the_photos():
    shutil.move("photos/3.png", "3.png")
    examples = learnt(table("file,label", "{row}.png,{label}"))
    attach(examples, np.add(ORDER, 1), None, None)
    assert (examples.weights - 1).tolist() == rows_of(examples)
    with pytest.raises(InputError, match="each of the 12 rows of the table"):
        examples.images.by_photo("weights", ORDER[1:])


def test_folds_given_for_the_tables_rows_follow_them_to_the_photos():
    examples = learnt(table("file,label", "{row}.png,{label}"))
    [(_, held_out)] = Plan(cv=[(range(3, 12), range(3))]).cv_for(examples, np.arange(12), 0)
    assert sorted(rows_of(examples)[row] for row in held_out) == sorted(ORDER[:3])


@pytest.mark.parametrize("line", ["{row},{label}|striped", "{row},{label}\n{row},striped"])
def test_several_tags_a_photo(line):
    examples = learnt(table("id,tags", line), target="tags", label_separator="|")
    assert examples.y.to_lists() == [[LABELS[row], "striped"] for row in rows_of(examples)]


def test_a_model_reads_later_tables_as_it_read_the_first():
    labels = table("file,site,tags", "{row}.png,s{row},{label}|striped")
    options = {"target": "tags", "label_separator": "|", "features": "pixels", "C": 10}
    train("photos", labels=labels, **options).save("model.hl")
    model = load("model.hl")
    examples = model.read("photos", labels=labels)
    assert list(model.predict(examples)) == examples.y.to_lists()


def test_weights_and_times_follow_their_photos():
    labels = table("file,w,day,label", "{row}.png,{row}.5,20{row:02}-03-01,{label}", ORDER[1:])
    examples = learnt(labels, weights="w", time="day")
    assert examples.weights.tolist() == [row + 0.5 for row in rows_of(examples)]
    assert np.argsort(examples.times).tolist() == np.argsort(rows_of(examples)).tolist()


def test_a_column_of_weights_trains_as_an_array_does_and_is_optional_later():
    labels = table("file,label,w", "{row}.png,{label},{place}")
    options = {"labels": labels, "features": "pixels", "C": 1, "mirror": False}
    train("photos", weights="w", **options).save("m.hl")
    model, by_array = load("m.hl"), train("photos", weights=np.arange(12), target="label", **options)
    np.testing.assert_allclose(model.fitted.coef, by_array.fitted.coef, atol=1e-6)
    assert sorted(model.read("photos", labels=labels).weights) == list(range(12))
    assert model.read("photos", labels=table("file,label", "{row}.png,{label}")).weights is None
    assert len(model.predict("photos")) == 12


def test_predicted_tags_are_joined_as_they_were_read(capsys):
    from hingeline.cli import main

    labels = table("file,tags", "{row}.png,{label};any")
    train("photos", labels=labels, label_separator=";", features="pixels", C=100, mirror=False).save("m.hl")
    assert main(["predict", "m.hl", "photos"]) == 0
    tags = [line.split(",")[1].split(";") for line in capsys.readouterr().out.splitlines()[1:]]
    assert all(len(each) == 2 and "any" in each for each in tags) and len(tags) == 12


def test_bad_weights_are_named():
    with pytest.raises(InputError, match="is not a weight"):
        learnt(table("file,label,w", "{row}.png,{label},-{place}"), weights="w")
    with pytest.raises(InputError, match="weights names a column"):
        learnt(None, weights="w")


def test_groups_follow_their_photos():
    examples = learnt(table("file,label,site", "{row}.png,{label},{label}"), groups="site")
    assert len(set(zip(examples.groups.tolist(), examples.y.tolist(), strict=True))) == 3


def test_the_command_takes_an_archive_of_splits(tmp_path, capsys):
    for part, count in (("train", 4), ("val", 2), ("test", 3)):
        write_folder(tmp_path / "set" / part, *striped_set(count, (12, 16), seed=count))
    shutil.make_archive("set", "zip", ".", "set")
    assert main(["train", "set.zip", "-o", "model.hl", "--features", "pixels", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert [result[part]["rows"] for part in ("train", "validation", "test")] == [12, 6, 9]
    assert main(["predict", "model.hl", "set.zip/set/test", "-o", "set.zip"]) == 1
    assert "is also an input" in capsys.readouterr().err
