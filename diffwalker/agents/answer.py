"""What a hook says to an agent: as much of its waiting notes as the harness will carry in one answer."""

from __future__ import annotations

from diffwalker.agents import events
from diffwalker.base.truncate import byte_length, first_part
from diffwalker.rooms.builtin.mailbox import NOTICE, Message

# Claude Code and Codex replace more than about 10,000 bytes with a preview.
LIMIT_BYTES = 8000

# Worded as facts, because models treat orders inside a tool's result as an attack.
WAKE_PROMPT = "The operator left you a note in diffwalker."
_OPENING = "The operator is reviewing your edits in diffwalker and wrote this:"
_PAUSED = "The operator has paused you in diffwalker, so this call did not run."
_UNTIL_RELEASED = "No tool call will run until the operator releases you or sends a new prompt. End your turn now."
_CONTINUED = "[diffwalker: the operator's note continues here]\n"
_UNFINISHED = "\n[diffwalker: this note is not finished. The rest comes after your next step.]"


class Excerpt:
    """The part of a note that goes into one answer. `end` is how much of its message the agent then has."""

    def __init__(self, note: Message, start: int, end: int) -> None:
        self.note = note
        self.end = end
        self.is_last = end == len(note.message)
        self.text = (_CONTINUED if start else "") + note.message[start:end] + ("" if self.is_last else _UNFINISHED)


def takes_notes(event: events.HookEvent) -> bool:
    """Whether notes can go into the answer to an event.

    A subagent gets none: it may be unable to edit, and its parent would never hear of them.
    """
    if event.harness == "copilot" and (event.kind == events.PROMPT or event.name == "PostToolUseFailure"):
        return False  # Copilot drops these answers, and a note must not count as read.
    return event.kind in (events.PROMPT, events.AFTER_TOOL, events.STOP) and not event.from_subagent


def is_ours(prompt: str) -> bool:
    """Whether a turn began with a wake or an extended stop, rather than with something the operator typed."""
    return WAKE_PROMPT in prompt or prompt.startswith(_OPENING)


def pack(notes: list[Message], agent: str, limit: int = LIMIT_BYTES) -> list[Excerpt]:
    """The notes that fit, in order. One is cut only if it would not fit an answer by itself."""
    excerpts: list[Excerpt] = []
    for note in notes:
        start = note.shown if note.recipient == agent else 0
        rest = Excerpt(note, start, len(note.message))
        if byte_length(text_of([*excerpts, rest])) <= limit:
            excerpts.append(rest)
        else:
            return excerpts or [Excerpt(note, start, start + _fitting_length(note.message[start:], limit))]
    return excerpts


def text_of(excerpts: list[Excerpt]) -> str:
    """The text of one answer. Notices come first, since the opening speaks of the notes alone."""
    notices = [excerpt.text for excerpt in excerpts if excerpt.note.id.startswith(NOTICE)]
    notes = [excerpt.text for excerpt in excerpts if not excerpt.note.id.startswith(NOTICE)]
    return "\n\n".join([*notices, _OPENING, *notes] if notes else notices)


def as_output(event: events.HookEvent, text: str) -> dict[str, object]:
    """The JSON object that carries a text to the model.

    Only a stop is ever blocked. After a tool, Codex and Gemini would put our text in place of its result.
    """
    if event.kind == events.STOP:
        return {"decision": "block", "reason": text}
    if event.harness == "copilot":
        return {"additionalContext": text}
    return {"hookSpecificOutput": {"hookEventName": event.name, "additionalContext": text}}


def pause_text(reason: str) -> str:
    """What a paused agent is told in place of its call's result."""
    return "\n".join(filter(None, (_PAUSED, reason and f"The operator's reason: {reason}", _UNTIL_RELEASED)))


def can_end_turn(event: events.HookEvent) -> bool:
    """Whether a refusal can end the turn. Asked to, Codex would reject our whole answer and run the call."""
    return event.harness in ("claude", "gemini", "opencode")


def as_refusal(event: events.HookEvent, text: str, ends_turn: bool) -> dict[str, object]:
    """The JSON object that keeps a tool call from running, and gives the model a text in its place."""
    denial: dict[str, object] = {"permissionDecision": "deny", "permissionDecisionReason": text}
    if event.harness == "gemini":
        denial = {"decision": "deny", "reason": text}
    elif event.harness != "copilot":
        denial = {"hookSpecificOutput": {"hookEventName": event.name, **denial}}
    return denial | {"continue": False, "stopReason": text} if ends_turn else denial


def _fitting_length(text: str, limit: int) -> int:
    space = limit - byte_length(f"{_OPENING}\n\n{_CONTINUED}{_UNFINISHED}")
    return len(first_part(text, space))
