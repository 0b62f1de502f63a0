"""What the help and the palette of a page list: the pane's actions, and the operations that need no code of ours."""

import json
from functools import cache
from typing import Literal, NamedTuple, get_args, get_origin

from diffwalker.model.notes import NoteId
from diffwalker.operations.declaration import Operation, Parameter, offered_in
from diffwalker.review.keys import Keymap
from diffwalker.web.subjects import is_taken_from_page

_BROWSERS_OWN = "The browser does this itself."
_WRAPS = "A page always wraps long lines."
_TERMINAL = "It is about the terminal."
_ON_THE_BOARD = "The board's page has a link for it."

# The pane's actions that a page does not have, each with the reason. `actions.js` has all the others.
LEFT_OUT = {
    **dict.fromkeys(("page_up", "page_down", "pane", "back", "copy", "copy_note"), _BROWSERS_OWN),
    **dict.fromkeys(("wrap", "scroll_left", "scroll_right"), _WRAPS),
    **dict.fromkeys(("edit", "board_pane", "web_address", "redraw", "quit"), _TERMINAL),
    **dict.fromkeys(("board_open", "board_note", "board_workspaces", "board_feed", "board_overlaps"), _ON_THE_BOARD),
    "pause_one": "Each agent has a button of its own.",
    "connect": "An agent takes up new hooks only when it is started again or approves them, in its terminal.",
    "commit_more": "The page of a commit has links to the wider selections.",
    "side": "Either side's lines can be selected.",
    "recipient": "The editor has a list of recipients.",
}

_ONLY_IN_A_PAGE = (
    ("functions", "functions of this file", "Show or hide the functions that changed in this file"),
    ("notify", "notifications", "Notify me when somebody needs me, or stop"),
)
# To reload, to cut and the like. Whoever presses one of these means that, and must not mark or discard by it.
_BROWSERS_KEYS = {f"^{letter}" for letter in "acdflnprtvwxz"}
_LAST_IN_PALETTE = ("Move", "Time", "Views")  # A page has tabs and scrolls by itself.
_INPUT_TYPES = {str: "text", int: "number", float: "number", bool: "checkbox"}


class Command(NamedTuple):
    """An entry of the help and the palette. `operation` is the JSON from which the script runs a declared one."""

    name: str
    title: str
    help: str
    section: str
    labels: list[str]
    contexts: tuple[str, ...]
    synonyms: str = ""
    operation: str = ""

    @property
    def comes_last(self) -> bool:
        return self.section in _LAST_IN_PALETTE

    @property
    def words(self) -> str:
        """JSON of the texts that the palette searches, those that count most first."""
        return json.dumps([text.lower() for text in (self.title, self.name, self.synonyms, self.help, self.section)])


@cache
def commands(keymap: Keymap) -> list[Command]:
    """Every command, with the operator's keys. Blocking, the first time."""
    keymap.add_operations()

    def labels(name: str) -> list[str]:
        return [label for label in keymap.labels(name) if label not in _BROWSERS_KEYS]

    declared = {each.name: each for each in offered_in("browser")}
    found = {
        name: Command(name, each.title, each.help, each.section, labels(name), each.contexts, each.synonyms)
        for name, each in keymap.actions.items()
        if name not in LEFT_OUT
    }
    for name, each in declared.items():
        listed = found.get(name) or Command(name, each.title, each.help, "More", [], ("panes",))
        found[name] = listed._replace(operation=json.dumps(_declaration(each)))
    return [*found.values(), *(Command(*each, "More", [], ("panes",)) for each in _ONLY_IN_A_PAGE)]


def _declaration(operation: Operation) -> dict[str, object]:
    """What the script gives an operation by itself, and the form that asks for the rest."""
    kinds = [each.kind for each in operation.parameters]
    takes = ["on"] * any(map(is_taken_from_page, kinds)) + ["note_id"] * (NoteId in kinds)
    return {
        "title": operation.title,
        "help": operation.help,
        "takes": takes,
        "fields": [field for each in operation.parameters if (field := _field(each))],
        "confirm": operation.writes == "workspace",
    }


def _field(parameter: Parameter) -> dict[str, object] | None:
    choices = get_args(parameter.kind) if get_origin(parameter.kind) is Literal else ()
    kind = "choice" if choices else _INPUT_TYPES.get(parameter.kind)
    if kind is None:
        return None
    label = parameter.help or parameter.name.replace("_", " ").capitalize()
    facts = {"name": parameter.name, "required": parameter.required, "value": parameter.default}
    return facts | {"label": label, "kind": kind, "choices": choices}
