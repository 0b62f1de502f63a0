"""Bodies that are in the blob store before any row names them, and the limit on the store's size. Blocking."""

from collections.abc import Collection

from diffwalker.errors import WalkError
from diffwalker.store.blobs import Blobs
from diffwalker.text import byte_size


class Staging:
    def __init__(self, blobs: Blobs, journaled_bytes: int, max_bytes: int) -> None:
        self._blobs = blobs
        self._bytes = journaled_bytes
        self._max_bytes = max_bytes
        self._staged: dict[str, int] = {}

    def put(self, sha256: str, body: bytes) -> None:
        if not self._blobs.put(sha256, body):
            return
        self._staged[sha256] = len(body)
        self._bytes += len(body)
        if self._bytes > self._max_bytes:
            self.keep_only(())
            raise WalkError(
                f"The store would grow past {byte_size(self._max_bytes)} (`max_store_bytes`).",
                "Raise that setting and run `walk --resume`, or start afresh with `walk`.",
            )

    def keep_only(self, journaled: Collection[str]) -> None:
        """The rest were read too early. A file that keeps changing would fill the disk with them."""
        staged, self._staged = self._staged, {}
        for sha256, size in staged.items():
            if sha256 not in journaled:
                self._blobs.remove(sha256)
                self._bytes -= size
