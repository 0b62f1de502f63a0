"""Moved to `journal`."""

from diffwalker.store.journal import Counters, read_counters

__all__ = ["Counters", "read_counters"]
