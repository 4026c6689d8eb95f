"""Each loss as a function of the excesses u (rows × columns), with its derivatives and its dual.

`at(u)` gives the costs and their slopes a. `dual(a)` is −loss*(a), so that
cost(u) = max over feasible a of ⟨a, u⟩ + dual(a). Lowering a multiplier towards 0 keeps it feasible.
`curvature(a)` gives the second derivatives from the slopes.

A loss with a kink also has `smoothed(u, anchor, sigma)`: the same maximum less ‖a − anchor‖²/(2σ). That is
its augmented Lagrangian, and `curvature` is then the curvature of that, over σ.
"""

import math
from typing import ClassVar

from hingeline.base.arrays import Array, at_least, at_most, namespace, row_maxima, row_sums

# exp of anything lower is a subnormal float32, and arithmetic on those is a hundred times slower.
_LOWEST_EXPONENT = {32: -60.0, 64: -600.0}


class Shape:
    name: ClassVar[str]
    degree: ClassVar[int | None] = None  # with a margin m the cost is m^degree · cost(u/m)
    kinked: ClassVar[bool] = False
    steepest: ClassVar[float] = 1.0  # the largest multiplier
    # A coupled loss has one cost for a row, and multipliers that sum to at most 1. What is left of that 1
    # is the true class's share.
    coupled: ClassVar[bool] = False
    branches: ClassVar[bool] = False  # on the values, so it cannot be traced

    def at(self, u: Array) -> tuple[Array, Array]:
        raise NotImplementedError

    def curvature(self, a: Array) -> Array:
        raise NotImplementedError

    def dual(self, a: Array) -> Array:
        raise NotImplementedError

    def smoothed(self, u: Array, anchor: Array, sigma: float) -> tuple[Array, Array]:
        return self.at(u)


class Logistic(Shape):
    """log(1 + e^u)"""

    name = "logistic"

    def at(self, u: Array) -> tuple[Array, Array]:
        xp = namespace(u)
        odds = _exp(-xp.abs(u))  # of the less likely side
        return at_least(u, 0.0) + xp.log1p(odds), xp.maximum(odds, xp.astype(u > 0, u.dtype)) / (1 + odds)

    def curvature(self, a: Array) -> Array:
        return a * (1 - a)

    def dual(self, a: Array) -> Array:
        return _entropy(a) + _entropy_of_rest(a)


class Softmax(Shape):
    """log(1 + Σ e^u)"""

    name = "softmax"
    coupled = True

    def at(self, u: Array) -> tuple[Array, Array]:
        xp = namespace(u)
        top = at_least(row_maxima(u), 0.0)
        rivals = _exp(u - top)
        beyond_one = row_sums(rivals) + (_exp(-top) - 1)  # log1p keeps the digits of a tiny cost
        rivals /= 1 + beyond_one
        return top + xp.log1p(beyond_one), rivals

    def curvature(self, a: Array) -> Array:
        return a

    def dual(self, a: Array) -> Array:
        return row_sums(_entropy(a)) + _entropy_of_rest(row_sums(a))


class SquaredHinge(Shape):
    """max(0, 1 + u)²"""

    name = "squared_hinge"
    degree = 2
    steepest = math.inf

    def at(self, u: Array) -> tuple[Array, Array]:
        violation = at_least(1 + u, 0.0)
        return violation * violation, 2 * violation

    def curvature(self, a: Array) -> Array:
        return 2 * namespace(a).astype(a > 0, a.dtype)

    def dual(self, a: Array) -> Array:
        return a - a * a / 4


class Hinge(Shape):
    """max(0, 1 + u)"""

    name = "hinge"
    degree = 1
    kinked = True

    def at(self, u: Array) -> tuple[Array, Array]:
        violation = at_least(1 + u, 0.0)
        return violation, namespace(u).astype(violation > 0, u.dtype)

    def curvature(self, a: Array) -> Array:
        return namespace(a).astype((a > 0) & (a < 1), a.dtype)

    def dual(self, a: Array) -> Array:
        return a

    def smoothed(self, u: Array, anchor: Array, sigma: float) -> tuple[Array, Array]:
        violation = 1 + u
        a = at_most(at_least(anchor + sigma * violation, 0.0), 1.0)
        return a * violation - (a - anchor) ** 2 / (2 * sigma), a


class CrammerSinger(Shape):
    """max(0, 1 + max u)"""

    name = "crammer_singer"
    degree = 1
    kinked = True
    coupled = True
    branches = True

    def at(self, u: Array) -> tuple[Array, Array]:
        xp = namespace(u)
        worst = row_maxima(u)
        ties = xp.astype((u == worst) & (worst > -1), u.dtype)
        return at_least(1 + worst, 0.0), ties / at_least(row_sums(ties), 1.0)

    def curvature(self, a: Array) -> Array:
        xp = namespace(a)
        return xp.astype(a > 8 * xp.finfo(a.dtype).eps, a.dtype)

    def dual(self, a: Array) -> Array:
        return row_sums(a)

    def smoothed(self, u: Array, anchor: Array, sigma: float) -> tuple[Array, Array]:
        """The true class's share counts in the distance to the anchor, like any other class's."""
        violation = 1 + u
        own_anchor = 1 - row_sums(anchor)
        a = _share_out(anchor + sigma * violation, own_anchor)
        moved = row_sums((a - anchor) ** 2) + (1 - row_sums(a) - own_anchor) ** 2
        return row_sums(a * violation) - moved / (2 * sigma), a


# Each loss's shape for two classes, and for three or more jointly. `settings.LOSSES` lists the same names.
SHAPES: dict[str, tuple[Shape, Shape]] = {
    "softmax": (Logistic(), Softmax()),
    "hinge": (Hinge(), Hinge()),
    "squared_hinge": (SquaredHinge(), SquaredHinge()),
    "crammer_singer": (Hinge(), CrammerSinger()),
}


def _share_out(rivals: Array, own: Array) -> Array:
    """The rivals' part of the projection of (rivals, own) on the simplex, by Michelot's iteration."""
    xp = namespace(rivals)
    top = xp.maximum(row_maxima(rivals), own)
    rivals, own = rivals - top, own - top  # the shares that survive are then computed from numbers near 0
    level = xp.full_like(top, -1.0)
    for _ in range(rivals.shape[1] + 1):
        above, own_above = xp.astype(rivals > level, top.dtype), xp.astype(own > level, top.dtype)
        higher = (row_sums(above * rivals) + own_above * own - 1) / (row_sums(above) + own_above)
        if not xp.any(higher > level):
            break
        level = xp.maximum(level, higher)
    return at_least(rivals - level, 0.0)


def _exp(values: Array) -> Array:
    xp = namespace(values)
    return xp.exp(at_least(values, _LOWEST_EXPONENT[xp.finfo(values.dtype).bits]))


def _entropy(p: Array) -> Array:
    """−p log p, which is 0 at 0."""
    xp = namespace(p)
    return -p * xp.log(at_least(p, xp.finfo(p.dtype).smallest_normal))


def _entropy_of_rest(p: Array) -> Array:
    """−(1 − p) log(1 − p), exact for a tiny p."""
    xp = namespace(p)
    p = at_most(p, 1 - xp.finfo(p.dtype).eps)
    return (p - 1) * xp.log1p(-p)
