"""`diffwalker flags`."""

from pathlib import Path

from diffwalker.base.paths import settings_path
from tests.agents.players import Agent
from tests.support.waiting import wait_for
from tools.flag_corpus.cases import diffs_of


def test_it_lists_what_is_present_and_with_all_what_is_not(repo):
    key = diffs_of("--- a\n+ghp_{{36}}")[0].document.new[0]
    repo.watch(quiet_window_ms=20)
    assert repo.run("flags").out == "No flags.\n"
    repo.edit("a.py", f"one\n{key}")
    repo.edit("a.py", "one\nimport two  # noqa\n")

    common = {"path": "a.py", "line": 2, "side": "after", "dismissed": False, "agent": None, "attribution": "none"}
    assert repo.json("flags", "--all") == [
        {"kind": "secret", "seq": 1, "detail": "GitHub token added", "present": False, **common},
        {"kind": "suppression", "seq": 2, "detail": "Check silenced with `noqa`", "present": True, **common},
    ]
    assert repo.run("flags").out.splitlines() == [
        "suppression  a.py:2 · change 2",
        "             Check silenced with `noqa`",
        "Not listed: 1 flag that the workspace no longer has. --all lists them.",
    ]


def test_it_follows_the_settings_and_names_a_bad_pattern(repo):
    repo.watch(quiet_window_ms=20)
    repo.edit("a.py", "print(1)  # noqa\n")
    settings = Path(settings_path())
    settings.parent.mkdir(parents=True, exist_ok=True)

    settings.write_text("[flags]\noff = ['suppression']\n[[flags.patterns]]\npattern = 'print\\('\nreason = 'Debug'\n")
    assert [(flag["kind"], flag["detail"]) for flag in repo.json("flags")] == [("custom", "Debug")]
    settings.write_text("[[flags.patterns]]\npattern = 'print('\n")
    assert "`print(` is not a regular expression" in repo.run("flags", expect=1).err


def test_it_lists_writes_that_are_not_recorded(repo, tmp_path):
    repo.write(".gitignore", ".env\nbuild/\n")
    repo.watch(quiet_window_ms=20)
    claude = Agent("claude", repo)
    for name in (".env", "build/out.txt", "../home/.bashrc"):
        repo.write(name, "x\n")
        claude.send("PostToolUse", **claude.edit(name))

    wait_for(lambda: len(repo.json("flags")) > 1)
    assert [(flag["path"], flag["detail"], flag["agent"]) for flag in repo.json("flags")] == [
        (".env", "Ignored secrets file written", claude.id),
        (str(tmp_path.resolve() / "home/.bashrc"), "Written outside the workspace", claude.id),
    ]
