"""What scripts may rely on. Add to these lists; never take from them."""

import re

import pytest
from typer.main import get_command

from diffwalker.base.settings import Settings
from diffwalker.cli.app import app
from diffwalker.review.keys import SECTIONS
from diffwalker.web.address import Address
from diffwalker.web.app import build_app
from diffwalker.web.site import Site
from tests.support.mcp import talk

FLAGS = {
    "walk": """--room --store --resume --archive --force --base --all --fresh --eager --split --web --port --open
        --version""",
    "watch start": "--room --store --resume --archive --force --base --all --background",
    "watch stop": "--room --store --all",
    "watch restart": "--room --store",
    "watch reset": "--room --store --archive --force --base",
    "watch status": "--room --store --all --json",
    "watch gc": "--room --store --stores --json",
    "watch archive": "--room --store --to --json",
    "board": "--json",
    "log": "--after --path --by --follow -f --json",
    "show": "--before --after --json",
    "diff": "--since --until --turn --by --reviewed --path --name-status --stat --json",
    "restore": "--after --force",
    "undo": "--lines --old-lines --turn --by --since --path --guessed --dry-run --partial --json",
    "redo": "--dry-run --partial --json",
    "blame": "-L --agent-trace --json",
    "export": "--at --json",
    "bisect": "--good --bad --timeout --link-ignored --json",
    "watch undo-reset": "--room --store",
    "forget": "--room --store --json",
    "flags": "--all --json",
    "turns": "--search --json",
    "send": "-m --message --json",
    "withdraw": "--json",
    "resolve": "--json",
    "reopen": "--json",
    "mcp": "--agent",
    "annotate": "--draft --lines --side --to -m --message --json",
    "annotations": "--drafts --retry --to --json",
    "inbox": "--agent --wait --json",
    "reply": "--operator --draft --agent --json",
    "setup": "--print --remove --user --mcp --always-on",
    "hook": "--wait",
    "context": "--json",
    "context show": "--json",
    "context refresh": "--json",
    "context set": "--expect-revision --json",
    "context clear": "--expect-revision --json",
    "context auto": "--json",
    "doctor": "--json",
    "report": "--html --pr --to --json",
    "web": "--port --room --store --all --json",
    "commit": "--turn --by --since --reviewed --path --lines -m --each-turn --stage --dry-run --check --guessed --json",
    "credit": "--to --json",
    "mark": "--clear --json",
    "outline": "--turn --by --since --reviewed --path --json",
    "pause": "-m --release --json",
}
CHANGE = """seq batch at path kind rename_from class added removed before after source attribution agent tool_call_id
    turn unsettled possibly_renamed_from undoes head_move after_gap coarse format_only"""
NOTE = """id seq batch path side line_start line_end quote body author created_at status delivered_to error read_at
    replies"""
JSON_KEYS = {
    "log": CHANGE,
    "show 1": CHANGE + " patch",
    "diff": "path kind rename_from added removed before after reviewed",
    "undo 1 --dry-run": "path action guessed",
    "blame a.py": "line seq agent turn prompt",
    "watch status": """state pid session_id store files changes room workspace context context_label skipped store_bytes
        polling suspended stop_reason problem""",
    "annotate 1 -m Why?": NOTE,
    "annotations": NOTE + " thread code current_path current_line",
    "inbox": NOTE,
    "context": """branch worktree state workspace feature node revision confirmed_at detached_at choice
        candidates detail""",
    "board": "workspace branch state agents needs_you unreviewed flags open_notes overlaps",
    "doctor": "check level found fix",
}
SETTINGS = """max_blob_bytes max_render_bytes max_track_bytes max_store_bytes max_files source_extensions
    source_extensions_extra source_filenames source_filenames_extra quiet_window_ms batch_hard_cap_ms unsettled_cap_ms
    reconcile_interval_ms poll recent_owner_window_ms idle_watcher_grace_ms keep_archives follow_settle_delay_ms
    follow_idle_timeout_ms follow_eager theme explain_text undo_text tws keys
    detect_text keep_binary_bytes reset_grace_ms base flags keep_prompts test_commands notify notify_command
    max_workspaces web_host web_public_url always_on keep_days"""
KEY_COMMANDS = """up down older newer page_up page_down top bottom pane previous_hunk next_hunk fold live hold back
    earlier later rewind restore changes turn session unreviewed previous_turn next_turn workspace reviewed filter
    search next_match previous_match side_by_side wrap scroll_left scroll_right more_context less_context whole_file
    edit copy mark side annotate explain undo notes retry copy_note send recipient discard record redraw help quit
    annotate_all zoom whitespace reviewed_hunk reviewed_row reviewed_all unmark send_review suggest next_thread
    since_note reply resolve withdraw restore_all redo blame blame_jump undo_reset
    board next_need board_open board_note board_workspaces board_feed board_overlaps board_pane
    next_flag note_flag dismiss_flag palette web_address"""
WEB_PAGES = "/ /changes /turn /session /unreviewed /file/{seq} /notes /notes/{id} /flags /board /undo"
WEB_PAGES += " /uncommitted /files /redo /commit"
WEB_QUERY = "turn since until at line old_line filter search context split ignore_whitespace blame"
# The arguments that a tool requires, and those that it also takes. A tool may never come to require more.
MCP_TOOLS = {
    "list_recent_diffs": ("", "limit before path by"),
    "show_change": ("seq", "offset"),
    "blame": ("path", "line limit"),
    "read_notes": ("", "offset"),
    "reply": ("note_id text", ""),
    "explain_line": ("path line text", "last_line"),
}


def commands(command=None, name=""):
    command = command or get_command(app)
    yield name.strip(), command
    for word in command.list_commands(None) if hasattr(command, "commands") else ():
        yield from commands(command.get_command(None, word), f"{name} {word}")


def test_commands_and_flags_stay():
    present = {name: {flag for param in command.params for flag in param.opts} for name, command in commands()}
    assert {name: set(flags.split()) - present[name] for name, flags in FLAGS.items()} == {
        name: set() for name in FLAGS
    }


def test_every_help_has_an_example():
    assert [name for name, command in commands() if "Example: " not in command.help] == []


def test_the_help_lists_every_command_once_under_a_purpose(folder):
    listed = folder.run("--help").out.partition("Start here:")[2]
    assert sorted(re.findall(r"^  ([a-z-]+)  ", listed, re.MULTILINE)) == sorted(get_command(app).list_commands(None))


def test_settings_and_key_commands_stay():
    assert set(SETTINGS.split()) <= vars(Settings()).keys()
    assert set(KEY_COMMANDS.split()) <= {action.name for section in SECTIONS for action in section.actions}


def test_web_routes_stay():
    routes = build_app(Site(Settings(), None)).routes
    assert set(WEB_PAGES.split()) - {route.path for route in routes if "GET" in getattr(route, "methods", ())} == set()
    assert set(WEB_QUERY.split()) <= set(Address._fields)


def test_mcp_tools_and_their_arguments_stay(folder):
    schemas = {}

    async def conversation(_, client):
        schemas.update({tool.name: tool.input_schema for tool in (await client.list_tools()).tools})

    talk(folder, conversation)
    for name, (required, optional) in MCP_TOOLS.items():
        assert set(schemas[name].get("required", ())) <= set(required.split()), name
        assert schemas[name]["properties"].keys() >= {*required.split(), *optional.split()}, name


def test_json_keys_stay(repo):
    repo.watch()
    repo.edit("a.py", "new\n")
    for command, keys in JSON_KEYS.items():
        assert set(keys.split()) - repo.json(*command.split())[0].keys() == set(), command
    repo.edit("b.py", "import os  # noqa\n")
    assert repo.json("flags")[0].keys() >= {"kind", "path", "line", "seq", "detail", "present", "agent", "dismissed"}
    assert repo.json("watch", "status")[0]["room"].keys() >= {"kind", "id", "owner"}


@pytest.mark.parametrize(
    ("program", "typed", "completed"), [("diffwalker", "watch res", "restart\nreset"), ("walk", "--res", "--resume")]
)
def test_the_shell_can_complete(folder, program, typed, completed):
    asking = {f"_{program.upper()}_COMPLETE": "complete_bash", "COMP_WORDS": f"{program} {typed}"}
    assert folder.run(program=program, env=asking | {"COMP_CWORD": str(len(typed.split()))}).out.strip() == completed


def test_version_and_usage_errors(folder):
    assert re.fullmatch(r"diffwalker \d+\.\d+\.\d+\n", folder.run("--version").out)
    assert folder.run("--version", program="walk").out == folder.run("walk", "--version", program="tt").out
    assert "--resume" in folder.run("--resum", program="walk", expect=2).err
