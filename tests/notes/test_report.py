"""`report`: what it tells, and that nobody's words become markup."""

from markdown_it import MarkdownIt

from diffwalker.flags.flag import Flag, RecordedFlag
from diffwalker.model.changes import NOBODY, Attribution, Turn
from diffwalker.model.notes import Note, NoteAnchor, Position, Reply
from diffwalker.model.story import AgentNames, LastTest, StoryEntry
from diffwalker.operations.report import Report, for_other_readers
from tests.agents.players import Agent
from tests.support.waiting import wait_for

HOSTILE = "``` `x` <img src=x> [a](http://b) @team\n# Title\n````\n</pre>\x1b[2J"


def test_a_report_has_the_files_and_how_each_thread_ended(folder, tmp_path):
    folder.watch()
    folder.edit("a.py", "one\nTWO\nthree\n")
    token = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
    (note,) = folder.json("annotate", 1, "--lines", 2, "-m", f"Use {token}")
    folder.run("reply", note["id"], "Fixed.", "--agent", "bob")
    done = folder.run("report")
    assert "1 file changed, +1 -1. 1 thread: 0 resolved, 1 open." in done.out
    assert "- `a.py`: modified, +1 -1" in done.out
    assert "### 1. `a.py:2`: open, replied, code unchanged" in done.out
    assert "`bob` replied:\n\n```text\nFixed.\n```" in done.out
    assert "Masked 1 secret" in done.err and token not in done.out
    saved = tmp_path / "report.md"
    for _ in range(2):
        folder.run("report", "--to", saved)
    assert saved.read_text() == done.out
    assert "is not a report" in folder.run("report", "--to", "a.py", expect=1).err


def test_a_report_has_the_open_flags_the_last_test_and_the_commits(repo):
    repo.watch(quiet_window_ms=20)
    (empty,) = repo.json("report")
    assert (empty["flags"], empty["last_test"], empty["commits"]) == ([], None, [])
    agent, skipped = Agent("claude", repo), "@pytest.mark.skip\ndef test_a():\n    assert a()\n"
    agent.send("UserPromptSubmit", prompt="Get the tests to pass")
    agent.writes("tests/test_a.py", skipped)
    agent.writes("tests/test_b.py", skipped)
    agent.writes("tests/test_b.py", skipped.partition("\n")[2])
    agent.runs("pytest -q", exit_code=1)
    repo.git("add", "-A")
    repo.git("commit", "-qm", "Skip a test")
    wait_for(lambda: (report := repo.json("report")[0])["commits"] and report["last_test"])

    (report,) = repo.json("report")
    assert [(flag["kind"], flag["path"], flag["line"]) for flag in report["flags"]] == [("test", "tests/test_a.py", 1)]
    assert (report["last_test"]["command"], report["last_test"]["ok"]) == ("pytest -q", False)
    assert "Last test or build: `pytest -q`: failed (exit 1)" in report["markdown"]
    assert "## Open flags\n\n- test, `tests/test_a.py:1` in change 1: `` Test skipped" in report["markdown"]
    assert f"## Commits\n\n- `{report['commits'][0]['id'][:7]}` `Skip a test`" in report["markdown"]


def test_a_pull_request_tells_of_the_branch_and_no_report_repeats_a_secret_from_a_file(repo):
    repo.git("checkout", "-qb", "shop")
    repo.write("earlier.py", "1\n")
    repo.commit()
    repo.watch(quiet_window_ms=20)
    agent, key = Agent("claude", repo), "q7Zk2LmX9vRt4BnW8cYp3HdF6sJa1GuE"
    agent.send("UserPromptSubmit", prompt="Add the shop")
    agent.writes("shop.py", f'SHOP_API_KEY = "{key}"\n')
    agent.runs(f"pytest -k {key}")
    agent.answers(f"It uses {key} now.")
    repo.commit()
    for prompt, name in (("Try something", "undone.py"), ("Start the cart", "cart.py")):
        agent.send("UserPromptSubmit", prompt=prompt)
        agent.writes(name, "1\n")
        agent.answers("Done.")
    repo.run("undo", "--turn", 2)
    repo.run("annotate", "shop.py:1", "-m", "Read it from the environment.")

    asked, done, tested, still_open = repo.run("report", "--pr").out.split("\n## ")
    assert "Add the shop" in asked and "(not committed yet):\n\n```text\nStart the cart" in asked
    assert "Try something" not in asked
    assert "It uses [masked] now." in done and "2 commits" in done and "- `earlier.py` +1 -0" in done
    assert "`pytest -k [masked]`: passed" in tested
    assert all(words in still_open for words in ("Flag (secret)", "from the environment", "Not committed: `cart.py`"))
    for options in ((), ("--json",), ("--pr", "--json")):
        assert key not in repo.run("report", *options).out


def test_lost_work_of_the_operator_is_not_yours_to_a_reader():
    detail = f"erased 2 uncommitted lines from change 3 ({Attribution('hook', 'human:root').label})"
    flag = for_other_readers(Flag("lost-work", "a.py", "before", 1, detail, frozenset()))
    assert flag.detail.endswith("(by the user)")


def test_prompts_names_notes_and_replies_stay_text():
    target = NoteAnchor(1, 1, HOSTILE, None, None)
    replies = (Reply("r", HOSTILE, HOSTILE, 0),)
    note = Note("n", target, HOSTILE, "human:operator", 0, None, 0, replies=replies, review="v", summary=HOSTILE)
    report = Report([Turn("k", HOSTILE, HOSTILE, 1)], [], [(note, Position("changed", "`" + HOSTILE))], 0, AgentNames())
    entry = StoryEntry("k", "command", 0, HOSTILE, output="<img src")
    flag = RecordedFlag(Flag("custom", HOSTILE, "after", 1, HOSTILE, frozenset()), 1, NOBODY, True)
    report = report._replace(flags=[flag], last_test=LastTest(entry, 0, HOSTILE), commits=[entry])
    html = MarkdownIt().render(report.markdown)
    assert "What was asked" in html
    assert [html.count(tag) for tag in ("<img", "<a ", "<h1>", "<pre>", "\x1b")] == [0, 0, 1, 3, 0]
