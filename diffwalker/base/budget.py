"""Moved to `scheduler.py`."""

from diffwalker.base.scheduler import OverBudget, within

__all__ = ["OverBudget", "within"]
