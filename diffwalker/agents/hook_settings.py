"""Putting our hooks into the text of a harness's JSON settings and taking them out, leaving the rest as it was."""

import json
import re
from typing import Any

from diffwalker.agents.harnesses import Hooks

# Our command from any installation: `.../diffwalker hook claude` or `python -m diffwalker hook claude`.
_OUR_COMMAND = re.compile(r"(?:^|[\s/])diffwalker'? hook \w+(?: --wait| \|\| true)?$")


def has_hooks(text: str) -> bool:
    return any(_is_ours(group) for groups in _parse(text).get("hooks", {}).values() for group in _listed(groups))


def with_hooks(text: str, wanted: Hooks) -> str:
    """`text` with `wanted` as its only hooks of ours. Raises `ValueError` if it is not settings that we understand."""
    settings = _parse(text)
    present = settings.get("hooks", {})
    merged = dict(present)
    for event in [*present, *wanted]:
        groups = present.get(event, [])
        if not isinstance(groups, list):
            if event in wanted:
                raise ValueError(f'"hooks.{event}" is not a list')
        elif groups or event in wanted:
            merged[event] = _merge(groups, wanted.get(event, []))
            if not merged[event]:
                del merged[event]
    if merged == present:
        return text
    settings["hooks"] = merged
    if not merged:
        del settings["hooks"]
    return written_like(text, settings)


def _merge(groups: list[Any], wanted: list[dict[str, Any]]) -> list[Any]:
    """One event's groups, with `wanted` in place of ours. The place is kept, as Codex approves hooks by position."""
    merged: list[Any] = []
    for group in groups:
        if not _is_ours(group):
            merged.append(group)
            continue
        if theirs := [handler for handler in group["hooks"] if not _is_our_handler(handler)]:
            merged.append(group | {"hooks": theirs})
        merged += wanted
        wanted = []
    return merged + wanted


def _is_ours(group: object) -> bool:
    return isinstance(group, dict) and any(_is_our_handler(handler) for handler in _listed(group.get("hooks")))


def _is_our_handler(handler: object) -> bool:
    return isinstance(handler, dict) and bool(_OUR_COMMAND.search(str(handler.get("command"))))


def _listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def _parse(text: str) -> dict[str, Any]:
    settings = parse_object(text)
    if not isinstance(settings.get("hooks", {}), dict):
        raise ValueError('"hooks" is not an object')
    return settings


def parse_object(text: str) -> dict[str, Any]:
    """The object in a JSON file. Raises `ValueError` for a text that could not be written back whole."""
    text = text.removeprefix("\ufeff")
    settings = json.loads(text, object_pairs_hook=_without_repeats) if text.strip() else {}
    if not isinstance(settings, dict):
        raise ValueError("it is not a JSON object")
    return settings


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        raise ValueError("a key appears twice, and writing it back would lose one")
    return record


def written_like(original: str, settings: dict[str, Any]) -> str:
    """Settings as JSON, with the indentation, escapes and line endings of the text that they came from."""
    indent = re.search(r'^[ \t]+(?=")', original, re.MULTILINE)
    escaped = "\\u" in original and original.isascii()
    text = json.dumps(settings, indent=indent[0] if indent else 2, ensure_ascii=escaped) + "\n"
    return text.replace("\n", "\r\n") if "\r\n" in original else text
