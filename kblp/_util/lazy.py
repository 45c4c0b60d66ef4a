"""A value that is worked out when it is first needed."""

from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")


class Lazy(Generic[T]):
    """Call it for the value. A pickle holds the value, and not what it was made from."""

    def __init__(self, make: Callable[[], T]) -> None:
        self._make: Callable[[], T] | None = make

    def __call__(self) -> T:
        make = self._make  # another thread may clear it
        if make is not None:
            self._value = make()
            self._make = None
        return self._value

    def __getstate__(self) -> dict[str, object]:
        return {"_value": self(), "_make": None}
