"""`diffwalker restore`: bringing back a recorded version of a file."""

import shutil
from pathlib import Path
from typing import NamedTuple

from diffwalker.errors import WalkError
from diffwalker.model import Change, Version, same_state
from diffwalker.session.books import Books, open_books
from diffwalker.session.opening import StartOptions
from diffwalker.session.operator_edits import as_operator
from diffwalker.session.requests import ask_writer, writing_briefly
from diffwalker.session.rescue import rescue_path
from diffwalker.session.site import Site
from diffwalker.store.blobs import flush
from diffwalker.workspace.classify import Classifier
from diffwalker.workspace.reading import FileReader, Reading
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


async def restore(site: Site, seq: int, after: bool, force: bool) -> None:
    async with site.gate(), open_books(site, holding_gate=True) as books:
        restoration = _Restoration(site, books, await books.change(seq), after)
        await restoration.check(force)
        if (status := site.writer_status()).alive:
            await restoration.carry_out()
        else:
            async with writing_briefly(site, StartOptions(resume=True)):
                await restoration.carry_out()
    if status.alive:
        await ask_writer(site, status, "sync")


class _Restoration:
    def __init__(self, site: Site, books: Books, change: Change, after: bool) -> None:
        self._site = site
        self._books = books
        self._change = change
        self._steps = steps_for(change, after)
        self._when = f"{'after' if after else 'before'} change {change.seq}"
        self._found: dict[str, Reading] = {}
        self._unrecorded: list[str] = []

    def _read(self, path: str) -> Reading:
        return FileReader(str(self._site.workspace), Classifier(self._site.settings)).read(path)[0]

    def _is_plain_move(self) -> bool:
        """Undoing a rename needs no stored body while the file still has the same bytes."""
        return len(self._steps) == 2 and same_state(self._found[self._change.path].version, self._change.before)

    async def check(self, force: bool) -> None:
        heads = await self._books.journal.heads()
        for path, _ in self._steps:
            check_inside(self._site.workspace, path)
            found = self._found[path] = self._read(path)
            head = heads.get(path)
            absent = found.outcome == "absent"
            if absent != (head is None) or (head and not (found.version and same_state(found.version, head.version))):
                if not force:
                    raise WalkError(
                        f"{path} is not the journal's latest version of it, so restoring could lose work.",
                        "With --force, a copy of it is kept first.",
                    )
                self._unrecorded += [] if absent else [path]
            elif found.version and not found.version.stored and not self._is_leaving_whole(path):
                self._unrecorded.append(path)
        for path, wanted in self._steps:
            if wanted and not wanted.stored and not self._is_plain_move():
                raise WalkError(
                    f"Only the hash of {path} {self._when} was kept, so it cannot be restored.",
                    "`source_extensions_extra` and `max_blob_bytes` decide which bodies are stored.",
                )

    def _is_leaving_whole(self, path: str) -> bool:
        return path == self._change.path and self._is_plain_move()

    async def carry_out(self) -> None:
        site, root = self._site, self._site.workspace
        bodies = {
            path: self._books.journal.blobs.read(wanted) for path, wanted in self._steps if wanted and wanted.stored
        }
        for path, found in self._found.items():
            if self._read(path).version != found.version:
                raise WalkError(f"{path} changed just now, so nothing was restored.", "Look at it and try again.")
        for path in self._unrecorded:
            copy = Path(shutil.copy2(root / path, rescue_path(Path(path).name), follow_symlinks=False))
            if not copy.is_symlink():
                flush(copy)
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
                    put_file(root / path, bodies[path], wanted.mode)
                    site.tell(f"Restored {path} as it was {self._when}.")
                else:
                    (root / path).unlink()
                    site.tell(f"Deleted {path}, which did not exist {self._when}.")
