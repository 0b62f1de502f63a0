"""Saved contexts as rows of the registry, one for each checkout."""

import json
from pathlib import Path

from diffwalker.context.records import Anchor, Association, Choice, StackNode
from diffwalker.context.rules import Saved, is_same_checkout, on_branch
from diffwalker.database import storable
from diffwalker.store.registry import Registry


def load(registry: Registry, workspace: Path, branch: str | None) -> Saved:
    """The saved context as it stands on `branch`."""
    query = "SELECT revision, record FROM workspace_contexts WHERE canonical_path = ?"
    rows = registry.rows(query, (storable(str(workspace)),))
    return on_branch(_decoded(*rows[0]), branch) if rows else Saved(branch)


def save(registry: Registry, workspace: Path, saved: Saved) -> None:
    record = saved._asdict() | {"association": saved.association._asdict()}
    revision = record.pop("revision")
    registry.rows(
        """INSERT INTO workspace_contexts VALUES (?, ?, ?) ON CONFLICT (canonical_path)
           DO UPDATE SET revision = excluded.revision, record = excluded.record
           WHERE revision != excluded.revision OR record != excluded.record""",
        (storable(str(workspace)), revision, json.dumps(record)),
    )


def take_moved(registry: Registry, workspace: Path, anchor: Anchor) -> Saved | None:
    """Remove and return what was saved for this same checkout under another path."""
    query = "SELECT canonical_path, revision, record FROM workspace_contexts WHERE canonical_path != ?"
    for path, revision, record in registry.rows(query, (storable(str(workspace)),)):
        saved = _decoded(revision, record)
        if is_same_checkout(saved.anchor, anchor):
            registry.rows("DELETE FROM workspace_contexts WHERE canonical_path = ?", (path,))
            return saved
    return None


def _decoded(revision: int, record: str) -> Saved:
    try:
        fields = json.loads(record)
        association = fields["association"]
        association["candidates"] = tuple(StackNode(*node) for node in association["candidates"])
        fields["association"] = Association(**association)
        fields["choice"] = fields["choice"] and Choice(*fields["choice"])
        fields["anchor"] = fields["anchor"] and Anchor(*fields["anchor"])
        return Saved(revision=revision, **fields)
    except (KeyError, TypeError, ValueError):
        return Saved(None, revision)  # The next refresh replaces a damaged record.
