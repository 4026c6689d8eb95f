"""Models with weights chosen by hand, for tests that need no solver."""

from dataclasses import replace

import numpy as np

from hingeline.fitted import Fitted
from hingeline.model import Model
from hingeline.recipes.matrix import MatrixRecipe
from hingeline.settings import Settings


def identity_model(classes=("a", "b", "c"), recipe=None, **changes):
    """Feature k votes for class k. With two classes, the score is the second feature less the first."""
    coef = np.array([[-1.0, 1.0]]) if len(classes) == 2 else np.eye(len(classes))
    fitted = Fitted(
        Settings(), np.asarray(classes), coef, np.zeros(len(coef)), 2.5, 1e-9, 3, "newton", sharpness=1.0
    )
    return Model(replace(fitted, **changes), recipe or MatrixRecipe(len(classes), index_base=1))
