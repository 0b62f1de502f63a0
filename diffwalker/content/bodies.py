"""The bytes that an undo works with: those in the store, and those that it read from disk or made by merging."""

import hashlib
from collections.abc import Callable

from diffwalker.base.errors import WalkError
from diffwalker.history.lines import ReadBody
from diffwalker.model.changes import Version


class UnavailableError(Exception):
    """Bytes that are needed cannot be had. The message completes a sentence that begins with the file's name."""


class Bodies:
    """The bytes of versions, stored or not. `read` is like `Blobs.read`, so a diff can be drawn from here. Blocking."""

    def __init__(self, read_stored: ReadBody) -> None:
        self._read_stored = read_stored
        self._held: dict[str, bytes] = {}
        self._elsewhere: dict[str, Callable[[], bytes]] = {}

    def read(self, version: Version | None) -> bytes:
        if version is not None and version.sha256 in self._held:
            return self._held[version.sha256]
        return self._read_stored(version)

    def hold(self, version: Version, body: bytes) -> None:
        self._held[version.sha256] = body

    def offer(self, sha256: str, read: Callable[[], bytes]) -> None:
        """Name another place that has some bytes."""
        self._elsewhere[sha256] = read

    def new_version(self, body: bytes, like: Version) -> Version:
        version = like._replace(sha256=hashlib.sha256(body).hexdigest(), size=len(body))
        self.hold(version, body)
        return version

    def checked(self, version: Version) -> bytes:
        """A version's bytes, which are then held. The store checks its own against their hash."""
        if version.sha256 not in self._held:
            elsewhere = self._elsewhere.get(version.sha256)
            if not (version.stored or elsewhere):
                raise UnavailableError("needs a version of which only the hash was kept")
            try:
                body = elsewhere() if elsewhere else self._read_stored(version)
            except (WalkError, OSError) as error:
                raise UnavailableError("needs a version whose stored copy is damaged or missing") from error
            if elsewhere and hashlib.sha256(body).hexdigest() != version.sha256:
                raise UnavailableError("needs a version whose saved copy is damaged")
            self.hold(version, body)
        return self._held[version.sha256]
