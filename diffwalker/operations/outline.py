"""What some changes did by function and class, and where those are used."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

from diffwalker.base.scheduler import give_way, in_background
from diffwalker.base.text import count, some_of, visible
from diffwalker.content.bodies import Bodies
from diffwalker.content.edits import Edit, line_edits, readable
from diffwalker.flags.flag import is_formatting_change
from diffwalker.history.changeset import Delta
from diffwalker.history.selection import Selection
from diffwalker.history.timeline import Span
from diffwalker.model.changes import SYMLINK, Side, Version, comparable
from diffwalker.operations.changes import selected
from diffwalker.operations.declaration import Record, operation
from diffwalker.session.session import Session

if TYPE_CHECKING:
    from diffwalker.content.definitions import ChangedDefinition
    from diffwalker.content.uses import Use

MOST_USES = 200  # Of one name.
_MOST_FILES_PARSED = 500  # For the uses of all the names of one outline.
_USES_PRINTED = 8
_CONSTRUCTORS = ("__init__", "__construct", "constructor", "initialize", "init")


class FoundUse(NamedTuple):
    """A place in the workspace, as it is now, that has a definition's name. `line` counts from 1."""

    name: str
    path: str
    line: int
    text: str
    changed: bool  # Its line or its call has been edited since the selection began, other than by formatting.
    is_test: bool
    is_import: bool = False  # An import of a name that is still there, and so needs no change.

    @property
    def words(self) -> str:
        state = "import" if self.is_import else "changed" if self.changed else "not changed"
        return f"{state}, test" if self.is_test else state


class Uses(NamedTuple):
    """The uses of one definition, those that were not changed first, and imports last."""

    found: Sequence[FoundUse] = ()
    has_more: bool = False

    @property
    def words(self) -> str:
        if not self.found:
            return "no uses (matched by name)"
        left = sum(not (each.changed or each.is_import) for each in self.found)
        total = count(len(self.found), "use") + (" or more" if self.has_more else "")
        return f"{total} (matched by name), {left:,} not changed"


class Entry(NamedTuple):
    """A changed function or class, in the diff of `delta`. Its `uses` are None until they are searched for."""

    delta: Delta
    change: "ChangedDefinition"
    uses: Uses | None = None

    @property
    def name(self) -> str:
        """What a `Selection` calls it, such as `Cart.total`."""
        return self.change.definition.qualified

    @property
    def side(self) -> Side:
        return "before" if self.change.how == "removed" else "after"

    @property
    def lines(self) -> range:
        """All of it, on `side`, counted from 0."""
        return self.change.definition.lines

    @property
    def old_lines(self) -> range:
        """All of it on the before side of this same file, if it was there."""
        change = self.change
        is_here = change.old_path == (self.delta.rename_from or self.delta.path)
        return change.old.lines if change.old and is_here else range(0)

    @property
    def words(self) -> str:
        """What happened to it, such as `signature changed` or `moved from a.py, and edited`."""
        change = self.change
        if change.how in ("body", "signature"):
            return f"{change.how} changed"
        if change.old is None or change.how == "removed":
            return change.how
        origin = [change.old.qualified] if change.old.qualified != self.name else []
        origin += [] if self.old_lines else [change.old_path or ""]
        words = f"{change.how} from {' in '.join(origin)}" if origin else change.how
        return f"{words}, and edited" if change.edited else words

    def as_json(self) -> Record:
        change, uses = self.change, self.uses or Uses()
        return {
            "path": change.path,
            "name": change.definition.name,
            "qualified": self.name,
            "kind": change.definition.kind,
            "line": change.definition.line + 1,
            "change": change.how,
            "edited": change.edited or change.how in ("body", "signature"),
            "old_name": change.old and change.old.name,
            "old_path": change.old_path,
            "uses": [
                {"path": use.path, "line": use.line, "changed": use.changed, "test": use.is_test, "name": use.name}
                for use in uses.found
            ],
            "more_uses": uses.has_more,
        }


class Outline(NamedTuple):
    """The changed definitions of some diffs, by file and line, and the files that have none to list."""

    entries: list[Entry]
    formatted: list[str]  # Formatting only.
    unread: list[str]  # No grammar reads them, or they do not parse.
    outside: list[str]  # Some of their changes lie outside every definition.

    @property
    def message(self) -> str:
        lines = []
        for path, entries in self.by_path().items():
            lines.append(path)
            for entry in entries:
                definition = entry.change.definition
                lines.append(f"  {definition.line + 1:>5}  {definition.kind} {entry.name}: {entry.words}")
                lines += _use_lines(entry)
        for words, paths in (
            ("Changed outside any function or class", self.outside),
            ("Not read as code, or not all of it", self.unread),
            ("Formatting only", self.formatted),
        ):
            lines += [f"{words}: {some_of(paths, 5)}"] if paths else []
        return "\n".join(map(visible, lines)) or "Nothing changed."

    def records(self) -> list[Record]:
        return [entry.as_json() for entry in self.entries]

    def by_path(self) -> dict[str, list[Entry]]:
        found = defaultdict(list)
        for entry in self.entries:
            found[entry.delta.path].append(entry)
        return dict(found)


def _use_lines(entry: Entry) -> Iterator[str]:
    if entry.uses and entry.uses.found:
        yield f"{'':9}{entry.uses.words}"
        for use in entry.uses.found[: 0 if entry.change.how in ("body", "added") else _USES_PRINTED]:
            yield f"{'':11}{use.path}:{use.line} ({use.words})  {use.text[:80]}"


@operation(writes="nothing", custom=("pane", "browser"), for_agents=True)
async def outline(
    session: Session, selection: Selection, no_uses: Annotated[bool, "Do not search the workspace for uses."] = False
) -> Outline:
    """List the functions and classes that changed, and where their names are used.

    Example: diffwalker outline --turn 1
    """
    # A definition that moved has its other end in a file that the selection may leave out.
    wide = selection if selection.has_lines else selection._replace(path=None, definition=None)
    deltas = await selected(session, wide)
    found = await outline_of_deltas(session, deltas)
    if wide != selection:
        paths = {delta.path for delta in await selected(session, selection._replace(definition=None))}
        name = selection.definition
        entries = [each for each in found.entries if each.delta.path in paths or each.change.old_path in paths]
        entries = [each for each in entries if name is None or f".{each.name}".endswith(f".{name}")]
        found = Outline(entries, *([path for path in each if path in paths and not name] for each in found[1:]))
    return found if no_uses else found._replace(entries=await with_uses(session, found.entries, deltas))


async def outline_of_deltas(session: Session, deltas: Sequence[Delta]) -> Outline:
    """The outline of diffs that are at hand, without uses. Give it all of a changeset's, so that it finds moves."""
    return await in_background(lambda: _outline(deltas, session.bodies))


def _outline(deltas: Sequence[Delta], bodies: Bodies) -> Outline:
    from diffwalker.content.definitions import FileVersions, changed_definitions
    from diffwalker.content.grammars import LARGEST_BYTES, may_have_grammar
    from diffwalker.content.measure import only_formatted

    def is_code(delta: Delta) -> bool:
        sides = [side for side in (delta.before, delta.after) if side]
        is_small = all(side.size <= LARGEST_BYTES and side.mode != SYMLINK for side in sides)
        return is_small and comparable(delta.before, delta.after) and may_have_grammar(delta.path)

    by_path = {delta.path: delta for delta in deltas}
    formatted = dict.fromkeys(
        delta.path
        for delta in deltas
        if is_formatting_change(delta) or only_formatted(bodies, delta.path, delta.before, delta.after)
    )
    code = {delta.path: delta for delta in deltas if delta.path not in formatted and is_code(delta)}
    changed, unread, outside = changed_definitions(
        FileVersions(path, readable(bodies.read(delta.before)), readable(bodies.read(delta.after)), delta.rename_from)
        for path, delta in code.items()
    )
    explained = {*unread, *(path for each in changed for path in (each.path, each.old_path))} - set(outside)
    return Outline(
        [Entry(by_path[each.path], each) for each in changed],
        list(formatted),
        sorted([*unread, *(path for path in by_path if path not in code and path not in formatted)]),
        [path for path, delta in code.items() if path not in explained and _id(delta.before) != _id(delta.after)],
    )


def _id(version: Version | None) -> str | None:
    return version and version.sha256


async def with_uses(session: Session, entries: Sequence[Entry], deltas: Sequence[Delta]) -> list[Entry]:
    """The entries with their uses, from one search of the workspace. `deltas` are all of their changeset's."""
    if session.is_archive or not entries:
        return list(entries)
    since = await session.changeset(Span(min(delta.first_seq for delta in deltas) - 1))
    starts = {delta.path: delta.before for delta in (*since, *deltas)}
    workspace = session.handle.workspace
    return await in_background(lambda: _with_uses(workspace, entries, starts, session.bodies))


def _with_uses(
    workspace: Path, entries: Sequence[Entry], starts: Mapping[str, Version | None], bodies: Bodies
) -> list[Entry]:
    """`starts` has each changed file as it was when the selection began."""
    from diffwalker.content.grammars import language_of, suffixes_beside
    from diffwalker.content.uses import files_naming, read_code, uses_in

    languages = {entry: language_of(entry.delta.path) or "bash" for entry in entries}
    names = {name for entry in entries for name in _names(entry)}
    paths = files_naming(workspace, names, set(languages.values()))
    by_name: dict[str, list[FoundUse]] = defaultdict(list)
    parsed, has_more = 0, set[str]()
    for path in sorted(paths, key=lambda path: path not in starts):
        give_way()
        body = readable(read_code(workspace, path))
        here = {name for name in names - has_more if name.encode() in body}
        is_full = parsed >= _MOST_FILES_PARSED
        has_more |= {name for name in here if by_name[name] and (is_full or len(by_name[name]) >= MOST_USES)}
        if uses := [use for use in uses_in(path, body, here - has_more) if use.role != "definition"]:
            parsed += 1
            changed = _changed(path, starts, body, bodies, uses)
            for use in uses:
                facts = use in changed, use.is_test, use.role == "import"
                by_name[use.name].append(FoundUse(use.name, path, use.line + 1, use.text, *facts))

    def uses_of(entry: Entry) -> Uses:
        suffixes = tuple(f".{suffix}" for suffix in suffixes_beside(languages[entry]))
        found = [use for name in _names(entry) for use in by_name[name] if use.path.endswith(suffixes)]
        definition = entry.change.definition
        if definition.kind == "function" and definition.depth and languages[entry] in ("python", "javascript"):
            found = [use for use in found if use.path == entry.delta.path]  # Only its own function can see it.
        if entry.change.how in ("removed", "renamed", "moved"):
            found = [use._replace(is_import=False) for use in found]
        found.sort(key=lambda use: (use.is_import, use.changed, use.is_test, use.path, use.line))
        return Uses(found[:MOST_USES], len(found) > MOST_USES or not has_more.isdisjoint(_names(entry)))

    return [entry._replace(uses=uses_of(entry)) for entry in entries]


def _names(entry: Entry) -> set[str]:
    """What its users call it, or called it before. A constructor is called by the name of its class."""
    from diffwalker.content.uses import NAME

    names = set()
    for definition in filter(None, (entry.change.definition, entry.change.old)):
        scope, _, name = definition.qualified.rpartition(".")
        name = scope.rpartition(".")[2] if scope and name in _CONSTRUCTORS else name.rstrip("?!=")
        names |= {name} if definition.kind != "test" and name != "default" and NAME.fullmatch(name) else set()
    return names


def _changed(
    path: str, starts: Mapping[str, Version | None], body: bytes, bodies: Bodies, uses: Iterable["Use"]
) -> set["Use"]:
    """Those of a file's uses whose line or call was edited."""
    from diffwalker.content.formatting import split_edits

    if path not in starts or not comparable(starts[path], None):
        return set()
    before = readable(bodies.read(starts[path]))

    def touched(edits: Iterable[Edit], uses: Iterable["Use"]) -> set["Use"]:
        return {
            use for use in uses for edit in edits if edit.new_start < use.lines.stop and use.lines.start < edit.new_end
        }

    changed = touched(line_edits([(before, body)])[0], uses)
    split = split_edits(path, before, body) if changed else None
    return touched(split.changed, changed) if split else changed
