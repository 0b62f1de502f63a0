"""Comparing two versions of a file for a person to read. Blocking: it may run git."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from diffwalker.content.document import Document, FileLines
from diffwalker.content.edits import Edit, compare_lines, readable
from diffwalker.content.notebook import notebook_text
from diffwalker.model.changes import Side

_WHITESPACE = b" \t\r\f\v"


class _Texts(NamedTuple):
    """What is shown of a file's two versions. It is the bodies themselves unless there are `file_lines`."""

    before: bytes
    after: bytes
    file_lines: FileLines | None = None


def compare_file(path: str, before: bytes, after: bytes, *, ignore_whitespace: bool = False) -> Document:
    """The diff to show and quote. A side that does not exist is empty."""
    from diffwalker.content.headings import outline_for_headings  # Late, since its patterns take long to compile.

    (document,) = compare_files([(path, before, after)], ignore_whitespace=ignore_whitespace)
    if not (document.old and document.new):
        return document
    sides: set[Side] = {"before" if edit.old_lines else "after" for edit in document.edits}
    bodies = {side: readable("".join(document.lines(side)).encode(errors="replace")) for side in sides}
    return document._replace(outlines={side: outline_for_headings(path, body) for side, body in bodies.items()})


def compare_files(files: Sequence[tuple[str, bytes, bytes]], *, ignore_whitespace: bool = False) -> list[Document]:
    """The diffs of many paths and their bodies, with hunks headed by the lines alone.

    With `ignore_whitespace`, code that parses has its formatting left out, and any other text its whitespace.
    """
    shown = [_texts(*file) for file in files]

    def compared(path: str, body: bytes) -> bytes:
        return _without_whitespace(path, body) if ignore_whitespace else readable(body)

    pairs = zip(files, shown, strict=True)
    comparisons = compare_lines((compared(path, old), compared(path, new)) for (path, _, _), (old, new, _) in pairs)
    documents = []
    for (path, before, after), texts, comparison in zip(files, shown, comparisons, strict=True):
        if ignore_whitespace and (document := _without_formatting(path, before, after)):
            documents.append(document)
            continue
        document = Document.of(texts.before, texts.after, *comparison)
        remarks = list(document.remarks)
        if texts.file_lines and before != after and texts.before == texts.after:
            remarks.append("only the notebook's metadata or layout changed")
        elif texts.file_lines:
            remarks.append("notebook cells, outputs folded")
        if ignore_whitespace and texts.before != texts.after:
            remarks.append("whitespace ignored" if document.edits else "only whitespace changed, which is ignored")
        documents.append(document._replace(remarks=tuple(remarks), path=path, file_lines=texts.file_lines))
    return documents


def _without_formatting(path: str, before: bytes, after: bytes) -> Document | None:
    """A diff whose old side has the new layout already, so that only the edits of code are left."""
    from diffwalker.content.formatting import split_edits  # Late, so that start-up does not pay for it.

    split = split_edits(path, readable(before), readable(after))
    if split is None:
        return None
    whole = Document.of(before, after, split.changed)
    old: list[str] = []
    old_lines: list[int] = []  # The line of the file for each of those.
    edits: list[Edit] = []
    done, changed = 0, set(split.changed)
    for edit in sorted(split.changed + split.layout):
        keeps_lines = edit in changed or len(edit.old_lines) == len(edit.new_lines)
        stop = edit.old_end if keeps_lines else edit.old_start
        old += whole.old[done:stop]
        old_lines += range(done, stop)
        done = edit.old_end
        if edit in changed:
            edits.append(edit._replace(old_start=len(old) - len(edit.old_lines), old_end=len(old)))
        elif not keeps_lines:
            old += whole.new[edit.new_start : edit.new_end]
            last = max(edit.old_end - 1, 0)
            old_lines += [min(edit.old_start + step, last) for step in range(len(edit.new_lines))]
    old += whole.old[done:]
    old_lines += range(done, len(whole.old))
    is_renumbered = old_lines != list(range(len(whole.old)))
    file_lines: FileLines = {"before": old_lines, "after": list(range(len(whole.new)))}
    remarks = (*whole.remarks, "formatting hidden" if edits else "formatting only, which is hidden")
    return whole._replace(
        old=old, edits=edits, remarks=remarks, path=path, file_lines=file_lines if is_renumbered else None
    )


def is_notebook(path: str) -> bool:
    return path.lower().endswith(".ipynb")


def _texts(path: str, before: bytes, after: bytes) -> _Texts:
    if is_notebook(path):
        old, new = notebook_text(before), notebook_text(after)
        if old and new:
            return _Texts(old.body, new.body, {"before": old.file_lines, "after": new.file_lines})
    return _Texts(before, after)


def _without_whitespace(path: str, body: bytes) -> bytes:
    """The same number of lines, each with no whitespace in it and a line feed at its end."""
    text = readable(body)
    if text and not text.endswith(b"\n"):
        text += b"\n"
    if path.lower().endswith((".yml", ".yaml")):  # Its indentation is its structure.
        return re.sub(rb"(?m)(?<=\S)[^\S\n]+|^[^\S\n]+$", b"", text)
    return text.translate(None, _WHITESPACE)
