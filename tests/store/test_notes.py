import asyncio

from diffwalker.base.locks import FileLock
from diffwalker.model.notes import Draft, NoteAnchor
from diffwalker.model.status import RoomState
from diffwalker.store import directory
from diffwalker.store.notes import NoteStore


def test_saves_of_a_draft_that_wait_for_the_session_lock_keep_their_order(folder):
    directory.create(folder.store, folder.path, RoomState("local", "local"))

    async def play():
        notes = await NoteStore.open(folder.store, "session")
        try:
            async with FileLock("session").holding():
                saves = []
                for number in range(20):
                    draft = Draft("d", NoteAnchor(1, 1, "a.py", None, None), f"version {number}")
                    saves.append(asyncio.create_task(notes.save_draft(draft)))
                    await asyncio.sleep(0)
            await asyncio.gather(*saves)
            return [draft.body for draft in await notes.drafts()]
        finally:
            await notes.close()

    assert asyncio.run(play()) == ["version 19"]
