"""Charts, effects and pictures, against the model that they are drawn from."""

import base64
import io
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from models import identity_model
from pages import CURVE, HISTORY, MARKUP, markup, page_of, text
from pictures_sample import striped_set, write_folder
from PIL import Image

from hingeline import train
from hingeline.fitted import Progress
from hingeline.report import axes
from hingeline.report.charts import gap_chart, tuning_chart
from hingeline.report.effects import MOST_COLUMNS, column_effects
from hingeline.report.evidence import gather


def marked(axis):
    return {name: value for value, name in axis.marks.items()}


def test_marks_lie_where_the_axes_say():
    fitted = identity_model(curve=CURVE, history=HISTORY).fitted
    tuning, gap = tuning_chart(fitted), gap_chart(fitted)
    assert tuning.lines[0][1] == tuning.chosen[:2] == tuning.mark(marked(tuning.x)["1"], 0.9, "")[:2]
    assert np.diff([x for x, _ in tuning.lines[0]], 2) == pytest.approx(0, abs=0.2)
    assert gap.lines[0][1] == (gap.across(marked(gap.x)["0.1"]), gap.guide[0][1])
    loaded = gap_chart(replace(fitted, history=[Progress(3, np.nan, 1, 0.0)]))
    assert loaded.x.title == "step" and np.isfinite(loaded.lines).all()


def test_axes_are_marked_in_the_users_units():
    assert marked(axes.dates("", 18_000, 19_500))["2021"] == np.datetime64("2021-01-01").astype(int)
    assert list(marked(axes.dates("", 0.1, 0.9))) == ["01-01 09:00", "01-01 16:00"]
    assert list(marked(axes.linear("", [1990, 2020]))) == ["1990", "2000", "2010", "2020"]
    assert {"0", "100", "10k"} <= marked(axes.stretched("", 0, 99_999, 20)).keys()


@pytest.mark.parametrize("positive", ["lost", "kept"])
def test_effects_are_the_models_own_odds(positive, tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"age": rng.integers(20, 71, 300), MARKUP: rng.choice(["basic", MARKUP], 300)})
    frame["since"] = np.datetime64("2020-01-01") + rng.integers(1500, size=300)
    risk = (frame.age - 45) / 10 + (frame[MARKUP] == "basic") + rng.normal(size=300)
    frame["fate"] = np.where(risk > 1, "lost", "kept")
    model = train(frame, target="fate", C=1, positive=positive)
    model = replace(model, fitted=replace(model.fitted, sharpness=0.5))
    age, plan, *_ = column_effects(gather(model, model.read(frame), False, None, None, None)).cards

    def odds_ratio(column, values):
        chances = model.predict_proba(frame.iloc[[0, 0]].assign(**{column: values}))[:, model.fitted.positive]
        return np.divide(*(chances / (1 - chances)))

    factors = {value.name: float(value.amounts[0][0][1:]) for value in plan.values}
    assert factors["basic"] / factors[MARKUP] == pytest.approx(
        odds_ratio(MARKUP, ["basic", MARKUP]), rel=0.02
    )
    chart = age.chart
    (first, start), *_, (last, end) = chart.lines[0]
    doubling = chart.up(np.log(2)) - chart.up(0)
    assert [first, last] == chart.across([20, 70])
    assert 2 ** ((end - start) / doubling) == pytest.approx(odds_ratio("age", [70, 20]), rel=0.02)
    page = page_of(tmp_path, model, frame)
    assert f"odds of “{positive}”" in text(page, "effects") and "age = " in text(page, "costliest")
    assert MARKUP not in page


def test_a_wide_table_of_many_classes_is_cut(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(100, 60))).add_prefix("x").assign(y=np.arange(100) % 10)
    page = page_of(tmp_path, train(frame, target="y", C=0.01), frame)
    assert f"({MOST_COLUMNS} of 60)" in text(page, "effects")
    assert markup(page, "effects").count('class="curve') == 6 * MOST_COLUMNS


def pictures(part):
    found = re.findall('src="data:image/jpeg;base64,([^"]*)"', part)
    return [np.asarray(Image.open(io.BytesIO(base64.b64decode(each)))) for each in found]


def test_photos_from_training_are_judged_by_fits_without_them(tmp_path):
    images, labels = striped_set()
    labels[0] = "down"
    folder = write_folder(tmp_path / "photos", images, labels)
    model = train(folder, features="pixels", C=100)
    assert (model.predict(images) == labels).all()
    page = page_of(tmp_path, model, folder)
    assert text(page, "outcomes").startswith("Where it goes wrong held-out images")
    (card,) = (each for each in markup(page, "costliest").split("<article>") if "down/000.png" in each)
    assert 'class="miss">across<' in card
    assert str(tmp_path) not in page
    photo, for_label, for_answer = pictures(card)
    assert photo.mean(axis=(0, 1)) == pytest.approx(images[0].mean(axis=(0, 1)), abs=2)
    assert np.mean(for_answer @ [1, 0, -1]) > 0 > np.mean(for_label @ [1, 0, -1])
    templates = pictures(markup(page, "features"))[2::3]  # of down, across and slanted: the commonest first
    assert [each.mean(axis=(0, 1)).argmax() for each in templates[1:]] == [2, 0]


def test_visual_words_are_patches(tmp_path):
    images, labels = striped_set(4)
    model = train(images, labels=labels, features="words:n_words=4,hog", C=1)
    new = model.read(striped_set(3, seed=1)[0], labels=np.repeat(model.classes, 3))
    page = page_of(tmp_path, model, new)
    assert "across an example its heat map patches template" in text(page, "features")
    assert "in cell" not in page.partition('id="making"')[0] and "test images" in text(page, "summary")


def test_photos_with_tags(tmp_path):
    images, labels = striped_set(4)
    tags = [[label, "odd"] if row % 2 else [label] for row, label in enumerate(labels)]
    paths = sorted(map(str, write_folder(tmp_path, images, labels).glob("*/*.png")))
    model = train(paths, labels=tags, features="hog", C=0.01)
    page = page_of(tmp_path, model, model.read(paths, labels=tags))
    assert "training images" in text(page, "summary") and "test images" not in page
    assert "for odd" in text(page, "costliest") and "odd an example its heat map" in text(page, "features")
