"""Flags for code that cannot work as it stands: a file that no longer parses, and uses of a name that is gone.

Both are raised only where a second sign agrees, since a grammar has gaps and a name can mean several things. Blocking.
"""

import builtins
import posixpath
import re
import symtable
import warnings
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from diffwalker.base.scheduler import give_way
from diffwalker.base.text import some_of, visible
from diffwalker.content.definitions import FileVersions, changed_definitions
from diffwalker.content.edits import readable
from diffwalker.content.grammars import language_of, parse, suffixes_beside
from diffwalker.content.outline import Definition
from diffwalker.content.tokens import tokens_of
from diffwalker.content.uses import NAME, Use, files_naming, read_code, uses_in
from diffwalker.flags.flag import Flag, FlagInput, subject
from diffwalker.flags.source import Source, family_of

if TYPE_CHECKING:
    from tree_sitter import Node

_LARGEST_LINES = 10_000
_MOST_NAMES = 200
# Languages whose grammar we have not seen refuse good code. In the others, the brackets must fail to pair as well.
_EXACT_GRAMMARS = ("go", "java", "javascript")
_DEFINES = re.compile(
    r"\b(?:def|class|fn|fun|func|function|struct|enum|interface|trait|type|record|module|const)\b[\s*]*(?:\([^()]*\) )?"
    r"(?:self\.)?(\w+)|^[\w\s<>,.:*&?\[\]]*?(\w+) ?\((?!.*;\s*$)"
)
_INHERITS = re.compile(r"\b(extends|implements|with)\b|\w\s*(\(\s*\w|:\s*\w|<\s+\w)")
# A function of one of these names may have stood in for the language's own.
_BUILT_IN = frozenset(dir(builtins)) | {"clear", "fetch", "structuredClone", "atob", "btoa", "error", "close", "copy"}
_IMPORTS_BY_NAME = ("python", "javascript", "typescript", "tsx", "rust")
_SELF = ("self", "this", "cls", "Self", "static")


def syntax_flag(diff: FlagInput) -> Flag | None:
    """A flag for a file that parsed before an edit, and does not now."""
    document = diff.document
    if not (document.old and document.edits) or len(document.new) > _LARGEST_LINES:
        return None
    before, after = _body(document.old), _body(document.new)
    language = language_of(diff.path, after)
    if language is None or b"\n<<<<<<< " in b"\n" + after:  # Conflict markers have a flag of their own.
        return None
    line = _python_error(diff.path, after) if language == "python" else _error(diff.path, document.new, after)
    if line is None:
        return None
    if language == "python":
        did_parse = _refused_by_python(before) is None or tokens_of(diff.path, before) is not None
    else:
        did_parse = _error(diff.path, document.old, before) is None
    # A missing bracket is noticed far below the edit, which is the place to look.
    edit = document.edit_at("after", line) or document.edits[0]
    line = min(line if line in edit.new_lines else edit.new_start, len(document.new) - 1)
    detail = "The file no longer parses"
    return Flag("broken", diff.path, "after", line + 1, detail, subject("parse", diff.path)) if did_parse else None


def _body(lines: list[str]) -> bytes:
    return readable("".join(lines).encode(errors="replace"))


def _python_error(path: str, body: bytes) -> int | None:
    """Our own Python may be older than the code, so the grammar has to refuse it too."""
    line = _refused_by_python(body)
    return line if line is not None and tokens_of(path, body) is None else None


def _refused_by_python(body: bytes) -> int | None:
    give_way()
    try:
        with warnings.catch_warnings(action="ignore"):
            symtable.symtable(body.decode(), "", "exec")  # Unlike `ast.parse`, it makes no object for each node.
    except SyntaxError as error:
        return (error.lineno or 1) - 1
    except (ValueError, RecursionError, MemoryError):  # Too deep, or a null byte: we cannot tell.
        pass
    return None


def _error(path: str, lines: list[str], body: bytes) -> int | None:
    parsed = parse(path, body)
    if parsed is None or not parsed.tree.root_node.has_error:
        return None
    is_exact = parsed.language in _EXACT_GRAMMARS and b"@flow" not in body
    if not is_exact and _brackets_pair(Source(path, lines, family_of(path, lines[0]))):
        return None
    node: Node = parsed.tree.root_node
    while inner := next((child for child in node.children if child.has_error), None):
        node = inner
    return node.start_point.row


def _brackets_pair(source: Source) -> bool:
    """A `case` of the shell closes brackets that it never opened, and `#else` may open one twice."""
    code = source.view("code")
    if re.search(r"(?m)^\s*#\s*(el|if 0)", code):
        return True
    counts = Counter(re.findall(r"[(){}]", code))
    pairs = ["{}"] if source.language == "shell" else ["()", "{}"]
    return all(counts[opening] == counts[closing] for opening, closing in map(tuple, pairs))


class Removed(NamedTuple):
    """A definition that a change removed or renamed. `inherits` is whether its class may still have it from another."""

    path: str
    language: str
    definition: Definition
    new_name: str | None
    inherits: bool

    @property
    def owner(self) -> str:
        return self.definition.qualified.rpartition(".")[0].rpartition(".")[2]


def removed_definitions(diff: FlagInput) -> list[Removed]:
    """Those that other code could have used by name. A file is parsed only if a removed line looks like one."""
    document = diff.document

    def defined(lines: Iterable[str]) -> set[str]:
        return {found[1] or found[2] for line in lines if (found := _DEFINES.search(line[:200]))}

    gone = defined(document.old[line] for edit in document.edits for line in edit.old_lines)
    if not gone - defined(document.new[line] for edit in document.edits for line in edit.new_lines):
        return []
    before = _body(document.old)
    language = language_of(diff.path, before)
    # In C, a macro or a system header can give any name a meaning.
    if language is None or language in ("c", "cpp") or diff.is_format_only or len(document.old) > _LARGEST_LINES:
        return []
    changed, unread, _ = changed_definitions([FileVersions(diff.path, before, _body(document.new))])
    if unread:
        return []
    whole = {each.old.qualified for each in changed if each.old and each.how in ("removed", "renamed")}
    found = []
    for each in changed:
        old = each.old
        if (
            old
            and each.how in ("removed", "renamed")
            and old.kind not in ("test", "module")
            and NAME.fullmatch(old.name)
        ):
            scope = old.qualified.rpartition(".")[0]
            if scope not in whole and (old.kind == "method" or not scope):
                new_name = each.definition.name if each.how == "renamed" else None
                found.append(Removed(diff.path, language, old, new_name, _may_inherit(document.old, old, language)))
    return found


def _may_inherit(lines: Sequence[str], method: Definition, language: str) -> bool:
    owner = method.qualified.rpartition(".")[0].rpartition(".")[2]
    if not owner or language == "go":
        return False
    head = re.compile(rf"\b(class|struct|interface|impl|enum|object|module|extension|trait)\b.*?\b{re.escape(owner)}\b")
    for number in reversed(range(min(method.line + 1, len(lines)))):
        if found := head.search(lines[number][:400]):
            rest = (owner + lines[number][found.end() : 400]).partition("{")[0]
            return bool(_INHERITS.search(rest)) or " for " in found[0] or rest.rstrip().endswith("(")
    return True


class RemainingUses:
    """Looks in the workspace for uses of removed names. After the first search it reads only the files that change."""

    def __init__(self, workspace: Path) -> None:
        self._workspace = workspace
        self._searched: set[tuple[str, str]] = set()  # Each name with its language.
        self._uses: dict[str, list[Use]] = {}  # By path.

    def forget(self) -> None:
        self._searched, self._uses = set(), {}

    def flags(self, removed: Sequence[Removed], changed_paths: Collection[str]) -> dict[Removed, Flag]:
        """`changed_paths` are those that have changed since the last call."""
        removed = removed[-_MOST_NAMES:]
        wanted = {(each.definition.name, each.language) for each in removed}
        new, names = wanted - self._searched, {name for name, _ in wanted}
        paths = set(files_naming(self._workspace, {name for name, _ in new}, {language for _, language in new}))
        paths |= {path for path in changed_paths if self._searched and language_of(path)}
        for path in sorted(paths):
            give_way()
            self._uses[path] = uses_in(path, readable(read_code(self._workspace, path)), names)
        self._searched = wanted
        by_name: dict[str, list[Use]] = {name: [] for name in names}
        self._uses = {path: kept for path, uses in self._uses.items() if (kept := [u for u in uses if u.name in names])}
        for use in (use for path in sorted(self._uses) for use in self._uses[path]):
            by_name[use.name].append(use)
        found = ((each, list(_remaining(each, by_name[each.definition.name]))) for each in removed)
        return {each: _flag(each, uses) for each, uses in found if uses}


def _remaining(removed: Removed, uses: Sequence[Use]) -> Iterator[Use]:
    """The uses that can only have meant the removed definition."""
    suffixes = tuple(f".{suffix}" for suffix in suffixes_beside(removed.language))
    uses = [use for use in uses if use.path.endswith(suffixes) or use.path == removed.path]
    bound = {use.path for use in uses if use.role == "binding"}
    is_scoped = removed.language in _IMPORTS_BY_NAME and not removed.owner
    imported = {use.path for use in uses if use.role == "import"}
    # An error in a file can hide a definition from the grammar, and `export { a as b }` defines a name too.
    defining = re.compile(
        rf"\b(def|class|fn|fun|func|function|struct|enum|interface|object|as) {removed.definition.name}\b"
    )
    is_defined = any(use.role == "definition" or defining.search(use.text) for use in uses)
    if is_defined or removed.path in bound | imported or (bound and not is_scoped):
        return
    if removed.inherits:
        return
    folder, file = posixpath.split(removed.path)
    stem = file.rpartition(".")[0]
    module = posixpath.basename(folder) if stem in ("__init__", "index", "mod") or removed.language == "go" else stem
    for use in uses:
        is_here = use.path == removed.path
        if use.path in bound:
            continue
        if removed.owner:
            is_own = use.before in _SELF or (not use.before and removed.language not in _IMPORTS_BY_NAME)
            is_it = use.role == "call" and (
                (is_here and is_own and removed.language != "go") or use.before == removed.owner
            )
        elif use.role == "import":
            is_it = module in re.findall(r"[\w-]+", use.before)
        elif use.before:
            is_it = use.before == module
        else:
            is_beside = posixpath.dirname(use.path) == folder and not is_scoped and use.path not in imported
            is_named = use.role == "call" or (use.role == "other" and removed.definition.kind != "function")
            is_it = (is_here or is_beside) and is_named and use.name not in _BUILT_IN
        if is_it:
            yield use


def _flag(removed: Removed, uses: Sequence[Use]) -> Flag:
    definition = removed.definition
    what = f"renamed to `{removed.new_name}`" if removed.new_name else "removed"
    places = some_of([f"{use.path}:{use.line + 1}" for use in uses], 3)
    detail = visible(f"`{definition.qualified}` {what}, but still used at {places}")
    subjects = subject("used", removed.path, definition.qualified)
    return Flag("broken", removed.path, "before", definition.line + 1, detail, subjects)
