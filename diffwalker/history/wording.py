"""Words for a change, shared by the screen and the commands. Pure."""

from pathlib import PurePosixPath

from diffwalker.history.changeset import Delta
from diffwalker.model.changes import EXECUTABLE, SYMLINK, Change, Version, comparable
from diffwalker.text import byte_size


def titled(path: str, rename_from: str | None) -> str:
    """A file's path, or for a rename both, saying a folder that they share only once."""
    if rename_from is None:
        return path
    new = PurePosixPath(path)
    return f"{rename_from} → {new.name if new.parent == PurePosixPath(rename_from).parent else path}"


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


def flags(change: Change) -> list[str]:
    found = [
        change.batch.source == "reconcile" and "recovered",
        change.unsettled and "unsettled",
        change.undoes and f"back to before #{change.undoes}",
        change.similar_to and f"possibly renamed from {change.similar_to}",
        mode_change(change.before, change.after),
    ]
    return [flag for flag in found if isinstance(flag, str)]


def mode_change(before: Version | None, after: Version | None) -> str | None:
    modes = {version.mode for version in (before, after) if version}
    if modes == {SYMLINK}:
        return "symlink"
    if len(modes) < 2 or after is None:
        return None
    if SYMLINK in modes:
        return "file → symlink" if after.mode == SYMLINK else "symlink → file"
    return "made executable" if after.mode == EXECUTABLE else "no longer executable"


def why_no_body(delta: Delta) -> list[str]:
    """Why there are no lines to show, and which setting would keep them."""
    version = next(version for version in (delta.after, delta.before) if version and not version.stored)
    if version.body == "binary":
        return ["Binary file: only its hash is kept."]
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
    return ["Unknown file type: only its hash is kept.", f"To keep its text, add to watch.toml: {setting}"]
