"""The bytes of versions: those in the store, and those that were read from disk or made by merging."""

import hashlib
import threading
from collections import OrderedDict
from collections.abc import Callable

from diffwalker.base.errors import WalkError
from diffwalker.model.changes import Version

ReadBody = Callable[[Version | None], bytes]


class UnavailableError(Exception):
    """Bytes that are needed cannot be had. The message completes a sentence that begins with the file's name."""


class Bodies:
    """The bytes of versions, stored or not. `read` is like `Blobs.read`, so a diff can be drawn from here. Blocking.

    One that lives long is given `most_bytes`, and then forgets the held versions that were used longest ago.
    """

    def __init__(self, read_stored: ReadBody, most_bytes: int | None = None) -> None:
        self._read_stored = read_stored
        self._most_bytes = most_bytes
        self._lock = threading.Lock()
        self._held: OrderedDict[str, bytes] = OrderedDict()
        self._held_bytes = 0
        self._elsewhere: dict[str, list[Callable[[], bytes | None]]] = {}

    def read(self, version: Version | None) -> bytes:
        body = None if version is None else self._find_held(version)
        return self._read_stored(version) if body is None else body

    def hold(self, version: Version, body: bytes) -> None:
        with self._lock:
            self._held_bytes += len(body) - len(self._held.pop(version.sha256, b""))
            self._held[version.sha256] = body
            while self._most_bytes is not None and self._held_bytes > self._most_bytes and len(self._held) > 1:
                self._held_bytes -= len(self._held.popitem(last=False)[1])

    def offer(self, sha256: str, read: Callable[[], bytes | None]) -> None:
        """Name another place that may have some bytes, for when the store does not."""
        self._elsewhere.setdefault(sha256, []).append(read)

    def new_version(self, body: bytes, like: Version) -> Version:
        version = like._replace(sha256=hashlib.sha256(body).hexdigest(), size=len(body))
        self.hold(version, body)
        return version

    def checked(self, version: Version) -> bytes:
        """A version's bytes from wherever they are, which are then held. Raises `UnavailableError`."""
        body = self._find_held(version)
        if body is None:
            body = self._fetch(version)
            self.hold(version, body)
        return body

    def _find_held(self, version: Version) -> bytes | None:
        with self._lock:
            if version.sha256 in self._held:
                self._held.move_to_end(version.sha256)
            return self._held.get(version.sha256)

    def _fetch(self, version: Version) -> bytes:
        reason = "of which only the hash was kept"
        if version.stored:
            try:
                return self._read_stored(version)  # The store checks its own against their hash.
            except (WalkError, OSError):
                reason = "whose stored copy is damaged or missing"
        for read in self._elsewhere.get(version.sha256, ()):
            try:
                body = read()
            except OSError:
                reason = "whose saved copy is missing"
                continue
            if body is not None and hashlib.sha256(body).hexdigest() == version.sha256:
                return body
        raise UnavailableError(f"needs a version {reason}")
