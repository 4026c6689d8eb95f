"""How the inputs kept beside released models are handed to them."""

import numpy as np
import pandas as pd

MOST_NAMES = 1500  # of features, that are kept beside a model


def read_input(path):
    """A Feather file stands for a pandas frame, whose types it keeps, and an .npy file for an array."""
    return {".feather": pd.read_feather, ".npy": np.load}.get(path.suffix, str)(path)


def predictions(model, data):
    """As JSON values. Tags that were given as lists come back as lists."""
    found = model.predict(data)
    return found if isinstance(found, list) else found.tolist()
