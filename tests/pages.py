"""Reports of small models, and their text as a reader sees it."""

import html
import re

import numpy as np
from models import identity_model

from hingeline.fitted import Progress, TuningCurve
from hingeline.recipes.base import Examples
from hingeline.recipes.matrix import MatrixRecipe
from hingeline.report import write_report

MARKUP = "<b>x_y</b>"
SCRIPT = '"></svg><script>document.title="ran"</script>'
CURVE = TuningCurve(np.array([0.1, 1, 10]), np.array([[0.5, 0.7], [0.8, 1], [0.7, np.nan]]), "accuracy")
HISTORY = [Progress(0, 0.0, 9, 1), Progress(1, 0.1, 3, 1e-4), Progress(2, 0.4, 2.5, 1e-8)]


def page_of(folder, model, data, on_training_data=False, **options):
    path = folder / "report.html"
    write_report(path, model, model.read(data), on_training_data=on_training_data, **options)
    return path.read_text(encoding="utf-8")


def one_mistake(n_classes=3, **changes):
    """Every class has three rows. The first row looks like the second class, and all the others are right."""
    classes = [MARKUP, SCRIPT, *(f"a_class_with_a_rather_long_name_{index}" for index in range(2, n_classes))]
    recipe = MatrixRecipe(n_classes, [f"<i>{index}</i>" for index in range(n_classes)])
    model = identity_model(classes, recipe, **{"curve": CURVE, "history": HISTORY, **changes})
    X = np.eye(n_classes).repeat(3, axis=0)
    X[0] = X[3]
    ids = [f"<u>{row}</u>" for row in range(len(X))]
    return model, Examples(X, np.repeat(classes, 3), echo={SCRIPT: ids}, notes=[MARKUP])


def markup(page, name):
    return re.search(f'<(\\w+) id="{name}"[^>]*>(.*?)</\\1>', page, re.DOTALL)[2]


def text(page, name):
    inline = re.sub("<wbr>|</?strong[^>]*>", "", markup(page, name))
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", inline)).split())
