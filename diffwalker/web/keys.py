"""The terminal's keys that also work in a page, with the operator's remapping."""

from typing import NamedTuple

from diffwalker.review.keys import Keymap

_HELP = {
    "down": "Next line",
    "up": "Previous line",
    "newer": "Newer change, or next file",
    "older": "Older change, or previous file",
    "next_hunk": "Next hunk",
    "previous_hunk": "Previous hunk",
    "top": "To the top",
    "bottom": "To the bottom",
    "fold": "Open or close this file",
    "live": "Close or clear; then follow live",
    "hold": "Hold still, or follow again",
    "earlier": "Earlier version of the file",
    "later": "Later version of the file",
    "changes": "Every change, newest first",
    "turn": "Files changed in a turn",
    "session": "Files changed in the session",
    "unreviewed": "What you have not reviewed",
    "previous_turn": "Previous turn",
    "next_turn": "Next turn",
    "reviewed": "Mark reviewed, or unmark",
    "unmark": "Take back the last reviewed mark",
    "filter": "Filter by path and @agent",
    "search": "Search added and removed lines",
    "next_match": "Next match",
    "previous_match": "Previous match",
    "side_by_side": "Unified or side by side",
    "whitespace": "Ignore whitespace, or show it",
    "blame": "Who wrote each line",
    "zoom": "Hide or show the list",
    "more_context": "More context",
    "less_context": "Less context",
    "whole_file": "The whole file, or its hunks",
    "mark": "Begin or end selecting lines",
    "annotate": "Write a note",
    "annotate_all": "Write a note on all that is listed",
    "explain": "Ask why",
    "undo": "Ask the agent to undo this",
    "restore": "Preview an undo",
    "notes": "Notes, drafts and replies",
    "send": "Send the note being written",
    "send_review": "Send all drafts as one review",
    "next_flag": "Next flag",
    "next_thread": "Next open thread",
    "reply": "Reply in this thread",
    "resolve": "Resolve this thread, or reopen it",
    "since_note": "What changed since this note",
    "help": "This help",
}


class Key(NamedTuple):
    action: str
    labels: list[str]
    help: str


def key_table(keymap: Keymap) -> list[Key]:
    return [Key(action, keymap.labels(action), words) for action, words in _HELP.items()]
