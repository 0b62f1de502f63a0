"""The list of a session's undos, from which `redo` takes the latest. One file each, with no file content. Blocking."""

import json
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from diffwalker.base.errors import NewerFormatError, WalkError
from diffwalker.model.changes import Version
from diffwalker.undo.plan import Step
from diffwalker.undo.reversal import FileState, Transition

_FORMAT = 1


class UndoRecord(NamedTuple):
    """What one undo did.

    `last_seq` is the journal's last change before the undo. `saved` names copies of replaced bytes, by hash.
    """

    title: str
    last_seq: int
    transitions: list[Transition]
    saved: dict[str, str]
    agents: list[str]  # Those whose work it removed.


def transitions_of(steps: Iterable[Step]) -> list[Transition]:
    return [
        Transition(FileState(step.source or step.path, step.present), FileState(step.path, step.result))
        for step in steps
    ]


class UndoRecords:
    """The numbered files in a store's `undos` folder."""

    def __init__(self, store: Path) -> None:
        self._folder = store / "undos"

    def latest(self) -> tuple[Path, UndoRecord] | None:
        if not (numbers := self._numbers()):
            return None
        file = self._folder / f"{max(numbers)}.json"
        try:
            written = json.loads(file.read_bytes())
            if written["format"] > _FORMAT:
                raise NewerFormatError(str(file), written["format"], _FORMAT)
            title, last_seq, transitions, saved, agents = written["undo"]
            states = [Transition(_state(before), _state(after)) for before, after in transitions]
        except (ValueError, LookupError, TypeError) as error:
            raise WalkError(
                f"{file} is damaged.", "Delete it. `diffwalker undo --turn` also takes an undo back."
            ) from error
        return file, UndoRecord(title, last_seq, states, saved, agents)

    def next_file(self) -> Path:
        self._folder.mkdir(mode=0o700, exist_ok=True)
        return self._folder / f"{max(self._numbers(), default=0) + 1}.json"

    def write(self, file: Path, record: UndoRecord) -> None:
        with open(file, "x", opener=lambda path, flags: os.open(path, flags, 0o600)) as stream:
            stream.write(json.dumps({"format": _FORMAT, "undo": record}))

    def _numbers(self) -> list[int]:
        return [int(file.stem) for file in self._folder.glob("*.json") if file.stem.isdecimal()]


def _state(written: Sequence[Any]) -> FileState:
    path, version = written
    return FileState(path, Version(*version) if version else None)
