"""The size of the store after a month of always-on work."""

import asyncio
import hashlib
import random
import time
from contextlib import closing

from diffwalker.model.changes import REGULAR, Attribution, Batch, Change, Head, Turn, Version
from diffwalker.model.status import RoomState
from diffwalker.model.story import StoryEntry
from diffwalker.recorder.projection import Projection
from diffwalker.store import directory
from diffwalker.store.blob_writer import BlobWriter, NewBody
from diffwalker.store.blobs import Blobs
from diffwalker.store.journal_writer import JournalWriter, NewBatch, Progress
from diffwalker.story.tables import NewEntry, StoryWriter
from tools.benchmarks.repositories import source_name, source_text
from tools.benchmarks.table import Row

FILES = 2000
PROMPTS = 600
CHANGES_PER_PROMPT = 50
COMMANDS_PER_PROMPT = 15
_AGENT = "claude:1a2b3c4d"


def month(bench):
    """30,000 changes in 600 prompts to 2,000 files of 6 KB, written through the recorder's own writers.

    Each change is a batch of its own and replaces three lines. A prompt also has an answer and 15 commands with 1 KB
    of output each. The size is that of every file in the store, the projection included.
    """
    store = directory.Store(bench.new_folder() / "store")
    asyncio.run(simulate(store, bench.choose(PROMPTS, PROMPTS // 10)))
    yield Row(f"The store after {bench.choose('a month', 'three days')}", store.size() / 1e6, "MB", at_most=100)


async def simulate(store, prompts):
    chance, room = random.Random(0), RoomState("local", "local")
    directory.create(store, store.path.parent, room)
    texts = {source_name(n): "".join(source_text(3 * n + part) for part in range(3)) for n in range(FILES)}
    journal = await JournalWriter.open(store)
    with closing(BlobWriter(store, 2**40)) as bodies:
        heads = _stored(bodies, texts, {})
        await journal.write_baseline(Progress(heads, FILES, 0, time.time(), room), None)
        async with StoryWriter.open(store) as story:
            for number in range(prompts):
                turn = Turn(f"prompt:{number}", _AGENT, source_text(number)[:120])
                await story.write_entries(_story(turn, number), 0)
                paths = chance.sample(sorted(texts), 10)
                for _ in range(CHANGES_PER_PROMPT):
                    path = chance.choice(paths)
                    lines = texts[path].splitlines(keepends=True)
                    at = chance.randrange(len(lines))
                    lines[at : at + 3] = source_text(chance.randrange(10**6)).splitlines(keepends=True)[:3]
                    texts[path], now = "".join(lines), time.time()
                    new = _stored(bodies, {path: texts[path]}, heads)
                    author = Attribution("hook", _AGENT, f"toolu_{chance.randbytes(12).hex()}", turn)
                    sides = heads[path].version, new[path].version
                    change = Change(0, Batch(0, now, now, "fs_watch"), path, "modified", "source", *sides, author)
                    await journal.write(Progress(new, FILES, 0, now, room), NewBatch([change], author, room, room))
                    heads |= new
    await journal.close()
    with closing(Blobs(store.blobs)) as blobs:
        Projection(store.projection, blobs).update(store.journal)


def _stored(bodies, texts, previous):
    heads, new = {}, []
    for path, text in texts.items():
        body = text.encode()
        heads[path] = Head(Version(hashlib.sha256(body).hexdigest(), len(body), REGULAR, "source", "stored", 0o644), 0)
        new.append(NewBody(heads[path].version.sha256, body, previous[path].version.sha256 if previous else None))
    with closing(bodies.staging()) as staging:
        staging.put_all(new)
        staging.commit([each.sha256 for each in new])
    return heads


def _story(turn, number):
    now, text = time.time(), source_text(number) * 3
    yield NewEntry(StoryEntry(f"prompt {number}", "prompt", now, text[:600], _AGENT), turn)
    for each in range(COMMANDS_PER_PROMPT):
        call = f"toolu_{number:012}{each:012}"
        yield NewEntry(
            StoryEntry(call, "command", now, text[:150], _AGENT, None, call, now, True, 0, text[:1000]), turn
        )
    yield NewEntry(StoryEntry(f"answer {number}", "answer", now, text[:2000], _AGENT), turn)
