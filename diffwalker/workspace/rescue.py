"""Saving what would otherwise be lost to a place that no reset touches."""

import os
from collections.abc import Iterable
from pathlib import Path

from diffwalker.base.disk import flush
from diffwalker.base.paths import private_dir
from diffwalker.base.times import file_stamp
from diffwalker.model.notes import Draft, Note


def rescue_path(name: str) -> Path:
    """A new name in the folder of saved things."""
    # Cut from the front, so that a long name keeps its extension and stays within the filesystem's limit.
    path = Path(private_dir("saved"), f"{file_stamp()}-{name[-50:]}")
    while os.path.lexists(path):  # Files of one name may be saved within the same instant.
        path = path.with_name(f"_{path.name}")
    return path


def rescue_notes(workspace: Path, notes: Iterable[Draft | Note]) -> Path:
    """Write notes and drafts, with what they quote, to a text file. Returns its path."""
    path = rescue_path("notes.txt")
    with open(path, "x", errors="backslashreplace", newline="", encoding="utf-8") as file:
        os.fchmod(file.fileno(), 0o600)
        for note in notes:
            file.write(f"=== {workspace}/{note.target.place}\n")
            file.writelines(f"> {line}\n" for line in note.target.quote.splitlines())
            file.write(f"\n{note.body}\n\n")
    flush(path)
    flush(path.parent)
    return path
