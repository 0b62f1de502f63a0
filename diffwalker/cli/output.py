"""What commands print. Everything that is not exact bytes goes through here, so no control character gets out."""

import json
import logging
import sys
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from diffwalker.base.text import visible

if TYPE_CHECKING:
    from diffwalker.operations.declaration import Result

log = logging.getLogger(__name__)


def say(text: str) -> None:
    """Print to standard output."""
    print(visible(text, keep="\n\t"), flush=True)


def warn(text: str) -> None:
    """Print to standard error."""
    print(visible(text, keep="\n\t"), file=sys.stderr, flush=True)


def print_if_possible(text: str, show: Callable[[str], None] = say) -> None:
    """Print from a process that records, which must not fail because its terminal or pipe has closed."""
    try:
        show(text)
    except OSError as error:
        log.info("Could not print `%s`: %s", text, error)


def emit(record: Mapping[str, object]) -> None:
    """One JSON object on one line, in ASCII."""
    print(json.dumps(record), flush=True)


def print_result(result: "Result", as_json: bool) -> None:
    """An operation's result, as its records or as its words."""
    if as_json:
        for record in result.records():
            emit(record)
    elif result.message:
        say(result.message)
