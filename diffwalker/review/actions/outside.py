"""Actions that reach beyond the review: the editor, the clipboard, the writer and the screen itself."""

import asyncio
import os
import shlex
from pathlib import Path
from typing import TYPE_CHECKING

from diffwalker.base.errors import WalkError
from diffwalker.base.text import count, visible, without_ending
from diffwalker.review.action import ANYWHERE, LISTS, Palette, Section
from diffwalker.review.actions.viewing import READ
from diffwalker.review.controller import ReviewController
from diffwalker.review.state import Help
from diffwalker.review.targets import selected_file, selected_lines

if TYPE_CHECKING:
    from diffwalker.review.board import BoardController

SESSION = Section("Session")

# These editors want `file:line`, after these options. The rest understand `+line file`.
_FILE_COLON_LINE = {name: ["--goto"] for name in ("code", "code-insiders", "codium", "cursor", "windsurf")}
_FILE_COLON_LINE |= {name: [] for name in ("subl", "zed", "hx", "helix")}


def editor_command(editor: str, file: Path, line: int) -> list[str]:
    try:
        words = shlex.split(editor)
    except ValueError as error:
        raise WalkError(f"$EDITOR cannot be read as a command: {error}.", "Mend its quotes.") from error
    options = _FILE_COLON_LINE.get(os.path.basename(words[0]))
    return [*words, f"+{line}", str(file)] if options is None else [*words, *options, f"{file}:{line}"]


@READ.action("edit", ["e"], "Open $EDITOR at this line")
async def edit(review: ReviewController) -> None:
    workspace = review.session.handle.workspace
    path, line = await _line_today(review)
    if not await asyncio.to_thread(os.path.lexists, workspace / path):
        raise WalkError(f"{path} no longer exists.", f"{review.keymap.label('restore')} brings it back.")
    editor = os.environ.get("VISUAL", "").strip() or os.environ.get("EDITOR", "").strip() or "vi"
    command = editor_command(editor, workspace / path, line + 1)
    review.is_away = True
    try:
        from diffwalker.undo.apply import as_operator

        async with as_operator(workspace, [path]):
            await review.frontend.run_editor(command, str(workspace))
    except OSError as error:
        raise WalkError(f"Cannot run {command[0]}: {error.strerror}.", "Set $EDITOR to your editor.") from error
    finally:
        review.is_away = False


async def _line_today(review: ReviewController) -> tuple[str, int]:
    """The path and line that the cursor's line has got to, through all later changes of its file."""
    file, diff = selected_file(review), review.state.diff
    position, document, delta = diff and diff.position(), file.loaded.document, file.delta
    line = 0
    if position and document:
        line = position.line if position.side == "after" else document.across("before", position.line)
        line = document.file_line("after", line)
    at = review.state.seq_shown(file, "after")
    versions = await review.session.timeline.versions(delta.path, at)
    if not versions or versions[-1].seq <= at:
        return delta.path, line
    history = await asyncio.to_thread(review.session.lines.of, versions)
    followed = await asyncio.to_thread(history.follow, range(line, line + 1), at)
    return versions[-1].path, followed.lines.start


@READ.action("copy", ["y"], "Copy the selected lines, the line or the path")
async def copy(review: ReviewController) -> None:
    file, chosen = selected_file(review), selected_lines(review)
    if chosen and file.loaded.document:
        lines = file.loaded.document.lines(chosen.side)[chosen.first - 1 : chosen.last]
        # It is bound for a paste into some terminal, where a control character would act.
        review.frontend.copy(visible("\n".join(map(without_ending, lines)), keep="\n\t"))
        review.say(f"Copied {count(len(lines), 'line')}.")
    else:
        review.frontend.copy(visible(file.delta.path))
        review.say("Copied the path.")


@SESSION.action("record", ["S"], "Start recording again after a stop", passive=True)
async def record_again(review: ReviewController) -> None:
    status = review.state.status
    if status and status.writer and status.writer.alive:
        review.say("Recording is already on.")
    else:
        review.session.record_again()


@SESSION.action("undo_reset", ["O"], "Bring back the session that was just cleared", passive=True, irreversible=True)
async def undo_reset(review: ReviewController) -> None:
    from diffwalker.lifecycle import control  # Late, since start-up is mostly imports.

    await review.start_and_wait_briefly(control.undo_reset(review.session.handle))


@SESSION.action("web_address", ["V"], "Show and copy the address of the web view", passive=True)
async def show_web_address(review: "ReviewController | BoardController") -> None:
    address = review.frontend.web_address
    if address is None:
        raise WalkError(
            "This pane serves no web view.", "Start it with `walk --web`, or run `diffwalker web` beside it."
        )
    review.frontend.copy(address)
    review.frontend.notify(f"In a browser (copied): {address}")


@SESSION.action("redraw", ["ctrl l"], "Redraw the screen", ANYWHERE, passive=True)
async def redraw(review: "ReviewController | BoardController") -> None:
    review.frontend.repaint()


@SESSION.action("palette", [":", "ctrl p"], "Find any action by name", LISTS, of_the_list=True)
async def open_palette(review: ReviewController) -> None:
    review.keymap.add_operations()
    actions = review.keymap.actions.values()
    review.set_overlay(Palette([each for each in actions if "panes" in each.contexts and each.name != "palette"]))


@SESSION.action("help", ["?"], "This help", LISTS, of_the_list=True)
async def toggle_help(review: ReviewController) -> None:
    review.keymap.add_operations()
    review.set_overlay(None if isinstance(review.state.overlay, Help) else Help())


@SESSION.action("quit", ["q"], "Quit", LISTS, passive=True)
async def leave(review: ReviewController) -> None:
    if review.state.overlay:
        review.set_overlay(None)
    elif review.state.is_committing:
        raise WalkError("A commit is under way.", "Wait for it, or quit anyway with Ctrl+C.")
    else:
        review.frontend.quit()
