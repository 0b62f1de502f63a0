"""Drafting a commit's message from the prompts and answers behind it. Pure."""

import re
import textwrap
from collections.abc import Sequence

from diffwalker.base.text import some_of, visible
from diffwalker.content.secrets import Masks
from diffwalker.history.changeset import Delta
from diffwalker.model.story import TurnStory

_WIDTH = 72
_LONGEST_ANSWER = 1500
_VERBS = {"added": "Add", "deleted": "Remove", "renamed": "Rename", "modified": "Update"}


def draft(turns: Sequence[TurnStory], deltas: Sequence[Delta], masks: Masks) -> str:
    """The first prompt gives the subject. With none, the files do. `masks` knows the secrets in the files."""
    asked = [turn for turn in turns if (turn.prompt or "").strip() and not turn.turn.is_by_operator]
    if not asked:
        kinds = {delta.kind for delta in deltas}
        verb = _VERBS[kinds.pop() if len(kinds) == 1 else "modified"]
        return visible(f"{verb} {some_of([delta.path for delta in deltas], 3)}") + "\n"
    for turn in turns:
        for text in (turn.prompt, turn.answer, *(command.text for command in turn.commands)):
            masks.learn(text or "")
    prompts = [_plain(masks.replaced(turn.prompt or "")) for turn in asked]
    subject = _subject(prompts[0])
    paragraphs = [subject]
    for turn, prompt in zip(asked, prompts, strict=True):
        if len(asked) > 1 or prompt.rstrip(".").casefold() != subject.casefold():
            paragraphs.append(_wrapped(f"Asked: {prompt}"))
        if turn.answer and turn.answer.strip():
            paragraphs.append(_wrapped(_start_of(_plain(masks.replaced(turn.answer)))))
    return "\n\n".join(paragraphs) + "\n"


def _plain(text: str) -> str:
    return visible(text.replace("\r\n", "\n"), keep="\n\t").strip()


def _subject(prompt: str) -> str:
    sentence = re.split(r"\n|(?<=\w\w[.!?])\s", prompt, maxsplit=1)[0].rstrip(". ") or prompt
    if len(sentence) > _WIDTH:
        sentence = (sentence[:_WIDTH].rpartition(" ")[0] or sentence[: _WIDTH - 1]) + "…"
    return sentence


def _start_of(answer: str) -> str:
    return answer if len(answer) <= _LONGEST_ANSWER else answer[:_LONGEST_ANSWER].rsplit(None, 1)[0] + " …"


def _wrapped(text: str) -> str:
    lines = (textwrap.fill(line, _WIDTH, break_long_words=False, break_on_hyphens=False) for line in text.split("\n"))
    return "\n".join(lines)
