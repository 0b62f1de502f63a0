"""Lists of actions with their keys: the help, and the command palette."""

from itertools import starmap

from diffwalker.review.action import Palette
from diffwalker.review.actions.board import board_actions
from diffwalker.review.keys import Keymap
from diffwalker.tui.cells import Line, fit, sized, spread

_HELP_COLUMN_CELLS = 70
_KEY_CELLS = 15
_NAME_CELLS = 18

# What a newcomer needs. Each is the names of its actions, and what they are for.
_FIRST_KEYS = (
    ("up down", "Move through the changes"),
    ("pane", "Go into the diff, and back"),
    ("unreviewed", "Read what you have not reviewed"),
    ("reviewed", "Mark it reviewed, and go on"),
    ("annotate", "Write a note to its agent"),
    ("restore", "Undo it, after a preview"),
    ("commit", "Commit it, after a preview"),
    ("pause", "Pause the agents, or release them"),
    ("live", "Close anything; follow new changes"),
    ("palette", "Find any other action by name"),
    ("quit", "Quit"),
)
# The signs and words that the screen uses with no room to explain them.
_FIRST_WORDS = (
    ("^", "Ctrl"),
    ("session", "All that was recorded since a fresh start"),
    ("turn", "One prompt, and what the agent did for it"),
    ("hunk", "Changed lines that stand together"),
    ("thread", "A note and its replies"),
    ("flag", "A line that deserves a look first"),
)


def help_lines(keymap: Keymap, height: int, columns: int) -> list[Line]:
    """A page with the first keys to learn, and below it all of them."""
    first = [_key_row("/".join(map(keymap.label, names.split())), purpose) for names, purpose in _FIRST_KEYS]
    words = [[], _heading("Words"), *starmap(_key_row, _FIRST_WORDS)]
    if len(first + words) <= height:
        first += words
    page = sized([fit(line, columns) for line in first], columns, max(height, len(first) + 1))
    return page + _sections(keymap, columns)


def board_help_lines(keymap: Keymap, columns: int) -> list[Line]:
    rows = [_key_row(" ".join(keymap.labels(action.name)), action.help) for action in board_actions(keymap)]
    return [fit(line, columns) for line in (_heading("Board"), *rows)]


def palette_lines(palette: Palette, keymap: Keymap, height: int, columns: int) -> list[Line]:
    """The matching actions around the selected one."""
    found = palette.matches
    if not found:
        return [fit([("dim", " Nothing matches. Try one word.")], columns)]
    top = max(palette.selected - height + 1, 0)
    lines = []
    for index, action in enumerate(found[top : top + height], top):
        is_selected = index == palette.selected
        left: Line = [
            ("accent!", "▌" if is_selected else " "),
            ("text!", f"{action.title:{_NAME_CELLS}} "),
            ("text", action.help),
        ]
        keys: Line = [("accent", f" {' '.join(keymap.labels(action.name)) if action.name else ''} ")]
        lines.append(spread(left, keys, columns, "selected" if is_selected else ""))
    return lines


def _heading(title: str) -> Line:
    return [("accent!", f" {title:>{_KEY_CELLS}}")]


def _key_row(keys: str, purpose: str) -> Line:
    return [("text!", f" {keys:>{_KEY_CELLS}}  "), ("text", purpose)]


def _sections(keymap: Keymap, columns: int) -> list[Line]:
    """The sections in as many columns as fit, of about the same height."""
    blocks: list[list[Line]] = []
    for section in keymap.sections:
        by_name = f"{keymap.label('palette')} by name"
        rows = [_key_row(" ".join(keymap.labels(action.name)) or by_name, action.help) for action in section.actions]
        blocks.append([_heading(section.title), *rows, []])
    number = max(columns // _HELP_COLUMN_CELLS, 1)
    stacks: list[list[Line]] = [[]]
    for block in blocks:
        if len(stacks) < number and len(stacks[-1]) + len(block) // 2 > sum(map(len, blocks)) / number:
            stacks.append([])
        stacks[-1] += block
    lines = []
    for row in range(max(map(len, stacks)) - 1):
        parts = (fit(stack[row] if row < len(stack) else [], columns // number) for stack in stacks)
        lines.append(fit([piece for part in parts for piece in part], columns))
    return lines
