"""The places in a workspace where a name stands. They are matches by name: nothing here knows types. Blocking."""

import logging
import os
import re
import time
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from diffwalker.content.grammars import LARGEST_BYTES, PARSE_SECONDS, Parsed, parse, suffixes_beside
from diffwalker.content.outline import locate
from diffwalker.git.checkout import Checkout
from diffwalker.git.runner import workspace_git

if TYPE_CHECKING:
    from tree_sitter import Node

log = logging.getLogger(__name__)

# "binding" gives the name a meaning of its own, as a variable or a parameter does.
Role = Literal["definition", "binding", "import", "call", "string", "other"]

NAME = re.compile(r"[^\W\d]\w*")

_LONGEST_TEXT = 200
_TEST_FILE = re.compile(
    r"(^|/)(tests?|specs?|__tests__|e2e|\w+Test|[\w.]+\.\w*(Tests?|Specs?))/|(^|/)(test_[^/]*|conftest\.py|tests?\.\w+)$"
    r"|([._-](tests?|spec|cy)|Tests?|Spec)\.\w+$|\.bats$"
)
_CALL = re.compile(r"call|invocation|new_expression|creation|^command$|jsx_(opening|self_closing)")
_IMPORT = re.compile(r"import|use_declaration|using_directive")
_BINDS = re.compile(r"param|declarator|pattern|assignment|keyword_argument|pair|field_decl|_spec$|alias|preproc_def")
_TEXT = re.compile(r"comment|string|^text$|jsx_text|heredoc_(content|body)")
_MEMBER = re.compile(rb"(\w*)\s*(?<!\.)(?:\??\.|::|->(?!\s))\s*\Z")
_TAKES_NAME = re.compile(rb"__all__|[\w.]*(attr|patch|object|spyOn|send)\(")
_DOTTED_NAME = re.compile(rb"""['"]?[\w.:/]+['"]?""")


class Use(NamedTuple):
    """One place where a name stands. Lines count from 0."""

    name: str
    path: str
    line: int
    text: str  # Its line.
    lines: range  # Those of the whole call, if it is one.
    role: Role
    is_test: bool
    before: str  # What it is a member of, as in `cart.total`, with `?` for an expression. For an import, all of that.


def is_test_file(path: str) -> bool:
    return bool(_TEST_FILE.search(path))


def files_naming(workspace: Path, names: Collection[str], languages: Iterable[str]) -> list[str]:
    """The files that are not ignored, hold one of the names as a word, and could use code in those languages."""
    patterns = sorted({f"*.{suffix}" for language in languages for suffix in suffixes_beside(language)})
    if not (names and patterns):
        return []
    where = ["--untracked"] if Checkout.around(workspace) else ["--no-index", "--exclude-standard"]
    options = ["grep", *where, "-I", "-l", "-z", "-w", "-E", "-f", "-", "--", *patterns]
    found = workspace_git(workspace, *options, stdin="|".join(sorted(names)).encode(), accept=(0, 1))
    return [os.fsdecode(path) for path in found.split(b"\0") if path]


def read_code(workspace: Path, path: str) -> bytes:
    """Empty for what is gone, too large or no regular file."""
    file = workspace / path
    try:
        return file.read_bytes() if file.is_file() and file.stat().st_size <= LARGEST_BYTES else b""
    except OSError as error:
        log.info("%s is not searched: %s", path, error)
        return b""


def uses_in(path: str, body: bytes, names: Collection[str]) -> list[Use]:
    """Where the names stand in one file, outside comments and prose. There is one for each name and line at most."""
    wanted = {name.encode() for name in names if name.encode() in body}
    pattern = rb"(?<![\w\x80-\xff])(?:%b)(?![\w\x80-\xff])" % b"|".join(wanted)
    places = list(re.finditer(pattern, body)) if wanted else []
    if not places:
        return []
    parsed = parse(path, body)
    definitions = [each.definition for each in locate(parsed)] if parsed else []
    defined = {(each.name, each.line) for each in definitions}
    tests = [each.lines for each in definitions if each.kind == "module" and each.name == "tests"]
    uses: dict[tuple[str, int], Use] = {}
    line = counted = 0
    deadline = time.thread_time() + PARSE_SECONDS
    for place in places:
        line, counted = line + body.count(b"\n", counted, place.start()), place.start()
        name, lines = place[0].decode(), range(line, line + 1)
        if (name, line) in uses:
            continue
        if time.thread_time() > deadline:
            parsed = None
        role: Role | None = "definition" if (name, line) in defined else "other"
        member = _MEMBER.search(body[max(counted - 80, 0) : counted])
        before = (member[1] or b"?").decode(errors="replace") if member else ""
        if parsed and role == "other":
            role, lines, before = _role(parsed, place, lines, before)
        if role:
            start = max(body.rfind(b"\n", 0, counted) + 1, counted - _LONGEST_TEXT // 2)
            text = body[start : start + _LONGEST_TEXT].partition(b"\n")[0].decode(errors="backslashreplace").strip()
            is_test = is_test_file(path) or any(line in each for each in tests)
            uses[name, line] = Use(name, path, line, text, lines, role, is_test, before)
    return list(uses.values())


def _role(parsed: Parsed, place: re.Match[bytes], lines: range, before: str) -> tuple[Role | None, range, str]:
    """None in a comment, or in a string that does not name code."""
    node = parsed.tree.root_node.descendant_for_byte_range(*place.span())
    if node is None or (outer := node.parent) is None:
        return "other", lines, before
    if _TEXT.search(node.type):
        is_name = "string" in node.type and _names_code(parsed, node)
        return "string" if is_name else None, lines, "?"
    if node.type.endswith(("identifier", "word")) and parsed.text(node).strip(b"`#?!") != place[0]:
        return None, lines, before  # A part of a longer name, such as `$total` or `grand-total`.
    around = list(_ancestors(node))
    if imports := [each for each in around if _IMPORT.search(each.type)]:
        statement = parsed.text(imports[-1])[-2000:].decode(errors="replace").replace(place[0].decode(), "")
        return "binding" if outer.child_by_field_name("alias") == node else "import", lines, statement
    for each in around:
        if _CALL.search(each.type) and _ends_callee(parsed.source, place.end(), each):
            return "call", range(lines.start, each.end_point.row + 1), before
        if "argument" in each.type:
            break
    is_value = node in [outer.child_by_field_name(field) for field in ("right", "value", "type")]
    return "binding" if _BINDS.search(outer.type) and not is_value else "other", lines, before


def _names_code(parsed: Parsed, string: "Node") -> bool:
    """Whether a string is like `"shop.total"`, or a bare name where one is looked up. Most are only keys or words."""
    text = parsed.text(string)
    is_looked_up = any(_TAKES_NAME.match(parsed.source, each.start_byte) for each in _ancestors(string))
    return bool(_DOTTED_NAME.fullmatch(text)) and (b"." in text or b":" in text or is_looked_up)


def _ends_callee(source: bytes, offset: int, call: "Node") -> bool:
    """Whether the name that ends here is what a call calls, and not an object that it is called on."""
    return not re.match(rb"\s*(\??\.|->|::(?!<))", source[offset : min(offset + 80, call.end_byte)])


def _ancestors(node: "Node") -> Iterator["Node"]:
    """The nearest few."""
    for _ in range(5):
        if node.parent is None or node.parent.parent is None:
            return
        node = node.parent
        yield node
