"""Saved contexts as rows of the registry, one for each checkout."""

import json
import logging
from pathlib import Path
from typing import Any, TypeVar

from diffwalker.base.database import storable
from diffwalker.context.records import Anchor, Association, Choice, StackNode
from diffwalker.context.rules import Saved, is_same_checkout, on_branch
from diffwalker.store.registry import Registry

log = logging.getLogger(__name__)

_Record = TypeVar("_Record", Anchor, Choice, StackNode)


def load(registry: Registry, workspace: Path, branch: str | None) -> Saved:
    """The saved context as it stands on `branch`."""
    query = "SELECT revision, record FROM workspace_contexts WHERE canonical_path = ?"
    rows = registry.rows(query, (storable(str(workspace)),))
    return on_branch(_decoded(*rows[0]), branch) if rows else Saved(branch)


def save(registry: Registry, workspace: Path, saved: Saved) -> None:
    record = saved._asdict()
    record["choice"] = saved.choice and saved.choice._asdict()
    record["anchor"] = saved.anchor and saved.anchor._asdict()
    candidates = [node._asdict() for node in saved.association.candidates]
    record["association"] = saved.association._asdict() | {"candidates": candidates}
    revision = record.pop("revision")
    registry.rows(
        """INSERT INTO workspace_contexts (canonical_path, revision, record) VALUES (?, ?, ?)
           ON CONFLICT (canonical_path) DO UPDATE SET revision = excluded.revision, record = excluded.record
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
        association["candidates"] = tuple(_record(StackNode, node) for node in association["candidates"])
        fields["association"] = Association(**association)
        fields["choice"] = fields["choice"] and _record(Choice, fields["choice"])
        fields["anchor"] = fields["anchor"] and _record(Anchor, fields["anchor"])
        return Saved(revision=revision, **fields)
    except (KeyError, TypeError, ValueError) as error:
        log.warning("A saved context is damaged, and the next refresh replaces it: %r", error)
        return Saved(None, revision)


def _record(kind: type[_Record], stored: Any) -> _Record:
    """Release 0.1 stored the fields as a list, in the order in which they are still declared."""
    return kind(*stored) if isinstance(stored, list) else kind(**stored)
