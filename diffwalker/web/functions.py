"""A diff by function: the functions and classes that it changes, with their uses and what their buttons act on."""

from collections.abc import Collection
from typing import NamedTuple

from diffwalker.content.document import Document
from diffwalker.operations.outline import Entry, outline_of_deltas, with_uses
from diffwalker.web.rows import LineKey
from diffwalker.web.session_view import ListedDiff, SessionView

_MOST_BESIDE = 300  # Files among which moved functions are looked for.
_BREAKS_USES = ("signature", "removed", "renamed")  # The uses of these are shown unasked.


class Function(NamedTuple):
    """One changed function or class. `first_change` is the line of the diff to go to, as in `after-12`."""

    entry: Entry
    subject: dict[str, object]
    first_change: str
    is_reviewed: bool


class Functions(NamedTuple):
    """The changed functions of one diff. With none, `remark` says why."""

    listed: list[Function]
    remark: str = ""


async def functions_of(
    view: SessionView,
    shown: ListedDiff,
    document: Document,
    reviewed: Collection[LineKey] | None,
    with_uses_of: Collection[str],
) -> Functions:
    """`reviewed` has the lines that are marked, and is None if all of the diff is."""
    delta, beside = shown.delta, view.listed.get(shown.scope, ())
    beside = beside if len(beside) <= _MOST_BESIDE and delta in beside else [delta]
    outline = await outline_of_deltas(view.session, beside)
    entries = outline.by_path().get(delta.path, [])
    if not entries:
        if delta.path in outline.formatted:
            return Functions([], "Formatting only.")
        is_code = delta.path not in outline.unread
        return Functions([], "No function or class changed here." if is_code else "This file is not read as code.")
    wanted = [each for each in entries if each.name in with_uses_of or each.change.how in _BREAKS_USES]
    searched = dict(zip(wanted, await with_uses(view.session, wanted, beside), strict=True))
    changed = [(side, line, document.file_line(side, line)) for side, line in document.changed_lines()]

    def described(entry: Entry) -> Function:
        own = {"before": entry.old_lines, entry.side: entry.lines}
        lines = [(side, line) for side, line, in_file in changed if in_file in own.get(side, ())]
        first, last = (document.index_of(entry.side, line) + 1 for line in (entry.lines[0], entry.lines[-1]))
        side, line = lines[0] if lines else (entry.side, first - 1)
        subject = {"definition": entry.name, "side": entry.side, "first": first, "last": last}
        is_reviewed = reviewed is None or (bool(lines) and all(each in reviewed for each in lines))
        return Function(searched.get(entry, entry), subject, f"{side}-{line + 1}", is_reviewed)

    return Functions(list(map(described, entries)))
