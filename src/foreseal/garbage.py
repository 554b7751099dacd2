"""How often Python looks for reference cycles."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_OBJECTS_BETWEEN_LOOKS = 1_000_000
_usual: list[tuple[int, int, int]] = []


@contextmanager
def few_collections() -> Iterator[None]:
    """Imports and backtests make many objects and few cycles: looking takes a sixth of the time."""
    # Runs can nest, or overlap on threads. The last to end puts back what the first found.
    usual = next(iter(_usual), gc.get_threshold())
    _usual.append(usual)
    gc.set_threshold(_OBJECTS_BETWEEN_LOOKS)
    try:
        yield
    finally:
        _usual.pop()
        if not _usual:
            gc.set_threshold(*usual)


def collect_as_usual() -> None:
    """End `few_collections` early, for a loop with no end or code whose cycles may be large."""
    for threshold in _usual[:1]:
        gc.set_threshold(*threshold)
