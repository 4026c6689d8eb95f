"""Which rows the page's figures come from, and so how far they can be trusted."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from hingeline.base.wording import counted
from hingeline.model import Model
from hingeline.recipes.base import Examples
from hingeline.report.wording import named
from hingeline.results.evaluation import evaluate, held_out_score

Basis = Literal["training", "held-out", "validation", "test"]

# Rows × features × scores. Scoring training images as held-out ones takes five fits, each of tens of passes.
_MOST_REFIT_WORK = 1e10
_FREE_OF_CUTOFF = ("roc_auc", "average_precision", "log_loss")


@dataclass(frozen=True)
class Evidence:
    model: Model
    examples: Examples
    scores: Any  # an `Evaluation` or a `TagEvaluation`
    basis: Basis  # of `scores`
    source: str | None  # the name of the examples' file or folder
    is_presumed: bool  # whether only that name and the number of rows say that this is the training data
    judge: Model  # scores the examples with the least help from their labels
    caveats: list[str]  # about the judge
    n_jobs: int | None

    @property
    def noun(self) -> str:
        if self.model.recipe.kind == "image":
            return "image"
        return "row" if getattr(self.model.recipe, "sole_text", None) is None else "text"

    @property
    def target(self) -> str | None:
        return self.model.fitted.provenance.get("target") or getattr(self.model.recipe, "target", None)

    @property
    def positive(self) -> str | None:
        """The class of interest, ready for a sentence. One such as "1" or "no" says nothing by itself."""
        if (place := getattr(self.scores, "positive", None)) is None:
            return None
        name = self.scores.classes[place]
        is_bare = name.lower() in ("yes", "no", "y", "n", "true", "false") or not name.strip("+-.0123456789")
        return named(f"{self.target} = {name}" if self.target and is_bare else name)

    def short(self, feature: str) -> str:
        """A word needs no column's name if there is only one column."""
        recipe: Any = self.model.recipe
        is_sole = recipe.kind == "table" and recipe.sole_text is not None
        return feature.removeprefix(f"{recipe.placed[0][1].name}: ") if is_sole else feature

    @property
    def held_out(self) -> dict[str, float]:
        """What tuning measured, by the names of the measures."""
        fitted, found = self.model.fitted, {}
        if fitted.curve is not None and (score := held_out_score(fitted)) is not None:
            name = fitted.curve.scoring.replace("f1_macro", "macro_f1")
            found[name.replace("neg_log_loss", "log_loss")] = -score if "neg_log_loss" in name else score
        if fitted.positive is not None and fitted.thresholds is not None:  # C was judged at another cut-off
            found = {name: value for name, value in found.items() if name.endswith(_FREE_OF_CUTOFF)}
        found |= fitted.provenance.get("held_out", {})
        of_other_class = fitted.positive not in (None, getattr(self.scores, "positive", None))
        dropped = {
            "rows",
            "positive_rows",
            *(["precision", "recall", "f1", "average_precision"] * of_other_class),
        }
        return {name: value for name, value in found.items() if name not in dropped and value is not None}


def gather(
    model: Model, examples: Examples, on_training_data: bool, path: Any, scores: Any, n_jobs: int | None
) -> Evidence:
    record, recipe = model.fitted.provenance, model.recipe
    scores = scores or evaluate(model, examples, n_jobs)
    source = None if path is None else "standard input" if str(path) == "-" else Path(path).absolute().name
    validation = record.get("validation", {})
    basis: Basis = "test"
    is_presumed = not on_training_data and path is not None and str(path) != "-"
    is_presumed &= (source, scores.n_rows) == (record.get("data"), record.get("rows"))
    if on_training_data or is_presumed:
        basis = "training"
    elif source and (validation.get("kind"), validation.get("source")) == ("data", source):
        basis = "validation"

    judge = model
    caveats: list[str] = []
    if hasattr(recipe, "has_seen") and (seen := recipe.has_seen(examples, n_jobs)).any():
        from hingeline.results.held_out import fair_judge

        if 2 * seen.sum() > len(seen):
            basis, is_presumed = "training", False
        if basis != "training":
            caveats = [
                f"{counted(int(seen.sum()), 'image')} here also trained it, which flatters the figures"
            ]
        elif len(seen) * math.prod(model.fitted.coef.shape) <= _MOST_REFIT_WORK:
            judge, caveats = fair_judge(model, examples, n_jobs)
        else:
            caveats = ["it may have learnt wrong labels by heart, which the explain command would reveal"]
        # A convnet has learnt from the labels, and random folds part groups and mix times.
        has_leak = any(each.name == "convnet" for each in getattr(recipe, "extractors", ()))
        if judge is not model and not has_leak and validation.get("kind") not in ("groups", "time"):
            asked = {"min_probability": scores.coverage and scores.coverage.min_probability}
            asked["positive"] = None if scores.positive is None else model.classes[scores.positive]
            basis, scores = "held-out", evaluate(judge, examples, n_jobs, **asked)
    return Evidence(model, examples, scores, basis, source, is_presumed, judge, caveats, n_jobs)
