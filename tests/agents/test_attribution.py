"""From a hook's event to the credit in the journal, through a real writer."""

from tests.agents.players import HARNESSES, Agent
from tests.support.waiting import wait_for


def credit(folder, path):
    row = [row for row in folder.changes() if row["path"] == path][-1]
    return row["attribution_kind"], row["attributed_to"]


def wait_for_credit(folder, path, kind, agent):
    wait_for(lambda: credit(folder, path) == (kind, agent.id), folder.changes)


def test_edit_is_credited_whether_its_event_comes_before_or_after_the_batch_closes(folder):
    folder.watch()
    for harness in HARNESSES:
        agent = Agent(harness, folder)
        early, late = agent.edit(f"{harness}_early.py"), agent.edit(f"{harness}_late.py")

        agent.send("PreToolUse", **early)
        row = folder.edit(f"{harness}_early.py", f"early {harness}\n")
        assert (row["attribution_kind"], row["attributed_to"]) == ("hook", agent.id)
        assert row["tool_call_id"] == early.get("tool_use_id", row["tool_call_id"]) is not None
        agent.send("PostToolUse", **early)

        assert folder.edit(f"{harness}_late.py", f"late {harness}\n")["attribution_kind"] == "none"
        agent.send("PostToolUse", **late)
        wait_for_credit(folder, f"{harness}_late.py", "hook", agent)


def test_edit_during_a_lone_shell_call_is_inferred(folder):
    folder.watch()
    for harness in HARNESSES:
        agent = Agent(harness, folder)
        call = agent.shell()
        agent.send("PreToolUse", **call)
        row = folder.edit(f"{harness}.py", f"{harness}\n")
        agent.send("PostToolUse", **call)

        assert (row["attribution_kind"], row["attributed_to"]) == ("inferred", agent.id)


def test_two_agents_at_once_get_their_own_edits_and_no_guess(folder):
    one, other = Agent("claude", folder, "one"), Agent("claude", folder, "other")
    folder.watch()
    for agent, name in ((one, "a.py"), (other, "b.py")):
        agent.send("PreToolUse", **agent.edit(name))
        agent.send("PreToolUse", **agent.shell())

    folder.shell("echo 1 > a.py; echo 2 > b.py; echo 3 > c.py")
    folder.changes(at_least=3)

    assert [credit(folder, name) for name in ("a.py", "b.py", "c.py")] == [
        ("hook", one.id),
        ("hook", other.id),
        ("none", None),
    ]


def test_edit_made_while_the_agent_asks_permission_is_not_its_own(folder, claude):
    folder.watch()
    claude.send("PreToolUse", **claude.edit("a.py"))
    claude.send("PermissionRequest")

    assert folder.edit("a.py", "by the operator\n")["attributed_to"] is None


def test_annotation_goes_to_the_agent_who_made_the_change(folder):
    author, bystander = Agent("codex", folder), Agent("claude", folder)
    folder.watch()
    call = author.edit("a.py")
    author.send("PreToolUse", **call)
    bystander.send("UserPromptSubmit", prompt="Something else")
    change = folder.edit("a.py", "one\n2\nthree\n")

    folder.run("annotate", change["change_seq"], "--lines", "2-2", "-m", "Why a digit?")

    assert bystander.hears("Stop") == ""
    assert folder.rows("SELECT read_at FROM annotations") == [{"read_at": None}]
    heard = author.hears("PostToolUse", **call)
    assert "a.py:2" in heard and "Why a digit?" in heard
    wait_for(lambda: folder.rows("SELECT 1 FROM annotations WHERE read_at NOT NULL AND delivered_to = ?", author.id))
