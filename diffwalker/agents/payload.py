"""Reading the JSON that a harness sends. Any field may be missing or of the wrong type."""

from __future__ import annotations


def field(record: object, key: str) -> object:
    return record.get(key) if isinstance(record, dict) else None


def text(record: object, key: str) -> str:
    value = field(record, key)
    return value if isinstance(value, str) else ""
