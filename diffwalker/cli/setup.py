"""The commands that connect coding agents and check the installation: `setup`, `hook` and `doctor`."""

from typing import Annotated

import typer

from diffwalker.cli.options import AsJson
from diffwalker.cli.output import say, warn

Harness = Annotated[str, typer.Argument(metavar="HARNESS", help="claude, codex, gemini or opencode.")]


def setup(
    harness: Harness,
    preview: Annotated[bool, typer.Option("--print", help="Show the file as it would be; change nothing.")] = False,
    remove: Annotated[bool, typer.Option("--remove", help="Take our hooks out, and nothing else.")] = False,
    user: Annotated[bool, typer.Option("--user", help="For all your projects, not only this one.")] = False,
) -> None:
    """Install hooks, so that an agent's edits carry its name and your notes reach it while it works.

    Example: diffwalker setup claude
    """
    from pathlib import Path

    from diffwalker.agents.events import HARNESSES
    from diffwalker.agents.harnesses import APPROVALS
    from diffwalker.agents.setup import HookFile, UnreadableSettingsError
    from diffwalker.workspace.checkout import workspace_root

    for_user = HookFile(harness, None)
    file = for_user if user else HookFile(harness, workspace_root(Path.cwd()))
    hooks = f"diffwalker's hooks for {HARNESSES[harness]}"
    covered_by_user = file.path != for_user.path and for_user.has_hooks()
    if preview:
        try:
            text = file.preview(remove)
            warn(f"{file.path} would hold:")
        except UnreadableSettingsError as error:
            if remove:
                raise
            text = file.ours_alone()
            warn(f"{error.cause} It needs these:")
        say(text.replace("\r\n", "\n").rstrip("\n"))
    elif remove:
        say(f"Removed {hooks} from {file.path}." if file.remove() else f"{file.path} has none of {hooks}.")
        if covered_by_user:
            say(f"Those in {for_user.path} still apply. `diffwalker setup {harness} --remove --user` takes them out.")
    else:
        if covered_by_user and not file.has_hooks():
            file = for_user  # A second copy would report every event twice.
        say(f"Installed {hooks} in {file.path}." if file.install() else f"{file.path} already has {hooks}.")
        say(APPROVALS[harness])


def hook(
    harness: Harness,
    wait: Annotated[bool, typer.Option("--wait", help="Wait until a note arrives for the agent, then exit 2.")] = False,
) -> None:
    """Take one event from an agent on standard input. `diffwalker setup` has your agent run this.

    Example: diffwalker hook claude < event.json
    """
    from diffwalker.agents.hook import main

    raise typer.Exit(main([harness, "--wait"] if wait else [harness]))


def doctor(as_json: AsJson = False) -> None:
    """Check everything that diffwalker relies on here, and say how to mend what is wrong. It changes nothing.

    Example: diffwalker doctor
    """
    import asyncio

    from diffwalker.cli.output import emit, say
    from diffwalker.review.keys import Keymap
    from diffwalker.session.doctor import examine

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


COMMANDS = (setup, hook, doctor)
