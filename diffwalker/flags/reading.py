"""Reading recorded versions as the diffs that flags are found in. Blocking."""

import logging
from collections.abc import Sequence

from diffwalker.base.errors import WalkError
from diffwalker.base.scheduler import give_way
from diffwalker.content.document import Document
from diffwalker.content.edits import compare_lines, readable
from diffwalker.flags.flag import FlagInput
from diffwalker.history.changeset import Delta
from diffwalker.history.lines import ReadBody
from diffwalker.model.changes import comparable

_LARGEST_FILE_BYTES = 2 * 1024 * 1024

log = logging.getLogger(__name__)


def read_diffs(deltas: Sequence[Delta], read: ReadBody) -> list[FlagInput | None]:
    """The diff of each delta, or None for a file that is binary, too large or not in the store."""
    bodies = {}
    for index, delta in enumerate(deltas):
        if comparable(delta.before, delta.after) and not is_too_large(delta):
            try:
                bodies[index] = read(delta.before), read(delta.after)
            except WalkError as error:
                log.warning("%s cannot be searched for flags: %s", delta.path, error)
    comparisons = compare_lines((readable(old), readable(new)) for old, new in bodies.values())
    diffs: list[FlagInput | None] = [None] * len(deltas)
    for (index, (old, new)), comparison in zip(bodies.items(), comparisons, strict=True):
        give_way()
        delta = deltas[index]
        by_operator = delta.first_seq == delta.last.seq and delta.last.attribution.is_operator
        diffs[index] = FlagInput(delta.path, Document.of(old, new, *comparison), by_operator, delta.rename_from)
    return diffs


def is_too_large(delta: Delta) -> bool:
    sizes = [version.size for version in (delta.before, delta.after) if version and not version.is_binary]
    return max(sizes, default=0) > _LARGEST_FILE_BYTES
