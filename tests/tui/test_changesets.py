"""The views of files: session, turn and unreviewed."""

import json

import pytest


def test_the_session_is_net_and_can_be_rewound(repo, pane):
    screen = pane()
    repo.edit("a.py", "one\n2\nthree\n")
    repo.edit("src/new.py", "x\ny\n")
    repo.edit("b.py", "changed\n")
    repo.edit("b.py", "alpha\nbeta\n")
    screen.sees("#4").press("3").sees("2 files +3 −1", "▾ src/", "A new.py", "M a.py", without="b.py")
    screen.press(",").sees("3 files +", "as of #3", "M b.py").press(",", ",", ",").sees(
        "at the start", "No file differs"
    )
    screen.press(".").sees("as of #1", "+ 2").press("esc").sees("FOLLOWING", "2 files +", without="as of")
    screen.press("W").sees("▸ src/", "●", "b.py").press("G").sees("unchanged", "1   alpha")
    screen.press("1", "G", "w", "w", "R").sees("as of #2", "[3:session]")


def test_unreviewed_holds_only_what_is_new_even_after_a_commit(repo, pane):
    screen = pane()
    repo.edit("a.py", "one\nSEEN\nthree\n")
    repo.edit("b.py", "alpha\nSEEN\n")
    screen.sees("#2").press("4").sees("2 files +").press("r").sees("1 file +").press("r").sees(
        "Nothing is left to review"
    )
    repo.edit("a.py", "one\nSEEN\nFRESH\n")
    repo.commit()
    screen.sees("1 file +1 −1", "+ FRESH", "= committed", without=["+ SEEN", "b.py"])
    screen.press("3").sees("2 files +3 −3", "✓ b.py", "+ SEEN")


def test_a_commit_is_marked_in_a_repository_made_after_the_start(folder, terminal):
    screen = terminal(folder).sees("session start:")
    folder.edit("a.py", "one\n2\nthree\n")
    screen.sees("#1").press("3").sees("1 file +1 −1", without="= committed")
    folder.git("init", "-q", "-b", "main")
    folder.commit()
    screen.sees("· main", "= committed")


def test_a_diff_being_read_is_not_swapped_and_its_mark_covers_only_what_was_seen(repo, pane):
    screen = pane()
    repo.edit("a.py", "seen\n")
    screen.sees("#1").press("4").sees("unreviewed · last #1")
    repo.edit("a.py", "seen\nunseen\n")
    screen.sees("changed again", without="+ unseen").press("r")
    screen.sees("+ unseen", "1 1   seen", "That is left to review")


def test_a_turn_is_one_prompt_and_takes_notes(repo, pane):
    def hook(event, **details):
        payload = {"hook_event_name": event, "session_id": "s", "cwd": str(repo.path), **details}
        repo.run("hook", "claude", stdin=json.dumps(payload).encode())

    screen = pane().press("2").sees("No turns yet").press("esc")
    for prompt, names in (("Do both", ["a.py", "b.py"]), ("Again", ["a.py"])):
        hook("UserPromptSubmit", prompt=prompt)
        for name in names:
            call = {"tool_name": "Write", "tool_use_id": prompt + name, "tool_input": {"file_path": name}}
            hook("PreToolUse", **call)
            repo.edit(name, f"# {prompt}\n")
            hook("PostToolUse", **call)
    screen.sees("#3 by claude").press("2").sees("1 file +1 −1", "turn 2", "- # Do both")
    screen.press("<").sees("2 files +", "turn 1", "+ # Do both").press("x", "ctrl s").sees("sent to claude")
    assert repo.rows("SELECT scope, change_seq FROM annotations") == [{"scope": "turn 1", "change_seq": 1}]
    assert repo.run("diff", "--turn", 2, "--name-status").out == "M\ta.py\n"


@pytest.mark.parametrize("is_fixed_first", [True, False])
def test_the_fix_that_a_note_asked_for_replaces_the_diff_being_read(repo, pane, is_fixed_first):
    screen = pane()
    screen.edit("a.py", "one\ntwo\nthree\ntpyo\n")
    screen.press("4", "tab", "enter").type("Spelling")
    if not is_fixed_first:
        screen.press("ctrl s").sees("1 note waiting", without="open thread")
    repo.edit("a.py", "one\ntwo\nthree\ntypo\n")
    if is_fixed_first:
        screen.sees("changed again").press("ctrl s")
    screen.sees("+ typo", without=["+ tpyo", "changed again"])
