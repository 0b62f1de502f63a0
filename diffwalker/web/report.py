"""A session as one HTML file that needs no server and runs no script. It is drawn with the pages' own templates."""

import asyncio
import base64
import time
from pathlib import PurePath
from typing import NamedTuple

from markupsafe import Markup

from diffwalker.base.text import decode
from diffwalker.content.secrets import Masks
from diffwalker.content.words import Words
from diffwalker.flags.index import Finding, FlagIndex
from diffwalker.history.changeset import Delta
from diffwalker.history.diff_cache import LoadedDiff
from diffwalker.model.notes import Note
from diffwalker.model.story import TurnStory
from diffwalker.operations.report import build_report, for_other_readers
from diffwalker.review.file_tree import tree_order
from diffwalker.session.session import Session
from diffwalker.web.diff import SIDES, DrawnDiff, draw, image_of
from diffwalker.web.rendering import environment, static_files
from diffwalker.web.rows import RowOptions


class HtmlReport(NamedTuple):
    """A finished report."""

    html: str
    masked: int  # How many different secrets were hidden.


async def html_report(session: Session) -> HtmlReport:
    """The prompts, flags, threads and net diffs of a whole session."""
    report, masks = await build_report(session), Masks()
    files = sorted(report.files, key=lambda file: tree_order(file.delta.path))
    deltas, threads = [file.delta for file in files], [note for note, _ in report.threads]
    index = FlagIndex()
    index.set_report(await session.flags.report())
    index.set_marks(await session.marks.all())
    index.set_triage(deltas, await session.flags.triage(deltas, index.recorded))
    stories = [story async for story in session.story.all_turns()]
    await _learn_secrets(session, masks, deltas, stories, threads)
    shown = []
    for delta, counts in files:
        finding = index.finding(delta, is_one_change=False)
        finding = finding._replace(flags=list(map(for_other_readers, finding.flags)))
        shown.append((await _draw(session, delta, finding, masks), counts, finding))
    status = await session.status()
    context = {
        "name": PurePath(status.workspace).name,
        "branch": status.context,
        "made_on": time.strftime("%Y-%m-%d %H:%M"),
        "style": Markup((await asyncio.to_thread(static_files))["review.css"].decode()),
        "stories": stories,
        "flags": report.flags,
        "threads": threads,
        "positions": {note.id: position for note, position in report.threads},
        "files": shown,
        "waits": {},
        "names": report.names,
        "is_live": False,
    }
    html = await asyncio.to_thread(lambda: environment(masks.text).get_template("report.html").render(context))
    return HtmlReport(html, len(masks.secrets))


async def _draw(session: Session, delta: Delta, finding: Finding, masks: Masks) -> DrawnDiff:
    loaded = await session.diffs.load(delta)
    if document := loaded.document:
        # Before colouring, which would cut a secret into pieces that no rule knows.
        old, new = [await asyncio.to_thread(masks.lines, lines) for lines in (document.old, document.new)]
        document = document._replace(old=old, new=new)
        loaded = LoadedDiff(document, Words(document), {})
        await session.diffs.start_colouring(delta, loaded)
    drawn = await draw(delta, loaded, RowOptions(most_rows=None), finding)
    for side in SIDES:
        # An SVG is text, and as a picture it would carry its unchanged lines and its secrets along.
        if (image := image_of(delta, side)) and image[0].is_binary:
            version, media_type = image
            drawn.images[side] = f"data:{media_type};base64,{base64.b64encode(await session.read(version)).decode()}"
    return drawn


async def _learn_secrets(
    session: Session, masks: Masks, deltas: list[Delta], stories: list[TurnStory], threads: list[Note]
) -> None:
    """Show `masks` every text first, since a value that is named as a key in one may stand bare in another.

    That includes the versions that notes are on: a note may quote part of a private key that its file no longer has.
    """
    texts = [text for story in stories for text in (story.prompt, story.answer, *(e.text for e in story.entries))]
    texts += [text for note in threads for text in (note.body, note.summary, *(each.body for each in note.replies))]
    await asyncio.to_thread(lambda: [masks.learn(text) for text in texts if text])
    noted = filter(None, [await session.timeline.find(note.target.seq) for note in threads])
    versions = {version for each in (*deltas, *map(Delta.of, noted)) for version in (each.before, each.after)}
    for version in versions:
        if version and version.has_lines:
            await asyncio.to_thread(lambda body: masks.learn(decode(body)), await session.read(version))
