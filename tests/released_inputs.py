"""How the inputs kept beside released models are handed to them."""

import numpy as np
import pandas as pd


def read_input(path):
    """A Feather file stands for a pandas frame, whose types it keeps, and an .npy file for an array."""
    return {".feather": pd.read_feather, ".npy": np.load}.get(path.suffix, str)(path)
