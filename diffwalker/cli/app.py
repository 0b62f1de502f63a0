"""Every command, under its name."""

from collections.abc import Callable
from typing import Any

import typer
from typer.core import TyperGroup

from diffwalker.cli import board, context, flags, history, notes, setup, turns, undo, watch, web
from diffwalker.cli.options import ShowVersion
from diffwalker.cli.walk import walk

# The help lists the commands under these headings.
_PURPOSES = {
    "Watch": "walk web board watch",
    "Read": "flags turns log show diff blame report",
    "Write notes": "annotate send annotations reply resolve reopen withdraw",
    "Take back": "undo redo restore bisect export forget",
    "Set up": "setup doctor context",
    "For agents": "inbox mcp hook",
}


class _ByPurpose(TyperGroup):
    """A group of commands whose help lists them by purpose."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for purpose, names in _PURPOSES.items():
            helps = {name: self.commands[name].get_short_help_str(limit=200) for name in names.split()}
            with formatter.section(purpose):
                formatter.write_dl([(name.ljust(width), text) for name, text in helps.items()])


def _typer(group: type[TyperGroup] | None = None) -> typer.Typer:
    settings = {"help_option_names": ["-h", "--help"]}
    return typer.Typer(cls=group, pretty_exceptions_enable=False, rich_markup_mode=None, context_settings=settings)


app = _typer(_ByPurpose)
walk_app = _typer()
walk_app.command()(walk)


@app.callback(no_args_is_help=True)
def _top(_version: ShowVersion = False) -> None:
    """A live journal of every edit in a folder, with line notes that reach the agent who made it.

    Example: diffwalker walk
    """


_COMMANDS: tuple[Callable[..., None], ...] = (
    walk,
    *history.COMMANDS,
    *flags.COMMANDS,
    *turns.COMMANDS,
    *undo.COMMANDS,
    *notes.COMMANDS,
    *web.COMMANDS,
    *board.COMMANDS,
    *watch.COMMANDS,
    *setup.COMMANDS,
)
for command in _COMMANDS:
    app.command()(command)
app.add_typer(watch.app, name="watch")
app.add_typer(context.app, name="context")
