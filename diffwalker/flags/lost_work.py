"""Flags for a change in which an agent erased uncommitted lines that somebody else wrote."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from diffwalker.diffs.document import Document
from diffwalker.flags.flag import Flag, subject
from diffwalker.flags.matching import words_of
from diffwalker.history.lines import LineHistory
from diffwalker.model.changes import Change
from diffwalker.text import count

_REWRITTEN_SHARE = 0.6  # Of a line's words, in the new lines that replace it.


class LostWork(NamedTuple):
    """`lines` count from 0, on the before side of the change that erased them."""

    flag: Flag
    lines: list[int]


def is_by_operator(change: Change) -> bool:
    return change.attribution.kind == "hook" and str(change.attribution.agent).startswith("human:")


def is_by_agent(change: Change) -> bool:
    return change.attribution.agent is not None and not change.attribution.agent.startswith("human:")


def is_others_work(author: Change, eraser: Change) -> bool:
    """A change that nobody is credited with is most often the operator's, made in an editor."""
    if author.batch.source == "git" or author.batch.head_move or author.attribution.kind == "multi_owner":
        return False
    return author.attribution.agent != eraser.attribution.agent


def lost_work(
    change: Change, document: Document, history: LineHistory, safe: Collection[str], is_revert: bool
) -> list[LostWork]:
    """One for each change whose lines were erased.

    `safe` has the stripped lines that were committed or that moved to another file. Who wrote the lines from before
    the session is not known, so they count only if the change `is_revert` to the committed file.
    """
    own = set(history.written_by([change.seq], change.seq))
    new_words = {
        edit: words_of("".join(document.new[line] for line in range(edit.new_start, edit.new_end) if line in own))
        for edit in document.edits
        if not is_revert
    }
    by_author: dict[Change | None, list[int]] = {}
    for line, author in history.erased_by(change.seq):
        words, edit = words_of(document.old[line]), document.edit_at("before", line)
        kept_words = words & new_words[edit] if edit in new_words else frozenset()
        is_lost = len(kept_words) < _REWRITTEN_SHARE * len(words) and document.old[line].strip() not in safe
        if is_lost and (is_others_work(author, change) if author else is_revert):
            by_author.setdefault(author, []).append(line)
    return [LostWork(_flag(change, author, lines), lines) for author, lines in by_author.items()]


def _flag(change: Change, author: Change | None, lines: Sequence[int]) -> Flag:
    origin = f"change {author.seq} ({author.attribution.label})" if author else "before the session"
    detail = (
        f"Change {change.seq} ({change.attribution.label}) erased {count(len(lines), 'uncommitted line')}"
        f" from {origin}. `diffwalker undo {change.seq}` takes it back"
    )
    subjects = subject("lost-work", str(change.seq), str(author.seq if author else 0))
    return Flag("lost-work", change.path, "before", lines[0] + 1, detail, subjects)
