"""The rule under which a working set's rounds must end.

Each round either cuts the least shortfall so far by a fixed factor, which can happen only so often,
or is a *setback*. After a few setbacks the working set is *struggling*: it solves every round
closely, and holds more rows and new columns after each further one. That soon reaches the whole
program, whose answer is final. At `_MOST_SETBACKS` it stops in any case.
"""

import math
from dataclasses import dataclass

GROWTH = 1.5  # of the rows and new columns, at a setback; by the last, several thousandfold
_GAIN = 0.7  # of the least shortfall so far: a round that gets no nearer is a setback
_PATIENCE = 8  # setbacks; as centres come and go, a few are usual
_MOST_SETBACKS = 30
_UNEXPLAINED = 4  # setbacks, as more rows seldom mend a gap that no row accounts for


@dataclass
class Progress:
    """The rounds on one program. A shortfall within `accuracy` cannot be bettered."""

    accuracy: float
    rounds: int = 0
    setbacks: int = 0
    least: float = math.inf

    @property
    def struggling(self) -> bool:
        """Whether thrift has failed."""
        return self.setbacks > _PATIENCE

    @property
    def exhausted(self) -> bool:
        """Whether the round in hand is the last."""
        return self.setbacks >= _MOST_SETBACKS

    def is_setback(self, shortfall: float) -> bool:
        """Record a round's shortfall, and tell whether it gained too little."""
        if shortfall < _GAIN * self.least:
            self.least = shortfall if shortfall > self.accuracy else 0.0
            return False
        self.setbacks += 1
        return True

    def failed_check(self, shortfall: float) -> None:
        """Record that the check refused an answer, which had seemed to fall this short."""
        if shortfall <= self.accuracy:
            self.setbacks += _UNEXPLAINED
