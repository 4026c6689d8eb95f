"""When a new estimate of the Hessian is due.

The rule is to spend on curvature about what has been spent on passes. An easy problem ends before it pays
for a costly estimate, and a hard one gets the strongest that fits in memory.
"""

from dataclasses import dataclass

FIRST_ALLOWANCE = 25  # passes; a fit on a diagonal alone seldom takes fewer
_HURRY = 5  # how much more an estimate is worth when the curvature changes abruptly
_EVERY_STEP, _EVERY_HURRIED_STEP = 5, 12  # the passes that one exact Newton step saves
_EARLY_WAIT = 0.8  # of the passes so far: curvature changes fastest in the first steps


@dataclass(frozen=True)
class Price:
    budget: int  # rows in each sample
    cost: float  # in passes
    exact: bool = False  # it is the Hessian itself
    waits: tuple[float, float] = (0.4, 2.5)  # the shortest and longest between renewals, over the cost


@dataclass
class Ledger:
    """The passes spent in all, and since the estimate of this `price` was made."""

    hurried: bool  # the curvature changes abruptly, as a hinge's does
    curved_rows: int  # how many had any curvature when last looked at
    price: Price | None = None
    passes: float = 0.0
    age: float = 0.0
    credit: float = FIRST_ALLOWANCE  # what may be spent before any pass

    @property
    def allowance(self) -> float:
        """The most that an estimate may cost."""
        return self.credit + self.passes * (_HURRY if self.hurried else 1)

    @property
    def is_newton(self) -> bool:
        """Whether the estimate is the Hessian itself, and cheap enough to renew at every step."""
        cheap = _EVERY_HURRIED_STEP if self.hurried else _EVERY_STEP
        return self.price is not None and self.price.exact and self.price.cost < cheap

    def spend(self, passes: float) -> None:
        self.passes += passes
        self.age += passes

    def is_due(self) -> bool:
        if self.price is None or self.is_newton:
            return True
        shortest, longest = (wait * self.price.cost for wait in self.price.waits)
        return self.age >= max(shortest, min(_EARLY_WAIT * self.passes, longest))

    def renewed(self, price: Price, curved_rows: int) -> None:
        self.price, self.age, self.curved_rows = price, 0.0, curved_rows
