"""Finding the change that broke a command, by running it on copies of the workspace as it stood."""

import time
from collections.abc import Awaitable, Callable, Sequence
from itertools import groupby
from pathlib import Path
from typing import Literal, NamedTuple

from diffwalker.base.errors import UsageError, WalkError
from diffwalker.base.text import count, some_of
from diffwalker.content.bodies import ReadBody
from diffwalker.history.blame import Origin, origin_json
from diffwalker.history.timeline import Timeline
from diffwalker.model.changes import Change, is_person
from diffwalker.undo.export import write_tree
from diffwalker.workspace.copies import Command, Copies, Run, copies_of
from diffwalker.workspace.workspace import Workspace

Verdict = Literal["good", "bad", "skip"]
# By exit code, as for `git bisect run`: 125 says that the command cannot judge. Any other, or a timeout, is bad.
_VERDICTS: dict[int | None, Verdict] = {0: "good", 125: "skip"}


class Culprit(NamedTuple):
    """What a bisection found. The last of the `suspects` is the first change known to be bad.

    There are other suspects only if tries were skipped. `batch` is that change's batch.
    """

    suspects: list[Change]
    batch: list[Change]
    runs: int

    @property
    def message(self) -> str:
        change, turn = self.suspects[-1], self.suspects[-1].attribution.turn
        prompt = f" in turn {turn.number}: {turn.title}".removesuffix(": ") if turn else ""
        author = "" if change.attribution.kind == "none" else f", {change.attribution.label}"
        lines = [f"Change {change.seq} is the first bad one: {change.path} {change.kind}{author}{prompt}"]
        if len(self.suspects) > 1:
            numbers = some_of([str(each.seq) for each in self.suspects])
            lines.append(f"The command could not judge the states before it, so it may be any of {numbers}.")
        if len(self.batch) > 1:
            numbers = f"{self.batch[0].seq}-{self.batch[-1].seq}"
            lines.append(f"It was made together with changes {numbers}, and may only work with those.")
        lines.append(f"That took {count(self.runs, 'run')}.")
        lines.append(
            f"`diffwalker show {change.seq}` prints the change, and `diffwalker undo {change.seq}` takes it out."
        )
        return "\n".join(lines)

    def records(self) -> list[dict[str, object]]:
        change = self.suspects[-1]
        seqs = {"suspects": [each.seq for each in self.suspects], "batch": [each.seq for each in self.batch]}
        return [origin_json(Origin.of(change, {})) | {"path": change.path, "runs": self.runs} | seqs]


class Search:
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


class Bisection:
    """One search in a session. `catch_up` has the latest edits recorded, if anything is recording."""

    def __init__(
        self, handle: Workspace, timeline: Timeline, read: ReadBody, catch_up: Callable[[], Awaitable[None]]
    ) -> None:
        self._handle = handle
        self._timeline = timeline
        self._read = read
        self._catch_up = catch_up
        self._told_missing: set[str] = set()

    async def find(self, command: Command, good: int, bad: int) -> Culprit:
        """Search between two changes. 0 is the start of the session."""
        changes = await self._timeline.changes(good, bad)
        if not changes:
            cause = f"There is no change after {_state(good)} up to {_state(bad)}."
            raise UsageError(cause, "--good comes before --bad.")
        search = Search(changes)
        async with copies_of(self._handle, command, await self._recorded_paths(), self._handle.notify) as copies:
            await self._check_ends(copies, search, good, bad)
            while (seq := search.next_seq()) is not None:
                search.tell(seq, _verdict(await self._run_at(copies, search, seq)))
        return Culprit(search.suspects, await self._timeline.batch_of(search.suspects[-1]), copies.runs)

    async def _recorded_paths(self) -> set[str]:
        trees = [await self._timeline.tree_at(at) for at in (0, None)]
        recorded = {path for tree in trees for path, version in tree.items() if version}
        async for page in self._timeline.pages():
            recorded.update(change.path for change in page)
        return recorded

    async def _check_ends(self, copies: Copies, search: Search, good: int, bad: int) -> None:
        run = await self._run_at(copies, search, bad)
        if _verdict(run) != "bad":
            raise WalkError(
                f"A copy of {_state(bad)} does not reproduce the failure: the command {run.ending}.{run.output}",
                "The copy has no .git and no build output. Name a failing change with --bad.",
            )
        run = await self._run_at(copies, search, good)
        if _verdict(run) != "good":
            raise WalkError(
                f"The command does not pass on a copy of {_state(good)} either: it {run.ending}.{run.output}",
                "Name a passing change with --good. If it did pass then, it needs something that a copy cannot "
                "reproduce, such as .git or the workspace's own path.",
            )

    async def _run_at(self, copies: Copies, search: Search, seq: int) -> Run:
        tree, last_seq = await self._timeline.tree_at(seq), await self._timeline.last_seq()
        missing: set[str] = set()
        started = time.monotonic()

        def fill(root: Path) -> None:
            missing.update(write_tree(tree, root, self._handle.workspace, self._read))

        run = await copies.run(fill)
        if missing := missing.difference(copies.ignored, self._told_missing):
            self._told_missing |= missing
            self._handle.notify(f"The copy lacks files whose bytes were not kept: {some_of(sorted(missing))}")
        self._handle.notify(
            f"Run {copies.runs}, {_state(seq)}, {count(len(search.suspects), 'suspect')}: "
            f"{_verdict(run)} (it {run.ending}, {time.monotonic() - started:.1f} s)"
        )
        if altered := await self._unexplained(run.altered, last_seq):
            ends = f"--good {search.suspects[0].seq - 1} --bad {search.suspects[-1].seq}"
            raise WalkError(
                f"The workspace itself changed while the command ran on a copy, so bisect stopped: {some_of(altered)}.",
                "The command may reach it by an absolute path or a link; `diffwalker log` shows what changed. "
                f"If it was somebody else's edit, go on with {ends}.",
            )
        return run

    async def _unexplained(self, altered: Sequence[str], after: int) -> list[str]:
        """Those of some files that no agent is known to have changed since a change."""
        if not altered:
            return []
        await self._catch_up()
        explained: set[str | None] = set()
        others: set[str | None] = set()
        for change in await self._timeline.changes(after):
            is_agents = change.attribution.kind == "hook" and not is_person(change.attribution.agent)
            (explained if is_agents else others).update((change.path, change.rename_from))
        return [path for path in altered if path in others or path not in explained]


def _verdict(run: Run) -> Verdict:
    return _VERDICTS.get(run.code, "bad") if run.started else "skip"


def _state(seq: int) -> str:
    return f"change {seq}" if seq else "the start of the session"
