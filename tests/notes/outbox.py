"""A real journal and sender inside the test's own process, driven from plain synchronous tests."""

import asyncio
import threading
import time
from contextlib import closing, contextmanager

from diffwalker.base.database import connect
from diffwalker.base.settings import Settings
from diffwalker.base.times import to_iso
from diffwalker.history.lines import LineHistories
from diffwalker.history.positions import NotePositions
from diffwalker.history.timeline import Timeline
from diffwalker.model.notes import Draft, NoteAnchor
from diffwalker.notes.sender import NoteSender
from diffwalker.notes.threads import Threads
from diffwalker.rooms.builtin.activity import Activity
from diffwalker.rooms.builtin.database import begin_session, open_room
from diffwalker.rooms.builtin.mailbox import Mailbox
from diffwalker.rooms.current import CurrentRoom
from diffwalker.store import schema
from diffwalker.store.journal import Journal
from diffwalker.store.notes import NoteStore, new_note_id

SESSION = "session-1"


def save_note(workspace, seq, body):
    """Leave a pending note in a session's journal, as a pane that died straight after saving would."""

    async def save():
        note_store = await NoteStore.open(workspace.store, None)
        await note_store.add(draft, "human:operator")
        await note_store.close()

    draft = Draft(new_note_id(), NoteAnchor(seq, 1, "a.py", None, None), body)
    asyncio.run(save())
    return draft.id


class Outbox:
    def __init__(self, workspace):
        self.path = workspace.path
        self.store = workspace.store
        self.store.path.mkdir(parents=True)
        self.journal = connect(str(self.store.journal), schema.JOURNAL)
        with closing(open_room()) as room:
            begin_session(room, str(self.path), SESSION)
        self.loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self.loop.run_forever, daemon=True)
        self._thread.start()
        self.note_store = self.do(NoteStore.open(self.store, None))
        self.room = CurrentRoom(self.path, self.path, None)
        self.reader = self.do(Journal.open(self.store))
        positions = NotePositions(Timeline(self.reader), LineHistories(self.reader.blobs.read))
        self.threads = Threads(self.note_store)
        self.sender = NoteSender(self.room, self.note_store, self.threads, positions, Settings(), self.path, SESSION)

    def start(self, work):
        return asyncio.run_coroutine_threadsafe(work, self.loop)

    def do(self, work):
        return self.start(work).result()

    def target(self, by=None, ago=0.0):
        """A line of a new change, which `by` made `ago` seconds back."""
        at = to_iso(time.time() - ago)
        batch = self.journal.execute(
            "INSERT INTO change_batches (opened_at, closed_at, attribution_kind) VALUES (?, ?, 'none')", (at, at)
        ).lastrowid
        seq = self.journal.execute(
            """INSERT INTO file_changes (batch_id, path, class, observed_at, kind, attribution_kind, attributed_to)
               VALUES (?, 'a.py', 'source', ?, 'modified', 'owner', ?)""",
            (batch, at, by),
        ).lastrowid
        return NoteAnchor(seq, batch, "a.py", None, None, "after", 2, 2, "- two\n+ TWO")

    def save(self, body="Why?", by=None, ago=0.0, to=None):
        """A pending note on a new change."""
        note_id = self.do(self.note_store.add(Draft(new_note_id(), self.target(by, ago), body, to), "human:operator"))
        self.loop.call_soon_threadsafe(self.sender.notes_changed)
        return note_id

    def review(self, *authors, summary="", body="Why?"):
        """A pending review with a note on a new change by each author. Returns the notes' ids."""
        for author in authors:
            self.do(self.note_store.save_draft(Draft(new_note_id(), self.target(author), body)))
        return self.do(self.note_store.add_review("human:operator", summary))

    def recipients(self, by=None):
        return self.do(self.sender.recipients(self.target(by)))

    def room_changed(self):
        """Tell the sender what a running session would."""
        self.loop.call_soon_threadsafe(self.sender.room_changed)

    def send(self, *arguments, **options):
        """Save a note, try once to deliver it, and return it as it then stands."""
        note_id = self.save(*arguments, **options)
        self.flush()
        return self.get(note_id)

    def flush(self, retry=False):
        return self.do(self.sender.flush(retry))

    def get(self, note_id):
        self.do(self.threads.refresh())
        return self.threads.notes[note_id]

    def collected(self, note_id):
        self.do(self.sender.collect())
        return self.get(note_id)

    def hook(self, agent_id, state, session="s1"):
        with closing(open_room()) as room:
            Activity(room, str(self.path), agent_id, time.time()).seen(state, agent_id.partition(":")[0], session)

    def waiting(self, agent_id=None):
        with closing(open_room()) as room:
            return Mailbox(room, str(self.path)).waiting(agent_id, time.time())

    @contextmanager
    def running(self):
        """The sender's background task, which must still be alive at the end."""

        async def begin():
            return asyncio.create_task(self.sender.run())

        async def end():
            assert not task.done(), task.exception()
            task.cancel()
            await asyncio.wait([task])

        task = self.do(begin())
        try:
            yield
        finally:
            self.do(end())

    def close(self):
        self.do(self.note_store.close())
        self.do(self.reader.close())
        self.do(self.loop.shutdown_default_executor())
        self.loop.call_soon_threadsafe(self.loop.stop)
        self._thread.join()
        self.loop.close()
        self.room.close()
        self.journal.close()
