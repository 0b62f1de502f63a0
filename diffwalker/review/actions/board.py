"""The actions of the board, and the two that lead there from a review."""

import asyncio
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING

from diffwalker.base.errors import WalkError
from diffwalker.operations.pause import toggle_pause
from diffwalker.review.action import Action, Context, Keys, Palette, Section
from diffwalker.review.controller import ReviewController
from diffwalker.review.frontend import Visit
from diffwalker.session.session import Session

if TYPE_CHECKING:  # A plain `walk` starts sooner without the board's modules.
    from diffwalker.review.board import BoardController, View

BOARD = Section("Board")

_ON_BOARD: tuple[Context, ...] = ("board",)
_FAR = 10**9
_PAGE_ROWS = 10
# The actions of a review that also work on the board, with the same keys, and what each does there.
_SHARED = {
    "next_need": "The next workspace that needs you",
    "board": "Back to the review of the selected workspace",
    "up": "Up",
    "down": "Down",
    "top": "To the top",
    "bottom": "To the bottom",
    "page_up": "Scroll the diff up",
    "page_down": "Scroll the diff down",
    "live": "Follow new changes; back to the workspaces",
    "pause": "Pause this workspace's agents, or release them",
    "record": "Record a stopped or broken workspace again",
    "web_address": "Show and copy the address of the web view",
    "redraw": "Redraw the screen",
    "palette": "Find any action by name",
    "help": "This help",
    "quit": "Quit; every session is kept",
}


@BOARD.action("board", ["0"], "The board of all worktrees, and back", passive=True, then_next=False)
@BOARD.action("next_need", ["ctrl n"], "The next workspace that needs you", passive=True, then_next=True)
async def show_board(review: ReviewController, then_next: bool) -> None:
    if review.state.is_committing:
        raise WalkError("A commit is under way here.", "Wait for it before you leave this workspace.")
    review.frontend.show_board(then_next)


@BOARD.action("board_open", ["enter"], "On the board: review this workspace or change", _ON_BOARD)
async def enter(board: "BoardController", then: str | None = None) -> None:
    state, entry = board.state, board.state.entry
    if entry is None:
        return
    session, seq = _session_of(board, entry.workspace), None
    if state.view == "feed":
        seq = state.feed[state.selected].seq
    elif state.view == "overlaps":
        versions = await session.timeline.versions(state.overlaps[state.selected].overlap.path)
        seq = versions[-1].seq if versions else None
    elif then and state.previews and (change := state.previews[0].change):
        seq = change.seq
    if then and seq is None:
        raise WalkError(f"The session of {state.row_of(entry.workspace).name} has no change here to write a note on.")
    board.frontend.show_workspace(Visit(entry.workspace, seq, then))


@BOARD.action("board_note", ["c"], "On the board: write a note on this change", _ON_BOARD)
async def write_note(board: "BoardController") -> None:
    await board.previewing.caught_up()
    await enter(board, then="annotate")


@BOARD.action("board_workspaces", ["1"], "On the board: the workspaces", _ON_BOARD, view="workspaces")
@BOARD.action("board_feed", ["2"], "On the board: one feed of them all", _ON_BOARD, view="feed")
@BOARD.action("board_overlaps", ["3"], "On the board: files that two have changed", _ON_BOARD, view="overlaps")
async def show_list(board: "BoardController", view: "View") -> None:
    state, entry = board.state, board.state.entry
    if view == "overlaps" and state.view == "workspaces" and entry:
        involved = (each for each in state.overlaps if entry.workspace in (each.workspace, each.overlap.other))
        if first := next(involved, None):
            state.keys[view] = first.key
    state.view = view
    board.reading_feed.request()
    await board.reading_feed.caught_up()


@BOARD.action("board_pane", ["T"], "On the board: go to the agent's tmux pane", _ON_BOARD)
async def go_to_pane(board: "BoardController") -> None:
    """Move our own tmux client. Nothing is typed into the pane."""
    if board.state.entry is None:
        return
    row = board.state.row_of(board.state.entry.workspace)
    agent = next((agent for agent in row.agents if agent.state != "gone" and agent.pane), None)
    if agent is None or agent.pane is None or not re.fullmatch(r"%\d+", agent.pane):
        raise WalkError(f"No agent of {row.name} is known to be in a tmux pane.", "Agents' hooks tell us their panes.")
    if os.environ.get("TMUX", "").rsplit(",", 2)[0] != agent.tmux_socket:
        raise WalkError(f"{agent.name} is in pane {agent.pane} of a tmux server that this board does not run in.")
    try:
        tmux = await asyncio.create_subprocess_exec(
            *("tmux", "switch-client", "-t", agent.pane),
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.DEVNULL,
            stderr=asyncio.subprocess.PIPE,
        )
    except FileNotFoundError as error:
        raise WalkError("tmux is not on PATH.") from error
    _, complaint = await tmux.communicate()
    if tmux.returncode:
        raise WalkError(f"tmux could not go to pane {agent.pane}: {complaint.decode(errors='replace').strip()}.")


def _session_of(board: "BoardController", workspace: Path) -> Session:
    member = board.board.members[workspace]
    if member.session is None:
        raise WalkError(member.row.problem or f"{member.row.name} is still starting.")
    return member.session


def board_actions(keymap: Keys) -> list[Action]:
    """Every action that works on the board, with its help worded for the board."""
    own = [action for action in BOARD.actions if action.contexts == _ON_BOARD]
    helps = {action.name: action.help.removeprefix("On the board: ") for action in own} | _SHARED
    actions = [keymap.actions[name]._replace(help=help[0].upper() + help[1:]) for name, help in helps.items()]
    return [action._replace(title=action.title.removeprefix("board ")) for action in actions]


async def run_on_board(board: "BoardController", action: Action, keymap: Keys) -> None:
    """Carry out one of the board's own actions, or one that it shares with a review."""
    if action.contexts == _ON_BOARD:
        board.state.shows_help = False
        await action.run(board)
    elif action.name == "palette":
        board.state.shows_help = False
        board.state.palette = Palette([each for each in board_actions(keymap) if each.name != "palette"])
    elif action.name in ("web_address", "redraw"):
        await action.run(board)
    else:
        await _run_shared(board, action.name)


async def _run_shared(board: "BoardController", name: str) -> None:
    """Do on the board what one of a review's actions does there, so that its keys are the same in both."""
    state, entry = board.state, board.state.entry
    steps = {"up": -1, "down": 1, "top": -_FAR, "bottom": _FAR, "newer": -1, "older": 1}
    match name:
        case "help":
            state.shows_help = not state.shows_help
        case "quit" | "live" if state.shows_help:
            state.shows_help = False
        case "quit":
            board.frontend.quit()
        case "live" if state.view == "feed" and not state.is_following:
            board.select(0)
        case "live":
            state.view = "workspaces"
        case "page_up" | "page_down":
            board.scroll(_PAGE_ROWS if name == "page_down" else -_PAGE_ROWS)
        case "board":
            await enter(board)
        case "next_need":
            selected = entry.workspace if entry and state.view == "workspaces" else None
            if board.select_next_need(selected) is None:
                board.frontend.notify("Nobody needs you.")
        case "pause" if entry:
            board.frontend.notify((await toggle_pause(_session_of(board, entry.workspace))).message)
        case "record" if entry:
            board.board.record_again(entry.workspace)
        case _ if name in steps:
            board.select(state.selected + steps[name])
