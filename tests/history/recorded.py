"""A real session whose journal is filled from a story, with no recorder."""

import json
from contextlib import asynccontextmanager, closing

from diffwalker.base.database import connect
from diffwalker.base.settings import Settings
from diffwalker.base.times import to_iso
from diffwalker.origins.service import Origins, SessionParts
from diffwalker.session.session import ArchiveOrigin, Session
from diffwalker.store import schema
from diffwalker.store.directory import Store
from diffwalker.store.journal import Journal
from diffwalker.store.notes import NoteStore
from diffwalker.workspace.workspace import Workspace
from tests.support.bodies import keep


def insert(journal, table, **row):
    journal.execute(
        f"INSERT OR IGNORE INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})", [*row.values()]
    )


def write_journal(store, story, prompts=None):
    """Add those of a story's changes that the journal lacks. `prompts` has whole prompts by their turn's number."""
    with closing(connect(str(store.journal), schema.JOURNAL)) as journal:
        journal.executescript("PRAGMA foreign_keys = OFF; PRAGMA synchronous = OFF; BEGIN")
        ((known,),) = journal.execute("SELECT count(*) FROM file_changes").fetchall()
        for change in story.changes[known:]:
            batch, credit = change.batch, change.attribution
            times = {"opened_at": to_iso(batch.opened_at), "closed_at": to_iso(batch.closed_at)}
            how = {"attribution_kind": "none", "head_move": batch.head_move, "source": batch.source}
            insert(journal, "change_batches", batch_id=batch.id, **how, **times)
            insert(journal, "path_heads", path=change.path, exists_now=1, updated_at="")
            row = {"change_seq": change.seq, "batch_id": batch.id, "path": change.path, "kind": change.kind}
            row |= {"class": "source", "before_class": "source", "rename_from": change.rename_from}
            row |= {"attribution_kind": credit.kind, "attributed_to": credit.agent, "format_only": change.format_only}
            for side, version in (("before", change.before), ("after", change.after)):
                if version:
                    row |= {f"{side}_version_id": version.id, f"{side}_mode": version.mode, f"{side}_body": "stored"}
            for turn in filter(None, (credit.turn, *credit.possible_turns)):
                insert(journal, "turns", turn=turn.number, turn_key=turn.key, agent=turn.agent, title=turn.title)
                entry = {"entry_key": turn.key, "entry_kind": "prompt", "happened_at": times["opened_at"]}
                text = (prompts or {}).get(turn.number, turn.title)
                insert(journal, "story_entries", text=text, agent=turn.agent, turn=turn.number, **entry)
            row["similar_to"] = change.similar_to
            row["turn"] = credit.turn and credit.turn.number
            row["possible_turns"] = (
                json.dumps([t.number for t in credit.possible_turns]) if credit.possible_turns else None
            )
            insert(journal, "file_changes", lines_added=1, lines_removed=0, observed_at=times["closed_at"], **row)
        journal.commit()


def origins_of(session, workspace, settings):
    """The line history of a workspace, as such a session would see it there."""
    parts = SessionParts(session.id, session.timeline, session.lines, session.bodies.read, session.marks, session.notes)
    return Origins(workspace, settings, parts)


def _baseline(story):
    files = dict(story.files)
    for change in reversed(story.changes):
        files.pop(change.path, None)
        files |= {change.rename_from or change.path: change.before} if change.before else {}
    return files


class Recorded:
    """`open` gives the session as far as the story has come."""

    def __init__(self, folder, story, prompts=None):
        self.story, self.store, self.prompts = story, Store(folder), prompts
        self.store.blobs.mkdir(parents=True)
        self._kept = set()
        with closing(connect(str(self.store.journal), schema.JOURNAL)) as journal:
            journal.executescript("PRAGMA foreign_keys = OFF; PRAGMA synchronous = OFF; BEGIN")
            for path, version in _baseline(story).items():
                row = {"version_id": version.id, "class": "source", "mode": version.mode, "body": "stored"}
                insert(journal, "baseline_files", path=path, **row)
            journal.commit()

    def record(self):
        keep(self.store.blobs, *(body for sha256, body in self.story.bodies.items() if sha256 not in self._kept))
        self._kept.update(self.story.bodies)
        write_journal(self.store, self.story, self.prompts)

    @asynccontextmanager
    async def open(self, workspace=None):
        """As an archive, unless it is given a workspace's folder."""
        self.record()
        notes, journal = await NoteStore.open(self.store, None), await Journal.open(self.store)
        origin = ArchiveOrigin(self.store.path, "workspace", "main")
        if workspace:
            origin = Workspace(workspace, workspace, self.store, None, None, Settings())
        try:
            yield Session(self.store.path.name, journal, notes, Settings(), origin)
        finally:
            await journal.close()
            await notes.close()
