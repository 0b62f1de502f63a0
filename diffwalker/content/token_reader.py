"""Walking a syntax tree for its tokens, in the way that all languages share. `layouts.py` has what each adds."""

import re
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from diffwalker.base.scheduler import give_way
from diffwalker.content.grammars import PARSE_SECONDS

if TYPE_CHECKING:
    from tree_sitter import Node

END_OF_STATEMENT = b"<end>"
START_OF_BLOCK = b"<block>"
END_OF_BLOCK = b"</block>"

_COMMENTS = frozenset({"comment", "line_comment", "block_comment", "multiline_comment", "html_comment"})
_TOKENS_AT_ONCE = 100
_LAYOUT = b" \t\r\n\f(),;{}|\\"
# Tools are too many to list, so any comment that begins like `tool:`, `@tool` or `tool-disable` counts too.
_INSTRUCTION = re.compile(
    rb"""(?x) \A(\#!|//go:|//line\ |//export\ |//\ ?\+|///\ ?<(reference|amd)|/\*[#@]|//[#@])
    | (\#|//|/\*)\s*(?!https?:|\w+:(\ [a-z]+){4})
      (@[a-z]+-|\$Flow|[a-z][\w.-]*(:|-(disable|enable|ignore))|[\w-]+\ (ignore|disable|enable|off|on)\s*(\*/|$))
    | (?i:\b(noqa|nosec|nolint\w*|nosonar|nopmd|nosemgrep|noinspection|pragma|shellcheck|eslint|resharper|checkstyle
      |lcov_excl\w*|fall[ -]?thr(ough|u)|(c8|v8)\ ignore)\b|coding[:=]|\A//\ ?(unordered\ )?output:)"""
)
COMMENT = "comment:"  # What the shape of one begins with.
_COMMENT_MARKS = re.compile(rb"\A(#+|//|/\*+)|\n\s*\*(?=\s)|\*/\Z")
_EXACT_COMMENT = re.compile(rb"\A//[/!]|@\w+\(|#\s*(include|cgo|define)")  # Tests, annotations or code may be in it.


@dataclass(slots=True)
class Token:
    """A piece of code. Offsets are in bytes, and lines count from 0.

    `key` is its text in one spelling. `shape` is its place in the tree: the nodes that begin and end with it.
    Where layout ends a statement or a block, there is a token of no width.
    """

    key: bytes
    shape: str
    start: int
    end: int
    line: int
    last_line: int

    @property
    def meaning(self) -> tuple[bytes, str]:
        return self.key, self.shape

    @property
    def is_comment(self) -> bool:
        return self.shape.lstrip("#").startswith(COMMENT)


class BrokenError(Exception):
    """The grammar accepted what the language does not, or time has run out."""


def names(text: str) -> frozenset[str]:
    return frozenset(text.split())


class Reader:
    """Walks a tree and collects its tokens. Each set below holds types of node."""

    whole: ClassVar[frozenset[str]] = frozenset()  # Read as one token, as a string is.
    lists: ClassVar[frozenset[str]] = frozenset()  # A trailing comma in it is layout.
    tuples: ClassVar[frozenset[str]] = frozenset()  # The same, unless that is its only comma.
    blocks: ClassVar[frozenset[str]] = frozenset()  # Holds statements, which a line break or a `;` ends.
    slots: ClassVar[frozenset[str]] = frozenset()  # Parentheses around a child of it are layout.
    operands: ClassVar[frozenset[str]] = frozenset()  # Parentheses around it are layout anywhere.
    # Matches the text around a line break, inside a statement, that may end the statement whatever the grammar says.
    doubtful_break: ClassVar[re.Pattern[bytes] | None] = None

    def __init__(self, source: bytes, root: "Node") -> None:
        self.source = source
        self.tokens: list[Token] = []
        self.opened = ""  # The shape so far of the next token.
        self.last = Token(b"", "", 0, 0, 0, 0)  # The last token that is no comment and has a width.
        self._next_pause = _TOKENS_AT_ONCE
        self._deadline = time.thread_time() + PARSE_SECONDS
        self.offset = root.start_byte
        self.line = root.start_point.row

    def read(self, node: "Node") -> None:
        kind = node.type
        if kind in _COMMENTS:
            self.add_comment(node.start_byte, node.end_byte)
        elif kind in self.whole or not node.child_count:
            if node.start_byte < node.end_byte:
                self.add(self.key(node), node.start_byte, node.end_byte)
        else:
            self.read_children(*self.plain(node))

    def read_children(self, kind: str, children: Sequence["Node"]) -> None:
        """A `kind` that is empty leaves no trace in the shapes."""
        if kind in self.blocks:
            self.read_statements(children)
            return
        if len(self.tokens) >= self._next_pause:
            self._next_pause += _TOKENS_AT_ONCE
            give_way()
            if time.thread_time() > self._deadline:
                raise BrokenError
        self.opened += kind and kind + "("
        for index, child in enumerate(children):
            if index and self.doubtful_break and self.doubtful_break.match(self.source, self.last.end):
                self.opened += "" if child.type in _COMMENTS else "\n"
            self.read(child)
        self.last.shape += kind and ")"

    def read_statements(self, children: Sequence["Node"]) -> None:
        for child in children:
            if child.type not in (";", "\n", "empty_statement"):
                self.read(child)
                if child.is_named and child.type not in _COMMENTS:
                    self.add_boundary(END_OF_STATEMENT)

    def plain(self, node: "Node") -> tuple[str, list["Node"]]:
        """A node's type and children, in the one form that stands for all its layouts."""
        kind, children = node.type, node.children
        if kind == "parenthesized_expression" and self.is_redundant(node):
            return "", children[1:-1]
        if kind in self.lists or (kind in self.tuples and sum(child.type == "," for child in children) > 1):
            return kind, _without_trailing_comma(children)
        return kind, children

    def is_redundant(self, parentheses: "Node") -> bool:
        inner, outer = inside(parentheses), around(parentheses)
        return inner.type in self.operands or outer.type in self.slots

    def key(self, node: "Node") -> bytes:
        return self.source[node.start_byte : node.end_byte]

    def add(self, key: bytes, start: int, end: int) -> None:
        self.last = self._append(key, start, end)
        self.last.shape += self.opened
        self.opened = ""

    def add_comment(self, start: int, end: int) -> None:
        text = self.source[start:end].rstrip()
        comment = self._append(text, start, start + len(text))
        comment.shape = COMMENT + comment.shape

    def add_boundary(self, key: bytes) -> None:
        """A token of no width. It stands before the comments that follow the code, wherever the grammar put those."""
        index, last = len(self.tokens), self.last
        while index and self.tokens[index - 1].start >= last.end and self.tokens[index - 1].end > last.end:
            index -= 1
        self.tokens.insert(index, Token(key, "", last.end, last.end, last.last_line, last.last_line))

    def gap_shape(self, gap: bytes) -> str:
        """What counts of the text between two tokens. A grammar may leave some text out of its tree."""
        return gap.translate(None, _LAYOUT).decode("latin-1")

    def _append(self, key: bytes, start: int, end: int) -> Token:
        gap = self.source[self.offset : start]
        line = self.line + gap.count(b"\n")
        self.offset, self.line = end, line + self.source.count(b"\n", start, end)
        token = Token(key, self.gap_shape(gap) if gap else "", start, end, line, self.line)
        self.tokens.append(token)
        return token


def without_comments(children: Sequence["Node"]) -> list["Node"]:
    return [child for child in children if child.type not in _COMMENTS and child.type != "line_continuation"]


def inside(node: "Node") -> "Node":
    """What some pairs of parentheses hold."""
    while node.type == "parenthesized_expression" and (inner := without_comments(node.named_children)):
        node = inner[0]
    return node


def around(node: "Node") -> "Node":
    """The nearest node around this one that is no pair of parentheses."""
    outer = node.parent or node
    return around(outer) if outer.type == "parenthesized_expression" and outer is not node else outer


def _without_trailing_comma(children: list["Node"]) -> list["Node"]:
    code = without_comments(children)
    if code and code[-1].type in (")", "]", "}", ">"):
        code.pop()
    if len(code) > 1 and code[-1].type == "," and code[-2].is_named and "rest_pattern" not in code[-2].type:
        return [child for child in children if child is not code[-1]]
    return children


def with_plain_comments(tokens: list[Token], is_refilled: bool) -> list[Token]:
    """Reduce each comment to its words, unless a tool reads it.

    Where formatters refill comments, a run of `//` lines becomes one token.
    """
    result: list[Token] = []
    instructions = []
    for token in tokens:
        text = token.key
        if not token.is_comment:
            pass
        elif _INSTRUCTION.search(text):
            instructions.append(token)
            token.key = b"!" + b"\n".join(line.strip() for line in text.split(b"\n"))
        elif _EXACT_COMMENT.search(text):
            token.key = b"=" + b"\n".join(line.strip() for line in text.split(b"\n"))
        else:
            words = _COMMENT_MARKS.sub(b" ", text).split()
            token.key = b" ".join([text[:1] if text[0] == ord("#") else text[:2], *words])
            last = result[-1] if result else token
            goes_on = last.last_line + 1 == token.line and last.key.startswith(b"// ") and text.startswith(b"//")
            if is_refilled and goes_on:
                last.key, last.end, last.last_line = b" ".join([last.key, *words]), token.end, token.last_line
                continue
        result.append(token)
    if instructions:
        _bind_instructions(result, instructions)
    return result


def _bind_instructions(tokens: list[Token], instructions: list[Token]) -> None:
    """Make the code that a tool's comment is about part of it: the rest of its line, or else the next line."""
    lines: dict[int, list[bytes]] = {}
    for token in tokens:
        if token.start < token.end:
            lines.setdefault(token.line, []).append(token.key)
    for comment in instructions:
        own = lines[comment.line]
        if len(own) == 1 and re.search(rb"\A!#!|coding[:=]", comment.key):
            comment.shape += f" on line {min(comment.line, 2)}"
        else:
            comment.shape += repr(own if len(own) > 1 else lines.get(comment.last_line + 1))
