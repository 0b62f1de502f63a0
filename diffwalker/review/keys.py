"""The key table. Input, the footer, the help, remapping and the manual all come from it."""

import re
from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

from diffwalker.config import suggestion
from diffwalker.errors import WalkError

# Where a binding works: over the two panes, while typing, or in the list of notes and the help.
Context = Literal["panes", "editor", "notes"]

_PANES: tuple[Context, ...] = ("panes",)
_LISTS: tuple[Context, ...] = (*_PANES, "notes")


class Binding(NamedTuple):
    command: str
    keys: tuple[str, ...]
    help: str
    contexts: tuple[Context, ...] = _PANES


SECTIONS: dict[str, tuple[Binding, ...]] = {
    "Move": (
        Binding("up", ("w", "k", "up"), "Up, in the focused pane", _LISTS),
        Binding("down", ("s", "j", "down"), "Down, in the focused pane", _LISTS),
        Binding("older", ("a", "left"), "Older change, or previous file"),
        Binding("newer", ("d", "right"), "Newer change, or next file"),
        Binding("page_up", ("page up", "ctrl b"), "A page up", _LISTS),
        Binding("page_down", ("page down", "ctrl f"), "A page down", _LISTS),
        Binding("top", ("g", "home"), "To the top", _LISTS),
        Binding("bottom", ("G", "end"), "To the bottom", _LISTS),
        Binding("pane", ("tab",), "Focus the other pane"),
        Binding("previous_hunk", ("[",), "Previous hunk"),
        Binding("next_hunk", ("]",), "Next hunk"),
        Binding("fold", ("o",), "Open or close a group, folder or large file"),
    ),
    "Time": (
        Binding("live", ("esc",), "Close or clear; then follow live", (*_LISTS, "editor")),
        Binding("hold", ("space",), "Hold still until the next tap"),
        Binding("back", ("backspace", "ctrl o"), "Back to where you were before going live"),
        Binding("earlier", (",",), "Earlier version of the file; rewind a file list"),
        Binding("later", (".",), "Later version of the file; wind a file list on"),
        Binding("rewind", ("R",), "The session as it stood at this change"),
        Binding("restore", ("U",), "Show and copy the command that restores this"),
    ),
    "Views": (
        Binding("changes", ("1",), "Every change, newest first"),
        Binding("turn", ("2",), "Files changed in this change's turn"),
        Binding("session", ("3",), "Files changed in the session"),
        Binding("unreviewed", ("4",), "What you have not reviewed"),
        Binding("previous_turn", ("<",), "Previous turn"),
        Binding("next_turn", (">",), "Next turn"),
        Binding("workspace", ("W",), "List unchanged files too"),
        Binding("reviewed", ("r",), "Mark reviewed and go on, or unmark"),
        Binding("filter", ("f",), "Filter by path and @agent"),
        Binding("search", ("/",), "Search added and removed lines"),
        Binding("next_match", ("n",), "Next match"),
        Binding("previous_match", ("N",), "Previous match"),
    ),
    "Read": (
        Binding("side_by_side", ("v",), "Unified or side by side"),
        Binding("zoom", ("Z",), "Hide or show the list"),
        Binding("wrap", ("z",), "Wrap long lines, or scroll sideways"),
        Binding("scroll_left", ("h",), "Scroll left"),
        Binding("scroll_right", ("l",), "Scroll right"),
        Binding("more_context", ("+", "="), "More context"),
        Binding("less_context", ("-",), "Less context"),
        Binding("whole_file", ("F",), "The whole file, or its hunks"),
        Binding("edit", ("e",), "Open $EDITOR at this line"),
        Binding("copy", ("y",), "Copy the marked lines, the line or the path"),
    ),
    "Notes": (
        Binding("mark", ("m",), "Begin or end a range of lines"),
        Binding("side", ("b",), "Point at the old or the new side"),
        Binding("annotate", ("enter",), "Write a note; in the list of notes, go to one", _LISTS),
        Binding("annotate_all", ("A",), "Write a note on the whole batch or changeset"),
        Binding("explain", ("x",), "Ask the agent to explain this"),
        Binding("undo", ("u",), "Ask the agent to undo this"),
        Binding("notes", ("@",), "List notes, drafts and replies", _LISTS),
        Binding("retry", ("t",), "Retry undelivered notes", _LISTS),
        Binding("copy_note", ("Y",), "Copy a note, to paste it by hand", _LISTS),
        Binding("send", ("ctrl s", "ctrl d", "meta enter"), "Send the note being written", ("editor",)),
        Binding("recipient", ("ctrl t", "shift tab"), "Choose its recipient", ("editor",)),
        Binding("discard", ("ctrl x",), "Throw the draft away", ("editor",)),
    ),
    "Session": (
        Binding("record", ("S",), "Start recording again after a stop"),
        Binding("redraw", ("ctrl l",), "Redraw the screen", (*_LISTS, "editor")),
        Binding("help", ("?",), "This help", _LISTS),
        Binding("quit", ("q",), "Quit", _LISTS),
    ),
}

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
    def __init__(self, remapped: Mapping[str, Iterable[str]]) -> None:
        defaults = {binding.command: binding for section in SECTIONS.values() for binding in section}
        for command in remapped.keys() - defaults.keys():
            remedy = suggestion(command, defaults) or "docs/keys.md lists the commands."
            raise WalkError(f"[keys] in watch.toml: there is no command `{command}`.", remedy)
        self._commands: dict[tuple[Context, str], str] = {}
        self._keys: dict[str, list[str]] = {}
        # The operator's choices come first, and take a key away from whatever had it.
        for command in (*remapped, *(name for name in defaults if name not in remapped)):
            binding, chosen = defaults[command], command in remapped
            self._keys[command] = []
            for key in [_canonical(command, key) for key in remapped[command]] if chosen else binding.keys:
                if len(key) == 1 and binding.contexts == ("editor",):
                    cause = f"[keys] in watch.toml: `{key}` cannot be `{command}`, because in a note it is text."
                    raise WalkError(cause, 'Choose a key such as "ctrl g" or "f2".')
                rivals = {self._commands.get((context, key), command) for context in binding.contexts} - {command}
                if rivals and chosen:
                    both = f"`{rivals.pop()}` and `{command}`"
                    raise WalkError(f"[keys] in watch.toml gives `{key}` to both {both}.", "Give one another key.")
                if not rivals:
                    self._commands.update({(context, key): command for context in binding.contexts})
                    self._keys[command].append(key)

    def command(self, context: Context, key: str) -> str | None:
        if context == "editor" and len(key) == 1:
            return None  # Whatever is remapped, a character is text there.
        return self._commands.get((context, "space" if key == " " else key))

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
