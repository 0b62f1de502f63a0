"""Installing and removing hooks."""

import hashlib
import json
import os
import re
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest

from diffwalker.agents.plugin_text import plugin_for
from diffwalker.agents.setup import HookFile, McpFile, installed, worktrees_without_hooks
from diffwalker.base.errors import WalkError
from tests.agents.players import HARNESSES, Agent

THEIRS = {"type": "command", "command": "echo diffwalker hook claude is nice"}


def files_in(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.path.rglob("*")}


def commands(text, event):
    return [handler["command"] for group in json.loads(text)["hooks"][event] for handler in group["hooks"]]


@pytest.mark.parametrize("harness", HARNESSES)
def test_setup_is_invisible_to_git_repeatable_and_leaves_nothing_behind(repo, harness):
    before = files_in(repo)
    file = HookFile(harness, repo.path)

    assert file.install() and installed(repo.path) == [harness]
    assert repo.git("--no-optional-locks", "status", "--porcelain") == b""
    once = files_in(repo)
    assert not file.install() and files_in(repo) == once
    assert file.remove() and not file.remove()
    assert files_in(repo) == before and installed(repo.path) == []


def test_command_previews_installs_and_removes(repo):
    before = files_in(repo)
    preview = repo.run("setup", "codex", "--print").out
    assert files_in(repo) == before

    (repo.path / "src").mkdir()
    said = repo.run("setup", "codex", cwd=repo.path / "src").out
    assert ".codex/hooks.json" in said and "approve" in said
    assert (repo.path / ".codex/hooks.json").read_text() == preview

    assert "Removed" in repo.run("setup", "codex", "--remove").out
    assert "claude, codex, gemini, opencode" in repo.run("setup", "emacs", expect=2).err


@pytest.mark.parametrize(("harness", "event"), [("claude", "Stop"), ("codex", "Stop"), ("gemini", "AfterAgent")])
def test_installed_command_works_without_path_and_after_an_uninstall(room, folder, harness, event):
    agent = Agent(harness, folder)
    room.post("Found you", to=agent)
    command = commands(HookFile(harness, folder.path).preview(), event)[0]

    def run(line):
        options = {"input": agent.payload("Stop"), "env": os.environ | {"PATH": "/nowhere"}, "capture_output": True}
        return subprocess.run(line, shell=True, check=True, **options).stdout

    assert b"Found you" in run(command)
    assert run(command.replace("/diffwalker", "/uninstalled")) == b""


def test_codex_command_is_the_one_that_users_have_approved(folder):
    hooks = json.loads(HookFile("codex", folder.path).preview())["hooks"]

    command = f"{shutil.which('diffwalker')} hook codex || true"
    assert hooks["PreToolUse"] == [{"hooks": [{"type": "command", "command": command, "timeout": 10}]}]


def test_other_settings_survive_with_their_layout_mode_and_link(folder, tmp_path):
    settings = {"env": {"NAME": "Zoë"}, "hooks": {"Stop": [{"hooks": [THEIRS]}], "Other": [], "enabled": True}, "z": 1}
    original = json.dumps(settings, indent="\t", ensure_ascii=False) + "\n"
    kept = tmp_path / "dotfiles.json"
    kept.write_text(original)
    kept.chmod(0o600)
    (folder.path / ".claude").mkdir()
    (folder.path / ".claude/settings.local.json").symlink_to(kept)
    file = HookFile("claude", folder.path)

    file.install()
    assert commands(kept.read_text(), "Stop")[0] == THEIRS["command"] and file.is_installed()
    file.remove()

    assert kept.read_text() == original and kept.stat().st_mode & 0o777 == 0o600 and file.path.is_symlink()


def test_hooks_of_an_older_installation_are_replaced_in_place(folder):
    old = {"type": "command", "command": "'/old place/bin/diffwalker' hook codex || true"}
    groups = [{"hooks": [old]}, {"hooks": [THEIRS, old]}]
    path = folder.write(".codex/hooks.json", json.dumps({"hooks": {"Stop": groups, "Gone": [{"hooks": [old]}]}}))

    HookFile("codex", folder.path).install()

    ours, theirs = commands(path.read_text(), "Stop")
    assert ours.endswith("hook codex || true") and theirs == THEIRS["command"]
    assert "old place" not in path.read_text() and "Gone" not in path.read_text()


@pytest.mark.parametrize(
    "content",
    [
        b'{"a": 1 "b": 2}',
        b'{"a": }',
        b"{",
        b"[]",
        b'{"hooks": []}',
        b'{"hooks": {"AfterTool": 1}}',
        b'{"a": 1, "a": 2}',
        b"\xff",
    ],
)
def test_settings_that_cannot_be_edited_safely_are_left_alone(folder, content):
    path = folder.write(".gemini/settings.json", content)

    with pytest.raises(WalkError, match=r"left alone.*--print"):
        HookFile("gemini", folder.path).install()
    assert path.read_bytes() == content and installed(folder.path) == []


@pytest.mark.parametrize(
    "original",
    [
        "{ // mine\n}",
        '// Top\n{\n    "theme": "dark", // why\n    /* a, b */ "url": "http://x" // last\n}\n',
        '\ufeff{\r\n\t"hooks": {\r\n\t\t// Theirs\r\n\t\t"AfterTool": [\r\n'
        '\t\t\t{"hooks": []} // one\r\n\t\t]\r\n\t}\r\n}',
        '{"a":1.0,"b":"\\u00e9"}',
    ],
)
def test_comments_and_layout_survive_installing_and_removing(folder, original):
    path = folder.write(".gemini/settings.json", original)
    hooks, server = HookFile("gemini", folder.path), McpFile("gemini", folder.path)

    assert hooks.install() and server.install() and not hooks.install() and hooks.is_installed()
    text = path.read_bytes().decode()
    assert all(comment in text for comment in re.findall(r"// \w+|/\*.*\*/", original))
    assert "AfterAgent" in json.loads(re.sub(r"(?<!:)//.*|/\*.*\*/", "", text.lstrip("\ufeff")))["hooks"]
    assert server.remove() and hooks.remove()
    assert path.read_bytes().decode() == original


def test_a_comma_after_the_last_item_is_read(folder):
    path = folder.write(".opencode/opencode.json", '{\n  "list": [1, 2,],\n  "theme": "x",\n}\n')

    assert McpFile("opencode", folder.path).install()
    assert '"list": [1, 2,],\n  "theme": "x",\n  "mcp": {' in path.read_text()


def test_what_the_user_added_to_our_own_entries_stays(folder):
    program = shutil.which("diffwalker")
    config = folder.write(
        ".codex/config.toml",
        '[mcp_servers.diffwalker]\ncommand = "/old/diffwalker"\nargs = ["mcp", "--agent", "me"]\n'
        'enabled = false # Off\n\n[mcp_servers.diffwalker.env]\nKEY = "1"\n',
    )
    handler = {"type": "command", "command": "DEBUG=1 /old/diffwalker hook codex 2>>log || true", "timeout": 99}
    hooks = folder.write(".codex/hooks.json", json.dumps({"hooks": {"Stop": [{"matcher": "x", "hooks": [handler]}]}}))

    folder.run("setup", "codex", "--mcp")

    server = tomllib.loads(config.read_text())["mcp_servers"]["diffwalker"]
    assert (server["command"], server["args"], server["env"]) == (program, ["mcp", "--agent", "me"], {"KEY": "1"})
    assert "enabled = false # Off" in config.read_text()
    updated = handler | {"command": f"DEBUG=1 {program} hook codex 2>>log || true"}
    assert json.loads(hooks.read_text())["hooks"]["Stop"] == [{"matcher": "x", "hooks": [updated]}]


def test_print_shows_what_to_add_to_settings_that_cannot_be_parsed(folder):
    folder.write(".gemini/settings.json", "{ mine }")

    done = folder.run("setup", "gemini", "--print")

    assert "left alone" in done.err and commands(done.out, "AfterTool")


def test_somebody_elses_plugin_is_neither_replaced_nor_removed(folder):
    path = folder.write(".opencode/plugins/diffwalker.js", "export default {}\n")
    file = HookFile("opencode", folder.path)

    for action in (file.install, file.remove):
        with pytest.raises(WalkError, match="somebody else's"):
            action()
    assert path.read_text() == "export default {}\n"


def test_edits_to_our_plugin_are_never_lost(folder):
    file = HookFile("opencode", folder.path)
    edited = plugin_for(["/old/diffwalker"]).replace("TIMEOUT_MS = 10000", "TIMEOUT_MS = 5")
    path = folder.write(".opencode/plugins/diffwalker.js", edited)

    assert file.install() and not file.install()
    assert path.read_text() == edited.replace("/old/diffwalker", shutil.which("diffwalker"))
    assert "edits of yours" in folder.run("setup", "opencode", "--remove", expect=1).err
    assert "TIMEOUT_MS = 5" in path.read_text()

    path.write_text(wrapped := plugin_for(["env", "DEBUG=1", "/old/diffwalker"]))
    assert not file.install() and path.read_text() == wrapped

    path.write_text(earlier := edited.replace("// Version ", "// Version 0"))
    assert "edits of yours" in folder.run("setup", "opencode", expect=1).err
    assert path.read_text() == earlier


@pytest.mark.parametrize("program", ['["/old/diffwalker"]', '["/old/python", "-P", "-m", "diffwalker"]'])
def test_an_earlier_plugin_that_nobody_edited_is_replaced(folder, program):
    mark, rest = "// Written by `diffwalker setup opencode`\n", 'const [PROGRAM, ...ARGUMENTS] = ["diffwalker"]\n'
    version = hashlib.sha256((mark + rest).encode()).hexdigest()[:16]
    earlier = f"{mark}// Version {version}\n" + rest.replace('["diffwalker"]', program)
    path = folder.write(".opencode/plugins/diffwalker.js", earlier)
    file = HookFile("opencode", folder.path)

    assert file.install() and path.read_text() == plugin_for([shutil.which("diffwalker")])
    assert file.remove() and not path.exists()


def test_tracked_settings_are_refused_and_the_user_file_serves_instead(repo):
    repo.write(".gemini/settings.json", "{}\n")
    repo.commit()

    assert "diffwalker setup gemini --user" in repo.run("setup", "gemini", expect=1).err
    repo.run("setup", "gemini", "--user")
    assert f"{Path.home()}/.gemini/settings.json already has" in repo.run("setup", "gemini").out

    assert repo.git("status", "--porcelain") == b"" and installed(repo.path) == ["gemini"]


def test_linked_worktree_gets_its_own_hooks_except_for_codex(repo, tmp_path):
    linked = repo.path.parent / "linked"
    repo.git("worktree", "add", "-q", str(linked))
    for harness, workspace in (("codex", linked), ("claude", linked), ("claude", repo.path)):
        HookFile(harness, workspace).install()
    HookFile("claude", repo.path).remove()

    assert (repo.path / ".codex/hooks.json").exists() and not (linked / ".codex").exists()
    assert (installed(linked), installed(repo.path)) == (["claude", "codex"], ["codex"])
    assert repo.git("status", "--porcelain") == repo.git("-C", linked, "status", "--porcelain") == b""


def test_user_file_follows_the_harness_own_variable(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", str(tmp_path / "codex"))

    HookFile("codex", None).install()

    assert (tmp_path / "codex/hooks.json").exists() and installed(folder.path) == ["codex"]


@pytest.mark.parametrize("harness", HARNESSES)
def test_mcp_server_is_registered_invisibly_and_leaves_nothing_behind(repo, harness):
    before = files_in(repo)
    hooks, server = HookFile(harness, repo.path), McpFile(harness, repo.path)

    assert hooks.install() and server.install() and not server.install()
    assert shutil.which("diffwalker") in server.path.read_text() and hooks.is_installed()
    assert repo.git("--no-optional-locks", "status", "--porcelain") == b""
    assert hooks.remove() and server.remove() and files_in(repo) == before


def test_other_servers_and_comments_stay_as_they_were(folder):
    theirs = '# Mine\nmodel = "x"\n\n[mcp_servers.other]\ncommand = "other" # Kept\n'
    later = "\n# About the next\n[tui]\nanimations = false\n"
    config = folder.write(".codex/config.toml", theirs)
    claudes = folder.write(".mcp.json", '{\n  "mcpServers": {\n    "other": {}\n  }\n}\n')

    for harness in ("codex", "claude"):
        folder.run("setup", harness, "--mcp")
    assert list(tomllib.loads(config.read_text())["mcp_servers"]) == ["other", "diffwalker"]
    assert json.loads(claudes.read_text())["mcpServers"]["diffwalker"]["args"] == ["mcp"]
    config.write_text(config.read_text() + later)
    for harness in ("codex", "claude"):
        folder.run("setup", harness, "--remove")

    assert config.read_text() == theirs + later
    assert json.loads(claudes.read_text()) == {"mcpServers": {"other": {}}} and installed(folder.path) == []
    config.write_text("mcp_servers = { other = { command = 'x' } }\n")
    with pytest.raises(WalkError, match="left alone"):
        McpFile("codex", folder.path).install()


def test_setup_and_doctor_point_to_user_where_there_are_worktrees(repo):
    repo.git("worktree", "add", "-q", "../other")

    assert "1 other worktree. `diffwalker setup claude --user`" in repo.run("setup", "claude").out
    assert "`diffwalker setup claude --user`" in repo.run("doctor", expect=None).out
    assert "--user" not in repo.run("setup", "codex").out


def test_bare_repository_is_not_counted_as_a_worktree_without_hooks(repo):
    bare, only = repo.path.parent / "bare.git", repo.path.parent / "only"
    repo.git("clone", "-q", "--bare", ".", str(bare))
    repo.git("-C", bare, "worktree", "add", "-q", only)

    assert worktrees_without_hooks("claude", only) == 0


def test_setup_with_no_argument_offers_what_is_installed(repo, terminal, tmp_path, monkeypatch):
    programs = tmp_path / "bin"
    programs.mkdir()
    for name in ("diffwalker", "git"):
        (programs / name).symlink_to(shutil.which(name))
    monkeypatch.setenv("PATH", str(programs))
    assert "No coding agent" in repo.run("setup", expect=2).err
    for name in ("codex", "gemini"):
        (programs / name).touch(0o755)

    assert "`diffwalker setup gemini` connects it" in repo.run("setup").out and installed(repo.path) == []
    screen = terminal(repo, "setup", program="diffwalker").sees("Codex is installed").type("n\r")
    screen.sees("Gemini CLI is installed").type("\r").sees("Installed")
    assert installed(repo.path) == ["gemini"]
