"""The question that a command asks before it acts on a change whose author is only a guess."""

import sys
from typing import Annotated, Literal

import typer

from diffwalker.base.errors import WalkError
from diffwalker.base.text import count

Guessed = Annotated[
    Literal["include", "skip"] | None,
    typer.Option("--guessed", help="What to do with changes whose author is only a guess. Default: ask."),
]


def can_ask() -> bool:
    """Whether a person would see a question, and could answer it."""
    return all(stream is not None and stream.isatty() for stream in (sys.stdin, sys.stderr))


def ask_about_guesses(total: int, verb: str) -> Literal["include", "skip"]:
    """Ask whether to `verb` the guesses that were just listed. Raises `WalkError` if the operator backs out."""
    question = f"{verb} the {count(total, 'guessed change')} too? y: yes, n: only the rest, q: do nothing [y/n/Q] "
    while True:
        print(question, end="", file=sys.stderr, flush=True)
        answer = sys.stdin.readline().strip().lower()
        if answer in ("y", "yes", "include"):
            return "include"
        if answer in ("n", "no", "skip"):
            return "skip"
        if answer in ("", "q", "quit"):
            raise WalkError("Nothing was written.")
