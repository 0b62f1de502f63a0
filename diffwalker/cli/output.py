"""What commands print. Everything that is not exact bytes goes through here, so no control character gets out."""

import json
import sys
from collections.abc import Mapping

from diffwalker.text import visible


def say(text: str) -> None:
    print(visible(text, keep="\n\t"), flush=True)


def warn(text: str) -> None:
    print(visible(text, keep="\n\t"), file=sys.stderr, flush=True)


def emit(record: Mapping[str, object]) -> None:
    """One JSON object on one line, in ASCII."""
    print(json.dumps(record), flush=True)
