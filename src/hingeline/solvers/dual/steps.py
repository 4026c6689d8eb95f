"""Each loss's exact dual step for one row, compiled. The certificate keeps these honest.

A step finds the multipliers a that maximise ⟨a, u⟩ + dual(a) − q/2·‖gradient(a) − gradient(old)‖², where u is
the row's excesses and q says how far its own update moves them. The arguments are one-row arrays padded to
whole registers, with NO_RIVAL as the excess of the padding and the true class. A step returns the row's cost
and its share of the duality gap before the update, as lanes to be totalled.

Unless the loss is joint, the lanes are independent. They may then hold different rows, each with its own q.
"""

import math
from typing import Any, NamedTuple

from numba.extending import overload

from hingeline.base.jit import bare_inline
from hingeline.base.lanes import exceeds, exp, higher, largest, load, lower, registers_of, store, total, zeros
from hingeline.objective.losses import Loss
from hingeline.objective.losses.shapes import CrammerSinger, Hinge, Logistic, Softmax, SquaredHinge

_MOST_STEPS = 40  # of Newton's method within a row; bisection alone would be done by then
_PRECISION = 1e-2  # of that method's last step, which leaves an error of its square
_OVERSHOOT, _LOOSEST_GAP = 0.25, 1e-3  # the overshoot's own cost is this share of the goal, or of a rough one
_SMOOTH_RELAXATION = 1.15  # a row's neighbours undo part of its step
_SOLVED_BITS = 5.6  # for each byte of precision: a row's equation is solved to 70% of its digits
_LOG_BEND = 0.45  # x/(1 + 0.45x) is within 1% of log(1 + x) from 0 to 1
_NO_SLOPE = -30  # an excess whose multiplier is too small to be worth settling
_UNBOUNDED = 1e30  # and finite in float32


class MarginStep(NamedTuple):
    softness: float  # dual(a) = a − softness·a²/2
    steepest: float
    overshoot: float  # aim this far past the margin: a hinge charges in full for falling short by rounding
    relaxation: float  # steps this much longer than the best for one row do better over many
    joint: bool
    coupled: bool


class LogisticStep(NamedTuple):
    precision: float


class SoftmaxStep(NamedTuple):
    precision: float


def step_for(loss: Loss, gap: float, kink_relaxation: float) -> Any:
    """The step's type picks its code when a kernel is compiled."""
    overshoot = _OVERSHOOT * min(gap, _LOOSEST_GAP)
    return {
        Logistic: LogisticStep(_PRECISION),
        Softmax: SoftmaxStep(_PRECISION),
        SquaredHinge: MarginStep(0.5, _UNBOUNDED, 0.0, _SMOOTH_RELAXATION, loss.joint, False),
        Hinge: MarginStep(0.0, 1.0, overshoot, kink_relaxation, loss.joint, False),
        CrammerSinger: MarginStep(0.0, _UNBOUNDED, overshoot, kink_relaxation, True, True),
    }[type(loss.shape)]


def row_step(step: Any, u: Any, old: Any, new: Any, scratch: Any, q: Any, width: Any) -> Any:
    """Write the new multipliers; return the cost and the gap. Only kernels can call this."""


@overload(row_step, jit_options={"_nrt": False, "forceinline": True})
def _choose(step, u, old, new, scratch, q, width):  # type: ignore[no-untyped-def]
    chosen = {MarginStep: _margin, LogisticStep: _logistic, SoftmaxStep: _softmax}[step.instance_class]
    return lambda step, u, old, new, scratch, q, width: chosen(step, u, old, new, scratch, q, width)


@bare_inline
def _margin(step: Any, u: Any, old: Any, new: Any, scratch: Any, q: Any, width: Any) -> Any:
    """Hinge, squared hinge and Crammer-Singer. Jointly, all rivals' steps are lowered by one `level`."""
    q /= step.relaxation
    costs, gains, held, worst = zeros(u, width), zeros(u, width), zeros(u, width), zeros(u, width)
    for column in registers_of(u, width):
        violation, a = load(u, 0, column, width) + 1, load(old, 0, column, width)
        positive = higher(violation, 0)
        costs += positive * positive if step.softness else positive
        worst = higher(worst, positive)
        gains += a * (violation - a * (step.softness / 2))
        held += a
        store(scratch, 0, column, (a * q + violation + step.overshoot) * (1 / (q + step.softness)))
    costs = _as_total(largest(worst), u, width) if step.coupled else costs
    old_total, rate = total(held), zeros(u, width) + q / (q + step.softness)
    spare = max(1.0 - old_total, 0.0) if step.coupled else math.inf

    # Solve Σ new − Σ old = min(level, spare), which is piecewise linear: Newton's method, inside a bracket.
    level, low, high = 0.0, -old_total - 1e-9, math.inf
    for _ in range(_MOST_STEPS):
        taken, moving = zeros(u, width), zeros(u, width)
        for column in registers_of(u, width):
            a = load(scratch, 0, column, width) - rate * level
            moving += exceeds(a, 0) * exceeds(step.steepest, a)
            a = lower(higher(a, 0), step.steepest)
            store(new, 0, column, a)
            taken += a
        if not step.joint:
            break
        new_total = total(taken)
        surplus = new_total - old_total - min(level, spare)
        if abs(surplus) <= 2.0 ** (-_SOLVED_BITS * u.itemsize) * (new_total + old_total):
            break
        low, high = (level, high) if surplus > 0 else (low, level)
        level += surplus / max(total(rate * moving) + (level < spare), largest(rate))
        if not low < level < high:
            level = (low + high) / 2
    return costs, costs - gains


@bare_inline
def _logistic(step: Any, u: Any, old: Any, new: Any, scratch: Any, q: Any, width: Any) -> Any:
    """Solve t + q·sigmoid(t) = u + q·old, mirrored to t ≤ 0 where it is convex, by Newton's method."""
    costs, gaps = zeros(u, width), zeros(u, width)
    for column in registers_of(u, width):
        excess, a = load(u, 0, column, width), load(old, 0, column, width)
        odds = exp(lower(excess, 0 - excess))
        unlikely = odds / (odds + 1)
        slope = unlikely + exceeds(excess, 0) * (1 - unlikely * 2)
        # Rational stand-ins for the logarithms: they only tell the driver when to ask for a certificate.
        costs += higher(excess, 0) + odds / (odds * _LOG_BEND + 1)
        gaps += (a - slope) * (a - slope) / ((a + slope) * (2 - a - slope) * 0.5 + 1e-20)
        target = excess + a * q
        mirrored = exceeds(target, q / 2)
        sign = 1 - mirrored * 2
        target = target * sign + mirrored * q
        t = lower(excess * sign, 0)
        a = unlikely + exceeds(excess * sign, 0) * (0.5 - unlikely)
        for _ in range(_MOST_STEPS):
            bend = a * (1 - a)
            change = lower((target - t - a * q) / (bend * q + 1), 0 - t)
            t += change
            if largest(higher(change, 0 - change) * exceeds(t, _NO_SLOPE)) < step.precision:
                a += bend * change
                break
            odds = exp(t)
            a = odds / (odds + 1)
        store(new, 0, column, mirrored + sign * higher(a, 0))
    return costs, gaps


@bare_inline
def _softmax(step: Any, u: Any, old: Any, new: Any, scratch: Any, q: float, width: Any) -> Any:
    """Solve log p + q·(p − old) = u − level with Σ p = 1, by Newton's method on log p and the level.

    `scratch` holds log p. The true class, whose excess is 0, is carried beside the arrays as `own`.
    """
    columns = registers_of(u, width)
    top, held = zeros(u, width), zeros(u, width)
    for column in columns:
        top = higher(top, load(u, 0, column, width))
        held += load(old, 0, column, width)
    shift, own_old = largest(top), max(1.0 - total(held), 0.0)
    mass = zeros(u, width)
    for column in columns:
        odds = exp(load(u, 0, column, width) - shift)
        store(new, 0, column, odds)
        mass += odds
    own = math.exp(-shift)
    norm = total(mass) + own
    cost, own = shift + math.log(norm), own / norm
    gaps = zeros(u, width)
    for column in columns:
        p, a = load(new, 0, column, width) * (1 / norm), load(old, 0, column, width)
        gaps += (p - a) * (p - a) / (p + a + 1e-20)  # near the Kullback-Leibler divergence, with no logarithm
        store(new, 0, column, p)
        store(scratch, 0, column, load(u, 0, column, width) - cost)
    gap = total(gaps) + (own - own_old) ** 2 / (own + own_old + 1e-20)

    log_own, level, rivals = -cost, cost, 1.0 - own
    for _ in range(_MOST_STEPS):
        residual, softness = zeros(u, width), zeros(u, width)
        for column in columns:
            p = load(new, 0, column, width)
            error = load(u, 0, column, width) - load(scratch, 0, column, width) - level
            share = p / (p * q + 1)
            residual += share * (error - (p - load(old, 0, column, width)) * q)
            softness += share
        own_error, own_share = -log_own - level - q * (own - own_old), own / (own * q + 1)
        rise = (total(residual) + own_share * own_error + rivals + own - 1) / (
            total(softness) + own_share + 1e-30
        )
        level += rise
        own_change = (own_error - rise) / (own * q + 1)
        log_own = min(log_own + own_change, 0.0)
        own = math.exp(log_own)
        mass, unsettled = zeros(u, width), zeros(u, width)
        for column in columns:
            p, log_p = load(new, 0, column, width), load(scratch, 0, column, width)
            error = load(u, 0, column, width) - log_p - level - (p - load(old, 0, column, width)) * q
            change = error / (p * q + 1)
            log_p = lower(log_p + change, 0)
            after = exp(log_p)
            store(scratch, 0, column, log_p)
            store(new, 0, column, after)
            mass += after
            unsettled += (after - p) * lower(higher(change, -1), 1)
        rivals = total(mass)
        if total(unsettled) + own * own_change**2 < step.precision * min(rivals, 1 / q):
            break
    for column in columns:
        store(new, 0, column, load(new, 0, column, width) * (1 / (rivals + own)))
    return _as_total(cost, u, width), _as_total(gap, u, width)


@bare_inline
def _as_total(value: float, like: Any, width: Any) -> Any:
    return zeros(like, width) + value / len(width)
