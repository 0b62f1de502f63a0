"""`make picture`: the README's picture, taken from the real program in tmux."""

import json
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

SIZE = (132, 25)
CELL = (8.4, 18)
PAPERS = {"dark": ("#0d1117", "#d8dee9"), "light": ("#ffffff", "#24292f")}
BASIC = {"black": "#000000", "red": "#cd3131", "green": "#0dbc79", "brown": "#b58900", "blue": "#2472c8"}
BASIC |= {"magenta": "#bc3fbc", "cyan": "#11a8cd", "white": "#e5e5e5", "brightwhite": "#ffffff"}


def as_svg(captured, size, paper="dark"):
    """`captured` is what `tmux capture-pane -e` prints."""
    screen = pyte.Screen(*size)
    pyte.Stream(screen).feed(captured.rstrip("\n").replace("\n", "\r\n"))
    background, foreground = PAPERS[paper]
    grounds, words = [], []
    for y in range(size[1]):
        cells = [(x, screen.buffer[y][x]) for x in range(size[0])]
        for _, group in groupby(cells, lambda cell: (*cell[1][1:], cell[1].data.isascii() or cell[0])):
            run = list(group)
            (x, first), text = run[0], "".join(cell.data for _, cell in run)
            colours = [_colour(first.fg, foreground), _colour(first.bg, background)][:: -1 if first.reverse else 1]
            if colours[1] != background:
                place = f'x="{x * CELL[0]:.1f}" y="{y * CELL[1]}" width="{len(run) * CELL[0]:.1f}" height="{CELL[1]}"'
                grounds.append(f'<rect {place} fill="{colours[1]}"/>')
            style = f'fill="{colours[0]}"' + ' font-weight="bold"' * first.bold
            # Each word is placed by itself, so that the columns hold whatever the font.
            for word in re.finditer(r"\S+", text):
                place = f'x="{(x + word.start()) * CELL[0]:.1f}" y="{y * CELL[1] + 13.5}"'
                words.append(f"<text {place} {style}>{escape(word[0])}</text>")
    box = f"-8 -8 {size[0] * CELL[0] + 16:.0f} {size[1] * CELL[1] + 16}"
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="{box}" font-size="14"',
            ' font-family="DejaVu Sans Mono, Menlo, Consolas, monospace" shape-rendering="crispEdges">',
            f'<rect x="-8" y="-8" width="100%" height="100%" fill="{background}"/>',
            *grounds,
            *words,
            "</svg>\n",
        ]
    )


def _colour(name, default):
    return default if name == "default" else BASIC.get(name, f"#{name}")


def main(destination):
    with tempfile.TemporaryDirectory() as home:
        folder = Path(home).resolve() / "shop"
        env = {"PATH": os.environ["PATH"], "HOME": str(folder.parent), "LANG": "C.UTF-8", "COLORTERM": "truecolor"}
        env |= {"TALKING_STICK_WATCH_THEME": "dark", "TALKING_STICK_WATCH_FOLLOW_SETTLE_DELAY_MS": "0"}
        create_shop(folder)
        agent = Agent(folder, env)
        with Tmux(env) as tmux:
            pane = tmux.start(folder, *DIFFWALKER, "walk", size=SIZE)
            tmux.sees(pane, "baseline captured")
            agent.hook("UserPromptSubmit", prompt="Support quantities and coupons")
            for number, edit in enumerate(EDITS[:5], 1):
                agent.edit(*edit)
                tmux.sees(pane, f"#{number} by claude")
            tmux.press(pane, "Tab", "j", "j", "j", "Enter", "COUPONS is not defined anywhere yet.", "C-s")
            tmux.sees(pane, "sent to claude")
            note = json.loads(agent.run("annotations", "--json"))
            agent.hook("UserPromptSubmit", prompt="Go on")
            agent.run("reply", note["id"], "Right. Adding the table next to TAX_RATE.")
            agent.edit(*EDITS[5])
            tmux.sees(pane, "↩ claude ·", "1 new", "version 2 of 3")
            Path(destination).write_text(as_svg(tmux.text(pane, colours=True), SIZE))
            tmux.press(pane, "q")
            wait_for(lambda: "stopped" in agent.run("watch", "status"))


if __name__ == "__main__":
    main(sys.argv[1])
