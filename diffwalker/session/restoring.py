"""`diffwalker restore`: bringing back a recorded version of a file."""

import hashlib
import shutil
from pathlib import Path
from typing import NamedTuple

from diffwalker.errors import WalkError
from diffwalker.model.changes import Change, Head, Version, same_state
from diffwalker.model.status import WriterStatus
from diffwalker.session.books import Books, open_books
from diffwalker.session.opening import StartOptions
from diffwalker.session.operator_edits import as_operator
from diffwalker.session.requests import UnresponsiveError, ask_writer, writing_briefly
from diffwalker.session.rescue import rescue_path
from diffwalker.session.site import Site
from diffwalker.store.blobs import flush
from diffwalker.workspace.classify import Classifier
from diffwalker.workspace.reading import FileReader, Snapshot
from diffwalker.workspace.writing import check_inside, put_file


class Step(NamedTuple):
    """Make `path` hold `wanted`, or not exist."""

    path: str
    wanted: Version | None


def steps_for(change: Change, after: bool) -> list[Step]:
    """Writing comes before removing, so that a crash in between loses nothing."""
    if after:
        return [Step(change.path, change.after)]
    if change.rename_from:
        return [Step(change.rename_from, change.before), Step(change.path, None)]
    return [Step(change.path, change.before)]


def _is_recorded(found: Snapshot, head: Head | None) -> bool:
    if head is None:
        return found.outcome == "absent"
    return found.version is not None and same_state(found.version, head.version)


async def restore(site: Site, seq: int, after: bool, force: bool) -> None:
    async with site.gate(), open_books(site, holding_gate=True) as books:
        restoration = _Restoration(site, books, await books.change(seq), after)
        await restoration.check(force)
        if not (writer := await site.settled_status()).alive:
            async with writing_briefly(site, StartOptions(resume=True)):
                restoration.carry_out()
            return
        restoration.carry_out()
    await _see_it_recorded(site, writer)


async def _see_it_recorded(site: Site, writer: WriterStatus) -> None:
    try:
        while await ask_writer(site, writer, "sync") is None:
            async with site.gate():
                if not (writer := await site.settled_status()).alive:
                    async with writing_briefly(site, StartOptions(resume=True)):
                        return
    except UnresponsiveError as error:
        site.tell(f"That is not in the journal yet. {error}")


class _Restoration:
    def __init__(self, site: Site, books: Books, change: Change, after: bool) -> None:
        self._site = site
        self._books = books
        self._change = change
        self._steps = steps_for(change, after)
        self._when = f"{'after' if after else 'before'} change {change.seq}"
        self._found: dict[str, Snapshot] = {}
        self._bodies: dict[str, bytes] = {}
        self._unrecorded: list[str] = []

    def _read(self, path: str) -> Snapshot:
        return FileReader(str(self._site.workspace), Classifier(self._site.settings)).read(path)[0]

    def _is_plain_move(self) -> bool:
        """Undoing a rename needs no stored body while the file still has the same bytes."""
        return len(self._steps) == 2 and same_state(self._found[self._change.path].version, self._change.before)

    async def check(self, force: bool) -> None:
        for path, _ in self._steps:
            check_inside(self._site.workspace, path)
            self._found[path] = self._read(path)
        for path, wanted in self._steps:
            if wanted and not self._is_plain_move():
                self._bodies[path] = self._body(path, wanted)
        heads = await self._books.journal.heads()
        for path, found in self._found.items():
            if not (recorded := _is_recorded(found, heads.get(path))) and not force:
                raise WalkError(
                    f"{path} is not the journal's latest version of it, so restoring could lose work.",
                    "With --force, a copy of it is kept first.",
                )
            recoverable = recorded and found.version and (found.version.stored or self._is_leaving_whole(path))
            if found.outcome != "absent" and not recoverable:
                self._unrecorded.append(path)

    def _body(self, path: str, wanted: Version) -> bytes:
        if not wanted.stored:
            raise WalkError(
                f"Only the hash of {path} {self._when} was kept, so it cannot be restored.",
                "`source_extensions_extra` and `max_blob_bytes` decide which bodies are stored.",
            )
        body = self._books.journal.blobs.read(wanted)
        if hashlib.sha256(body).hexdigest() != wanted.sha256:
            raise WalkError(
                f"The stored copy of {path} {self._when} is damaged, so nothing was restored.",
                "`diffwalker doctor` checks the store.",
            )
        return body

    def _is_leaving_whole(self, path: str) -> bool:
        return path == self._change.path and self._is_plain_move()

    def carry_out(self) -> None:
        site, root = self._site, self._site.workspace
        for path, found in self._found.items():
            check_inside(root, path)
            now = self._read(path)
            if (now.outcome, now.version) != (found.outcome, found.version):
                raise WalkError(f"{path} changed just now, so nothing was restored.", "Look at it and try again.")
        for path in self._unrecorded:
            copy = Path(shutil.copy2(root / path, rescue_path(Path(path).name), follow_symlinks=False))
            if not copy.is_symlink():
                flush(copy)
            flush(copy.parent)
            site.tell(f"Kept a copy of {path} at {copy}")
        with as_operator(root, "restore", [step.path for step in self._steps]):
            if self._is_plain_move():
                (root / self._steps[0].path).parent.mkdir(parents=True, exist_ok=True)
                (root / self._change.path).replace(root / self._steps[0].path)
                site.tell(f"Moved {self._change.path} back to {self._steps[0].path}.")
                return
            for path, wanted in self._steps:
                found = self._found[path]
                if same_state(found.version, wanted) and (wanted or found.outcome == "absent"):
                    site.tell(f"{path} is already as it was {self._when}.")
                elif wanted:
                    put_file(root / path, self._bodies[path], wanted.mode)
                    site.tell(f"Restored {path} as it was {self._when}.")
                else:
                    (root / path).unlink()
                    site.tell(f"Deleted {path}, which did not exist {self._when}.")
