"""A changeset as a tree of folders and files. Pure."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from diffwalker.history.changeset import Delta, summary
from diffwalker.model.changes import Version
from diffwalker.workspace.ignoring import parent_of


class Node(NamedTuple):
    """A row of the tree. A folder's path ends in a slash. An unchanged file has a `version` and no `delta`."""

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
    """A changeset's files by folder. Building it takes time, and can be done off the loop."""

    def __init__(self, deltas: Sequence[Delta], unchanged: Mapping[str, Version | None] | None = None) -> None:
        self.deltas = deltas
        self.by_path = {delta.path: delta for delta in deltas}
        self.in_order = sorted(deltas, key=lambda delta: tree_order(delta.path))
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

    def number_of(self, path: str) -> int | None:
        """A changed file's place in the order of the tree, from 1."""
        if path not in self.by_path:
            return None
        return bisect_right(self.in_order, tree_order(path), key=lambda delta: tree_order(delta.path))

    def beside(self, path: str, direction: int) -> Delta | None:
        """The changed file after or before a path, which need not be listed itself."""
        find = bisect_right if direction > 0 else bisect_left
        index = find(self.in_order, tree_order(path), key=lambda delta: tree_order(delta.path)) + min(direction, 0)
        return self.in_order[index] if 0 <= index < len(self.in_order) else None

    def _enter(self, entry: str) -> None:
        while entry:
            folder = parent_of(entry)
            known = folder in self.children
            self.children.setdefault(folder, []).append(entry)
            entry = "" if known else folder


class FileTree:
    """An outline as rows, with its open folders and the selection."""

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

    def folder_above(self, row: int) -> int | None:
        """The row of the folder that a row is in."""
        depth = self._nodes[row].depth
        return (
            next((above for above in range(row - 1, -1, -1) if self._nodes[above].depth < depth), None)
            if depth
            else None
        )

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


def tree_order(path: str) -> str:
    """A key that sorts paths as the tree lists them: in each folder, its folders and then its files."""
    folders, slash, name = path.rpartition("/")
    return "".join(f"\0{folder}/" for folder in folders.split("/") if slash) + f"\1{name}"
