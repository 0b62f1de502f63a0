"""The commands that connect coding agents and check the installation: `setup`, `hook`, `mcp` and `doctor`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from diffwalker.base.errors import UsageError
from diffwalker.base.text import count
from diffwalker.cli.options import AsJson
from diffwalker.cli.output import emit, say, warn

if TYPE_CHECKING:
    from diffwalker.agents.setup import SettingsFile

_HARNESS_HELP = "claude, codex, copilot, gemini or opencode."
_WHAT_IS_KEPT = (
    "Always on, diffwalker records each git checkout where an agent works, and keeps its files' versions, prompts and"
    " commands on this machine for {days} days. Which prompt wrote each line stays until `forget --line-history`."
)
Harness = Annotated[str, typer.Argument(metavar="AGENT", help=_HARNESS_HELP)]


def setup(
    harness: Annotated[
        str | None, typer.Argument(metavar="AGENT", help=f"{_HARNESS_HELP} Default: offer those installed.")
    ] = None,
    preview: Annotated[bool, typer.Option("--print", help="Show the file as it would be; change nothing.")] = False,
    remove: Annotated[bool, typer.Option("--remove", help="Take out what setup added, and nothing else.")] = False,
    user: Annotated[bool, typer.Option("--user", help="For all your projects, not only this one.")] = False,
    with_mcp: Annotated[bool, typer.Option("--mcp", help="Also register `diffwalker mcp` as an MCP server.")] = False,
    always_on: Annotated[
        bool | None,
        typer.Option("--always-on/--no-always-on", help="Record whenever an agent works, with no pane open."),
    ] = None,
) -> None:
    """Install hooks, so that an agent's edits carry its name and your notes reach it while it works.

    Example: diffwalker setup claude
    """
    from diffwalker.agents.harnesses import APPROVALS
    from diffwalker.agents.setup import HookFile, McpFile, expect_hooks, require_mcp_library, worktrees_without_hooks
    from diffwalker.git.checkout import workspace_root

    workspace = None if user else workspace_root(Path.cwd())
    if harness is None and (preview or remove):
        raise UsageError(
            "--print and --remove need an agent.", f"Name one, as in `diffwalker setup claude`: {_HARNESS_HELP}"
        )
    if always_on is not None and (preview or remove):
        raise UsageError("--print and --remove are about hooks.", "`diffwalker setup --no-always-on` turns that off.")
    if with_mcp and not (preview or remove):
        require_mcp_library()
    if harness is not None:
        names = [harness]
    else:
        names = [] if always_on is False else _choose_harnesses(workspace, may_be_none=bool(always_on))
    for name in names:
        hooks, server = HookFile(name, workspace), McpFile(name, workspace)
        if preview:
            _preview(server if with_mcp else hooks, remove)
        elif remove:
            if not with_mcp:
                _remove(hooks)
            if with_mcp or server.is_installed():
                _remove(server)
        else:
            _install(hooks)
            expect_hooks()
            if with_mcp:
                _install(server)
            say(APPROVALS[name])
            if workspace and (others := worktrees_without_hooks(name, workspace)):
                say(f"This leaves out {count(others, 'other worktree')}. `diffwalker setup {name} --user` covers all.")
    if always_on is not None:
        _set_always_on(always_on)
    elif harness is None and sys.stdin.isatty():
        _offer_always_on()


def _offer_always_on() -> None:
    from diffwalker.base.settings import load_settings

    if not (settings := load_settings()).always_on:
        say(_WHAT_IS_KEPT.format(days=settings.keep_days))
        if typer.confirm("Record whenever an agent works, with no pane open?", default=False):
            _set_always_on(True, is_explained=True)


def _set_always_on(is_on: bool, is_explained: bool = False) -> None:
    from diffwalker.agents.setup import set_always_on
    from diffwalker.base.paths import settings_path
    from diffwalker.base.settings import load_settings

    line = f"always_on = {str(is_on).lower()}"
    say(f"Set `{line}` in {settings_path()}." if set_always_on(is_on) else f"`{line}` was set already.")
    if not is_on:
        say("Recorders that are running go on until `diffwalker watch stop`; `watch status --all` lists them.")
    elif not is_explained:
        say(_WHAT_IS_KEPT.format(days=load_settings().keep_days))


def _choose_harnesses(workspace: Path | None, may_be_none: bool) -> list[str]:
    """Ask about each harness that is installed and has no hooks. With nobody to ask, only list them."""
    from diffwalker.agents.events import HARNESSES
    from diffwalker.agents.setup import HookFile, on_this_machine

    found = on_this_machine()
    if not found and not may_be_none:
        raise UsageError(
            "No coding agent that diffwalker knows is on PATH.",
            f"Name one, as in `diffwalker setup claude`: {_HARNESS_HELP}",
        )
    chosen = []
    for name in found:
        if any(HookFile(name, place).is_installed() for place in (workspace, None)):
            say(f"{HARNESSES[name]} already has diffwalker's hooks.")
        elif not sys.stdin.isatty():
            say(f"{HARNESSES[name]} is installed. `diffwalker setup {name}` connects it.")
        elif typer.confirm(f"{HARNESSES[name]} is installed. Add diffwalker's hooks?", default=True):
            chosen.append(name)
    return chosen


def _preview(file: "SettingsFile", remove: bool) -> None:
    from diffwalker.agents.setup import UnreadableSettingsError

    try:
        text = file.preview(remove)
        warn(f"{file.path} would hold:")
    except UnreadableSettingsError as error:
        if remove:
            raise
        text = file.ours_alone()
        warn(f"{error.cause} It needs these:")
    say(text.replace("\r\n", "\n").rstrip("\n"))


def _install(file: "SettingsFile") -> None:
    if not file.is_installed():
        file = file.covering_file() or file  # A second copy of the hooks would report every event twice.
    say(f"Installed {file.title} in {file.path}." if file.install() else f"{file.path} already has {file.title}.")


def _remove(file: "SettingsFile") -> None:
    say(f"Removed {file.title} from {file.path}." if file.remove() else f"{file.path} has none of {file.title}.")
    if for_user := file.covering_file():
        command = f"diffwalker setup {file.harness}{file.option} --remove --user"
        say(f"Those in {for_user.path} still apply. `{command}` takes them out.")


def hook(
    harness: Harness,
    wait: Annotated[bool, typer.Option("--wait", help="Wait until a note arrives for the agent, then exit 2.")] = False,
) -> None:
    """Take one event from an agent on standard input. `diffwalker setup` has your agent run this.

    Example: diffwalker hook claude < ../event.json
    """
    from diffwalker.agents.hook import main

    raise typer.Exit(main([harness, "--wait"] if wait else [harness]))


def mcp(
    agent: Annotated[
        str | None, typer.Option("--agent", metavar="ID", help="The client's name, if it has no hooks.")
    ] = None,
) -> None:
    """For agents: serve the changes and the notes as MCP tools on standard input and output.

    `diffwalker setup AGENT --mcp` has your agent run this.

    Example: diffwalker mcp --agent reviewer
    """
    from diffwalker.agents.setup import require_mcp_library

    require_mcp_library()
    from diffwalker.mcp.server import serve

    serve(agent or None)


def doctor(as_json: AsJson = False) -> None:
    """Check everything that diffwalker relies on here, and say how to mend what is wrong. It changes nothing.

    Example: diffwalker doctor
    """
    import asyncio

    from diffwalker.lifecycle.doctor import examine
    from diffwalker.review.keys import Keymap

    findings = asyncio.run(examine(lambda settings: Keymap(settings.keys)))
    for finding in findings:
        if as_json:
            emit(finding._asdict())
        else:
            say(f"{finding.level:<8} {finding.check:<9} {finding.found}")
            if finding.fix:
                say(f"{'':<18} Fix: {finding.fix}")
    if any(finding.level == "problem" for finding in findings):
        raise typer.Exit(1)
