"""The three executables. Each decides what it is asked for before importing anything heavy."""

from __future__ import annotations

import gc
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import NoReturn

# The commands that start often, or stay running all day, with their modules.
_LIGHT = {
    "log": "history",
    "show": "history",
    "diff": "history",
    "blame": "blame",
    "watch status": "watch",
    "watch start": "watch",
}


def diffwalker() -> NoReturn:
    arguments = sys.argv[1:]
    if arguments[:1] == ["hook"] and "--help" not in arguments:
        from diffwalker.agents.hook import main

        os._exit(main(arguments[1:]))  # It has written and closed all, and the interpreter's teardown takes time.
    _run(lambda: _dispatch("diffwalker", arguments))


def walk() -> NoReturn:
    _run(lambda: _dispatch("walk", sys.argv[1:]))


def tt() -> NoReturn:
    arguments = sys.argv[1:]
    if arguments[:1] not in (["walk"], ["watch"]):
        from diffwalker.cli.passthrough import run_real_tt

        run_real_tt(arguments)
    _run(lambda: _dispatch("tt", arguments))


def _dispatch(program: str, arguments: list[str]) -> None:
    words = ["walk", *arguments] if program == "walk" else arguments
    completing = f"_{program.upper()}_COMPLETE" in os.environ
    paths = [word for word in words[1:] if word not in ("--resume", "--all", "--eager")]
    has_more_options = any(word.startswith("-") for word in paths)
    if words[:1] == ["walk"] and len(paths) <= 1 and not has_more_options and not completing:
        # Importing typer would delay the first frame, and the everyday command line needs no parser.
        from pathlib import Path

        from diffwalker.base.tuning import loading_code

        with loading_code():
            from diffwalker.cli.pane import open_pane
            from diffwalker.lifecycle.locate import Launch

        path = Path(paths[0]) if paths else None
        open_pane(Launch(path, resume="--resume" in words, all_worktrees="--all" in words), eager="--eager" in words)
        return
    if not completing and _run_plainly(words):
        return
    from diffwalker.cli.app import app, walk_app

    (walk_app() if program == "walk" else app)(arguments, prog_name=program)


def _run_plainly(words: list[str]) -> bool:
    """Run a light command, if its words are plain enough to need none of typer's parsing."""
    length = 2 if words[:1] == ["watch"] else 1
    if (module := _LIGHT.get(" ".join(words[:length]))) is None:
        return False
    from importlib import import_module

    from diffwalker.base.tuning import loading_code

    with loading_code():
        from diffwalker.cli.plain import plain_arguments

        command = getattr(import_module(f"diffwalker.cli.{module}"), words[length - 1])
    if (arguments := plain_arguments(command, words[length:])) is not None:
        command(**arguments)
        gc.freeze()  # Or Python would go over every object once more as it exits.
    return arguments is not None


def _run(command: Callable[[], None]) -> NoReturn:
    from diffwalker.base.explain_errors import explained
    from diffwalker.base.tuning import favour_responsiveness
    from diffwalker.cli.output import warn
    from diffwalker.git.runner import forget_inherited_repository

    forget_inherited_repository()
    favour_responsiveness()
    try:
        command()
        sys.stdout.flush()
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Or Python would fail once more, flushing at exit.
        sys.exit(1)
    except Exception as failure:
        if (error := explained(failure)) is None:
            raise
        warn(f"{error.cause.strip()}\n{error.remedy}".strip())
        sys.exit(error.exit_code)
    sys.exit(0)
