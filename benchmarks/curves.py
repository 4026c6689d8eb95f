"""Curves against straight lines, cross-validated: `python -m benchmarks.curves [table ...]`."""

import sys
import warnings

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss
from sklearn.model_selection import RepeatedStratifiedKFold

import hingeline
from benchmarks.datasets import DATA
from benchmarks.timing import print_table

# The file, its target, and how often five folds are dealt: with few rows, one deal is mostly luck.
TABLES = {
    "adult": ("adult-train.csv.gz", "income", 1),
    "bank": ("bank-additional.csv", "y", 1),
    "satellite": ("satellite.csv.gz", None, 1),
    "sonar": ("sonar.csv.gz", None, 6),
    "vehicle": ("vehicle.csv.gz", None, 2),
    "pima": ("pima.csv.gz", None, 2),
    "titanic": ("titanic.csv", "Survived", 1),
    "penguins": ("penguins.csv", "species", 6),
    "penguins, raw": ("penguins_raw.csv", "Species", 2),
}


def cross_validated(frame, target, repeats, **options):
    """Each fold tunes for itself."""
    y, results = frame[target].to_numpy(), []
    for trained, scored in RepeatedStratifiedKFold(n_repeats=repeats, random_state=0).split(frame, y):
        model = hingeline.train(frame.iloc[trained], target=target, **options)
        chances = model.predict_proba(frame.iloc[scored])
        results.append(
            ((model.classes[chances.argmax(axis=1)] == y[scored]).mean(), log_loss(y[scored], chances))
        )
    return np.mean(results, axis=0)


def compared(name):
    file, target, repeats = TABLES[name]
    frame = pd.read_csv(DATA / "tables" / file, sep=";" if name == "bank" else ",")
    (right, loss), (straight_right, straight_loss) = (
        cross_validated(frame, target or frame.columns[-1], repeats, curves=curves)
        for curves in (True, False)
    )
    change = f"{loss / straight_loss - 1:+.1%}"
    return name, f"{right:.1%}", f"{straight_right:.1%}", f"{loss:.4f}", f"{straight_loss:.4f}", change


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # a fold's new categories
    header = ("table", "accuracy", "straight", "log loss", "straight", "change")
    print_table(header, map(compared, sys.argv[1:] or TABLES))
