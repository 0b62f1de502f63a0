"""The path heads of a whole workspace, held in little memory."""

import struct
from collections.abc import Iterator, MutableMapping
from typing import get_args

from diffwalker.model.changes import Body, FileClass, Head, Version

_CLASSES: tuple[FileClass, ...] = get_args(FileClass)
_BODIES: tuple[Body, ...] = get_args(Body)
_HEAD = struct.Struct("<??q")  # Ignored, has a stamp, and the stamp. A version follows, if there is one.
_VERSION = struct.Struct("<32sQIBBh")  # Hash, size, mode, class, body, and permissions or -1.


class Heads(MutableMapping[str, Head]):
    """Heads by path. Each is packed into one bytes object, a quarter the size of its records.

    Other threads may read while the loop writes.
    """

    def __init__(self) -> None:
        self._packed: dict[str, bytes] = {}

    def __getitem__(self, path: str) -> Head:
        packed = self._packed[path]
        ignored, has_stamp, stamp = _HEAD.unpack_from(packed)
        version = None
        if len(packed) > _HEAD.size:
            sha256, size, mode, file_class, body, permissions = _VERSION.unpack_from(packed, _HEAD.size)
            known_permissions = None if permissions < 0 else permissions
            version = Version(sha256.hex(), size, mode, _CLASSES[file_class], _BODIES[body], known_permissions)
        return Head(version, stamp if has_stamp else None, ignored)

    def __setitem__(self, path: str, head: Head) -> None:
        packed = _HEAD.pack(head.ignored, head.stamp is not None, head.stamp or 0)
        if version := head.version:
            packed += _VERSION.pack(
                bytes.fromhex(version.sha256),
                version.size,
                version.mode,
                _CLASSES.index(version.file_class),
                _BODIES.index(version.body),
                -1 if version.permissions is None else version.permissions,
            )
        self._packed[path] = packed

    def __delitem__(self, path: str) -> None:
        del self._packed[path]

    def __contains__(self, path: object) -> bool:
        return path in self._packed

    def __iter__(self) -> Iterator[str]:
        return iter(list(self._packed))  # Copying the keys is one atomic step.

    def __len__(self) -> int:
        return len(self._packed)

    def skipped(self) -> list[str]:
        """The paths that have no version."""
        return [path for path, packed in self._packed.items() if len(packed) == _HEAD.size]

    def is_followed(self, path: str) -> bool:
        """Whether a path has a head that is not ignored."""
        packed = self._packed.get(path)
        return packed is not None and not _HEAD.unpack_from(packed)[0]

    def has_stamp(self, path: str, stamp: int) -> bool:
        """Whether a path is followed and was last seen with this stamp. Quicker than unpacking its head."""
        return self._packed.get(path, b"").startswith(_HEAD.pack(False, True, stamp))
