"""What pages hold and what their actions do, read with a plain client."""

import asyncio
import json
import re
from contextlib import closing

import pytest

from diffwalker.base.settings import Settings
from diffwalker.content.document import Document, Row
from diffwalker.lifecycle.locate import Launch
from diffwalker.session.session import open_session
from diffwalker.web.address import Address
from diffwalker.web.listing import list_scope
from diffwalker.web.rows import Cut, Gap, RowOptions, lay_out
from diffwalker.web.session_view import SessionView
from tests.agents.players import Agent
from tests.support.waiting import PATIENCE_SECONDS, wait_for
from tests.web.browsing import SKIPPED, numbered
from tests.web.client import serve


def shown(view, needed=(), length=100, changed=(50,)):
    """The lines of the after side, from 0, that a view shows, with a range for each gap, and its cuts."""
    old = [f"line {number}\n" for number in range(length)]
    new = [f"new {number}\n" if number in changed else line for number, line in enumerate(old)]
    layout = lay_out(Document.compare("".join(old).encode(), "".join(new).encode()), view, needed)
    rows = [row.new if isinstance(row, Row) else row.lines if isinstance(row, Gap) else row for row in layout.rows]
    return [row for row in rows if row is not None]


def test_context_opened_lines_and_noted_lines_are_shown():
    assert shown(RowOptions(context=1)) == [range(49), 49, 50, 51, range(52, 100)]
    assert shown(RowOptions(context=0), {("before", 10)}) == [range(10), 10, range(11, 50), 50, range(51, 100)]
    assert shown(RowOptions(context=0, opened=[range(98, 100)]))[-3:] == [range(51, 98), 98, 99]
    assert shown(RowOptions(context=0), length=3, changed=(0, 2)) == [0, 1, 2]
    assert shown(RowOptions(context=None)) == list(range(100))


def test_a_long_diff_is_cut_but_around_its_notes_and_matches():
    short = RowOptions(context=None, most_rows=10)
    assert shown(short) == [*range(10), Cut(91, 10, None)]
    assert shown(short._replace(more=[10])) == [*range(20), Cut(81, 20, None)]
    around = [*range(10), Cut(17, 10, 17), *range(27, 34), Cut(67, 34, None)]
    assert shown(short, {("after", 30)}) == shown(short._replace(matches=frozenset({("after", 30)}))) == around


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

    web.do("dismiss-flag", on={"flag": re.search(r'data-flag="(\w+)"', web.get("/flags"))[1]})
    assert "Dismissed 1" in web.words("/flags") and "Test skipped" not in web.words("/turn")
    assert repo.json("report")[0]["flags"] == []


def test_an_attached_server_marks_only_what_was_listed_and_takes_over_from_a_dead_writer(repo):
    writer = repo.watch(quiet_window_ms=20)
    repo.edit("a.py", "seen\n")
    web = serve(repo)
    repo.edit("b.py", "unseen\n")
    web.do("mark-files", on={"url": "/session", "last_seq": 1})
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
    draft = web.draft(key, "Mend this", side="after", first=2, last=2)
    assert web.do("suggest", anchor=draft["target"])["records"][0]["text"].startswith("```suggestion\nwrong\n")
    for _ in range(2):  # As after an answer that was lost on its way.
        note = web.do("send-note", draft=draft, seen="")["records"][0]["id"]
    assert [each["body"] for each in repo.json("annotations")] == ["Mend this"]
    repo.edit("a.py", "zero\none\nright\nthree\n")
    web.sees("/notes", "code changed, now at a.py:3")
    assert re.search("wrong.*right", web.words(f"/notes/{note}").partition("Since this note")[2])
    operation, values = web.do("withdraw", note_id=note)["take_back"]
    assert "No notes yet" in web.words("/notes")
    web.do(operation, **values)
    assert re.search("Drafts 1 .* Mend this", web.words("/notes"))


def test_every_kind_of_change_has_its_pages_and_its_place_in_the_report(repo, tmp_path):
    def notebook(source):
        return json.dumps(
            {"nbformat": 4, "cells": [{"cell_type": "code", "source": [source], "outputs": []}]}, indent=1
        )

    function = "".join(f"    result_{number} = compute(argument, {number})\n" for number in range(8))
    files = {
        "moved_from.py": f"def work():\n{function}",
        "crlf.txt": "a\nb\n",
        "run.sh": "ls\n",
        "mixed.txt": "a\r\nb\r\n",
        "n.ipynb": notebook("1"),
    }
    for name, content in files.items():
        repo.write(name, content)
    web = serve(repo, max_render_bytes=20_000)
    repo.write("moved_from.py", "pass\n")
    repo.write("moved_to.py", f"import os\n\n\ndef work():\n{function}\n\n{'print(os.name)' * 60}\n")
    repo.write("crlf.txt", "a\r\nb")
    repo.write("n.ipynb", notebook("2"))
    repo.write("mixed.txt", "a\r\nnew \nb\r\n")
    repo.write("empty.txt", "")
    repo.write("wide.txt", "café\n".encode("utf-16"))
    repo.write("data.bin", b"\0\1\2")
    repo.write("large.txt", "a line\n" * 4000)
    repo.shell("chmod +x run.sh; mv a.py renamed.py; rm b.py; ln -s /etc/hostname link.png")
    wait_for(lambda: len(web.keys("/session")) == 13, lambda: web.keys("/session"))
    web.sees(
        "/session?at=" + str(next(row["change_seq"] for row in repo.changes() if "_to" in row["path"])), "moved from"
    )
    keys = web.keys("/session")
    expected = {
        "b.py": "alpha",
        "crlf.txt": "LF → CRLF",
        "mixed.txt": "new LF",
        "data.bin": "Binary file",
        "empty.txt": "An empty file",
        "large.txt": "Show it",
        "wide.txt": "café",
        "link.png": "symlink",
        "n.ipynb": "notebook cells",
        "renamed.py": "Only renamed",
        "run.sh": "Made executable",
    }
    for path, words in expected.items():
        for layout in ("", "split=1&ignore_whitespace=1&context=0"):
            assert words in web.words(f"/diff/{keys[path]}?{layout}"), (path, layout)
        web.note(keys[path], "About all of it")
    assert "3,000 more lines" in web.words(f"/diff/{keys['large.txt']}?expanded=1")
    assert "<img" not in web.get(f"/diff/{keys['link.png']}")
    for row in repo.changes():
        assert row["path"] in web.words(f"/file/{row['change_seq']}?blame=1")
        assert "Undo" in web.words(f"/undo?changes={row['change_seq']}")
    repo.run("report", "--html", "--to", tmp_path / "report.html")
    assert [path for path in keys if path not in (tmp_path / "report.html").read_text()] == []


def test_two_sessions_of_one_harness_are_told_apart_in_threads_reports_and_warnings(repo, tmp_path):
    web, first, second = serve(repo), Agent("claude", repo, "first"), Agent("claude", repo, "second")
    for agent, name in ((first, "a.py"), (second, "b.py")):
        agent.send("UserPromptSubmit", prompt=f"Change {name}")
        agent.writes(name, "changed\n")
    name = second.id[: len("claude:1a2b")]
    web.sees("/changes", f"by {name}")
    repo.run("annotate", 2, "-m", "Why?")

    web.sees("/notes", f"to {name}")
    web.sees("/notes", f"{name} gets it at its next step")
    web.sees("/undo?changes=2", f"{name} is working now")
    assert f"- Turn 2, `{name}`" in repo.run("report").out
    repo.run("report", "--html", "--to", tmp_path / "report.html")
    assert f"to {name}" in (tmp_path / "report.html").read_text()


def test_an_undo_is_yours_on_screens_and_the_operators_in_reports_and_was_not_asked(repo, terminal, tmp_path):
    web, agent = serve(repo), Agent("claude", repo)
    agent.send("UserPromptSubmit", prompt="Change a")
    agent.writes("a.py", "changed\n")
    agent.answers("Done.")
    repo.run("undo", 1)
    web.sees("/changes", "1 file by you")
    listed, _, feed = web.get("/changes").partition("<main>")
    assert (listed.count("Undo change 1"), feed.count("Undo change 1")) == (1, 1)
    assert "Turn 2 · you" in web.words("/turn") and "asked" not in web.get("/turn")
    assert re.search(r"Turn 2 · you · .*\n  \* Undo change 1", repo.run("turns").out)
    terminal(repo).sees("Undo change 1").press("2").sees("turn 2 you Undo")

    asked, _, done = repo.run("report").out.partition("## What the user did")
    assert "Change a" in asked and "Undo" not in asked and "- Turn 2: `Undo change 1`" in done
    repo.run("report", "--html", "--to", tmp_path / "report.html")
    asked, _, done = (tmp_path / "report.html").read_text().partition("What the user did")
    assert "Change a" in asked and "Undo change" not in asked and "Turn 2 · the user" in done


def test_sending_and_replies_have_the_terminals_words(repo):
    web, agent = serve(repo), Agent("claude", repo)
    repo.edit("a.py", "unheard\n")
    assert web.do("send-note", draft=web.draft(web.keys("/session")["a.py"], "Why?"))["message"].startswith(
        "Note saved. No agent"
    )
    agent.send("UserPromptSubmit", prompt="Change b")
    agent.writes("b.py", "one\ntwo\n")
    key = web.keys("/session")["b.py"]
    asking = [web.do("send-note", draft=web.draft(key, opener="ask-to-explain"))["message"] for _ in range(2)]
    assert asking[0] == "Sent to claude." and asking[1].startswith("You have sent that already")
    for number in (1, 2):
        web.do("save-draft", draft=(draft := web.draft(key, "Why?", side="after", first=number, last=number)))
    assert web.do("send-review")["message"] == "Sent 2 notes as one review."
    repo.reply(draft["id"], "Because.", agent.id)
    web.sees("/notes", "New reply b.py:2")
    assert "Notes 1 new" in web.words("/unreviewed")
    agent.send("PermissionRequest", **agent.shell("make deploy"))
    web.sees("/board", "$ make deploy")
    web.sees("/board", "4 open threads")


def test_a_total_is_whole_or_not_given(repo):
    repo.watch(quiet_window_ms=20)
    repo.edit("once.txt", "1\n")
    repo.edit("twice.txt", "1\n")
    repo.edit("twice.txt", "1\n2\n")

    async def totals():
        with closing(Launch(repo.path, None, None, resume=True).handle(Settings())) as handle:
            async with open_session(handle) as session:
                view = SessionView(session, await session.status(), lambda: None)
                before_counting = await list_scope(view, Address("/session"), patience=0)
                counting = asyncio.create_task(view.counting.run(lambda work: work))
                await view.counting.finished(PATIENCE_SECONDS)
                counting.cancel()
                return before_counting.total, (await list_scope(view, Address("/session"), patience=0)).total

    assert asyncio.run(totals()) == (None, (3, 0))


def test_a_turn_that_only_commits_is_in_the_feed(repo):
    web, agent = serve(repo), Agent("claude", repo)
    agent.send("UserPromptSubmit", prompt="Change a")
    agent.writes("a.py", "changed\n")
    agent.answers("Changed.")
    agent.send("UserPromptSubmit", prompt="Commit it")
    agent.runs("git commit -am Done", meanwhile=lambda: repo.git("commit", "-qam", "Done"))
    agent.answers("Committed.")
    web.sees("/changes", "Committed.")
    assert re.search("Turn 2 · claude Commit it .*Committed. Turn 1 · claude Change a", web.words("/changes"))
    assert "Commit it" not in web.words("/changes?filter=a.py")
    assert "This turn changed no file" in web.words("/turn")
    assert "Next ›" in web.words("/turn?turn=1") and "Undo…" not in web.words("/turn").partition("Commit it")[0]


def test_an_edit_by_hand_is_under_no_prompt_and_a_guess_reads_as_one_on_every_page(repo):
    web, agent = serve(repo), Agent("claude", repo)
    repo.edit("a.py", "by hand\n")
    agent.send("UserPromptSubmit", prompt="Only look")
    agent.answers("Looked.")
    web.sees("/changes", "Looked.")
    assert re.search("Only look.*Looked. No prompt M ?a.py", web.words("/changes"))

    agent.send("UserPromptSubmit", prompt="Test it")
    agent.runs("pytest", meanwhile=lambda: repo.edit("tests/test_x.py", SKIPPED))
    for path in ("/changes", "/turn", "/file/2", "/file/2?blame=1", "/flags", "/undo?turn=2"):
        web.sees(path, "probably claude")
        assert "by claude" not in web.words(path), path


def test_a_search_and_a_filter_go_along_to_other_tabs_and_reach_any_row(repo):
    web = serve(repo)
    repo.edit("long.py", numbered("value", 3000))
    repo.edit("cafe\u0301.py", "value_2500 = 0\n")
    page = web.get("/session?search=value_2500&filter=long")
    assert 'href="/unreviewed?filter=long&amp;search=value_2500"' in page
    assert '<span class="match">value_2500</span>' in page and "value_2000" not in page
    assert "value_1799" in web.words("/file/1?blame=1&line=1800")
    assert list(web.keys("/session?filter=caf%C3%A9")) == ["cafe\u0301.py"]
    assert 'data-unseen="1"' in web.request("GET", "/changes?filter=long", X_Refresh="seen=0").text
