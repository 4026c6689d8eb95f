"""One self-contained HTML page about a model and how it does on some data."""

import os
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from hingeline import __version__
from hingeline.base.output import atomic_write
from hingeline.base.wording import counted
from hingeline.model import Model
from hingeline.recipes.base import Examples
from hingeline.report import charts, outcomes, summary
from hingeline.report.effects import column_effects
from hingeline.report.evidence import Evidence, gather
from hingeline.report.features import class_features
from hingeline.report.mistakes import hardest
from hingeline.report.wording import breakable, clipped, named, percent, rough_percent


def write_report(
    path: str | os.PathLike[str],
    model: Model,
    examples: Examples,
    *,
    on_training_data: bool,
    source: str | os.PathLike[str] | None = None,
    evaluation: Any = None,
    n_jobs: int | None = None,
) -> None:
    """`examples` is `model.read(source)`, with labels. The page has no scripts and loads nothing.

    `evaluation` is `evaluate(model, examples, ...)`, if it is at hand or has options.
    """
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    filters: list[Any] = [breakable, clipped, counted, named, percent, rough_percent]
    environment.filters |= {each.__name__: each for each in filters}
    evidence = gather(model, examples, on_training_data, source, evaluation, n_jobs)
    page = environment.get_template("page.html").render(_content(evidence))
    with atomic_write(path) as file:
        file.write(page.encode())


def _content(evidence: Evidence) -> dict[str, Any]:
    model, scores = evidence.model, evidence.scores
    content = {
        "version": __version__,
        "evidence": evidence,
        "noun": evidence.noun,
        "fitted": model.fitted,
        "scores": scores,
        "summary": summary.summarise(evidence),
        "measures": summary.all_measures(evidence),
        "effects": column_effects(evidence),
        "features": class_features(evidence),
        "hardest": hardest(evidence),
        "tuning": charts.tuning_chart(model.fitted),
        "gap": charts.gap_chart(model.fitted),
        "recipe": model.recipe.describe(),
    }
    if model.fitted.is_multilabel:
        return content | {"labels": outcomes.label_outcomes(scores)}
    return content | {
        "classes": outcomes.class_outcomes(scores),
        "cutoffs": outcomes.cutoffs(model.fitted, scores),
        "roc": charts.roc_chart(scores),
        "precision_recall": charts.precision_recall_chart(
            scores, evidence.held_out if evidence.basis == "training" else {}
        ),
        "calibration": charts.calibration_chart(scores),
    }
