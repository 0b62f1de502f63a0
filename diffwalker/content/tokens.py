"""Code as the tokens that decide what it does, with its layout left out. Blocking.

Two texts with the same tokens are the same program. Whatever is not known to be layout is kept, so a doubt makes two
texts differ.
"""

import re
from codecs import BOM_UTF8
from typing import TYPE_CHECKING

from diffwalker.base.scheduler import give_way
from diffwalker.content.grammars import LARGEST_BYTES, Parsed, language_of, parse
from diffwalker.content.layouts import READERS
from diffwalker.content.token_reader import (
    COMMENT,
    END_OF_BLOCK,
    END_OF_STATEMENT,
    START_OF_BLOCK,
    BrokenError,
    Token,
    with_plain_comments,
)

if TYPE_CHECKING:
    from tree_sitter import Node

__all__ = ["END_OF_BLOCK", "END_OF_STATEMENT", "START_OF_BLOCK", "Token", "tokens_in", "tokens_of"]

_C_TOKEN = re.compile(
    rb"""(?x) (?P<comment>//(?:\\\r?\n|.)*|/\*[\s\S]*?(?:\*/|\Z))
    | (?P<directive>\#[ \t]*(?:(?:include|import)[ \t]*<[^>\n]*>|define[ \t]+\w+\(?|(?:error|warning)\b.*)?(?!\#))
    | (?P<line_break>\n) | (?P<space>[ \t\r\f]+|\\\r?\n)
    | (?:u8|[uUL])?R"(?P<mark>[^\s()\\]{0,16})\([\s\S]*?(?:\)(?P=mark)"|\Z)
    | (?:u8|[uUL])?(?:"(?:[^"\\\n]|\\[\s\S])*"?\w*|'(?:[^'\\\n]|\\[\s\S])*'?)
    | \.?\d(?:[eEpP][-+]|['\w.])* | [\w$\x80-\xff](?:(?:\\\r?\n)?[\w$\x80-\xff])*
    | \#\#|<=>|->\*?|\.\*|\.\.\.|::|\+\+|--|&&|\|\||<<=?|>>=?|[-+*/%&|^!=<>]=|[\s\S]"""
)
_C_QUOTING_MACRO = re.compile(rb"(?m)^[ \t]*#[ \t]*define[ \t]+(\w+)\((?:\\\r?\n|.)*?(?<!#)#[ \t]*\w")


def tokens_of(path: str, body: bytes) -> list[Token] | None:
    """The tokens of a file. None if there is no grammar for it, or it does not parse."""
    if language_of(path, body) in ("c", "cpp"):
        return _c_tokens(body, 0, len(body)) if len(body) <= LARGEST_BYTES else None
    parsed = parse(path, body)
    return parsed and tokens_in(parsed, parsed.tree.root_node)


def tokens_in(parsed: Parsed, node: "Node") -> list[Token] | None:
    """The tokens of one node of a tree. None if it has an error."""
    if parsed.language in ("c", "cpp"):
        return _c_tokens(parsed.source, node.start_byte, node.end_byte)
    if node.has_error:
        return None
    reader = READERS[parsed.language](parsed.source, node)
    try:
        reader.read(node)
    except (BrokenError, RecursionError):
        return None
    return with_plain_comments(reader.tokens, is_refilled=parsed.language in ("java", "c_sharp"))


def _c_tokens(source: bytes, start: int, end: int) -> list[Token]:
    """C and C++ are split into tokens before macros are expanded, so this needs no tree, which macros often break."""
    tokens: list[Token] = []
    line = source.count(b"\n", 0, start)
    in_directive = is_apart = False
    quoting = set(_C_QUOTING_MACRO.findall(source))  # Macros that make a string of their arguments, spaces and all.
    quoted_brackets = 0
    for found in _C_TOKEN.finditer(source, start, end):
        key, kind, shape = found[0], found.lastgroup, ""
        first_line, line = line, line + key.count(b"\n")
        if kind == "line_break":
            give_way()
        if kind == "line_break" and in_directive:
            last, in_directive = tokens[-1], False
            tokens.append(Token(END_OF_STATEMENT, "", last.end, last.end, last.last_line, last.last_line))
        if kind in ("line_break", "space"):
            is_apart = True
            continue
        if kind == "comment":
            key, shape = key.rstrip(), COMMENT
        elif kind == "directive":
            is_first = not source[source.rfind(b"\n", 0, found.start()) + 1 : found.start()].strip(b" \t\f" + BOM_UTF8)
            key, shape = b" ".join(key[1:].replace(b"<", b" <").split()), "#" if in_directive or is_first else "stray #"
            in_directive |= is_first
        elif quoted_brackets or (key == b"(" and tokens and _is_quoting(tokens[-1].key, quoting)):
            quoted_brackets += (key == b"(") - (key == b")")
            shape = " " if is_apart and key != b")" and tokens[-1].key != b"(" else ""
        tokens.append(Token(key, "#" * in_directive + shape, found.start(), found.end(), first_line, line))
        is_apart = False
    return with_plain_comments(tokens, is_refilled=True)


def _is_quoting(name: bytes, quoting: set[bytes]) -> bool:
    return name in quoting or b"STRINGI" in name.upper()
