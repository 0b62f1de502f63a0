"""Every command, under its name."""

from collections.abc import Callable
from itertools import chain
from typing import Any

import typer
from typer.core import TyperGroup

from diffwalker.cli import board, context, flags, history, notes, report, setup, turns, undo, watch, web
from diffwalker.cli.options import ShowVersion
from diffwalker.cli.walk import walk

# The commands, under the headings by which the help lists them. A command has its function's name, or its group's.
_PURPOSES: dict[str, list[Callable[..., None] | typer.Typer]] = {
    "Watch": [walk, web.web, board.board, watch.app],
    "Read": [flags.flags, turns.turns, history.log, history.show, history.diff, history.blame, report.report],
    "Write notes": [
        notes.annotate,
        notes.send,
        notes.annotations,
        notes.reply,
        notes.resolve,
        notes.reopen,
        notes.withdraw,
    ],
    "Take back": [undo.undo, undo.redo, undo.restore, undo.bisect, undo.export, watch.forget],
    "Set up": [setup.setup, setup.doctor, context.app],
    "For agents": [notes.inbox, setup.mcp, setup.hook],
}


def _name_of(command: Callable[..., None] | typer.Typer) -> str:
    return str(command.info.name) if isinstance(command, typer.Typer) else command.__name__


class _ByPurpose(TyperGroup):
    """A group of commands whose help lists them by purpose."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for purpose, commands in _PURPOSES.items():
            helps = {name: self.commands[name].get_short_help_str(limit=200) for name in map(_name_of, commands)}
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


for command in chain.from_iterable(_PURPOSES.values()):
    if isinstance(command, typer.Typer):
        app.add_typer(command)
    else:
        app.command()(command)
