"""Choose among variants of the features on held-out rows.

A variant may learn from the labels, so each fold gets its own, learnt from that fold's training rows alone.
"""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import numpy as np

from hingeline.fitting.fit import posed
from hingeline.objective.problem import Problem
from hingeline.settings import Settings
from hingeline.tuning.folds import Census, Split
from hingeline.tuning.workspace import Workspace, dense_if_small

# From X and each row's class, which is −1 where the label is hidden, to a function from X to other features.
Variant = Callable[[Any, np.ndarray], Any]


@dataclass(frozen=True)
class Data:
    """What `tune` was given."""

    X: Any
    y: Any
    settings: Settings
    sample_weight: Any

    def problem(self, X: Any, stack: ExitStack) -> tuple[Problem, np.ndarray]:
        """With these features in place of its own. The threads last as long as the stack."""
        return stack.enter_context(
            posed(dense_if_small(X, self.settings), self.y, self.settings, self.sample_weight)
        )

    def learnt(self, variant: Variant, census: Census, trained: np.ndarray | bool = True) -> Any:
        return variant(self.X, np.where(census.weights * trained > 0, census.labels, -1))

    def fold_workspaces(
        self, variant: Variant, census: Census, splits: list[Split], stack: ExitStack
    ) -> list[Workspace]:
        features = (self.learnt(variant, census, split.trained)(self.X) for split in splits)
        return [Workspace(self.problem(X, stack)[0], self.settings, shared=False) for X in features]
