"""The browser runs the very operations that the pane does."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from html import unescape
from pathlib import Path

import diffwalker.web
from diffwalker.operations.declaration import operations
from diffwalker.review.keys import Keymap
from diffwalker.web.commands import LEFT_OUT
from tests.agents.players import Agent
from tests.review.headless import HeadlessReview
from tests.support.workspace import Workspace
from tests.web.browsing import SKIPPED, numbered
from tests.web.client import serve

# The operations that no page runs, each with the reason.
NOT_RUN_BY_A_PAGE = {
    "blame_file": "Pages draw blame beside a diff, from `origins_in`.",
    "changeset": "It is the list of files that each view draws.",
    "flags": "The Flags page draws them as they are found, from `FlagLoader`.",
    "list_turns": "The feed has each turn as a heading, and the Turn page goes through them.",
    "mark_paths": "A page marks the diffs that it showed, and never a path.",
    "outline": "Pages draw it beside a diff, from `outline_of_deltas`.",
    "preview_restore": "It drops a file's later changes, so only the command offers it. Pages undo.",
    "report": "It is a file to be shared, which the command writes.",
    "restore": "As `preview_restore`.",
}
# How the code of the web view names an operation that it runs.
_RUNS = r'(post|opened|noteOn)\("{0}"|(data-do|operation)="{0}"|await {0}\('


def test_no_operation_or_action_is_missing_from_the_browser_without_a_reason():
    files = (path for path in Path(diffwalker.web.__file__).parent.rglob("*") if path.suffix in (".py", ".js", ".html"))
    source = "\n".join(path.read_text() for path in files)
    own = {name for name, each in operations().items() if "browser" in each.custom and not each.not_in_browser}
    assert {name for name in own if not re.search(_RUNS.format(name), source)} == NOT_RUN_BY_A_PAGE.keys()
    # Any other action of the pane is in the palette, where a test in a browser finds its code.
    assert LEFT_OUT.keys() <= Keymap({}).actions.keys()


def plan_of(web, path):
    """The operation and the arguments that the button of a plan's page sends."""
    operation, values = re.search(r'data-operation="(\w+)".*?data-with="([^"]*)"', web.get(path), re.DOTALL).groups()
    return operation, json.loads(unescape(values))


def test_a_repeated_request_to_write_acts_once(repo):
    web = serve(repo)
    repo.edit("a.py", "one\ntwo\nthree\nfour\n")
    operation, values = plan_of(web, "/undo?changes=1")
    with ThreadPoolExecutor() as pool:
        statuses = sorted(pool.map(lambda _: web.post(operation, values).status, range(3)))
    assert statuses == [200, 409, 409] and web.post(operation, values | {"plan_id": None}).status == 400
    assert (repo.path / "a.py").read_text() == "one\ntwo\nthree\n" and len(repo.changes(at_least=2)) == 2


def test_the_undo_of_a_turn_has_true_words_every_diff_and_a_way_past_a_conflict(repo):
    web, agent = serve(repo), Agent("claude", repo)
    agent.send("UserPromptSubmit", prompt="Only look")
    agent.answers("Looked.")
    agent.send("UserPromptSubmit", prompt="Write many")
    names = [f"many_{number:02}.py" for number in range(24)]
    call = agent.shell("; ".join(f"echo > {name}" for name in names))
    agent.send("PreToolUse", **call)
    for name in names:
        repo.write(name, f"in {name}\n")
    repo.changes(at_least=24)
    agent.send("PostToolUse", **call)
    agent.answers("Wrote.")
    repo.edit("many_00.py", "mine now\n")
    assert "Turn 1 changed no file" in web.request("GET", "/undo?turn=1").text.capitalize()
    web.sees("/undo?turn=2", "Undo in the other 23 files")
    page = web.get("/undo?turn=2")
    assert "in many_23.py" in web.words("/diff/" + re.findall(r'data-key="([\w-]+)"', page)[-1])
    together = unescape(re.search(r'href="([^"]*)">Undo it together', page)[1])
    assert "Undo in 24 files" in web.words(together)
    operation, values = plan_of(web, "/undo?turn=2")
    web.do(operation, **values)
    assert [name for name in names if (repo.path / name).exists()] == ["many_00.py"]


def test_a_flag_is_listed_once_and_stays_the_agents_through_an_undo_and_a_redo(repo):
    web, agent = serve(repo), Agent("claude", repo)
    agent.send("UserPromptSubmit", prompt="Skip it")
    agent.writes("test_c.py", SKIPPED)
    agent.answers("Skipped.")
    for changes, path in enumerate(("/undo?turn=1", "/redo"), 2):
        operation, values = plan_of(web, path)
        web.do(operation, **values)
        repo.changes(at_least=changes)
    web.sees("/flags", "In the workspace 1")
    assert re.findall("Test skipped.*?(by \\w+)", web.words("/flags")) == ["by claude"]


def test_files_that_were_only_formatted_are_one_row(repo):
    for name in "xyz":
        repo.write(f"{name}.py", f"{name} = [1,2]\n")
    web = serve(repo)
    for name in "xy":
        repo.edit(f"{name}.py", f"{name} = [1, 2]\n")
    repo.edit("z.py", "z = [1, 3]\n")
    web.sees("/session", "2 files, formatting only")
    assert list(web.keys("/session")) == ["z.py"] and len(web.keys("/session?formatted=1")) == 3


def set_scene(workspace):
    workspace.write("a.py", numbered("value", 30))
    workspace.git("init", "-q", "-b", "main")
    workspace.git("config", "user.name", "Operator")
    workspace.git("config", "user.email", "operator@example.invalid")
    workspace.commit()
    return Agent("claude", workspace)


def work(agent):
    agent.send("UserPromptSubmit", prompt="Change things")
    agent.writes("a.py", numbered("value", 30).replace("= 2\n", "= 200\n").replace("= 25\n", "= 250\n"))
    agent.writes("b.py", "new\n")
    agent.writes("test_c.py", SKIPPED)


def stored(workspace):
    """What the operations left, less ids and times."""
    note = "change_seq, path, line_side, line_start, line_end, selected_text, body, scope, review_summary"
    queries = [
        f"SELECT {note}, resolved_at NOT NULL resolved, reply_to NOT NULL is_reply FROM annotations ORDER BY rowid",
        "SELECT target, body FROM drafts WHERE discarded_at IS NULL",
        "SELECT * FROM reviewed_marks ORDER BY path",
        "SELECT change_seq, path, after_version_id, attributed_to, turn FROM file_changes",
    ]
    tables = [[{k: v for k, v in row.items() if not k.endswith("_at")} for row in workspace.rows(q)] for q in queries]
    (row,) = [row for row in workspace.json("board") if row["workspace"] == str(workspace.path)]
    return tables, workspace.git("log", "--format=%T %B"), [agent["paused"] for agent in row["agents"]]


def in_the_pane(workspace):
    agent, review = set_scene(workspace), HeadlessReview(workspace)
    work(agent)
    review.until(lambda: review.state.flags.open)
    review.do("next_flag", "dismiss_flag", "older", "explain", "send", "explain", "send")
    review.do("reviewed_row")
    review.call(review.controller.go_to_change(1))
    review.do("previous_hunk", "reviewed_hunk", "annotate", "'Why so much?", "live")
    review.until(lambda: review.state.drafts)
    review.do("send_review", "'One thing", "send", "pause", "unreviewed", "commit", "'Reviewed work", "send")
    review.until(lambda: "Committed" in review.said)
    review.do("session", "bottom", "restore", "restore")
    workspace.changes(at_least=4)
    review.stop()


def in_the_browser(workspace):
    agent = set_scene(workspace)
    web = serve(workspace)
    work(agent)
    web.sees("/flags", "In the workspace 1")
    keys = web.keys("/changes")
    web.do("dismiss-flag", on={"flag": re.search(r'data-flag="(\w+)"', web.get("/flags"))[1]})
    for _ in range(2):
        web.do("send-note", draft=web.draft(keys["b.py"], opener="ask-to-explain", side="after", first=1, last=1))
    web.do("mark-files", on={"key": keys["b.py"]})
    edits = json.loads(unescape(re.search(r'data-edits="([^"]*)"', web.get(f"/diff/{keys['a.py']}"))[1]))
    web.do("mark-hunks", on={"key": keys["a.py"]}, edits=edits)
    web.do("save-draft", draft=web.draft(keys["a.py"], "Why so much?", side="before", first=26, last=26))
    web.do("send-review", summary="One thing")
    web.do("toggle-pause")
    operation, values = plan_of(web, "/commit?reviewed=1")
    web.do(operation, **values, messages=["Reviewed work"])
    operation, values = plan_of(web, "/undo?changes=3")
    web.do(operation, **values)
    workspace.changes(at_least=4)


def test_the_pane_and_the_browser_leave_the_same_records(tmp_path, launcher):
    with Workspace(tmp_path / "pane", launcher) as pane, Workspace(tmp_path / "browser", launcher) as browser:
        in_the_pane(pane)
        in_the_browser(browser)
        (notes, _, marks, changes), log, paused = in_pane = stored(pane)
        assert (len(notes), len(marks), len(changes), log.count(b"Reviewed work"), paused) == (2, 3, 4, 1, [True])
        assert stored(browser) == in_pane
