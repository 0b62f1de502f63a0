"""What the operator should know about a plan before it is carried out. Blocking."""

import os
import posixpath
from collections.abc import Iterator, Sequence
from itertools import takewhile
from pathlib import Path

from diffwalker.base.text import count, some_of
from diffwalker.files.survey import Survey
from diffwalker.git.checkout import Checkout
from diffwalker.git.runner import GitError, workspace_git
from diffwalker.model.changes import Change
from diffwalker.undo.plan import Step

_EVENT_DELAY_SECONDS = 2.0


def head_moved(root: Path, since: float) -> Iterator[str]:
    """A warning if HEAD has gone to another commit after a time, going by its reflog."""
    checkout = Checkout.around(root)
    if checkout is None or max(checkout.head_mark()) < since * 1e9:
        return
    try:
        log = workspace_git(root, "reflog", "show", "--date=unix", "--format=%gd %h %gs", "-n500", "HEAD", "--")
    except GitError:  # There is no commit yet.
        return
    entries = [line.removeprefix("HEAD@{").split(" ", 2) for line in os.fsdecode(log).split("\n") if line]
    # The reflog's times are whole seconds.
    recent = list(takewhile(lambda entry: int(entry[0].rstrip("}")) >= int(since), entries))
    earlier = entries[len(recent)][1] if len(entries) > len(recent) else None
    if recent and recent[0][1] != earlier:
        yield f"HEAD has moved since ({recent[0][-1]}). Only files are changed; commits and the index stay as they are."


def broken_links(steps: Sequence[Step], disk: Survey) -> Iterator[str]:
    """A warning if a file that is replaced or deleted has hard links, which will keep the present content."""
    replaced = [step.source or step.path for step in steps if step.drops_content]
    linked = [path for path in replaced if (status := disk.status(path)) and status.st_nlink > 1]
    if linked:
        yield f"Hard links will be broken, and the other names keep the present content: {some_of(linked)}."


def folders_left_behind(steps: Sequence[Step], disk: Survey) -> Iterator[str]:
    """A warning for each folder that moves back without its ignored and its newer files."""
    leaving = {step.vacates for step in steps}
    moves = {_moved_folder(step.source, step.path) for step in steps if step.source}
    for source, target in sorted(moves):
        if not source or not target or disk.exists(target) or target.startswith(f"{source}/"):
            continue
        if staying := sorted(path for path in disk.files_under(source) if path not in leaving):
            yield f"{source}/ keeps {count(len(staying), 'file')} that this does not move: {some_of(staying)}."


def uncovered_files(steps: Sequence[Step], changes: Sequence[Change], disk: Survey) -> set[str]:
    """The files to be deleted that are older than the row which added them, after an ignore file had changed.

    Such a file was there all along, and is the operator's own as a rule: a `.env`, say.
    """
    rules = [change for change in changes if change.before and posixpath.basename(change.path) == ".gitignore"]
    if not rules:
        return set()
    uncovered = set()
    for step in steps:
        if step.action == "delete" and (status := disk.status(step.path)):
            first = step.changes[0]
            is_older = status.st_mtime < first.batch.opened_at - _EVENT_DELAY_SECONDS
            if first.kind == "added" and is_older and rules[0].batch.id <= first.batch.id:
                uncovered.add(step.path)
    return uncovered


def _moved_folder(source: str, target: str) -> tuple[str, str]:
    """`lib` and `src` for `lib/a/b.py` and `src/a/b.py`. Both are empty if the file's own name changes."""
    old, new = source.split("/"), target.split("/")
    if old[-1] != new[-1]:
        return "", ""
    while old and new and old[-1] == new[-1]:
        del old[-1], new[-1]
    return "/".join(old), "/".join(new)
