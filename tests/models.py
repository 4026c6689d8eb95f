"""Models with weights chosen by hand, for tests that need no solver."""

from dataclasses import replace

import numpy as np

from hingeline.fitted import Fitted
from hingeline.model import Model
from hingeline.recipes.matrix import MatrixRecipe
from hingeline.settings import Settings


def identity_model(classes=("a", "b", "c"), recipe=None, n_features=None, **changes):
    """Feature k votes for class k. With two classes, the score is the last feature less the first."""
    coef = np.eye(len(classes))
    if len(classes) == 2:
        coef = np.zeros((1, n_features or 2))
        coef[0, [0, -1]] = -1, 1
    fitted = Fitted(
        Settings(), np.asarray(classes), coef, np.zeros(len(coef)), 2.5, 1e-9, 3, "newton", sharpness=1.0
    )
    return Model(replace(fitted, **changes), recipe or MatrixRecipe(coef.shape[1], index_base=1))
