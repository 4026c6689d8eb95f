"""Four ways down the same objective, from blind to exact. Each takes an `Objective` and returns a `Run`."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from hingeline.base.arguments import require_choice, require_count, require_number
from hingeline.base.threads import team
from hingeline.errors import InputError
from hingeline.lab.checking import numerical_gradient
from hingeline.lab.functions import Function
from hingeline.lab.objective import Objective
from hingeline.lab.runs import Clock, Points, Record, Run, follow
from hingeline.lab.units import OwnUnits, Units
from hingeline.objective.losses import make_loss
from hingeline.settings import Settings

_BATCH_VALUES = 1 << 24  # guesses are scored together, until their scores or weights are this many
_TRAIL_VALUES = 1_000_000  # past this, noting every minibatch's point would be a large part of the wait

# From the epochs done so far to a factor on the step.
SCHEDULES: dict[str, Callable[[float], float]] = {
    "constant": lambda epochs: 1.0,
    "sqrt": lambda epochs: 1 / math.sqrt(1 + epochs),
    "inverse": lambda epochs: 1 / (1 + epochs),
}


def random_search(
    cost: Objective,
    *,
    guesses: int = 1000,
    local: bool = False,
    step: float | None = None,
    start: Any = None,
    seed: int = 0,
    name: str | None = None,
) -> Run:
    """Add Gaussian noise of size `step` to the start or, if `local`, to the best point so far."""
    _require_objective(cost)
    require_count("guesses", guesses)
    origin = _starting_point(cost, start, step)
    random = np.random.default_rng(seed)

    def noises() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Scores are linear in the point, so one matrix product serves many guesses, local ones too."""
        units = Units(cost) if step is None else None
        at_once = min(max(1, _BATCH_VALUES // (len(origin) * max(cost.X.shape))), 32)
        for done in range(0, guesses, at_once):
            batch = random.standard_normal((min(at_once, guesses - done), *origin.shape))
            batch[..., -1] *= cost.fit_intercept
            batch = units.move(batch) / math.sqrt(origin.shape[1]) if units else batch
            W, b = cost.split(batch.reshape(-1, origin.shape[1]))
            scores = W @ cost.X.T
            scores += b[:, None]
            yield from zip(batch, scores.reshape(len(batch), len(origin), -1).mT, strict=True)

    def points() -> Points:
        W, b = cost.split(origin)
        size, base, base_scores = step or 1.0, origin, cost.X @ W.T + b
        best, lowest = origin, math.inf
        if local:  # otherwise the start is only the centre of the guesses, and not one of them
            lowest = cost.value(W, b)
            yield best, lowest
        for noise, noise_scores in noises():
            guess, scores = base + size * noise, base_scores + size * noise_scores
            value = cost.value_of_scores(scores, cost.split(guess)[0])
            better = value < lowest
            if better:
                best, lowest = guess, value
            if better and local:
                base, base_scores = guess, scores
            if local and step is None:
                size *= 1.2 if better else 1.2**-0.25  # steady when one guess in five succeeds
            yield best, lowest

    return follow(name or ("local search" if local else "random search"), cost, points())


def gradient_descent(
    cost: Any,
    start: Any = None,
    *,
    steps: int = 200,
    step: float | None = None,
    gradient: Any = "analytic",
    name: str = "gradient descent",
) -> Run:
    """Repeat point −= step · gradient. With no `step`, search for one each time, in standard units.

    `cost` may be any function of an array, with a `start`. Its gradient is the function `gradient`, or what
    it returns beside its value, or else numerical.
    """
    require_count("steps", steps)
    if not callable(gradient):
        require_choice("gradient", gradient, ("analytic", "numerical"))
    if not isinstance(cost, Objective):
        cost = Function(cost, gradient if callable(gradient) else None)
    origin = _starting_point(cost, start, step)
    value_at, gradient_at = cost.value_at, _gradient_function(cost, gradient, origin)

    def fixed(step: float) -> Points:
        point = origin
        yield point, None
        for _ in range(steps):
            point = point - step * gradient_at(point)
            yield point, None

    def searched() -> Points:
        units = Units(cost) if isinstance(cost, Objective) else OwnUnits()
        point, values = origin, [value_at(origin)]
        size, patience = units.first_step, 1
        yield point, values[0]
        for done in range(1, steps + 1):
            slopes = units.slopes(gradient_at(point))
            direction, promised = units.move(slopes), float(np.sum(slopes**2))
            while (
                not (value := value_at(point - size * direction))
                < max(values[-patience:]) - size * promised / 4
            ):
                if size < units.safe_step / math.sqrt(done):
                    patience = 10  # at a kink no step goes down, so from here on, beat any of the last ten
                    break
                size /= 2
            point, size = point - size * direction, size * 2
            values.append(value)
            yield point, value

    return follow(name, cost, fixed(step) if step else searched(), step)


def _gradient_function(
    cost: Objective | Function, gradient: Any, origin: np.ndarray
) -> Callable[[np.ndarray], np.ndarray]:
    if isinstance(cost, Function):
        analytic = gradient != "numerical" and cost.has_gradient(origin)
        return cost.gradient_at if analytic else lambda point: numerical_gradient(cost, point)
    if gradient == "analytic":
        return cost.gradient_at
    slopes = gradient if callable(gradient) else lambda W, b: numerical_gradient(cost, W, b)
    return lambda point: cost.join(*slopes(*cost.split(point)))


def sgd(
    cost: Objective,
    *,
    epochs: int | None = None,
    batch_size: int | None = None,
    step: float | None = None,
    schedule: str | Callable[[float], float] = "constant",
    momentum: float = 0.0,
    averaging: bool | None = None,
    start: Any = None,
    seed: int = 0,
    name: str = "SGD",
) -> Run:
    """Step along the gradient of a few examples at a time: the code behind `solver="sgd"` and `partial_fit`.

    With no `step`, each column gets its own, which decays by itself, and the steps are averaged.
    """
    from hingeline.solvers.sgd import default_batch_size, default_epochs
    from hingeline.solvers.sgd.minibatch import Sgd  # it loads Numba

    _require_objective(cost)
    origin = _starting_point(cost, start, step)
    n_rows = len(cost.labels)
    epochs = default_epochs(n_rows) if epochs is None else epochs
    require_count("epochs", epochs)
    require_count("batch_size", 1 if batch_size is None else batch_size)
    require_number("momentum", momentum, zero=True, below=1)
    if not callable(schedule):
        require_choice("schedule", schedule, SCHEDULES)
        schedule = SCHEDULES[schedule]
    n_batches = epochs * math.ceil(n_rows / (batch_size or default_batch_size(n_rows)))
    clock, trail = Clock(), list[np.ndarray]()

    def here() -> np.ndarray:
        return cost.join(state.coef, state.intercept)

    def before_each_batch(epochs_done: float) -> float:
        if n_batches * origin.size <= _TRAIL_VALUES:
            with clock.stopped():
                trail.append(here() if trail else origin)
        return schedule(epochs_done)

    # A throwaway step loads the compiled kernels, which would otherwise be timed as part of the first epoch.
    Sgd(cost.loss, cost.penalty, cost.shape[1]).epoch(cost.X[:1], cost.labels[:1], np.ones(1))
    state = Sgd(
        cost.loss,
        cost.penalty,
        cost.shape[1],
        cost.fit_intercept,
        batch_size=batch_size,
        step=step,
        schedule=before_each_batch,
        momentum=momentum,
        averaging=step is None if averaging is None else averaging,
        seed=seed,
    )
    if start is not None:
        state.start_from(*cost.split(origin))

    def points() -> Points:
        yield origin, None
        for epoch in range(epochs):
            with team(1):  # a batch is too small to share among threads
                state.epoch(cost.X, cost.labels, np.full(n_rows, cost.row_weight), new_rows=epoch == 0)
            yield here(), None

    run = follow(name, cost, points(), step, clock)
    return replace(run, trail=np.array([*trail, here()])) if trail else run


def exact(cost: Objective, *, tol: float = 1e-4, name: str = "exact solver") -> Run:
    """The optimum, from the solver behind `LinearClassifier`, with a proof that it is within `gap`."""
    from hingeline.fitting.fit import fit

    _require_objective(cost)
    if cost.loss_name is None:
        raise InputError("the exact solver knows only the built-in losses")
    if not (cost.penalty.l2 or cost.penalty.l1) or cost.margin == 0:
        raise InputError("the exact solver needs a margin above 0 and a penalty: give the objective l2 or l1")
    if len(np.unique(cost.labels)) < len(cost.classes):
        raise InputError("the exact solver needs an example of every class")

    # With W = margin · U, the objective is `scale` times the solvers' objective in U, whose margin is 1.
    margin, degree = cost.margin, make_loss(cost.loss_name, cost.multiclass, len(cost.classes)).degree
    l2, l1 = cost.penalty.l2 * margin**2, cost.penalty.l1 * margin
    scale = l2 + l1
    settings = Settings(
        loss=cost.loss_name,
        C=cost.row_weight * margin ** (degree or 0) / scale,
        l1_ratio=l1 / scale,
        multiclass=cost.multiclass,
        fit_intercept=cost.fit_intercept,
        tol=tol,
    )
    fitted = fit(cost.X, cost.labels, settings)
    history = [Record(0, 0.0, cost.value(*cost.zeros()))]
    history += [Record(at.iteration, at.seconds, scale * at.objective) for at in fitted.history]
    W, b = margin * fitted.coef, margin * fitted.intercept
    return Run(name, W, b, cost.value(W, b), history, None, gap=fitted.gap)


def _require_objective(cost: Any) -> None:
    if not isinstance(cost, Objective):
        raise InputError("this optimiser needs an Objective; gradient_descent also takes a plain function")


def _starting_point(cost: Objective | Function, start: Any, step: float | None) -> np.ndarray:
    """From None, a pair (W, b) or an earlier run. A plain function's is an array."""
    if step is not None:
        require_number("step", step)
    if isinstance(cost, Function):
        if start is None:
            raise InputError("a plain function needs a first point: gradient_descent(function, start)")
        point = np.array(start.W if isinstance(start, Run) else start, dtype=float)
        if not math.isfinite(cost.value_at(point)):
            raise InputError(f"the function is {cost.value_at(point)} at start")
        return point
    if isinstance(start, Run):
        start = (start.W, start.b)
    if not (start is None or (isinstance(start, tuple) and len(start) == 2)):
        raise InputError("start must be a tuple (W, b) or an earlier run")
    point = cost.join(*(start or cost.zeros()))
    if not np.isfinite(point).all():
        raise InputError("start holds NaN or infinity")
    if point[:, -1].any() and not cost.fit_intercept:
        raise InputError("start has an intercept, but the objective has fit_intercept=False")
    return point
