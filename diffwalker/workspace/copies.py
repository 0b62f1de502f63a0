"""Running a command on copies of the workspace, and noticing if the workspace itself changes meanwhile."""

import asyncio
import os
import shutil
import signal
import stat
import subprocess
import tempfile
import time
from collections.abc import AsyncIterator, Callable, Collection, Iterator, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from diffwalker.base.errors import WalkError
from diffwalker.base.paths import data_dir
from diffwalker.base.tasks import run_to_end
from diffwalker.base.text import decode, some_of
from diffwalker.files.open_files import OpenFiles
from diffwalker.files.survey import folders_of
from diffwalker.git.checkout import Checkout
from diffwalker.workspace.workspace import Workspace

_SHOWN_OUTPUT_BYTES = 1500
# What was built from the present sources would make an earlier state behave like the present one.
_BUILT_NAMES = frozenset(
    """.git .cache .gradle .mypy_cache .next .nuxt .pytest_cache .ruff_cache .turbo __pycache__ _build build coverage
    dist out target""".split()  # noqa: SIM905
)
_BUILT_SUFFIXES = (".class", ".o", ".pyc", ".tsbuildinfo")


class Command(NamedTuple):
    """What to run, for how long at most, and in which folder of the workspace."""

    words: Sequence[str]
    seconds: float
    folder: str = ""
    link_ignored: bool = False  # Link to the ignored files rather than copy them, though the command could alter them.


class Run(NamedTuple):
    """How one run went. There is no exit `code` if it timed out or never `started`.

    `ending` completes "the command …". `output` is the end of what it printed, after a line break, or nothing.
    `altered` are the workspace's own files that changed meanwhile, whoever changed them.
    """

    code: int | None
    ending: str
    output: str = ""
    started: bool = True
    altered: Sequence[str] = ()


@asynccontextmanager
async def copies_of(
    handle: Workspace, command: Command, recorded: Collection[str], progress: Callable[[str], None]
) -> AsyncIterator["Copies"]:
    """Copies for the length of a block. What is not `recorded`, such as installed dependencies, is lent to each."""
    scratch = Path(tempfile.mkdtemp(prefix="diffwalker-copy-")).resolve()
    try:
        copies = Copies(handle, command, recorded, scratch, progress)
        await run_to_end(asyncio.to_thread(copies.find_ignored))
        if copies.ignored:
            progress(f"{'Linking' if command.link_ignored else 'Copying'} {some_of(copies.ignored)}")
            await run_to_end(asyncio.to_thread(copies.bring_ignored))
        yield copies
    finally:
        await run_to_end(asyncio.to_thread(_delete_folder, scratch))


class Copies:
    """A folder that is made anew for each run, so that nothing built in one run reaches the next."""

    def __init__(
        self,
        handle: Workspace,
        command: Command,
        recorded: Collection[str],
        scratch: Path,
        progress: Callable[[str], None],
    ) -> None:
        self._workspace = handle.workspace
        self._command = command
        self._recorded = recorded
        self._recorded_folders = {"", *(folder for path in recorded for folder in folders_of(path))}
        self._scratch = scratch
        self._ours = {handle.store.path, Path(data_dir()).resolve(), scratch}
        self._progress = progress
        self.ignored: list[str] = []
        self.runs = 0

    def find_ignored(self) -> None:
        """Find the outermost files and folders that hold nothing recorded, less build output and our own. Blocking."""
        for folder in self._recorded_folders:
            if not _is_real_folder(self._workspace / folder):
                continue
            for name in os.listdir(self._workspace / folder):
                path = f"{folder}/{name}" if folder else name
                if path in self._recorded or path in self._recorded_folders or _is_built(name):
                    continue
                if not any(own.is_relative_to(self._workspace / path) for own in self._ours):
                    self.ignored.append(path)
        self.ignored.sort()

    def bring_ignored(self) -> None:
        """Blocking."""
        for index, path in enumerate(self.ignored):
            source = self._workspace / path
            try:
                if self._command.link_ignored:
                    self._spare(index).symlink_to(source)
                elif source.is_dir() and not source.is_symlink():
                    shutil.copytree(source, self._spare(index), symlinks=True, copy_function=_copy_file)
                else:
                    _copy_file(str(source), str(self._spare(index)))
            except (OSError, RecursionError) as error:
                raise WalkError(
                    f"{path} could not be copied: {str(error)[:300]}.",
                    "Set TMPDIR to a place with more room, or link to it with --link-ignored.",
                ) from error

    async def run(self, fill: Callable[[Path], object]) -> Run:
        """Run the command once, in an empty folder into which the blocking function `fill` has written the files."""
        self.runs += 1
        root = self._scratch / f"run-{self.runs}" / (self._workspace.name or "workspace")

        def prepare() -> dict[str, int]:
            root.mkdir(parents=True)
            fill(root)
            self._lend_ignored(root)
            return dict(self._stamps())

        before = await run_to_end(asyncio.to_thread(prepare))
        run = await self._execute(root)
        altered, expected = await asyncio.to_thread(self._changed_since, before)
        if expected:
            self._progress(f"These ignored files changed in the workspace meanwhile: {some_of(expected)}")
        await run_to_end(asyncio.to_thread(self._clear, root))
        return run._replace(altered=altered)

    async def _execute(self, root: Path) -> Run:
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
                return Run(None, f"could not be started: {error.strerror}", started=False)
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
        return Run(code, ending, f"\n{tail}" if tail else "")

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

    def _stamps(self) -> Iterator[tuple[str, int]]:
        """A number that changes with the file, for HEAD and for every file of the workspace, ignored ones too."""
        if checkout := Checkout.at(self._workspace):
            yield ".git/HEAD", hash(checkout.head_mark())
        prefix, ours = os.path.join(self._workspace, ""), set(map(str, self._ours))
        unlisted = [prefix]
        while unlisted:
            with suppress(OSError), os.scandir(unlisted.pop()) as listing:  # It may be gone, or unreadable.
                for entry in listing:
                    if not entry.is_dir(follow_symlinks=False):
                        status = entry.stat(follow_symlinks=False)
                        yield entry.path.removeprefix(prefix), hash((status.st_ctime_ns, status.st_size, status.st_ino))
                    elif entry.name not in (".git", "__pycache__") and entry.path not in ours:
                        unlisted.append(entry.path)

    def _changed_since(self, before: dict[str, int]) -> tuple[list[str], list[str]]:
        """The files that should not have changed, and the ignored ones that may: linked, built, or a server's log."""
        changed = sorted({path for path, _ in before.items() ^ set(self._stamps())})
        may_change = set(self.ignored) if self._command.link_ignored else set()
        may_change |= OpenFiles(str(self._workspace)).for_writing(time.time()) if changed else set()

        def is_expected(path: str) -> bool:
            unrecorded = [each for each in (*folders_of(path), path) if each not in self._recorded_folders]
            if path in self._recorded or path == ".git/HEAD":
                return False
            return any(each in may_change or _is_built(each.rpartition("/")[2]) for each in unrecorded)

        return [path for path in changed if not is_expected(path)], list(filter(is_expected, changed))

    def _spare(self, index: int) -> Path:
        """Where an ignored file or folder waits between runs."""
        return self._scratch / f"ignored-{index}"

    def _lend_ignored(self, root: Path) -> None:
        for index, path in enumerate(self.ignored):
            place = root / path
            # Its folder may not have existed yet, or have been a link.
            if os.path.lexists(self._spare(index)) and _is_real_folder(place.parent) and not os.path.lexists(place):
                self._spare(index).rename(place)

    def _clear(self, root: Path) -> None:
        for index, path in enumerate(self.ignored):
            place = root / path
            if not os.path.lexists(self._spare(index)) and _is_real_folder(place.parent) and os.path.lexists(place):
                place.rename(self._spare(index))
        _delete_folder(root.parent)


def _is_built(name: str) -> bool:
    return name in _BUILT_NAMES or name.endswith(_BUILT_SUFFIXES)


def _is_real_folder(path: Path) -> bool:
    return path.is_dir() and path.resolve() == path


def _copy_file(source: str, target: str) -> None:
    """Sockets and pipes are left out."""
    mode = os.lstat(source).st_mode
    if stat.S_ISREG(mode) or stat.S_ISLNK(mode):
        shutil.copy2(source, target, follow_symlinks=False)


def _delete_folder(top: Path) -> None:
    """Delete what can be, also in read-only folders. `shutil.rmtree` fails a thousand folders down."""
    folders = [str(top)]
    for folder in folders:
        with suppress(OSError):
            os.chmod(folder, 0o700)
            for entry in list(os.scandir(folder)):
                if entry.is_dir(follow_symlinks=False):
                    folders.append(entry.path)
                else:
                    os.unlink(entry.path)
    for folder in reversed(folders):
        with suppress(OSError):
            os.rmdir(folder)
