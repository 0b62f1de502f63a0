"""Words for a change, shared by the screen and the commands. Pure."""

from pathlib import PurePosixPath

from diffwalker.base.settings import MIB
from diffwalker.base.text import byte_size
from diffwalker.history.changeset import Delta
from diffwalker.model.changes import EXECUTABLE, SYMLINK, Attribution, Change, Version, comparable

_FROM_GIT = "An undo gets a committed version from git."


def titled(path: str, rename_from: str | None) -> str:
    """A file's path, or for a rename the part of it that changed, as in `docs/{old → new}/cli.rst`."""
    if rename_from is None:
        return path
    old, new = rename_from.split("/"), path.split("/")
    start: list[str] = []
    end: list[str] = []
    # Each side keeps at least one part, so that the arrow never points from or to nothing.
    while min(len(old), len(new)) > 1 and old[0] == new[0]:
        start.append(old.pop(0))
        new.pop(0)
    while min(len(old), len(new)) > 1 and old[-1] == new[-1]:
        end.insert(0, old.pop())
        new.pop()
    changed = f"{'/'.join(old)} → {'/'.join(new)}"
    return "/".join([*start, "{" + changed + "}", *end]) if start or end else changed


def author_words(attribution: Attribution) -> str:
    """Such as `by claude` or `probably codex`. Of an unknown author there is nothing to say."""
    return "" if attribution.kind == "none" else attribution.label


def size_of_change(change: Change) -> str:
    if change.added is not None:
        return f"+{change.added} −{change.removed}"
    return "not counted yet" if comparable(change.before, change.after) else bodiless_summary(Delta.of(change))


def bodiless_summary(delta: Delta) -> str:
    """Hashes for an opaque file, and sizes for source that is too large to keep."""
    sides = [version for version in (delta.before, delta.after) if version]
    if any(version.file_class == "opaque" for version in sides):
        return "hash " + " → ".join(f"{version.sha256[:4]}…" for version in sides)
    return " → ".join(byte_size(version.size) for version in sides)


def remarks_on(change: Change) -> list[str]:
    """What is unusual about a change, in a few words each."""
    found = [
        change.batch.source == "reconcile" and "found late",
        change.batch.after_gap and "made while not recording",
        change.came_into_view and "was there already, and only came into view",
        change.unsettled and "still being written",
        change.undoes and f"back to before #{change.undoes}",
        change.similar_to and f"possibly renamed from {change.similar_to}",
        mode_change(change.before, change.after),
    ]
    return [remark for remark in found if isinstance(remark, str)]


def mode_change(before: Version | None, after: Version | None) -> str | None:
    modes = {version.mode for version in (before, after) if version}
    if modes == {SYMLINK}:
        return "symlink"
    if len(modes) < 2 or after is None:
        return None
    if SYMLINK in modes:
        return "file → symlink" if after.mode == SYMLINK else "symlink → file"
    return "made executable" if after.mode == EXECUTABLE else "no longer executable"


def why_no_rows(delta: Delta) -> str:
    """What happened to a file in which no line changed."""
    if delta.rename_from:
        return "Only renamed."
    if mode := mode_change(delta.before, delta.after):
        return f"{mode.capitalize()}."
    return "No line changed." if any(side and side.size for side in (delta.before, delta.after)) else "An empty file."


def why_no_body(delta: Delta) -> list[str]:
    """Why there are no lines to show, and which setting would keep them."""
    version = next(version for version in (delta.after, delta.before) if version and not version.has_lines)
    if version.body == "forgotten":
        return ["Its content was forgotten (`diffwalker forget`)."]
    if version.stored and not version.is_binary:
        return ["Too large to compare, but it is kept and can be restored."]
    if version.stored:
        return ["Binary file: it has no lines, but is kept and can be restored."]
    if version.body == "binary":
        return ["Binary file: only its hash is kept here.", _FROM_GIT, "keep_binary_bytes limits the others."]
    if version.file_class == "source":
        return [
            "Too large to render: only its hash and size are kept.",
            "Raise max_blob_bytes in watch.toml to keep it.",
        ]
    name = PurePosixPath(delta.path if version is delta.after else delta.rename_from or delta.path)
    setting = (
        f'source_extensions_extra = ["{name.suffix[1:]}"]'
        if name.suffix
        else f'source_filenames_extra = ["{name.name}"]'
    )
    cause = "over 1 MiB" if version.size > MIB else "recorded with text detection off"
    remedy = f"To see its lines, add to watch.toml: {setting}"
    return [f"Unknown file type, {cause}: only its hash is kept here.", _FROM_GIT, remedy]
