"""Sorting what the terminal sends into keys, pastes and mouse actions."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

_PASTED = re.compile(rb"\x1b\[200~(.*?)\x1b\[201~", re.DOTALL)


class Key(NamedTuple):
    name: str


class Paste(NamedTuple):
    text: str


class Mouse(NamedTuple):
    action: str  # press, drag or release
    button: int
    column: int
    line: int


Input = Key | Paste | Mouse


class InputReader:
    """Passes what urwid has read on to `deliver`."""

    def __init__(self, deliver: Callable[[Input], None]) -> None:
        self._deliver = deliver
        self._pasting = False
        self._raw = bytearray()

    def take(self, keys: list[Any], raw: list[int]) -> list[Any]:
        """Urwid's input filter. A paste is taken from the raw bytes, as urwid would have made keys of its content."""
        self._raw += bytes(code for code in raw if 0 <= code < 256)
        for key in keys:
            if key == "begin paste":
                self._pasting = True
            elif key == "end paste":
                self._pasting = False
                if pasted := _PASTED.search(self._raw):
                    text = pasted[1].decode(errors="replace")
                    self._raw = self._raw[pasted.end() :]
                    self._deliver(Paste(re.sub("\r\n?", "\n", text)))
            elif self._pasting or key == "window resize":
                continue
            elif isinstance(key, str):
                self._deliver(Key(key))
            elif len(key) == 4 and "mouse" in key[0]:
                self._deliver(Mouse(key[0].rpartition(" ")[2], *key[1:]))
        if not self._pasting:
            self._raw.clear()
        return [key for key in keys if key == "window resize"]
