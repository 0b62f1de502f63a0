"""The heading of a hunk: the function, type, rule or section that a line stands in.

Code that has no grammar, or does not parse, is judged by its indentation. Going up from the line, each line that is
indented less opens a block around it, and the first of these that looks like a definition is the heading.
"""

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from diffwalker.content.notebook import CELL_MARK

if TYPE_CHECKING:
    from diffwalker.content.outline import Outline

_LARGEST_PARSED_BYTES = 256 * 1024  # A diff waits for its headings.
_LOOK_BACK_LINES = 2000
_MOST_COLUMNS = 200
_TAB_COLUMNS = 8

_STATEMENT = re.compile(
    r"""(\}\s*)?(if|else|elif|elseif|elsif|unless|for|foreach|while|until|loop|repeat|do|switch|match|select|when|case
        |default(?=\s*(:|->))|guard|try|catch|except|finally|with|using|lock|fixed|synchronized(?=\s*\()|defer|go
        |return|yield|await|raise|throw|assert|new)\b(?![-.]|\s*\(\)\s*\{)""",
    re.VERBOSE,
)
_DEFINING_WORD = re.compile(
    r"""([\w@]+(\([^()]*\))?\s+|"\w+"\s+){0,5}
        (def|def(p|macrop?|module|impl|protocol)|class|fn|fun|func|function\*?|sub|subroutine|impl|trait|struct|union
        |enum|interface|protocol|extension|record|object|module|mod|namespace|macro_rules!)
        (\s+[^\s=:,.]|[<(])""",
    re.VERBOSE,
)
_MEMBER = re.compile(r"(public|private|protected|internal)\s[^=]*($|\(|=>)")
# A type and a name before a bracket. A call has only the name.
_TYPED_SIGNATURE = re.compile(r"[\w~][\w:.<>,*&?\[\] \t]*[\w>*&?\]][ \t*&]+[\w:.~<>]+\s*\(")
_BARE_SIGNATURE = re.compile(r"[\w:~#$*<>?-]+\s*\([^\"']*$")
_OBJECTIVE_C_METHOD = re.compile(r"[-+]\s*\(\w")
_ASSIGNED_FUNCTION = re.compile(r"[^(]*(=|:|<-)\s*(async\s*)?(function\b|func\b|(\(.*\)[^=]*|\w+\s*)=>)")
_HEADER_END = re.compile(r"[{)]|where\b")
_TEST_BLOCK = re.compile(r"(describe|context|it|test)(\.\w+)?[ (]\s*[\"'`]")


class _Language(NamedTuple):
    """How to find definitions in a language.

    `definition` is given where the rules for languages with braces do not fit.
    `skipped` lines open no block: comments, directives, labels and the word that ends a here-document.
    """

    definition: re.Pattern[str] | None = None
    skipped: re.Pattern[str] = re.compile(r"#(?!\w+\()|//|/\*|\*+(\s|/|$)|\w+\s*:\s*($|;|/[/*])|[A-Z_]+$")


_HASH_COMMENT = re.compile("#")
_ANY_BLOCK = re.compile(r"[^-]")
_LANGUAGES = {
    suffix: language
    for suffixes, language in {
        # Text at the margin that opens nothing is the inside of a long string.
        "py pyi pyx bzl gd ipynb": _Language(
            re.compile(r"(async\s+)?(def|class|cp?def|func)\s"), re.compile(r"#|(?!(async|def|class)\b).*[^:(\[{,\\]$")
        ),
        "rb rake ex exs jl cr": _Language(
            re.compile(r"((private|protected)\s+)?(def|class|module|function)"), _HASH_COMMENT
        ),
        "lua": _Language(re.compile(r"(local\s+)?([\w.]+\s*=\s*)?function\b"), re.compile("--")),
        "sh bash zsh ksh": _Language(re.compile(r"function\s|[\w:.-]+\s*\(\s*\)"), re.compile("#|[A-Z_]+$")),
        "css scss less": _Language(_ANY_BLOCK, re.compile(r"//|/\*|\*(\s+[^\s{]|/|$)")),
        "yaml yml": _Language(_ANY_BLOCK, _HASH_COMMENT),
        "json jsonc json5": _Language(re.compile('"'), re.compile("//")),
        "dts dtsi": _Language(re.compile(r"[^=]*$"), re.compile(r"//|/\*|\*|#")),
        "clj cljs cljc el lisp scm rkt": _Language(re.compile(r"\((def|ns\s|module\s|library\s)"), re.compile(";")),
    }.items()
    for suffix in suffixes.split()
}

_MARKDOWN = ("md", "mdx", "markdown", "mdc", "qmd", "rmd")
_FENCE = re.compile(r"\s*(`{3,}(?=[^`]*$)|~{3,})")
_HASH_HEADING = re.compile(r" {0,3}#{1,6}(\s|$)")
_UNDERLINE = re.compile(r"([=\-~^\"*+#])\1{2,}\s*$")

# Formats in which a section lasts until the next one begins.
_SECTIONS = {
    suffix: re.compile(pattern)
    for suffixes, pattern in {
        "ini cfg conf toml service tscn": r"\s*\[\[?[^\[\],]+\]\]?\s*([#;].*)?$",
        "f f90 f95": r"(?i)\s*(?!end|c\s|\*|module procedure)([\w()=*]+\s+)*(subroutine|function|module|program)\s",
        "tex": r"\s*\\(part|chapter|(sub)*section)\b",
        "adoc": r"=+ ",
        "org": r"\*+ ",
    }.items()
    for suffix in suffixes.split()
}


def outline_for_headings(path: str, body: bytes) -> "Outline | None":
    """What `heading` takes as the outline of a text. Blocking."""
    from diffwalker.content.outline import outline_of  # Late, so that start-up does not pay for it.

    return outline_of(path, body) if len(body) <= _LARGEST_PARSED_BYTES else None


def heading(path: str, lines: Sequence[str], index: int, outline: "Outline | None" = None) -> str:
    """The text of the line that names what line `index` stands in. Empty at the top level."""
    if outline:
        around = [each for each in outline.definitions if each.line < index < each.lines.stop]
        if around or not outline.has_errors:
            return lines[around[-1].line][:_MOST_COLUMNS].strip() if around else ""
    suffix = path.rpartition(".")[2].lower()
    index = min(index, len(lines))
    if suffix in _MARKDOWN:
        return _markdown_heading(lines, index)
    if suffix == "rst":
        return _underlined_heading(lines, index)
    if suffix in _SECTIONS:
        return next((line.strip() for line in _above(lines, index) if _SECTIONS[suffix].match(line)), "")
    found = _definition(lines, index, _LANGUAGES.get(suffix, _Language()))
    if suffix == "ipynb" and not found:
        cells = [line for line in lines[: index + 1] if line.startswith(CELL_MARK + " [")]
        return f"cell {len(cells)}" if cells else ""
    return found


def _above(lines: Sequence[str], index: int) -> Iterator[str]:
    """The lines before `index`, nearest first."""
    for number in range(index - 1, max(index - _LOOK_BACK_LINES, -1), -1):
        yield lines[number][:_MOST_COLUMNS]


def _definition(lines: Sequence[str], index: int, language: _Language) -> str:
    depth = _starting_depth(lines, index, language)
    has_brace = False
    for line in _above(lines, index):
        if depth == 0:
            break
        text, indent = line.strip(), _indent(line)
        if not text or indent >= depth:
            continue
        if _HEADER_END.match(text):
            # This continues a header that begins further up, at the same indentation.
            depth, has_brace = indent + 1, has_brace or "{" in text
        elif not language.skipped.match(text):
            if _is_definition(text, has_brace, language) or (indent == 0 and _is_named(text)):
                return text
            depth, has_brace = indent, False
    return ""


def _starting_depth(lines: Sequence[str], index: int, language: _Language) -> int:
    """The indentation at `index`, below which a line above opens a block around it.

    A line that closes a block is inside it. A label or a directive at the margin says nothing about its depth.
    """
    for line in lines[index : index + 5]:
        text = line[:_MOST_COLUMNS].strip()
        if text.startswith(("{", "}", ")", "]")) or text == "end":
            return _indent(line) + 1
        if text and (_indent(line) or language.definition or not language.skipped.match(text)):
            return _indent(line)
    return 1 if index >= len(lines) else 0


def _is_definition(text: str, has_brace: bool, language: _Language) -> bool:
    if _TEST_BLOCK.match(text):
        return True
    if language.definition:
        return language.definition.match(text) is not None
    if _STATEMENT.match(text) or text.endswith(";"):
        return False
    if any(
        pattern.match(text)
        for pattern in (_DEFINING_WORD, _MEMBER, _TYPED_SIGNATURE, _ASSIGNED_FUNCTION, _OBJECTIVE_C_METHOD)
    ):
        return True
    if has_brace and "(" in text and "=" not in text.partition("(")[0]:
        return True
    # A constructor or a method without types looks like a call, but a block follows its closed bracket.
    is_closed = text.count("(") == text.count(")")
    return is_closed and text.endswith("{") and _BARE_SIGNATURE.match(text) is not None


def _is_named(text: str) -> bool:
    return text[0].isalpha() or text[0] in "_$"


def _indent(line: str) -> int:
    line = line[:_MOST_COLUMNS].expandtabs(_TAB_COLUMNS)
    return len(line) - len(line.lstrip(" "))


def _markdown_heading(lines: Sequence[str], index: int) -> str:
    """The last heading above a line. We read from the top, to know which lines are in fenced blocks."""
    found = previous = ""
    fence = "---" if lines and lines[0].rstrip() == "---" else ""  # Front matter.
    for whole_line in lines[1 if fence else 0 : index]:
        line = whole_line[:_MOST_COLUMNS]
        text = line.strip()
        if fence:
            if text.startswith(fence) and not text.strip(fence[0]):
                fence = ""
            text = ""
        elif opening := _FENCE.match(line):
            fence, text = opening[1], ""
        elif _HASH_HEADING.match(line):
            found, text = text, ""
        elif previous and line[:1] in ("=", "-") and _UNDERLINE.match(line):
            found, text = previous, ""
        previous = text
    return found


def _underlined_heading(lines: Sequence[str], index: int) -> str:
    below = ""
    for line in _above(lines, index):
        if line.strip() and _UNDERLINE.match(below) and not _UNDERLINE.match(line):
            return line.strip()
        below = line
    return ""
