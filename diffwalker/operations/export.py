"""Writing the workspace, as it stood after some change, to another folder."""

import asyncio
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from diffwalker.base.text import count
from diffwalker.operations.declaration import EVERYWHERE, Record, operation
from diffwalker.session.session import Session


class Export(NamedTuple):
    """What an export wrote. `missing` gives the reason for each file that could not be written."""

    folder: str
    seq: int
    files: int
    missing: dict[str, str]

    @property
    def message(self) -> str:
        when = f"after change {self.seq}" if self.seq else "at the start of the session"
        return f"Wrote {count(self.files, 'file')} to {self.folder}, as they were {when}."

    def records(self) -> Sequence[Record]:
        return [self._asdict() | {"folder": os.path.abspath(self.folder), "missing": list(self.missing)}]


@operation(writes="nothing", custom=EVERYWHERE, not_in_browser="It writes to a folder outside the workspace.")
async def export(session: Session, folder: str, at: int | None = None) -> Export:
    """Write the workspace, as it stood after a change, to a folder that is new or empty."""
    from diffwalker.undo.export import make_empty_folder, write_tree

    seq = await session.timeline.last_seq() if at is None else at
    await session.check_exists(seq)
    workspace, tree = session.handle.workspace, await session.timeline.tree_at(seq)
    await asyncio.to_thread(make_empty_folder, Path(folder), workspace)
    missing = await asyncio.to_thread(write_tree, tree, Path(folder), workspace, session.journal.blobs.read)
    return Export(folder, seq, len(tree) - len(missing), missing)
