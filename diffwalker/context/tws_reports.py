"""Reading TWS's JSON reports: which of their entries are exactly this checkout on this branch."""

import logging
import os
from pathlib import Path
from typing import Any, NamedTuple

from diffwalker.context.records import Anchor, StackNode

log = logging.getLogger(__name__)

SCHEMA_VERSION = 1

# What parsing and indexing raise when a report is not of the form we know.
MALFORMED = (LookupError, TypeError, ValueError, AttributeError, RecursionError)

_ABSENT = ("archived", "missing", "prunable-missing", "cross-repo-unsupported")


class TwsError(Exception):
    """TWS gave no usable answer. The message is a sentence for the operator."""


class Status(NamedTuple):
    """What we need from `tws status`. `doubts` says, for each feature that it could not list in full, why."""

    repo_root: str
    metadata_root: str
    features: tuple[str, ...]
    candidates: tuple[StackNode, ...]
    doubts: dict[str, str]


def read_status(report: Any, root: Path, branch: str | None) -> Status:
    """Read `tws status`. Its candidates still need `confirms`, since any directory passes there for a worktree."""
    workspace = _workspace(report)
    if workspace["degraded"] is not False:
        raise TwsError(f"TWS calls its workspace degraded: {workspace['degraded_reason'] or 'it gave no reason'}.")
    repo_root = _real(workspace["repo_root"])
    external = workspace["mode"] == "external"
    may_match = branch is not None and (external or _is_checked_out(workspace, repo_root, root, branch))
    features, candidates, doubts = [], [], {}
    for feature in _typed(report["features"], list):
        name = _typed(feature["feature"], str)
        features.append(name)
        try:
            entries = _entries(feature)
            found = [
                StackNode(name, _typed(entry["name"], str))
                for entry in entries
                if may_match and _is_live(entry, branch) and _is_here(entry, external, root, branch)
            ]
        except (TwsError, *MALFORMED) as error:
            log.info("Cannot read the TWS feature %r: %r", name, error)
            doubts[name] = f"TWS cannot give a full account of the feature `{name}`."
        else:
            candidates += found
    return Status(repo_root, _real(workspace["metadata_root"]), tuple(features), tuple(candidates), doubts)


def confirms(report: Any, node: StackNode, root: Path, branch: str | None) -> bool:
    """Whether `tws stack status` agrees that a candidate is this checkout."""
    workspace = _workspace(report)
    if report["feature"] != node.feature:
        raise TwsError(f"TWS was asked about `{node.feature}` and answered about another feature.")
    entry = next((entry for entry in _typed(report["entries"], list) if entry["name"] == node.name), None)
    if entry is None or not _is_live(entry, branch) or workspace["repository"]["alternate"] is not None:
        return False
    if workspace["mode"] == "external":
        return _is_here(entry, True, root, branch)
    checkout = workspace["checkout"]
    # This report calls every entry without a base `unknown`, though `status` has just seen its branch.
    baseless = entry["base"]["kind"] == "none" and entry["materialization"]["state"] == "unknown"
    return _is_checked_out(checkout, _real(checkout["path"]), root, branch) and (
        baseless or _is_here(entry, False, root, branch)
    )


def read_anchor(checks: Any, root: Path, status: Status) -> Anchor | None:
    """Read `tws registry check`. A marker counts only where TWS has verified it, and at one path alone."""
    verified = [check["entry"] for check in checks if check["status"] == "ok" and check["entry"].get("marker_id")]
    markers = {}
    for entry in verified:
        ours = status.metadata_root if entry["kind"] == "external-workspace" else status.repo_root
        paths = {_real(other["path"]) for other in verified if other["marker_id"] == entry["marker_id"]}
        if paths == {ours}:
            markers[_typed(entry["kind"], str)] = _typed(entry["marker_id"], str)
    if not markers:
        return None
    if str(root) == status.repo_root:
        return Anchor(markers, ".")
    inside = root.is_relative_to(status.metadata_root)
    return Anchor(markers, str(root.relative_to(status.metadata_root) if inside else root))


def _workspace(report: Any) -> Any:
    if report["schema_version"] != SCHEMA_VERSION:
        raise TwsError(f"TWS reported in schema {report['schema_version']}, and only {SCHEMA_VERSION} is supported.")
    workspace = report["workspace"]
    if workspace["mode"] not in ("external", "checkout"):
        raise TwsError(f"The TWS workspace mode `{workspace['mode']}` is not supported.")
    return workspace


def _entries(feature: Any) -> Any:
    # A feature with no stack file is merely empty. One whose file is unreadable may hold anything.
    if feature["stack_state"] not in ("ok", "missing"):
        raise TwsError("The feature's stack is unreadable.")
    return _typed(feature["entries"], list)


def _is_live(entry: Any, branch: str | None) -> bool:
    return bool(entry["git_branch"] == branch and entry["archived"] is False and entry["repo"] is None)


def _is_here(entry: Any, external: bool, root: Path, branch: str | None) -> bool:
    found = entry["materialization"]
    elsewhere = external and found["path"] is not None and _real(found["path"]) != str(root)
    if elsewhere or found["state"] in _ABSENT:
        return False
    if found["state"] != "present":
        raise TwsError(f"TWS cannot tell whether `{entry['name']}` is checked out.")
    return not external or (found["path"] is not None and found["checked_out_branch"] == branch)


def _is_checked_out(checkout: Any, path: str, root: Path, branch: str | None) -> bool:
    return path == str(root) and checkout["detached"] is False and checkout["branch"] == branch


def _real(path: Any) -> str:
    if not os.path.isabs(path):
        raise ValueError("a path is not absolute")
    return os.path.realpath(str(path))


def _typed(value: Any, kind: type) -> Any:
    if not isinstance(value, kind):
        raise TypeError(f"expected {kind.__name__}")
    return value
