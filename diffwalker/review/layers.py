"""What can lie over the two panes and take the keys."""

from dataclasses import dataclass, field
from typing import Literal

from diffwalker.model.notes import Draft, Recipients
from diffwalker.review.buffer import Buffer


@dataclass
class NoteEditor:
    opened: Draft
    buffer: Buffer
    addressed_to: str | None
    recipients: Recipients | None = None  # Until the room has answered.

    @property
    def draft(self) -> Draft:
        return self.opened._replace(body=self.buffer.text, addressed_to=self.addressed_to)

    def next_recipient(self) -> None:
        """None, the automatic route, is one of the choices."""
        choices = [None, *(self.recipients.choices if self.recipients else ())]
        position = choices.index(self.addressed_to) if self.addressed_to in choices else -1
        self.addressed_to = choices[(position + 1) % len(choices)]


@dataclass
class Prompt:
    purpose: Literal["search", "filter"]
    buffer: Buffer = field(default_factory=Buffer)


@dataclass
class Help:
    top: int = 0


@dataclass
class NoteList:
    selected: int = 0
    top: int = 0  # Of the selected note's text.


Layer = NoteEditor | Prompt | Help | NoteList
