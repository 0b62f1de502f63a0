"""Syntax colour. A file is lexed from its top, so multi-line strings come out right, but only in short slices."""

import logging
import time
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

from diffwalker.text import without_ending

if TYPE_CHECKING:
    from pygments.lexer import Lexer

log = logging.getLogger(__name__)

LONGEST_LINE = 1000  # A lexer can take seconds over a minified line, and cannot be interrupted.

# Where several languages claim a suffix, or none does.
_PREFERRED = {
    "h": "c",
    "m": "objective-c",
    "pl": "perl",
    "r": "r",
    "v": "verilog",
    "fs": "fsharp",
    "sql": "sql",
    "s": "gas",
    "html": "html",
    "htm": "html",
    "xml": "xml",
    "svg": "xml",
    "svelte": "html",
    "astro": "html",
    "cfg": "ini",
    "ts": "typescript",
    "mts": "typescript",
    "cts": "typescript",
    "js": "javascript",
    "php": "php",
    "py": "python",
    "jsonc": "json",
    "json5": "json",
    "mdx": "markdown",
    "mdc": "markdown",
    "env": "bash",
    "txt": "",
    "hh": "cpp",
}
_ROLES = (
    ("Comment.Preproc", "keyword"),
    ("Comment", "comment"),
    ("Literal.String", "string"),
    ("Literal.Number", "number"),
    ("Keyword.Constant", "number"),
    ("Keyword.Type", "type"),
    ("Keyword", "keyword"),
    ("Operator.Word", "keyword"),
    ("Name.Function", "name"),
    ("Name.Class", "type"),
    ("Name.Decorator", "name"),
    ("Name.Tag", "name"),
    ("Name.Builtin", "type"),
    ("Name.Exception", "type"),
    ("Generic.Heading", "name"),
    ("Generic.Subheading", "name"),
)

Run = tuple[int, str]  # Where it ends, and its role.


@cache
def _aliases() -> dict[str, str]:
    from pygments.lexers import get_all_lexers

    table: dict[str, str] = {}
    for _, aliases, patterns, _ in get_all_lexers(plugins=False):
        for pattern in patterns if aliases else ():
            table.setdefault(pattern.lower().removeprefix("*."), aliases[0])
    return table | _PREFERRED


@lru_cache(maxsize=256)
def lexer_for(name: str) -> "Lexer | None":
    """By a file's name. Blocking: it imports the language."""
    from pygments.lexers import get_lexer_by_name

    name = name.lower()
    alias = _aliases().get(name) or _aliases().get(name.rpartition(".")[2])
    try:
        return get_lexer_by_name(alias) if alias else None
    except Exception:
        log.exception("No colour for %r", name)
        return None


@cache
def _role(token: Any) -> str:
    name = str(token).removeprefix("Token.")
    return next((role for prefix, role in _ROLES if name.startswith(prefix)), "text")


class Colouring:
    def __init__(self, lines: list[str], lexer: "Lexer") -> None:
        self._runs: list[tuple[Run, ...]] = []
        self._pending = _runs_by_line(lines, lexer)
        self._length = len(lines)

    def runs(self, index: int) -> tuple[Run, ...]:
        return self._runs[index] if index < len(self._runs) else ()

    def covers(self, index: int) -> bool:
        return len(self._runs) > index or len(self._runs) >= self._length

    def advance(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        try:
            while time.monotonic() < deadline:
                self._runs.append(next(self._pending))
        except Exception as error:  # The end of the file, or a fault in a lexer. The rest stays plain.
            if not isinstance(error, StopIteration):
                log.exception("Colouring failed")
            self._length = len(self._runs)


def _runs_by_line(lines: list[str], lexer: "Lexer") -> Iterator[tuple[Run, ...]]:
    text = "".join(without_ending(line) + "\n" if len(line) <= LONGEST_LINE else "\n" for line in lines)
    runs: list[Run] = []
    column = 0
    # `get_tokens` would drop leading blank lines, and with them the line numbers.
    for _, token, value in lexer.get_tokens_unprocessed(text):
        role = _role(token)
        for number, part in enumerate(value.split("\n")):
            if number:
                yield tuple(runs)
                runs, column = [], 0
            if part:
                column += len(part)
                if runs and (runs[-1][1] == role or part.isspace()):
                    runs[-1] = (column, runs[-1][1])
                else:
                    runs.append((column, role))
