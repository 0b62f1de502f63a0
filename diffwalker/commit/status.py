"""How the session's files stand against HEAD: which changes are committed, and the diff of those that are not."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from diffwalker.commit.base_file import BaseFile, Placed
from diffwalker.commit.repository import Repository
from diffwalker.content.bodies import Bodies
from diffwalker.history.changeset import Delta
from diffwalker.history.versions import behind, changes_of, names_of
from diffwalker.history.weave import weaves
from diffwalker.model.changes import Change, same_state

State = Literal["committed", "partly", "uncommitted"]


class FileStatus(NamedTuple):
    """A file's changes of which HEAD has something, those of which it lacks something, and what is left to commit."""

    committed: frozenset[int]
    lacking: frozenset[int]
    delta: Delta | None

    def state_of(self, delta: Delta) -> State:
        def is_behind(seq: int) -> bool:
            return seq in delta.seqs if delta.seqs else delta.first_seq <= seq <= delta.last.seq

        if not any(map(is_behind, self.committed)):
            return "uncommitted"
        return "partly" if any(map(is_behind, self.lacking)) else "committed"


def statuses(files: Sequence[Sequence[Change]], repository: Repository, bodies: Bodies) -> list[FileStatus]:
    """The status of each file, given all its changes. Blocking. `bodies` gets HEAD's versions."""
    places = repository.place(files, bodies)
    lf_only = repository.lf_only(files)
    found = []
    for file in files:
        status = _status(file, places[file[0].seq], file[-1].path in lf_only, bodies)
        # Changes that lead back to what HEAD always had were never committed, though nothing is left of them.
        is_back = status.committed and _began_as(file, places[file[0].seq])
        if is_back and repository.committed_paths.isdisjoint(names_of(file)):
            status = status._replace(committed=frozenset())
        found.append(status)
    return found


def _began_as(file: Sequence[Change], head: Placed) -> bool:
    """Whether HEAD has the file as it was before these changes, none of which came from a commit."""
    if any(change.batch.source == "git" or change.attribution.is_git for change in file):
        return False
    return (file[0].rename_from or file[0].path) == head.path and same_state(file[0].before, head.version)


def _status(file: Sequence[Change], head: Placed, lf_only: bool, bodies: Bodies) -> FileStatus:
    delta = _rest(file, head, lf_only, bodies)
    states = [(file[0].rename_from or file[0].path, file[0].before), *((each.path, each.after) for each in file)]
    same = [
        number
        for number, (path, version) in enumerate(states)
        if same_state(version, head.version) and (version is None or path == head.path)
    ]
    committed: Sequence[Change]
    if delta is None or same or not any(map(head.may_have, file)):
        done = len(file) if delta is None else max(same, default=0)
        committed, lacking = list(filter(head.may_have, file[:done])), file[done:]
    else:
        (weave,) = weaves([file], bodies.read, [file[-1].path] if lf_only else [])
        base = BaseFile(weave, head)
        committed, lacking = changes_of(base.applied), changes_of(base.open_events())
    rest = behind(delta._replace(first_seq=lacking[0].seq), lacking)._replace(guessed=()) if delta and lacking else None
    return FileStatus(frozenset(each.seq for each in committed), frozenset(each.seq for each in lacking), rest)


def _rest(file: Sequence[Change], head: Placed, lf_only: bool, bodies: Bodies) -> Delta | None:
    """From HEAD's version of a file to its latest recorded one, if they differ."""
    last, before = file[-1], head.version
    if lf_only and before and last.after and before.has_lines and last.after.has_lines:
        stored, body = bodies.read(before), bodies.read(last.after)
        if stored == body.replace(b"\r\n", b"\n"):
            before = last.after._replace(mode=before.mode)
        elif b"\r\n" in body:
            before = bodies.new_version(stored.replace(b"\n", b"\r\n"), before)
    path = last.path if last.after else head.path
    rename_from = head.path if before and head.path != path else None
    if not rename_from and same_state(before, last.after):
        return None
    former = tuple((change.rename_from, change.seq) for change in file if change.rename_from)
    return Delta(path, rename_from, before, last.after, last, file[0].seq, former)
