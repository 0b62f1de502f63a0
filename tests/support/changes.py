"""Journal rows made in memory, for the parts that are pure."""

import hashlib

from diffwalker.content.document import Document
from diffwalker.content.words import Words
from diffwalker.history.changeset import Delta
from diffwalker.history.diff_cache import LoadedDiff
from diffwalker.model.changes import NOBODY, REGULAR, Batch, Change, Version
from diffwalker.review.diff_cursor import DiffCursor, DiffRequest, DiffRows, Layout


def version(content, mode=REGULAR):
    data = content.encode() if isinstance(content, str) else content
    return Version(hashlib.sha256(data).hexdigest(), len(data), mode, "source", "stored")


class Story:
    """Each call is one change, and a batch of its own unless it is given one."""

    def __init__(self, **files):
        self.files = {path: version(content) for path, content in files.items()}
        self.changes = []

    def _add(self, path, kind, before, after, batch=None, by=NOBODY, **more):
        seq = len(self.changes) + 1
        batch = batch or Batch(seq, 10.0 * seq, 10.0 * seq + 1, "fs_watch")
        self.changes.append(Change(seq, batch, path, kind, "source", before, after, by, added=1, removed=0, **more))
        return self.changes[-1]

    def write(self, path, content, **more):
        before, self.files[path] = self.files.get(path), version(content)
        return self._add(path, "modified" if before else "added", before, self.files[path], **more)

    def delete(self, path):
        return self._add(path, "deleted", self.files.pop(path), None)

    def move(self, old, new, content=None):
        before = self.files.pop(old)
        self.files[new] = version(content) if content else before
        return self._add(new, "renamed", before, self.files[new], rename_from=old)


def cursor_on(old, new, **layout):
    document = Document.compare(old.encode(), new.encode())
    delta = Delta.of(Story(f=old).write("f", new))
    return DiffCursor(DiffRequest(delta), DiffRows(delta, LoadedDiff(document, Words(document), {}), Layout(**layout)))
