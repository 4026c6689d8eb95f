"""The solvers' optional mechanisms, and how to switch each off from outside. The product has no switches."""

import pkgutil
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np

NEVER = 1 << 60


class Mechanism(NamedTuple):
    """Names are dotted paths below `hingeline.solvers`."""

    sign: str  # a function that runs only when the mechanism is in use
    switch: str
    off: Any  # the value of `switch` that turns it off


def _nothing(*_, **__):
    return None


def _unaffordable(*_):
    return _named("curvature.ledger.Price")(1, NEVER)


def _instead(name):
    return lambda *args: _named(name)(*args)


def _named(name):
    return pkgutil.resolve_name(f"hingeline.solvers.{name}")


_PRECONDITIONERS, _BLOCKS = "curvature.preconditioners", "proximal.block_model"
_COLUMNS, _MOVES = "proximal.column_model", "proximal.field_moves"
_CURVATURES, _PART, _PULL = "curvature.hessians.Curvatures", "dual.part.Part", "dual.pull.Pull"

MECHANISMS = {
    "span": Mechanism("span.Span.outward", "span.WIDE", NEVER),
    "sample-start": Mechanism("primal.sample_start._sample", "primal.sample_start._FEWEST_ROWS", NEVER),
    "screening": Mechanism("probe.Probe.noting_near_rows", "primal.anchors._FEWEST_SCREENED_VALUES", NEVER),
    "sketch": Mechanism(f"{_CURVATURES}.times", f"{_PRECONDITIONERS}._CORRELATED", NEVER),
    # This takes "class-means" with it, and the Gram matrix of a two-class problem with over 5,800 columns.
    "shared": Mechanism(
        f"{_PRECONDITIONERS}.in_shares_of_classes", f"{_PRECONDITIONERS}._MOST_SHARED_FEATURES", 0
    ),
    "class-means": Mechanism(
        f"{_PRECONDITIONERS}.about_class_means", f"{_PRECONDITIONERS}._MANY_CLASSES", NEVER
    ),
    "modes": Mechanism(f"{_PRECONDITIONERS}.slow_modes", "curvature.modes._SLOW", 0),
    "whole": Mechanism(f"{_PRECONDITIONERS}._whole", f"{_PRECONDITIONERS}._MOST_WHOLE_WEIGHTS", 0),
    "rare-columns": Mechanism(
        f"{_CURVATURES}.missed", f"{_CURVATURES}.missed", lambda _, sampled: np.zeros(sampled.shape)
    ),
    "sparse-grams": Mechanism("curvature.costs._stored_row_cost", "curvature.costs._SCATTER", NEVER),
    "stages": Mechanism("proximal.stages.first_within", "proximal.stages._NOISE", 0),
    "l1-whole": Mechanism(f"{_BLOCKS}.whole_price", f"{_BLOCKS}.BlockModel._renew_whole", _nothing),
    "pairs": Mechanism(f"{_CURVATURES}.write_hessian_by_pairs", f"{_BLOCKS}.pairs_price", _unaffordable),
    "bfgs-blocks": Mechanism(f"{_BLOCKS}.BlockModel.remember", f"{_BLOCKS}.BlockModel.remember", _nothing),
    "faces": Mechanism("proximal.lasso._solve_on_signs", "proximal.lasso._solve_on_signs", _nothing),
    "columns": Mechanism("proximal.newton._sweep_ratio", "proximal.newton._sweep_ratio", lambda *_: 0),
    "blocks-on-columns": Mechanism(
        "proximal.newton._block_step_cost", "proximal.newton._block_step_cost", lambda *_: NEVER
    ),
    "dual-repair": Mechanism(f"{_COLUMNS}.repaired_witness", f"{_COLUMNS}._MEAN_SHARE", -1.0),
    "momentum": Mechanism(f"{_COLUMNS}._Momentum.carry_on", f"{_COLUMNS}._Momentum.carry_on", _nothing),
    "field-moves": Mechanism(f"{_MOVES}.FieldMoves.improve", f"{_MOVES}._LEAST_COVERAGE", NEVER),
    "fields": Mechanism("curvature.fields.Fields.apart", "curvature.fields._ROUNDING", -1),
    "empty-columns": Mechanism("subset.Subset", "subset._VALUES_A_COLUMN", 0),
    "projection": Mechanism("stopping.projected", "projection._HUGE", np.inf),
    "pull": Mechanism("dual.pull.Pull.hold", "dual.relief.repays_a_pull", lambda _: False),
    "pull-momentum": Mechanism(f"{_PULL}.move", "dual.pulled_part._KEEPING_UP", 0),
    "centring": Mechanism("subset._Centred", "subset._OFFSET", np.inf),
    "batches": Mechanism("dual.part.sweep_in_batches", "dual.part.goes_in_batches", lambda _: False),
    "rows-under-l1": Mechanism("proximal.under_a_pull", "proximal._suits_rows", lambda *_, **__: False),
    "uncut": Mechanism(
        "proximal.growing._spares_little", "proximal.growing._spares_little", lambda *_: False
    ),
    "release": Mechanism(f"{_PULL}.release", "dual.pulled_part._FIRST_SHARE", 1.0),
    "freezing": Mechanism(f"{_PULL}.move", "dual.pull._FREEZING", 1.0),
    "margin-rounds": Mechanism(
        "dual.pulled_part.PulledPart._visit_margin", "dual.pulled_part._MOST_ROUNDS", 0
    ),
    "axes": Mechanism("dual.axes._axes", "choice._has_a_few_dense_hinges", lambda _: False),
    "row-threads": Mechanism("dual.ascent.stiffness", "dual.ascent._row_threads", lambda *_: 1),
    "polish": Mechanism(f"{_PART}._polish", f"{_PART}._polish", _nothing),
    "revisits": Mechanism(f"{_PART}._revisit", f"{_PART}._revisit", _nothing),
    "by-rows": Mechanism(
        "interior.systems.by_rows", "interior.systems.by_rows", _instead("interior.systems.by_class")
    ),
    "lengthening": Mechanism(
        "interior.point.InteriorPoint._lengthened", "interior.point._WORTH_LENGTHENING", 1
    ),
    "corrections": Mechanism("interior.steps._centred", "interior.steps._CORRECTIONS", 0),
}


@contextmanager
def switched_off(name):
    with ExitStack() as stack:
        if name:
            stack.enter_context(patch(f"hingeline.solvers.{MECHANISMS[name].switch}", MECHANISMS[name].off))
        yield


@contextmanager
def watched(names):
    """Gives a set, which gains each of these mechanisms as it is used."""
    used = set()

    def noting(name, function):
        def noted(*args, **options):
            used.add(name)
            return function(*args, **options)

        return noted

    with ExitStack() as stack:
        for name in names:
            sign = MECHANISMS[name].sign
            stack.enter_context(patch(f"hingeline.solvers.{sign}", noting(name, _named(sign))))
        yield used
