"""The text of OpenCode's plugin, and how to update an installed one without losing the user's edits."""

import hashlib
import json
import re
from importlib.resources import files

_STRING = r'"(?:[^"\\]|\\.)*'
_PROGRAM = re.compile(rf'(?<=\.\.\.ARGUMENTS\] = )\[(?:{_STRING}", "-P", "-m", "|{_STRING})diffwalker"\]')
_VERSION = re.compile(r"^// Version (\w+)\r?\n", re.MULTILINE)
# The digests of the plugins that were released with no version line.
_UNVERSIONED = ("5e312193d6d4e1dd", "45c97ec34ff7810e")


def plugin_for(program: list[str]) -> str:
    """The whole text. Its version is its digest, so that a later release can tell whether it was edited."""
    source = files("diffwalker.agents").joinpath("opencode_plugin.js").read_text(encoding="utf-8")
    return _starting(source, program).replace("\n", f"\n// Version {_digest(source)}\n", 1)


def with_plugin(text: str, program: list[str] | None) -> str:
    """An installed plugin brought up to date, or with no program nothing. Raises `ValueError` if edits would go."""
    new = plugin_for(program) if program else ""
    if not text or _digest(text) in (_version(text), *_UNVERSIONED):
        return new
    if program is None:
        raise ValueError("it has edits of yours")
    if _version(text) != _version(new):
        raise ValueError("it is another version of the plugin, with edits of yours")
    return _starting(text, program)


def _starting(text: str, program: list[str]) -> str:
    return _PROGRAM.sub(lambda _: json.dumps(program), text, count=1)


def _version(text: str) -> str | None:
    found = _VERSION.search(text)
    return found[1] if found else None


def _digest(text: str) -> str:
    source = _VERSION.sub("", _starting(text, ["diffwalker"]), count=1)
    return hashlib.sha256(source.encode()).hexdigest()[:16]
