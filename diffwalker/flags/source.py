"""One version of a file as the rules read it: its language, its code apart from its comments, and its blocks."""

import re
from bisect import bisect_right
from functools import cache, cached_property
from itertools import accumulate
from typing import Literal, NamedTuple

from diffwalker.base.scheduler import give_way
from diffwalker.content.document import Document
from diffwalker.content.edits import Edit
from diffwalker.content.uses import is_test_file

# `code` has neither comments nor the contents of strings. `uncommented` keeps the strings.
View = Literal["text", "code", "uncommented", "comments"]

LONGEST_LINE = 1000
LONGEST_STATEMENT = 60

_EXTENSIONS = {
    "python": "py pyi pyw",
    "javascript": "js jsx mjs cjs ts tsx mts cts vue svelte",
    "go": "go",
    "rust": "rs",
    "java": "java kt kts groovy gradle scala",
    "csharp": "cs",
    "ruby": "rb rake gemspec",
    "shell": "sh bash zsh bats mk",
    "c": "c h cc cpp cxx hpp m swift php dart",
    "config": "toml cfg ini yml yaml json jsonc xml csproj props targets properties conf json5",
    "prose": "md mdx mdc rst txt adoc",
}
_LANGUAGES = {extension: language for language, names in _EXTENSIONS.items() for extension in names.split()}
_NAMES = {
    **dict.fromkeys(("Makefile", "GNUmakefile", "Dockerfile", "Containerfile", "justfile", "Justfile"), "shell"),
    **dict.fromkeys(("Rakefile", "Gemfile"), "ruby"),
    "pylintrc": "config",
}
_INTERPRETERS = {"python": "python", "node": "javascript", "ruby": "ruby", "sh": "shell"}
_CI_FILE = re.compile(
    r"(^|/)(\.github/(workflows|actions)/.*|\.circleci/.*|\.buildkite/.*"
    r"|\.gitlab-ci|\.travis|\.drone|\.woodpecker|(azure|bitbucket)-pipelines)\.ya?ml$"
)

# Each of these also ends at the end of its line or of the file, so that a file saved half-written is read in one pass.
_DOUBLE = r'"(?:[^"\\\n]|\\[\s\S])*"?'
_SINGLE = r"'(?:[^'\\\n]|\\[\s\S])*'?"
_CHARACTER = r"'(?:[^'\\\n]|\\[^\n][^'\n]{0,8})'"
_TRIPLE = r'"""[\s\S]*?(?:"""|\Z)'
_REGEX = r"/(?:(?<=[(,=:!]/)|(?<=[(,=:>&|?] /)|(?<=return /))(?![>*])(?:[^/\\\n]|\\.){1,200}/"
# A comment ends in an empty group, by which we know it. A group around it would make the search three times slower.
_HASH = "#.*()"
_SPACED_HASH = r"#(?<!\S#).*()"
_SLASHES = r"//.*()|/\*[\s\S]*?(?:\*/|\Z)()"
_COMMENTS_AND_STRINGS = {
    "python": (_HASH, _TRIPLE, r"'''[\s\S]*?(?:'''|\Z)", _DOUBLE, _SINGLE),
    "javascript": (_SLASHES, _DOUBLE, _SINGLE, r"`(?:[^`\\]|\\[\s\S])*`?", _REGEX),
    "go": (_SLASHES, _DOUBLE, _CHARACTER, "`[^`]*`?"),
    "rust": (_SLASHES, r'#"[\s\S]*?(?:"#|\Z)', r'"(?<=\br")[^"]*"?', r'"(?:[^"\\]|\\[\s\S])*"?', _CHARACTER),
    "java": (_SLASHES, _TRIPLE, _DOUBLE, _CHARACTER, r"`[^`\n]*`?"),
    "csharp": (_SLASHES, _TRIPLE, r'@"(?:[^"]|"")*"?', _DOUBLE, _CHARACTER),
    "ruby": (_SPACED_HASH, _DOUBLE, _SINGLE),
    "shell": (_SPACED_HASH, _DOUBLE, r"'[^'\n]*'?"),
    "c": (_SLASHES, _DOUBLE, _SINGLE),
    "config": (_SPACED_HASH, r"//(?<!\S//).*()", r"<!--[\s\S]*?(?:-->|\Z)()", _DOUBLE),
    "ci": (_SPACED_HASH, _DOUBLE),
}

INLINE_TESTS = re.compile(r"#\[cfg\(test\)\]\s*mod \w+ \{|#\[test\]")
_TOKEN = re.compile(r"""\w+|[^\s\w(){},;\\'"`]""")
_CONTROL = re.compile(
    r"(\} *)?(async +)?(if|unless|else|elif|elsif|for|foreach|while|until|loop|do|try|catch|except|finally|begin|rescue"
    r"|ensure|with|using|lock|synchronized|switch|select|case|default|match|when)\b"
)
_LINE_TAIL = re.compile(rf"^(.{{{LONGEST_LINE}}})(.+)", re.MULTILINE)

_KEPT_LINES = 200  # To each side of an edit, at least.
_SLACK_LINES = 100  # How much further we look for a good place to cut.
_SHORTEST_GAP = 2 * (_KEPT_LINES + _SLACK_LINES) + 1


def family_of(path: str, first_line: str = "") -> str:
    """The group of languages whose rules read a file, such as `java` for Kotlin too, or `ci` for a workflow."""
    name = path.rpartition("/")[2]
    stem, _, extension = name.rpartition(".")
    if _CI_FILE.search(path):
        return "ci"
    if known := _NAMES.get(name) or (stem and _LANGUAGES.get(extension.lower())):
        return known
    if first_line.startswith("#!"):
        return next((language for word, language in _INTERPRETERS.items() if word in first_line[:100]), "other")
    return "config" if name.startswith(".") else "other"


def tokens(text: str) -> tuple[str, ...]:
    """Its words and operators, without what a formatter may change: spacing, quotes, brackets and separators."""
    return tuple(_TOKEN.findall(text))


class _Views(NamedTuple):
    code: str
    uncommented: str
    comments: str
    continued: set[int]  # The lines that begin inside a string.


class _Outline(NamedTuple):
    """How the lines of a file nest. Each list has an entry for each line."""

    parents: list[int | None]  # The line that it is indented under.
    ends: list[int]  # The last line that is indented under it, or else itself.


class Source:
    """One version of a file, with views of its text and its blocks. Lines count from 0.

    Every view is as long as the text, with spaces for what it leaves out.
    """

    def __init__(self, path: str, lines: list[str], language: str) -> None:
        self.path = path
        self.language = language
        self.lines = [line.rstrip("\r\n") for line in lines]
        self.text = "\n".join([*self.lines, ""])
        self.starts = [0, *accumulate([len(line) + 1 for line in self.lines])]
        self.is_test_file = is_test_file(path)
        self.has_tests = self.is_test(len(self.lines) - 1)

    def view(self, view: View) -> str:
        return self.text if view == "text" else str(getattr(self._views, view))

    def part(self, view: View, lines: range) -> str:
        last = len(self.lines)
        return self.view(view)[self.starts[min(lines.start, last)] : self.starts[min(lines.stop, last)]]

    def line_at(self, offset: int) -> int:
        return bisect_right(self.starts, offset) - 1

    @cached_property
    def code(self) -> list[str]:
        """Each line's code, without its indentation."""
        return [line.strip() for line in self._views.code.split("\n")]

    def is_test(self, line: int) -> bool:
        return self.is_test_file or line >= self._inline_tests

    def statement(self, line: int) -> range:
        """The lines of the statement that begins on a line. For one that opens a block, those of its head."""
        opening, closing = ("([{", ")]}") if self.language in ("python", "ruby") else ("([", ")]")
        depth = 0
        for last in range(line, min(line + LONGEST_STATEMENT, len(self.lines))):
            code = self.code[last]
            depth += sum(map(code.count, opening)) - sum(map(code.count, closing))
            goes_on = (
                code.endswith(("\\", "&&", "||", ",", "."))
                or self.code[last + 1].startswith((".", "?.", "&&", "||"))
                or last + 1 in self._views.continued
            )
            if depth <= 0 and not goes_on:
                break
        return range(line, last + 1)

    def block(self, line: int) -> range:
        """A line, and those indented under it."""
        return range(line, self._outline.ends[line] + 1)

    def function(self, line: int) -> range:
        """The innermost block around a line that is no branch or loop. At the top level, the whole file."""
        parent = self.parent(line)
        while parent is not None and _CONTROL.match(self.code[parent]):
            parent = self.parent(parent)
        return range(len(self.lines)) if parent is None else self.block(parent)

    def children(self, line: int) -> list[int]:
        """The lines of code that stand right under a line, and no deeper."""
        return [child for child in self.block(line) if self.parent(child) == line and self.code[child]]

    def indent(self, line: int) -> int:
        return len(self.lines[line]) - len(self.lines[line].lstrip())

    def parent(self, line: int) -> int | None:
        """The line that a line is indented under."""
        return self._outline.parents[line]

    def section(self, line: int) -> str:
        """In a file of settings, the `[heading]` above a line."""
        index = bisect_right(self._headings, line)
        return self.lines[self._headings[index - 1]][:LONGEST_LINE] if index else ""

    def is_in_branch(self, line: int) -> bool:
        parent = self.parent(line)
        return parent is not None and bool(_CONTROL.match(self.code[parent]))

    @cached_property
    def _headings(self) -> list[int]:
        return [index for index, line in enumerate(self.lines) if line.startswith("[")]

    @cached_property
    def _inline_tests(self) -> int:
        """Where the tests begin that Rust keeps at the foot of a source file."""
        found = INLINE_TESTS.search(self.text) if self.language == "rust" else None
        return self.line_at(found.start()) if found else len(self.lines)

    @cached_property
    def _outline(self) -> _Outline:
        parents: list[int | None] = []
        ends = list(range(len(self.lines)))
        open_blocks: list[tuple[int, int]] = []  # The first line of each, and its indentation.
        for index, line in enumerate(self.lines):
            # The end of a wrapped head, a brace on a line of its own and `#if` do not close the block above them.
            counts = self.code[index][:1] not in ("", ")", "]", "{", "#") and index not in self._views.continued
            indent = len(line) - len(line.lstrip())
            while counts and open_blocks and open_blocks[-1][1] >= indent:
                open_blocks.pop()
            parents.append(open_blocks[-1][0] if open_blocks else None)
            if counts:
                open_blocks.append((index, indent))
        for index in reversed(range(len(self.lines))):
            parent = parents[index]
            if parent is not None and (self.code[index] or self.lines[index].strip()):
                ends[parent] = max(ends[parent], ends[index])
        return _Outline(parents, ends)

    @cached_property
    def _views(self) -> _Views:
        code, uncommented, comments = [], [], []
        continued: set[int] = set()
        position = 0
        for found in lexer(self.language).finditer(self.text):
            between, token, blank = self.text[position : found.start()], found[0], _blank(found[0])
            position = found.end()
            if found.lastindex:  # Only the patterns for comments have a group.
                code += [between, blank]
                uncommented += [between, blank]
                comments += [_blank(between), token]
                continue
            # In the code, a string is blank between double quotes. One of several lines has only the first quote.
            if len(token) < 2 or "\n" in token:
                code += [between, '"' + blank[1:]]
                continued.update(range(self.line_at(found.start()) + 1, self.line_at(position - 1) + 1))
            else:
                code += [between, f'"{blank[2:]}"']
            uncommented += [between, token]
            comments += [_blank(between), blank]
        rest = self.text[position:]
        views = ["".join(code) + rest, "".join(uncommented) + rest, "".join(comments) + _blank(rest)]
        if max(map(len, self.lines), default=0) > LONGEST_LINE:
            views = [_LINE_TAIL.sub(lambda line: line[1] + _blank(line[2]), view) for view in views]
        return _Views(views[0], views[1], views[2], continued)


@cache
def lexer(language: str) -> re.Pattern[str]:
    """Finds the comments and the strings."""
    return re.compile("|".join(_COMMENTS_AND_STRINGS.get(language, [r"\A(?!)"])))


def _blank(text: str) -> str:
    if "\n" not in text:
        return " " * len(text)
    return "\n".join([" " * len(line) for line in text.split("\n")])


class _Text:
    """One side of a file, read only as far as is needed to tell which lines begin inside a string or a comment."""

    def __init__(self, lines: list[str], language: str) -> None:
        self.text = "".join(lines)
        self.starts = [0, *accumulate(map(len, lines))]
        self._tokens = lexer(language).finditer(self.text)
        self._token = (0, 0)

    def is_inside_token(self, line: int) -> bool:
        """Whether a line begins inside a string or a comment. Ask about lines from the top down."""
        offset = self.starts[line]
        if self._token[1] <= offset:
            give_way()
            found = next((token for token in self._tokens if token.end() > offset), None)
            self._token = found.span() if found else (len(self.text), len(self.text) + 1)
        return self._token[0] < offset


def excerpt(document: Document, language: str) -> Document:
    """A document without the lines that are far from every edit.

    Its `file_lines` give each line's place in `document`. They are None if nothing was left out.
    """
    edits, old, new = document.edits, document.old, document.new
    # The unchanged lines before each edit and after the last, and how much further down they are on the new side.
    starts = [(0, 0), *((edit.old_end, edit.new_end - edit.old_end) for edit in edits)]
    stops = [*(edit.old_start for edit in edits), len(old)]
    gaps = [(range(start, stop), shift) for (start, shift), stop in zip(starts, stops, strict=True)]
    if all(len(gap) < _SHORTEST_GAP for gap, _ in gaps):
        return document._replace(file_lines=None)
    before = _Text(old, language)
    after = _Text(new, language) if len(edits) > 1 else None  # Above the first edit, the two are the same.
    tests = INLINE_TESTS.search(before.text) if language == "rust" else None
    tests_line = bisect_right(before.starts, tests.start()) - 1 if tests else -1

    def best_cut(lines: range, shift: int) -> int | None:
        """The least indented line, where it is likeliest that a function begins."""
        outside = [
            line
            for line in lines
            if old[line].strip()
            and not before.is_inside_token(line)
            and not (after and after.is_inside_token(line + shift))
        ]
        return min(outside, key=lambda line: len(old[line]) - len(old[line].lstrip()), default=None)

    def kept_of(gap: range, shift: int) -> list[int]:
        if len(gap) < _SHORTEST_GAP:
            return list(gap)
        if gap is gaps[-1][0]:
            return list(gap[: _KEPT_LINES + _SLACK_LINES])
        start = 0 if gap is gaps[0][0] else best_cut(gap[_KEPT_LINES:][:_SLACK_LINES], shift)
        stop = best_cut(gap[:-_KEPT_LINES][-_SLACK_LINES:], shift)
        if start is None or stop is None:
            return list(gap)
        # These lines say that what follows is tests.
        marker = [line for line in (tests_line, tests_line + 1) if tests and start <= line < stop]
        return [*range(gap.start, start), *marker, *range(stop, gap.stop)]

    old_lines: list[int] = []
    new_lines: list[int] = []
    moved_edits = []
    for (gap, shift), edit in zip(gaps, [*edits, None], strict=True):
        kept = kept_of(gap, shift)
        old_lines += kept
        new_lines += [line + shift for line in kept]
        if edit:
            old_start, new_start = len(old_lines), len(new_lines)
            old_lines += edit.old_lines
            new_lines += edit.new_lines
            moved_edits.append(Edit(old_start, len(old_lines), new_start, len(new_lines)))
    return document._replace(
        old=[old[line] for line in old_lines],
        new=[new[line] for line in new_lines],
        edits=moved_edits,
        file_lines={"before": old_lines, "after": new_lines},
    )
