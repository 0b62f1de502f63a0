"""Reading and editing a settings file of JSON with comments. What an edit does not change stays byte for byte."""

import json
import re
from difflib import SequenceMatcher
from typing import Any

import tree_sitter_json
from tree_sitter import Language, Node, Parser

_BRACKETS: dict[type, str] = {dict: "object", list: "array"}
_COMMENT = r"//[^\n]*+|/\*.*?\*/"
_COMMA = re.compile(rf"({_COMMENT})|,", re.DOTALL)
# Some agents allow a comma after the last item, and the grammar does not. The group is text to pass over.
_LAST_COMMA = re.compile(rf'("(?:\\.|[^"\\])*+"|{_COMMENT})|,(?=(?>\s|{_COMMENT})*+[]}}])'.encode(), re.DOTALL)


def parse_object(text: str) -> dict[str, Any]:
    """The object in a file. Raises `ValueError` for a text that could not be written back whole."""
    root = _root(text.encode())
    settings: dict[str, Any] = _value(root) if root else {}
    return settings


def written_like(original: str, settings: dict[str, Any]) -> str:
    """A text changed to hold these settings, with its comments, indentation and line endings."""
    source = original.encode()
    if (root := _root(source)) is None:
        return written_like(f"{original.rstrip()}\n{{}}\n".lstrip("\n"), settings)
    edited = _Editor(source).edited(root, settings, "")
    return source[: root.start_byte].decode() + edited + source[root.end_byte :].decode()


def _root(source: bytes) -> Node | None:
    source = _LAST_COMMA.sub(lambda found: found[1] or b" ", source)
    document = Parser(Language(tree_sitter_json.language())).parse(source).root_node
    if document.has_error:
        raise ValueError("it is not valid JSON")
    values = _items(document)
    if len(values) > 1 or any(value.type != "object" for value in values):
        raise ValueError("it is not a JSON object")
    return values[0] if values else None


def _items(node: Node) -> list[Node]:
    """The pairs of an object, the values of a list, or a pair's key and value."""
    return [child for child in node.named_children if child.type != "comment"]


def _value(node: Node) -> Any:
    if node.type not in ("object", "array", "pair"):
        return json.loads(node.text or b"")
    values = [_value(item) for item in _items(node)]
    if node.type != "object":
        return values
    if len(dict(values)) < len(values):
        raise ValueError("a key appears twice, and writing it back would lose one")
    return dict(values)


class _Editor:
    """Rewrites the values of one text."""

    def __init__(self, source: bytes) -> None:
        self._source = source
        self._newline = "\r\n" if b"\r\n" in source else "\n"
        indent = re.search(rb'^[ \t]+(?=")', source, re.MULTILINE)
        self._step = indent[0].decode() if indent else "  "

    def edited(self, node: Node, value: Any, indent: str) -> str:
        """The text of a node, changed as little as it can be to hold `value`."""
        old = _value(node)
        if json.dumps(old) == json.dumps(value):
            return self._between(node.start_byte, node.end_byte)
        if node.type != _BRACKETS.get(type(value)):
            return self._new(value, indent)
        items, inner = _items(node), indent + self._step
        ends = [node.start_byte + 1, *(item.end_byte for item in items)]
        starts = [*(item.start_byte for item in items), node.end_byte - 1]
        gaps = [_COMMA.sub(r"\1", self._between(start, end)) for start, end in zip(ends, starts, strict=True)]
        closing = gaps[-1][len(gaps[-1].rstrip()) :] if items else self._newline + indent
        gaps[-1] = gaps[-1].rstrip()
        pieces: list[str] = []
        comments, position = "", 0  # The comments of items that are gone go in front of the next one.
        for index, key, each in _matched(old, value):
            reached = position if index is None else index
            comments += "".join(gap.rstrip() for gap in gaps[position:reached])
            if index is None:
                if position == len(items):
                    comments, gaps[-1] = comments + gaps[-1], ""
                gap, text = self._newline + inner, key + self._new(each, inner)
            else:
                held = _items(items[index])[-1] if key else items[index]
                gap, position = gaps[index], index + 1
                text = self._between(items[index].start_byte, held.start_byte) + self.edited(held, each, inner)
            pieces.append(self._after(comments, gap) + text)
            comments = ""
        comments += "".join(gap.rstrip() for gap in gaps[position:])
        body = ",".join(pieces) + (self._after(comments, closing) if pieces or comments else "")
        return f"{{{body}}}" if isinstance(value, dict) else f"[{body}]"

    def _after(self, comments: str, gap: str) -> str:
        """A gap behind some comments, the last of which may run to the end of its line."""
        return comments + (self._newline if comments and not gap.startswith(self._newline) else "") + gap

    def _new(self, value: Any, indent: str) -> str:
        return json.dumps(value, indent=self._step, ensure_ascii=False).replace("\n", self._newline + indent)

    def _between(self, start: int, end: int) -> str:
        return self._source[start:end].decode()


def _matched(old: Any, new: Any) -> list[tuple[int | None, str, Any]]:
    """For each item of `new`: the index of the old item that it replaces, the text of its key, and its value."""
    if isinstance(new, dict):
        kept: list[tuple[int | None, str]] = [(index, key) for index, key in enumerate(old) if key in new]
        added = [(None, key) for key in new if key not in old]
        return [(index, f"{json.dumps(key)}: ", new[key]) for index, key in (*kept, *added)]
    matched: list[tuple[int | None, str, Any]] = []
    before, after = ([json.dumps(each) for each in side] for side in (old, new))
    for _, old_start, old_end, new_start, new_end in SequenceMatcher(None, before, after).get_opcodes():
        for index, each in enumerate(new[new_start:new_end], old_start):
            matched.append((index if index < old_end else None, "", each))
    return matched
