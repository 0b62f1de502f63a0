"""What each command of the key table does."""

from collections.abc import Awaitable, Callable
from functools import partial

from diffwalker.review.actions import moving, noting, outside, searching, viewing
from diffwalker.review.controller import ReviewController
from diffwalker.review.state import VIEWS

COMMANDS: dict[str, Callable[[ReviewController], Awaitable[None]]] = {
    "up": partial(moving.move, rows=-1),
    "down": partial(moving.move, rows=1),
    "older": partial(moving.step, older=True),
    "newer": partial(moving.step, older=False),
    "page_up": partial(moving.page, direction=-1),
    "page_down": partial(moving.page, direction=1),
    "top": partial(moving.to_end, direction=-1),
    "bottom": partial(moving.to_end, direction=1),
    "pane": moving.switch_pane,
    "previous_hunk": partial(moving.jump_to_hunk, direction=-1),
    "next_hunk": partial(moving.jump_to_hunk, direction=1),
    "fold": moving.fold,
    "live": moving.escape,
    "hold": moving.hold,
    "back": moving.step_back,
    "earlier": partial(moving.scrub, later=False),
    "later": partial(moving.scrub, later=True),
    "rewind": moving.rewind,
    "restore": outside.show_restore,
    **{view: partial(viewing.show_view, view=view) for view in VIEWS},
    "previous_turn": partial(viewing.other_turn, direction=-1),
    "next_turn": partial(viewing.other_turn, direction=1),
    "workspace": viewing.toggle_workspace,
    "reviewed": viewing.mark_reviewed,
    "filter": viewing.ask_filter,
    "search": searching.ask_search,
    "next_match": partial(searching.next_match, direction=1),
    "previous_match": partial(searching.next_match, direction=-1),
    "side_by_side": viewing.toggle_side_by_side,
    "zoom": viewing.toggle_zoom,
    "wrap": viewing.toggle_wrap,
    "scroll_left": partial(viewing.scroll_sideways, direction=-1),
    "scroll_right": partial(viewing.scroll_sideways, direction=1),
    "more_context": partial(viewing.change_context, direction=1),
    "less_context": partial(viewing.change_context, direction=-1),
    "whole_file": viewing.toggle_whole_file,
    "edit": outside.edit,
    "copy": outside.copy,
    "mark": noting.mark,
    "side": noting.switch_side,
    "annotate": noting.annotate,
    "annotate_all": partial(noting.annotate, wide=True),
    "explain": lambda pane: noting.send_ready_made(pane, pane.host.settings.explain_text),
    "undo": lambda pane: noting.send_ready_made(pane, pane.host.settings.undo_text),
    "notes": noting.toggle_notes,
    "retry": noting.retry,
    "copy_note": noting.copy_note,
    "send": noting.send,
    "recipient": noting.next_recipient,
    "discard": noting.discard,
    "record": outside.record_again,
    "redraw": outside.redraw,
    "help": viewing.toggle_help,
    "quit": outside.leave,
}

# These leave follow mode alone, or see to the mode themselves. Any other command takes control of the selection.
PASSIVE = {"live", "back", "hold", "record", "redraw", "quit"}
# With the list in focus, these never look at the diff, so they do not wait for it to load.
OF_THE_LIST = {"up", "down", "page_up", "page_down", "top", "bottom", "older", "newer", "hold", "quit", "help"}
# Alt and a letter look the same as Esc and that letter. Something that reaches the agent is not done on a guess.
IRREVERSIBLE = {"explain", "undo"}
