"""Figures beside their yardsticks and targets, as a Markdown table."""

import math
from typing import NamedTuple

_COLUMNS = ("Measure", "Ours", "Yardstick", "Ratio", "Target", "Result")
_DECIMALS = {"ms": 0, "s": 2, "MB": 0, "%": 2}


class Row(NamedTuple):
    """A target is one of `at_most`, in the row's unit, and `times`, a multiple of the yardstick."""

    measure: str
    ours: float
    unit: str
    yardstick: float | None = None
    yardstick_name: str = ""
    at_most: float | None = None
    times: float | None = None

    def cells(self):
        target, limit = "", None
        if self.at_most is not None:
            target, limit = f"≤ {self.at_most:g} {self.unit}", self.at_most
        elif self.times is not None:
            target, limit = f"≤ {self.times:.3g}×", self.times * self.yardstick
        return (
            self.measure,
            self._figure(self.ours),
            "" if self.yardstick is None else f"{self._figure(self.yardstick)}, {self.yardstick_name}",
            f"{self.ours / self.yardstick:.2f}×" if self.yardstick else "",
            target,
            "" if limit is None else "met" if self.ours <= limit else "**missed**",
        )

    def _figure(self, value):
        return f"{value:,.{_DECIMALS.get(self.unit, 0)}f} {self.unit}"


class Failure(NamedTuple):
    measure: str
    reason: str

    def cells(self):
        return self.measure, "", "", "", "", "**failed**: " + self.reason.replace("|", "\\|")


def p95(samples):
    return sorted(samples)[math.ceil(0.95 * len(samples)) - 1]


def markdown(rows):
    lines = [_COLUMNS, ["---"] * len(_COLUMNS), *(row.cells() for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
