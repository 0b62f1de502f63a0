"""Parsing code with tree-sitter. A grammar is loaded when a file of its language is first read. Blocking."""

import asyncio
import hashlib
import importlib
import logging
import re
import time
from collections.abc import Hashable
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from diffwalker.base.scheduler import give_way
from diffwalker.content.edits import shared_end, shared_start

if TYPE_CHECKING:
    from tree_sitter import Language, Node, Tree

log = logging.getLogger(__name__)

LARGEST_BYTES = 1024 * 1024
PARSE_SECONDS = 1.0  # Of processor time.

# The parser holds the interpreter's lock, and other threads get a turn only when it asks for more text.
_CHUNK_BYTES = 4096

_SUFFIXES = {
    suffix: language
    for language, suffixes in {
        "python": "py pyi pyw",
        "javascript": "js jsx mjs cjs",
        "typescript": "ts mts cts",
        "tsx": "tsx",
        "go": "go",
        "rust": "rs",
        "java": "java",
        "c": "c",
        "cpp": "h cc cpp cxx c++ hh hpp hxx",  # A header may be either, and this grammar reads both.
        "c_sharp": "cs",
        "ruby": "rb rake gemspec",
        "php": "php",
        "kotlin": "kt kts",
        "swift": "swift",
        "bash": "sh bash",
    }.items()
    for suffix in suffixes.split()
}
# Languages that share names, with the suffixes of those among them that we have no grammar for.
_FAMILIES = (
    "javascript typescript tsx vue svelte astro",
    "c cpp m mm cu",
    "java kotlin scala groovy",
    "python pyx ipynb",
    "ruby erb",
    "c_sharp cshtml razor",
)
_NAMES = {"Rakefile": "ruby", "Gemfile": "ruby"}
_INTERPRETER = re.compile(rb"#!\S*/(?:env +(?:-S +)?)?(python|node|ruby|php|bash|sh)[\d.]*\s")
_INTERPRETED = {"node": "javascript", "sh": "bash"}
# The package and its function, where they are not `tree_sitter_LANGUAGE` and `language`.
_ENTRY_POINTS = {
    "typescript": ("typescript", "language_typescript"),
    "tsx": ("typescript", "language_tsx"),
    "php": ("php", "language_php"),
}


class Parsed(NamedTuple):
    """A text and its syntax tree, which may have errors in it."""

    language: str
    source: bytes
    tree: "Tree"

    def text(self, node: "Node") -> bytes:
        return self.source[node.start_byte : node.end_byte]


def language_of(path: str, body: bytes = b"") -> str | None:
    """The name of a file's grammar, by its name or else by its `#!` line."""
    name = path.rpartition("/")[2]
    stem, _, suffix = name.rpartition(".")
    if stem:
        return _SUFFIXES.get(suffix.lower())
    if found := _INTERPRETER.match(body):
        return _INTERPRETED.get(found[1].decode(), found[1].decode())
    return _NAMES.get(name)


def suffixes_beside(language: str) -> list[str]:
    """The suffixes of the files whose code can use what is defined in a language."""
    family = next((each.split() for each in _FAMILIES if language in each.split()), [language])
    return [suffix for suffix, each in _SUFFIXES.items() if each in family] + [
        f for f in family if f not in _SUFFIXES.values()
    ]


def may_have_grammar(path: str) -> bool:
    """False if a file's name already shows that there is none."""
    return language_of(path, b"#!/bin/sh\n") is not None


def content_key(path: str, *bodies: bytes) -> Hashable:
    """What a cache keeps an answer about some bodies under, so that it holds none of them."""
    return tuple((language_of(path, body), hashlib.sha256(body).digest()) for body in bodies)


def parses(path: str, body: bytes) -> bool | None:
    """Whether the grammar finds no error in a file. None if there is no grammar for it, or no time."""
    parsed = parse(path, body)
    return None if parsed is None else not parsed.tree.root_node.has_error


def parse(path: str, source: bytes, like: Parsed | None = None) -> Parsed | None:
    """The tree of a file. None if there is no grammar for it, or it is too large or too slow to parse.

    With the tree of another version of the file, only what differs is parsed again.
    """
    language = language_of(path, source) or (like.language if like and not source else None)
    if language is None or len(source) > LARGEST_BYTES:
        return None
    from tree_sitter import Parser

    parser = Parser(_grammar(language))
    deadline = time.thread_time() + PARSE_SECONDS

    def read(offset: int, _: object) -> bytes:
        with suppress(asyncio.CancelledError):  # No exception can pass through the parser. It is raised again below.
            give_way()
        return source[offset : offset + _CHUNK_BYTES] if time.thread_time() < deadline else b""

    if like and like.language == language and not like.tree.root_node.has_error:
        tree = parser.parse(read, _edited(like, source))
    else:
        tree = parser.parse(read)
    give_way()
    if time.thread_time() >= deadline:
        log.warning("%s was too slow to parse, and is read as lines", path)
        return None
    return Parsed(language, source, tree)


@cache
def _grammar(language: str) -> "Language":
    from tree_sitter import Language

    package, function = _ENTRY_POINTS.get(language, (language, "language"))
    return Language(getattr(importlib.import_module(f"tree_sitter_{package}"), function)())


def _edited(old: Parsed, source: bytes) -> "Tree":
    """A copy of a tree that is told where a new text differs from its own."""

    def point(text: bytes, offset: int) -> tuple[int, int]:
        return text.count(b"\n", 0, offset), offset - text.rfind(b"\n", 0, offset) - 1

    start = shared_start(old.source, source)
    tail = shared_end(old.source[start:], source[start:])
    old_end, new_end = len(old.source) - tail, len(source) - tail
    tree = old.tree.copy()
    tree.edit(start, old_end, new_end, point(source, start), point(old.source, old_end), point(source, new_end))
    return tree
