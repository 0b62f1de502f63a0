"""The `[flags]` table of `watch.toml`: kinds switched off, exempt paths, and the user's own patterns."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from diffwalker.base.errors import WalkError
from diffwalker.base.settings import suggestion
from diffwalker.flags.flag import KINDS, Kind

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec
    from regex import Pattern

_EXAMPLE = "[[flags.patterns]], then pattern = 'console\\.log' and reason = \"Debug output\"."


class UserPattern(NamedTuple):
    """One entry of `flags.patterns`."""

    regex: "Pattern[str]"  # Not `re`, which cannot be stopped once a pattern has begun to backtrack.
    reason: str
    kind: Kind
    paths: "GitIgnoreSpec | None"
    on_removed_lines: bool


@dataclass(frozen=True)
class FlagSettings:
    """The `[flags]` table, parsed."""

    off: frozenset[Kind] = frozenset()
    exempt: Mapping[Kind, "GitIgnoreSpec"] = field(default_factory=dict)
    patterns: tuple[UserPattern, ...] = ()

    def allows(self, kind: Kind, path: str) -> bool:
        return kind not in self.off and not (kind in self.exempt and self.exempt[kind].match_file(path))


def parse_flag_settings(table: Mapping[str, Any]) -> FlagSettings:
    _refuse_unknown(table, ("off", "exempt", "patterns"), "[flags]")
    off = frozenset(_kind(name, "`flags.off`") for name in _texts(table.get("off", []), "`flags.off`"))
    exempt = table.get("exempt", {})
    if isinstance(exempt, Mapping):
        paths = {
            _kind(name, "`flags.exempt`"): _paths(globs, f"`flags.exempt.{name}`") for name, globs in exempt.items()
        }
    else:
        paths = dict.fromkeys(KINDS, _paths(exempt, "`flags.exempt`"))
    patterns = table.get("patterns", [])
    if not isinstance(patterns, list) or not all(isinstance(entry, Mapping) for entry in patterns):
        raise WalkError("watch.toml: `flags.patterns` must be a list of tables.", f"Write each as {_EXAMPLE}")
    return FlagSettings(off, paths, tuple(map(_pattern, patterns)))


def _pattern(entry: Mapping[str, Any]) -> UserPattern:
    import regex  # Late, since few have patterns of their own.

    text = entry.get("pattern")
    if not isinstance(text, str):
        raise WalkError("watch.toml: an entry of `flags.patterns` has no `pattern`.", f"Write each as {_EXAMPLE}")
    where = f"the flag pattern `{text}`"
    _refuse_unknown(entry, ("pattern", "reason", "kind", "paths", "on"), where)
    try:
        compiled = regex.compile(text)
    except (regex.error, RecursionError, OverflowError) as error:
        raise WalkError(
            f"watch.toml: {where} is not a regular expression: {error}.",
            "Put a backslash before a character that is meant literally, and the pattern in single quotes.",
        ) from error
    if compiled.search(""):
        raise WalkError(f"watch.toml: {where} matches an empty line.", "Make it require at least one character.")
    reason, lines = entry.get("reason", f"Matches `{text}`"), entry.get("on", "added")
    if not isinstance(reason, str) or not reason.strip():
        raise WalkError(f"watch.toml: the `reason` of {where} must be some text.", 'Write reason = "Debug output".')
    if lines not in ("added", "removed"):
        raise WalkError(f"watch.toml: `on` of {where} is {lines!r}.", 'Write on = "added" or on = "removed".')
    paths = _paths(entry["paths"], f"`paths` of {where}") if "paths" in entry else None
    return UserPattern(compiled, reason, _kind(entry.get("kind", "custom"), where), paths, lines == "removed")


def _refuse_unknown(table: Mapping[str, Any], known: Collection[str], where: str) -> None:
    for name in table:
        if name not in known:
            remedy = suggestion(name, known) or f"It takes {', '.join(known)}."
            raise WalkError(f"watch.toml: {where} has no setting `{name}`.", remedy)


def _kind(name: object, where: str) -> Kind:
    for kind in KINDS:
        if kind == name:
            return kind
    remedy = suggestion(str(name), KINDS) or f"The kinds are {', '.join(KINDS)}."
    raise WalkError(f"watch.toml: {where} names `{name}`, which is no kind of flag.", remedy)


def _texts(value: object, where: str) -> list[str]:
    texts = [value] if isinstance(value, str) else value
    if not isinstance(texts, list) or not all(isinstance(text, str) for text in texts):
        raise WalkError(f"watch.toml: {where} must be a list of texts, not {value!r}.", 'Write it as ["a", "b"].')
    return texts


def _paths(value: object, where: str) -> "GitIgnoreSpec":
    from pathspec import GitIgnoreSpec  # Slow to load, and most people name no paths.

    try:
        return GitIgnoreSpec.from_lines(_texts(value, where))
    except ValueError as error:
        raise WalkError(f"watch.toml: {where} has a bad path: {error}.", "Write it as in .gitignore.") from error
