"""Is a gradient right? Compare it with the slopes measured by nudging one coordinate at a time."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hingeline.base.arguments import require_choice, require_count, require_number
from hingeline.errors import InputError
from hingeline.lab.functions import Function
from hingeline.lab.objective import Objective, shaped_like
from hingeline.lab.units import Units


class Slopes(NamedTuple):
    backward: float
    forward: float
    noise: float  # how wrong rounding alone can make them

    @property
    def centred(self) -> float:
        return (self.backward + self.forward) / 2


@dataclass(frozen=True)
class Coordinate:
    name: str
    index: tuple[int, ...]  # for an objective, b is the column after W's last
    analytic: float
    forward: float
    centred: float
    error: float  # relative, between analytic and centred
    verdict: str  # "ok", "kink" or "bug"


@dataclass(frozen=True, repr=False)
class GradientCheck:
    coordinates: list[Coordinate]

    @property
    def worst(self) -> Coordinate:
        """The largest error among the bugs, else among the kinks, else among all."""
        return max(self.coordinates, key=lambda at: (("ok", "kink", "bug").index(at.verdict), at.error))

    @property
    def relative_error(self) -> float:
        return self.worst.error

    @property
    def verdict(self) -> str:
        return self.worst.verdict

    @property
    def ok(self) -> bool:
        """A kink is no fault."""
        return self.verdict != "bug"

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        worst = self.worst
        share = f"{sum(at.verdict == worst.verdict for at in self.coordinates)} of {len(self.coordinates)}"
        finding = {
            "ok": f"the gradient is right at {share} coordinates",
            "kink": f"{share} coordinates are at or beside a kink; the gradient is a valid slope there",
            "bug": f"the gradient is wrong at {share} coordinates",
        }[worst.verdict]
        slopes = f"analytic {worst.analytic:.8g}, centred {worst.centred:.8g}, forward {worst.forward:.8g}"
        return f"{worst.verdict}: {finding}\nworst: {worst.name}, relative error {worst.error:.1e} ({slopes})"


class _Probe:
    """A function of one array, nudged about one point."""

    def __init__(self, function: Callable[[np.ndarray], Any], point: np.ndarray, h: float | None) -> None:
        self.function, self.point = function, point
        value = np.asarray(function(point.copy()))
        if not np.isfinite(value).all():
            raise InputError(f"the function must return one finite number at this point, not {value}")
        self.value = float(value.item())
        self.epsilon = float(np.finfo(value.dtype if value.dtype.kind == "f" else float).eps)
        self.magnitude = abs(self.value)
        if h is not None:
            require_number("h", h)
        # The cube root balances a centred difference's rounding error against its truncation error.
        self.steps = np.full(point.shape, h or self.epsilon ** (1 / 3)) * (
            1 if h else np.maximum(abs(point), 1)
        )

    def slope(self, index: tuple[int, ...], h: float) -> float:
        nudged = self.point.copy()
        nudged[index] += h
        moved = nudged[index] - self.point[index]  # which rounding makes a little different from h
        return float((np.asarray(self.function(nudged)).item() - self.value) / moved)

    def slopes(self, index: tuple[int, ...], h: float) -> Slopes:
        return Slopes(self.slope(index, -h), self.slope(index, h), 8 * self.epsilon * self.magnitude / h)


def numerical_gradient(
    function: Any, point: Any, b: Any = None, *, h: float | None = None, method: str = "centred"
) -> Any:
    """The slopes of an objective at (W, b), as `gradient` returns them, or of any function of an array."""
    require_choice("method", method, ("centred", "centered", "forward"))
    probe, indices = _probe(function, point, b, h)
    slopes = np.zeros_like(probe.point)
    for index in indices:
        step = probe.steps[index]
        slopes[index] = probe.slope(index, step) if method == "forward" else probe.slopes(index, step).centred
    if not isinstance(function, Objective):
        return slopes
    d_W, d_b = function.split(slopes)
    return shaped_like(point, d_W), d_b


def check_gradient(
    function: Any,
    point: Any = None,
    b: Any = None,
    *,
    gradient: Any = None,
    samples: int | None = None,
    h: float | None = None,
    tolerance: float = 1e-5,
    seed: int = 0,
) -> GradientCheck:
    """Compare the analytic gradient with numerical ones, on every coordinate or on `samples` of them.

    `check_gradient(cost, W, b)` checks an objective, by default at a random point. For any other function of
    an array, `check_gradient(f, x, gradient=df)`, where `df` is a function or its value at `x`. Leave it
    out if `f` returns (value, gradient).
    """
    require_number("tolerance", tolerance)
    random = np.random.default_rng(seed)
    if isinstance(function, Objective):
        if point is None:
            noise = random.standard_normal(function.join(*function.zeros()).shape)
            point, b = function.split(Units(function).move(noise) / math.sqrt(noise.shape[1]))
        probe, indices = _probe(function, point, b, h)
        found = function.gradient if gradient is None else gradient
        analytic = function.join(*(found(*function.split(probe.point.copy())) if callable(found) else found))
    else:
        plain = Function(function, gradient)
        if point is None or callable(point) or not plain.has_gradient(np.array(point, dtype=float)):
            raise InputError(
                "check a function with check_gradient(function, point, gradient=...), "
                "or have it return (value, gradient)"
            )
        probe, indices = _probe(function, point, b, h)
        analytic = plain.gradient_at(probe.point)

    if samples is not None:
        require_count("samples", samples)
        indices = [indices[at] for at in sorted(random.permutation(len(indices))[:samples])]
    # A small value may be a difference of large terms, and then it carries their rounding.
    probe.magnitude += float(abs(np.nan_to_num(analytic, posinf=0, neginf=0) * probe.point).sum())
    return GradientCheck(
        [_judge(probe, _name(function, index), index, float(analytic[index]), tolerance) for index in indices]
    )


def _judge(probe: _Probe, name: str, index: tuple[int, ...], analytic: float, tolerance: float) -> Coordinate:
    h = float(probe.steps[index])
    slopes = probe.slopes(index, h)
    miss = analytic - slopes.centred
    size = max(abs(analytic), abs(slopes.centred), slopes.noise / tolerance)
    error = math.inf if not math.isfinite(miss) else abs(miss) / size if miss else 0.0

    def found(verdict: str) -> Coordinate:
        return Coordinate(name, index, analytic, slopes.forward, slopes.centred, error, verdict)

    if error <= tolerance or error == math.inf:
        return found("ok" if error <= tolerance else "bug")
    # On a smooth function, half the step leaves a quarter of the miss: the step was at fault.
    if abs(4 * (analytic - probe.slopes(index, h / 2).centred) - miss) < abs(miss) / 20:
        return found("ok")
    # A right gradient stays between the slopes on the left and on the right, however closely one looks.
    close = slopes
    for _ in range(3):
        if 100 * close.noise < abs(miss):
            h /= 10
            close = probe.slopes(index, h)
    slack = close.noise + tolerance * size
    between = (
        min(close.backward, close.forward) - slack <= analytic <= max(close.backward, close.forward) + slack
    )
    return found("kink" if between else "bug")


def _probe(function: Any, point: Any, b: Any, h: float | None) -> tuple[_Probe, list[tuple[int, ...]]]:
    """With the coordinates that are free to move."""
    if not isinstance(function, Objective):
        if b is not None:
            raise InputError("b goes with an Objective: another function takes one array")
        probe = _Probe(Function(function), np.array(point, dtype=float), h)
        return probe, list(np.ndindex(probe.point.shape))
    cost = function
    probe = _Probe(cost.value_at, cost.join(point, 0.0 if b is None else b), h)
    if h is None:  # the weight of a column of large values needs a small nudge
        probe.steps = np.broadcast_to(1e-5 / np.maximum(np.append(Units(cost).size, 1), 1), probe.point.shape)
    return probe, list(np.ndindex(cost.shape[0], cost.shape[1] + cost.fit_intercept))


def _name(function: Any, index: tuple[int, ...]) -> str:
    if not isinstance(function, Objective):
        return f"x{list(index) or ''}"
    return f"b[{index[0]}]" if index[1] == function.shape[1] else f"W{list(index)}"
