"""Estimates of the Hessian, against differences of the gradient."""

import numpy as np
import pytest
from oracle import blobs
from scipy import sparse

from hingeline.fitting.fit import posed
from hingeline.settings import LOSSES, Settings
from hingeline.solvers.curvature.factors import Inverse
from hingeline.solvers.curvature.hessians import Curvatures
from hingeline.solvers.curvature.joint import add_joint_hessian, link_factors
from hingeline.solvers.curvature.modes import slow_modes
from hingeline.solvers.proximal.working_set import working_set
from hingeline.solvers.smoothed import Smoothed


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("layout", [np.array, sparse.csr_array])
def test_each_way_to_a_joint_hessian(loss, layout, as_if_large):
    X, y = blobs(60, 5, 4, density=0.4)
    random = np.random.default_rng(0)
    theta, chosen = random.normal(size=(6, 4)), random.random((6, 4)) < 0.7
    chosen[:, 2] = False
    with posed(layout(X), y, Settings(loss=loss, l1_ratio=1, n_jobs=2), 1.0 + y) as (problem, _):
        smooth = Smoothed.of(problem, None, 64)
        steps = 1e-6 * np.eye(24)[chosen.T.ravel()].reshape(-1, 4, 6).mT
        changes = [smooth.evaluate(theta + h).gradient - smooth.evaluate(theta - h).gradient for h in steps]
        expected = np.array([change.T[chosen.T] / 2e-6 for change in changes])
        curvatures, by_pairs = Curvatures(smooth.evaluate(theta), "links", 10**12), np.empty_like(expected)
        curvatures.write_hessian_by_pairs(chosen, by_pairs)
        for hessian in (curvatures.hessian(chosen), by_pairs):
            np.testing.assert_allclose(hessian, expected, atol=1e-6)


@pytest.mark.parametrize("loss", LOSSES)
def test_a_block_for_each_class_and_for_any_mixture_of_them(loss, as_if_large):
    random, (X, y) = np.random.default_rng(0), blobs(60, 5, 4)
    theta, modes = random.normal(size=(6, 4)), random.normal(size=(4, 2))
    with posed(X, y, Settings(loss=loss, n_jobs=2), 1.0 + y) as (problem, _):
        curvatures = Curvatures(Smoothed.of(problem, None, 64).evaluate(theta), "links", 10**12)
        hessian, links = curvatures.hessian(np.ones((6, 4), bool)).reshape(4, 6, 4, 6), curvatures.links()
        curvatures.add_modes(modes)
        for block, mixture in enumerate([*np.eye(4), *modes.T]):
            expected = np.einsum("k,kilj,l->ij", mixture, hessian, mixture)
            np.testing.assert_allclose(curvatures.gram(block), expected, atol=1e-9)
    np.testing.assert_allclose(np.diag(links.sum(axis=1)) - links, hessian[:, -1, :, -1], atol=1e-9)


def test_the_slow_mode_sets_two_groups_of_confused_classes_against_each_other():
    sides = np.array([1, -1, 1, 1, -1, -1])
    links = np.where(np.outer(sides, sides) > 0, 1, 0.01) * (1 - np.eye(6))
    (mode,) = slow_modes(links).T
    np.testing.assert_allclose(mode * np.sign(mode[0]), sides / np.sqrt(6))


@pytest.mark.parametrize("links", [1 - np.eye(6), np.zeros((6, 6))], ids=["all alike", "no curvature"])
def test_classes_with_no_groups_have_no_slow_mode(links):
    assert slow_modes(links).shape == (6, 0)


@pytest.mark.parametrize("once", [False, True])
@pytest.mark.parametrize("size", [2, 7, 300])
def test_a_singular_matrix_is_inverted_on_its_range(once, size):
    step = Inverse(np.ones((size, size)), np.zeros(size), once=once).times(np.ones((size, 1)))
    assert step.sum() == pytest.approx(1)


shared_or_not = pytest.mark.parametrize("columns", [[np.ones((1, 1))] * 3, list(np.ones((3, 1, 1)))])


@shared_or_not
def test_a_dominant_class_keeps_its_digits(columns):
    hessian = np.zeros((3, 3))
    add_joint_hessian(columns, link_factors(np.array([[1e20, 1, 2]]), coupled=True), None, hessian)
    np.testing.assert_allclose(hessian, [[3, -1, -2], [-1, 1, 0], [-2, 0, 2]], atol=1e-12)


@shared_or_not
def test_the_true_class_has_no_link_with_itself(columns):
    hessian = np.zeros((3, 3))
    add_joint_hessian(columns, np.array([[7.0, 1, 2]]), np.array([0]), hessian)
    np.testing.assert_allclose(hessian, [[3, -1, -2], [-1, 1, 0], [-2, 0, 2]])


def test_a_working_set_keeps_the_weights_in_use_and_adds_the_worst_violators():
    X, y = blobs(40, 200, 2)
    with posed(X / X.std(axis=0), y, Settings(l1_ratio=1)) as (problem, _):
        theta = np.zeros((201, 1))
        theta[:20] = 1e-3
        here = Smoothed.of(problem, None, 64).evaluate(theta)
    chosen, steepness = working_set(here, spare=1)[:, 0], np.abs(here.gradient[20:-1, 0])
    assert chosen[:20].all() and chosen[-1] and chosen.sum() == 42
    assert steepness[chosen[20:-1]].min() > steepness[~chosen[20:-1]].max()
