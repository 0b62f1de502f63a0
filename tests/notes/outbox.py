"""A real journal and courier inside the test's own process, driven from plain synchronous tests."""

import asyncio
import threading
import time
from contextlib import closing, contextmanager

from diffwalker import schema
from diffwalker.config import Settings
from diffwalker.database import connect
from diffwalker.model.notes import Draft, Target
from diffwalker.notes.sender import NoteSender
from diffwalker.rooms.builtin.activity import Activity
from diffwalker.rooms.builtin.database import begin_session, open_room
from diffwalker.rooms.builtin.mailbox import Mailbox
from diffwalker.rooms.current import CurrentRoom
from diffwalker.store.notes import NoteStore, new_note_id
from diffwalker.times import to_iso

SESSION = "session-1"


def save_note(workspace, seq, body):
    """Leave a pending annotation in a session's journal, as a pane that died straight after saving would."""

    async def save():
        notebook = await NoteStore.open(workspace.store, None)
        await notebook.annotate(draft, "human:operator")
        await notebook.close()

    draft = Draft(new_note_id(), Target(seq, 1, "a.py", None, None), body)
    asyncio.run(save())
    return draft.id


class Outbox:
    def __init__(self, workspace):
        self.path = workspace.path
        self.store = workspace.store
        self.store.path.mkdir(parents=True)
        self.journal = connect(str(self.store.journal), schema.JOURNAL)
        self.journal.execute(
            "INSERT INTO change_batches (opened_at, closed_at, attribution_kind) VALUES ('', '', 'none')"
        )
        with closing(open_room()) as room:
            begin_session(room, str(self.path), SESSION)
        self.loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self.loop.run_forever, daemon=True)
        self._thread.start()
        self.notebook = self.do(NoteStore.open(self.store, None))
        self.link = CurrentRoom(self.path, self.path, None)
        self.courier = NoteSender(self.link, self.notebook, Settings(), self.path, SESSION)

    def start(self, work):
        return asyncio.run_coroutine_threadsafe(work, self.loop)

    def do(self, work):
        return self.start(work).result()

    def save(self, body="Why?", by=None, ago=0.0, to=None):
        """A pending annotation on a new change, which `by` made `ago` seconds back."""
        seq = self.journal.execute(
            """INSERT INTO file_changes (batch_id, path, class, observed_at, kind, attribution_kind, attributed_to)
               VALUES (1, 'a.py', 'source', ?, 'modified', 'owner', ?)""",
            (to_iso(time.time() - ago), by),
        ).lastrowid
        draft = Draft(new_note_id(), Target(seq, 1, "a.py", None, None, "after", 2, 2, "- two\n+ TWO"), body, to)
        self.do(self.notebook.annotate(draft, "human:operator"))
        return draft.id

    def send(self, *arguments, **options):
        """Save an annotation, try once to deliver it, and return it as it then stands."""
        annotation_id = self.save(*arguments, **options)
        self.flush()
        return self.get(annotation_id)

    def flush(self, retry=False):
        return self.do(self.courier.flush(retry))

    def get(self, annotation_id):
        return next(found for found in self.do(self.notebook.annotations()) if found.id == annotation_id)

    def collected(self, annotation_id):
        self.do(self.courier.collect())
        return self.get(annotation_id)

    def hook(self, agent_id, state, session="s1"):
        with closing(open_room()) as room:
            Activity(room, str(self.path), agent_id, time.time()).seen(state, agent_id.partition(":")[0], session)

    def waiting(self, agent_id=None):
        with closing(open_room()) as room:
            return Mailbox(room, str(self.path)).waiting(agent_id, time.time())

    @contextmanager
    def running(self):
        """The courier's background task, which must still be alive at the end."""

        async def begin():
            return asyncio.create_task(self.courier.run())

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
        self.do(self.notebook.close())
        self.do(self.loop.shutdown_default_executor())
        self.loop.call_soon_threadsafe(self.loop.stop)
        self._thread.join()
        self.loop.close()
        self.link.close()
        self.journal.close()
