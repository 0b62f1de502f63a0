"""What git holds of a branch: its merge base, the commits since, and their files' content. Blocking."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from diffwalker.base.errors import WalkError
from diffwalker.git.checkout import Checkout
from diffwalker.git.runner import workspace_git

MOST_COMMITS = 1000

_SUBMODULE = 0o160000
_BYTES_AT_ONCE = 16 * 1024 * 1024
_USUAL_BASES = ("main", "master", "trunk", "develop")
_LFS_POINTER = re.compile(
    rb"version https://git-lfs\S+\n(?:ext-.*\n)*oid sha256:(?P<sha256>[0-9a-f]{64})\nsize (?P<size>\d+)\n"
)


class Entry(NamedTuple):
    """A file in a commit."""

    mode: int
    object_id: str


class Commit(NamedTuple):
    """A commit, with each file's entry before and after it. A merge lists no files."""

    id: str
    parents: list[str]
    author: str
    at: float
    subject: str
    files: dict[str, tuple[Entry | None, Entry | None]]


class Branch(NamedTuple):
    """The commits from a merge base to HEAD, each after its parents."""

    merge_base: str
    commits: list[Commit]

    @property
    def head(self) -> str:
        return self.commits[-1].id if self.commits else self.merge_base


class Conversion(NamedTuple):
    """What git does to a file between the repository and the work tree."""

    line_endings: bool
    filtered: bool  # By a filter other than LFS, by `ident`, or into another encoding.
    in_lfs: bool = False
    always_text: bool = False  # Otherwise git leaves the line endings of a file that it holds with CRLF.


def read_branch(root: Path, revision: str) -> Branch:
    """The commits since HEAD left `revision`. Raises `WalkError` if they cannot be told, or are too many."""
    checkout = Checkout.at(root)
    if checkout is None:
        raise WalkError(f"{root} is not a git checkout, so it has no {revision}.", "Leave out --base.")
    is_shallow = (checkout.common_dir / "shallow").exists()
    deepen = "`git fetch --unshallow` fetches the rest of its history."
    if (head := commit_id(root, "HEAD")) is None:
        raise WalkError("This branch has no commit yet, so it has no base.", "Leave out --base.")
    if (base := commit_id(root, revision)) is None:
        if is_shallow:
            raise WalkError(f"This shallow clone has no commit {revision}.", deepen)
        known = usual_base(root) or "HEAD"
        raise WalkError(f"There is no commit {revision} here.", f"Name a branch, tag or commit, as in --base {known}.")
    if (common := merge_base(root, base, head)) is None:
        if is_shallow:
            raise WalkError(f"This shallow clone ends before the commit where HEAD left {revision}.", deepen)
        raise WalkError(f"HEAD and {revision} have no commit in common.", "Name the branch that this one came from.")
    if (ahead := count_commits(root, common, head)) > MOST_COMMITS:
        raise WalkError(
            f"HEAD is {ahead:,} commits past {revision}, and a session can start with {MOST_COMMITS:,} at most.",
            "Name a later commit.",
        )
    commits = _commits(root, common, head)
    if is_shallow and any(not commit.parents for commit in commits):
        raise WalkError(f"This shallow clone lacks some of the commits since {revision}.", deepen)
    return Branch(common, commits)


class BranchSummary(NamedTuple):
    """A branch's commits with their subjects, and its files with the lines added and removed unless they are binary."""

    commits: list[tuple[str, str]]
    files: list[tuple[str, tuple[int, int] | None]]


def summary_of_branch(root: Path, base: str | None) -> BranchSummary | None:
    """What HEAD adds to a base, by default the usual one. None if that is nothing."""
    if base is None:
        base = usual_base(root)
        if base is None or not commit_id(root, "HEAD") or not merge_base(root, base, "HEAD"):
            return None
    branch = read_branch(root, base)
    files = []
    for row in _fields(root, "diff-tree", "-r", "-z", "--numstat", "--no-renames", branch.merge_base, branch.head):
        added, removed, path = row.split("\t", 2)
        files.append((path, None if added == "-" else (int(added), int(removed))))
    commits = [(commit.id, commit.subject) for commit in branch.commits if len(commit.parents) < 2]
    return BranchSummary(commits, files) if commits else None


def commit_id(root: Path, revision: str) -> str | None:
    if revision.startswith("-") or "\0" in revision:
        return None
    # Git ends with 128, not 1, for such revisions as an upstream that is not set.
    return _line(root, "rev-parse", "--verify", "--quiet", f"{revision}^{{commit}}", accept=(0, 1, 128))


def merge_base(root: Path, one: str, other: str) -> str | None:
    return _line(root, "merge-base", one, other, accept=(0, 1))


def count_commits(root: Path, after: str, until: str) -> int:
    return int(workspace_git(root, "rev-list", "--count", until, f"^{after}", "--"))


def usual_base(root: Path) -> str | None:
    """The branch that work in this repository usually starts from."""
    remote = _line(root, "symbolic-ref", "--quiet", "--short", "refs/remotes/origin/HEAD", accept=(0, 1, 128))
    names = (remote.removeprefix("origin/"), remote, *_USUAL_BASES) if remote else _USUAL_BASES
    return next((name for name in names if commit_id(root, name)), None)


def files_of(root: Path, commit: str) -> dict[str, Entry]:
    """The files of a commit, without its submodules."""
    files = {}
    for line in _fields(root, "ls-tree", "-r", "-z", commit):
        details, _, path = line.partition("\t")
        mode, _, object_id = details.split()
        if entry := _entry(mode, object_id):
            files[path] = entry
    return files


def changed_between(root: Path, old: str, new: str) -> dict[str, tuple[Entry | None, Entry | None]]:
    """The files that differ between two commits, with their entries in each."""
    fields = _fields(root, "diff-tree", "-r", "-z", "--no-renames", old, new)
    return {path: _sides(details) for details, path in zip(fields[::2], fields[1::2], strict=True)}


class WorkTree(NamedTuple):
    """Git's view of the files on disk."""

    unchanged: dict[str, Entry]  # Those that are as the index has them, once converted.
    left_out: set[str]  # Those that a sparse checkout leaves out.
    keeps_modes: bool


def read_work_tree(root: Path) -> WorkTree:
    modified = set(_fields(root, "ls-files", "-z", "--modified"))
    unchanged, left_out = {}, set()
    for line in _fields(root, "ls-files", "-z", "--stage", "-t"):
        details, _, path = line.partition("\t")
        tag, mode, object_id, stage = details.split()
        if tag == "S" and not os.path.lexists(root / path):
            left_out.add(path)
        elif stage == "0" and path not in modified and (entry := _entry(mode, object_id)):
            unchanged[path] = entry
    return WorkTree(unchanged, left_out, keeps_modes(root))


def keeps_modes(root: Path) -> bool:
    """Whether the executable bit on disk means anything."""
    return _setting(root, "core.fileMode", "true") != "false"


def uncommitted_paths(root: Path) -> set[str]:
    """The files that differ from HEAD, staged or not, and those that are neither tracked nor ignored."""
    staged = _fields(root, "diff-index", "--cached", "--name-only", "--no-renames", "-z", "HEAD", "--")
    on_disk = _fields(root, "ls-files", "-z", "--modified", "--others", "--exclude-standard")
    return {path for path in (*staged, *on_disk) if not (root / path).is_dir()}  # Not the checkouts inside this one.


def conversions(root: Path, paths: Collection[str]) -> dict[str, Conversion]:
    if not paths:
        return {}
    names = ("text", "eol", "filter", "ident", "working-tree-encoding")
    fields = _fields(root, "check-attr", "-z", "--stdin", *names, stdin=os.fsencode("\0".join(paths) + "\0"))
    is_automatic = _setting(root, "core.autocrlf", "false") in ("true", "input")
    found = {}
    for start in range(0, len(fields), 3 * len(names)):
        text, eol, *others = fields[start + 2 : start + 3 * len(names) : 3]
        line_endings = text != "unset" and (is_automatic or text != "unspecified" or eol in ("lf", "crlf"))
        filtered = not set(others) <= {"unspecified", "unset", "lfs"}
        always_text = text == "set" or (text == "unspecified" and eol in ("lf", "crlf"))
        found[fields[start]] = Conversion(line_endings, filtered, others[0] == "lfs", always_text)
    return found


def sizes_of(root: Path, object_ids: Collection[str]) -> dict[str, int]:
    """The size of each object. Raises `WalkError` for one that a partial clone has not fetched."""
    asked = "".join(f"{object_id}\n" for object_id in object_ids).encode()
    answers = [line.split() for line in workspace_git(root, "cat-file", "--batch-check", stdin=asked).splitlines()]
    if any(answer[-1] == b"missing" for answer in answers):
        raise WalkError(
            "This partial clone lacks some earlier versions of the files.",
            "`git log -p BASE..HEAD > /dev/null` fetches them.",
        )
    return {answer[0].decode(): int(answer[2]) for answer in answers}


def contents_of(root: Path, sizes: dict[str, int]) -> Iterator[tuple[str, bytes]]:
    """Each object's bytes as the repository has them, read a few megabytes at a time."""
    waiting = list(sizes)
    while waiting:
        some: list[str] = []
        total = 0
        while waiting and total < _BYTES_AT_ONCE:
            some.append(waiting.pop())
            total += sizes[some[-1]]
        output = workspace_git(root, "cat-file", "--batch", stdin="\n".join([*some, ""]).encode())
        position = 0
        for object_id in some:
            start = output.index(b"\n", position) + 1
            yield object_id, output[start : start + sizes[object_id]]
            position = start + sizes[object_id] + 1


def content_of(root: Path, object_id: str) -> bytes:
    return workspace_git(root, "cat-file", "blob", object_id)


def content_at(root: Path, commit: str, path: str) -> bytes | None:
    """A file's bytes in a commit. None if the commit has no such file."""
    for line in _fields(root, "ls-tree", "-z", commit, "--", f":(literal){path}"):
        _, kind, object_id = line.partition("\t")[0].split()
        if kind == "blob":
            return content_of(root, object_id)
    return None


def filtered_content_of(root: Path, object_id: str, path: str) -> bytes:
    """An object's bytes as a checkout would write them at a path."""
    return workspace_git(root, "cat-file", "--filters", f"--path={path}", object_id)


def lfs_target(content: bytes) -> tuple[str, int] | None:
    """The SHA-256 and size of the file that an LFS pointer stands for. None for any other content."""
    pointer = _LFS_POINTER.fullmatch(content)
    return (pointer["sha256"].decode(), int(pointer["size"])) if pointer else None


def _commits(root: Path, after: str, until: str) -> list[Commit]:
    layout = "--format=%P%x00%an%x00%ct%x00%s"
    listing = workspace_git(
        root, "rev-list", "--reverse", "--topo-order", "--encoding=UTF-8", layout, until, f"^{after}", "--"
    )
    lines = listing.decode(errors="replace").split("\n")
    commits = {}
    for heading, details in zip(lines[::2], lines[1::2], strict=False):
        parents, author, at, subject = details.split("\0")
        name = heading.removeprefix("commit ")
        commits[name] = Commit(name, parents.split(), author, float(at or 0), subject, {})
    asked = "".join(f"{name}\n" for name in commits).encode()
    fields = iter(_fields(root, "diff-tree", "--stdin", "--root", "-r", "-z", "--no-renames", stdin=asked))
    for field in fields:
        if not field.startswith(":"):
            files = commits[field].files
        else:
            files[next(fields)] = _sides(field)
    return list(commits.values())


def _sides(details: str) -> tuple[Entry | None, Entry | None]:
    old_mode, new_mode, old_id, new_id, _ = details.removeprefix(":").split()
    return _entry(old_mode, old_id), _entry(new_mode, new_id)


def _entry(mode: str, object_id: str) -> Entry | None:
    return None if int(mode, 8) in (0, _SUBMODULE) else Entry(int(mode, 8), object_id)


def _setting(root: Path, name: str, default: str) -> str | None:
    """A setting of git's, with the many spellings of true and false made one."""
    as_truth = _line(root, "config", "--type=bool", "--default=" + default, name, accept=(0, 128))
    return as_truth or _line(root, "config", name, accept=(0, 1))


def _line(root: Path, *arguments: str, accept: Sequence[int]) -> str | None:
    return os.fsdecode(workspace_git(root, *arguments, accept=tuple(accept))).strip() or None


def _fields(root: Path, *arguments: str, stdin: bytes = b"") -> list[str]:
    return os.fsdecode(workspace_git(root, *arguments, stdin=stdin)).split("\0")[:-1]
