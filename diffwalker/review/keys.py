"""The keys of all actions, with the operator's remapping. Input, the footer, the help and the manual come from here."""

import re
from collections.abc import Iterable, Mapping

from diffwalker.base.errors import WalkError
from diffwalker.base.settings import suggestion
from diffwalker.review.action import Action, Context
from diffwalker.review.actions import (
    agents,
    board,
    committing,
    flagging,
    marking,
    moving,
    noting,
    operating,
    outside,
    threads,
    undoing,
    viewing,
)

SECTIONS = (
    moving.MOVE,
    moving.TIME,
    viewing.VIEWS,
    marking.REVIEW,
    flagging.FLAGS,
    viewing.READ,
    noting.NOTES,
    threads.THREADS,
    undoing.UNDO,
    committing.COMMIT,
    agents.AGENTS,
    board.BOARD,
    outside.SESSION,
)

_NAMED_KEYS = {
    *("up", "down", "left", "right", "page up", "page down", "home", "end", "insert", "delete"),
    *("enter", "esc", "tab", "space", "backspace", *(f"f{number}" for number in range(1, 21))),
}
_SPELLINGS = {"escape": "esc", "return": "enter", "pgup": "page up", "pgdn": "page down", "pageup": "page up"}
_SPELLINGS |= {"pagedown": "page down", "alt": "meta", "control": "ctrl", "del": "delete"}
_SHORT = {
    "up": "↑",
    "down": "↓",
    "left": "←",
    "right": "→",
    "backspace": "bksp",
    "page up": "pgup",
    "page down": "pgdn",
}


class Keymap:
    """Which key runs which action."""

    def __init__(self, remapped: Mapping[str, Iterable[str]]) -> None:
        self._remapped = remapped
        self._has_operations = False
        self.sections = list(SECTIONS)
        if remapped.keys() - {action.name for section in SECTIONS for action in section.actions}:
            self.add_operations()
        else:
            self._bind()

    def add_operations(self) -> None:
        """Take in the operations that have no action of their own. It is put off, since it imports them all."""
        if not self._has_operations:
            section, own = operating.operation_section(), {each.name for part in SECTIONS for each in part.actions}
            section.actions = [action for action in section.actions if action.name not in own]
            self.sections, self._has_operations = [*SECTIONS, section], True
            self._bind()

    def _bind(self) -> None:
        remapped = self._remapped
        defaults = self.actions = {action.name: action for section in self.sections for action in section.actions}
        for command in remapped.keys() - defaults.keys():
            remedy = suggestion(command, defaults) or "docs/commands.md lists the commands."
            raise WalkError(f"[keys] in watch.toml: there is no command `{command}`.", remedy)
        self._commands: dict[tuple[Context, str], str] = {}
        self._keys: dict[str, list[str]] = {}
        # The operator's choices come first, and take a key away from whatever had it.
        for command in (*remapped, *(name for name in defaults if name not in remapped)):
            action, chosen = defaults[command], command in remapped
            self._keys[command] = []
            for key in [_canonical(command, key) for key in remapped[command]] if chosen else action.keys:
                if len(key) == 1 and action.contexts == ("editor",):
                    cause = f"[keys] in watch.toml: `{key}` cannot be `{command}`, because in a note it is text."
                    raise WalkError(cause, 'Choose a key such as "ctrl g" or "f2".')
                rivals = {self._commands.get((context, key), command) for context in action.contexts} - {command}
                if rivals and chosen:
                    both = f"`{rivals.pop()}` and `{command}`"
                    raise WalkError(f"[keys] in watch.toml gives `{key}` to both {both}.", "Give one another key.")
                if not rivals:
                    self._commands.update({(context, key): command for context in action.contexts})
                    self._keys[command].append(key)

    def action_for(self, context: Context, key: str) -> Action | None:
        if context == "editor" and len(key) == 1:
            return None  # Whatever is remapped, a character is text there.
        place = context, "space" if key == " " else key
        if context == "panes" and place not in self._commands:
            self.add_operations()
        return self.actions.get(self._commands.get(place, ""))

    def labels(self, command: str) -> list[str]:
        return [_SHORT.get(key, key.replace("ctrl ", "^").replace("meta ", "alt-")) for key in self._keys[command]]

    def label(self, command: str) -> str:
        return next(iter(self.labels(command)), "(no key)")


def _canonical(command: str, typed: str) -> str:
    """Urwid's name for a key written as `Ctrl+O`, `ctrl-o`, `^O` or `ctrl o`."""
    if len(typed) == 1:
        return "space" if typed == " " else typed
    spaced = typed.replace("^", "ctrl ", 1) if typed.startswith("^") else typed
    words = [_SPELLINGS.get(word.lower(), word.lower()) for word in re.split(r"[-+ ](?=.)", spaced.strip())]
    modifiers = [word for word in ("shift", "meta", "ctrl") if word in words[:-1]]
    key = " ".join(word for word in words if word not in modifiers)
    if key not in _NAMED_KEYS and not (len(key) == 1 and modifiers):
        raise WalkError(
            f"[keys] in watch.toml: `{typed}`, for `{command}`, is not a key.",
            suggestion(key, _NAMED_KEYS) or 'Write one character, or a name such as "enter", "f5" or "ctrl o".',
        )
    return key.upper() if modifiers == ["shift"] and len(key) == 1 else " ".join([*modifiers, key])
