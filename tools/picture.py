"""`make picture`: the README's moving picture, recorded from the real program in tmux."""

import os
import re
import sys
import tempfile
from itertools import groupby
from pathlib import Path
from xml.sax.saxutils import escape

import pyte

from tests.support.tmux import Tmux
from tests.support.waiting import wait_for
from tools.demo import DIFFWALKER, EDITS, Agent, create_shop

SIZE = (124, 26)
CELL = (8.4, 18)
BACKGROUND, FOREGROUND = "#0d1117", "#d8dee9"
BASIC = {"black": "#000000", "red": "#cd3131", "green": "#0dbc79", "brown": "#b58900", "blue": "#2472c8"}
BASIC |= {"magenta": "#bc3fbc", "cyan": "#11a8cd", "white": "#e5e5e5", "brightwhite": "#ffffff"}


def as_svg(frames):
    """An image that shows the frames in turn. Each is a caption, a screen and its seconds."""
    total, start = sum(seconds for *_, seconds in frames), 0
    styles, groups = [], []
    for number, (caption, captured, seconds) in enumerate(frames):
        shown, hidden = (f"{100 * at / total:.2f}%" for at in (start, start + seconds))
        styles.append(f"@keyframes f{number}{{0%{{opacity:0}}{shown}{{opacity:1}}{hidden}{{opacity:0}}}}")
        styles.append(f"#f{number}{{animation:f{number} {total}s step-end infinite}}")
        title = (
            f'<text x="0" y="{(SIZE[1] + 1.4) * CELL[1]:.0f}" fill="#e3b341" font-size="17">{escape(caption)}</text>'
        )
        # A viewer that does not animate shows the first frame alone.
        groups += [f'<g id="f{number}" opacity="{int(number == 0)}">', *_shapes(captured), title, "</g>"]
        start += seconds
    box = f"-8 -8 {SIZE[0] * CELL[0] + 16:.0f} {(SIZE[1] + 2) * CELL[1] + 16}"
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="{box}" font-size="14" fill="{FOREGROUND}"',
            ' font-family="DejaVu Sans Mono, Menlo, Consolas, monospace" shape-rendering="crispEdges">',
            f"<style>{''.join(styles)}</style>",
            f'<rect x="-8" y="-8" width="100%" height="100%" fill="{BACKGROUND}"/>',
            *groups,
            "</svg>\n",
        ]
    )


def _shapes(captured):
    """A screen as SVG elements. `captured` is what `tmux capture-pane -e` prints."""
    screen = pyte.Screen(*SIZE)
    pyte.Stream(screen).feed(captured.rstrip("\n").replace("\n", "\r\n"))
    grounds, words = [], []
    for y in range(SIZE[1]):
        cells = [(x, screen.buffer[y][x]) for x in range(SIZE[0])]
        for _, group in groupby(cells, lambda cell: (*cell[1][1:], cell[1].data.isascii() or cell[0])):
            run = list(group)
            (x, first), text = run[0], "".join(cell.data for _, cell in run)
            colours = [_colour(first.fg, FOREGROUND), _colour(first.bg, BACKGROUND)][:: -1 if first.reverse else 1]
            if colours[1] != BACKGROUND:
                place = f'x="{x * CELL[0]:.1f}" y="{y * CELL[1]}" width="{len(run) * CELL[0]:.1f}" height="{CELL[1]}"'
                grounds.append(f'<rect {place} fill="{colours[1]}"/>')
            style = f' fill="{colours[0]}"' * (colours[0] != FOREGROUND) + ' font-weight="bold"' * first.bold
            # Each word is placed by itself, so that the columns hold whatever the font.
            for word in re.finditer(r"\S+", text):
                place = f'x="{(x + word.start()) * CELL[0]:.1f}" y="{y * CELL[1] + 13.5}"'
                words.append(f"<text {place}{style}>{escape(word[0])}</text>")
    return ["".join(grounds), "".join(words)]


def _colour(name, default):
    return default if name == "default" else BASIC.get(name, f"#{name}")


def _record(tmux, pane, agent):
    """Play the story, and yield its frames."""

    def frame(caption, *texts, seconds=3):
        tmux.sees(pane, *texts)
        return caption, tmux.text(pane, colours=True), seconds

    tmux.sees(pane, "session start:")
    agent.hook("UserPromptSubmit", prompt="Support quantities and coupons")
    for number, edit in enumerate([*EDITS[:4], EDITS[5], EDITS[4]], 1):
        agent.edit(*edit)
        if number in (2, 3, 6):
            yield frame("1. See each edit as the agent makes it", f"#{number} by claude", seconds=2)
    tmux.press(pane, "Tab", "j", "j", "j", "Enter", "Accept a coupon in lower case too.")
    yield frame("2. Enter writes a note on a line", "lower case too.", "To claude")
    tmux.press(pane, "C-s")
    tmux.sees(pane, "ent to claude")
    agent.hook("PostToolUse", tool_name="Read", tool_input={})
    agent.edit("shop/pricing.py", "if coupon in", "if (coupon := str(coupon).upper()) in")
    agent.answer_notes("Done. It is put in capitals first.")
    agent.hook("Stop", last_assistant_message="Quantities and coupons are in.")
    yield frame("3. The agent that wrote the line reads it, and answers", "in capitals", "code changed")
    tmux.press(pane, "X", "4", "#")
    yield frame("4. Read the rest by function. U would undo it", "[4:unreviewed]", "body changed", "def add(")
    tmux.press(pane, "C-r", "C-k")
    yield frame("5. Ctrl+K commits what you have reviewed", "Commit", seconds=4)
    tmux.press(pane, "C-s")
    tmux.sees(pane, "Committed")
    tmux.press(pane, "1", "Escape")
    yield frame("Your own git made the commit", "[1:changes]", "●")


def main(destination):
    with tempfile.TemporaryDirectory() as home:
        folder = Path(home).resolve() / "shop"
        env = {"PATH": os.environ["PATH"], "HOME": str(folder.parent), "LANG": "C.UTF-8", "COLORTERM": "truecolor"}
        env |= {"TALKING_STICK_WATCH_THEME": "dark", "TALKING_STICK_WATCH_FOLLOW_SETTLE_DELAY_MS": "0"}
        create_shop(folder)
        agent = Agent(folder, env)
        with Tmux(env) as tmux:
            pane = tmux.start(folder, *DIFFWALKER, "walk", size=SIZE)
            Path(destination).write_text(as_svg(list(_record(tmux, pane, agent))))
            tmux.press(pane, "q")
            wait_for(lambda: "stopped" in agent.run("watch", "status", "--json"))


if __name__ == "__main__":
    main(sys.argv[1])
