"""Syntax colour. A file is lexed from its top, so multi-line strings come out right, but only in short slices."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

from diffwalker.base.scheduler import OverBudget, within
from diffwalker.base.text import without_ending

if TYPE_CHECKING:
    from pygments.lexer import Lexer

log = logging.getLogger(__name__)

LONGEST_LINE = 1000  # A lexer can take seconds over a minified line, so such a line stays plain.
# A lexer may be slow for a moment, as when it loads a language for a block in Markdown. This is how much time all
# such moments of one text may take together.
OVERTIME_SECONDS = 0.4

_SLICE_SECONDS = 0.003
_USUAL_OVERRUN_SECONDS = 0.02
# A lexer's patterns can go over a run of blank lines again and again, too seldom looking for our timer's signal.
_MOST_BLANK_LINES = 100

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
    "ipynb": "python",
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
    """The lexer for a file's name, if there is one. Blocking: it imports the language."""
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
    """The colour of a text's lines, worked out from the top. What a slow or failing lexer leaves over stays plain."""

    def __init__(self, lines: list[str], lexer: "Lexer") -> None:
        self._runs: list[tuple[Run, ...]] = []
        self._pending = _runs_by_line(lines, lexer)
        self._length = len(lines)
        self._overtime = OVERTIME_SECONDS

    def runs(self, index: int) -> tuple[Run, ...]:
        return self._runs[index] if index < len(self._runs) else ()

    def covers(self, index: int) -> bool:
        """Whether there is no more to learn about a line."""
        return len(self._runs) > index or len(self._runs) >= self._length

    async def reach(self, index: int, should_stop: Callable[[], bool]) -> bool:
        """Colour as far as a line, in slices between which the loop runs. Returns whether there was anything to do."""
        has_worked = False
        while not self.covers(index) and not should_stop():
            self.advance(_SLICE_SECONDS)
            has_worked = True
            await asyncio.sleep(0)
        return has_worked

    def advance(self, seconds: float) -> None:
        """Colour more lines for about so long. Call it on the main thread, where a lexer can be interrupted."""
        if self.covers(self._length):
            return
        started = time.thread_time()
        allowed = seconds + _USUAL_OVERRUN_SECONDS
        try:
            has_more = within(allowed + max(self._overtime, 0), lambda: self._lex(seconds))
        except OverBudget:
            log.warning("Colouring was too slow, and stopped at line %d", len(self._runs) + 1)
            has_more = False
        except Exception:
            log.exception("Colouring failed")
            has_more = False
        self._overtime -= max(time.thread_time() - started - allowed, 0)
        if not has_more:
            self._length = len(self._runs)

    def _lex(self, seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        for runs in self._pending:
            self._runs.append(runs)
            if time.monotonic() >= deadline:
                return True
        return False


def _runs_by_line(lines: list[str], lexer: "Lexer") -> Iterator[tuple[Run, ...]]:
    text, left_out = _text_to_lex(lines)
    lexed = _lexed_lines(text, lexer)
    for index in range(len(lines)):
        yield () if index in left_out else next(lexed, ())


def _text_to_lex(lines: list[str]) -> tuple[str, set[int]]:
    """The lines as one text, and the indexes of those that it leaves out."""
    shown: list[str] = []
    left_out: set[int] = set()
    blank_lines = 0
    for index, line in enumerate(lines):
        text = without_ending(line) if len(line) <= LONGEST_LINE else ""
        blank_lines = 0 if text.strip() else blank_lines + 1
        if blank_lines > _MOST_BLANK_LINES:
            left_out.add(index)
        else:
            shown.append(text + "\n")
    return "".join(shown), left_out


def _lexed_lines(text: str, lexer: "Lexer") -> Iterator[tuple[Run, ...]]:
    runs: list[Run] = []
    known: dict[Run, Run] = {}  # Most runs recur, and a copy of each would take more memory than the text.
    column = 0
    # `get_tokens` would drop leading blank lines, and with them the line numbers.
    for _, token, value in lexer.get_tokens_unprocessed(text):
        role = _role(token)
        for number, part in enumerate(value.split("\n")):
            if number:
                yield tuple(known.setdefault(run, run) for run in runs)
                runs, column = [], 0
            if part:
                column += len(part)
                if runs and (runs[-1][1] == role or part.isspace()):
                    runs[-1] = (column, runs[-1][1])
                else:
                    runs.append((column, role))
