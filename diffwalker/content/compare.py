"""Comparing two versions of a file for a person to read. Blocking: it may run git."""

from collections.abc import Sequence
from typing import NamedTuple

from diffwalker.content.document import Document, FileLines
from diffwalker.content.edits import compare_lines, readable
from diffwalker.content.notebook import notebook_text

_WHITESPACE = b" \t\r\f\v"


class _Texts(NamedTuple):
    """What is shown of a file's two versions. It is the bodies themselves unless there are `file_lines`."""

    before: bytes
    after: bytes
    file_lines: FileLines | None = None


def compare_file(path: str, before: bytes, after: bytes, *, ignore_whitespace: bool = False) -> Document:
    """The diff to show, quote and search. A side that does not exist is empty."""
    return compare_files([(path, before, after)], ignore_whitespace=ignore_whitespace)[0]


def compare_files(files: Sequence[tuple[str, bytes, bytes]], *, ignore_whitespace: bool = False) -> list[Document]:
    """`compare_file` for many paths and their bodies, with one git process."""
    shown = [_texts(*file) for file in files]
    compared = _without_whitespace if ignore_whitespace else readable
    comparisons = compare_lines((compared(texts.before), compared(texts.after)) for texts in shown)
    documents = []
    for (path, before, after), texts, comparison in zip(files, shown, comparisons, strict=True):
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


def is_notebook(path: str) -> bool:
    return path.lower().endswith(".ipynb")


def _texts(path: str, before: bytes, after: bytes) -> _Texts:
    if is_notebook(path):
        old, new = notebook_text(before), notebook_text(after)
        if old and new:
            return _Texts(old.body, new.body, {"before": old.file_lines, "after": new.file_lines})
    return _Texts(before, after)


def _without_whitespace(body: bytes) -> bytes:
    """The same number of lines, each with no whitespace in it and a line feed at its end."""
    text = readable(body)
    if text and not text.endswith(b"\n"):
        text += b"\n"
    return text.translate(None, _WHITESPACE)
