"""Whatever the text, the size or the keys, a frame fills the screen exactly and holds no control character."""

import os
import random
import unicodedata
from itertools import product
from types import SimpleNamespace

import pytest
import urwid
from hypothesis import given, settings
from hypothesis import strategies as st

from diffwalker.base.settings import Settings
from diffwalker.cli.log_output import change_line
from diffwalker.content.document import Document
from diffwalker.content.words import Words
from diffwalker.history.changeset import Delta
from diffwalker.history.diff_cache import LoadedDiff
from diffwalker.history.feed import FeedPage
from diffwalker.history.quoting import target_for
from diffwalker.model.changes import Attribution
from diffwalker.model.notes import Draft, Note, Reply
from diffwalker.model.status import SessionInfo, SessionStatus
from diffwalker.notes.message import format_note
from diffwalker.review.action import Palette
from diffwalker.review.diff_cursor import DiffCursor, DiffRows, Layout
from diffwalker.review.keys import SECTIONS, Keymap
from diffwalker.review.state import CommitEditor, Help, NoteEditor, NoteList, Offer, Preview, Prompt, ReviewState
from diffwalker.tui import theme
from diffwalker.tui.canvas import Painter
from diffwalker.tui.cells import width
from diffwalker.tui.review_screen import ReviewScreen
from diffwalker.tui.theme import colours_of
from tests.support.changes import Story

NASTY = [b"\x1b[2J", b"\x1b]0;t\x07", b"\r", b"\n", b"\t", b"\xc2\x9b", b"$(touch x)", b"' `id` '", b" " * 9]
NASTY += [text.encode() for text in ("\u202e", "\u200b", "한글", "e\u0301", "👩\u200d💻", "long " * 300)]
anything = st.lists(st.one_of(st.sampled_from(NASTY), st.binary(max_size=8)), max_size=8).map(b"".join)


def assert_inert(text):
    assert not [c for c in text if unicodedata.category(c) in ("Cc", "Cs") or c in "\u202e\u200b"], ascii(text)


@settings(max_examples=200)
@given(anything, anything, anything, anything, st.integers(1, 130), st.integers(1, 40), st.integers(0, 19))
def test_text_stays_text(old, new, name, words, cells, rows, variant):
    name, words = os.fsdecode(name) or "x", os.fsdecode(words)
    change = Story(**{name: old}).write(name, new, by=Attribution("hook", words))
    delta, document = Delta.of(change), Document.compare(old, new)
    target = target_for(delta, document)
    note = Note("0a1b", target, words, "human:x", 0, None, 0, replies=(Reply("r", name, words, 0),), error=words)
    state = ReviewState(Settings())
    state.status = SessionStatus(name, words, SessionInfo("s", name, 0, 1, 1, 0, 1), 0)
    state.feed.show(FeedPage([change], [], False, False, 1))
    state.feed.select(1)
    state.set_notes([note], [])
    state.wrap = variant % 2 == 0
    state.show_selection()
    file = DiffRows(delta, LoadedDiff(document, Words(document), {}), Layout(side_by_side=variant % 4 > 1), variant > 9)
    state.diff = DiffCursor(state.diff_request, file)
    for row in file.rows:
        file.loaded.words.find(row)
    editor = NoteEditor(Draft("d", target, words, name))
    palette = Palette(list(Keymap({}).actions.values()), words[:1])
    commit = CommitEditor(Preview(name, words, [words], [], [name], [Offer("send", words, None)]), words, words)
    state.overlay = [None, editor, Prompt(words, None, words), Help(), NoteList(), palette, commit][variant % 7]
    urwid.set_encoding("utf-8")
    screen = ReviewScreen(SimpleNamespace(state=state), Keymap({}), Painter())

    frame = screen.lay_out((cells, rows), words)
    lines = [line.decode() for line in screen.render(frame).text]

    assert [width(line) for line in lines] == [cells] * rows
    assert_inert("".join(lines))
    assert_inert(change_line(change))
    message = format_note(note, "session")
    assert_inert(message.replace("\n", "").replace("\t", ""))
    assert message.splitlines()[-1].endswith("diffwalker reply 0a1b 'your answer'")


@pytest.mark.parametrize("depth", [1, 16, 88, 256, 2**24])
def test_every_style_exists_at_every_depth(depth):
    for shade, role, ground in product(
        ("dark", "light", "unknown"), theme._ROLES, ("", *theme._GROUNDS, *theme._PILLS)
    ):
        look = urwid.AttrSpec(*colours_of(f"{role}!/{ground}", shade, depth), colors=depth)
        assert look.foreground != look.background


@pytest.mark.slow
def test_random_keys_and_clicks_never_end_the_pane(repo, walk):
    chance = random.Random(7)
    keys = [key for section in SECTIONS for action in section.actions for key in action.keys if len(key) == 1]
    keys = [key for key in keys if key not in "qeUL0:"] + [
        "enter",
        "tab",
        "esc",
        "ctrl s",
        "backspace",
        "page down",
    ] * 3
    screen = walk(quiet_window_ms=20)
    scripts = ["seq 40 > a.py", "mkdir d; for n in $(seq 25); do echo $n > d/$n.py; done", "mv a.py c.py; : > e.py"]
    scripts += ["printf '\\0' > x.bin; ln -s b.py l", "seq 5 60 > c.py; rm b.py", "rm -r d"]
    for number, script in enumerate(scripts * 2):
        known = len(repo.changes())
        repo.shell(f"({script}) || true; echo $RANDOM >> beat.py")
        repo.changes(known + 1)
        for _ in range(120):
            screen.press(chance.choice(keys))
            if chance.random() < 0.2:
                screen.mouse(chance.choice([0, 32, 64, 65]), (chance.randrange(120), chance.randrange(30)))
        # The pane must catch up after each round, or a slow machine would still be busy when the last wait ends.
        screen.press("ctrl l", "esc", "ctrl l", "esc", "ctrl l").type(f"/end {number}\r")
        screen.sees(f"/end {number} no match")
        screen.resize(chance.choice([40, 99, 120]), chance.choice([6, 15, 30]))
    screen.quit()
