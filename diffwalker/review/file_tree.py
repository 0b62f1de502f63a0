"""A changeset as a tree of folders, files, their changed functions and the uses of those. Pure."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from diffwalker.base.text import count
from diffwalker.files.ignoring import parent_of
from diffwalker.history.changeset import Delta
from diffwalker.model.changes import Version
from diffwalker.operations.outline import Entry, FoundUse


class Node(NamedTuple):
    """A row of the tree. A folder's path ends in a slash. An unchanged file has a `version` and no `delta`.

    A function's row has its file's path and delta, and its `entry`. The row of a `use` of it has that path and entry
    too, and the `version` of the file that the use is in.
    """

    path: str
    name: str
    depth: int
    delta: Delta | None = None
    version: Version | None = None
    is_open: bool = False
    holds_changes: bool = False
    entry: Entry | None = None
    use: FoundUse | None = None

    @property
    def key(self) -> tuple[object, ...]:
        """What tells it from other rows, and stays the same when the list is built again."""
        return self.path, self.entry and self.entry.name, self.use and (self.use.path, self.use.text)

    @property
    def is_file(self) -> bool:
        return not self.is_folder and self.entry is None

    @property
    def is_folder(self) -> bool:
        return self.path.endswith("/")


class Grouping(NamedTuple):
    """The files that are not listed in their folders' order.

    Those in `first` come before all others. A group in `repeats` has one edit, and its first file stands for it.
    The files that were only `formatted` are one such group, and come last.
    """

    first: frozenset[str] = frozenset()
    repeats: tuple[tuple[str, ...], ...] = ()
    formatted: frozenset[str] = frozenset()


class Outline:
    """A changeset's files by folder. Building it takes time, and can be done off the loop."""

    def __init__(
        self,
        deltas: Sequence[Delta],
        unchanged: Mapping[str, Version | None] | None = None,
        grouping: Grouping | None = None,
    ) -> None:
        self.deltas = deltas
        self.by_path = {delta.path: delta for delta in deltas}
        self.grouping = grouping or Grouping()
        self.repeats = {group[0]: group for group in self.grouping.repeats}
        self._row_for = {path: group[0] for group in self.grouping.repeats for path in group[1:]}
        self.in_order = sorted((each for each in deltas if each.path not in self._row_for), key=self._order_of)
        self.unchanged = unchanged or {}
        self.is_whole = unchanged is not None
        self.children: dict[str, list[str]] = {"": []}
        for delta in self.in_order:
            self._enter(delta.path)
        self.changed_folders = set(self.children)
        for path in self.unchanged.keys() - self.by_path.keys():
            self._enter(path)
        for entries in self.children.values():
            entries.sort(key=lambda entry: (not entry.endswith("/"), entry))
        if self.grouping.first or self.repeats:
            self.children[""].sort(key=lambda entry: self.order(entry) if self._is_apart(entry) else "1")

    def order(self, path: str) -> str:
        """A key that sorts paths as they are listed: flagged files, then the folders, then repeated edits."""
        rank = "0" if path in self.grouping.first else "2" if path in self.repeats else "1"
        return ("3" if rank == "2" and path in self.grouping.formatted else rank) + tree_order(path)

    def group_words(self, path: str) -> str:
        """What the files that a row stands for have in common."""
        files = count(len(self.repeats[path]), "file")
        return f"{files}, formatting only" if path in self.grouping.formatted else f"same edit in {files}"

    def row_for(self, path: str) -> str:
        """The file whose row stands for this one. That is itself, unless it repeats another's edit."""
        return self._row_for.get(path, path)

    def files_for(self, delta: Delta) -> list[Delta]:
        """A file, and those that it stands for."""
        is_as_compared = delta.path in self.repeats and self.by_path[delta.path][:4] == delta[:4]
        return [self.by_path[path] for path in self.repeats[delta.path]] if is_as_compared else [delta]

    def folder_of(self, entry: str) -> str:
        return "" if self._is_apart(entry) else parent_of(entry)

    def files_in(self, folder: str) -> list[Delta]:
        """Those that are listed under a folder."""
        return [delta for delta in self.in_order if delta.path.startswith(folder) and not self._is_apart(delta.path)]

    def number_of(self, path: str) -> int | None:
        """A changed file's place in the tree's order, from 1. A group's is that of its last file."""
        if path not in self.by_path:
            return None
        place = self.order(path)
        hidden = sum(len(group) - 1 for first, group in self.repeats.items() if self.order(first) <= place)
        return bisect_right(self.in_order, place, key=self._order_of) + hidden

    def beside(self, path: str, direction: int) -> Delta | None:
        """The changed file after or before a path, which need not be listed itself."""
        find = bisect_right if direction > 0 else bisect_left
        index = find(self.in_order, self.order(path), key=self._order_of) + min(direction, 0)
        return self.in_order[index] if 0 <= index < len(self.in_order) else None

    def _is_apart(self, path: str) -> bool:
        return path in self.grouping.first or path in self.repeats

    def _order_of(self, delta: Delta) -> str:
        return self.order(delta.path)

    def _enter(self, entry: str) -> None:
        while entry:
            folder = self.folder_of(entry)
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
        self.ungrouped: set[str] = set()  # Files with a repeated edit that the operator wants listed one by one.
        self.entries: dict[str, list[Entry]] = {}  # Each file's changed functions, as far as they are known.
        self.versions: Mapping[str, Version | None] = {}  # Of the files that their uses are in.
        self.open_files: set[str] = set()
        self.chosen_uses: dict[tuple[str, str], bool] = {}  # Whether to list a function's uses, by path and name.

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
        same = next((row for row, node in enumerate(self._nodes) if was and was.entry and node.key == was.key), None)
        if same is not None:
            self.selected = same
        elif not (was and self._go_to(outline.row_for(was.path))):
            self.selected = max(0, min(self.selected, len(self) - 1))
            if self.current and self.current.is_folder:
                self.step_to_file(1)

    def select(self, path: str) -> bool:
        """Go to a file, opening the folders around it."""
        if path not in self.outline.by_path and path not in self.outline.unchanged:
            return False
        if self.outline.row_for(path) != path:
            self.ungroup(path)
        if not self._go_to(path):
            folder = path
            while folder := parent_of(folder):
                self._chosen[folder] = True
            self.show(self.outline)
        return self._go_to(path)

    def ungroup(self, path: str) -> None:
        """List each file of the group that has this file's edit."""
        outline = self.outline
        group = outline.repeats[outline.row_for(path)]
        self.ungrouped.update(group)
        others = tuple(other for other in outline.grouping.repeats if other != group)
        unchanged = outline.unchanged if outline.is_whole else None
        self.show(Outline(outline.deltas, unchanged, outline.grouping._replace(repeats=others)))

    def entries_of(self, delta: Delta) -> list[Entry]:
        """None of them, if they were found in an earlier version."""
        entries = self.entries.get(delta.path, [])
        return entries if entries and entries[0].delta[:4] == delta[:4] else []

    def lists_uses(self, entry: Entry) -> bool:
        """Unless the operator chose, those of a function are listed if its change can break them."""
        by_default = entry.change.how in ("signature", "removed", "renamed")
        return entry.delta.path in self.open_files and self.chosen_uses.get((entry.delta.path, entry.name), by_default)

    def select_entry(self, path: str, name: str) -> None:
        rows = (row for row, node in enumerate(self._nodes) if node.key == (path, name, None))
        self.selected = next(rows, self.selected)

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
        row = next((row for row in rows if self._nodes[row].is_file), None)
        self.selected = self.selected if row is None else row
        return row is not None

    def toggle(self) -> None:
        """On a file, this closes its folder."""
        if (node := self.current) and (node.is_folder or self._go_to(self.outline.folder_of(node.path))):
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
                delta, is_open = outline.by_path.get(entry), entry in self.open_files
                yield Node(entry, entry[len(folder) :], depth, delta, outline.unchanged.get(entry), is_open)
                if delta and is_open and entry not in outline.repeats:
                    yield from self._functions(delta, depth + 1)
                continue
            while len(inside := outline.children[entry]) == 1 and inside[0].endswith("/"):
                entry = inside[0]  # A chain of lone folders takes one row.
            is_open = self._chosen.get(entry, not outline.is_whole)
            yield Node(entry, entry[len(folder) :], depth, None, None, is_open, entry in outline.changed_folders)
            if is_open:
                yield from self._below(entry, depth + 1)

    def _functions(self, delta: Delta, depth: int) -> Iterator[Node]:
        for entry in self.entries_of(delta):
            yield Node(delta.path, entry.name, depth, delta, entry=entry)
            for use in entry.uses.found if entry.uses and self.lists_uses(entry) else ():
                place = f"{use.path}:{use.line}"
                yield Node(delta.path, place, depth + 1, version=self.versions.get(use.path), entry=entry, use=use)


def new_lines(entry: Entry) -> range:
    return entry.lines if entry.side == "after" else range(0)


def tree_order(path: str) -> str:
    """A key that sorts paths as the tree lists them: in each folder, its folders and then its files."""
    folders, slash, name = path.rpartition("/")
    return "\0" + folders.replace("/", "/\0") + "/\1" + name if slash else "\1" + name
