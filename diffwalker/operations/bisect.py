"""Finding the change that broke a command, by running it on copies of the workspace as it stood."""

import asyncio
import os
import shutil
import signal
import stat
import subprocess
import tempfile
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import Literal, NamedTuple

from diffwalker.base.errors import UsageError, WalkError
from diffwalker.base.paths import data_dir
from diffwalker.base.text import count, decode, some_of
from diffwalker.files.survey import folders_of
from diffwalker.model.changes import Change
from diffwalker.operations.export import export
from diffwalker.session.session import Session

_SHOWN_OUTPUT_BYTES = 1500
# What was built from the present sources would make an earlier state behave like the present one.
_BUILT_NAMES = frozenset(
    """.git .cache .gradle .mypy_cache .next .nuxt .pytest_cache .ruff_cache .turbo __pycache__ _build build coverage
    dist out target""".split()  # noqa: SIM905
)
_BUILT_SUFFIXES = (".class", ".o", ".pyc", ".tsbuildinfo")
Verdict = Literal["good", "bad", "skip"]
# By exit code, as for `git bisect run`: 125 says that the command cannot judge. Any other, or a timeout, is bad.
_VERDICTS: dict[int | None, Verdict] = {0: "good", 125: "skip"}


class Command(NamedTuple):
    """What to run, for how long at most, and in which folder of the workspace."""

    words: Sequence[str]
    seconds: float
    folder: str = ""
    link_ignored: bool = False  # Link to the ignored files rather than copy them, though the command could alter them.


class Culprit(NamedTuple):
    """What a bisection found. The last of the `suspects` is the first change known to be bad.

    There are other suspects only if tries were skipped. `batch` is that change's batch.
    """

    suspects: list[Change]
    batch: list[Change]
    runs: int


class _Run(NamedTuple):
    verdict: Verdict
    ending: str
    output: str


class Bisection:
    """A binary search over the changes after a good state, up to and with a bad one.

    Ask for `next_seq`, and `tell` its verdict. The ends of batches are tried first.
    """

    def __init__(self, changes: Sequence[Change]) -> None:
        self.suspects = list(changes)  # The last is always known to be bad.
        self._skipped: set[int] = set()
        self._batch_ends = {list(batch)[-1].seq for _, batch in groupby(changes, key=lambda change: change.batch.id)}

    def next_seq(self) -> int | None:
        """The change after which to try next, or None when no try can narrow the suspects."""
        untried = [change.seq for change in self.suspects[:-1] if change.seq not in self._skipped]
        choices = [seq for seq in untried if seq in self._batch_ends] or untried
        return choices[len(choices) // 2] if choices else None

    def tell(self, seq: int, verdict: Verdict) -> None:
        if verdict == "skip":
            self._skipped.add(seq)
        elif verdict == "good":
            self.suspects = [change for change in self.suspects if change.seq > seq]
        else:
            self.suspects = [change for change in self.suspects if change.seq <= seq]


async def bisect(
    session: Session, command: Command, good: int, bad: int | None, progress: Callable[[str], None]
) -> Culprit:
    """Search between two changes; 0 is the baseline, and no `bad` the present."""
    if bad is None:
        bad = await session.timeline.last_seq()
    await session.check_exists(max(good, bad))
    changes = await session.timeline.changes(good, bad)
    if not changes:
        raise UsageError(f"There is no change after {_state(good)} up to {_state(bad)}.", "--good comes before --bad.")
    with tempfile.TemporaryDirectory(prefix="diffwalker-bisect-", ignore_cleanup_errors=True) as scratch:
        copy = _Copy(session, command, Path(scratch).resolve(), progress)
        await copy.bring_ignored()
        await _check_ends(copy, good, bad)
        search = Bisection(changes)
        while (seq := search.next_seq()) is not None:
            run = await copy.run_at(seq, f", {count(len(search.suspects), 'suspect')}")
            search.tell(seq, run.verdict)
    return Culprit(search.suspects, await session.timeline.batch_of(search.suspects[-1]), copy.runs)


async def _check_ends(copy: "_Copy", good: int, bad: int) -> None:
    run = await copy.run_at(bad)
    if run.verdict != "bad":
        raise WalkError(
            f"A copy of {_state(bad)} does not reproduce the failure: the command {run.ending}.{run.output}",
            "The copy has no .git and no build output. Name a failing change with --bad.",
        )
    run = await copy.run_at(good)
    if run.verdict != "good":
        raise WalkError(
            f"The command does not pass on a copy of {_state(good)} either: it {run.ending}.{run.output}",
            "Name a passing change with --good. If it did pass then, it needs something that a copy cannot "
            "reproduce, such as .git or the workspace's own path.",
        )


class _Copy:
    """A folder that is made anew for each run, so that nothing built in one run reaches the next."""

    def __init__(self, session: Session, command: Command, scratch: Path, progress: Callable[[str], None]) -> None:
        self._session = session
        self._workspace = session.handle.workspace
        self._command = command
        self._scratch = scratch
        self._progress = progress
        self._ignored: list[str] = []
        self._told_missing: set[str] = set()
        self.runs = 0

    async def bring_ignored(self) -> None:
        """Make what the journal does not hold, such as installed dependencies, ready for every run."""
        timeline = self._session.timeline
        recorded = {path for at in (0, None) for path, version in (await timeline.tree_at(at)).items() if version}
        async for page in timeline.pages():
            recorded.update(change.path for change in page)
        ours = {self._session.handle.store.path, Path(data_dir()), self._scratch}
        self._ignored = await asyncio.to_thread(lambda: sorted(_unrecorded(self._workspace, recorded, ours)))
        if self._ignored:
            self._progress(f"{'Linking' if self._command.link_ignored else 'Copying'} {some_of(self._ignored)}")
            await asyncio.to_thread(self._copy_ignored)

    async def run_at(self, seq: int, remark: str = "") -> _Run:
        self.runs += 1
        root = self._scratch / "copy" / self._workspace.name
        missing = (await export(self._session, root, seq)).missing.keys() - self._ignored - self._told_missing
        if missing:
            self._told_missing |= missing
            self._progress(f"The copy lacks files whose bytes were not kept: {some_of(sorted(missing))}")
        await asyncio.to_thread(self._move_ignored_in, root)
        started = time.monotonic()
        run = await self._run(root)
        took = time.monotonic() - started
        self._progress(f"Run {self.runs}, {_state(seq)}{remark}: {run.verdict} (it {run.ending}, {took:.1f} s)")
        await asyncio.to_thread(self._clear, root)
        return run

    async def _run(self, root: Path) -> _Run:
        words, seconds, folder, _ = self._command
        if len(words) == 1 and " " in words[0]:
            words = ["sh", "-c", words[0]]
        with tempfile.TemporaryFile(dir=self._scratch) as output:
            try:
                process = await asyncio.create_subprocess_exec(
                    *words,
                    cwd=root / folder,
                    env=self._environment(root),
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    start_new_session=True,
                )
            except OSError as error:
                return _Run("skip", f"could not be started: {error.strerror}", "")
            try:
                code = await asyncio.wait_for(process.wait(), seconds)
            except TimeoutError:
                code = None
            finally:
                with suppress(ProcessLookupError, PermissionError):  # Nothing that it started is left.
                    os.killpg(process.pid, signal.SIGKILL)
                await process.wait()
            output.seek(max(0, output.seek(0, os.SEEK_END) - _SHOWN_OUTPUT_BYTES))
            tail = decode(output.read()).strip()
        ending = f"took over {seconds:g} s" if code is None else f"exited with {code}"
        return _Run(_VERDICTS.get(code, "bad"), ending, f"\n{tail}" if tail else "")

    def _environment(self, root: Path) -> dict[str, str]:
        environment = os.environ | {
            "PWD": str(root / self._command.folder),
            "GIT_CEILING_DIRECTORIES": str(root.parent),
            "PYTHONDONTWRITEBYTECODE": "1",  # A virtual environment's scripts still run the original's Python.
        }
        if (root / "pyproject.toml").exists() or (root / "setup.py").exists():
            # An editable install would import the workspace's sources, not the copy's.
            folders = [str(root), str(root / "src"), environment.get("PYTHONPATH", "")]
            environment["PYTHONPATH"] = os.pathsep.join(filter(None, folders))
        return environment

    def _spare(self, index: int) -> Path:
        """Where an ignored file or folder waits between runs."""
        return self._scratch / f"ignored-{index}"

    def _copy_ignored(self) -> None:
        for index, path in enumerate(self._ignored):
            source = self._workspace / path
            try:
                if self._command.link_ignored:
                    self._spare(index).symlink_to(source)
                elif source.is_dir() and not source.is_symlink():
                    shutil.copytree(source, self._spare(index), symlinks=True, copy_function=_copy_file)
                else:
                    _copy_file(str(source), str(self._spare(index)))
            except OSError as error:
                raise WalkError(
                    f"{path} could not be copied: {str(error)[:300]}.",
                    "Set TMPDIR to a place with more room, or link to it with --link-ignored.",
                ) from error

    def _move_ignored_in(self, root: Path) -> None:
        for index, path in enumerate(self._ignored):
            place = root / path
            # Its folder may not have existed yet, or have been a link.
            if os.path.lexists(self._spare(index)) and _is_real_folder(place.parent) and not os.path.lexists(place):
                self._spare(index).rename(place)

    def _clear(self, root: Path) -> None:
        for index, path in enumerate(self._ignored):
            place = root / path
            if not os.path.lexists(self._spare(index)) and _is_real_folder(place.parent) and os.path.lexists(place):
                place.rename(self._spare(index))
        # Moved aside first, since the command may have left something that cannot be deleted.
        used = root.parent.rename(self._scratch / f"used-{self.runs}")
        shutil.rmtree(used, ignore_errors=True)


def _unrecorded(workspace: Path, recorded: Collection[str], ours: Collection[Path]) -> Iterator[str]:
    """The outermost files and folders that hold nothing recorded, less build output and diffwalker's own files."""
    folders = {"", *(folder for path in recorded for folder in folders_of(path))}
    for folder in folders:
        if not _is_real_folder(workspace / folder):
            continue
        for name in os.listdir(workspace / folder):
            path = f"{folder}/{name}" if folder else name
            is_built = name in _BUILT_NAMES or name.endswith(_BUILT_SUFFIXES)
            is_ours = any(own.is_relative_to(workspace / path) for own in ours)
            if not (path in recorded or path in folders or is_built or is_ours):
                yield path


def _is_real_folder(path: Path) -> bool:
    return path.is_dir() and path.resolve() == path


def _copy_file(source: str, target: str) -> None:
    """Sockets and pipes are left out."""
    mode = os.lstat(source).st_mode
    if stat.S_ISREG(mode) or stat.S_ISLNK(mode):
        shutil.copy2(source, target, follow_symlinks=False)


def _state(seq: int) -> str:
    return f"change {seq}" if seq else "the baseline"
