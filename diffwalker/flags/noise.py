"""What a reader can pass over: files that nobody wrote by hand, formatting, repeated edits and moved code."""

import re
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from itertools import product
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Literal, NamedTuple

from diffwalker.base.scheduler import give_way
from diffwalker.base.text import some_of
from diffwalker.content.document import Document
from diffwalker.content.edits import shared_end, shared_start
from diffwalker.flags.flag import FlagInput
from diffwalker.model.changes import Side

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

FoldKind = Literal["lock", "generated", "minified", "vendored", "formatting"]

_TOML_PACKAGE = r'^name = "(?P<name>.+)"\nversion = "(?P<version>.+)"'
_YARN_PACKAGE = r'^"?(?P<name>@?[^@\s"]+)@.*:\n  version:? "?(?P<version>[^"\n]+)'
_GEM = r"^    (?P<name>[^\s(]+) \((?P<version>.+)\)"
_NAMED_OBJECT = r'^ *"(?P<name>[^"\n]+)": \{\n(?:[^{}\n]*\n){0,40}? *"%s": "(?:==)?(?P<version>[^"\n]+)"'

# Each lock file's name, and how it lists a package. None where we do not read the packages.
LOCK_FILES = {
    "Cargo.lock": _TOML_PACKAGE,
    "poetry.lock": _TOML_PACKAGE,
    "pdm.lock": _TOML_PACKAGE,
    "uv.lock": _TOML_PACKAGE,
    "pylock.toml": _TOML_PACKAGE,
    "Pipfile.lock": _NAMED_OBJECT % "version",
    "package-lock.json": _NAMED_OBJECT % "version",
    "npm-shrinkwrap.json": _NAMED_OBJECT % "version",
    "packages.lock.json": _NAMED_OBJECT % "resolved",
    "composer.lock": r'^ *"name": "(?P<name>.+)",\n *"version": "(?P<version>.+)"',
    "yarn.lock": _YARN_PACKAGE,
    "pnpm-lock.yaml": r"^  '?/?(?P<name>@?[^@\s']+)@(?P<version>\d[^:('\n]*)",
    "bun.lock": r'^    "[^"\n]+": \["(?P<name>@?[^@"\n]+)@(?P<version>[^"\n]+)"',
    "go.sum": r"^(?P<name>\S+) (?P<version>v[^\s/]+) h1:",
    "Gemfile.lock": _GEM,
    "gradle.lockfile": r"^(?P<name>[\w.-]+:[\w.-]+):(?P<version>[^=\n]+)=",
    "mix.lock": r'^  "(?P<name>\w+)": \{:hex, :\w+, "(?P<version>[^"\n]+)"',
    **dict.fromkeys(["deno.lock", "flake.lock", "Podfile.lock", "pubspec.lock", "Package.resolved", "go.work.sum"]),
}

_VENDORED = re.compile(r"(^|/)(vendor|_vendor|vendored|third[_-]party|node_modules|bower_components|\.yarn)/")
_MINIFIED = re.compile(r"[.-]min\.(m?js|css)$|\.(m?js|css)\.map$")
_GENERATED = re.compile(
    r"(\.pb(\.gw)?\.(go|cc|h)|_pb2(_grpc)?\.pyi?|\.(g|Designer)\.cs|\.(g|freezed)\.dart|[._]generated\.\w+)$"
)
_HEADER = re.compile(
    r"(?i)^\W*(@generated\b|<auto-?generated|(this (file|code) (is|was|has been) )?(auto-?|automatically )generated\b"
    r"|this (file|code) (is|was|has been) (@?generated|automatically @generated)"
    r"|.{0,100}generated.{0,200}do not (edit|modify))"
)
_HEADER_LINES = 5
_MINIFIED_LINE_LENGTH = 500
_NAMES_SHOWN = 3

LEAST_FILES = 3
_MOST_REPEATED_LINES = 200
_MOST_TOKENS = 200
_PIECE = re.compile(r"\w+|\s+|.")
_NAME = re.compile(r"(?!(?i:true|false|none|null|nil|and|or|not|min|max|any|all)$)[^\W\d]\w{2,}")
_CONTEXT_TOKENS = 4

LEAST_MOVED_LINES = 3
_LEAST_MOVED_LETTERS = 40
_DISTINCTIVE_LETTERS = 4  # A line with fewer, such as a brace, is found everywhere.
_MOST_CANDIDATES = 8
_LONGEST_GAP = 3
# How many lines to pass over on each side when looking for the next pair, fewest first.
_GAPS = sorted(product(range(_LONGEST_GAP + 1), repeat=2), key=sum)


class Attributes:
    """What the workspace's `.gitattributes` files say about generated and vendored paths."""

    def __init__(self, files: Mapping[str, str]) -> None:
        """`files` has the text of each by its path."""
        self._settings: list[tuple[str, GitIgnoreSpec, FoldKind, bool]] = []
        for path in sorted(files, key=lambda path: path.count("/")):
            folder = path.removesuffix(".gitattributes")
            for line in files[path].splitlines():
                self._read_line(folder, line.split())

    def value(self, kind: FoldKind, path: str) -> bool | None:
        """Whether a path is marked as of this kind. None if no line names it."""
        for folder, paths, about, value in reversed(self._settings):
            if about == kind and path.startswith(folder) and paths.match_file(path.removeprefix(folder)):
                return value
        return None

    def _read_line(self, folder: str, words: list[str]) -> None:
        for word in words[1:]:
            if found := re.fullmatch(r"(-?)(?:linguist|gitlab)-(generated|vendored)(?:=(\w+))?", word):
                from pathspec import GitIgnoreSpec  # Slow to load, and most projects have no such line.

                try:
                    paths = GitIgnoreSpec.from_lines(words[:1])
                except ValueError:  # Git, too, passes over a pattern that makes no sense.
                    return
                kind: FoldKind = "generated" if found[2] == "generated" else "vendored"
                self._settings.append((folder, paths, kind, not found[1] and found[3] != "false"))


NO_ATTRIBUTES = Attributes({})


class PackageChanges(NamedTuple):
    """What changed in a lock file. Each entry is a name with its versions, such as `rich 13.7 → 14.0`."""

    added: list[str]
    removed: list[str]
    changed: list[str]

    def summary(self) -> str:
        lists = {"added": self.added, "removed": self.removed, "changed": self.changed}
        parts = [f"{verb} {some_of(entries, _NAMES_SHOWN)}" for verb, entries in lists.items() if entries]
        return "; ".join(parts) or "same packages and versions"


class Fold(NamedTuple):
    """Why a file is shown as one line, and for a lock file what changed in it."""

    kind: FoldKind
    packages: PackageChanges | None = None

    def summary(self) -> str:
        if self.kind == "formatting":
            return "formatting only"
        return f"{self.kind} file: {self.packages.summary()}" if self.packages else f"{self.kind} file"


def fold(diff: FlagInput, attributes: Attributes = NO_ATTRIBUTES) -> Fold | None:
    """How a file is folded, or None if it should be read. The caller must not fold one that has a flag."""
    kind = fold_kind(diff, attributes)
    if kind is None:
        return Fold("formatting") if diff.is_format_only else None
    if kind == "minified" and _is_small_edit(diff.document):
        return None
    pattern = LOCK_FILES.get(PurePosixPath(diff.path).name)
    return Fold(kind, _package_changes(diff, pattern) if pattern else None)


def fold_kind(diff: FlagInput, attributes: Attributes = NO_ATTRIBUTES) -> FoldKind | None:
    path = diff.path
    generated, vendored = attributes.value("generated", path), attributes.value("vendored", path)
    if vendored or (vendored is None and _VENDORED.search(path)):
        return "vendored"
    if generated is False:
        return None
    if PurePosixPath(path).name in LOCK_FILES:
        return "lock"
    # Content counts only if both sides have it, or adding a header would hide the rest of an edit.
    sides = [lines for lines in (diff.document.old, diff.document.new) if lines]
    if _MINIFIED.search(path) or (sides and path.endswith((".js", ".mjs", ".css")) and all(map(_is_minified, sides))):
        return "minified"
    if generated or _GENERATED.search(path) or (sides and all(map(_has_header, sides))):
        return "generated"
    return None


def _is_small_edit(document: Document) -> bool:
    """Whether so little differs that it can be read, however long the lines are."""
    old, new = "".join(document.old), "".join(document.new)
    start = shared_start(old, new)
    differing = max(len(old), len(new)) - start - shared_end(old[start:], new[start:])
    return bool(old and new) and differing < _MINIFIED_LINE_LENGTH < len(new)


def _is_minified(lines: list[str]) -> bool:
    return sum(map(len, lines)) / len(lines) > _MINIFIED_LINE_LENGTH


def _has_header(lines: list[str]) -> bool:
    comments = (line[:400] for line in lines[:_HEADER_LINES] if line.lstrip().startswith(("#", "/", "*", "<!", "--")))
    return any(_HEADER.match(comment) for comment in comments)


def _package_changes(diff: FlagInput, pattern: str) -> PackageChanges | None:
    old, new = _packages(diff.document.old, pattern), _packages(diff.document.new, pattern)
    if not old and not new:
        return None
    return PackageChanges(
        [f"{name} {new[name]}" for name in sorted(new.keys() - old.keys())],
        [f"{name} {old[name]}" for name in sorted(old.keys() - new.keys())],
        [f"{name} {old[name]} → {new[name]}" for name in sorted(old.keys() & new.keys()) if old[name] != new[name]],
    )


def _packages(lines: Iterable[str], pattern: str) -> dict[str, str]:
    versions = defaultdict(set)
    text = "".join(line[:400].rstrip() + "\n" for line in lines)
    for found in re.finditer(pattern, text, re.MULTILINE):
        versions[found["name"].rpartition("node_modules/")[2]].add(found["version"])
    return {name: "/".join(sorted(found)) for name, found in versions.items()}


class _Replacement(NamedTuple):
    old: str
    new: str
    after: str = ""  # The text that it follows.


def edit_key(diff: FlagInput) -> int | None:
    """A number that two diffs share if each shows every kind of replacement that the other has. A long one has none."""
    is_short = diff.document.edits and sum(diff.document.counts) <= _MOST_REPEATED_LINES
    return hash(frozenset(_replacements(diff.document))) if is_short else None


def repeated_edits(keys: Mapping[str, int | None]) -> list[list[str]]:
    """Groups of paths with the same `edit_key`, the largest first."""
    groups: dict[int, list[str]] = defaultdict(list)
    for path, key in keys.items():
        if key is not None:
            groups[key].append(path)
    return sorted((paths for paths in groups.values() if len(paths) >= LEAST_FILES), key=len, reverse=True)


def _replacements(document: Document) -> Iterator[_Replacement]:
    for edit in document.edits:
        old, new = document.old[edit.old_start : edit.old_end], document.new[edit.new_start : edit.new_end]
        if len(old) == len(new):
            for old_line, new_line in zip(old, new, strict=True):
                yield from _within_line(old_line, new_line)
        else:
            yield _Replacement("".join(old), "".join(new))


def _within_line(old_line: str, new_line: str) -> Iterator[_Replacement]:
    old, new = _PIECE.findall(old_line), _PIECE.findall(new_line)
    if max(len(old), len(new)) > _MOST_TOKENS:
        yield _Replacement(old_line, new_line)
        return
    for action, old_start, old_end, new_start, new_end in SequenceMatcher(None, old, new, False).get_opcodes():
        removed, added = "".join(old[old_start:old_end]), "".join(new[new_start:new_end])
        if action == "equal":
            continue
        if _NAME.fullmatch(removed) and _NAME.fullmatch(added):
            yield _Replacement(removed, added)
        else:
            # A new name means the same wherever it stands. `True` to `False`, or 1 to 2, does not.
            yield _Replacement(removed, added, "".join(old[max(old_start - _CONTEXT_TOKENS, 0) : old_start]).strip())


class MoveEnd(NamedTuple):
    """One end of a move. Lines count from 0. Those in `changed` have no equal at the other end."""

    path: str
    lines: range
    changed: frozenset[int]


class Move(NamedTuple):
    """Code that was removed in one place and added in another."""

    old: MoveEnd
    new: MoveEnd


class _Lines:
    """One side of a file, without its indentation. `free` has the edited lines that are in no move yet."""

    def __init__(self, diff: FlagInput, side: Side) -> None:
        self.path = diff.path
        self.text = [line.strip() for line in diff.document.lines(side)]
        self.free = {line: edit for edit in diff.document.edits for line in edit.lines(side)}

    def is_distinctive(self, line: int) -> bool:
        return sum(map(str.isalnum, self.text[line][:200])) >= _DISTINCTIVE_LETTERS

    def can_move(self, line: int) -> bool:
        """Whether a line can be part of a move. A diff often keeps a blank line or a brace inside one."""
        return line in self.free or (line < len(self.text) and not self.is_distinctive(line))

    def take(self, paired: list[int]) -> MoveEnd:
        """One end of a move, from the lines that were paired. Its lines are then no longer free."""
        lines = range(paired[0], paired[-1] + 1)
        changed = frozenset(line for line in lines if line in self.free).difference(paired)
        for line in lines:
            self.free.pop(line, None)
        return MoveEnd(self.path, lines, changed)


def movable_lines(diff: FlagInput, side: Side) -> "array[int]":
    """A hash of each edited line of one side that is long enough to tell a move by."""
    text = diff.document.lines(side)
    edited = (text[line].strip() for edit in diff.document.edits for line in edit.lines(side))
    return array("I", (hash(line) & 0xFFFFFFFF for line in edited if len(line) >= _DISTINCTIVE_LETTERS))


def moved_code(diffs: Sequence[FlagInput]) -> list[Move]:
    """The moves in some diffs, in the order of their new places.

    No line is in two moves, and code that was only indented where it stood is in none.
    """
    removed: dict[str, list[tuple[_Lines, int]]] = defaultdict(list)
    for diff in diffs:
        old = _Lines(diff, "before")
        for line in filter(old.is_distinctive, old.free):
            removed[old.text[line]].append((old, line))
    moves = []
    for diff in diffs:
        new = _Lines(diff, "after")
        for line in list(new.free):
            give_way()
            if line in new.free and (move := _longest_move(removed.get(new.text[line], []), new, line)):
                moves.append(move)
    return moves


def _longest_move(origins: list[tuple[_Lines, int]], new: _Lines, line: int) -> Move | None:
    runs = [
        (old, _pairs(old, start, new, line))
        for old, start in origins[:_MOST_CANDIDATES]
        if start in old.free and (old.path, old.free[start]) != (new.path, new.free[line])
    ]
    if not runs:
        return None
    old, pairs = max(runs, key=lambda run: len(run[1]))
    distinctive = [new.text[new_line] for _, new_line in pairs if new.is_distinctive(new_line)]
    if len(distinctive) < LEAST_MOVED_LINES or sum(map(str.isalnum, "".join(distinctive))) < _LEAST_MOVED_LETTERS:
        return None
    return Move(old.take([pair[0] for pair in pairs]), new.take([pair[1] for pair in pairs]))


def _pairs(old: _Lines, old_line: int, new: _Lines, new_line: int) -> list[tuple[int, int]]:
    """The equal lines from these two on, across short gaps of lines that differ."""
    pairs = [(old_line, new_line)]
    while following := _next_pair(old, new, *pairs[-1]):
        pairs.append(following)
    while pairs[-1][0] not in old.free or pairs[-1][1] not in new.free:
        pairs.pop()
    return pairs


def _next_pair(old: _Lines, new: _Lines, old_line: int, new_line: int) -> tuple[int, int] | None:
    for old_gap, new_gap in _GAPS:
        old_lines, new_lines = range(old_line + 1, old_line + old_gap + 2), range(new_line + 1, new_line + new_gap + 2)
        if all(map(old.can_move, old_lines)) and all(map(new.can_move, new_lines)):
            is_equal = old.text[old_lines[-1]] == new.text[new_lines[-1]]
            if is_equal and (old_gap == new_gap == 0 or new.is_distinctive(new_lines[-1])):
                return old_lines[-1], new_lines[-1]
    return None
