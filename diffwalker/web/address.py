"""What a page shows, as its URL says it. Pure."""

import hashlib
from collections.abc import Mapping
from typing import Any, NamedTuple, Self
from urllib.parse import urlencode

from diffwalker.base.errors import UsageError
from diffwalker.content.hunks import CONTEXT_LINES
from diffwalker.history.filters import Filter
from diffwalker.model.changes import Side

_MOST_DIGITS = 15
_LONGEST_TEXT = 1000
_NOT_IN_QUERY = ("path", "base")


class Address(NamedTuple):
    """A page's path, and its query. A file is named by one of its changes, never by its path."""

    path: str = "/changes"
    base: str = ""  # What comes before the path, and names the workspace.
    turn: int | None = None
    since: int = 0
    until: int | None = None
    at: int | None = None  # The change, or the file of that change, to open at.
    line: int | None = None  # A line of that file, from 1.
    old_line: int | None = None
    filter: str = ""
    search: str = ""
    context: int = CONTEXT_LINES
    split: bool = False
    ignore_whitespace: bool = False
    blame: bool = False
    whole: bool = False  # Whole files, and not only their hunks.
    outline: bool = False  # Each file's changed functions, in place of its lines.
    formatted: bool = False  # A section for each file that was only formatted, in place of one row for them all.

    @classmethod
    def parse(cls, path: str, query: Mapping[str, str]) -> Self:
        """Names that it does not know are left out."""
        fields: dict[str, Any] = {}
        if path.startswith("/w/"):
            path = "/" + path.removeprefix("/w/").partition("/")[2]
        for name, default in cls._field_defaults.items():
            text = query.get(name)
            if name in _NOT_IN_QUERY or not text:
                continue
            if isinstance(default, bool):
                fields[name] = text != "0"
            elif not isinstance(default, str):
                fields[name] = number(name, text)
            elif len(text) > _LONGEST_TEXT:
                raise UsageError(f"The {name} has over {_LONGEST_TEXT:,} characters.", "Shorten it.")
            else:
                fields[name] = text
        return cls(path.rstrip("/") or "/changes", **fields)

    @property
    def wanted(self) -> Filter:
        return Filter.typed(self.filter)

    @property
    def lines(self) -> list[tuple[Side, int]]:
        """The lines of the file that it names, from 0."""
        named: dict[Side, int | None] = {"before": self.old_line, "after": self.line}
        return [(side, line - 1) for side, line in named.items() if line]

    @property
    def query(self) -> dict[str, str | int]:
        """The fields that differ from their defaults."""
        return {
            name: int(value) if isinstance(value, bool) else value
            for name, value in self._asdict().items()
            if name not in _NOT_IN_QUERY and value != self._field_defaults[name]
        }

    def url(self, **changed: Any) -> str:
        """This page with some fields changed."""
        address = self._replace(**changed)
        return address.base + address.path + (f"?{urlencode(address.query)}" if address.query else "")

    def link(self, path: str, **fields: Any) -> str:
        """Another page, with the filter, the search and the layout of this one."""
        layout = {"context": self.context, "split": self.split, "ignore_whitespace": self.ignore_whitespace}
        layout |= {"outline": self.outline and not path.startswith(("/file/", "/source/"))}
        return Address(path, self.base, filter=self.filter, search=self.search).url(**layout | fields)


class Held(NamedTuple):
    """How a page is arranged. It says so when it asks for itself again, so that nothing in it moves."""

    order: str = ""  # The key of the files that are listed first.
    steps: int | None = None  # How many of a turn's steps are folded.
    seen: int | None = None  # The last change that the reader has seen.

    @classmethod
    def parse(cls, query: Mapping[str, str]) -> Self:
        steps, seen = (number(name, query[name]) if name in query else None for name in ("steps", "seen"))
        return cls(query.get("order", ""), steps, seen)


def digest(*parts: object) -> str:
    """A name for something that is safe in an address or an id."""
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:20]


def number(name: str, text: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) <= _MOST_DIGITS):
        raise UsageError(f"`{name}` in the address is not a whole number.", "Go back, or start from the first page.")
    return int(text)
