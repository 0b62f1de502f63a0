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
    """A group of commands whose help lists them by purpose. It also has the operations with no command of their own."""

    def list_commands(self, ctx: Any) -> list[str]:
        self._add_operations()
        return super().list_commands(ctx)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in self.commands:
            self._add_operations()
        return super().get_command(ctx, cmd_name)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.list_commands(ctx)))
        listed = {purpose: list(map(_name_of, commands)) for purpose, commands in _PURPOSES.items()}
        listed["More"] = sorted(self.commands.keys() - set(chain.from_iterable(listed.values())))
        for purpose, names in listed.items():
            if names:
                with formatter.section(purpose):
                    formatter.write_dl([(n.ljust(width), self.commands[n].get_short_help_str(200)) for n in names])

    def _add_operations(self) -> None:
        from diffwalker.cli.operations import operation_commands  # It imports most of the program.

        self.commands.update(operation_commands())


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
