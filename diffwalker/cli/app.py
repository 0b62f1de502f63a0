"""Every command, under its name."""

from collections.abc import Callable

import typer

from diffwalker.cli import board, context, flags, history, notes, setup, story, undo, watch, web
from diffwalker.cli.options import ShowVersion
from diffwalker.cli.walk import walk


def _typer() -> typer.Typer:
    return typer.Typer(
        pretty_exceptions_enable=False, rich_markup_mode=None, context_settings={"help_option_names": ["-h", "--help"]}
    )


app = _typer()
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
    *story.COMMANDS,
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
