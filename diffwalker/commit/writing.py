"""Carrying out a plan with the operator's own `git commit`, from a private index.

Git runs the hooks and then its editor, and the editor here is a gate: it opens only if HEAD and the private index are
still as planned. It then stages the same lines in the real index, and git goes on to move HEAD. So whenever we are
killed, git either gives up with nothing changed or finishes without us.
"""

import asyncio
import os
import shutil
import signal
import time
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from diffwalker.base.errors import WalkError
from diffwalker.base.text import decode, some_of
from diffwalker.commit.plan import Plan, Step
from diffwalker.commit.repository import FOLDER, SUBMODULE, parse_staged, staged_question
from diffwalker.git.merge_base import Entry, content_of
from diffwalker.git.runner import users_environment, users_git, workspace_git
from diffwalker.history.changeset import Delta
from diffwalker.model.changes import SYMLINK

Updates = dict[str, Entry | None]

MOST_SECONDS = 1800

_LOCK_PATIENCE_SECONDS = 2.0
_NOTICE_SECONDS = 3.0
_MOST_OUTPUT_BYTES = 16_000
# Hooks get neither git's input nor its output, so those two carry the gate's question and our answer.
_GATE = """gate() {
    echo "gate $(git rev-parse --quiet --verify HEAD)" && read -r answer && : > "$DIFFWALKER_FILES/staged" &&
    GIT_INDEX_FILE="$DIFFWALKER_INDEX" git update-index -z --index-info < "$DIFFWALKER_FILES/after"
}; gate"""
_COMMIT = """trap : HUP INT TERM
git commit --quiet --edit --no-status --cleanup=whitespace --file "$DIFFWALKER_FILES/message" && exit
"""
# Git may have been killed after HEAD had moved. Otherwise, what the gate staged is taken back.
_AFTER_FAILURE = """test -e "$DIFFWALKER_FILES/staged" || exit
git diff-index --cached --quiet HEAD -- 2> /dev/null && exit
GIT_INDEX_FILE="$DIFFWALKER_INDEX" git update-index -z --index-info < "$DIFFWALKER_FILES/before" 2> /dev/null
exit 1"""


class Made(NamedTuple):
    """A commit that was made, or with no `id` a selection that was staged. `output` is what git and its hooks said."""

    id: str | None
    subject: str
    files: list[str]
    output: str = ""


class Writer:
    """Writes one plan. `folder` is an empty one for its private files."""

    def __init__(self, plan: Plan, folder: Path, notify: Callable[[str], None]) -> None:
        self._plan = plan
        self._repository = plan.repository
        self._root = plan.repository.root
        self._folder = folder
        self._notify = notify
        self._real_index, self._index = plan.repository.git_dir / "index", folder / "index"
        self._head = plan.repository.head
        self._staged = {path: each.staged for path, each in plan.repository.staged.items()}
        self._object_ids: dict[tuple[str, str], str] = {}
        self._committed: Updates = {}

    def prepare(self) -> None:
        """Put the files' content into the repository, as `git add` would store it. Blocking."""
        self._wait_for_index()
        plain: list[tuple[str, str]] = []
        for delta in (delta for step in self._plan.steps for delta in (*step.deltas, *step.staging)):
            if delta.after is None or (key := (delta.path, delta.after.sha256)) in self._object_ids:
                continue
            if not delta.after.stored and delta.after.sha256 in self._repository.object_ids:
                self._object_ids[key] = self._repository.object_ids[delta.after.sha256]
                continue
            body, conversion = self._plan.bodies.read(delta.after), self._repository.conversion(delta.path)
            is_converted = conversion.filtered or conversion.in_lfs or (conversion.line_endings and b"\r" in body)
            if is_converted and delta.after.mode != SYMLINK:
                options = ("-w", "--stdin", f"--path={delta.path}")
                self._object_ids[key] = users_git(self._root, "hash-object", *options, stdin=body).decode().strip()
            else:
                self._object_ids[key] = ""
                (self._folder / str(len(plain))).write_bytes(body)
                plain.append(key)
        names = b"".join(os.fsencode(self._folder / str(number)) + b"\n" for number in range(len(plain)))
        stored = users_git(self._root, "hash-object", "-w", "--no-filters", "--stdin-paths", stdin=names)
        self._object_ids.update(zip(plain, stored.decode().split(), strict=True))

    def write_tree(self, steps: Sequence[Step], folder: Path) -> None:
        """Write HEAD's files, with some steps, into a folder. Submodules are copied as they stand. Blocking."""
        index = self._folder / "copy"
        users_git(self._root, "read-tree", self._repository.tree, index=index)
        for step in steps:
            self._update(index, self._updates(step.deltas))
        users_git(self._root, "checkout-index", "--all", "--force", f"--prefix={folder}/", index=index)
        listing = os.fsdecode(users_git(self._root, "ls-files", "-z", "--stage", index=index))
        for path in (row.partition("\t")[2] for row in listing.split("\0") if row.startswith(f"{SUBMODULE:o} ")):
            if (self._root / path).is_dir():
                ignore = shutil.ignore_patterns(".git")
                shutil.copytree(self._root / path, folder / path, symlinks=True, ignore=ignore, dirs_exist_ok=True)

    def stage(self, step: Step) -> Made:
        """Blocking."""
        self._check_unchanged(self._current_head(), step)
        self._update(None, self._updates(step.staging))
        return Made(None, "", step.paths)

    async def commit(self, step: Step, message: str, attended: bool) -> Made:
        """An `attended` commit keeps our terminal, where git may ask for a passphrase."""
        partial = await asyncio.to_thread(self._begin, step, message)
        started = time.time()

        async def open_gate(head: str | None) -> None:
            await asyncio.to_thread(self._open_gate, head, step, started)

        try:
            status = await self._run(_COMMIT + _AFTER_FAILURE, open_gate, attended)
            if status < 0:  # The shell was killed too.
                status = await self._run(_AFTER_FAILURE, open_gate, attended)
        finally:
            remarks = await asyncio.to_thread(self._look_after, partial)
        output = "\n".join(filter(None, [self._output(), *remarks]))
        if status:
            raise WalkError(f"{output}\n`git commit` failed, so nothing was committed.".lstrip())
        latest = await asyncio.to_thread(workspace_git, self._root, "rev-list", "-1", "--format=%s", "HEAD", "--")
        heading, _, subject = latest.decode(errors="replace").strip().partition("\n")
        self._head = heading.removeprefix("commit ")
        return Made(self._head, subject, step.paths, output)

    def _begin(self, step: Step, message: str) -> dict[str, bytes]:
        """Make the private index. Returns the files of the commit that hold other work too, as they are on disk."""
        updates = self._updates(step.deltas)
        if not self._index.exists():
            # A copy knows which files are unchanged, so git need not read them all.
            with suppress(FileNotFoundError):
                shutil.copy2(self._real_index, self._index)
            updates = {path: each.head for path, each in self._repository.staged.items()} | updates
        self._update(self._index, updates)
        (self._folder / "message").write_bytes(message.encode(errors="surrogateescape"))
        for name in ("staged", "output"):
            (self._folder / name).unlink(missing_ok=True)
        files = {delta.path: self._root / delta.path for delta in step.deltas if delta.path not in step.whole}
        return {path: file.read_bytes() for path, file in files.items() if file.is_file() and not file.is_symlink()}

    async def _run(self, script: str, open_gate: Callable[[str | None], Awaitable[None]], attended: bool) -> int:
        variables = {
            "GIT_EDITOR": _GATE,
            "DIFFWALKER_FILES": str(self._folder),
            "DIFFWALKER_INDEX": str(self._real_index),
        }
        with open(self._folder / "output", "ab") as output:
            process = await asyncio.create_subprocess_shell(
                script,
                cwd=self._root,
                env=users_environment(self._index) | variables,
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=output,
                start_new_session=not attended,
            )
        assert process.stdin and process.stdout
        notice = asyncio.get_running_loop().call_later(_NOTICE_SECONDS, self._notify, "Waiting for git and its hooks…")
        try:
            async with asyncio.timeout(MOST_SECONDS):
                first = await process.stdout.readline()
                if first.startswith(b"gate "):
                    await open_gate(first.decode().removeprefix("gate ").strip() or None)
                    first = b""
                    process.stdin.write(b"go\n")
                process.stdin.close()
                said = first + await process.stdout.read()  # Such as that a hook has left nothing to commit.
                with open(self._folder / "output", "ab") as output:
                    output.write(said)
                return await process.wait()
        except TimeoutError:
            raise WalkError(
                f"`git commit` had not ended after {MOST_SECONDS // 60} minutes.", "Look at its hooks."
            ) from None
        finally:
            notice.cancel()
            process.stdin.close()
            if process.returncode is None and not attended:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGTERM)
            with suppress(TimeoutError):
                await asyncio.wait_for(process.wait(), _NOTICE_SECONDS)

    def _open_gate(self, head: str | None, step: Step, started: float) -> None:
        """Raise unless the commit is still the planned one, and write what the gate is to stage."""
        self._check_unchanged(head, step)
        listing = users_git(self._root, *staged_question(self._head or self._repository.tree), index=self._index)
        found = {path: each.staged for path, each in parse_staged(listing).items()}
        planned = self._updates(step.deltas)
        before = self._entries_before(planned, in_index=False)
        by_hooks = {
            path: entry for path, entry in (before | found).items() if path not in planned or entry != planned[path]
        }
        if swept := [path for path, entry in by_hooks.items() if not self._is_hooks_own(path, entry, step, started)]:
            cause = f"A hook added other work in {some_of(swept)} to the commit, so nothing was committed."
            raise WalkError(
                f"{self._output()}\n{cause}".lstrip(),
                "Commit the whole of those files, or have the hook leave what is not staged alone.",
            )
        staging = self._updates(step.staging)
        staging |= {path: entry for path, entry in by_hooks.items() if staging.get(path) == planned.get(path)}
        (self._folder / "before").write_bytes(self._index_info(self._entries_before(staging)))
        (self._folder / "after").write_bytes(self._index_info(staging))
        self._committed |= planned | by_hooks
        self._staged |= staging

    def _is_hooks_own(self, path: str, entry: Entry | None, step: Step, started: float) -> bool:
        """Whether what a hook staged at a path holds none of the work that was to stay uncommitted."""
        from diffwalker.content.formatting import is_format_only

        if path in step.whole:
            return True
        if delta := next((delta for delta in step.deltas if delta.path == path), None):
            planned = self._plan.bodies.read(delta.after)
            return entry is not None and is_format_only(path, planned, content_of(self._root, entry.object_id))
        is_written = (self._root / path).exists() and (self._root / path).lstat().st_ctime >= started - 0.02
        return is_written and path not in self._plan.changed and path not in self._staged

    def _look_after(self, partial: Mapping[str, bytes]) -> list[str]:
        """Remarks on files with other work in them that changed on disk while the hooks ran.

        A hook that stashes that work may fail to merge it back, and leave conflict markers. Those files are restored.
        """
        changed = [path for path, body in partial.items() if not _holds(self._root / path, body)]
        if not changed:
            return []
        unmerged = os.fsdecode(users_git(self._root, "ls-files", "-z", "--unmerged", index=self._index))
        restored = [path for path in changed if f"\t{path}\0" in unmerged]
        for path in restored:
            (self._root / path).write_bytes(partial[path])
        if restored:
            return [f"A hook could not merge its stash back into {some_of(restored)}, so those are as before it ran."]
        return [f"Changed on disk while the hooks ran: {some_of(changed)}."]

    def _check_unchanged(self, head: str | None, step: Step) -> None:
        if head != self._head:
            raise WalkError("HEAD has moved meanwhile, so nothing was committed.", "Run the command again.")
        self._wait_for_index()
        now = parse_staged(workspace_git(self._root, *staged_question(self._head or self._repository.tree)))
        paths = self._updates(step.staging)
        expected, in_head = self._entries_before(paths), self._entries_before(paths, in_index=False)
        if moved := [path for path in paths if (now[path].staged if path in now else in_head[path]) != expected[path]]:
            raise WalkError(
                f"{some_of(moved)} was staged meanwhile, so nothing was committed.", "Run the command again."
            )

    def _current_head(self) -> str | None:
        return (
            workspace_git(self._root, "rev-parse", "--quiet", "--verify", "HEAD", accept=(0, 1)).decode().strip()
            or None
        )

    def _wait_for_index(self) -> None:
        lock, give_up_at = self._real_index.with_name("index.lock"), time.monotonic() + _LOCK_PATIENCE_SECONDS
        while lock.exists():
            if time.monotonic() > give_up_at:
                raise WalkError(
                    f"Another git holds {lock}, so nothing was committed.",
                    "Wait for it. If none is running, delete that file.",
                )
            time.sleep(0.02)

    def _entries_before(self, paths: Iterable[str], in_index: bool = True) -> Updates:
        """What the real index, or HEAD, should have at some paths now. A folder is no entry."""
        paths = list(paths)
        first = {path: each for path, each in self._repository.entries(paths).items() if each.mode != FOLDER}
        known: Updates = {**first, **self._committed, **(self._staged if in_index else {})}
        return {path: known.get(path) for path in paths}

    def _updates(self, deltas: Sequence[Delta]) -> Updates:
        updates: Updates = {delta.rename_from or delta.path: None for delta in deltas if delta.before}
        for delta in deltas:
            if delta.after:
                updates[delta.path] = Entry(delta.after.mode, self._object_ids[delta.path, delta.after.sha256])
        return updates

    def _update(self, index: Path | None, updates: Updates) -> None:
        users_git(self._root, "update-index", "-z", "--index-info", stdin=self._index_info(updates), index=index)

    def _index_info(self, updates: Updates) -> bytes:
        """Removals come first, since a new file may take the name of a folder."""
        nothing = Entry(0, "0" * len(self._repository.tree))
        rows = sorted((entry or nothing, path) for path, entry in updates.items())
        return b"".join(os.fsencode(f"{mode:o} {object_id}\t{path}\0") for (mode, object_id), path in rows)

    def _output(self) -> str:
        return decode((self._folder / "output").read_bytes()[-_MOST_OUTPUT_BYTES:]).strip()


def _holds(file: Path, body: bytes) -> bool:
    return file.is_file() and file.read_bytes() == body
