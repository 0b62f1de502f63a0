"""Every command, under its name. Only the one that is asked for is imported."""

from importlib import import_module
from typing import Any

import typer
from typer.core import TyperGroup
from typer.main import get_command

from diffwalker.cli.options import ShowVersion

# The headings of the help. A command that is under none, such as a new operation's, is listed under "More".
_PURPOSES = {
    "Start here": "walk setup diff annotate undo commit",
    "Watch and steer": "web board pause",
    "Read": "turns flags outline blame log show report",
    "Notes and marks": "annotations send reply resolve reopen withdraw mark credit",
    "Go back": "redo restore bisect export",
    "More": "",
    "For agents": "inbox mcp hook",
    "Upkeep": "doctor watch forget context",
}
# The commands that are written by hand, by their module in this package. Each is the module's group `app`, or else
# the function of its name. Any other command is made from an operation.
_MODULES = {
    "blame": "blame mark",
    "board": "board",
    "commit": "commit",
    "context": "context",
    "flags": "flags",
    "history": "log show diff",
    "notes": "annotate send annotations reply resolve reopen withdraw inbox",
    "pause": "pause",
    "report": "report",
    "setup": "setup doctor mcp hook",
    "turns": "turns",
    "undo": "undo redo restore bisect export",
    "walk": "walk",
    "watch": "watch forget",
    "web": "web",
}
_MODULE_OF = {name: module for module, names in _MODULES.items() for name in names.split()}


class _Commands(TyperGroup):
    """A group that imports a command when it is asked for, and whose help lists them by purpose."""

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in _MODULE_OF:
            self.list_commands(ctx)
        elif cmd_name not in self.commands:
            self.commands[cmd_name] = get_command(_app_of(cmd_name, completes=False))
        return self.commands.get(cmd_name)

    def list_commands(self, ctx: Any) -> list[str]:
        from diffwalker.cli.operations import operation_commands

        for name in _MODULE_OF:
            self.get_command(ctx, name)
        self.commands.update(operation_commands())
        return list(self.commands)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        known = self.list_commands(ctx)
        width, placed = max(map(len, known)), " ".join(_PURPOSES.values()).split()
        for purpose, words in _PURPOSES.items():
            if names := words.split() or [name for name in known if name not in placed]:
                with formatter.section(purpose):
                    formatter.write_dl(
                        [(n.ljust(width), self.commands[n].get_short_help_str(200)) for n in names if n in known]
                    )


def _typer(**options: Any) -> typer.Typer:
    settings = {"help_option_names": ["-h", "--help"]}
    return typer.Typer(pretty_exceptions_enable=False, rich_markup_mode=None, context_settings=settings, **options)


def _app_of(name: str, completes: bool) -> typer.Typer:
    module = import_module(f"diffwalker.cli.{_MODULE_OF[name]}")
    if hasattr(module, "app") and module.app.info.name == name:
        group: typer.Typer = module.app
        return group
    single = _typer(add_completion=completes)
    single.command()(getattr(module, name))
    return single


def walk_app() -> typer.Typer:
    """The `walk` executable."""
    return _app_of("walk", completes=True)


app = _typer(cls=_Commands)


@app.callback(no_args_is_help=True)
def _top(_version: ShowVersion = False) -> None:
    """See what coding agents change in a folder, send them notes, take their work back, or commit it.

    Example: diffwalker walk
    """
