"""Putting our hooks into the text of a harness's JSON settings and taking them out, keeping all that the user added."""

import re
from collections.abc import Callable
from typing import Any

from diffwalker.agents.harnesses import Hooks
from diffwalker.agents.json_text import parse_object, written_like

# Our command from any installation: `.../diffwalker hook claude` or `python -m diffwalker hook claude`. The user may
# have put variables or a wrapper before it, and a redirection after it.
_OUR_COMMAND = re.compile(
    r"""(?:^|(?<=\s))(?P<program>(?:'[^']*'|\S+)(?:\ -P)?\ -m\ diffwalker|'[^']*/diffwalker'|(?:\S*/)?diffwalker)
    \ hook\ \w+(?P<waits>\ --wait)?(?=$|\s*(?:\d?>|[|&;]))""",
    re.VERBOSE,
)
# The matchers that earlier releases installed. Any other is the user's own.
_RELEASED_MATCHERS = (
    "Edit|Write|MultiEdit|NotebookEdit|Bash",
    "apply_patch|Bash",
    "write_file|replace|run_shell_command",
)

_Entry = dict[str, Any]


def has_hooks(text: str) -> bool:
    return any(_is_ours(group) for groups in _parse(text).get("hooks", {}).values() for group in _listed(groups))


def with_hooks(text: str, wanted: Hooks) -> str:
    """`text` with `wanted` as its only hooks of ours. Raises `ValueError` if it is not settings that we understand."""
    return _with_events(text, wanted, _merged_groups)


def with_handlers(text: str, wanted: Hooks) -> str:
    """`with_hooks` for Copilot's file, whose events list handlers and no groups. Empty if nothing is left in it."""
    edited = _with_events(text or '{\n  "version": 1\n}\n', wanted, _merged_handlers)
    return "" if parse_object(edited) == {"version": 1} else edited


def _with_events(text: str, wanted: Hooks, merge: Callable[[list[Any], list[_Entry]], list[Any]]) -> str:
    settings = _parse(text)
    present = settings.get("hooks", {})
    merged = dict(present)
    for event in [*present, *wanted]:
        entries = present.get(event, [])
        if not isinstance(entries, list):
            if event in wanted:
                raise ValueError(f'"hooks.{event}" is not a list')
        elif entries or event in wanted:
            merged[event] = merge(entries, wanted.get(event, []))
            if not merged[event]:
                del merged[event]
    if merged == present:
        return text
    settings["hooks"] = merged
    if not merged:
        del settings["hooks"]
    return written_like(text, settings)


def _merged_groups(groups: list[Any], wanted: list[_Entry]) -> list[Any]:
    """One event's groups, with ours brought up to date. Their places are kept, as Codex approves hooks by position."""
    merged: list[Any] = []
    for group in groups:
        if not _is_ours(group):
            merged.append(group)
            continue
        ours, wanted = wanted[0] if wanted else {"hooks": []}, wanted[1:]
        updated = group | {"hooks": _merged_handlers(group["hooks"], ours["hooks"])}
        if ours["hooks"] and group.get("matcher") in _RELEASED_MATCHERS and group["matcher"] != ours.get("matcher"):
            if theirs := _merged_handlers(group["hooks"], []):  # Their handlers keep the matcher that they had.
                merged.append(group | {"hooks": theirs})
            del updated["matcher"]
            updated = ours | updated | {"hooks": [each for each in updated["hooks"] if _our_command(each)]}
        if updated["hooks"]:
            merged.append(updated)
    return merged + wanted


def _merged_handlers(handlers: list[Any], wanted: list[_Entry]) -> list[Any]:
    """Some handlers, with ours now starting the wanted program. Whatever else the user made of ours stays."""
    missing = {found["waits"]: (handler, found) for handler in wanted if (found := _our_command(handler))}
    merged = []
    for handler in handlers:
        if (old := _our_command(handler)) is None:
            merged.append(handler)
        elif old["waits"] in missing:
            defaults, new = missing.pop(old["waits"])
            command = old.string[: old.start("program")] + new["program"] + old.string[old.end("program") :]
            merged.append(defaults | handler | {_command_key(handler): command})
    return merged + [handler for handler, _ in missing.values()]


def _is_ours(group: object) -> bool:
    return isinstance(group, dict) and any(map(_our_command, _listed(group.get("hooks"))))


def _our_command(handler: object) -> re.Match[str] | None:
    return _OUR_COMMAND.search(str(handler.get(_command_key(handler)))) if isinstance(handler, dict) else None


def _command_key(handler: _Entry) -> str:
    return "bash" if "bash" in handler else "command"


def _listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def _parse(text: str) -> dict[str, Any]:
    settings = parse_object(text)
    if not isinstance(settings.get("hooks", {}), dict):
        raise ValueError('"hooks" is not an object')
    return settings
