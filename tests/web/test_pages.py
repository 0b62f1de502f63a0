"""What pages hold and what their actions do, read with a plain client."""

import re

import pytest

from diffwalker.diffs.document import Document, Row
from diffwalker.web.address import Address
from diffwalker.web.rows import Gap, View, lay_out
from tests.agents.players import Agent
from tests.support.waiting import wait_for
from tests.web.client import serve


def shown(view, needed=(), length=100, changed=(50,)):
    """The lines of the after side, from 0, that a view shows, and a range for each gap."""
    old = [f"line {number}\n" for number in range(length)]
    new = [f"new {number}\n" if number in changed else line for number, line in enumerate(old)]
    layout = lay_out(Document.compare("".join(old).encode(), "".join(new).encode()), view, needed)
    return [row.new if isinstance(row, Row) else row.lines for row in layout.rows if row[2] is not None], layout.cut


def test_context_opened_lines_and_noted_lines_are_shown():
    assert shown(View(context=1)) == ([range(49), 49, 50, 51, range(52, 100)], 0)
    assert shown(View(context=0), {("before", 10)}) == ([range(10), 10, range(11, 50), 50, range(51, 100)], 0)
    assert shown(View(context=0, opened=[range(98, 100)]))[0][-3:] == [range(51, 98), 98, 99]
    assert shown(View(context=0), length=3, changed=(0, 2)) == ([0, 1, 2], 0)
    assert shown(View(context=None))[0] == list(range(100))


def test_a_long_diff_is_cut_but_never_above_a_note():
    assert shown(View(context=None, most_rows=10)) == (list(range(10)), 91)
    assert shown(View(context=None, most_rows=10), {("after", 30)})[0] == list(range(31))


@pytest.mark.parametrize(
    ("is_first", "is_last", "opening"),
    [(True, False, [range(80, 100)]), (False, True, [range(20)]), (False, False, [range(20), range(80, 100)])],
)
def test_a_long_gap_opens_where_it_meets_shown_lines(is_first, is_last, opening):
    assert Gap(range(100), "", is_first, is_last).opening == opening


def test_an_address_holds_only_what_is_not_the_default():
    address = Address.parse("/session", {"filter": "a&b", "split": "1", "context": "3", "at": "7", "other": "x"})
    assert address.url() == "/session?at=7&filter=a%26b&split=1"
    assert address.link("/turn", turn=2) == "/turn?turn=2&filter=a%26b&split=1"


def test_the_story_flags_folds_and_the_board(repo):
    web, agent = serve(repo), Agent("claude", repo)
    agent.send("UserPromptSubmit", prompt="Get the tests to pass")
    agent.send("PreToolUse", **(call := agent.shell("pytest -q")))
    repo.edit("tests/test_a.py", "@pytest.mark.skip\ndef test_a():\n    assert a()\n")
    repo.edit("uv.lock", '[[package]]\nname = "six"\nversion = "1.0"\n')
    agent.send("PostToolUse", **call)
    agent.send("Stop", last_assistant_message="They pass now.")
    for words in ("Get the tests to pass", "$ pytest -q", "They pass now.", "Test skipped", "lock file"):
        web.sees("/turn", words)
        web.sees("/changes", words)
    assert list(web.keys("/session?filter=!lock")) == ["tests/test_a.py"]
    assert list(web.keys("/changes?search=six")) == ["uv.lock"]
    web.sees("/board", "2 files unreviewed")

    web.do("dismiss-flag", id=re.search(r'data-id="(\w+)"', web.get("/flags"))[1])
    assert "Dismissed 1" in web.words("/flags") and "Test skipped" not in web.words("/turn")


def test_an_attached_server_marks_only_what_was_listed_and_takes_over_from_a_dead_writer(repo):
    writer = repo.watch(quiet_window_ms=20)
    repo.edit("a.py", "seen\n")
    web = serve(repo)
    repo.edit("b.py", "unseen\n")
    web.do("mark-all", url="/session", last_seq=1, session=web.session)
    assert list(web.keys("/unreviewed")) == ["b.py"]
    web.do("take-back-mark")
    assert list(web.keys("/unreviewed")) == ["a.py", "b.py"]
    assert repo.writer_pid() == writer.pid
    writer.kill()
    wait_for(lambda: repo.writer_pid() == web.process.pid)


def test_threads_follow_their_code_and_an_unread_note_can_be_withdrawn(repo):
    web = serve(repo)
    repo.edit("a.py", "one\nwrong\nthree\n")
    key = web.keys("/session")["a.py"]
    draft = web.do("open-draft", key=key, side="after", first=2, last=2)
    assert web.do("suggest", id=draft["id"])["text"].startswith("```suggestion\nwrong\n")
    note = web.note(key, "Mend this", side="after", first=2, last=2)
    web.do("send-draft", id=note, body="Mend this")  # As after an answer that was lost on its way.
    assert [each["body"] for each in repo.json("annotations")] == ["Mend this"]
    repo.edit("a.py", "zero\none\nright\nthree\n")
    web.sees("/notes", "code changed, now at a.py:3")
    assert re.search("wrong.*right", web.words(f"/notes/{note}").partition("Since this note")[2])
    web.do("withdraw", id=note)
    assert "No notes yet" in web.words("/notes")
