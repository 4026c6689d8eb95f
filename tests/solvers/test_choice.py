"""Which solver `auto` starts with, and the pairings that are refused."""

from contextlib import contextmanager
from itertools import groupby, takewhile

import numpy as np
import pytest
import torch
from oracle import blobs, one_hot_fields, word_counts
from scipy import sparse
from scipy.optimize import minimize
from tags_sample import tagged

from hingeline import InputError, LinearClassifier
from hingeline.base.arrays import at_least, at_most, namespace
from hingeline.data.tags import Tags
from hingeline.fitting.fit import posed
from hingeline.fitting.tags.blocks import posed_tags
from hingeline.objective.losses.shapes import SHAPES, Shape
from hingeline.settings import LOSSES, SOLVERS, Settings
from hingeline.solvers import choice
from hingeline.solvers.contract import Goal
from hingeline.solvers.driver import _relay, solve

L1, OVR = {"l1_ratio": 1}, {"multiclass": "ovr"}


def dense(*shape):
    return lambda: blobs(*shape)


def words(n_features=2000, offset=0, layout=sparse.csr_array):
    def make():
        X, y = blobs(600, n_features, 3, density=0.02)
        return layout(np.c_[X, offset + X[:, 0]]), y

    return make


def tall_words():
    X = sparse.random_array((4000, 2000), density=0.005, rng=0, format="csr")
    return X, np.arange(4000) % 2


def short_vocabulary(n_classes):
    X = sparse.random_array((4000, 300), density=0.1, rng=0, format="csr")
    return X, np.arange(4000) % n_classes


def repeated_fields():
    X, y = one_hot_fields(9000, (3, 40, 600))
    return sparse.hstack([X] * 4, "csr"), y


def nested_fields():
    """Towns, and the county of each."""
    X, y = one_hot_fields(9000, (3, 40, 2000))
    counties = sparse.csr_array((np.ones(9000), X.indices[2::3] % 50, np.arange(9001)))
    return sparse.hstack([X, counties], "csr"), y


def on_a_device():
    X, y = blobs(100, 5, 2)
    return torch.asarray(X), y


@contextmanager
def problem_of(X, y, settings):
    if np.ndim(y) == 1:
        with posed(X, y, settings) as (problem, _):
            yield problem
    else:
        with posed_tags(X, Tags.of_matrix(y), settings) as tagging:
            yield tagging.problem(np.arange(y.shape[1]), tagging.weights, tagging.shared.team)


# The data, the settings, and the position of the rule that decides, or None if none applies.
CASES = {
    "tiny": (dense(100, 5, 3), {}, 0, "interior"),
    "tiny, L1": (dense(100, 5, 3), L1, 0, "interior"),
    "few shots of wide rows": (dense(25, 384, 5), {}, 0, "interior"),
    "tiny hinge": (dense(100, 5, 3), {"loss": "hinge"}, 1, "interior"),
    "hinge under weak L1": (dense(1500, 32, 12), {"loss": "crammer_singer", "C": 10, **L1}, 2, "interior"),
    "tiny hinge, cut short": (dense(100, 5, 3), {"loss": "hinge", "max_iter": 50}, 3, "newton"),
    "small and wide under strong L1": (dense(40, 1000, 2), {"C": 0.1, **L1}, 3, "newton"),
    "tags with few features": (lambda: tagged(3000, 60, 16), {"loss": "squared_hinge"}, 4, "dual"),
    "stiff tags": (lambda: tagged(3000, 60, 16), {"loss": "squared_hinge", "C": 100}, None, "newton"),
    "text, L1": (words(), L1, 7, "coordinate"),
    "few sparse columns, hinge, L1": (
        lambda: short_vocabulary(2),
        {"loss": "hinge", "C": 0.01, **L1},
        7,
        "coordinate",
    ),
    "text stored dense, L1": (words(layout=np.array), L1, 7, "coordinate"),
    "text": (words(), {}, 6, "dual"),
    "text, elastic net": (words(), {"l1_ratio": 0.5}, 6, "dual coordinate"),
    "one-vs-rest hinge of many classes": (dense(3000, 20, 26), {"loss": "hinge", **OVR}, 9, "dual"),
    "tall text": (tall_words, {"C": 0.01}, 6, "dual"),
    "tall text at a large C": (tall_words, {"C": 100}, 6, "dual"),
    "tall text under a hinge": (tall_words, {"C": 100, "loss": "hinge"}, 6, "dual"),
    "one-hot fields": (lambda: one_hot_fields(5000, (3, 40, 2000)), {}, 5, "newton"),
    "fields that repeat each other": (repeated_fields, {}, 6, "dual"),
    "a field that another decides": (nested_fields, {}, 6, "dual"),
    "joint hinge on fields": (lambda: one_hot_fields(5000, (3, 40, 600), 4), {"loss": "hinge"}, 6, "dual"),
    "few words in several classes": (lambda: short_vocabulary(6), {}, 6, "dual"),
    "few words in two classes": (lambda: short_vocabulary(2), {}, None, "newton"),
    "a multiplier for each of very many classes": (dense(12_000, 16, 3000), {}, None, "newton"),
    "many classes of embeddings": (dense(600, 384, 30), {}, 9, "dual"),
    "a soft table too small to repay a kernel": (dense(850, 180, 4), {"C": 0.0001}, None, "newton"),
    "joint hinge": (dense(2000, 40, 5), {"loss": "hinge"}, 9, "dual"),
    "wide one-vs-rest hinge": (dense(1000, 300, 3), {"loss": "hinge", **OVR}, 8, "dual"),
    "tall hinge": (dense(20_000, 20, 2), {"loss": "hinge"}, 8, "dual"),
    "hinge with few rows for each column": (dense(2000, 150, 2), {"loss": "hinge"}, 8, "dual"),
    "soft thin hinge": (dense(20_000, 20, 2), {"loss": "hinge", "C": 0.001}, 8, "dual"),
    "soft hinge": (dense(8000, 300, 2), {"loss": "hinge", "C": 0.001}, 9, "dual"),
    "hinge on few rows": (dense(400, 1000, 2), {"loss": "hinge", "C": 0.1}, 9, "dual"),
    "hinge on few sparse columns": (lambda: one_hot_fields(20_000, (3, 40)), {"loss": "hinge"}, 6, "dual"),
    "tall": (dense(20_000, 20, 3), {}, None, "newton"),
    "tall, L1": (dense(20_000, 20, 3), L1, None, "newton"),
    "tall hinge under weak L1": (dense(100_000, 5, 2), {"loss": "hinge", **L1}, None, "newton"),
    "tall one-vs-rest hinge": (dense(3000, 20, 5), {"loss": "hinge", **OVR}, 8, "dual"),
    "few sparse columns": (lambda: one_hot_fields(20_000, (3, 40)), {}, None, "newton"),
    "text beside a timestamp": (words(offset=1e9), {}, 6, "dual"),
    "word counts": (lambda: word_counts(300, 3000), {}, 6, "dual"),
    "on a device": (on_a_device, {}, 3, "newton"),
}


@pytest.mark.parametrize("case", CASES)
def test_the_table(case):
    make, options, place, name = CASES[case]
    with problem_of(*make(), settings := Settings(**options)) as problem:
        assert choice.rule_for(problem, settings) is (None if place is None else choice.RULES[place])
        names = [solver.name for solver in choice.solvers_for(problem, settings)]
    assert names == list(dict.fromkeys([*name.split(), "newton"]))


@pytest.mark.parametrize(
    ("loss", "has_room", "name"),
    [("hinge", True, "dual"), ("hinge", False, "newton"), ("softmax", True, "newton")],
)
def test_only_a_margin_is_worth_a_large_copy(loss, has_room, name, monkeypatch):
    monkeypatch.setattr(choice, "MOST_COPIED_VALUES", 0)
    monkeypatch.setattr(choice, "fits_in_memory", lambda _: has_room)
    with problem_of(*blobs(600, 384, 30), settings := Settings(loss=loss)) as problem:
        assert choice.solvers_for(problem, settings)[0].name == name


def solvers_in_turn(X, y, start=None, **options):
    """Each with the count of its steps, up to the first that expects a certificate."""
    with problem_of(X, y, settings := Settings(**options)) as problem:
        steps = takewhile(lambda step: step[1].gap > 1e-4, _relay(problem, settings, start, Goal(1e-4)))
        return [(name, len(list(run))) for name, run in groupby(name for name, _ in steps)]


@pytest.mark.parametrize("loss", ["softmax", "squared_hinge"])
def test_newton_gives_way_only_where_the_classes_lie_far_apart(loss):
    apart, mixed = (blobs(8000, 100, 12, separation=separation) for separation in (2, 0.2))
    (first, _), (second, _) = solvers_in_turn(*apart, loss=loss)
    assert (first, second) == ("newton", "dual")
    assert [name for name, _ in solvers_in_turn(*mixed, loss=loss)] == ["newton"]
    auto, newton = (LinearClassifier(loss, solver=solver).fit(*apart) for solver in ("auto", "newton"))
    assert (auto.solver_, newton.solver_) == ("dual", "newton")
    assert auto.gap_ <= 1e-4 and auto.objective_ == pytest.approx(newton.objective_, rel=2e-4)


def test_dual_gives_way_at_once_where_the_labels_are_noise():
    noise = blobs(8000, 100, 30, separation=0)
    (first, n_sweeps), (second, _) = solvers_in_turn(*noise, loss="squared_hinge", C=0.001)
    assert (first, second) == ("dual", "newton") and n_sweeps <= 2


def test_dual_gives_way_where_an_elastic_net_holds_the_weights_at_zero():
    wide = blobs(400, 3000, 2, separation=0.05)
    (first, n_sweeps), (second, _) = solvers_in_turn(*wide, C=0.1, l1_ratio=0.5)
    assert (first, second) == ("dual", "newton") and n_sweeps <= 2
    assert [name for name, _ in solvers_in_turn(*wide, C=0.1)] == ["dual"]


@pytest.mark.parametrize(("separation", "C", "name"), [(2, 1, "dual"), (0, 0.001, "newton")])
def test_the_last_fit_of_a_path_spares_the_next_a_false_start(separation, C, name):
    X, y = blobs(8000, 100, 30, separation=separation)
    with problem_of(X, y, settings := Settings("squared_hinge", C=C / 2)) as problem:
        start = solve(problem, settings).state.bare().moved(problem.at(C))
    assert [name for name, _ in solvers_in_turn(X, y, start, loss="squared_hinge", C=C)] == [name]


def test_a_rough_fit_is_spared_the_rotation():
    with problem_of(*blobs(20_000, 20, 2), settings := Settings(loss="hinge")) as problem:
        assert [solver.name for solver in choice.solvers_for(problem, settings, is_rough=True)] == ["newton"]


def test_every_rule_and_name_is_known():
    assert {case[2] for case in CASES.values()} == {*range(len(choice.RULES)), None}
    assert {solver.name for solver in choice.SOLVERS} == set(SOLVERS) - {"auto"}
    assert tuple(SHAPES) == LOSSES


@pytest.mark.parametrize(
    ("make", "options", "message"),
    [
        (dense(30, 3, 2), {"solver": "dual", **L1}, "'dual' needs l1_ratio below 1.* 'coordinate'"),
        (dense(30, 3, 2), {"solver": "coordinate"}, "'coordinate' needs l1_ratio above 0.* 'dual'"),
        (
            on_a_device,
            {"solver": "sgd"},
            "'sgd' needs the data in this computer's memory.* 'auto', 'newton'$",
        ),
    ],
)
def test_a_bad_pairing_is_refused_with_the_solvers_that_would_do(make, options, message):
    with pytest.raises(InputError, match=message):
        LinearClassifier(**options).fit(*make())


class Exponential(Shape):
    """e^u"""

    name = "exponential"
    steepest = np.inf

    def at(self, u):
        costs = namespace(u).exp(at_most(u, 30))
        return costs, costs

    def curvature(self, a):
        return a

    def dual(self, a):
        return a - a * namespace(a).log(at_least(a, 1e-300))


@pytest.fixture
def new_loss(monkeypatch):
    monkeypatch.setitem(SHAPES, "exponential", (Exponential(), Exponential()))
    monkeypatch.setattr("hingeline.settings.LOSSES", tuple(SHAPES))


@pytest.mark.parametrize("solver", ["auto", "newton", "interior"])
def test_a_new_smooth_loss_needs_only_a_shape(solver, new_loss):
    X, y = blobs(80, 4, 2)
    best = minimize(lambda w: np.exp((1 - 2 * y) * (X @ w[1:] + w[0])).sum() + w[1:] @ w[1:] / 2, np.zeros(5))
    clf = LinearClassifier("exponential", solver=solver).fit(X, y)
    assert clf.gap_ < 1e-9 and clf.objective_ == pytest.approx(best.fun, rel=1e-8)


def test_a_new_loss_never_gets_the_dual_step_of_another(new_loss):
    X, y = words()()
    assert LinearClassifier("exponential").fit(X, y).solver_ == "newton"
    with pytest.raises(InputError, match=r"'dual' needs a loss with a compiled dual step.*'exponential'"):
        LinearClassifier("exponential", solver="dual").fit(X, y)


@pytest.mark.parametrize(("is_separable", "name"), [(True, "dual"), (False, "newton")])
def test_newton_gives_way_on_fields_when_few_rows_stay_curved(is_separable, name):
    X, y = one_hot_fields(20_000, (3, 40, 2000))
    y = X.indices[1::3] % 2 if is_separable else y
    with problem_of(X, y, settings := Settings(loss="squared_hinge")) as problem:
        assert choice.rule_for(problem, settings).solver is None
    clf = LinearClassifier("squared_hinge").fit(X, y)
    assert clf.solver_ == name and clf.gap_ <= clf.tol
