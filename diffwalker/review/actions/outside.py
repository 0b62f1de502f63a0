"""Commands that reach beyond the screen: the editor, the clipboard, the writer."""

import asyncio
import os
import shlex
import time
from pathlib import Path

from diffwalker.errors import WalkError
from diffwalker.review.controller import ReviewController
from diffwalker.review.diff_cursor import DiffCursor
from diffwalker.session.live import LiveWorkspace
from diffwalker.session.restore import as_operator
from diffwalker.text import count, visible, without_ending

# These editors want `file:line`, after these options. The rest understand `+line file`.
_FILE_COLON_LINE = {name: ["--goto"] for name in ("code", "code-insiders", "codium", "cursor", "windsurf")}
_FILE_COLON_LINE |= {name: [] for name in ("subl", "zed", "hx", "helix")}


def editor_command(editor: str, file: Path, line: int) -> list[str]:
    try:
        words = shlex.split(editor)
    except ValueError as error:
        raise WalkError(f"$EDITOR cannot be read as a command: {error}.", "Mend its quotes.") from error
    if (options := _FILE_COLON_LINE.get(os.path.basename(words[0]))) is not None:
        return [*words, *options, f"{file}:{line}"]
    return [*words, f"+{line}", str(file)]


def _live(pane: ReviewController) -> LiveWorkspace:
    if pane.host.session is None:
        raise WalkError("An archive has no workspace.")
    return pane.host.session


def _reading(pane: ReviewController) -> DiffCursor:
    if pane.state.reading is None:
        raise WalkError("Select a file first.")
    return pane.state.reading


async def edit(pane: ReviewController) -> None:
    workspace, host = _live(pane).handle.workspace, pane.host
    path, line = await _line_today(pane, _reading(pane))
    if not os.path.lexists(workspace / path):
        raise WalkError(f"{path} no longer exists.", f"{host.keymap.label('restore')} shows how to bring it back.")
    editor = os.environ.get("VISUAL", "").strip() or os.environ.get("EDITOR", "").strip() or "vi"
    command = editor_command(editor, workspace / path, line + 1)
    host.is_editing = True
    try:
        with as_operator(workspace, "editor", [path]), host.terminal.lent():
            await (await asyncio.create_subprocess_exec(*command, cwd=workspace)).wait()
    except OSError as error:
        raise WalkError(f"Cannot run {command[0]}: {error.strerror}.", "Set $EDITOR to your editor.") from error
    finally:
        host.is_editing = False


async def _line_today(pane: ReviewController, reading: DiffCursor) -> tuple[str, int]:
    """Where the cursor's line has got to, through all later changes of its file."""
    spot, document, delta = reading.spot(), reading.loaded.document, reading.delta
    line = 0 if not (spot and document) else spot.line if spot.side == "after" else document.across("before", spot.line)
    latest = delta.last
    while later := pane.state.feed.neighbour(latest, newer=True):
        latest = later
    if latest is not delta.last and delta.after and latest.after:
        since = await pane.diffs.loader.load(delta._replace(before=delta.after, after=latest.after))
        line = since.document.across("before", line) if since.document else line
    return latest.path if latest is not delta.last else delta.path, line


async def copy(pane: ReviewController) -> None:
    reading = _reading(pane)
    chosen, document = reading.selection(), reading.loaded.document
    if chosen and document and (reading.marked or pane.state.in_diff):
        lines = document.lines(chosen.side)[chosen.first - 1 : chosen.last]
        # It is bound for a paste into some terminal, where a control character would act.
        pane.host.terminal.copy(visible("\n".join(map(without_ending, lines)), keep="\n\t"))
        pane.host.say(f"Copied {count(len(lines), 'line')}.")
    else:
        pane.host.terminal.copy(visible(reading.delta.path))
        pane.host.say("Copied the path.")


async def show_restore(pane: ReviewController) -> None:
    _live(pane)
    delta = _reading(pane).delta
    if not (first := delta.first_seq):
        raise WalkError("This file has no change to undo.")
    undo = f"diffwalker restore {first}"
    pane.host.terminal.copy(undo)
    pane.host.say(
        f"To undo this: `{undo}` (copied). To get this version back: `diffwalker restore {delta.last.seq} --after`."
    )


async def record_again(pane: ReviewController) -> None:
    session = _live(pane)
    if session.status.alive:
        pane.host.say("Recording is already on.")
    else:
        session.record_again()


async def redraw(pane: ReviewController) -> None:
    pane.host.terminal.redraw(from_scratch=True)


async def leave(pane: ReviewController) -> None:
    if pane.state.layer:
        pane.state.set_layer(None, time.monotonic())
    else:
        pane.host.quit()
