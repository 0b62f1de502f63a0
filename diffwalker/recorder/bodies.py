"""The file bodies of one batch, from their reading until they are in the store."""

import asyncio
from collections.abc import Iterable

from diffwalker.base.scheduler import for_recording
from diffwalker.model.changes import Head
from diffwalker.store.blob_writer import Staging


class BatchBodies:
    """A batch's staging. It is committed only when rows need it, so a burst costs few flushes of the disk."""

    def __init__(self, staging: Staging) -> None:
        self.staging = staging
        self._stored: set[str] = set()
        self._commits: set[asyncio.Future[None]] = set()

    async def store(self, heads: Iterable[Head | None]) -> None:
        """Make the bodies of some heads durable."""
        digests = stored_digests(heads) - self._stored
        if digests:
            commit = asyncio.ensure_future(for_recording(self.staging.commit, digests))
            self._commits.add(commit)
            commit.add_done_callback(self._commits.discard)
            await commit
            self._stored |= digests

    async def close(self) -> None:
        """Drop the bodies that no row has needed. Another batch may still be storing one that it took over."""
        while self._commits:
            await asyncio.wait(self._commits)
        await for_recording(self.staging.close)


def stored_digests(heads: Iterable[Head | None]) -> set[str]:
    return {head.version.sha256 for head in heads if head and head.version and head.version.stored}
