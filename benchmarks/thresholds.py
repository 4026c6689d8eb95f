"""Whether a threshold's goal holds on unseen rows: `python -m benchmarks.thresholds`."""

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold

from benchmarks.datasets import DATA
from benchmarks.timing import print_table
from hingeline import train


def splits():
    """Bank has no test set, so each fifth of it is unseen in turn."""
    bank = pd.read_csv(DATA / "tables/bank-additional.csv", sep=";")
    folds = StratifiedKFold(5, shuffle=True, random_state=0).split(bank, bank.y)
    yield "bank", "y", "yes", [(bank.iloc[seen], bank.iloc[unseen]) for seen, unseen in folds]
    adult = [pd.read_csv(DATA / f"tables/adult-{part}.csv.gz") for part in ("train", "test")]
    yield "adult", "income", ">50K", [adult]


def rows():
    for name, target, positive, pairs in splits():
        actual = np.concatenate([unseen[target] == positive for _, unseen in pairs])
        for goal in (None, "recall=0.8", "precision=0.6"):
            predicted = [train(seen, target=target, threshold=goal).predict(unseen) for seen, unseen in pairs]
            flagged = np.concatenate(predicted) == positive
            yield name, goal or "none", share(flagged[actual]), share(actual[flagged])


def share(hits):
    """With its standard error."""
    return f"{hits.mean():.3f} ± {hits.std() / np.sqrt(len(hits)):.3f}"


if __name__ == "__main__":
    print_table(["data", "threshold", "recall", "precision"], rows())
