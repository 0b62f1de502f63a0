"""What a page shows, as its URL says it. Pure."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self
from urllib.parse import urlencode

from diffwalker.base.errors import UsageError
from diffwalker.content.hunks import CONTEXT_LINES
from diffwalker.history.filters import Filter

_MOST_DIGITS = 15
_LONGEST_TEXT = 1000


class Address(NamedTuple):
    """A page's path, and its query. A file is named by one of its changes, never by its path."""

    path: str = "/changes"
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

    @classmethod
    def parse(cls, path: str, query: Mapping[str, str]) -> Self:
        """Names that it does not know are left out."""
        fields: dict[str, Any] = {}
        for name, default in cls._field_defaults.items():
            text = query.get(name)
            if name == "path" or not text:
                continue
            if isinstance(default, bool):
                fields[name] = text != "0"
            elif not isinstance(default, str):
                fields[name] = number(name, text)
            elif len(text) > _LONGEST_TEXT:
                raise UsageError(f"The {name} has over {_LONGEST_TEXT:,} characters.", "Shorten it.")
            else:
                fields[name] = text
        return cls(path, **fields)

    @property
    def wanted(self) -> Filter:
        return Filter.typed(self.filter)

    @property
    def query(self) -> dict[str, str | int]:
        """The fields that differ from their defaults."""
        return {
            name: int(value) if isinstance(value, bool) else value
            for name, value in self._asdict().items()
            if name != "path" and value != self._field_defaults[name]
        }

    def url(self, **changed: Any) -> str:
        """This page with some fields changed."""
        address = self._replace(**changed)
        return f"{address.path}?{urlencode(address.query)}" if address.query else address.path

    def link(self, path: str, **fields: Any) -> str:
        """Another page, with the filter and the layout of this one."""
        layout = {"context": self.context, "split": self.split, "ignore_whitespace": self.ignore_whitespace}
        return Address(path, filter=self.filter).url(**layout | fields)


def number(name: str, text: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) <= _MOST_DIGITS):
        raise UsageError(f"`{name}` in the address is not a whole number.", "Go back, or start from the first page.")
    return int(text)
