"""A session as one HTML file that needs no server and runs no script. It is drawn with the pages' own templates."""

import asyncio
import base64
import time
from pathlib import PurePath
from typing import NamedTuple

from markupsafe import Markup

from diffwalker.base.text import decode
from diffwalker.content.words import Words
from diffwalker.history.changeset import Delta
from diffwalker.history.diff_cache import LoadedDiff
from diffwalker.model.notes import Note
from diffwalker.operations.report import build_report, for_other_readers
from diffwalker.review.file_tree import tree_order
from diffwalker.review.flag_index import FileTriage, FlagIndex
from diffwalker.session.session import Session
from diffwalker.web.diff import SIDES, DrawnDiff, draw, image_of
from diffwalker.web.findings import Finding, repeat_words
from diffwalker.web.masking import Masks
from diffwalker.web.rendering import environment, static_files
from diffwalker.web.rows import View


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
    triage = await session.flags.triage(deltas, index.recorded)
    index.set_triage(deltas, triage, ())
    repeats = repeat_words(triage.noise.repeats)
    for note in threads:
        await _learn_secrets_near(session, note, masks)
    shown = []
    for delta, counts in files:
        found = index.triage_of(delta) or FileTriage()
        flags = [for_other_readers(each.flag) for each in index.of_net(delta) if not index.is_dismissed(each.flag)]
        finding = Finding(flags, found.fold.summary() if found.fold else repeats.get(delta.path), found.moves)
        shown.append((await _draw(session, delta, finding, masks), counts, finding))
    status = await session.status()
    context = {
        "name": PurePath(status.workspace).name,
        "branch": status.context,
        "made_on": time.strftime("%Y-%m-%d %H:%M"),
        "style": Markup((await asyncio.to_thread(static_files))["review.css"].decode()),
        "stories": [story async for story in session.story.all_turns()],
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
    drawn = await draw(delta, loaded, View(most_rows=None), finding)
    for side in SIDES:
        # An SVG is text, and as a picture it would carry its unchanged lines and its secrets along.
        if (image := image_of(delta, side)) and image[0].is_binary:
            version, media_type = image
            drawn.images[side] = f"data:{media_type};base64,{base64.b64encode(await session.read(version)).decode()}"
    return drawn


async def _learn_secrets_near(session: Session, note: Note, masks: Masks) -> None:
    """Show `masks` the versions that a note is on. It may quote part of a private key that its file no longer has."""
    change = await session.timeline.change(note.target.seq)
    for version in (change.before, change.after):
        if version and version.has_lines:
            body = await session.read(version)
            await asyncio.to_thread(lambda body: masks.text(decode(body)), body)
