"""Waiting for a condition rather than for a time."""

import time

PATIENCE_SECONDS = 30


def wait_for(condition, describe=None, timeout=PATIENCE_SECONDS):
    """Return the first true value of `condition()`. `describe()` says how things stood if none comes."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"Still waiting after {timeout} s.\n{describe() if describe else ''}")
        time.sleep(0.01)
    return value
