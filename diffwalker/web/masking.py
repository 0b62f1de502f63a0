"""Hiding credentials in what a report prints. Pure."""

import re
from itertools import accumulate, pairwise

from diffwalker.flags.secrets import TOKENS

_SHORTEST_PART = 12
_PART = re.compile(rf"[A-Za-z0-9+/=]{{{_SHORTEST_PART},}}")
_END_OF_KEY = "-----END"


class Masks:
    """Puts dots in place of whatever a secret rule matches.

    It remembers the parts of private keys, since a note may quote a line of one that no rule would know by itself.
    """

    def __init__(self) -> None:
        self.secrets: set[str] = set()
        self._key_parts: set[str] = set()

    def text(self, text: str) -> str:
        """The same number of characters, with every line ending where it was."""
        if len(text) < _SHORTEST_PART:
            return text
        for rule in TOKENS:
            for found in list(rule.regex.finditer(text)):
                start, end = found.span()
                self.secrets.add(found[0])
                if found[0].startswith("-----"):  # The rule for private keys reads only their beginning.
                    end = text.find(_END_OF_KEY, start)
                    end = len(text) if end < 0 else end
                    self._key_parts.update(_PART.findall(text, start, end))
                text = text[:start] + _dots(text[start:end]) + text[end:]
        if self._key_parts:
            text = _PART.sub(lambda part: _dots(part[0]) if part[0] in self._key_parts else part[0], text)
        return text

    def lines(self, lines: list[str]) -> list[str]:
        masked = self.text("".join(lines))
        return [masked[start:end] for start, end in pairwise([0, *accumulate(map(len, lines))])]


def _dots(text: str) -> str:
    return re.sub(r"\S", "•", text)
