"""Loading diffs on demand, and keeping the recent ones under a size limit."""

import asyncio
import posixpath
from typing import NamedTuple

from cachetools import LRUCache

from diffwalker.base.errors import WalkError
from diffwalker.base.text import byte_size
from diffwalker.base.tuning import trim_heap
from diffwalker.content.colour import Colouring, lexer_for
from diffwalker.content.compare import compare_file
from diffwalker.content.document import Document
from diffwalker.content.measure import BodyReader
from diffwalker.content.words import Words
from diffwalker.history.changeset import Delta
from diffwalker.history.wording import why_no_body
from diffwalker.model.changes import Side, comparable

CACHE_BYTES = 4 * 1024 * 1024
_BYTES_PER_LINE = 300  # What a line costs beyond its text: the string, its colour and its emphasis.


class LoadedDiff(NamedTuple):
    """A diff ready to draw, or the `placeholder` for there being none."""

    document: Document | None = None
    words: Words | None = None
    colours: dict[Side, Colouring] | None = None
    placeholder: tuple[str, ...] = ()
    collapsed: bool = False


class DiffCache:
    """The diffs of a session. The least recently used are dropped, and loaded again when needed."""

    def __init__(self, blobs: BodyReader, max_render_bytes: int) -> None:
        self._blobs = blobs
        self._max_render_bytes = max_render_bytes
        self._cache: LRUCache[tuple[object, ...], tuple[LoadedDiff, int]] = LRUCache(CACHE_BYTES, _share_of_cache)
        self._dropped_bytes = 0

    async def load(self, delta: Delta, expanded: bool = False, ignore_whitespace: bool = False) -> LoadedDiff:
        if not comparable(delta.before, delta.after):
            return LoadedDiff(placeholder=tuple(why_no_body(delta)))
        sizes = [version.size for version in (delta.before, delta.after) if version]
        if max(sizes) > self._max_render_bytes and not expanded:
            return LoadedDiff(
                placeholder=(f"Collapsed: {byte_size(max(sizes))} is over max_render_bytes.",), collapsed=True
            )
        key = (delta.before, delta.after, posixpath.basename(delta.path), ignore_whitespace)
        if key not in self._cache:
            try:
                document = await asyncio.to_thread(self._compare, delta, ignore_whitespace)
            except WalkError as error:
                return LoadedDiff(placeholder=(error.cause, error.remedy))
            weight = sum(sizes) + _BYTES_PER_LINE * (len(document.old) + len(document.new))
            entry, held = (LoadedDiff(document, Words(document), {}), weight), self._cache.currsize
            self._cache[key] = entry
            self._dropped_bytes += int(held + _share_of_cache(entry) - self._cache.currsize)
        loaded, _ = self._cache[key]
        if self._dropped_bytes > CACHE_BYTES:
            self._dropped_bytes = 0
            await asyncio.to_thread(trim_heap)
        return loaded

    async def start_colouring(self, delta: Delta, loaded: LoadedDiff) -> None:
        """Fills `loaded.colours`, unless the language is unknown or the file too large."""
        if loaded.document is None or loaded.colours != {}:
            return
        if max(version.size for version in (delta.before, delta.after) if version) <= self._max_render_bytes and (
            lexer := await asyncio.to_thread(lexer_for, posixpath.basename(delta.path))
        ):
            loaded.colours["before"] = Colouring(loaded.document.old, lexer)
            loaded.colours["after"] = Colouring(loaded.document.new, lexer)

    def _compare(self, delta: Delta, ignore_whitespace: bool) -> Document:
        before, after = self._blobs.read(delta.before), self._blobs.read(delta.after)
        return compare_file(delta.path, before, after, ignore_whitespace=ignore_whitespace)


def _share_of_cache(entry: tuple[LoadedDiff, int]) -> int:
    """A diff that is larger than the cache is kept alone."""
    return min(entry[1], CACHE_BYTES)
