"""Text being typed. Urwid's `Edit` hides control characters and has no notion of a paste, so this keeps every byte."""

import re


class Buffer:
    def __init__(self, text: str = "") -> None:
        self.text = text
        self.cursor = len(text)

    def insert(self, text: str) -> None:
        self._replace(self.cursor, self.cursor, text)

    def press(self, key: str) -> None:
        """The usual keys of a shell's line editor. Any other named key does nothing."""
        text, at = self.text, self.cursor
        start = text.rfind("\n", 0, at) + 1
        end = found if (found := text.find("\n", at)) >= 0 else len(text)
        match key:
            case "enter":
                self.insert("\n")
            case "tab":
                self.insert("\t")
            case "backspace":
                self._replace(max(at - 1, 0), at)
            case "delete":
                self._replace(at, at + 1)
            case "ctrl w" | "meta backspace":
                self._replace(self._word_start(), at)
            case "ctrl u":
                self._replace(start, at)
            case "ctrl k":
                self._replace(at, end)
            case "left" | "ctrl b":
                self.cursor = max(at - 1, 0)
            case "right" | "ctrl f":
                self.cursor = min(at + 1, len(text))
            case "ctrl left" | "meta b":
                self.cursor = self._word_start()
            case "ctrl right" | "meta f":
                self.cursor = word.end() if (word := re.compile(r"\s*\S+").match(text, at)) else len(text)
            case "home" | "ctrl a":
                self.cursor = start
            case "end" | "ctrl e":
                self.cursor = end
            case "up" if start:
                self.cursor = min(text.rfind("\n", 0, start - 1) + 1 + at - start, start - 1)
            case "down" if end < len(text):
                below = text[end + 1 :].partition("\n")[0]
                self.cursor = end + 1 + min(at - start, len(below))
            case _ if len(key) == 1:
                self.insert(key)

    def _word_start(self) -> int:
        before = self.text[: self.cursor].rstrip()
        return len(before) - len(before.rsplit(None, 1)[-1]) if before else 0

    def _replace(self, start: int, end: int, text: str = "") -> None:
        self.text = self.text[:start] + text + self.text[end:]
        self.cursor = start + len(text)
