"""Files that nobody wrote by hand, and the one line that each folds to."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Literal, NamedTuple

from diffwalker.base.text import some_of
from diffwalker.flags.flag import FlagInput

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

FoldKind = Literal["lock", "generated", "minified", "vendored"]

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
        return f"{self.kind} file: {self.packages.summary()}" if self.packages else f"{self.kind} file"


def fold(diff: FlagInput, attributes: Attributes = NO_ATTRIBUTES) -> Fold | None:
    """How a file is folded, or None if it should be read. The caller must not fold one that has a flag."""
    kind = fold_kind(diff, attributes)
    if kind is None:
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
