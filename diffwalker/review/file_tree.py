"""A changeset as a tree of folders and files. Pure."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from diffwalker.history.changeset import Delta, summary
from diffwalker.model.changes import Version
from diffwalker.workspace.ignoring import parent_of


class Node(NamedTuple):
    """A folder's path ends in a slash. An unchanged file has a `version` and no `delta`."""

    path: str
    name: str
    depth: int
    delta: Delta | None = None
    version: Version | None = None
    is_open: bool = False
    holds_changes: bool = False

    @property
    def is_folder(self) -> bool:
        return self.path.endswith("/")


class Outline:
    """The part that takes time to build, which can be done off the loop."""

    def __init__(self, deltas: Sequence[Delta], unchanged: Mapping[str, Version | None] | None = None) -> None:
        self.deltas = deltas
        self.by_path = {delta.path: delta for delta in deltas}
        self.summary = summary(deltas)
        self.unchanged = unchanged or {}
        self.is_whole = unchanged is not None
        self.children: dict[str, list[str]] = {"": []}
        for path in self.by_path:
            self._enter(path)
        self.changed_folders = set(self.children)
        for path in self.unchanged.keys() - self.by_path.keys():
            self._enter(path)
        for entries in self.children.values():
            entries.sort(key=lambda entry: (not entry.endswith("/"), entry))

    def _enter(self, entry: str) -> None:
        while entry:
            folder = parent_of(entry)
            known = folder in self.children
            self.children.setdefault(folder, []).append(entry)
            entry = "" if known else folder


class FileTree:
    def __init__(self) -> None:
        self.outline = Outline(())
        self.selected = 0
        self.top = 0
        self._nodes: list[Node] = []
        self._chosen: dict[str, bool] = {}  # Folders that the operator opened or closed.

    def __len__(self) -> int:
        return len(self._nodes)

    def __getitem__(self, row: int) -> Node:
        return self._nodes[row]

    @property
    def current(self) -> Node | None:
        return self._nodes[self.selected] if self._nodes else None

    def show(self, outline: Outline) -> None:
        """The selection stays on its path, or else on the next file."""
        was = self.current
        self.outline = outline
        self._nodes = list(self._below("", 0))
        if not (was and self._go_to(was.path)):
            self.selected = max(0, min(self.selected, len(self) - 1))
            if self.current and self.current.is_folder:
                self.step_to_file(1)

    def select(self, path: str) -> bool:
        """Go to a file, opening the folders around it."""
        if path not in self.outline.by_path and path not in self.outline.unchanged:
            return False
        if not self._go_to(path):
            folder = path
            while folder := parent_of(folder):
                self._chosen[folder] = True
            self.show(self.outline)
        return self._go_to(path)

    def step_to_file(self, direction: int) -> bool:
        rows = range(self.selected + direction, len(self) if direction > 0 else -1, direction)
        row = next((row for row in rows if not self._nodes[row].is_folder), None)
        self.selected = self.selected if row is None else row
        return row is not None

    def toggle(self) -> None:
        """On a file, this closes its folder."""
        if (node := self.current) and (node.is_folder or self._go_to(parent_of(node.path))):
            folder = self._nodes[self.selected]
            self._chosen[folder.path] = not folder.is_open
            self.show(self.outline)

    def files_in_order(self) -> list[Delta]:
        return sorted(self.outline.deltas, key=lambda delta: tree_order(delta.path))

    def _go_to(self, path: str) -> bool:
        row = next((row for row, node in enumerate(self._nodes) if node.path == path), None)
        self.selected = self.selected if row is None else row
        return row is not None

    def _below(self, folder: str, depth: int) -> Iterator[Node]:
        outline = self.outline
        for entry in outline.children[folder]:
            if not entry.endswith("/"):
                yield Node(entry, entry[len(folder) :], depth, outline.by_path.get(entry), outline.unchanged.get(entry))
                continue
            while len(inside := outline.children[entry]) == 1 and inside[0].endswith("/"):
                entry = inside[0]  # A chain of lone folders takes one row.
            is_open = self._chosen.get(entry, not outline.is_whole)
            yield Node(entry, entry[len(folder) :], depth, None, None, is_open, entry in outline.changed_folders)
            if is_open:
                yield from self._below(entry, depth + 1)


def tree_order(path: str) -> list[tuple[bool, str]]:
    *folders, name = path.split("/")
    return [*((False, folder + "/") for folder in folders), (True, name)]
