"""The worktrees of a repository, read from git's own files. Blocking."""

import logging
import os
from pathlib import Path

from diffwalker.git.checkout import Checkout
from diffwalker.git.merge_base import MOST_COMMITS, commit_id, count_commits, merge_base, uncommitted_paths

log = logging.getLogger(__name__)


def worktrees_of(common_dir: Path) -> list[Path]:
    """The top level of each worktree that exists and is checked out, the main one first. It starts no git."""
    found = [common_dir.parent] if _has_main_worktree(common_dir) else []
    for record in sorted(common_dir.glob("worktrees/*")):
        try:
            dot_git = Path(os.path.realpath(record / os.fsdecode((record / "gitdir").read_bytes().rstrip(b"\r\n"))))
        except OSError as error:
            log.debug("%s names no worktree: %s", record, error)
            continue
        # Git keeps a new worktree locked while it fills it, and writes the index last.
        is_filled = (record / "index").exists() or not (record / "locked").exists()
        if is_filled and dot_git.is_file():
            found.append(dot_git.parent)
    return found


def starting_commit(checkout: Checkout) -> str | None:
    """Where a linked worktree's own work begins: at the commit it was made from, or at a later one of the main's."""
    root = checkout.root
    if not checkout.is_linked or (head := commit_id(root, "HEAD")) is None:
        return None
    others = [commit_id(root, revision) for revision in (_first_in_reflog(checkout), "main-worktree/HEAD") if revision]
    bases = [merge_base(root, other, head) for other in others if other]
    ahead, base = min(((count_commits(root, base, head), base) for base in bases if base), default=(0, head))
    return base if ahead <= MOST_COMMITS else head


def last_edited_at(root: Path) -> float:
    """When the newest of a worktree's uncommitted files was written. 0 if it has none."""
    times = [0.0]
    for path in uncommitted_paths(root):
        if os.path.lexists(root / path):
            times.append((root / path).lstat().st_mtime)
    return max(times)


def _first_in_reflog(checkout: Checkout) -> str | None:
    try:
        with (checkout.git_dir / "logs" / "HEAD").open("rb") as reflog:
            fields = reflog.readline().split(b" ")
    except OSError as error:
        log.info("%s has no reflog: %s", checkout.root, error)
        return None
    return fields[1].decode(errors="replace") if len(fields) > 1 else None


def _has_main_worktree(common_dir: Path) -> bool:
    if common_dir.name != ".git" or not (common_dir / "HEAD").exists():
        return False
    return (common_dir / "index").exists() or not _is_bare(common_dir)


def _is_bare(common_dir: Path) -> bool:
    config = common_dir / "config"
    return config.is_file() and b"bare=true" in b"".join(config.read_bytes().split())
