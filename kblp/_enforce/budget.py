"""How much a proof may still do: a count of operations, or a time."""

import math
import time
from dataclasses import dataclass

FULL = 3.5e9  # in the units of `Enclosure.cost`; about 25 s on one core
BRIEF = 0.05  # the share for a search that is not expected to end in a proof


@dataclass
class Budget:
    """The `work` that is left, until a `deadline` on the monotonic clock.

    Attributes
    ----------
    in_many_axes
        The share of it that may go to halving boxes along many axes, which seldom ends in a proof.
    whole
        The budget of which this is a part.
    """

    work: float = FULL
    deadline: float = math.inf
    in_many_axes: float = BRIEF
    whole: "Budget | None" = None

    def part(self, share: float) -> "Budget":
        """Return a share of what is left."""
        now = time.monotonic()
        deadline = min(now + share * (self.deadline - now), self.deadline)
        return Budget(share * self.work, deadline, self.in_many_axes, self)

    def spend(self, work: float) -> None:
        """Take off some work, here and from the whole."""
        self.work -= work
        if self.whole:
            self.whole.spend(work)

    def affords(self, work: float) -> bool:
        """Tell whether so much work is left, and any time."""
        return work < self.work and time.monotonic() < self.deadline
