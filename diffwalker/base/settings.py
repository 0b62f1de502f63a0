"""Settings: their defaults, and reading them from `watch.toml` and the environment."""

import difflib
import os
import re
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from diffwalker.base.errors import WalkError
from diffwalker.base.paths import settings_path
from diffwalker.base.text import decode, mark_for

ENVIRONMENT_PREFIX = "TALKING_STICK_WATCH_"
THEMES = ("auto", "dark", "light")
MIB = 1024 * 1024

_LARGEST_NUMBER = 2**53
_TRUTHS = {"1": True, "true": True, "yes": True, "on": True, "0": False, "false": False, "no": False, "off": False}
_LEAST = {"batch_hard_cap_ms": 1, "reconcile_interval_ms": 1, "unsettled_cap_ms": 1, "max_files": 1}


@dataclass(frozen=True)
class Settings:
    max_blob_bytes: int = 8 * MIB
    max_render_bytes: int = MIB
    max_track_bytes: int = 64 * MIB
    max_store_bytes: int = 20 * 1024 * MIB
    max_files: int = 500_000
    detect_text: bool = True
    keep_binary_bytes: int = 64 * MIB
    source_extensions: tuple[str, ...] | None = None
    source_extensions_extra: tuple[str, ...] = ()
    source_filenames: tuple[str, ...] | None = None
    source_filenames_extra: tuple[str, ...] = ()
    quiet_window_ms: int = 150
    batch_hard_cap_ms: int = 1000
    unsettled_cap_ms: int = 5000
    reconcile_interval_ms: int = 30_000
    poll: bool = False
    recent_owner_window_ms: int = 300_000
    idle_watcher_grace_ms: int = 42 * 3_600_000
    always_on: bool = False
    keep_days: int = 30
    keep_archives: int = 0
    base: str | None = None
    max_workspaces: int = 32
    reset_grace_ms: int = 600_000
    follow_settle_delay_ms: int = 1500
    follow_idle_timeout_ms: int = 30_000
    follow_eager: bool = False
    theme: str = "auto"
    explain_text: str = "Please explain this change: what does it do, and why is it needed?"
    undo_text: str = "Please undo this change."
    tws: bool = False
    keep_prompts: bool = True
    test_commands: tuple[str, ...] = ()
    notify: tuple[str, ...] = ("bell", "title")
    notify_command: str | None = None
    web_host: str = "127.0.0.1"
    web_public_url: str | None = None
    flags: Mapping[str, Any] = field(default_factory=dict)
    keys: Mapping[str, tuple[str, ...]] = field(default_factory=dict)


_DEFAULTS = Settings()
_OPTIONAL_TEXT = {"base": "main", "notify_command": "notify-send", "web_public_url": "https://name.example"}
_NOTIFICATIONS = ("bell", "title", "terminal")
_NAMES = tuple(setting.name for setting in fields(Settings))


def load_settings() -> Settings:
    path = settings_path()
    try:
        with open(path, "rb") as file:
            content = file.read()
    except (FileNotFoundError, NotADirectoryError):
        content = b""
    except OSError as error:
        raise WalkError(f"Cannot read {path}: {error.strerror}.", "Make it a readable file, or remove it.") from error
    return parse_settings(content, os.environ, path)


def parse_settings(content: bytes, environment: Mapping[str, str], path: str = "watch.toml") -> Settings:
    values = {}
    for name, value in _parse_toml(content, path).items():
        if name not in _NAMES:
            raise WalkError(f"{path}: there is no setting `{name}`.", _remedy_for_unknown(name, value))
        values[name] = _checked(name, value, f"{path}: `{name}`")
    for variable, text in environment.items():
        if variable.startswith(ENVIRONMENT_PREFIX) and text.strip():
            name = variable.removeprefix(ENVIRONMENT_PREFIX).lower()
            if name not in _NAMES:
                variables = [ENVIRONMENT_PREFIX + known.upper() for known in _NAMES]
                raise WalkError(f"{variable} is not a setting.", suggestion(variable, variables) or "Unset it.")
            values[name] = _checked(name, _from_text(name, text.strip()), f"{variable} (`{name}`)")
    return Settings(**values)


def suggestion(word: str, known: Iterable[str]) -> str:
    spellings = {name.lower(): name for name in known}
    close = difflib.get_close_matches(word.lower(), spellings, n=1)
    return f"Did you mean `{spellings[close[0]]}`?" if close else ""


def _remedy_for_unknown(name: str, value: object) -> str:
    if isinstance(value, dict) and value.keys() & _NAMES:
        return f"Remove the [{name}] line: settings stand at the top of the file."
    return suggestion(name, _NAMES) or "Remove it; docs/settings.md lists the settings."


def _parse_toml(content: bytes, path: str) -> dict[str, Any]:
    text = re.sub("\r\n?", "\n", decode(content))
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        found = re.search(r"line (\d+)", str(error))
        lines = text.rstrip().split("\n")
        line = lines[min(int(found[1]), len(lines)) - 1] if found else lines[-1]
        # A no-break space, pasted or typed by accident, looks like no mistake at all.
        line = re.sub(r"[^\S \t]", lambda space: mark_for(space[0]), line)
        raise WalkError(
            f"{path} is not valid TOML: {error}: {line.strip()}",
            'Write each setting once, as name = 150, name = true, name = "text" or name = ["a", "b"].',
        ) from error


def _from_text(name: str, text: str) -> object:
    """An environment variable's text as the type its setting has, or as it is if that fails."""
    default = getattr(_DEFAULTS, name)
    if isinstance(default, bool):
        return _TRUTHS.get(text.lower(), text)
    if isinstance(default, str) or name in _OPTIONAL_TEXT:
        return text
    try:
        value = int(text) if isinstance(default, int) else tomllib.loads(f"value = {text}")["value"]
    except (ValueError, RecursionError):
        value = text
    if isinstance(default, int | Mapping) or isinstance(value, list):
        return value
    if name == "test_commands":
        return [command.strip() for command in text.split(",")]
    return re.findall(r"""[^\s,\[\]"']+""", text)


def _checked(name: str, value: Any, where: str) -> Any:
    default = getattr(_DEFAULTS, name)

    def refusal(wanted: str, example: object) -> WalkError:
        return WalkError(f"{where} must be {wanted}, not {value!r}.", f"Write it like this: {name} = {example}")

    if isinstance(default, bool):
        if not isinstance(value, bool):
            raise refusal("true or false, without quotes", "true")
    elif isinstance(default, int):
        least = _LEAST.get(name, 0)
        if type(value) is not int or not least <= value <= _LARGEST_NUMBER:
            raise refusal(f"a whole number of {least} or more, without quotes or a unit", default)
    elif name == "theme":
        if str(value).lower() not in THEMES:
            raise refusal("one of " + ", ".join(THEMES), '"dark"')
        return value.lower()
    elif isinstance(default, str) or name in _OPTIONAL_TEXT:
        if not isinstance(value, str) or not value.strip():
            raise refusal("some text", f'"{default or _OPTIONAL_TEXT[name]}"')
    elif name == "notify":
        if not isinstance(value, list) or not all(item in _NOTIFICATIONS for item in value):
            raise refusal("a list of any of " + ", ".join(_NOTIFICATIONS), '["bell", "title"]')
        return tuple(value)
    elif name == "test_commands":
        if not isinstance(value, list) or not all(isinstance(item, str) and item.strip() for item in value):
            raise refusal("a list of commands in quotes", '["just check"]')
        return tuple(value)
    elif name == "flags":  # The flags package checks what is in it.
        if not isinstance(value, dict):
            raise refusal("a table", '{ off = ["thrash"] }')
    elif name == "keys":
        if not isinstance(value, dict):
            raise refusal("a table of commands and their keys", '{ quit = ["q", "ctrl q"] }')
        return {command: _key_names(command, keys, where) for command, keys in value.items()}
    else:
        if not isinstance(value, list) or not all(isinstance(item, str) and item.strip() for item in value):
            raise refusal("a list of names in quotes", '["csv", "mdc"]')
        if any("," in item for item in value):
            raise refusal("a list with each name in quotes of its own", '["csv", "mdc"]')
        names = [item.strip().lower() for item in value]
        return tuple(item.lstrip("*.") for item in names) if "extensions" in name else tuple(names)
    return value


def _key_names(command: str, keys: object, where: str) -> tuple[str, ...]:
    if command in _NAMES:
        raise WalkError(f"{where} holds the setting `{command}`.", "Move it above the [keys] line.")
    names = keys if isinstance(keys, list) else [keys]
    if not all(isinstance(name, str) and name for name in names):
        raise WalkError(f"{where}: `{command}` must be a key or a list of keys.", f'For example: {command} = ["x"]')
    return tuple(map(str, names))
