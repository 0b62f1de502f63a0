"""What some changed files come to by function and class: added, removed, renamed, moved or edited. Blocking."""

import re
import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from functools import cached_property
from itertools import pairwise
from typing import Literal, NamedTuple

from cachetools import LRUCache, cached

from diffwalker.base.scheduler import give_way
from diffwalker.content.formatting import letters
from diffwalker.content.grammars import Parsed, content_key, language_of, parse
from diffwalker.content.outline import Definition, Located, locate
from diffwalker.content.tokens import tokens_in

How = Literal["added", "removed", "renamed", "moved", "body", "signature"]

_WORD = re.compile(rb"\w+|[^\s\w(),;'\"]")
# How alike two definitions must be to be one, from 0 to 1, if they have the same name and if they have not.
_MOVED_LIKENESS = 0.5
_RENAMED_LIKENESS = 0.7
_FEW_WORDS = 12  # Bodies this short are often alike by chance.
_MOST_PAIRS = 10_000  # Of one file, that are tried for a rename.


class FileVersions(NamedTuple):
    """A changed file. A side on which it does not exist is empty."""

    path: str
    before: bytes
    after: bytes
    old_path: str | None = None


class ChangedDefinition(NamedTuple):
    """`definition` is as it now stands in `path`, or stood there if it was removed. `old` is what it was."""

    path: str
    definition: Definition
    how: How
    old: Definition | None = None
    old_path: str | None = None
    edited: bool = False  # It was renamed or moved, and is not otherwise the same.


class Definitions(NamedTuple):
    """The changed definitions, in the order of the files and their lines."""

    changed: list[ChangedDefinition]
    unread: list[str]  # The paths that have no grammar, or that it could not read to the end.
    outside: list[str]  # Those whose code has also changed outside every definition.


class _Place(NamedTuple):
    """A definition and its bytes in one version."""

    definition: Definition
    whole: range
    signature: range
    nested: tuple[range, ...]  # The definitions right inside it.

    def own(self, source: bytes) -> bytes:
        """Its text without its signature and the definitions in it."""
        cuts = sorted([self.signature, *self.nested], key=lambda each: each.start)
        edges = [self.whole.start, *(edge for cut in cuts for edge in (cut.start, cut.stop)), self.whole.stop]
        parts = (
            source[start:stop].strip(b"\r\n").rstrip() for start, stop in zip(edges[::2], edges[1::2], strict=True)
        )
        return b"\n".join(filter(None, parts))


class _FileChanges(NamedTuple):
    edited: list[tuple[Definition, Definition, How]]
    gone: list[_Place]
    come: list[_Place]
    has_errors: bool
    changed_outside: bool


def changed_definitions(files: Iterable[FileVersions]) -> Definitions:
    changed: list[ChangedDefinition] = []
    unread, outside, paths = [], [], []
    gone: list[_Unpaired] = []
    come: list[_Unpaired] = []
    for file in files:
        give_way()
        paths.append(file.path)
        found = _compare(file.path, file.before, file.after)
        if found is None or found.has_errors:
            unread.append(file.path)
        if found:
            outside += [file.path] if found.changed_outside else []
            old_path = file.old_path or file.path
            changed += [ChangedDefinition(file.path, new, how, old, old_path) for old, new, how in found.edited]
            gone += [_Unpaired(file, file.before, place) for place in found.gone]
            come += [_Unpaired(file, file.after, place) for place in found.come]
    changed += _moves_and_renames(gone, come)
    order = {path: index for index, path in enumerate(paths)}
    return Definitions(sorted(changed, key=lambda each: (order[each.path], each.definition.line)), unread, outside)


@cached(LRUCache(2048), key=content_key, lock=threading.Lock())
def _compare(path: str, before: bytes, after: bytes) -> _FileChanges | None:
    """The definitions of one file that were edited or reordered, and those that have no namesake on the other side."""
    first = parse(path, before or after)
    old = first if before else first and parse(path, before, like=first)
    new = first and parse(path, after, like=first) if before else first
    if old is None or new is None:
        return None
    olds, news = _Version(old), _Version(new)
    pairs = _namesakes(olds, news)
    reordered = _reordered(pairs, olds, news)
    edited = []
    for one, other in pairs:
        how = _edit(olds, one, news, other) or ("moved" if other in reordered else None)
        if how:
            edited.append((olds.found[one].definition, news.found[other].definition, how))
    gone = olds.places_but({one for one, _ in pairs})
    come = news.places_but({other for _, other in pairs})
    has_errors = old.tree.root_node.has_error or new.tree.root_node.has_error
    if has_errors:  # An error can hide a definition that is still there.
        gone = [each for each in gone if _name_line(before, each) not in after]
        come = [each for each in come if _name_line(after, each) not in before]
    changed_outside = bool(before and after) and olds.outside() != news.outside()
    return _FileChanges(edited, gone, come, new.tree.root_node.has_error, changed_outside)


def _name_line(source: bytes, place: _Place) -> bytes:
    return source.split(b"\n", place.definition.line + 1)[place.definition.line]


class _Version:
    """The definitions of one version, by their index."""

    def __init__(self, parsed: Parsed) -> None:
        self.parsed = parsed
        self.found: list[Located] = list(locate(parsed))

    def text(self, index: int) -> bytes:
        return self.parsed.source[self.found[index].start : self.found[index].node.end_byte]

    def signature(self, index: int) -> bytes:
        return _slice(self.parsed.source, self.found[index].signature)

    def place(self, index: int) -> _Place:
        definition, node, start, signature = self.found[index]
        nested = []
        for inner in self.found[index + 1 :]:
            if inner.definition.depth <= definition.depth:
                break
            if inner.definition.depth == definition.depth + 1 and inner.start >= signature.stop:
                nested.append(range(inner.start, inner.node.end_byte))
        return _Place(definition, range(start, node.end_byte), signature, tuple(nested))

    def outside(self) -> list[bytes]:
        """The words and operators that stand in no definition."""
        source, parts, done = self.parsed.source, [], 0
        for each in self.found:
            parts.append(source[done : each.start])
            done = max(done, each.node.end_byte)
        return _WORD.findall(b" ".join([*parts, source[done:]]))

    def places_but(self, paired: set[int]) -> list[_Place]:
        return [self.place(index) for index in range(len(self.found)) if index not in paired]

    def tokens(self, index: int) -> tuple[list[object], list[object]] | None:
        """Those of a definition's signature, and the rest of its own."""
        place, tokens = self.place(index), tokens_in(self.parsed, self.found[index].node)
        if tokens is None:
            return None
        own = [each for each in tokens if each.start < each.end and not any(each.start in cut for cut in place.nested)]
        return (
            [each.meaning for each in own if each.start in place.signature],
            [each.meaning for each in own if each.start not in place.signature],
        )


def _slice(source: bytes, part: range) -> bytes:
    return source[part.start : part.stop]


def _namesakes(old: _Version, new: _Version) -> list[tuple[int, int]]:
    """Pairs that have one qualified name. Among overloads, equal ones pair first, then those with one signature."""
    pairs: list[tuple[int, int]] = []
    left = list(range(len(old.found))), list(range(len(new.found)))
    likenesses: tuple[Callable[[_Version, int], Hashable], ...] = (
        _Version.text,
        lambda version, index: letters(version.signature(index)),
        lambda version, index: version.found[index].definition.kind in ("function", "method"),
    )
    for likeness in likenesses:
        waiting = defaultdict(list)
        for index in reversed(left[0]):
            waiting[old.found[index].definition.qualified, likeness(old, index)].append(index)
        unpaired = []
        for index in left[1]:
            if partners := waiting.get((new.found[index].definition.qualified, likeness(new, index))):
                pairs.append((partners.pop(), index))
            else:
                unpaired.append(index)
        left = sorted(index for indexes in waiting.values() for index in indexes), unpaired
    return sorted(pairs)


def _reordered(pairs: list[tuple[int, int]], old: _Version, new: _Version) -> set[int]:
    """The fewest definitions of the new version that must have moved, among those around them."""
    by_scope = defaultdict(list)
    for _, index in pairs:
        definition = new.found[index].definition
        by_scope[definition.qualified.removesuffix(definition.name) if definition.depth else ""].append(index)
    moved: set[int] = set()
    for indexes in by_scope.values():
        if indexes != (in_order := sorted(indexes)):
            blocks = SequenceMatcher(None, indexes, in_order, autojunk=False).get_matching_blocks()
            moved |= set(indexes) - {index for start, _, size in blocks for index in indexes[start : start + size]}
    return moved


def _edit(old: _Version, one: int, new: _Version, other: int) -> How | None:
    """How a definition itself was edited, leaving aside its layout and the definitions in it."""
    if old.text(one) == new.text(other):
        return None
    signatures = old.signature(one), new.signature(other)
    bodies = old.place(one).own(old.parsed.source), new.place(other).own(new.parsed.source)
    if letters(signatures[0]) != letters(signatures[1]):
        return "signature"
    if signatures[0] == signatures[1] and (bodies[0] == bodies[1] or letters(bodies[0]) != letters(bodies[1])):
        return "body" if bodies[0] != bodies[1] else None
    was, now = old.tokens(one), new.tokens(other)
    if was is None or now is None:
        return "body"
    if was[0] != now[0]:
        return "signature"
    return "body" if was[1] != now[1] or letters(bodies[0]) != letters(bodies[1]) else None


class _Unpaired:
    """A definition that only one version of its file has."""

    def __init__(self, file: FileVersions, source: bytes, place: _Place) -> None:
        self.file = file
        self.definition = place.definition
        self.scope = self.definition.qualified.removesuffix(self.definition.name)
        self.sort = language_of(file.path, source), self.definition.kind in ("function", "method")
        self._source = source
        self._place = place

    @cached_property
    def words(self) -> tuple[bytes, ...]:
        """All of it, but for its own name."""
        name = self.definition.name.encode()
        return tuple(_WORD.findall(_slice(self._source, self._place.whole).replace(name, b"", 1)))

    @cached_property
    def _word_pairs(self) -> set[tuple[bytes, bytes]]:
        return set(pairwise(self.words))

    def likeness(self, other: "_Unpaired") -> float:
        if self.words == other.words:
            return 1.0
        if min(len(self.words), len(other.words)) < _FEW_WORDS:
            return 0.0
        return 2 * len(self._word_pairs & other._word_pairs) / (len(self._word_pairs) + len(other._word_pairs))

    def edit_since(self, old: "_Unpaired") -> How | None:
        if self._signature() != old._signature():
            return "signature"
        return "body" if self._lines() != old._lines() else None

    def _signature(self) -> list[bytes]:
        return _WORD.findall(_slice(self._source, self._place.signature).replace(self.definition.name.encode(), b"", 1))

    def _lines(self) -> list[bytes]:
        """Its own lines, as they would stand at the margin."""
        start = self._place.whole.start
        margin = self._source[self._source.rfind(b"\n", 0, start) + 1 : start]
        return [line.removeprefix(margin) for line in self._place.own(self._source).splitlines() if line.strip()]


class _Pairing:
    """Finds what each new definition was before. Ask about outer definitions first."""

    def __init__(self, gone: list[_Unpaired], come: list[_Unpaired]) -> None:
        self.partners: dict[_Unpaired, _Unpaired] = {}  # The old, by the new.
        self.taken: set[_Unpaired] = set()
        # For a class that moved or was renamed: the path and scope that its methods had, by those that they have now.
        self._old_scopes: dict[tuple[str, str], tuple[str, str]] = {}
        self._by_name = _grouped(gone, lambda each: (each.definition.name, each.sort))
        self._by_file = _grouped(gone, lambda each: (each.file.path, each.sort))
        self._by_words = _grouped(gone if come else [], lambda each: (each.words, each.sort))
        self._new_by_file = _grouped(come, lambda each: each.file.path)

    def pair(self, new: _Unpaired, old: _Unpaired) -> None:
        self.partners[new] = old
        self.taken.add(old)
        self._old_scopes[new.file.path, new.definition.qualified + "."] = old.file.path, old.definition.qualified + "."

    def went_with_class(self, new: _Unpaired, old: _Unpaired) -> bool:
        return self._old_scopes.get((new.file.path, new.scope)) == (old.file.path, old.scope)

    def with_same_name(self, new: _Unpaired) -> _Unpaired | None:
        olds = self._by_name.get((new.definition.name, new.sort), [])
        if with_class := [old for old in olds if self.went_with_class(new, old)]:
            return self._most_alike(new, with_class, 0)
        return self._most_alike(new, olds, _MOVED_LIKENESS) if not new.scope or len(new.words) >= _FEW_WORDS else None

    def with_other_name(self, new: _Unpaired) -> _Unpaired | None:
        path, scope = self._old_scopes.get((new.file.path, new.scope), (new.file.path, new.scope))
        beside = [old for old in self._by_file.get((path, new.sort), []) if old.scope == scope]
        if len(beside) * len(self._new_by_file[new.file.path]) > _MOST_PAIRS:
            beside = []
        elsewhere = self._by_words.get((new.words, new.sort), []) if len(new.words) >= 2 * _FEW_WORDS else []
        return self._most_alike(new, beside + elsewhere, _RENAMED_LIKENESS)

    def _most_alike(self, new: _Unpaired, olds: Iterable[_Unpaired], least: float) -> _Unpaired | None:
        found = max((old for old in olds if old not in self.taken), key=new.likeness, default=None)
        return found if found and new.likeness(found) >= least else None


def _paired(gone: list[_Unpaired], come: list[_Unpaired]) -> _Pairing:
    pairing = _Pairing(gone, come)
    for depth in sorted({each.definition.depth for each in come if gone}):
        for find in (pairing.with_same_name, pairing.with_other_name):
            for new in (each for each in come if each.definition.depth == depth and each not in pairing.partners):
                give_way()
                if old := find(new):
                    pairing.pair(new, old)
    return pairing


def _moves_and_renames(gone: list[_Unpaired], come: list[_Unpaired]) -> Iterator[ChangedDefinition]:
    """Pairs what went with what came. What is left was removed or added."""
    pairing = _paired(gone, come)
    for new in come:
        if (old := pairing.partners.get(new)) is None:
            yield ChangedDefinition(new.file.path, new.definition, "added")
            continue
        edit = how = new.edit_since(old)
        if old.definition.name != new.definition.name:
            how = "renamed"
        elif not pairing.went_with_class(new, old):
            how = "moved"
        if how:
            old_path, edited = old.file.old_path or old.file.path, edit is not None and edit != how
            yield ChangedDefinition(new.file.path, new.definition, how, old.definition, old_path, edited)
    for old in (each for each in gone if each not in pairing.taken):
        old_path = old.file.old_path or old.file.path
        yield ChangedDefinition(old.file.path, old.definition, "removed", old.definition, old_path)


def _grouped(items: Sequence[_Unpaired], key: Callable[[_Unpaired], Hashable]) -> dict[Hashable, list[_Unpaired]]:
    groups = defaultdict(list)
    for each in items:
        groups[key(each)].append(each)
    return groups
